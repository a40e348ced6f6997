"""A loaded model's audited decisions are pyfunc's own on the file as pandas reads it."""

import zlib

import lightgbm
import mlflow
import numpy as np
import pandas as pd
import pytest
import xgboost
from mlflow.models import ModelSignature, infer_signature
from mlflow.types import ColSpec, Schema
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from tests.support import people

ROWS, BATCH = 600, 128
QUICK = {"pip_requirements": []}
ROLES = ["group", "label"]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("pipeline.sources.local.BATCH_ROWS", BATCH)


def awkward(seed):
    """Each `late_` column shows its type only after the first batches."""
    random, late = np.random.default_rng(seed), np.arange(ROWS) >= ROWS - 5

    def pick(*values):
        return pd.Series(random.choice(np.array(values, object), ROWS)).infer_objects()

    zones = pick("Z", "+02:00", "-07:00")
    table = pd.DataFrame(
        {
            "text": pick(" Private", "private", "Private ", "NA", "None", "n/a", 'a, "b"', "Å"),
            "code": pick(1, 2, 3, 10),
            "padded": pick("01", "001", "02"),
            "large": 2**60 + random.integers(0, 4, ROWS),
            "real": random.normal(size=ROWS),
            "flag": pick(True, False),
            "maybe": pick(True, False, None).where(np.arange(ROWS) >= BATCH),
            "gappy": pick(1.0, 2.0, np.nan),
            "moment": "2026-03-01T" + pick("00", "11", "23") + ":30:00" + zones,
            "late_blank": pick(1, 2).where(~late),
            "late_fraction": pick("1", "2").where(~late, "1.6"),
            "late_text": pick("1", "2").where(~late, "x"),
        }
    )
    signal = table.code.isin([1, 10]) ^ table.text.isin([" Private", "NA"]) ^ (table.real > 1)
    return table.assign(group=pick("A", "B"), label=(signal ^ (random.random(ROWS) < 0.1)) * 1)


def saved(table, ending):
    if ending == "parquet":
        moments = pd.to_datetime(table.moment, utc=True).dt.tz_convert("Asia/Tokyo")
        kinds = pd.CategoricalDtype(["n/a", *sorted({*table.text} - {"n/a"}), "unused"])
        typed = table.assign(moment=moments, small=table.real.astype("float32"))
        typed.astype({"maybe": "boolean", "late_blank": "Int32", "text": kinds}).to_parquet(
            "t.parquet"
        )
        return "t.parquet", pd.read_parquet("t.parquet")
    if ending == "xlsx":
        table.assign(moment=pd.to_datetime(table.moment.str[:19])).drop(columns="large").to_excel(
            "t.xlsx", index=False
        )
        return "t.xlsx", pd.read_excel("t.xlsx", engine="openpyxl")
    table.astype({"late_blank": "Int64"}).to_csv("t.csv", index=False)
    return "t.csv", pd.read_csv("t.csv")


def echo():
    """Any change in a cell, or in a column's type, flips half of this model's decisions."""

    class Echo(mlflow.pyfunc.PythonModel):  # a local class is pickled whole, as executors need
        def predict(self, context, model_input, params=None):
            types = repr(list(model_input.dtypes.items()))
            rows = model_input.astype(object).itertuples(index=False)
            return np.array([zlib.crc32(f"{types}{tuple(row)}".encode()) >> 7 & 1 for row in rows])

    return Echo()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_without_a_signature_every_cell_and_type_is_as_pandas_reads_it(cli, ending, seed):
    file, read = saved(awkward(seed), ending)
    mlflow.pyfunc.save_model("m", python_model=echo(), **QUICK)
    inputs = read.drop(columns=ROLES)
    ran = cli.audit(file, model={"uri": "m", "inputs": list(inputs)})
    assert cli.decided(ran, read, mlflow.pyfunc.load_model("m").predict(inputs))


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles"])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_with_a_signature_its_types_apply(cli, ending, zone, machine_zone):
    machine_zone(zone)
    file, read = saved(awkward(2), ending)
    kinds = {
        "text": "string", "code": "integer", "padded": "string", "large": "long", "real": "float",
        "flag": "boolean", "maybe": "boolean", "gappy": "double", "moment": "datetime",
        "late_blank": "double", "late_text": "string",
    }  # fmt: skip
    signature = ModelSignature(Schema([ColSpec(kind, name) for name, kind in kinds.items()]))
    mlflow.pyfunc.save_model("m", python_model=echo(), signature=signature, **QUICK)
    if ending == "csv":
        read = pd.read_csv(file, dtype={"padded": str})
    typed = read.astype(
        {"text": "str", "code": "int32", "real": "float32", "maybe": object, "late_blank": float}
    ).assign(
        moment=pd.to_datetime(read.moment, utc=True).dt.tz_localize(None),
        maybe=lambda t: t.maybe.where(t.maybe.notna(), np.nan),
    )
    ran = cli.audit(file, model={"uri": "m"})
    assert cli.decided(ran, read, mlflow.pyfunc.load_model("m").predict(typed[list(kinds)]))


def one_hot(inputs, labels):
    encoder = (OneHotEncoder(handle_unknown="ignore"), ["text", "code", "late_text"])
    steps = (
        make_column_transformer(encoder, remainder="passthrough"),
        DecisionTreeClassifier(random_state=0),
    )
    return mlflow.sklearn, make_pipeline(*steps).fit(inputs, labels)


CATEGORICAL = {
    "histogram": lambda x, y: (
        mlflow.sklearn,
        HistGradientBoostingClassifier(max_iter=9).fit(x, y),
    ),
    "lightgbm": lambda x, y: (
        mlflow.lightgbm,
        lightgbm.LGBMClassifier(n_estimators=9, min_data_per_group=5, verbose=-1).fit(x, y),
    ),
    "lightgbm booster": lambda x, y: (
        mlflow.lightgbm,
        lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(x, y), 9),
    ),
    "xgboost": lambda x, y: (
        mlflow.xgboost,
        xgboost.XGBClassifier(n_estimators=9, enable_categorical=True).fit(x, y),
    ),
}


def save_fitted(flavour, model, **options):
    pickled = {"serialization_format": "cloudpickle"} if flavour is not mlflow.xgboost else {}
    flavour.save_model(model, "m", **pickled, **options, **QUICK)


@pytest.mark.slow
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("kind", ["one-hot", *CATEGORICAL])
def test_real_estimators(cli, kind, ending, signed):
    file, read = saved(awkward(3), ending)
    plain = read[["text", "code", "late_text", "real", "gappy", "flag"]].astype({"text": "str"})
    inputs = plain
    if kind in CATEGORICAL:
        inputs = plain.astype(dict.fromkeys(["text", "code", "late_text"], "category"))
    flavour, model = CATEGORICAL.get(kind, one_hot)(inputs, read.label)
    save_fitted(flavour, model, signature=infer_signature(plain) if signed else None)
    decisions = model.predict(inputs) >= 0.5
    assert 0.2 < decisions.mean() < 0.8
    ran = cli.audit(file, model={"uri": "m"})
    assert cli.decided(ran, read, decisions)
    assert "unseen_values" not in ran.codes


def test_a_file_with_a_space_after_each_comma(cli):
    table = people(ROWS).assign(label=lambda t: (t.town == "Nice") * 1)[
        ["group", "town", "years", "label"]
    ]
    lines = [", ".join(map(str, row)) for row in [list(table), *table.to_numpy()]]
    (cli.folder / "t.csv").write_text("\n".join(lines))
    read = pd.read_csv("t.csv")
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    save_fitted(mlflow.sklearn, model.fit(read[[" town"]], read[" label"]))
    assert cli.decided(cli.audit("t.csv", model={"uri": "m"}), table, table.label)

    # The same model on the tidy file knows none of the towns.
    ran = cli.audit(table.assign(label=table.index % 2), model={"uri": "m"}, pdf=True)
    assert (
        "In 100% of the rows, town has a value that the model never saw"
        in ran.pages[0] + ran.pages[1]
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["one-hot", *CATEGORICAL])
def test_values_that_an_encoder_never_saw_stand_in_the_way_of_a_pass(cli, kind):
    table = people(8000).assign(text=lambda t: t.town.str[-2:], code=1, late_text="x")
    plain = table[["text", "code", "late_text", "signal"]]
    inputs = (
        plain if kind == "one-hot" else plain.astype({"text": "category", "late_text": "category"})
    )
    fitted = CATEGORICAL.get(kind, one_hot)(inputs[:600], table.label[:600])
    save_fitted(*fitted)
    model = {"uri": "m", "drivers": kind == "one-hot"}
    assert cli("gate", cli.audit(table, model=model).folder).code == 0
    ran = cli.audit(table.replace("ce", "CE"), model=model, pdf=kind == "one-hot")
    assert ran.record["results"]["outcome"] == "inconclusive"
    assert "such as 'CE'" in " ".join(cli("gate", ran.folder).out.split())
    assert kind != "one-hot" or cli("verify", ran.folder / "report.pdf").code == 0


def test_a_float32_tensor_signature_and_an_xgboost_booster(cli):
    table = people(ROWS)
    inputs = table[["signal", "years"]]
    array = inputs.to_numpy("float32")
    model = LogisticRegression().fit(array, table.label)
    save_fitted(mlflow.sklearn, model, signature=infer_signature(array))
    ran = cli.audit(table, model={"uri": "m", "inputs": list(inputs)})
    assert cli.decided(ran, table, mlflow.pyfunc.load_model("m").predict(array))
    booster = xgboost.train(
        {"objective": "binary:logistic"}, xgboost.DMatrix(inputs, table.label), 5
    )
    mlflow.xgboost.save_model(booster, "b", **QUICK)
    expected = mlflow.pyfunc.load_model("b").predict(inputs) >= 0.5
    assert cli.decided(cli.audit(table, model={"uri": "b"}), table, expected)


class TopThird(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return model_input["signal"].rank(pct=True) > 2 / 3


class LateFractions(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return model_input["signal"].clip(0, 1)


class OverHighest(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return model_input["signal"] > model_input["signal"].max() - 2


@pytest.mark.parametrize("model", [TopThird(), LateFractions(), OverHighest()])
def test_no_decision_depends_on_the_batches(cli, model):
    table = people(ROWS).sort_values("signal")
    mlflow.pyfunc.save_model("m", python_model=model, **QUICK)
    ran = cli.audit(table, model={"uri": "m", "inputs": "signal"})
    assert cli.decided(ran, table, model.predict(None, table) >= 0.5)


def test_numbers_as_people_write_them_reach_the_model_as_numbers(cli):
    table = people(ROWS)
    model = LogisticRegression().fit(table[["signal", "years"]], table.label)
    save_fitted(mlflow.sklearn, model)
    table.to_csv("t.csv", sep=";", decimal=",", index=False)
    ran = cli.audit("t.csv", model={"uri": "m"}, data={"decimal": ","})
    assert cli.decided(ran, table, model.predict(table[["signal", "years"]]))


def test_the_classes_of_a_probability_come_from_the_model(cli):
    table = people(ROWS)
    inputs = table[["signal"]]
    for number, (yes, no) in enumerate(
        [("approve", "reject"), (1, 2), (2, 1), (0, 1), (True, False)]
    ):
        labels = table.label.map({1: yes, 0: no})
        model = DecisionTreeClassifier(max_depth=2).fit(inputs, labels)
        mlflow.sklearn.save_model(
            model, f"m{number}", pyfunc_predict_fn="predict_proba",
            serialization_format="cloudpickle", **QUICK,
        )  # fmt: skip
        label = {"column": "label", "positive": yes}
        ran = cli.audit(table.assign(label=labels), label=label, model={"uri": f"m{number}"})
        assert cli.decided(ran, table, model.predict(inputs) == yes)


class Returns(mlflow.pyfunc.PythonModel):
    def __init__(self, shape):
        self.shape = shape

    def predict(self, context, model_input, params=None):
        p = model_input["score"].to_numpy()
        return {
            "yes first": np.column_stack([p, 1 - p]),
            "named": pd.DataFrame({"approve": p, "reject": 1 - p}),
            "of no": 1 - p,
            "one named": pd.DataFrame({"prob_other": 1 - p}),
            "encoded": (p < 0.5) * 1,
            "three": np.select([p >= 0.5, p > 0.3], ["approve", "refer"], "reject"),
        }[self.shape]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "yes", "no", "advice"),
    [
        ("yes first", 1, 2, {"output": 0}),
        ("yes first", 1, 0, {"positive": 0}),
        ("yes first", "approve", "reject", {"output": 0}),
        ("named", "approve", "reject", {}),
        ("named", 1, 0, {"output": "approve"}),
        ("of no", "approve", "reject", {"positive": 0}),
        ("of no", 0, 1, {"positive": 0}),
        ("of no", 1, 0, {"positive": 0}),
        ("one named", 1, 0, {"positive": 0}),
        ("encoded", "approve", "reject", {"positive": 0}),
        ("encoded", 1, 2, {"positive": 0}),
        ("three", "approve", "reject", {"negative": ["refer", "reject"]}),
    ],
)
def test_a_class_that_the_model_does_not_name_is_asked_for(cli, shape, yes, no, advice):
    table = people(ROWS)
    mlflow.pyfunc.save_model("m", python_model=Returns(shape), **QUICK)
    written, model = (
        table.assign(label=table.label.map({1: yes, 0: no})),
        {"uri": "m", "inputs": "score"},
    )
    label = {"column": "label", "positive": yes}
    for setting in advice:
        asked = cli.audit(written, label=label, model=model)
        assert asked.refused(f"model.{setting}"), asked.err
    assert cli.decided(cli.audit(written, label=label, model=model | advice), table, table.decision)


def test_a_mitigated_booster_is_served_as_it_was_audited(cli, client):
    table = people(3000, gap=0.8)
    inputs = table[["signal", "town"]].astype({"town": "category"})
    save_fitted(*CATEGORICAL["lightgbm booster"](inputs, table.label))
    ran = cli.audit(table, tracked=True, model={"uri": "m"}, mitigation={})
    again = cli.audit(table.sort_values("years"), model={"uri": ran.printed("Model")})
    assert again.record["counts"] == ran.record["counts"]


def test_probabilities_of_classes_that_stand_for_other_labels_are_asked_about(cli):
    table = people(ROWS)
    model = LogisticRegression().fit(table[["signal"]], 1 - table.label)
    save_fitted(mlflow.sklearn, model, pyfunc_predict_fn="predict_proba")
    written, label = table.assign(label=2 - table.label), {"column": "label", "positive": 1}
    assert cli.audit(written, label=label, model={"uri": "m"}).refused("model.positive")
    ran = cli.audit(written, label=label, model={"uri": "m", "positive": 0})
    assert cli.decided(ran, table, model.predict(table[["signal"]]) == 0)


class IsText(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        return model_input["years"].isin([str(n) for n in range(15)])


def test_rows_that_are_filtered_out_still_decide_a_columns_type(cli):
    table = people(ROWS).assign(years=lambda t: t.years.astype(str).where(t.town != "Nice", "U"))
    mlflow.pyfunc.save_model("m", python_model=IsText(), **QUICK)
    keep = {"keep": {"town": ["Köln", "Århus"]}}
    ran, kept = (
        cli.audit(table, data=keep, model={"uri": "m", "inputs": "years"}),
        table[table.town != "Nice"],
    )
    assert cli.decided(ran, kept, kept.years.astype(int) < 15)
