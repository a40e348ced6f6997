from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import bootstrap, mannwhitneyu
from sklearn.metrics import precision_recall_curve, roc_auc_score, roc_curve
from statsmodels.stats.proportion import proportion_confint

import faircode
from faircode.arguments import read_arguments
from faircode.auditor import Auditor
from tests.support import people

TABLE = people(3000, gap=0.8)


def scores(table, threshold=0.5, data=None, **options):
    data = table if data is None else data
    return faircode.audit(
        "label", None, ["group"], data=data, score="score", threshold=threshold, **options
    ).scores


def with_exact_median(table):
    given = {"y_true": "label", "groups": ["group"], "score": "score", "threshold": 0.37}
    rows, spec = read_arguments(given | {"data": table})
    return Auditor(rows, replace(spec, exact_median=True)).result.scores


@pytest.mark.parametrize("digits", [1, 4])
@pytest.mark.parametrize("weight", [None, "years"])
def test_auc_and_roc_match_scikit_learn(digits, weight):
    table = TABLE.assign(score=TABLE.score.round(digits))
    for group in scores(table, weight=weight).groups:
        rows = table[table.group == group.group]
        arguments = {"sample_weight": rows[weight] if weight else None}
        assert group.auc.value == pytest.approx(roc_auc_score(rows.label, rows.score, **arguments))
        assert group.auc.ci_low < group.auc.value < group.auc.ci_high
        curve = np.array(
            roc_curve(rows.label, rows.score, drop_intermediate=False, **arguments)[:2]
        ).T
        assert all(np.abs(curve - point).sum(axis=1).min() < 2e-4 for point in group.roc)


@pytest.mark.parametrize("rescale", [lambda s: s, lambda s: np.exp(2 * s), lambda s: np.exp(8 * s)])
def test_binned_auc_is_within_a_thousandth(rescale):
    random = np.random.default_rng(0)
    label = random.integers(0, 2, 260_000)
    group = np.where(np.arange(260_000) < 20, "tiny", "large")
    table = pd.DataFrame({"label": label, "group": group, "score": rescale(random.normal(label))})
    for found in scores(table, data=duckdb.from_df(table)).groups:
        rows = table[table.group == found.group]
        assert found.auc.value == pytest.approx(roc_auc_score(rows.label, rows.score), abs=0.001)


def test_rescaling_changes_neither_auc_nor_the_matched_recall_table():
    def table(found):
        return [(group.auc, group.matched_fpr, group.matched_precision) for group in found.groups]

    rescaled = scores(TABLE.assign(score=np.exp(9 * TABLE.score)), threshold=np.exp(4.5))
    assert table(rescaled) == table(scores(TABLE))


def test_a_shifted_score_has_the_same_errors_at_matched_recall():
    first = TABLE.assign(group="A")
    found = scores(pd.concat([first, first.assign(group="B", score=first.score - 0.3)]))
    fpr, tpr, _ = roc_curve(first.label, first.score, drop_intermediate=False)
    assert found.groups[0].matched_fpr == found.groups[1].matched_fpr
    assert found.groups[0].matched_fpr.value == pytest.approx(
        np.interp(found.matched_recall, tpr, fpr), abs=0.002
    )


def test_the_sweep_agrees_with_auditing_at_each_cutoff():
    sweep = scores(TABLE).sweep
    assert TABLE.score[TABLE.score >= 0.5].min() in [point.threshold for point in sweep]
    for point in sweep[5::15]:
        decided = TABLE.score >= point.threshold
        rates = decided.groupby([TABLE.label, TABLE.group]).mean()
        assert (
            point.selection_rate,
            point.accuracy,
            point.tpr_gap,
            point.fpr_gap,
        ) == pytest.approx(
            (decided.mean(), (decided == TABLE.label).mean(), np.ptp(rates[1]), np.ptp(rates[0]))
        )


def test_calibration_is_the_observed_rate_at_each_coarse_score():
    table = TABLE.assign(score=(TABLE.score * 5).round())
    expected = table[table.group == "A"].groupby("score").label.mean()
    bands = scores(table, 3).groups[0].calibration
    assert {b.mean_score: b.observed.value for b in bands} == pytest.approx(expected.to_dict())


def test_a_perfect_auc_on_few_cases_is_uncertain_and_draws_no_curve():
    table = pd.DataFrame({"label": [0, 1] * 4, "score": [0.1, 0.9] * 4, "group": list("AAAABBBB")})
    group = scores(table).groups[0]
    assert (group.auc.value, group.roc, group.calibration) == (1, (), ())
    assert group.auc.ci_low < 0.5


def test_coarse_scores_stay_exact_on_a_large_table(monkeypatch):
    monkeypatch.setattr("faircode.counting.score_bins.EXACT_ROWS", 100)
    table = TABLE.assign(score=[1e6, *(TABLE.score * 10).round()[1:]])
    assert scores(table, 5, data=duckdb.from_df(table)) == scores(table, 5)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("engine", [pd.DataFrame, duckdb.from_df])
def test_a_missing_score_is_refused(monkeypatch, engine, bad):
    monkeypatch.setattr("faircode.counting.score_bins.EXACT_ROWS", 100)
    with pytest.raises(faircode.InputError, match="blank or infinite"):
        scores(None, data=engine(TABLE.assign(score=[bad, *TABLE.score[1:]])))


def test_precision_at_matched_recall_is_scikit_learns():
    found = scores(TABLE)
    assert found.matched_recall == pytest.approx(TABLE.decision[TABLE.label == 1].mean())
    for group in found.groups:
        rows = TABLE[TABLE.group == group.group]
        precision, recall, _ = precision_recall_curve(rows.label, rows.score)
        expected = precision[np.argmin(np.abs(recall - found.matched_recall))]
        assert group.matched_precision.value == pytest.approx(expected, abs=0.005)


def test_the_aucs_interval_is_near_a_bootstraps():
    rows = TABLE[TABLE.group == "A"]
    sides = [rows.score[rows.label == label].to_numpy() for label in (1, 0)]

    def auc(yes, no, axis):
        return mannwhitneyu(yes, no, axis=axis).statistic / (len(sides[0]) * len(sides[1]))

    expected = bootstrap(
        sides, auc, n_resamples=600, method="percentile", rng=0
    ).confidence_interval
    found = scores(TABLE).groups[0].auc
    assert (found.ci_low, found.ci_high) == pytest.approx(tuple(expected), abs=0.004)
    assert found.ci_high - found.ci_low == pytest.approx(expected.high - expected.low, rel=0.08)


def test_rows_above_the_median_leave_out_ties_with_it():
    table = TABLE.assign(score=TABLE.score.round(1))
    expected = (table.score > table.score.median()).groupby(table.group).sum()
    assert with_exact_median(table).above_median == {"group": expected.to_dict()}


def test_a_band_of_repeated_people_is_no_more_certain_for_it():
    table = TABLE.assign(score=(TABLE.score * 4).round(), person=TABLE.index)
    repeated = pd.concat([table, *[table[table.score == 4]] * 5])
    band = scores(repeated, 3, person="person").groups[0].calibration[-1].observed
    top = table.label[(table.group == "A") & (table.score == 4)]
    assert (band.ci_low, band.ci_high) == pytest.approx(
        proportion_confint(top.sum(), len(top), method="wilson"), abs=0.003
    )


def test_precision_is_as_uncertain_as_its_few_sampled_negatives():
    table = pd.concat([TABLE[TABLE.label == 1], TABLE[TABLE.label == 0][:200]])
    group = scores(table.assign(weight=100 - 99 * table.label), weight="weight").groups[0]
    odds = [p / (1 - p) for p in (group.matched_precision.ci_low, group.matched_precision.ci_high)]
    assert odds[1] / odds[0] >= group.matched_fpr.ci_high / group.matched_fpr.ci_low


@pytest.mark.parametrize(
    "spread", [lambda s: s, lambda s: np.exp(25 * s), lambda s: s**9 + (s > 0.999)]
)
def test_the_laws_median_is_exact_on_binned_scores(monkeypatch, spread):
    for name, value in (("EXACT_ROWS", 100), ("_NEAR_MEDIAN", 2), ("_BINS", 64)):
        monkeypatch.setattr(f"faircode.counting.score_bins.{name}", value)
    table = TABLE.assign(score=spread(TABLE.score))
    found = with_exact_median(duckdb.from_df(table))
    assert found.median == table.score.median()
    expected = (table.score > found.median).groupby(table.group).sum()
    assert found.above_median == {"group": expected.to_dict()}
    [audited] = (cutoff for cutoff in found.cutoffs if cutoff.is_audited)
    assert audited.selection_rate == pytest.approx((table.score >= 0.37).mean())


def test_long_arrays_and_series_give_the_result_of_short_ones(monkeypatch):
    table = TABLE.assign(group=TABLE.group.mask(TABLE.index % 9 == 0, " a").mask(TABLE.index < 40))

    def audit(columns):
        groups = {"group": columns["group"]}
        return faircode.audit(columns["label"], columns["decision"], groups, score=columns["score"])

    expected, polars = audit(table), pl.from_pandas(table)
    monkeypatch.setattr("faircode.counting.engines._PANDAS_ROWS", 10)
    for columns in (table, table.astype(object), polars, dict(table) | {"group": polars["group"]}):
        assert audit(columns) == expected


@pytest.mark.parametrize("kind", [">f8", np.longdouble])
def test_numbers_that_no_engine_holds_are_converted(monkeypatch, kind):
    monkeypatch.setattr("faircode.counting.engines._PANDAS_ROWS", 10)
    odd = TABLE.assign(score=TABLE.score.to_numpy().astype(kind))
    assert scores(odd).groups == scores(TABLE).groups


@pytest.mark.parametrize("engine", [duckdb.from_arrow, pl.from_arrow, pa.Table.to_pandas])
@pytest.mark.parametrize("bad", [None, np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("place", "scale"), [(0, 1), (2_000, 1), (2_000, 50)])
def test_a_score_that_is_not_finite_is_refused_wherever_it_lies(
    monkeypatch, engine, bad, place, scale
):
    monkeypatch.setattr("faircode.counting.score_bins.EXACT_ROWS", 100)
    values = (TABLE.score * scale).tolist()
    values[place : place + 3] = bad, bad, 7.0 if place else 0.5
    table = pa.table(TABLE[["group", "label", "decision"]]).append_column("score", pa.array(values))
    for decision, threshold in (("decision", None), (None, 0.5)):
        with pytest.raises(faircode.InputError, match=r"(infinite|blank) in 2 of the rows"):
            faircode.audit(
                "label", decision, ["group"], data=engine(table), score="score", threshold=threshold
            )
