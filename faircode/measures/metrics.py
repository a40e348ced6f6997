"""A metric sets a group's measure against its reference's, and names the limit of that gap.

Each task declares its own metrics, in `faircode/tasks/`.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf, log
from typing import Literal

from faircode.counts import Counts
from faircode.group_counts import GroupCounts
from faircode.inference.averages import DIGITS, Average, Sides, side_by_side
from faircode.measures.base import Measure, Undefined
from faircode.spec import Rules

# Gives a measure in the group of this name.
Estimator = Callable[[Measure, str], Average | Undefined]


@dataclass(frozen=True, eq=False)
class Metric:
    """A group minus, or over, its reference. With two measures it is the larger of their gaps."""

    name: str
    title: str
    measures: tuple[Measure, ...]
    is_ratio: bool = False
    # The field of `Rules` that bounds it.
    limit: str = "tolerance"
    # Turns the selection rate into that of the favourable, or of the adverse, decision.
    of: Literal["events", "favourable", "adverse"] = "events"
    # For a ratio: what its reference must have some of, or else it is infinite.
    events: str = ""
    # The metric whose findings, tolerance and waivers it shares.
    part_of: "Metric | None" = None
    # A ratio is also cleared where the two rates differ by no more than this.
    negligible: float = 0
    # A pass needs every pair of groups to be cleared on it.
    required: bool = False
    # Without this, it is only reported, unless a policy names it.
    is_gated: bool = True
    # It is charted first, and is split over strata and over a model's inputs.
    is_primary: bool = False
    # Gives the deviation of two groups. The metric is then its whole in that unit, verdict and all.
    standardised_by: Callable[[Iterable[GroupCounts]], float] | None = None

    @property
    def measure(self) -> Measure:
        """Its only measure, or the first of two of a kind."""
        return self.measures[0]

    @property
    def is_compound(self) -> bool:
        return len(self.measures) > 1

    @property
    def is_standardised(self) -> bool:
        return self.standardised_by is not None

    @property
    def is_difference(self) -> bool:
        """Whether it is one measure's plain gap, in that measure's unit."""
        return not (self.is_ratio or self.is_compound or self.is_standardised)

    @property
    def whole(self) -> "Metric":
        """The metric that it is part of, or else itself."""
        return self.part_of or self

    @property
    def needs_labels(self) -> bool:
        return any(measure.needs_labels for measure in self.measures)

    def note_on(self, largest: Measure) -> str:
        """The note by which a compound gap names its larger part."""
        if not self.is_compound:
            return ""
        initials = "".join(word[0] for word in largest.name.split("_"))
        return f"driven_by_{initials}_gap"

    def part_named_in(self, note: str) -> Measure | None:
        """The measure that a gap with this note is about."""
        if not self.is_compound:
            return self.measure
        return next((part for part in self.measures if self.note_on(part) == note), None)

    @property
    def gap_title(self) -> str:
        """Such as "Selection rate gap" or "Impact ratio"."""
        return self.title if self.is_ratio else f"{self.title} gap"

    def applies_to(self, counts: Counts) -> bool:
        return all(measure.applies_to(counts) for measure in self.measures)

    def band(self, rules: Rules) -> tuple[float, float]:
        """Its lowest and its highest tolerated value."""
        return _band(getattr(rules, self.limit), self.is_ratio)

    def is_complement(self, rules: Rules) -> bool:
        """Whether it is about the negative decision."""
        if rules.favourable == "negative":
            return self.of == "favourable"
        return self.of == "adverse"

    def oriented(self, estimate: Average, rules: Rules) -> Average:
        return estimate.complement() if self.is_complement(rules) else estimate

    def under(self, rules: Rules, limits: Mapping[str, float]) -> Rules:
        """The rules, with its own limit among those by metric. A part inherits its whole's."""
        limit = limits.get(self.name)
        if limit is None and self.limit == self.whole.limit:
            limit = limits.get(self.whole.name)
        if limit is None:
            return rules
        return replace(rules, **{self.limit: limit})  # type: ignore[arg-type]

    def size(self, value: float) -> float:
        """How far a value is from parity; for a ratio, on the log scale."""
        if not self.is_ratio:
            return abs(value)
        return abs(log(value)) if value else inf

    def between(self, ours: float, theirs: float, rules: Rules) -> float:
        """Its value for two groups whose measure has these values."""
        if self.is_complement(rules):
            ours, theirs = 1 - ours, 1 - theirs
        if not self.is_ratio:
            return ours - theirs
        return ours / theirs if theirs else inf

    def estimate(self, groups: Mapping[str, GroupCounts], rules: Rules) -> list[Sides] | Undefined:
        """For a group and then its reference: their two values of each measure."""
        return self.sides(list(groups), lambda measure, name: measure.estimate(groups[name]), rules)

    def sides(
        self, names: Sequence[str], estimate: Estimator, rules: Rules
    ) -> list[Sides] | Undefined:
        """Like `estimate`, with the values that another estimator gives."""
        found = []
        for measure in self.measures:
            estimates = []
            for name in names:
                own = estimate(measure, name)
                if not own:
                    return Undefined(measure, f"{own.reason} in {name}")
                estimates.append(self.oriented(own, rules))
            ours, theirs = side_by_side(*estimates)
            if self.is_ratio and not theirs.value:
                where = names[1] if ours.value else "either group"
                reason = f"no finite ratio: no {self._events(rules)} in {where}"
                return Undefined(measure, reason, (ours, theirs))
            found.append((ours, theirs))
        return found

    def _events(self, rules: Rules) -> str:
        if self.of == "events":
            return self.events
        if rules.favourable:
            return f"{self.of} decisions"
        return "positive decisions" if self.of == "favourable" else "negative decisions"


@lru_cache(maxsize=256, typed=True)
def _band(limit: float, is_ratio: bool) -> tuple[float, float]:
    opposite = round(1 / limit, DIGITS) if is_ratio else -limit
    return min(limit, opposite), max(limit, opposite)


def tested_measures(metrics: Iterable[Metric]) -> list[Measure]:
    """One measure for each test that the metrics need."""
    measures: dict[Hashable, Measure] = {}
    for metric in metrics:
        for measure in metric.measures:
            measures.setdefault(measure.test, measure)
    return list(measures.values())
