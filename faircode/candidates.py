"""Measure a candidate model on rows that were kept from it, and set it against another."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from faircode.analyses.stored import Measured
from faircode.auditor import Auditor
from faircode.counting.coded import CodedRows
from faircode.counting.engines import Frame
from faircode.counts import GroupKey
from faircode.decision.case import Evidence
from faircode.decision.gate import decide
from faircode.decision.gated_gaps import GatedGap, SeenGap, gated_gaps
from faircode.decision.policy import Policy
from faircode.decision.result import Decision
from faircode.decision.targets import TargetFinder, Targets
from faircode.decision.two_versions import Figure, TwoVersions, Version
from faircode.errors import InputError
from faircode.findings import WEAK_MODEL
from faircode.inference.auc import auc_with_interval
from faircode.measures.rates import RATES
from faircode.spec import AuditSpec
from faircode.tasks import task_of
from faircode.values import BLANK, Codes, Floats

_RATES = {rate.name: rate for rate in RATES}
_CLEARLY_WIDER = 2  # standard errors


@dataclass(frozen=True)
class Paired:
    """A figure of two models on the same rows, with the interval of the new one less the old."""

    old: float
    new: float
    ci_low: float
    ci_high: float
    error: float

    @property
    def change(self) -> float:
        return self.new - self.old


class Trial:
    """A model's audit on held-out rows. Like all that is published, it protects small groups.

    `table` and `spec` are what `decided_table` gives for the `rows` with these `decisions`.
    """

    def __init__(self, rows: CodedRows, decisions: Codes, table: Frame, spec: AuditSpec) -> None:
        auditor = Auditor(table, spec)
        counter, self.counts = auditor.protected
        self.result = auditor.publishable
        self.rows = counter.as_counted(rows)
        self.decisions = decisions.astype(np.int64)
        self.spec = spec

    @property
    def is_weak(self) -> bool:
        """Whether it would win by treating all alike. One that fails only a group has a gap."""
        return any(own.code in WEAK_MODEL and own.group is None for own in self.result.findings)

    def decision(self, policy: Policy) -> Decision | None:
        """The gate's. None where the policy names a group that these rows lack."""
        evidence = Evidence(
            rules=self.spec,
            counts=self.counts,
            findings=self.result.findings,
            explanation=self.result.explanation,
            metrics=[metric.name for metric in task_of(self.spec).metrics],
            rows_withheld=len(self.decisions) - self.counts.overall.rows,
        )
        try:
            return decide(evidence, policy, with_rows_needed=False).decision
        except InputError:
            return None

    def gated_gaps(self, policy: Policy, scale: float) -> list[GatedGap]:
        """What the gate will look at, in an audit of `scale` times as many other rows."""
        return gated_gaps(self.counts, self.spec, policy, scale)

    def auc(self, scores: Floats | None) -> float | None:
        """None without scores, or without rows of both labels."""
        weight = np.ones(len(self.decisions)) if self.rows.weight is None else self.rows.weight
        counted = (self.rows.labels != BLANK) & (weight > 0)
        is_positive = self.rows.labels[counted] == 1
        if scores is None or is_positive.all() or not is_positive.any():
            return None
        return measured_auc(scores[counted], is_positive, self.spec.alpha, weight[counted]).value

    def has_group(self, attribute: str, group: str) -> bool:
        """Whether figures of that group may be shown."""
        return group in self.counts.attribute(attribute).groups


class HeadToHead:
    """Two trials on the same rows, held to the same gaps. Both may be of one model."""

    def __init__(self, old: Trial, new: Trial, gaps: Sequence[GatedGap]) -> None:
        self._versions = TwoVersions(new.rows, old.decisions, new.decisions)
        self._alpha = new.spec.alpha
        self._gaps: list[tuple[SeenGap, SeenGap]] = []
        for gap in gaps:
            if not all(new.has_group(gap.attribute, name) for name in gap.groups):
                continue
            before, after = (gap.seen_in(self._versions, own) for own in ("old", "new"))
            if before and after:
                self._gaps.append((before, after))

    def rate(self, name: str, group: GroupKey | None = None) -> Paired | None:
        """A reported rate or `balanced_accuracy`, in one group or in everyone."""
        old, new = self._rate("old", name, group), self._rate("new", name, group)
        return self._paired(old, new) if old and new else None

    def _rate(self, version: Version, name: str, group: GroupKey | None) -> Figure | None:
        if name != "balanced_accuracy":
            return self._versions.rate(version, _RATES[name], group)
        of_positives = self._rate(version, "true_positive_rate", group)
        of_negatives = self._rate(version, "true_negative_rate", group)
        return (of_positives + of_negatives) * 0.5 if of_positives and of_negatives else None

    def _paired(self, old: Figure, new: Figure) -> Paired:
        change = new - old
        error = self._versions.error(change)
        reach = -float(ndtri(self._alpha / 2)) * error
        return Paired(old.value, new.value, change.value - reach, change.value + reach, error)

    @cached_property
    def gaps(self) -> list[SeenGap]:
        """The new model's, the worst first."""
        return sorted((new for _, new in self._gaps), key=lambda seen: -seen.share.value)

    @property
    def old_worst(self) -> GatedGap | None:
        """The old model's gap that takes up most of its tolerance."""
        olds = [old for old, _ in self._gaps]
        return max(olds, key=lambda seen: seen.share.value).gap if olds else None

    @property
    def worst_share(self) -> float | None:
        """How much of its tolerance the new model's worst gap takes up."""
        return max(self.gaps[0].share.value, 0) if self.gaps else None

    @property
    def chance(self) -> float:
        """Roughly the chance that an audit clears all the new model's gaps, each taken singly."""
        chances: dict[Hashable, float] = {}
        for seen in self.gaps:
            if seen.gap.must_clear:
                own = seen.gap.bound.chance(*seen.rates)
                chances[seen.gap.test] = min(own, chances.get(seen.gap.test, 1))
        return prod(chances.values())

    def difference(self, gap: GatedGap) -> Paired | None:
        """Between the gap's two rates."""
        both = self._both(gap)
        return self._paired(both[0].difference, both[1].difference) if both else None

    def narrows(self, worst: GatedGap, tries: int = 1) -> bool:
        """Whether the old model's `worst` gap clearly narrows, and no other takes its place.

        The test is corrected for the `tries` that there were to find a gap and a model that do so.
        A gap that only turns the other way has not narrowed.
        """
        both = self._both(worst)
        if both is None:
            return False
        old_share = both[0].share
        for new in self.gaps:
            gain = old_share - new.share
            margin = 0.0
            if new.gap.test == worst.test:
                alpha = self._alpha / tries if new.gap is worst else self._alpha
                margin = -float(ndtri(alpha)) * self._versions.error(gain)
            if gain.value <= margin:
                return False
        return True

    @property
    def widens_a_gap(self) -> bool:
        """Whether one of the new gaps is beyond its tolerance, and clearly wider than it was."""
        for old, new in self._gaps:
            growth = new.share - old.share
            if new.share.value > 1 and growth.value > _CLEARLY_WIDER * self._versions.error(growth):
                return True
        return False

    def _both(self, gap: GatedGap) -> tuple[SeenGap, SeenGap] | None:
        return next((both for both in self._gaps if both[0].gap is gap), None)


def gate_targets(
    rows: Frame,
    spec: AuditSpec,
    *,
    policy: Policy,
    attribute: str,
    adjustable: Collection[str],
    by_decisions: Collection[str],
    scale: float,
    only: str | None = None,
) -> Targets:
    """What the gate will ask of this attribute, in an audit of `scale` times as many other rows."""
    counts = Auditor(rows, replace(spec, intersections=1)).counts
    finder = TargetFinder(counts, attribute, spec, policy, scale, only)
    return finder.targets(adjustable, by_decisions)


def measured_auc(
    scores: Floats, is_member: NDArray[np.bool_], alpha: float, weight: Floats | float = 1.0
) -> Measured:
    """The chance that a member has a higher score than another row, with its interval."""
    _, ranks = np.unique(-scores, return_inverse=True)
    members = np.bincount(ranks, is_member * weight).astype(float)
    others = np.bincount(ranks, ~is_member * weight).astype(float)
    sizes = float(is_member.sum()), float((~is_member).sum())
    area, interval = auc_with_interval(members, others, sizes, alpha)
    return Measured(area, *interval, len(scores))
