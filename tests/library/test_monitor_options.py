"""Each option of monitoring has an effect, or is refused."""

import pytest

import faircode
from benchmarks.monitoring import (
    monitored,
)
from tests.library.histories import TPR, drawn
from tests.library.test_monitor import DATED, monitor
from tests.support import one


def test_min_denominator_and_small_accuracy_gap_count():
    table = drawn(rows=(4_000, 4_000))
    assert one(monitored(table, min_denominator=5_000).status, metric=TPR).state == "open"
    assert one(monitored(table).status, metric=TPR).state == "cleared"
    table = drawn(base_rate=0.07, tpr=(0.8, 0.4))
    assert "accuracy is similar" in repr(monitored(table).findings)
    assert "accuracy is similar" not in repr(monitored(table, small_accuracy_gap=0.01).findings)


def test_bootstrap_intervals_are_the_audits():
    options = {"intervals": "bootstrap", "resamples": 200, "seed": 3}
    periods = monitor(**options).periods.query("period == '2026-01'")
    audit = faircode.audit(
        "label",
        "decision",
        ["group"],
        data=DATED[DATED.day.dt.month == 1],
        reference={"group": "A"},
        **options,
    )
    for expected in (audit.gaps, audit.rates.rename(columns={"rate": "metric"})):
        found = expected[["group", "metric"]].merge(periods)[["ci_low", "ci_high"]]
        assert found.to_numpy() == pytest.approx(expected[["ci_low", "ci_high"]].to_numpy())


@pytest.mark.parametrize(
    "options",
    [
        {"intersections": 2},
        {"score": "score"},
        {"seed": 1},
        {"resamples": 500},
        {"as_of": "2026-05-01"},
        {"codes": ["years"]},
        {"controls": ["years"]},
    ],
    ids=str,
)
def test_an_option_that_would_be_ignored_is_refused(options):
    with pytest.raises((faircode.InputError, TypeError), match=next(iter(options))):
        monitor(**options)
