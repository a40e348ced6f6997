"""Who is worse off, and by how many people."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from faircode.analysis.pairs import Mask, Pairs
from faircode.inference.averages import Average, gap_size
from faircode.margins import TableKey, table_of
from faircode.measures.rates import (
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    MEAN_ABSOLUTE_ERROR,
    MEAN_ERROR,
    MEAN_PREDICTION,
    MEANS,
    SELECTION_RATE,
    Mean,
    Rate,
)
from faircode.spec import Rules
from faircode.values import binary_key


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


def harmful_rates(rules: Rules) -> list[Rate]:
    """Where no decision is known to be the favourable one, either error is a harm."""
    if rules.task == "regression":
        return [*(MEAN_PREDICTION, MEAN_ERROR) * bool(rules.favourable), MEAN_ABSOLUTE_ERROR]
    if rules.order[2:] and binary_key(rules.of_class) == binary_key(rules.order[-1]):
        return []  # the last cut tells of the same people
    if rules.favourable is None:
        return [FALSE_POSITIVE_RATE, FALSE_NEGATIVE_RATE]
    error = FALSE_NEGATIVE_RATE if rules.favourable == "positive" else FALSE_POSITIVE_RATE
    return [error, SELECTION_RATE]


def harms(pairs: Pairs, counted: Callable[[Rate], Mask]) -> Iterator[Harm]:
    """For each group on the worse side of a flagged gap that is `counted`."""
    for kept in pairs.attribute.kept_harms:
        yield Harm(**pairs.subject, **vars(kept))
    hidden = {(kept.group, kept.rate) for kept in pairs.attribute.kept_harms}
    for rate in harmful_rates(pairs.rules):
        if not (flagged := pairs.flagged_on(rate)).any():
            continue
        values, sizes = pairs.array(rate, "value"), np.nan_to_num(pairs.array(rate, "total"))
        is_complement = rate is SELECTION_RATE and pairs.rules.favourable == "positive"
        is_better = pairs.rules.favourable == "higher" and rate is not MEAN_ABSOLUTE_ERROR
        values = 1 - values if is_complement or is_better else values
        worse = pairs.square(flagged & counted(rate))[:-1, :-1] & (values[:, None] > values)
        for group in np.flatnonzero(worse.any(axis=1)).tolist():
            other = int(np.argmax(worse[group]))  # the reference, or else the largest
            gap = values[group] - values[other]
            # Most groups are worse off than some small, lucky one. That alone is no harm.
            rest = np.average(
                np.nan_to_num(values), weights=sizes * (np.arange(len(sizes)) != group)
            )
            is_harm = (
                other == 0 or values[group] - max(rest, values[0] if group else rest) > gap / 2
            )
            if rate is MEAN_ERROR:  # nor is being predicted rightly, where others are flattered
                is_harm = is_harm and values[group] - is_better > gap / 2
            if is_harm and (pairs.names[group], rate.name) not in hidden:
                names = pairs.names[group], pairs.names[other]
                a, b = (
                    p.complement() if is_complement else p
                    for name in names
                    if (p := rate.estimate(pairs.groups[name]))
                )
                yield Harm(
                    **pairs.subject,
                    group=names[0],
                    reference=names[1],
                    rate=rate.name,
                    people=a.total if isinstance(rate, Mean) else round(gap * a.total),
                    sides=(a, b),
                )


def by_people(found: Iterable[Harm]) -> tuple[Harm, ...]:
    """A group's harms stay together, in the place of its largest."""
    groups: dict[tuple[TableKey, str], list[Harm]] = defaultdict(list)
    for harm in found:
        groups[table_of(harm), harm.group].append(harm)
    ranked = sorted(groups.values(), key=lambda own: -max(map(_weight, own)))
    return tuple(harm for own in ranked for harm in own)


def _weight(harm: Harm) -> float:
    """For a mean, the gap over all cases of the smaller side."""
    if harm.rate not in (mean.name for mean in MEANS):
        return harm.people
    return min(side.total for side in harm.sides) * gap_size(harm.sides) if harm.sides else 0
