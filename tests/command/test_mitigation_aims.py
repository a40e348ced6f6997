"""Without a tolerance, mitigation changes as little as it must for the audit to pass the gate."""

import mlflow
import numpy as np
import pandas as pd
import pytest

from pipeline.config.training_sections import Mitigation
from pipeline.training.cutoffs import own_cutoff
from tests.support import one

BY_SCORE = {"score": {"column": "score", "threshold": 0.5}}


def scored(sizes, shifts, base_rate=0.5):
    """All groups have the label equally often, but each one's scores are shifted."""
    random = np.random.default_rng(0)
    groups = np.repeat(list("ABCD")[: len(sizes)], sizes)
    labels = (random.random(len(groups)) < base_rate).astype(int)
    signal = 2 * labels - 1 + np.repeat(shifts, sizes) + random.normal(size=len(groups))
    scores = 1 / (1 + np.exp(-signal))
    return pd.DataFrame({"group": groups, "label": labels, "score": scores, "signal": signal})


SKEWED = scored([12_000, 8_000], [0, -0.7])


def mitigate(cli, table=SKEWED, model=BY_SCORE, mitigation=None, **settings):
    return cli.audit(table, groups=["group"], model=model, mitigation=mitigation or {}, **settings)


def altered(ran):
    return ran.record["remedy"]["altered_share"]


def gap(ran, metric):
    return one(ran.gaps, metric=metric).value


def page(ran):
    return " ".join((ran.folder / "report.html").read_text().split())


@pytest.fixture
def _no_pdf(monkeypatch):
    monkeypatch.setattr("pipeline.report.render._pdf", lambda *_: b"")


@pytest.mark.usefixtures("_no_pdf")
def test_it_passes_the_gate_with_fewer_changes_than_equality_takes(cli):
    aimed = mitigate(cli, pdf=True)
    assert aimed.record["gate"]["decision"] == "pass"
    assert aimed.record["remedy"]["before"]["gaps"]["equalized_odds_diff"]["value"] > 0.2
    assert aimed.record["remedy"]["aim"]["outlook"] == "margin"
    assert "Mitigation to pass the gate by group" in page(aimed)
    assert altered(aimed) < 0.9 * altered(mitigate(cli, mitigation={"tolerance": 0}))


@pytest.mark.parametrize(
    ("gate", "metric", "low", "high"),
    [
        ({"tolerances": {"equal_opportunity_diff": 0.2}}, "equal_opportunity_diff", -0.2, -0.1),
        ({"tolerances": {"disparate_impact_ratio": 0.75}}, "disparate_impact_ratio", 0.75, 0.86),
        ({}, "false_negative_rate_ratio", 1.4, 2),
        ({}, "predictive_parity_diff", 0.03, 0.1),
    ],
)
def test_it_stops_short_of_the_limit_that_the_gate_has(cli, gate, metric, low, high):
    table = scored([12_000, 8_000], [0, -1.2])
    ran = mitigate(cli, table, gate=gate | {"metrics": [metric]})
    assert ran.record["gate"]["decision"] == "pass"
    assert low < gap(ran, metric) < high


def test_a_waiver_with_a_ceiling_is_the_limit(cli):
    metric = "equal_opportunity_diff"
    waiver = {"attribute": "group", "group": "B", "metric": metric, "ceiling": 0.2, "reason": "Why"}
    ran = mitigate(cli, gate={"metrics": [metric], "waive": [waiver]})
    assert ran.record["gate"]["decision"] == "pass_with_limits"
    assert -0.2 < gap(ran, metric) < -0.12


def test_a_constraint_alone_aims_at_its_own_limit(cli):
    gate = {"tolerances": {"equal_opportunity_diff": 0.17}}
    ran = mitigate(cli, mitigation={"constraint": "equal_opportunity"}, gate=gate)
    aimed_at = ran.record["remedy"]["aim"]["metrics"]
    assert aimed_at == ["equal_opportunity_diff", "false_negative_rate_ratio"]
    assert -0.17 < gap(ran, "equal_opportunity_diff") < -0.07


def test_against_the_reference_a_gap_in_a_groups_favour_is_left(cli):
    gate = {"against": "reference"}
    favoured = mitigate(cli, scored([12_000, 8_000], [0, 0.7]), gate=gate)
    harmed = mitigate(cli, gate=gate)
    assert altered(favoured) == 0 < altered(harmed)
    assert favoured.record["gate"]["decision"] == harmed.record["gate"]["decision"] == "pass"


def trained(strategy):
    return {"train": {"features": ["signal"], "strategy": strategy, "test_size": 0.4}}


@pytest.mark.usefixtures("_no_pdf")
@pytest.mark.parametrize("model", [BY_SCORE, trained("post_processing"), trained("in_processing")])
def test_a_model_that_would_pass_is_left_as_it_is(cli, model):
    ran = mitigate(cli, scored([12_000, 8_000], [0, 0]), model, pdf=True)
    remedy = ran.record["remedy"]
    assert remedy["before"] == remedy["after"]
    assert altered(ran) == remedy["randomised_share"] == 0
    assert "group" not in ran.record["provenance"]["model"]["inputs"]
    assert "The model was left as it is" in page(ran)
    assert "was adjusted" not in page(ran)
    assert "This rule uses a person’s group" not in page(ran)


@pytest.mark.usefixtures("client")
def test_a_model_that_was_left_as_it_is_is_served_without_the_group(cli):
    table = scored([12_000, 8_000], [0, 0])
    served = mlflow.pyfunc.load_model(mitigate(cli, table, tracked=True).printed("Model"))
    assert list(served.predict(table[["score"]])) == list(table.score >= 0.5)


def test_in_processing_aims_at_the_gate_too(cli):
    model = trained("in_processing")
    aimed = mitigate(cli, model=model, mitigation={"inputs": "baseline"})
    exact = mitigate(cli, model=model, mitigation={"inputs": "baseline", "tolerance": 0})
    assert aimed.record["gate"]["decision"] == "pass"
    assert aimed.record["remedy"]["aim"]["outlook"] == "margin"
    assert exact.record["remedy"]["aim"] is None
    gate = {"metrics": ["disparate_impact_ratio"], "tolerances": {"disparate_impact_ratio": 0.7}}
    ran = mitigate(cli, model=model, gate=gate)
    assert ran.record["remedy"]["aim"]["left_as_it_is"] is False
    assert 0.7 < gap(ran, "disparate_impact_ratio") < 0.8


def test_a_small_group_costs_the_others_nothing_and_moves_only_on_evidence(cli):
    def cutoffs(shift):
        table = scored([12_000, 8_000, 400], [0, 0, shift])
        ran = mitigate(cli, table)
        assert ran.record["remedy"]["aim"]["small"] == ["C"]
        assert ran.record["gate"]["decision"] == "pass_with_limits"
        return ran.record["remedy"]["cutoffs"]

    assert cutoffs(0) == {}
    moved = cutoffs(-1.5)
    assert moved["A"] == moved["B"] == [[0.5, 1]]
    assert all(cutoff < 0.35 for cutoff, _ in moved["C"])


def test_rows_of_unknown_group_get_cutoffs_where_the_gate_judges_them(cli):
    table = scored([9_000, 7_000, 4_000], [0, 0, -0.7])
    ran = mitigate(cli, table.assign(group=table.group.mask(table.group == "C")))
    assert ran.record["gate"]["decision"] == "pass"
    assert ran.record["remedy"]["cutoffs"]["(unknown)"][0][0] < 0.45


@pytest.mark.usefixtures("_no_pdf")
def test_with_too_few_rows_it_narrows_the_gap_and_says_so(cli):
    ran = mitigate(cli, scored([500, 400], [0, -1.2]), pdf=True)
    remedy = ran.record["remedy"]
    before, after = (remedy[when] for when in ("before", "after"))
    assert after["gaps"]["equalized_odds_diff"]["value"] < 0.15
    assert before["gaps"]["equalized_odds_diff"]["value"] > 0.3
    assert after["accuracy"]["value"] > before["accuracy"]["value"] - 0.02
    assert "The rows are too few to leave that margin" in page(ran)


@pytest.mark.parametrize(
    ("metric", "winner"),
    [
        ("equalized_odds_diff", "unawareness"),
        ("demographic_parity_diff", "unawareness_proxy_removal"),
    ],
)
def test_a_grid_chooses_by_what_the_gate_asks(cli, metric, winner):
    # B has the label less often, which the proxy shows. The signal hides it by unequal errors.
    table = scored([6_000, 6_000], [0, 0.45]).loc[
        lambda t: (t.group == "A") | (t.label == 0) | (t.index % 2 == 0)
    ]
    table = table.assign(proxy=table.label + np.random.default_rng(1).normal(0, 0.25, len(table)))
    strategies = ["unawareness", "unawareness_proxy_removal"]
    train = {"features": ["signal"], "proxies": ["proxy"], "strategy": strategies}
    model = {"train": train | {"max_accuracy_loss": 0.3}}
    ran = cli.audit(table, groups=["group"], model=model, gate={"metrics": [metric]})
    assert [own["strategy"] for own in ran.record["alternatives"] if own["chosen"]] == [winner]


def test_a_models_own_cutoff_gives_its_decisions():
    scores = np.array([0.1, 0.2, 0.5, 0.5, 0.9])
    for decisions in ([0, 0, 0, 0, 1], [0, 0, 1, 1, 1], [0, 1, 1, 1, 1], [0] * 5, [1] * 5):
        assert list(scores >= own_cutoff(scores, np.array(decisions), None)) == decisions


def test_the_config_of_an_earlier_releases_model_still_audits_it():
    stored = Mitigation().model_dump() | {"constraint": "equalized_odds", "tolerance": 0.0}
    assert Mitigation().could_have_made(stored)
    assert not Mitigation(constraint="demographic_parity").could_have_made(stored)
