"""Whatever form a model's answers take, the audit has those that pyfunc gives."""

import json
from types import SimpleNamespace

import lightgbm
import mlflow
import numpy as np
import onnx
import pandas as pd
import pytest
import xgboost
from mlflow.deployments import PredictionsResponse
from mlflow.models import infer_signature
from mlflow.pyfunc import _ServedPyFuncModel
from onnx import TensorProto, helper
from sklearn import ensemble
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from faircode import InputError
from pipeline.config.model_sections import Model
from pipeline.portable.inputs import ModelError
from pipeline.portable.predictor import Predictor
from pipeline.portable.reading import Reading
from pipeline.portable.unseen import unseen_shares
from pipeline.tracking.evaluated import UNNAMED, adopt_model
from tests.support import people

TABLE = people(600, gap=0.8)
INPUTS = TABLE[["signal", "years"]].astype(float)
QUICK = {"pip_requirements": []}
PICKLED = QUICK | {"serialization_format": "cloudpickle"}
LOADED = {"uri": "m", "drivers": False}
SECOND_CLASS = Reading(["0"], classes=[1])


@pytest.fixture(autouse=True)
def without_proxies(monkeypatch):
    """The screen takes most of a small audit's time, and no test here is about it."""
    monkeypatch.setattr("pipeline.decisions.input_checks.screen_proxies", lambda *_: [])


def selected(ran):
    rates = ran.rates.query("rate == 'selection_rate'").set_index("group").numerator
    return rates[["A", "B"]].tolist()


def by_group(decisions):
    return pd.Series(np.asarray(decisions, int)).groupby(TABLE.group).sum().tolist()


def rescale(rows):
    rows["signal"] = rows["signal"] / 100
    return rows


class Tuned(LogisticRegression):
    def predict(self, rows):
        return (self.predict_proba(rows)[:, 1] > 0.5005).astype(int)


@pytest.mark.parametrize("step", [FunctionTransformer(rescale), StandardScaler(copy=False)])
@pytest.mark.parametrize("last", [LogisticRegression(C=1e6), Tuned(C=1e6)])
def test_a_step_that_edits_its_input_is_applied_once(tmp_path, step, last):
    model = make_pipeline(step, last).fit(INPUTS * 1, TABLE.label)
    mlflow.sklearn.save_model(model, tmp_path / "m", **PICKLED)
    predictor, given = Predictor(tmp_path / "m"), INPUTS * 1
    decisions, scores = predictor.output_and_scores(given, SECOND_CLASS)
    unseen_shares(predictor.estimator, given)
    assert given.equals(INPUTS)
    assert decisions.tolist() == model.predict(INPUTS * 1).tolist()
    assert scores == pytest.approx(model.predict_proba(INPUTS * 1)[:, 1])


def test_such_a_step_hides_no_gap_and_misleads_no_driver(cli):
    model = make_pipeline(FunctionTransformer(rescale), Tuned(C=1e6)).fit(INPUTS * 1, TABLE.label)
    mlflow.sklearn.save_model(model, "m", **PICKLED)
    ran = cli.audit(TABLE, model={"uri": "m", "inputs": list(INPUTS)})
    assert selected(ran) == by_group(mlflow.pyfunc.load_model("m").predict(INPUTS * 1))
    parts = ran.table("drivers.csv").query("metric == 'demographic_parity_diff'")
    assert parts.feature.tolist() == ["signal", "years"]
    assert abs(parts.contribution.iloc[0]) > 0.2


@pytest.mark.parametrize(
    ("model", "is_asked_twice"),
    [
        (LogisticRegression(), False),
        (ensemble.RandomForestClassifier(5, random_state=0), False),
        (ensemble.ExtraTreesClassifier(5, min_samples_leaf=9, random_state=0), False),
        (ensemble.GradientBoostingClassifier(n_estimators=5), False),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), False),
        (lightgbm.LGBMClassifier(n_estimators=5, verbose=-1), False),
        (ensemble.RandomForestClassifier(2, random_state=0), True),  # ties
        (Tuned(), True),
    ],
)
def test_probabilities_decide_only_where_that_is_the_same(tmp_path, model, is_asked_twice):
    model.fit(INPUTS[:200], TABLE.label[:200].map({0: "no", 1: "yes"}))
    mlflow.sklearn.save_model(model, tmp_path / "m", **PICKLED)
    predictor, calls = Predictor(tmp_path / "m"), []
    expected, ask = predictor.output(INPUTS, SECOND_CLASS), predictor.returned
    predictor.returned = lambda rows: calls.append(len(rows)) or ask(rows)
    assert predictor.output_and_scores(INPUTS, SECOND_CLASS)[0].equals(expected)
    assert calls == ([len(INPUTS)] if is_asked_twice else [])


@pytest.mark.parametrize("columns", [["signal", "years"], ["signal", "place"]])
def test_a_signatures_default_parameters_apply_to_decisions_and_scores(tmp_path, columns):
    plain = TABLE.assign(place=TABLE.town.str[-2:])[columns]
    typed = plain.astype({name: "category" for name in columns if name == "place"})
    model = xgboost.XGBClassifier(n_estimators=30, enable_categorical=True).fit(typed, TABLE.label)
    signature = infer_signature(plain, params={"iteration_range": [0, 2]})
    mlflow.xgboost.save_model(model, tmp_path / "m", signature=signature, **QUICK)
    decisions, scores = Predictor(tmp_path / "m").output_and_scores(plain, SECOND_CLASS)
    assert decisions.tolist() == model.predict(typed, iteration_range=(0, 2)).tolist()
    assert decisions.tolist() != model.predict(typed).tolist()
    assert scores == pytest.approx(model.predict_proba(typed, iteration_range=(0, 2))[:, 1])


def test_xgboost_gets_all_its_categories_with_accents_or_is_refused(cli, monkeypatch):
    monkeypatch.setattr("pipeline.sources.local.BATCH_ROWS", 150)
    table = TABLE.assign(town=np.sort(TABLE.town.replace("Århus", "Zürich")))
    model = xgboost.XGBClassifier(n_estimators=3, enable_categorical=True)
    model.fit(table[["town"]].astype("category"), table.town == "Zürich")
    mlflow.xgboost.save_model(model, "m", **QUICK)
    assert selected(cli.audit(table, model=LOADED)) == by_group(table.town == "Zürich")
    with pytest.raises(ModelError, match="outside ASCII"):
        Predictor(cli.folder / "m").returned(table.loc[table.town != "Köln", ["town"]])


def test_a_dict_vectorizer_tells_which_values_it_never_saw():
    records = FunctionTransformer(lambda rows: rows.to_dict("records"))
    model = make_pipeline(records, DictVectorizer(), LogisticRegression())
    inputs = TABLE[["signal", "town"]]
    found = unseen_shares(model.fit(inputs, TABLE.label), inputs.replace("Nice", "Nizza"))
    assert found["town"]["values"] == (TABLE.town == "Nice").mean()
    assert found["signal"]["values"] == 0


class Scores(mlflow.pyfunc.PythonModel):
    """The second class leads where the signal is positive, though neither score shows that."""

    def __init__(self, shape):
        self.shape = shape

    def predict(self, context, model_input, params=None):
        no = model_input["years"].to_numpy() - 5.0
        yes = no + model_input["signal"].to_numpy() - 1e-5
        chance = 1 / (1 + np.exp(no - yes))
        return {
            "logits": np.column_stack([no, yes]),
            "in a dictionary": {"logits": np.column_stack([no, yes])},
            "logarithms": np.log(np.column_stack([1 - chance, chance])),
            "named": pd.DataFrame({"no": no, "yes": yes, "id": 1e6}),
            "numbered": pd.DataFrame({"logit_0": no, "logit_1": yes}),
            "beside a class": {"prediction": yes > no, "logits": np.column_stack([no, yes])},
            "margin": pd.DataFrame({"margin": yes - no, "chance": chance, "id": 1_000_000}),
            "percent": 100 * np.column_stack([1 - chance, chance]),
            "sorted": pd.Series(yes > no).sort_values(),
        }[self.shape]


@pytest.mark.parametrize(
    ("shape", "section"),
    [
        ("logits", {}),
        ("logits", {"threshold": 0}),
        ("logits", {"output": 1, "threshold": 0}),
        ("in a dictionary", {}),
        ("logarithms", {}),
        ("named", {"positive": "yes", "negative": "no"}),
        ("named", {"output": "yes", "negative": "no", "threshold": 0}),
        ("numbered", {"positive": "logit_1", "negative": "logit_0"}),
        ("beside a class", {"output": "logits[1]", "threshold": 0}),
        ("margin", {"output": "margin", "threshold": 0}),
        ("percent", {"threshold": 50}),
        ("sorted", {}),
    ],
)
def test_the_class_with_the_larger_score_decides(cli, shape, section):
    mlflow.pyfunc.save_model("m", python_model=Scores(shape), **QUICK)
    ran = cli.audit(TABLE, model=LOADED | {"inputs": list(INPUTS)} | section)
    assert selected(ran) == by_group(TABLE.signal > 0)


def test_a_named_logit_is_not_cut_alone(cli):
    signature = infer_signature(INPUTS)
    mlflow.pyfunc.save_model("m", python_model=Scores("numbered"), signature=signature, **QUICK)
    for section in (
        {},
        {"output": "logit_1"},
        {"output": "logit_1", "threshold": 0},
        {"positive": "logit_1", "threshold": 0},
        {"positive": "logit_1", "threshold": 0.5},
    ):
        ran = cli.audit(TABLE, model=LOADED | section)
        assert ran.refused("model.positive and model.negative"), section


def test_settings_that_do_not_fit_the_models_columns_are_refused(cli):
    signature = infer_signature(INPUTS)
    mlflow.pyfunc.save_model("m", python_model=Scores("logits"), signature=signature, **QUICK)
    assert cli.audit(TABLE, model=LOADED | {"threshold": 0.5}).refused("the largest decides")
    assert cli.audit(TABLE, model=LOADED | {"inputs": "signal"}).refused("model.inputs has no")
    both = {"output": 1, "threshold": 3, "positive": 0}
    assert cli.audit(TABLE, model=LOADED | both).refused("Leave one out")


def onnx_classifier(zipped):
    """As converters write a logistic regression: a label, and probabilities in either form."""
    classes = {"classlabels_ints": [0, 1], "post_transform": "SOFTMAX", "domain": "ai.onnx.ml"}
    weights = {"coefficients": [0.0, 0.0, 1.0, 0.0], "intercepts": [1e-5, 0.0]}
    nodes = [helper.make_node("LinearClassifier", ["x"], ["label", "p"], **classes, **weights)]
    chances = helper.make_tensor_value_info("p", TensorProto.FLOAT, [None, 2])
    if zipped:
        keys = {"classlabels_int64s": [0, 1], "domain": "ai.onnx.ml"}
        nodes.append(helper.make_node("ZipMap", ["p"], ["maps"], **keys))
        number = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
        each = helper.make_map_type_proto(TensorProto.INT64, number)
        chances = helper.make_value_info("maps", helper.make_sequence_type_proto(each))
    graph = helper.make_graph(
        nodes,
        "classifier",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, 2])],
        [helper.make_tensor_value_info("label", TensorProto.INT64, [None]), chances],
    )
    sets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    return helper.make_model(graph, opset_imports=sets, ir_version=8)


@pytest.mark.parametrize(
    ("zipped", "example"), [(False, None), (False, INPUTS), (True, INPUTS.to_numpy("float32"))]
)
def test_an_onnx_model_with_a_label_and_a_matrix(cli, zipped, example):
    signature = None if example is None else infer_signature(example)
    mlflow.onnx.save_model(onnx_classifier(zipped), "m", signature=signature, **QUICK)
    section = LOADED | {"inputs": list(INPUTS)}
    ran = cli.audit(TABLE, model=section)
    assert selected(ran) == by_group(TABLE.signal > 0)
    assert ran.record["scores"]["groups"][0]["auc"]["value"] > 0.75
    assert ran.record["provenance"]["model"]["libraries"]["onnx"] == onnx.__version__
    stricter = cli.audit(TABLE, model=section | {"threshold": 0.7})
    assert selected(stricter) == by_group(TABLE.signal > np.log(0.7 / 0.3))


def evaluated(model, features, scratch):
    """The columns that the evaluator audits for a function or a served model."""
    model = SimpleNamespace(predict=model) if callable(model) else model
    _, outputs = adopt_model(model, Model(uri=UNNAMED), features, list(features), scratch)
    return [values.tolist() for values in outputs.values()]


def edits_its_rows(rows):
    rows["decision"] = 1 - rows["decision"]
    return 1 - rows["decision"]


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: rows.decision.sort_index(),
        lambda rows: rows.sort_index()[["decision"]],
        lambda rows: rows.decision[::-1],
        lambda rows: pd.Series(rows.decision.to_numpy()),
        lambda rows: rows.assign(id=np.arange(len(rows))[::-1]).set_index("id").decision,
        edits_its_rows,
    ],
)
def test_a_functions_results_go_by_their_index_unless_that_is_new(function, tmp_path):
    shuffled = TABLE.sample(frac=1, random_state=0)
    for features in (shuffled, shuffled[:400], TABLE.copy()):
        expected = features.decision.tolist()
        assert evaluated(function, features, tmp_path) == [expected]
        assert features.decision.tolist() == expected


def test_results_that_could_be_paired_in_two_ways_are_refused(tmp_path):
    with pytest.raises(InputError, match="paired in two ways"):
        evaluated(lambda _: TABLE.decision, TABLE.sample(frac=1, random_state=0), tmp_path)
    with pytest.raises(InputError, match="index repeats"):
        evaluated(lambda rows: rows.decision.sort_values(), pd.concat([TABLE, TABLE]), tmp_path)


def test_a_served_model_keeps_all_its_outputs(tmp_path):
    def invoke(rows, params=None):
        answers = pd.DataFrame({"score": rows.score, "prediction": rows.score > 0.8})
        return PredictionsResponse.from_json(
            json.dumps({"predictions": answers.to_dict("records")})
        )

    flavours = {"python_function": {}, "sklearn": {"sklearn_version": "1.3.2"}}
    metadata = mlflow.models.Model(flavors=flavours)
    served = _ServedPyFuncModel(metadata, SimpleNamespace(invoke=invoke), server_pid=None)
    assert evaluated(served, TABLE, tmp_path)[1] == (TABLE.score > 0.8).tolist()
    loaded, _ = adopt_model(served, Model(uri=UNNAMED), TABLE, list(TABLE), tmp_path)
    assert (loaded.libraries["scikit-learn"], loaded.other_libraries) == ("1.3.2", {})
