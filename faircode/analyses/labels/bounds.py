"""How far the missing labels could move each rate and gap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from faircode.analyses.labels.relabelling import labelled_rates
from faircode.counts import Counts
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
        p, end = rate.at_extreme(highest=highest).estimate(counts), float(highest)
        return ScoreIntervals(alpha).limits(p) if p else Limits(end, end, end, 0)

    return at(False), at(True)


def gap_extremes(ours: Sequence[Limits], theirs: Sequence[Limits]) -> dict[str, float]:
    return {
        "low": ours[0].value - theirs[1].value,
        "high": ours[1].value - theirs[0].value,
        "ci_low": max(-1.0, float(difference(ours[0], theirs[1])[0])),
        "ci_high": min(1.0, float(difference(ours[1], theirs[0])[1])),
    }


def bounds(counts: Counts, rules: Rules) -> Iterator[Bound]:
    if not (counts.overall.unlabelled and counts.overall.labelled) or rules.task == "regression":
        return
    recorded = (
        a for a in counts.by_class or counts.attributes if not (a.intersection_of or a.information)
    )
    for attribute, rate in product(recorded, labelled_rates(counts)):
        groups, reference = attribute.compared, attribute.reference
        ends = {name: extremes(rate, own, rules.alpha) for name, own in groups.items()}
        for name, (low, high) in ends.items():
            own = Bound(
                attribute=attribute.name,
                of_class=attribute.of_class,
                group=name,
                rate=rate.name,
                low=low.value,
                high=high.value,
                ci_low=low.low,
                ci_high=high.high,
                unlabelled=groups[name].unlabelled,
                rows=groups[name].rows,
            )
            yield own
            if reference in ends and name != reference:
                yield replace(own, reference=reference, **gap_extremes(ends[name], ends[reference]))  # type: ignore[arg-type]
