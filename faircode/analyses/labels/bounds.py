"""How far the missing labels could move each rate and gap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from faircode.analyses.labels.rates import labelled_rates
from faircode.counts import AttributeCounts, Counts
from faircode.group_counts import GroupCounts
from faircode.inference.intervals import Limits, ScoreIntervals, difference
from faircode.measures.rates import Rate
from faircode.spec import Rules


@dataclass(frozen=True, kw_only=True)
class Bound:
    """A row of bounds.csv: a rate, or with `reference` a gap, whatever the missing labels are.

    `ci_low` and `ci_high` also allow for chance.
    """

    attribute: str
    group: str
    reference: str | None = None
    rate: str
    low: float
    high: float
    ci_low: float
    ci_high: float
    unlabelled: int
    rows: int
    of_class: str | None = None


def extremes(rate: Rate, counts: GroupCounts, alpha: float) -> tuple[Limits, Limits]:
    """The rate at its lowest and at its highest, whatever the missing labels are."""

    def at(highest: bool) -> Limits:
        estimate = rate.at_extreme(highest=highest).estimate(counts)
        if estimate:
            return ScoreIntervals(alpha).limits(estimate)
        end = 1.0 if highest else 0.0
        return Limits(end, end, end, 0)

    return at(False), at(True)


def gap_extremes(ours: Sequence[Limits], theirs: Sequence[Limits]) -> dict[str, float]:
    """From two groups' `extremes`, by the fields of `Bound`."""
    our_lowest, our_highest = ours
    their_lowest, their_highest = theirs
    return {
        "low": our_lowest.value - their_highest.value,
        "high": our_highest.value - their_lowest.value,
        "ci_low": max(-1.0, float(difference(our_lowest, their_highest)[0])),
        "ci_high": min(1.0, float(difference(our_highest, their_lowest)[1])),
    }


def bounds(counts: Counts, rules: Rules) -> Iterator[Bound]:
    """For single attributes whose groups are recorded, if only some rows have a label."""
    if not (counts.overall.unlabelled and counts.overall.labelled):
        return
    for table in counts.tables:
        if not (table.intersection_of or table.information):
            for rate in labelled_rates(table, rules):
                yield from _bounds_of(table, rate, rules.alpha)


def _bounds_of(table: AttributeCounts, rate: Rate, alpha: float) -> Iterator[Bound]:
    groups, reference = table.compared, table.reference
    ends = {name: extremes(rate, own, alpha) for name, own in groups.items()}
    for name, (lowest, highest) in ends.items():
        bound = Bound(
            attribute=table.name,
            of_class=table.of_class,
            group=name,
            rate=rate.name,
            low=lowest.value,
            high=highest.value,
            ci_low=lowest.low,
            ci_high=highest.high,
            unlabelled=groups[name].unlabelled,
            rows=groups[name].rows,
        )
        yield bound
        if reference in ends and name != reference:
            gap = gap_extremes(ends[name], ends[reference])
            yield replace(bound, reference=reference, **gap)  # type: ignore[arg-type]
