"""The change in each gap between two audits, with an interval and a verdict on its size.

A change is `worse` where the gap has clearly grown in size, whichever its sign, and `better` where
it has clearly shrunk. The limits of the two gaps are combined with their correlation (Zou and
Donner, 2008), which is 0 unless both audits had the same rows.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import copysign, inf, isfinite, log, sqrt
from typing import Literal

from faircode.comparing.results import EVERYONE
from faircode.comparing.same_rows import Correlations
from faircode.counts import AttributeCounts, Counts, Membership
from faircode.group_counts import GroupCounts
from faircode.inference.averages import Average, Sides
from faircode.inference.intervals import Interval, ScoreIntervals, larger_size
from faircode.measures.base import Measure, Undefined
from faircode.measures.metrics import Metric
from faircode.spec import Rules
from faircode.tasks import task_of

_ONE_STANDARD_ERROR = ScoreIntervals(alpha=0.3173)  # reaches that far on each side

ChangeVerdict = Literal["better", "worse", "no_clear_change", "undefined"]


@dataclass(frozen=True, kw_only=True)
class Change:
    """A row of changes.csv. Equalized odds is given as a size, since its larger part can change."""

    attribute: str
    group: str
    reference: str
    metric: str
    old: float | None = None
    new: float | None = None
    change: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    verdict: ChangeVerdict = "undefined"
    note: str = ""
    of_class: str | None = None


@dataclass(frozen=True)
class _Figure:
    """A value with its confidence limits."""

    value: float
    low: float
    high: float

    def negated(self) -> "_Figure":
        return _Figure(-self.value, -self.high, -self.low)

    def logarithm(self) -> "_Figure":
        return _Figure(_log(self.value), _log(self.low), _log(self.high))

    @property
    def size_interval(self) -> Interval:
        """For its absolute value."""
        return larger_size([(self.low, self.high)])

    def minus(self, other: "_Figure", correlation: float) -> Interval:
        """The interval of its difference from the other."""
        difference = self.value - other.value
        below = _combined(self.value - self.low, other.high - other.value, correlation)
        above = _combined(self.high - self.value, other.value - other.low, correlation)
        return difference - below, difference + above

    def growth_over(self, other: "_Figure", correlation: float) -> Interval:
        """Bounds on |self| - |other|, which follows from their difference and their sum alone."""
        growths = []
        for difference in self.minus(other, correlation):
            for total in self.minus(other.negated(), -correlation):
                sign = copysign(1, difference) * copysign(1, total)
                growths.append(sign * min(abs(difference), abs(total)))
        return min(growths), max(growths)


def _log(value: float) -> float:
    return log(value) if value else -inf


def _combined(ours: float, theirs: float, correlation: float) -> float:
    """The margin of error of a difference, from the margins of its two terms."""
    if not isfinite(ours + theirs):
        return ours + theirs
    return sqrt(max(0.0, ours * ours + theirs * theirs - 2 * correlation * ours * theirs))


@dataclass(frozen=True)
class _Part:
    """One measure of a group and its reference, in both audits.

    `correlations` are those of the old estimate with the new: the group's, then the reference's.
    """

    old: Sides
    new: Sides
    correlations: Sequence[float]
    is_ratio: bool

    def old_gap(self, alpha: float) -> _Figure:
        return self._gap(self.old, alpha)

    def new_gap(self, alpha: float) -> _Figure:
        return self._gap(self.new, alpha)

    def _gap(self, sides: Sides, alpha: float) -> _Figure:
        ours, theirs = sides
        intervals = ScoreIntervals(alpha)
        if self.is_ratio:
            return _Figure(ours.value / theirs.value, *intervals.ratio(ours, theirs))
        return _Figure(ours.value - theirs.value, *intervals.difference(ours, theirs))

    @property
    def correlation(self) -> float:
        """That of the old gap with the new one."""
        old_errors = [self._error(side) for side in self.old]
        new_errors = [self._error(side) for side in self.new]
        covariance = sum(
            correlation * old * new
            for correlation, old, new in zip(self.correlations, old_errors, new_errors, strict=True)
        )
        if not covariance:
            return 0.0
        old_variance = sum(error * error for error in old_errors)
        new_variance = sum(error * error for error in new_errors)
        return covariance / sqrt(old_variance * new_variance)

    def _error(self, side: Average) -> float:
        """Proportional to its standard error. For a ratio, that is relative to its value."""
        low, high = _ONE_STANDARD_ERROR.rate(side)
        if self.is_ratio:
            return (high - low) / ((high + low) / 2)
        return high - low


def gap_changes(
    old: Counts, new: Counts, rules: Rules, paired: Correlations | None, metrics: Iterable[Metric]
) -> tuple[Change, ...]:
    """Each group of the new audit against its reference there, in both audits."""
    found = list(_gaps_in_both(old, new, rules, paired or {}, list(metrics)))
    tests = sum(bool(parts) for _, parts in found)
    corrected_alpha = rules.alpha / max(1, tests)
    return tuple(
        _measured(blank, parts, rules.alpha, corrected_alpha) if parts else blank
        for blank, parts in found
    )


def _gaps_in_both(
    old: Counts, new: Counts, rules: Rules, paired: Correlations, metrics: Sequence[Metric]
) -> Iterator[tuple[Change, list[_Part]]]:
    """A blank row for each gap, and its parts. One without parts has the reason as its note."""
    task = task_of(rules)
    old_groups: dict[Membership, GroupCounts] = {
        table.membership(name): group
        for table in old.tables
        for name, group in table.compared.items()
    }
    for table in new.tables:
        earlier = {
            name: old_groups[table.membership(name)]
            for name in table.groups
            if table.membership(name) in old_groups
        }
        is_new_intersection = table.intersection_of and earlier.keys().isdisjoint(table.compared)
        if is_new_intersection or not table.reference:
            continue
        own_rules = task.rules_for(rules, table.of_class)
        own_metrics = [
            metric
            for metric in metrics
            if metric.measure in task.measures(table.of_class) and not metric.is_standardised
        ]
        versions = _TableVersions(table, earlier, own_rules, paired.get(table.name, {}))
        for group in table.compared:
            if group != table.reference:
                for metric in own_metrics:
                    yield versions.gap(metric, group, table.reference)


@dataclass(frozen=True)
class _TableVersions:
    """A table of the new audit, with the counts that its groups had in the old one."""

    table: AttributeCounts
    earlier: Mapping[str, GroupCounts]
    rules: Rules
    correlations: Mapping[str, Mapping[str, float]]  # by group and measure

    def gap(self, metric: Metric, group: str, reference: str) -> tuple[Change, list[_Part]]:
        blank = Change(
            attribute=self.table.name,
            of_class=self.table.of_class,
            group=group,
            reference=reference,
            metric=metric.name,
        )
        names = (group, reference)
        before = metric.sides(names, self._old_estimate, self.rules)
        after = metric.sides(names, self._new_estimate, self.rules)
        if isinstance(before, Undefined):
            return replace(blank, note=f"undefined in the old audit: {before.reason}"), []
        if isinstance(after, Undefined):
            return replace(blank, note=f"undefined in the new audit: {after.reason}"), []
        if any(self._labels_reach_other_cells(metric, name) for name in names):
            return replace(blank, note="undefined: one audit has labels for only one decision"), []

        parts = []
        for measure, old, new in zip(metric.measures, before, after, strict=True):
            correlations = [self.correlations.get(name, {}).get(measure.name, 0) for name in names]
            parts.append(_Part(old, new, correlations, metric.is_ratio))
        return blank, parts

    def _old_estimate(self, measure: Measure, name: str) -> Average | Undefined:
        if name not in self.earlier:
            return Undefined(measure, f"no {measure.among}")
        return measure.estimate(self.earlier[name])

    def _new_estimate(self, measure: Measure, name: str) -> Average | Undefined:
        return measure.estimate(self.table.groups[name])

    def _labels_reach_other_cells(self, metric: Metric, name: str) -> bool:
        old, new = self.earlier[name], self.table.groups[name]
        return any(measure.unseen(old) != measure.unseen(new) for measure in metric.measures)


def _measured(
    blank: Change, parts: Sequence[_Part], alpha: float, corrected_alpha: float
) -> Change:
    old_gaps = [part.old_gap(alpha) for part in parts]
    new_gaps = [part.new_gap(alpha) for part in parts]
    if len(parts) == 1:
        old, new = old_gaps[0].value, new_gaps[0].value
        low, high = new_gaps[0].minus(old_gaps[0], parts[0].correlation)
    else:
        old = max(abs(gap.value) for gap in old_gaps)
        new = max(abs(gap.value) for gap in new_gaps)
        low, high = _growth(parts, alpha)
    return replace(
        blank,
        old=old,
        new=new,
        change=new - old,
        ci_low=low if isfinite(low) else None,
        ci_high=high if isfinite(high) else None,
        verdict=_verdict(worsening=_growth(parts, corrected_alpha)),
    )


def _verdict(worsening: Interval) -> ChangeVerdict:
    least, most = worsening
    if least > 0:
        return "worse"
    if most < 0:
        return "better"
    return "no_clear_change"


def _growth(parts: Sequence[_Part], alpha: float) -> Interval:
    """Bounds on the size of the largest new gap minus that of the largest old one."""
    lows, highs = [], []
    for new_part in parts:
        # A new gap grows least over the largest old one.
        growths = [_growth_over(new_part, old_part, alpha / len(parts)) for old_part in parts]
        lows.append(min(low for low, _ in growths))
        highs.append(min(high for _, high in growths))
    return max(lows), max(highs)


def _growth_over(new_part: _Part, old_part: _Part, alpha: float) -> Interval:
    """Bounds on the size of one part's new gap minus that of the other's old gap."""
    new, old = new_part.new_gap(alpha), old_part.old_gap(alpha)
    if new_part.is_ratio:
        has_a_zero = not (new.value and old.value)
        new, old = new.logarithm(), old.logarithm()
        if has_a_zero:
            # A ratio of 0 has no finite logarithm, so the two intervals alone must decide.
            new_least, new_most = new.size_interval
            old_least, old_most = old.size_interval
            return new_least - old_most, new_most - old_least
    # Different parts rest on different rows.
    correlation = new_part.correlation if new_part is old_part else 0.0
    return new.growth_over(old, correlation)


def accuracy_change(
    old: Counts, new: Counts, rules: Rules, paired: Correlations | None = None
) -> Change | None:
    """The change in how good the model is overall, such as its accuracy or mean absolute error."""
    task = task_of(rules)
    change = overall_change(task.similar, old, new, rules, paired)
    if change is None or change.ci_low is None or change.ci_high is None:
        return None
    low, high = change.ci_low, change.ci_high
    worsening = (-high, -low) if task.is_higher_better else (low, high)
    return replace(change, verdict=_verdict(worsening))


def overall_change(
    measure: Measure, old: Counts, new: Counts, rules: Rules, paired: Correlations | None
) -> Change | None:
    """The change in a measure of all rows together. It has no verdict."""
    before, after = measure.estimate(old.overall), measure.estimate(new.overall)
    if not (before and after) or measure.unseen(old.overall) != measure.unseen(new.overall):
        return None

    intervals = ScoreIntervals(rules.alpha)
    old_figure = _Figure(before.value, *intervals.rate(before))
    new_figure = _Figure(after.value, *intervals.rate(after))
    correlation = paired[EVERYONE][EVERYONE].get(measure.name, 0.0) if paired else 0.0
    low, high = new_figure.minus(old_figure, correlation)
    return Change(
        attribute=EVERYONE,
        group=EVERYONE,
        reference="",
        metric=measure.name,
        old=before.value,
        new=after.value,
        change=after.value - before.value,
        ci_low=low,
        ci_high=high,
    )
