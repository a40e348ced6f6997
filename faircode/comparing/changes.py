"""The change in each gap between two audits, with an interval and a verdict on its size.

Limits of the two estimates are combined with their correlation (Zou and Donner, 2008), which is 0
for independent samples.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import copysign, isfinite, log, sqrt
from typing import Any, Literal

from faircode.comparing.results import EVERYONE
from faircode.comparing.same_rows import Correlations
from faircode.counts import Counts
from faircode.group_counts import Confusion
from faircode.inference.averages import Average, Sides
from faircode.inference.intervals import Interval, ScoreIntervals, larger_size
from faircode.measures.base import Undefined
from faircode.measures.metrics import Metric
from faircode.measures.rates import ACCURACY
from faircode.spec import Rules
from faircode.tasks import task_of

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
class _Estimate:
    value: float
    low: float
    high: float

    def __neg__(self) -> "_Estimate":
        return _Estimate(-self.value, -self.high, -self.low)

    def minus(self, other: "_Estimate", rho: float) -> Interval:
        def reach(a: float, b: float) -> float:
            return sqrt(max(0.0, a * a + b * b - 2 * rho * a * b)) if isfinite(a + b) else a + b

        gap = self.value - other.value
        return (
            gap - reach(self.value - self.low, other.high - other.value),
            gap + reach(self.high - self.value, other.value - other.low),
        )

    def growth_over(self, other: "_Estimate", rho: float) -> Interval:
        """Bounds on |self| - |other|, which depends on their difference and their sum alone."""
        corners = product(self.minus(other, rho), self.minus(-other, -rho))
        sizes = [copysign(min(abs(d), abs(s)), d) * copysign(1, s) for d, s in corners]
        return min(sizes), max(sizes)

    @property
    def ends(self) -> Interval:
        return self.low, self.high

    def logged(self) -> "_Estimate":
        return _Estimate(*(log(x) if x else -float("inf") for x in vars(self).values()))


@dataclass(frozen=True)
class _Versions:
    """One rate of a group and its reference, in both audits."""

    old: Sides
    new: Sides
    correlations: tuple[float, float]
    is_ratio: bool

    def estimate(self, pair: Sides, alpha: float) -> _Estimate:
        a, b = pair
        if self.is_ratio:
            return _Estimate(a.value / b.value, *ScoreIntervals(alpha).ratio(a, b))
        return _Estimate(a.value - b.value, *ScoreIntervals(alpha).difference(a, b))

    @property
    def rho(self) -> float:
        """The correlation of the two gaps, from that of each side."""

        def error(p: Average) -> float:
            low, high = ScoreIntervals(0.3173).rate(p)  # one standard error each way
            return (high - low) / ((high + low) / 2 if self.is_ratio else 1)

        old, new = [error(p) for p in self.old], [error(p) for p in self.new]
        shared = sum(r * a * b for r, a, b in zip(self.correlations, old, new, strict=True))
        return shared / sqrt(sum(a * a for a in old) * sum(b * b for b in new)) if shared else 0.0


def _growth(parts: Sequence[_Versions], alpha: float) -> Interval:
    """Bounds on the size of the largest new gap minus that of the largest old one."""

    def bounds(new: _Versions, old: _Versions) -> Interval:
        a, b = new.estimate(new.new, alpha / len(parts)), old.estimate(old.old, alpha / len(parts))
        if new.is_ratio and not (a.value and b.value):
            # A ratio of 0 has no logarithm, so the two intervals alone must decide.
            (a_least, a_most), (b_least, b_most) = (larger_size([x.logged().ends]) for x in (a, b))
            return a_least - b_most, a_most - b_least
        if new.is_ratio:
            a, b = a.logged(), b.logged()
        return a.growth_over(b, new.rho if new is old else 0.0)

    table = [[bounds(new, old) for old in parts] for new in parts]
    low, high = (max(min(cell[end] for cell in row) for row in table) for end in (0, 1))
    return low, high


def _measured(blank: Change, parts: Sequence[_Versions], alpha: float, corrected: float) -> Change:
    olds = [part.estimate(part.old, alpha) for part in parts]
    news = [part.estimate(part.new, alpha) for part in parts]
    if len(parts) == 1:
        old, new = olds[0].value, news[0].value
        low, high = news[0].minus(olds[0], parts[0].rho)
    else:
        old, new = (max(abs(gap.value) for gap in gaps) for gaps in (olds, news))
        low, high = _growth(parts, alpha)
    least, most = _growth(parts, corrected)
    return replace(
        blank,
        old=old,
        new=new,
        change=new - old,
        ci_low=low if isfinite(low) else None,
        ci_high=high if isfinite(high) else None,
        verdict="worse" if least > 0 else "better" if most < 0 else "no_clear_change",
    )


def gap_changes(
    old: Counts, new: Counts, rules: Rules, paired: Correlations | None, metrics: Iterable[Metric]
) -> tuple[Change, ...]:
    """Each group of the new audit against its reference there, in both audits."""
    found = list(_comparable(old, new, rules, paired or {}, list(metrics)))
    corrected = rules.alpha / max(1, sum(bool(parts) for _, parts in found))
    return tuple(
        _measured(blank, parts, rules.alpha, corrected) if parts else blank
        for blank, parts in found
    )


def _comparable(
    old: Counts, new: Counts, rules: Rules, paired: Correlations, metrics: Sequence[Metric]
) -> Iterator[tuple[Change, list[_Versions]]]:
    was = {a.membership(name): c for a in old.tables for name, c in a.compared.items()}
    for attribute in new.tables:
        own, rates = (
            task_of(rules).rules_for(rules, attribute.of_class),
            task_of(rules).measures(attribute.of_class),
        )
        compared = [m for m in metrics if m.measure in rates and not m.is_standardised]
        if attribute.intersection_of and was.keys().isdisjoint(
            map(attribute.membership, attribute.compared)
        ):
            continue
        for group, metric in product(attribute.compared, compared):
            if (reference := attribute.reference or group) == group:
                continue
            news = {name: attribute.groups[name] for name in (group, reference)}
            olds = {name: was.get(attribute.membership(name), Confusion()) for name in news}
            before, after = metric.estimate(olds, own), metric.estimate(news, own)
            parts, note = [], ""
            if isinstance(before, Undefined):
                note = f"undefined in the old audit: {before.reason}"
            elif isinstance(after, Undefined):
                note = f"undefined in the new audit: {after.reason}"
            elif any(r.unseen(olds[n]) != r.unseen(news[n]) for r in metric.measures for n in news):
                note = "undefined: one audit has labels for only one decision"
            else:
                for rate, a, b in zip(metric.measures, before, after, strict=True):
                    rho = [
                        paired.get(attribute.name, {}).get(n, {}).get(rate.name, 0) for n in news
                    ]
                    parts.append(_Versions(a, b, (rho[0], rho[1]), metric.is_ratio))
            subjects: dict[str, Any] = {"attribute": attribute.name, "of_class": attribute.of_class}
            yield (
                Change(**subjects, group=group, reference=reference, metric=metric.name, note=note),
                parts,
            )


def accuracy_change(
    old: Counts, new: Counts, rules: Rules, paired: Correlations | None = None
) -> Change | None:
    """The change in overall accuracy, or in the mean absolute error."""
    rate = task_of(rules).similar
    a, b = rate.estimate(old.overall), rate.estimate(new.overall)
    if not (a and b) or rate.unseen(old.overall) != rate.unseen(new.overall):
        return None
    before, after = (_Estimate(p.value, *ScoreIntervals(rules.alpha).rate(p)) for p in (a, b))
    low, high = after.minus(before, paired[EVERYONE][EVERYONE][ACCURACY.name] if paired else 0.0)
    gain = (low, high) if task_of(rules).is_higher_better else (-high, -low)
    return Change(
        attribute=EVERYONE,
        group=EVERYONE,
        reference="",
        metric=rate.name,
        old=a.value,
        new=b.value,
        change=b.value - a.value,
        ci_low=low,
        ci_high=high,
        verdict="better" if gain[0] > 0 else "worse" if gain[1] < 0 else "no_clear_change",
    )
