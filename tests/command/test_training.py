import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

import faircode
from faircode.counting.coded import CodedRows
from pipeline.training.sample import Sample, split
from tests.support import people

TABLE = people(1500, gap=0.8)


def train(**settings):
    return {"train": {"features": ["signal", "years", "town"], **settings}}


def held_out(table):
    return train_test_split(table, test_size=0.2, random_state=42, stratify=table.label)[1]


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("family", ["logistic_regression", "random_forest", "gradient_boosting"])
def test_the_logged_model_makes_the_audited_decisions(cli, family):
    table = TABLE.assign(
        signal=TABLE.signal.where(TABLE.index % 9 > 0), town=TABLE.town.where(TABLE.index % 7 > 0)
    )
    params = {"random_forest": {"n_estimators": 10}, "gradient_boosting": {"max_iter": 10}}
    ran = cli.audit(table, tracked=True, model=train(family=family, params=params.get(family, {})))
    model, test = mlflow.pyfunc.load_model(ran.printed("Model")), held_out(table)
    expected = faircode.audit(test.label, model.predict(test), test[["group"]])
    assert list(ran.rates.numerator) == list(expected.rates.numerator)
    assert model.metadata.get_input_schema().input_names() == ["signal", "years", "town"]
    assert (
        model.predict(test.assign(town=test.town.str.upper() + " ")) == model.predict(test)
    ).all()
    odd = pd.DataFrame({"signal": [2.0, np.nan], "years": [3, np.nan], "town": ["unseen", None]})
    assert model.predict(odd)[0] == 1
    requirements = mlflow.pyfunc.get_model_dependencies(ran.printed("Model"))
    with open(requirements) as file:  # noqa: PTH123
        assert "faircode" not in file.read()


@pytest.mark.parametrize(
    ("strategy", "inputs", "reaching"),
    [
        ("baseline", ["signal", "town", "group"], ["group"]),
        ("unawareness", ["signal", "town"], []),
        ("unawareness_proxy_removal", ["signal"], []),
    ],
)
def test_a_strategy_picks_the_columns(cli, strategy, inputs, reaching):
    model = train(features=["signal"], proxies=["town"], strategy=strategy)
    facts = cli.audit(TABLE, model=model).record["provenance"]["model"]
    assert (facts["inputs"], facts["group_inputs"]) == (inputs, reaching)


@pytest.mark.usefixtures("client")
def test_nothing_is_fitted_on_held_out_rows(cli):
    test = held_out(TABLE).index
    table = TABLE.copy()
    table.loc[test, ["signal", "town"]] = 1000.0, "only in test"
    pipeline = mlflow.sklearn.load_model(
        cli.audit(table, tracked=True, model=train()).printed("Model")
    )
    fitted = pipeline["prepare"].named_transformers_
    assert fitted["numbers"][-1].mean_[0] == pytest.approx(TABLE.signal.drop(test).mean())
    assert "only in test" not in fitted["texts"][-1].categories_[0]


def test_a_messy_file_trains_the_same_model(cli):
    messy = TABLE.assign(town=TABLE.town.where(TABLE.index % 3 > 0, TABLE.town.str.upper()))
    messy.rename(columns=str.title).to_csv("messy.csv", sep=";", decimal=",", encoding="cp1252")
    assert cli.audit("messy.csv", model=train()).gaps.equals(cli.audit(TABLE, model=train()).gaps)


def test_a_typo_among_numbers_or_an_id_as_a_feature_is_refused(cli):
    typo = TABLE.assign(years=["12 yrs", *TABLE.years[1:]])
    assert cli.audit(typo, model=train()).refused("'12 yrs' in row 2", "categorical")
    named = TABLE.assign(town=[f"person {n}" for n in TABLE.index])
    assert cli.audit(named, model=train()).refused("'town'", "like an ID")


def test_unlabelled_and_capped_rows_are_accounted_for(cli):
    table = TABLE.assign(label=TABLE.label.where(TABLE.index % 10 > 0))
    record = cli.audit(table, model=train(max_rows=500)).record
    data, overall = record["provenance"]["data"], record["counts"]["overall"]
    assert (data["rows_training"], data["rows_unused"], data["rows_audited"]) == (500, 700, 300)
    assert overall["unlabelled_selected"] + overall["unlabelled_not_selected"] == 30


def test_a_person_stays_on_one_side_of_the_split():
    rows = CodedRows(
        TABLE.label.to_numpy(), TABLE.decision.to_numpy(), (), person=np.arange(1500) // 4
    )
    rest, test = split(Sample(rows, TABLE), 0.2, 1, stratify=True)
    assert not set(rest.features.index // 4) & set(test.features.index // 4)
    assert (len(rest), len(test)) == (1200, 300)


@pytest.mark.usefixtures("client")
def test_any_estimator_trains_by_import_path(cli):
    model = train(estimator="lightgbm.LGBMClassifier", params={"n_estimators": 5, "verbose": -1})
    ran = cli.audit(TABLE, tracked=True, model=model)
    assert mlflow.sklearn.load_model(ran.printed("Model"))["classify"].n_estimators == 5


@pytest.mark.usefixtures("client")
def test_a_model_that_stores_its_rows_is_audited_but_not_logged(cli):
    ran = cli.audit(
        TABLE, tracked=True, model=train(estimator="sklearn.neighbors.KNeighborsClassifier")
    )
    assert "stores its training rows" in ran.record["notices"][0]["message"]
    assert "Model:" not in ran.out


@pytest.mark.usefixtures("client")
def test_train_then_audit_uses_only_the_held_out_rows(cli):
    config = cli.config(TABLE, model=train())
    uri = cli("train", config).printed("Model")
    later = cli.write("audit", config, "--model", uri, "--no-tracking")
    assert later.gaps.equals(cli.write("audit", config, "--no-tracking").gaps)
    assert later.record["provenance"]["data"]["rows_training"] == 1200
    filtered = cli("audit", config, "--model", uri, "--set", "data.keep.sex=Male")
    assert filtered.refused("held-out rows cannot be found")
    fresh = cli.audit(people(500, seed=1), model={"uri": uri}).record
    assert fresh["provenance"]["data"]["rows_audited"] == 500


def test_the_proxy_screen_ranks_what_gives_the_group_away(cli):
    table = TABLE.assign(town=np.where(TABLE.group == "A", "north", "south"))
    found = {p["feature"]: p["auc"] for p in cli.audit(table, model=train()).record["proxies"]}
    assert found["town"]["value"] == found[None]["value"] == 1
    assert found["years"]["value"] == pytest.approx(0.5, abs=0.07)  # three standard errors
