"""Who is worse off, and by how many people."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from faircode.comparing.group_pairs import GroupPairs, Mask
from faircode.counts import TableKey, table_of
from faircode.inference.averages import Average
from faircode.measures.base import Measure
from faircode.tasks import measure_named, task_of
from faircode.tasks.base import Burden

_REFERENCE = 0  # its place among the names


@dataclass(frozen=True, kw_only=True)
class Harm:
    """About `people` more in `group` bore this than would have at the rate of `reference`.

    `rate` is the adverse error's, or `selection_rate` for the adverse decision, right or wrong.
    For a mean, `people` are all of the group's cases.
    """

    attribute: str
    group: str
    reference: str
    rate: str
    people: int
    sides: tuple[Average, Average] | None = None  # withheld for a hidden cell
    of_class: str | None = None


def harms(pairs: GroupPairs, counted: Callable[[Measure], Mask]) -> Iterator[Harm]:
    """For each group on the worse side of a flagged gap that is `counted`."""
    for kept in pairs.attribute.kept_harms:
        yield Harm(**pairs.subject, **vars(kept))
    hidden = {(kept.group, kept.rate) for kept in pairs.attribute.kept_harms}
    for burden in task_of(pairs.rules).burdens(pairs.rules):
        rate = burden.measure
        if pairs.flagged_on(rate).any():
            for group, other in _worse_off(pairs, burden, counted(rate)):
                if (group, rate.name) not in hidden:
                    yield _harm(pairs, burden, group, other)


def _worse_off(pairs: GroupPairs, burden: Burden, counted: Mask) -> Iterator[tuple[str, str]]:
    """Each harmed group, and the one by whose rate its harm is counted."""
    rate = burden.measure
    badness = burden.badness(pairs.array(rate, "value"))
    sizes = np.nan_to_num(pairs.array(rate, "total"))
    flagged = pairs.square(pairs.flagged_on(rate))[:-1, :-1] & (badness[:, None] > badness)
    worse = flagged & pairs.square(counted)[:-1, :-1]
    for group in np.flatnonzero(worse.any(axis=1)).tolist():
        other = int(np.argmax(worse[group]))  # the reference, or else the largest
        half_gap = (badness[group] - badness[other]) / 2
        if other != _REFERENCE:
            if flagged[group, _REFERENCE]:
                continue  # that gap is its harm, and its attributes tell of it already
            # Most groups are worse off than some small, lucky one. That alone is no harm.
            others = sizes * (np.arange(len(sizes)) != group)
            standards = [np.average(np.nan_to_num(badness), weights=others)]
            if group != _REFERENCE and not np.isnan(badness[_REFERENCE]):
                # Nor may that one's luck swell the count.
                other = _REFERENCE
                standards.append(badness[_REFERENCE])
            if badness[group] - max(standards) <= half_gap:
                continue
        if burden.is_ideal and badness[group] <= half_gap:
            continue  # being predicted rightly is no harm, where others are flattered
        yield pairs.names[group], pairs.names[other]


def _harm(pairs: GroupPairs, burden: Burden, group: str, other: str) -> Harm:
    rate = burden.measure
    a, b = (rate.estimate(pairs.groups[name]) for name in (group, other))
    assert a and b, "they were compared on it"  # noqa: PT018
    if burden.counts_the_rest:
        a, b = a.complement(), b.complement()
    people = rate.people_affected(a, b)
    return Harm(
        **pairs.subject, group=group, reference=other, rate=rate.name, people=people, sides=(a, b)
    )


def by_people(found: Iterable[Harm]) -> tuple[Harm, ...]:
    """A group's harms stay together, in the place of its largest."""
    groups: dict[tuple[TableKey, str], list[Harm]] = defaultdict(list)
    for harm in found:
        groups[table_of(harm), harm.group].append(harm)
    ranked = sorted(groups.values(), key=lambda own: -max(map(_weight, own)))
    return tuple(harm for own in ranked for harm in own)


def _weight(harm: Harm) -> float:
    return measure_named(harm.rate).harm_weight(harm.people, harm.sides)
