"""Yes-or-no decisions that are constant, tell nothing about the label, or are inverted."""

from collections.abc import Iterator

from faircode.counts import Counts, GroupKey
from faircode.findings import Finding
from faircode.group_counts import GroupCounts
from faircode.inference.intervals import ScoreIntervals
from faircode.measures.rates import FALSE_POSITIVE_RATE, SELECTION_RATE, TRUE_POSITIVE_RATE
from faircode.spec import Rules

_NEARLY_NONE = 0.01
_LEAST_LEAD, _LEAST_ODDS_RATIO = 0.05, 1.5  # of the true over the false positive rate


def binary_faults(counts: Counts, rules: Rules, group: GroupKey | None) -> Iterator[Finding]:
    """Of all rows, or of one group's."""
    confusion = counts.of(group)
    fault = against_labels(confusion, rules, rules.alpha)
    if group is None and is_constant(confusion, rules):
        yield constant_decision(confusion)
    elif fault:
        yield fault


def against_labels(confusion: GroupCounts, rules: Rules, alpha: float) -> Finding | None:
    """Where there are labels enough to tell: whether the decisions fail to follow them."""
    if not _can_tell(confusion, rules):
        return None
    # These are the shares that are selected, among those whose label is yes and whose is no.
    yes = TRUE_POSITIVE_RATE.estimate(confusion)
    no = FALSE_POSITIVE_RATE.estimate(confusion)
    assert yes and no, "both have cases"  # noqa: PT018
    evidence = {"among_true": yes.value, "among_false": no.value}
    if ScoreIntervals(alpha).difference(yes, no)[1] < 0:
        return Finding(code="worse_than_chance", evidence=evidence)
    has_low_odds = yes.value * (1 - no.value) < _LEAST_ODDS_RATIO * no.value * (1 - yes.value)
    if yes.value - no.value < _LEAST_LEAD or has_low_odds:
        return Finding(code="uninformative_model", evidence=evidence)
    return None


def _can_tell(confusion: GroupCounts, rules: Rules) -> bool:
    sides = (rate.estimate(confusion) for rate in (TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE))
    return all(side and side.size >= rules.min_denominator for side in sides)


def is_constant(confusion: GroupCounts, rules: Rules) -> bool:
    """Whether nearly all get one decision, and no labels show that the few were told apart."""
    selected = SELECTION_RATE.estimate(confusion)
    if not selected or min(selected.value, 1 - selected.value) >= _NEARLY_NONE:
        return False
    if not _can_tell(confusion, rules):
        return True
    fault = against_labels(confusion, rules, rules.alpha)
    return fault is not None and fault.code == "uninformative_model"


def constant_decision(confusion: GroupCounts) -> Finding:
    selected, rows = SELECTION_RATE.counts(confusion)
    return Finding(code="constant_decision", evidence={"selected": selected, "rows": rows})
