"""What a model trained here stores, how it is served, and how it knows its own rows."""

from pathlib import Path
from zipfile import ZipFile, is_zipfile

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from pipeline.training.training_note import fitted_rows_among, make_marks
from tests.support import people

pytestmark = pytest.mark.usefixtures("client")
FOREST = {"family": "random_forest", "params": {"min_samples_leaf": 1, "n_estimators": 10}}


def stored_bytes(uri):
    content = b""
    for file in filter(Path.is_file, Path(mlflow.artifacts.download_artifacts(uri)).rglob("*")):
        content += file.read_bytes()
        if is_zipfile(file):
            with ZipFile(file) as archive:
                content += b"".join(map(archive.read, archive.namelist()))
    return content.replace(b"\0", b"")  # NumPy pads each character to four bytes


@pytest.mark.parametrize("strategy", ["unawareness", "post_processing"])
def test_it_decides_alike_however_pandas_is_told_to_read_blanks(cli, strategy):
    random = np.random.default_rng(0)
    table = people(1500).assign(
        cover=random.choice(["None", "Full", " Part"], 1500),
        zip=random.choice(["01234", "00501", "10001"], 1500),
        owner=random.choice(np.array([True, False, None]), 1500),
    )
    table["label"] = ((table.cover == "None") ^ (random.random(1500) < 0.1)) * 1
    table.to_csv("t.csv", index=False)
    train = {"features": ["cover", "zip", "owner", "signal"], "strategy": strategy}
    ran = cli.audit("t.csv", tracked=True, model={"train": train})
    served, read = mlflow.pyfunc.load_model(ran.printed("Model")), pd.read_csv("t.csv")
    test = train_test_split(read, test_size=0.2, random_state=42, stratify=read.label)[
        1
    ].sort_index()
    assert cli.decided(ran, test, served.predict(test))
    assert (served.predict(test) == test.label).mean() > 0.8
    assert (
        strategy != "unawareness"
        or (served.predict(read) == served.predict(read.assign(cover=table.cover))).all()
    )


def test_no_identifier_is_stored(cli):
    table = (
        people(1500)
        .assign(
            person=lambda t: t.index // 3,
            email=lambda t: "someone" + t.person.astype(str) + "@example.org",
            surname=lambda t: "Surname" + t.person.astype(str),
            employer=lambda t: np.where(t.person < 20, "Ownfirm" + t.person.astype(str), "Bigfirm"),
        )
        .drop(columns=["score", "decision"])
    )
    ran = cli.audit(table, tracked=True, model={"train": {}}, data={"person": "person"})
    stored = stored_bytes(ran.printed("Model")).lower()
    assert b"bigfirm" in stored
    assert not any(part in stored for part in (b"@example", b"surname1", b"ownfirm"))
    assert "looks like an ID: email" in ran.err
    for feature in ("email", "person"):
        model = {"train": {"features": ["signal", feature]}}
        assert cli.audit(table, model=model, data={"person": "person"}).refused(
            feature, "like an ID"
        )


def test_it_knows_its_training_rows_in_any_order_and_among_others(cli):
    table, fresh = people(5000), people(4000, seed=1)
    model = {"train": {"features": ["signal", "years", "town"], **FOREST}}
    first = cli.audit(table, tracked=True, model=model)
    loaded = {"uri": first.printed("Model")}
    table.sort_values("years").to_parquet("sorted.parquet")
    assert cli.audit("sorted.parquet", model=loaded).record["counts"] == first.record["counts"]

    longer = cli.audit(pd.concat([fresh[:99], table[::-1], fresh[99:]]), model=loaded).record
    facts = longer["provenance"]["data"]
    assert (facts["rows_training"], facts["rows_audited"]) == (4000, 5000)
    assert cli("gate", (alone := cli.audit(fresh, model=loaded)).folder).code == 0
    assert "cannot tell" in alone.record["notices"][0]["message"]

    for mixed in (pd.concat([table, fresh]).sort_values("years"), table[:3000]):
        ran = cli.audit(mixed, model=loaded)
        assert "training_rows" in ran.codes
        assert ran.record["results"]["outcome"] != "within_tolerance"
        assert cli("gate", ran.folder).code == 3


@pytest.mark.parametrize("patterns", [50, 3000, 30_000, 2**62])
def test_new_rows_are_not_taken_for_training_rows(patterns, monkeypatch):
    monkeypatch.setattr(
        "pipeline.training.training_note._order", lambda hashes, _: np.argsort(hashes)
    )
    random = np.random.default_rng(patterns)
    for _ in range(40):
        old, new = (pd.util.hash_array(random.integers(0, patterns, n)) for n in (5000, 20_000))
        marks = make_marks([], old, None, np.arange(1000))
        assert fitted_rows_among(marks, new) == 0
    if patterns > 2**32:
        assert fitted_rows_among(marks, np.append(new, old)) == pytest.approx(4000, rel=0.25)


def test_a_table_sorted_by_label_is_known_by_its_rows(cli):
    def balanced(seed):
        return people(3000, seed).groupby("label").head(1000).sort_values("label", kind="stable")

    table = balanced(0)
    model = {"train": {"features": ["signal", "years", "town"], **FOREST}}
    first = cli.audit(table, tracked=True, model=model)
    loaded = {"uri": first.printed("Model")}
    again = cli.audit(table.sort_values(["label", "years"]), model=loaded)
    assert again.record["counts"] == first.record["counts"]
    assert cli.audit(balanced(1), model=loaded).record["provenance"]["data"]["rows_audited"] == 2000


@pytest.mark.parametrize("strategy", ["unawareness", "post_processing", "in_processing"])
def test_it_knows_which_values_it_never_saw(cli, strategy):
    model = {"train": {"features": ["signal", "town"], "strategy": strategy}}
    loaded = {"uri": cli.audit(people(1000), tracked=True, model=model).printed("Model")}
    fresh = people(900, seed=1)
    assert "unseen_values" not in cli.audit(fresh, model=loaded).codes
    assert "unseen_values" in cli.audit(fresh.replace("Nice", "Nizza"), model=loaded).codes


@pytest.mark.parametrize(("column", "rows_each"), [("who", 6), ("Last name", 30)])
def test_names_of_people_with_many_rows_are_left_out(cli, column, rows_each):
    table = people(3000)[["group", "signal", "town", "label"]]
    table[column] = [f"Person {n // rows_each}" for n in table.index]
    record = cli.audit(table, model={"train": {}}).record
    assert record["provenance"]["model"]["inputs"] == ["signal", "town"]
