"""Labels from a second table, against a join by pandas."""

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.command.test_sources import CLASSES, DATABASES, MONTHLY, REGRESSION
from tests.sources_support import assert_same, audit, cases, figures, slow
from tests.support import UNPROTECTED

TABLE = cases(400)
LABELS = ["label", "outcome", "tier"]
CASES = TABLE.drop(columns=LABELS)
# In another order, less some cases, with repeats, and with keys that no case has.
OUTCOMES = pd.concat(
    [TABLE[40:], TABLE[100:150], TABLE[:7].assign(id=lambda table: -table.id)]
).sample(frac=1, random_state=0, ignore_index=True)[["id", *LABELS]]
JOINED = CASES.merge(OUTCOMES.drop_duplicates(), on="id", how="left")


def csv(cli, table, name="outcomes.csv", **options):
    table.to_csv(cli.folder / name, index=False, **options)
    return name


def facts(ran):
    return ran.record["provenance"]["data"]["labels"]


def assert_as_joined(cli, sources, stored, where, data=None, **settings):
    label = settings.pop("label", {"column": "label"})
    ran = audit(cli, stored | (data or {}), label=label | {"key": "id"} | where, **settings)
    ours = figures(ran)
    assert ours["notices"].pop()["code"] == "unmatched_cases"
    joined = sources.parquet(JOINED.drop(columns="id"))
    assert_same(ours, figures(audit(cli, joined | (data or {}), label=label, **settings)))
    return ran


@pytest.mark.parametrize("kind", ["parquet", "postgresql", *slow("sqlite", "duckdb")])
def test_every_task_and_monitoring(cli, sources, kind):
    store = getattr(sources, kind)
    stored = store(CASES)
    where = {"path": csv(cli, OUTCOMES, sep=";", decimal=",")}
    if kind in DATABASES:
        assert_as_joined(cli, sources, stored, where)
        where = {"table": store(OUTCOMES, "outcomes")["table"]}
    ran = assert_as_joined(cli, sources, stored, where)
    assert [facts(ran)[name] for name in ("cases", "unmatched", "unused")] == [400, 40, 7]
    assert_as_joined(cli, sources, stored, where, **REGRESSION)
    assert_as_joined(cli, sources, stored, where, **CLASSES)
    assert_as_joined(cli, sources, stored, where, MONTHLY, command="monitor")


def test_labels_in_another_database(cli, sources):
    outcomes = sources.postgresql(OUTCOMES, "outcomes")
    where = {"path": outcomes["connection"], "table": "outcomes"}
    ran = assert_as_joined(cli, sources, sources.sqlite(CASES), where)
    assert "dummy" not in f"{ran.record} {ran.out} {ran.err}"


def test_training_keeps_the_order_and_never_sees_the_key(cli, sources):
    columns = ["group", "signal", "years"]
    train = {"train": {}, "drivers": False}
    label = {"column": "label", "key": "id", "path": sources.delta(OUTCOMES)["path"]}
    stale = CASES[["id", *columns]].assign(label=0)  # the second table's label replaces this one
    ran = audit(cli, sources.sqlite(stale), label=label, model=train)
    expected = audit(cli, sources.parquet(JOINED[[*columns, "label"]]), model=train)
    assert ran.record["counts"] == expected.record["counts"]
    assert ran.record["provenance"]["model"]["inputs"] == ["signal", "years"]
    assert facts(ran)["version"] == "Delta version 1"


@pytest.mark.slow
def test_the_report_counts_the_kept_cases_and_verifies(cli):
    label = {"column": "label", "key": "id", "path": csv(cli, OUTCOMES)}
    ran = cli.audit(CASES, data={"keep": {"sex": "Male"}}, label=label, pdf=True)
    kept = CASES[CASES.sex == "Male"]
    assert f"{(kept.id <= 40).sum()} of {len(kept)} cases have no row in" in " ".join(ran.pages)
    assert facts(ran)["unused"] == 7
    assert cli("verify", ran.folder / "report.pdf").code == 0


@pytest.mark.parametrize("kind", ["parquet", "postgresql", "sqlite"])
def test_two_labels_for_one_key_are_an_error(cli, sources, kind):
    store = getattr(sources, kind)
    stored = store(CASES)

    def with_rows(*labels):
        usual = TABLE[["id"]].assign(label=np.where(TABLE.decision, "paid", "late"))[1:]
        table = pd.concat([usual, pd.DataFrame({"id": 1, "label": labels})], ignore_index=True)
        where = store(table) if kind == "parquet" else {"table": store(table, "more")["table"]}
        label = {"column": "label", "key": "id", "positive": "paid", "unknown": "open"}
        return audit(cli, stored, label=label | where)

    assert with_rows("late", "open", "paid").refused("different labels for 1 of", "'1'")
    agreeing = figures(with_rows("paid", " PAID", None, "open"))
    assert agreeing == figures(with_rows("paid"))
    assert agreeing["rows_audited"] == len(CASES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda n: n, float),
        (lambda n: n, " {:05} ".format),
        ("{}.0".format, str),
        ("ln-{}".format, "LN-{}".format),
        (lambda n: 2**62 + n, lambda n: str(2**62 + n)),
        (lambda n: f"{'aA'[n % 2]}{n // 2}",) * 2,  # keys that differ only in letter case
        (lambda n: f"{'0' * (n % 2)}{n // 2}",) * 2,
    ],
)
@pytest.mark.parametrize("kind", ["parquet", "postgresql"])
def test_keys_match_however_they_are_stored(cli, sources, kind, ours, theirs):
    store = getattr(sources, kind)
    stored = store(CASES.assign(id=CASES.id.map(ours)))
    outcomes = OUTCOMES[OUTCOMES.id > 0].assign(id=lambda table: table.id.map(theirs))
    where = store(outcomes) if kind == "parquet" else {"table": store(outcomes, "more")["table"]}
    assert_as_joined(cli, sources, stored, where)


KEY = st.tuples(st.sampled_from([1, 2, 3, None]), st.sampled_from(["x", "y", None]))


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(KEY, min_size=3, max_size=12), st.lists(st.tuples(KEY, st.booleans()), max_size=6))
def test_a_join_never_adds_a_row(cli, keys, outcomes):
    keys, outcomes = [(9, "z"), *keys], [((9, "z"), True), *outcomes]
    table = pd.DataFrame(keys, columns=["a", "b"]).assign(decision=1, group=lambda t: t.index % 2)
    second = pd.DataFrame([(*key, label) for key, label in outcomes], columns=["a", "b", "label"])
    label = {"column": "label", "key": ["a", "b"], "path": csv(cli, second)}
    ran = cli.audit(table, *UNPROTECTED, label=label)
    known = {(key, label) for key, label in outcomes if None not in key}
    if len(dict(known)) < len(known):
        assert ran.refused("different labels")
    else:
        assert ran.record["provenance"]["data"]["rows_audited"] == len(keys)
        assert facts(ran)["unmatched"] == sum(key not in dict(known) for key in keys)
        assert facts(ran)["unused"] == len(dict(known).keys() - set(keys))


def test_refusals(cli):
    label = {"column": "label", "key": "id", "path": csv(cli, OUTCOMES)}
    for change, phrase in (
        ({"key": None}, "need label.key"),
        ({"path": None}, "label.path"),
        ({"key": "years"}, "outcomes.csv has no column 'years'"),
        ({"path": "missing.csv"}, "label.path is relative"),
        ({"table": "outcomes"}, "label.table names a table in a database"),
        ({"path": csv(cli, OUTCOMES.assign(id=OUTCOMES.id + 1000), "other.csv")}, "No key"),
        ({"path": csv(cli, OUTCOMES.head(0), "empty.csv")}, "no row with a key"),
    ):
        assert cli.audit(CASES, label=label | change).refused(phrase), change
    OUTCOMES.assign(id=OUTCOMES.id + 1e17).to_parquet(cli.folder / "rounded.parquet")
    assert cli.audit(CASES, label=label | {"path": "rounded.parquet"}).refused("rounded")


def test_init_finds_the_key_and_the_label(cli, sources):
    table, outcomes = CASES[["id", "sex", "decision"]], OUTCOMES[["label", "id"]]
    sources.sqlite(table)
    sources.sqlite(outcomes, "outcomes")
    for out, words in {
        "files": [csv(cli, table, "cases.csv"), "--labels", csv(cli, outcomes)],
        "tables": ["lite.db", "--table", "cases", "--labels", "outcomes"],
    }.items():
        assert cli("init", *words, "--out", out).code == 0
        config = cli.folder / out / "audit.yaml"
        assert yaml.safe_load(config.read_text())["label"]["key"] == "id"
        ran = cli.write("audit", config, "--no-tracking", "--set", "favourable=positive")
        assert facts(ran)["unmatched"] == 40
