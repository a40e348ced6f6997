"""The search for a less discriminatory model, held against pandas, scikit-learn and pyfunc."""

import os
import signal
import time
from types import SimpleNamespace

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score, recall_score, roc_auc_score
from sklearn.model_selection import train_test_split

from faircode import InputError
from faircode.findings import Finding
from pipeline.config.loading import load_config
from pipeline.search.entries import Judge
from pipeline.workflow.recording import _masked_gap
from tests.search_support import INPUTS, applicants, candidates, held_out, summary, trained
from tests.support import one, people

NO_FAMILIES = {"max_loss": 0.05, "without": ["family"]}


def test_a_failing_model_becomes_one_that_passes_without_the_group(cli, client):
    table = applicants(20_000)
    model = trained(strategy="baseline", params={"C": 1e-4})
    ran = cli.audit(table, pdf=True, tracked=True, model=model, search={"max_loss": 0.05})
    assert ran.record["gate"]["decision"] == "pass"
    assert ran.record["alternatives"][0]["decision"] == "fail"
    assert ran.record["provenance"]["model"]["group_inputs"] == []

    # The registered model needs no group, decides each case alone, and is the one that was audited.
    served = mlflow.pyfunc.load_model(ran.printed("Model"))
    test = held_out(table)
    decisions = served.predict(test[INPUTS])
    assert list(served.predict(test[INPUTS][:50][::-1]))[::-1] == list(decisions[:50])
    seen = ran.record["search"]["confirmation"]
    assert seen["is_confirmed"]
    assert seen["rates"]["accuracy"]["new"] == pytest.approx(accuracy_score(test.label, decisions))
    recall = recall_score(test.label, decisions)
    assert seen["rates"]["true_positive_rate"]["new"] == pytest.approx(recall)
    scores = served.get_raw_model().predict_proba(test[INPUTS])[:, 1]
    assert seen["aucs"][1] == pytest.approx(roc_auc_score(test.label, scores))
    shares = {own["group"]: own["selected"]["new"] for own in seen["groups"]}
    assert shares == pytest.approx(
        pd.Series(decisions).groupby(test.group.to_numpy()).mean().to_dict()
    )
    assert "It helps B (group)" in summary(ran)

    tried = candidates(ran)
    chosen = tried[tried.chosen].squeeze()
    assert tried.accuracy[0] - chosen.accuracy <= 0.05
    assert chosen.worst_gap < 1 < tried.worst_gap[0]
    usable = tried[~tried.note.str.contains("Left out", na=False)]
    assert np.allclose(usable.selection_rate, tried.selection_rate[0], atol=0.01)
    for kind in ("Without", "coarsened", "regularisation", "Gradient boosting", "penalty"):
        assert tried.change.str.contains(kind).any(), kind
    assert list(tried.fitted_with_groups) == list(tried.change.str.contains("penalty"))

    children = client.search_runs(["0"], f"tags.mlflow.parentRunId = '{ran.printed('Run')}'")
    by_number = {int(child.info.run_name.partition(".")[0]): child for child in children}
    assert sorted(by_number) == list(tried.candidate)
    assert all(child.data.tags["mlflow.note.content"] for child in children)
    logged = by_number[chosen.candidate].data
    assert logged.tags["faircode.chosen"] == "true"
    assert logged.metrics["validation/worst gap"] == pytest.approx(chosen.worst_gap)
    # The starting model's run can be set beside the audit's: same keys, same tables, same rows.
    start, audit = by_number[1], client.get_run(ran.printed("Run"))
    assert {key for key in audit.data.metrics if key.startswith("_/")} <= set(start.data.metrics)
    assert start.data.metrics["_/accuracy"] == pytest.approx(seen["rates"]["accuracy"]["old"])
    tables = {file.path for file in client.list_artifacts(start.info.run_id)}
    assert tables == {"rates.json", "gaps.json"}

    first = next(n for n, page in enumerate(ran.pages) if "Every model on the validation" in page)
    last = next(n for n, page in enumerate(ran.pages) if "better one may exist" in page)
    assert last - first <= 1
    assert "used the groups while fitting" in " ".join(ran.pages)
    assert cli("verify", ran.folder / "report.pdf").code == 0


def test_the_test_rows_have_no_part_in_the_choice(cli):
    table = applicants()
    flipped = table.copy()
    flipped.loc[held_out(table).index, "label"] ^= 1
    first, second = (cli.audit(t, model=trained(), search=NO_FAMILIES) for t in (table, flipped))
    assert candidates(first).chosen.sum() == 1
    assert candidates(first).equals(candidates(second))
    assert first.record["counts"] != second.record["counts"]
    audited = [own["test"] is not None for own in first.record["alternatives"]]
    assert sum(audited) == 2


def test_nothing_better_is_a_result_and_registers_nothing(cli, client):
    settings = {"model": trained(), "search": NO_FAMILIES}
    ran = cli.audit(applicants(4000, bias=0), pdf=True, tracked=True, **settings)
    assert "Nothing better was found" in " ".join(ran.pages)
    assert not candidates(ran).chosen.any()
    assert ran.record["provenance"]["model"]["registered"] is None
    assert cli("train", cli.config(applicants(4000, bias=0), **settings)).refused("Nothing better")
    assert not client.search_registered_models(f"name = '{ran.record['settings']['name']}'")


def test_a_gain_that_costs_too_much_is_named_and_not_chosen(cli):
    search = {"max_loss": 0, "without": ["family", "penalty", "coarsen"]}
    ran = cli.audit(applicants(bias=0.7), model=trained(), search=search)
    assert "Costs too much" in set(candidates(ran).note)
    assert "Nothing better was found" in summary(ran)
    assert "the cheapest clear gain" in summary(ran)
    printed = " ".join(ran.out.split())
    assert "Search with a larger “max_loss”" in printed
    assert "The setting “search”" not in printed


def test_the_best_trade_off_is_stated_as_not_passing(cli):
    """Group B has the label less often, so equal selection costs more than is allowed."""
    table = applicants(bias=0.3)
    table["label"] &= (table.group == "A") | (table.biased > 0.8)
    table["area"] = np.random.default_rng(1).normal(table.group == "B", 0.5)
    search = {"max_loss": 0.01, "without": ["family", "drop", "coarsen", "parameters"]}
    settings = {"model": trained(features=["biased", "area"]), "search": search}
    ran = cli.audit(table, gate={"metrics": ["demographic_parity_diff"]}, **settings)
    assert ran.record["gate"]["decision"] == "fail"
    assert ran.record["search"]["confirmation"]["is_confirmed"]
    assert "which does not pass. It needs no group to decide, but it used the groups" in summary(
        ran
    )


def test_kinds_can_be_ruled_out_and_inputs_kept(cli):
    search = {"without": ["penalty", "family", "parameters"], "keep": "BIASED", "max_loss": 0.2}
    table = applicants(6000)
    table = table.assign(sound=table.sound - 0.8 * (table.group == "B"))
    tried = candidates(cli.audit(table, model=trained(), search=search))
    assert set(tried.change[1:]) >= {"Without sound", "With sound coarsened"}
    assert not tried.change.str.contains("biased|penalty|regularisation|forest").any()
    assert not tried.fitted_with_groups.any()


@pytest.mark.slow
def test_the_aim_is_the_users_own_gate(cli):
    """One input is biased by group, and another by sex."""
    table = applicants(bias=0.6).assign(sex=np.random.default_rng(1).choice(["F", "M"], 12_000))
    table = table.assign(sound=table.sound - 2.5 * (table.sex == "F"), third=table.label)
    table["third"] += np.random.default_rng(2).normal(0, 1.2, len(table))
    settings = {"model": trained(features=["biased", "sound", "third"]), "groups": ["group", "sex"]}
    settings["search"] = {"max_loss": 0.3, "without": ["family", "coarsen", "parameters"]}
    both = cli.audit(table, **settings)
    assert both.record["search"]["confirmation"]["shares_of_limit"][1] < 1
    assert both.record["gate"]["decision"] != "fail"
    for attribute in ("group", "sex"):
        ran = cli.audit(table, gate={"attributes": [attribute]}, **settings)
        assert ran.record["search"]["confirmation"]["worst_gap"]["attribute"] == attribute
    lenient = cli.audit(
        table, audit={"tolerance": 0.5, "min_ratio": 0.3, "max_error_ratio": 9}, **settings
    )
    assert candidates(lenient).worst_gap[0] < 1 < candidates(both).worst_gap[0]


def test_an_input_that_gives_the_group_away_counts_as_the_group(cli):
    table = applicants(8000).assign(is_b=lambda t: (t.group == "B") * 1)
    table["label"] &= (table.is_b == 0) | (table.index % 3 > 0)
    settings = {"model": trained(features=["sound", "is_b"]), "search": NO_FAMILIES}
    ran = cli.audit(table, gate={"metrics": ["demographic_parity_diff"]}, **settings)
    assert candidates(ran).change[1:].str.contains("(?i)without is_b").all()
    assert ran.record["provenance"]["model"]["inputs"] == ["sound"]


def test_a_large_table_is_explored_with_drafts(cli, monkeypatch):
    monkeypatch.setattr("pipeline.search.exploring._DRAFT_ROWS", 2000)
    sizes = []
    fit = LogisticRegression.fit

    def counting(model, inputs, labels, sample_weight=None):
        sizes.append(len(labels))
        return fit(model, inputs, labels, sample_weight)

    monkeypatch.setattr(LogisticRegression, "fit", counting)
    ran = cli.audit(applicants(15_000), model=trained(), search=NO_FAMILIES)
    tried = candidates(ran)
    assert sorted(sizes) == sorted(tried.draft_rows.fillna(9000))
    assert list(tried.change.str.startswith("Draft")) == list(tried.draft_rows.notna())
    assert 3 <= sizes.count(9000) <= 5 < sizes.count(2000)
    assert ran.record["gate"]["decision"] == "pass"


def test_listed_families_and_strategies_join_the_search(cli):
    model = trained(
        family=["logistic_regression", "gradient_boosting"], strategy=["unawareness", "baseline"]
    )
    search = {"max_loss": 0.1, "without": ["family", "penalty", "parameters", "coarsen"]}
    tried = candidates(cli.audit(applicants(6000), model=model, search=search)).set_index("change")
    assert "Gradient boosting" in tried.index
    assert tried.note["With the groups as inputs"] == "Needs a group to decide"
    assert tried.chosen["Without biased"]


def test_leaning_on_a_proxy_is_told(cli):
    """Only `area` can make up for the bias, and the starting model has no use for it."""
    table = applicants(16_000)
    random = np.random.default_rng(3)
    is_b = table.group == "B"
    table = table.assign(
        area=random.normal(is_b, 0.6), label=table.label & (~is_b | (table.biased > 0))
    )
    search = {"max_loss": 0.2, "without": ["family", "drop", "coarsen", "parameters"]}
    settings = {"model": trained(features=["biased", "area"]), "search": search}
    ran = cli.audit(table, gate={"metrics": ["demographic_parity_diff"]}, **settings)
    leaning = {own["input"]: own for own in ran.record["search"]["confirmation"]["leaning"]}
    assert leaning["area"]["is_harder"]
    assert not leaning["biased"]["is_harder"]


def test_a_rare_outcome_is_judged_by_balanced_accuracy(cli, client):
    table = applicants(20_000, rare=4.5)
    assert table.label.mean() < 0.1
    model = trained() | {"top_share": 0.2}
    ran = cli.audit(table, tracked=True, model=model, search=NO_FAMILIES, favourable="negative")
    test = held_out(table)
    decisions = mlflow.pyfunc.load_model(ran.printed("Model")).predict(test[INPUTS])
    assert decisions.mean() == pytest.approx(0.2, abs=0.02)
    assert ran.record["search"]["loss_measure"] == "balanced_accuracy"
    seen = ran.record["search"]["confirmation"]
    expected = balanced_accuracy_score(test.label, decisions)
    assert seen["rates"]["balanced_accuracy"]["new"] == pytest.approx(expected)
    assert "It helps A (group)" in summary(ran)
    gap = seen["worst_gap"]
    assert (gap["groups"] == ["A", "B"]) == (gap["difference"]["old"] > 0)


def test_a_model_that_selects_nobody_is_sent_to_its_cutoff(cli):
    table = applicants(4000, rare=4.5).assign(biased=lambda t: t.index % 7)
    ran = cli.audit(table, model=trained(features=["biased"]), search={})
    assert len(candidates(ran)) == 1
    assert "model.top_share" in summary(ran)


class Slow(LogisticRegression):
    """Its fits under a penalty outlast the search's time."""

    def fit(self, inputs, labels, sample_weight=None):
        if sample_weight is not None:
            time.sleep(20)
            raise TimeoutError
        return super().fit(inputs, labels)


def test_a_time_limit_keeps_what_is_done(cli):
    search = NO_FAMILIES | {"max_seconds": 3, "max_loss": 0.1}
    ran = cli.audit(applicants(6000), model=trained(estimator=f"{__name__}.Slow"), search=search)
    assert ran.record["search"]["stopped"] == "time_limit"
    assert not candidates(ran).fitted_with_groups.any()
    assert "before its time ran out" in summary(ran)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_search_that_is_stopped_keeps_what_is_done(cli, monkeypatch, stop):
    measure = Judge.measure

    def stopping(judge, fitted, decisions):
        if fitted.recipe.penalty:
            os.kill(os.getpid(), stop)
        return measure(judge, fitted, decisions)

    monkeypatch.setattr(Judge, "measure", stopping)
    ran = cli.audit(applicants(), model=trained(), search=NO_FAMILIES | {"max_loss": 0.1})
    assert ran.record["search"]["stopped"] == "interrupted"
    tried = candidates(ran)
    assert list(tried.change[tried.chosen]) == ["Without biased"]


@pytest.mark.slow
@pytest.mark.parametrize("rows_of_c", [3, 150], ids=["few people", "few labels"])
def test_no_figure_rests_on_a_few_people(cli, rows_of_c):
    """Three validation and three test rows of group C have a label, which may change nothing."""
    table = applicants(6000).astype({"label": float})
    rest, test = train_test_split(table, test_size=0.2, random_state=42)
    validation = train_test_split(rest.sort_index(), test_size=0.25, random_state=42)[1]
    few = [*validation.index[:3], *test.index[:3]]
    of_c = [*validation.index[:rows_of_c], *test.index[:rows_of_c]]
    table.loc[of_c, ["group", "label"]] = "C", np.nan
    table.loc[few, "label"] = 1
    flipped = table.copy()
    flipped.loc[few, "label"] = 0
    search = NO_FAMILIES | {"max_loss": 0.1}
    first, second = (cli.audit(t, model=trained(), search=search).record for t in (table, flipped))
    assert first["search"]["confirmation"]
    assert (first["search"], first["alternatives"]) == (second["search"], second["alternatives"])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"search": {}}, "needs model.train"),
        ({"search": {}, "model": {"uri": "m", "env_manager": "uv"}}, "needs model.train"),
        ({"search": {}, "model": {"uri": "m"}, "mitigation": {}}, "only one of"),
        ({"search": {}, "model": trained(strategy="post_processing")}, "search has no effect"),
        ({"search": {}, "model": trained(max_accuracy_loss=0.1)}, "takes its place"),
        ({"search": {"test_size": 0.3}, "model": trained()}, "search.test_size has no effect"),
        ({"search": {"without": "penalties"}, "model": trained()}, "penalty"),
        (
            {"search": {}, "model": trained(), "task": "regression", "favourable": "higher"},
            "search",
        ),
    ],
)
def test_a_search_that_cannot_run_is_refused(cli, settings, said):
    with pytest.raises(InputError, match=said):
        load_config(cli.config("t.csv", **settings))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"model": {"train": {}}, "search": {"keep": "signl"}}, "signal"),
        ({"model": {"train": {"strategy": "baseline"}}, "search": {"keep": "group"}}, "is a group"),
        ({"model": {"train": {}, "threshold": 50}}, "between 0 and 1"),
    ],
)
def test_settings_that_do_not_fit_the_model_are_refused(cli, settings, said):
    assert cli.audit(people(300), **settings).refused(said)


def test_the_default_example_goes_from_the_warning_to_a_pass(cli):
    ran = cli.write("audit", "--no-tracking")
    assert ran.record["gate"]["decision"] == "pass"
    assert ran.record["search"]["confirmation"]["is_confirmed"]
    assert ran.record["provenance"]["model"]["group_inputs"] == []

    gaps = pd.DataFrame(ran.record["alternatives"][0]["gaps"])
    accuracy, odds = (
        abs(one(gaps, group="Riverside", metric=f"{metric}_diff").value) * 100
        for metric in ("accuracy_equality", "equalized_odds")
    )
    assert accuracy < 2 < 10 < odds
    assert (
        "Warning: similar accuracy hides unequal errors in the starting model, which fails. "
        f"Between Riverside and Hillside its accuracy gap is only {accuracy:.1f} points, but its "
        f"equalized odds gap is {odds:.1f} points."
    ) in " ".join(ran.out.split())

    alone = cli.write("audit", "--no-tracking", "--set", "search=false")
    assert alone.record["gate"]["decision"] == "fail"
    assert "masked_error_gap" in alone.codes


def test_a_warning_whose_figures_are_withheld_is_not_quoted_for_a_candidate():
    warning = Finding(code="masked_error_gap", confirmed=True, evidence={"withheld": True})
    assert _masked_gap(SimpleNamespace(findings=[warning])) is None
