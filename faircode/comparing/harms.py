"""Who is worse off, and by how many people.

A gap has two sides. The task's *burdens* say on which measures one side is worse off, and which.
A harm is the worse side of a flagged gap on such a measure.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from faircode.comparing.gaps import interval_method
from faircode.comparing.group_pairs import REFERENCE_PLACE, GroupPairs
from faircode.comparing.intersections import OwnGaps
from faircode.comparing.pair_arrays import Mask
from faircode.counts import TableKey, table_of
from faircode.inference.averages import Average, Sides, side_by_side
from faircode.inference.selected import selected_lower_limit
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.spec import Rules
from faircode.tasks import measure_named
from faircode.tasks.base import Burden
from faircode.values import Floats


@dataclass(frozen=True, kw_only=True)
class Harm:
    """About `people` more in `group` bore this than would have at the rate of `reference`.

    `rate` is the adverse error's, or `selection_rate` for the adverse decision, right or wrong.
    For a mean, `people` are all of the group's cases. For a rate, `ci_low` and `ci_high` bound
    their number, and allow for the gap having been picked out because it was large.

    `beyond_tolerance` is as in a gap. `flagged_against` names another group where the gap to
    that one is flagged, and the gap to `reference` is not.
    """

    attribute: str
    group: str
    reference: str
    rate: str
    people: int
    sides: tuple[Average, Average] | None = None  # withheld for a hidden cell
    of_class: str | None = None
    ci_low: int | None = None
    ci_high: int | None = None
    beyond_tolerance: bool | None = None
    flagged_against: str | None = None


def harms(pairs: GroupPairs, own_gaps: OwnGaps) -> Iterator[Harm]:
    """One for each group and burden. Those of hidden cells were kept with the counts."""
    kept_harms = pairs.attribute.kept_harms
    for kept in kept_harms:
        yield Harm(**pairs.subject, **vars(kept))

    already_told = {(kept.group, kept.rate) for kept in kept_harms}
    for burden in pairs.task.burdens(pairs.rules):
        for group, other, flagged_against in _worse_off(pairs, burden, own_gaps):
            if (group, burden.measure.name) not in already_told:
                yield _harm(pairs, burden, group, other, flagged_against)


def _worse_off(
    pairs: GroupPairs, burden: Burden, own_gaps: OwnGaps
) -> Iterator[tuple[str, str, str]]:
    """Each harmed group, the one by whose value its harm is counted, and one it is flagged with."""
    measure = burden.measure
    flagged = pairs.flagged_on(measure)
    if not flagged.any():
        return
    badness = burden.badness(pairs.array(measure, "value"))
    cases = np.nan_to_num(pairs.array(measure, "total"))
    is_worse = _worse_side(pairs, flagged, badness)
    is_worse_by_own_gap = _worse_side(pairs, flagged & own_gaps.on(measure), badness)

    for group in np.flatnonzero(is_worse_by_own_gap.any(axis=1)).tolist():
        # The first of the better groups is the reference, or else the largest.
        better = flagged_against = int(np.argmax(is_worse_by_own_gap[group]))
        half_gap = (badness[group] - badness[better]) / 2
        if burden.is_ideal and badness[group] <= half_gap:
            continue  # To be predicted rightly is no harm, though others are flattered.
        if better != REFERENCE_PLACE:
            if is_worse[group, REFERENCE_PLACE]:
                continue  # Its gap to the reference is its harm, and a parent has told of that.
            # Most groups are worse off than some small, lucky one. That alone is no harm, and the
            # lucky one's value must not swell the count of people.
            standard = _average_of_others(badness, cases, group)
            if group != REFERENCE_PLACE and not np.isnan(badness[REFERENCE_PLACE]):
                better = REFERENCE_PLACE
                standard = max(standard, badness[REFERENCE_PLACE])
            if badness[group] - standard <= half_gap:
                continue
        yield pairs.names[group], pairs.names[better], pairs.names[flagged_against]


def _worse_side(pairs: GroupPairs, among: Mask, badness: Floats) -> Mask:
    """A matrix by places: whether two groups are a chosen pair, and the row's is the worse off."""
    groups = len(pairs.names)
    is_chosen = pairs.square(among)[:groups, :groups]
    return is_chosen & (badness[:, None] > badness)


def _average_of_others(badness: Floats, cases: Floats, group: int) -> float:
    is_other = np.arange(len(cases)) != group
    return float(np.average(np.nan_to_num(badness), weights=cases * is_other))


def _harm(pairs: GroupPairs, burden: Burden, group: str, other: str, flagged_against: str) -> Harm:
    measure = burden.measure
    worse, better = _estimates(pairs, measure, group, other)
    if burden.counts_the_rest:
        worse, better = worse.complement(), better.complement()
    metrics = _metrics_on(pairs, measure, group, other)
    harm = Harm(
        **pairs.subject,
        group=group,
        reference=other,
        rate=measure.name,
        people=measure.people_affected(worse, better),
        sides=(worse, better),
        beyond_tolerance=any(
            pairs.judge.is_beyond(metric, _oriented(metric, sides, pairs.rules))
            for metric, sides in metrics
        ),
        flagged_against=None if flagged_against == other else flagged_against,
    )
    if not measure.counts_people:
        return harm

    gap = worse.value - better.value
    low, high = interval_method(pairs.rules).difference(*side_by_side(worse, better))
    if flagged_against == other:
        bar = _least_flagged_gap(pairs, metrics, gap, low)
        low = selected_lower_limit(gap, low, bar, pairs.rules.alpha)
    return replace(harm, ci_low=round(max(0, low) * worse.total), ci_high=round(high * worse.total))


def _estimates(pairs: GroupPairs, measure: Measure, group: str, other: str) -> Sides:
    ours, theirs = pairs.beside(measure, group, other), pairs.beside(measure, other, group)
    assert ours and theirs, "they were compared on it"  # noqa: PT018
    return ours, theirs


def _metrics_on(
    pairs: GroupPairs, measure: Measure, group: str, other: str
) -> list[tuple[Metric, Sides]]:
    """Those that could flag a gap in this measure, each with the two estimates that it takes."""
    return [
        (metric, side_by_side(*_estimates(pairs, metric.measure, group, other)))
        for metric in pairs.metrics
        if metric.measure.test == measure.test and not metric.is_compound
    ]


def _oriented(metric: Metric, sides: Sides, rules: Rules) -> Sides:
    ours, theirs = sides
    return metric.oriented(ours, rules), metric.oriented(theirs, rules)


def _least_flagged_gap(
    pairs: GroupPairs, metrics: Sequence[tuple[Metric, Sides]], gap: float, low: float
) -> float:
    """About how large it had to be: both significant, and past the tolerance of some metric."""
    judge, rules = pairs.judge, pairs.rules
    significant = (gap - low) * float(ndtri(judge.corrected_alpha / 2) / ndtri(rules.alpha / 2))

    def is_past_a_tolerance(percent: int) -> bool:
        """If the gap were this part of what it is."""
        for metric, (ours, theirs) in metrics:
            nearer = theirs.value + (ours.value - theirs.value) * percent / 100
            lowest, highest = metric.band(rules)
            if not lowest <= metric.between(nearer, theirs.value, rules) <= highest:
                return True
        return False

    past = gap * bisect_left(range(100), True, key=is_past_a_tolerance) / 100
    return max(significant, past)


def largest_first(found: Iterable[Harm]) -> tuple[Harm, ...]:
    """The largest harms first. A group's harms stay together, in the place of its largest."""
    by_group: dict[tuple[TableKey, str], list[Harm]] = defaultdict(list)
    for harm in found:
        by_group[table_of(harm), harm.group].append(harm)
    ranked = sorted(by_group.values(), key=_largest_weight, reverse=True)
    return tuple(harm for own in ranked for harm in own)


def _largest_weight(own: Iterable[Harm]) -> float:
    return max(measure_named(harm.rate).harm_weight(harm.people, harm.sides) for harm in own)
