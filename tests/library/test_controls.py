import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import faircode
from benchmarks.explaining import controlled_coverage
from tests.support import findings, one, people

PARITY = "demographic_parity_diff"


def standardised(table, strata, weight=None):
    """B less A at B's own mix, and B's unmatched share, by pandas."""
    table = table.assign(w=table[weight] if weight else 1.0)
    sums = (
        table.assign(yes=table.w * table.decision)
        .groupby(["group", *strata], dropna=False)[["yes", "w"]]
        .sum()
    )
    both = sums.loc["B"].join(sums.loc["A"], how="inner", suffixes=("", "_a"))
    gap = (both.yes - both.w * both.yes_a / both.w_a).sum() / both.w.sum()
    return gap, 1 - both.w.sum() / sums.loc["B"].w.sum()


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
    assert "department=A" in findings(result, "strata_differ")[0].message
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
        expected = standardised(rows.fillna({"town": "none"}), ["town", "years"], weight)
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
