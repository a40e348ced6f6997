"""Shortlists, people in several groups and outcomes at equal score, beyond the library."""

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LogisticRegression

import faircode
from tests.support import UNPROTECTED, one, people, write_no_report

RANDOM = np.random.default_rng(0)
TABLE = people(2400, gap=0.8).assign(
    requisition=lambda t: t.index % 120,
    race=RANDOM.choice(["Black", "White", "Black; White", "Asian", "Asian;White"], 2400),
    visits=lambda t: (5 + t.score + 2 * (t.group == "B") + RANDOM.normal(size=2400)).round(1),
)
SEVERAL = {"race": {"separator": ";"}}
SHORTLIST = {"score": {"column": "score", "top": 5, "within": "requisition"}}
BY_CUTOFF = {"score": {"column": "score", "threshold": 0.5}}


@pytest.mark.slow
def test_the_report_has_all_three_in_two_more_pages_and_verifies(cli):
    groups = {"group": {}, "race": {}}
    plain = cli.audit(TABLE, pdf=True, groups=groups, model=BY_CUTOFF)
    ran = cli.audit(TABLE, pdf=True, groups=groups | SEVERAL, model=SHORTLIST, outcomes=["visits"])
    assert len(ran.pages) <= len(plain.pages) + 2
    assert "Within the same list" in " ".join(ran.pages[:2])
    assert "several_boxes" in plain.codes - ran.codes
    visits = one(ran.table("at_equal_score.csv"), attribute="group", outcome="visits")
    assert visits.ci_low < 2 < visits.ci_high
    black = one(ran.rates, attribute="race", group="Black", rate="selection_rate")
    assert black.denominator == TABLE.race.str.contains("Black").sum()
    verified = cli("verify", ran.folder / "report.pdf", "--data", max(cli.folder.glob("table*")))
    assert verified.code == 0, verified.err
    assert cli("gate", ran.folder).code == 3


def test_a_version_is_compared_with_its_baseline(cli):
    settings = {"groups": {"group": {}} | SEVERAL, "model": SHORTLIST}
    old = cli.audit(TABLE, **settings)
    fairer = TABLE.assign(score=people(2400).score)
    new = cli.audit(fairer, "--baseline", old.folder, **settings)
    gap = {"attribute": "group", "metric": "demographic_parity_diff"}
    change = one(new.table("changes.csv"), **gap)
    audited = [one(ran.gaps, **gap).value for ran in (old, new)]
    assert [change.old, change.new] == pytest.approx(audited)


def test_a_few_withheld_people_must_not_change_a_short_shortlist(cli):
    table = TABLE.assign(group=TABLE.group.mask(TABLE.index < 4, "Few"))
    short, long = ({"score": {"column": "score", "top": top}} for top in (10, 200))
    assert cli.audit(table, model=short).refused("4 people", "only 10 places")
    assert cli.audit(table, *UNPROTECTED, model=short).code == 0
    assert cli.audit(table, model=long).record["provenance"]["data"]["rows_withheld"] == 4


def test_init_notices_several_boxes(cli):
    table = TABLE[["label", "decision", "race"]].assign(gay=TABLE.index % 2, trans=TABLE.years > 20)
    table.to_csv("survey.csv", index=False)
    assert cli("init", "survey.csv").code == 0
    groups = yaml.safe_load((cli.folder / "audit.yaml").read_text())["groups"]
    assert groups == {"race": {"separator": ";"}, "identity": {"columns": ["gay", "trans"]}}


def test_a_trained_model_is_given_neither_boxes_nor_further_outcomes(cli):
    table = TABLE[["label", "signal", "race", "visits"]].assign(gay=TABLE.index % 2, trans=0)
    table.loc[::3, "trans"] = 1
    groups = SEVERAL | {"identity": {"columns": ["gay", "trans"]}}
    ran = cli.audit(table, pdf=True, groups=groups, outcomes=["visits"], model={"train": {}})
    assert ran.record["provenance"]["model"]["inputs"] == ["signal"]
    assert set(ran.table("at_equal_score.csv").outcome) == {"label", "visits"}
    assert set(ran.rates.query("attribute == 'race'").group) == {"Asian", "Black", "White"}


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"model": {"score": SHORTLIST["score"] | {"threshold": 0.5}}}, "exactly one of"),
        ({"model": {"score": {"column": "score", "within": "requisition"}}}, "go with `top`"),
        ({"model": {"score": SHORTLIST["score"] | {"within": "req"}}}, "'requisition'"),
        ({"model": SHORTLIST, "mitigation": {}}, "give model.score a `threshold`"),
        ({"groups": SEVERAL, "model": BY_CUTOFF, "mitigation": {}}, "neither mitigation"),
        ({"outcomes": ["visits"]}, "score"),
        ({"outcomes": ["town"], "model": BY_CUTOFF}, "town"),
    ],
)
def test_what_is_refused(cli, settings, phrase):
    ran = cli.audit(TABLE, **settings)
    assert ran.refused(phrase), ran.err


def evaluate(model=None, predictions=None, **options):
    columns = ["label", "score", "race", "requisition", "visits"]
    config = {"groups": ["race"], "separator": {"race": ";"}, "favourable": "positive"} | options
    with mlflow.start_run():
        mlflow.models.evaluate(
            model,
            data=TABLE[columns],
            targets="label",
            predictions=predictions,
            model_type="classifier",
            evaluators=["faircode"],
            evaluator_config={"faircode": config | {"out": "evaluated"}},
        )


@pytest.mark.usefixtures("cli", "client")
def test_the_evaluator_gives_the_librarys_figures(monkeypatch):
    write_no_report(monkeypatch)
    options = {"top": 5, "within": "requisition", "outcomes": ["visits"]}
    evaluate(predictions="score", min_group_size=1, **options)
    result = faircode.audit(
        "label", None, ["race"], data=TABLE, score="score", separator={"race": ";"}, **options
    )
    for name in ("within_lists", "at_equal_score"):
        published = pd.read_csv(f"evaluated/{name}.csv").value.dropna()
        assert published.tolist() == pytest.approx(getattr(result, name).value.dropna().tolist())


@pytest.mark.usefixtures("cli", "client")
def test_an_evaluated_model_makes_no_shortlist():
    model = LogisticRegression().fit(TABLE[["score"]], TABLE.label)
    with pytest.raises(faircode.InputError, match="`top` goes with static predictions"):
        evaluate(lambda rows: model.predict(rows[["score"]]), top=5)


def test_no_tolerance_tells_of_an_outcome_that_a_few_people_have(cli):
    table = TABLE.assign(debt=pd.Series([0, 84_000]))
    ran = cli.audit(table, model=BY_CUTOFF, outcomes=["debt"])
    gap = one(ran.table("at_equal_score.csv"), outcome="debt")
    assert (gap.tolerance, gap.verdict) == (0, "undefined")


def test_the_report_says_which_figures_are_pooled_and_that_places_moved(cli):
    table = TABLE.assign(group=TABLE.group.where(TABLE.index > 2, "C"))
    text = " ".join(" ".join(cli.audit(table, pdf=True, model=SHORTLIST).pages).split())
    assert "These gaps are over all lists together" in text
    assert "the shortlist was made again without them" in text
