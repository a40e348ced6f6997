from itertools import product

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

import faircode
from benchmarks.explaining import Lending, controlled_coverage, gap_on, priced
from faircode.counting import quantiles
from tests.support import findings, one, people

PARITY, RATIO = "demographic_parity_diff", "disparate_impact_ratio"


def standardised(table, strata, weight=None):
    """B less A at B's own mix, and B's unmatched share, by pandas."""
    table = table.assign(w=table[weight] if weight else 1.0)
    sums = (
        table.assign(yes=table.w * table.decision).groupby(["group", *strata])[["yes", "w"]].sum()
    )
    both = sums.loc["B"].join(sums.loc["A"], how="inner", suffixes=("", "_a"))
    gap = (both.yes - both.w * both.yes_a / both.w_a).sum() / both.w.sum()
    return gap, 1 - both.w.sum() / table.w[table.group == "B"].sum()


def audit(table, data=None, **options):
    options = {"controls": ["town"], "reference": {"group": "A"}} | options
    return faircode.audit(
        "label", "decision", ["group"], data=table if data is None else data, **options
    )


def test_berkeley_reverses_and_department_a_is_named(real_data):
    table = pd.read_csv(real_data / "berkeley-1973.csv")
    result = faircode.audit(
        None, "admitted", ["sex"], data=table, count="count", controls=["department"]
    )
    gap, first = one(result.controlled, metric=PARITY), one(result.strata, stratum="department=A")
    assert (gap.raw, gap.raw_ci_low, gap.value) == pytest.approx(
        (-0.1416, -0.1696, 0.0011), abs=1e-4
    )
    assert (first.value, first.ci_low, first.ci_high) == pytest.approx(
        (0.2035, 0.1147, 0.2725), abs=1e-4
    )
    assert findings(result, "sign_reverses")
    assert "department is A" in findings(result, "strata_differ")[0].message
    assert result.outcome == "flagged"


def test_boston_keeps_most_of_its_gap(real_data):
    table = pd.read_csv(real_data / "boston-hmda.csv")
    result = faircode.audit(None, "deny", ["afam"], data=table, positive="yes", controls=["chist"])
    gap = one(result.controlled, metric=PARITY)
    assert (gap.raw, gap.value) == pytest.approx((0.1906, 0.1496), abs=1e-4)
    assert gap.verdict == "flagged"
    assert not findings(result, "sign_reverses")


@given(st.integers(0, 10_000), st.sampled_from([None, "weight"]))
def test_the_gap_is_the_one_at_the_groups_own_mix(seed, weight):
    table = people(300, seed, gap=0.5)
    table = table.assign(weight=table.score + 0.1, town=table.town.where(table.signal < 1))
    result = audit(table, controls=["town", "years"], codes=["years"], weight=weight)
    for metric, rows in ((PARITY, table), ("false_positive_rate_diff", table[table.label == 0])):
        gap = one(result.controlled, metric=metric)
        expected = standardised(rows, ["town", "years"], weight)
        assert (gap.value, gap.unmatched_share) == pytest.approx(expected, abs=1e-9)
        assert gap.ci_low <= gap.value <= gap.ci_high


def test_a_control_of_one_value_changes_nothing():
    result = audit(people(gap=0.6).assign(town="Nice"))
    columns = ["value", "ci_low", "ci_high"]
    assert result.controlled[columns].to_numpy() == pytest.approx(
        result.gaps[columns].to_numpy(), rel=0.01
    )


def test_controls_change_no_raw_figure_and_are_no_groups():
    table = people(gap=0.6)
    plain, controlled = audit(table, controls=None), audit(table)
    assert plain.results == controlled.results
    with pytest.raises(faircode.InputError, match="also in groups"):
        audit(table, controls=["group"])
    with pytest.raises(faircode.InputError, match="would explain any result"):
        audit(table, controls=["decision"])


@pytest.mark.parametrize("kind", ["continuous", "binned", "named"])
def test_blanks_in_a_control_hide_no_gap(kind):
    rng, size = np.random.default_rng(0), 50_000
    is_b = rng.random(size) < 0.4
    grade = (rng.normal(size=size) + 0.8 * is_b).round(2 if kind == "continuous" else 0)
    chance = np.where(grade > 1, 0.6, 0.1) * np.where(is_b, 0.7, 1)
    table = pd.DataFrame({"group": np.where(is_b, "B", "A"), "decision": rng.random(size) < chance})
    grades = pd.Series(grade + 0.0).map("grade {}".format) if kind == "named" else pd.Series(grade)
    result = faircode.audit(
        None,
        "decision",
        ["group"],
        data=table.assign(grade=grades.where(rng.random(size) > 0.2)),
        controls=["grade"],
        bins={"grade": [0.5, 1.5]} if kind == "binned" else None,
    )
    gap = one(result.controlled, metric=RATIO)
    assert (gap.value, gap.unmatched_share) == pytest.approx((0.7, 0.2), abs=0.03)
    assert gap.verdict == "flagged"
    assert not result.strata.stratum.str.contains("unknown").any()


def controlled_ratio(incomes):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"group": rng.choice(["A", "B"], len(incomes)), "income": incomes})
    table["decision"] = rng.random(len(table)) < np.where(table.group == "B", 0.35, 0.5)
    result = faircode.audit(None, "decision", ["group"], data=table, controls=["income"])
    return one(result.controlled, metric=RATIO)


@pytest.mark.parametrize("codes", [[-999], [-1], [-7, -8, -9], [9998, 9999], [-99, 999]])
def test_a_code_in_a_continuous_control_is_a_blank(codes):
    rng = np.random.default_rng(0)
    incomes = pd.Series(rng.uniform(0, 200, 5_000))
    is_known = rng.random(len(incomes)) > 0.15
    coded = controlled_ratio(incomes.where(is_known, rng.choice(codes, len(incomes))))
    blank = controlled_ratio(incomes.where(is_known))
    assert (coded.value, coded.unmatched_share) == pytest.approx(
        (blank.value, blank.unmatched_share)
    )


@pytest.mark.parametrize(("lowest", "highest"), [(0, 99), (-99, 99), (-9, 60), (0, 999)])
def test_the_ends_of_a_scale_are_no_codes(lowest, highest):
    incomes = np.random.default_rng(0).integers(lowest - 20, highest + 20, 5_000)
    assert controlled_ratio(incomes.clip(lowest, highest)).unmatched_share < 0.005


def test_a_gap_with_many_unmatched_cases_is_never_cleared():
    table = people(20_000)
    table.loc[(table.group == "B") & (table.years < 6), "town"] = "Lyon"
    gap = one(audit(table).controlled, metric=PARITY)
    assert gap.unmatched_share == pytest.approx(0.2, abs=0.02)
    assert gap.verdict == "inconclusive"
    apart = one(audit(table.assign(town=table.group)).controlled, metric=PARITY)
    assert (apart.verdict, apart.unmatched_share) == ("undefined", 1)


def test_every_engine_and_row_order_cuts_numbers_alike():
    table = people(3000, gap=0.4).assign(
        income=lambda t: np.exp(9 + t.years / 20 + t.score).round(2)
    )
    tables = (
        table,
        table.sort_values("income"),
        pl.from_pandas(table),
        duckdb.from_df(table),
        table.astype({"income": str}),
    )
    first, *others = (
        audit(table, data, controls=["income"], score="score").strata for data in tables
    )
    sizes = first[first.metric == PARITY].eval("n_group + n_reference")
    assert sizes.tolist() == pytest.approx([600] * 5, abs=130)
    for other in others:
        pd.testing.assert_frame_equal(first, other)


@pytest.mark.parametrize(("start", "step"), [(20_200_101, 1), (41.85, 1e-4), (-1e9, 3)])
def test_numbers_in_a_narrow_range_are_still_cut_in_five(start, step):
    table = people(3000).assign(day=lambda t: start + step * (t.index % 300))
    table.loc[:9, "day"] = 0
    strata = audit(table, controls=["day"]).strata.query("metric == @PARITY")
    assert strata.eval("n_group + n_reference").tolist() == pytest.approx([600] * 5, abs=130)


def test_copies_of_a_persons_row_add_no_certainty():
    table = people(gap=0.4).reset_index()
    once = one(audit(table).controlled, metric=PARITY)
    copied = one(audit(pd.concat([table] * 5), person="index").controlled, metric=PARITY)
    assert (copied.ci_low, copied.ci_high) == pytest.approx((once.ci_low, once.ci_high), abs=1e-3)


def test_intervals_hold_with_sparse_strata():
    assert controlled_coverage(400, 100, 3, "plain", draws=80) >= 0.9


@pytest.mark.parametrize(
    "design",
    [
        Lending(50_000),
        Lending(50_000, noise=0, approved=0.02, skewed=True),
        Lending(20_000, controls=3, noise=0),
    ],
)
def test_what_is_left_within_a_continuous_controls_parts_decides_no_verdict(design):
    random = np.random.default_rng(0)
    for ratio, verdict in ((0.75, "flagged"), (1, "within_tolerance")):
        result = design.audit(design.table(random, ratio))
        gap = gap_on(result, RATIO)
        assert gap.value == pytest.approx(ratio, abs=0.03)
        assert gap.verdict == verdict
        assert gap.unmatched_share < 0.04
    assert not findings(result, "strata_differ")
    assert "flagged" not in set(result.strata.verdict)
    assert result.strata.stratum.nunique() <= 12


def test_a_steep_price_is_fair_at_equal_controls():
    result = priced(Lending(20_000, controls=2, skewed=True), np.random.default_rng(0), 0)
    gap = gap_on(result, "mean_prediction_diff")
    assert gap.raw > 0.8
    assert (gap.value, gap.verdict) == (pytest.approx(0, abs=0.03), "within_tolerance")
    assert not findings(result, "strata_differ")


def test_parts_that_the_limit_keeps_coarse_widen_the_interval(monkeypatch):
    monkeypatch.setattr(quantiles, "MAX_STRATA", 8)
    design = Lending(50_000, noise=0, approved=0.06)
    for ratio in (0.78, 1):
        gap = gap_on(design.audit(design.table(np.random.default_rng(0), ratio)), RATIO)
        assert gap.value > ratio + 0.03
        assert gap.ci_low < ratio


def test_cases_beyond_the_references_range_have_no_match():
    table = people(4000)
    table = table.assign(income=table.score + 0.3 * (table.group == "B"))
    gap = one(
        audit(table.assign(decision=table.income > 1), controls=["income"]).controlled,
        metric=PARITY,
    )
    assert gap.unmatched_share == pytest.approx(
        (table.income[table.group == "B"] > 1).mean(), abs=0.03
    )
    assert gap.verdict == "inconclusive"


def test_a_gap_in_one_part_of_a_continuous_control_is_found():
    design = Lending(20_000, approved=0.5)
    table = design.table(np.random.default_rng(0), 1)
    table.loc[(table.group == "B") & table.x0.between(0, 0.5), "decision"] = False
    [hidden] = design.audit(table).strata.query("is_hidden").stratum
    assert hidden == "x0=0 to <0.5"


def requisitions(b_chosen, count):
    """In each, 20 of 100 applicants of either group are chosen; in the first, `b_chosen` of B."""
    table = pd.DataFrame(product(range(count), "AB", range(100)), columns=["town", "group", "rank"])
    places = np.where((table.town == 0) & (table.group == "B"), b_chosen, 20)
    table = table.assign(decision=table["rank"] < places, sex=table["rank"] % 2)
    return table.assign(town="T" + table.town.astype(str))


@pytest.mark.parametrize(("count", "is_hidden"), [(6, True), (300, False)])
def test_a_stratum_must_stand_out_among_all_that_were_tried(count, is_hidden):
    table = requisitions(46, count)
    result = faircode.audit(None, "decision", ["group", "sex"], data=table, controls=["town"])
    first = one(result.strata, attribute="group", stratum="town=T0")
    exact = fisher_exact([[46, 54], [20, 80]]).pvalue
    assert first.p_adjusted == pytest.approx(exact * count * 2)
    assert first.is_hidden == is_hidden == bool(findings(result, "strata_differ"))


def test_a_few_cases_that_all_agree_are_not_taken_for_a_hidden_gap():
    table = requisitions(20, 300)
    few = (table.town == "T0") & (table.group == "B")
    table = table[~few | (table["rank"] < 7) | (table["rank"] > 96)]
    # Seven of ten against a fifth: Fisher's p of 0.002 is nothing among 300.
    result = faircode.audit(None, "decision", ["group"], data=table, controls=["town"])
    assert not findings(result, "strata_differ")


def test_a_stratum_within_the_tolerance_is_not_hidden():
    table = requisitions(27, 6).assign(n=100)
    options = {"data": table, "controls": ["town"], "count": "n"}
    assert not faircode.audit(None, "decision", ["group"], **options).strata.is_hidden.any()
    tighter = faircode.audit(None, "decision", ["group"], tolerance=0.05, **options)
    assert tighter.strata.query("is_hidden").stratum.tolist() == ["town=T0"]
