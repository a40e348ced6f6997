import numpy as np
import pytest

import faircode
from faircode.comparing.changes import Change, gap_changes
from faircode.comparing.same_rows import correlations
from faircode.counting.coded import CodedRows, code_rows
from faircode.counting.engines import lazy
from faircode.counts import Counts
from faircode.frames import as_frame
from faircode.spec import Rules
from faircode.tasks import TASKS, metric_named, task_of
from tests.support import one, people

TABLE = people(8000, gap=0.8)


def changes(old, new, paired=True, table=TABLE, **options):
    before, after = (
        faircode.audit(table.label, d, table[["group"]], **options) for d in (old, new)
    )
    roles = table.assign(group0=table.group, decision=new, **options)
    rows = code_rows(lazy(roles), after.rules, task_of(after.rules).rows)
    rho = correlations(rows, np.asarray(old, int), after.counts, after.rules) if paired else None
    found = gap_changes(before.counts, after.counts, after.rules, rho, TASKS["binary"].metrics)
    return as_frame(found, Change)


def test_a_paired_interval_is_near_the_wald_interval_of_row_differences():
    new = TABLE.score >= 0.65
    moved = (new - TABLE.decision)[TABLE.label == 0].groupby(TABLE.group)
    change, error = moved.mean().diff().iloc[1], np.sqrt((moved.var() / moved.size()).sum())
    found = one(changes(TABLE.decision, new), metric="false_positive_rate_diff")
    assert (found.ci_low, found.ci_high) == pytest.approx(
        (change - 1.96 * error, change + 1.96 * error), abs=0.002
    )
    apart = one(changes(TABLE.decision, new, paired=False), metric="false_positive_rate_diff")
    assert apart.ci_high - apart.ci_low > 1.3 * (found.ci_high - found.ci_low)


def test_identical_decisions_show_no_change_and_no_false_certainty():
    found = changes(TABLE.decision, TABLE.decision)
    assert set(found.verdict) == {"no_clear_change"}
    assert ((found.ci_low < 0) & (found.ci_high > 0)).all()


@pytest.mark.parametrize(
    ("shift", "verdict"), [(0.8, "better"), (1.6, "no_clear_change"), (2.6, "worse")]
)
def test_the_verdict_is_on_the_size_whatever_the_sign(shift, verdict):
    new = TABLE.signal - shift * np.where(TABLE.group == "B", 0.5, -0.5) >= 0
    found = changes(TABLE.decision, new)
    assert one(found, metric="demographic_parity_diff").change < 0
    for metric in ("demographic_parity_diff", "disparate_impact_ratio", "equalized_odds_diff"):
        assert one(found, metric=metric).verdict == verdict


def test_repeated_people_do_not_narrow_a_paired_interval():
    once = TABLE.head(1000)
    copied = once.loc[once.index.repeat(4)].reset_index()
    plain = changes(once.decision, once.score >= 0.6, table=once)
    repeated = changes(copied.decision, copied.score >= 0.6, table=copied, person=copied["index"])
    assert list(repeated.ci_low) == pytest.approx(list(plain.ci_low), abs=1e-6)


def test_a_ratio_that_falls_to_zero_is_worse():
    new = TABLE.decision.where(TABLE.group == "A", 0)
    assert one(changes(TABLE.decision, new), metric="disparate_impact_ratio").verdict == "worse"


def test_a_verdict_allows_for_the_number_of_gaps():
    def counts(selected):
        groups = {
            "a": faircode.Confusion(fp=selected, tn=1000 - selected),
            "b": faircode.Confusion(fp=300, tn=700),
        }
        return faircode.audit_counts(groups, reference="b").counts

    metrics = [metric_named("demographic_parity_diff"), metric_named("false_positive_rate_diff")]
    alone, among = (
        gap_changes(counts(500), counts(562), Rules(), None, m)[0] for m in (metrics[:1], metrics)
    )
    assert (alone.verdict, among.verdict) == ("worse", "no_clear_change")


def test_a_few_rows_that_never_change_are_not_perfectly_correlated():
    rows = CodedRows(np.zeros(4, int), np.array([1, 1, 0, 0]), ())
    found = correlations(rows, rows.decisions, Counts(faircode.Confusion(), ()), Rules())
    # Each residual is 1/8, and one more person who changes each way takes (1/4)² off their 1/16.
    assert found["(everyone)"]["(everyone)"]["selection_rate"] == 0
