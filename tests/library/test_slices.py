import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact
from statsmodels.stats.proportion import proportion_confint

import faircode
from benchmarks.explaining import confirmed_slices, slice_table
from faircode.counting import passes
from tests.support import findings, one

COLUMNS = [f"c{n}" for n in range(1, 12)]


def audit(data, **options):
    return faircode.audit("label", "decision", ["c0"], data=data, slices=COLUMNS, **options)


def test_a_planted_cell_is_found_once_with_its_own_counts():
    table = slice_table(np.random.default_rng(1), rise=0.3)
    result = audit(table)
    assert set(result.slices.query("confirmed").slice) == {"c3=1 & c7=2"}
    found, negatives = one(result.slices, rate="false_positive_rate"), table[table.label == 0]
    counts = pd.crosstab((negatives.c3 == 1) & (negatives.c7 == 2), negatives.decision * 1)
    assert (found.numerator, found.denominator) == (counts.loc[True, 1], counts.loc[True].sum())
    assert found.rest == pytest.approx(counts.loc[False, 1] / counts.loc[False].sum())
    assert result.explanation.slices_tried == 3 * 1104
    assert found.p_adjusted == pytest.approx(
        fisher_exact(counts, "greater").pvalue * 1104 / 0.45, rel=1e-6, abs=0
    )
    assert "c3 is 1 and c7 is 2" in findings(result, "weak_slice")[0].message
    assert result.outcome == faircode.audit("label", "decision", ["c0"], data=table).outcome


def test_noise_confirms_next_to_nothing():
    random = np.random.default_rng(2)
    assert sum(bool(confirmed_slices(slice_table(random))) for _ in range(20)) <= 2


def test_a_copy_of_a_column_adds_no_find_and_a_blank_is_a_value():
    table = slice_table(np.random.default_rng(3), rise=0.3)
    table = table.assign(c4=table.c3, c7=table.c7.where(table.c7 != 2))
    assert set(confirmed_slices(table)) == {"c3=1 & c7=(unknown)"}


@pytest.mark.parametrize("options", [{}, {"weight": "weight", "person": "person"}])
def test_a_table_too_large_for_one_pass_gives_the_same_slices(monkeypatch, options):
    table = slice_table(np.random.default_rng(4), rise=0.3)
    table = table.assign(weight=1 + table.c5, person=table.index // 2)
    whole = audit(table, **options).slices.query("confirmed")
    monkeypatch.setattr(passes, "MOST_COMBINATIONS", 15_700)
    monkeypatch.setattr(passes, "FEW_ROWS", 1_000)
    pd.testing.assert_frame_equal(
        audit(duckdb.from_df(table), **options).slices.query("confirmed"), whole
    )
    assert len(whole)


def test_it_finds_what_sliceline_and_pysubgroup_find(real_data):
    table = pd.read_parquet(real_data / "acs-employment-ma-by-year.parquet").query("year == 2015")
    result = faircode.audit(
        "employed", "prediction", ["SEX"], data=table, slices=list(table.columns[:16]),
        bins={"AGEP": [16, 25, 35, 45, 55, 65]},
    )  # fmt: skip
    first = result.slices.query("rate == 'error_rate'").iloc[0]
    assert (first.slice, first.denominator) == ("AGEP=16 to <25 & MIL=4", 8217)
    assert first.value == pytest.approx(0.324, abs=1e-3)


def test_slices_need_a_label_and_refuse_an_id():
    table = slice_table(np.random.default_rng(5))
    with pytest.raises(faircode.InputError, match="need a label"):
        faircode.audit(None, "decision", ["c0"], data=table, slices=["c1"])
    with pytest.raises(faircode.InputError, match=r"slices\.c1 has 16,000 different values"):
        audit(table.assign(c1="p" + table.index.astype(str)))


def test_copies_of_a_persons_row_confirm_no_slice():
    table = slice_table(np.random.default_rng(2)).reset_index()
    once = audit(table).slices
    copied = audit(pd.concat([table] * 4), person="index").slices
    assert copied.slice.tolist() == once.slice.tolist()
    assert not copied.confirmed.any()


def test_a_slices_interval_allows_for_every_cell_that_was_tried():
    found = one(audit(slice_table(np.random.default_rng(1), rise=0.3)).slices, rate="error_rate")
    wilson = proportion_confint(found.numerator, found.denominator, 0.05 * 0.1 / 1104, "wilson")
    assert (found.ci_low, found.ci_high) == pytest.approx(wilson, abs=1e-6)
