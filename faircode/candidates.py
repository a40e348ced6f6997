"""Measure a candidate model on rows that were kept from it, so that models can be compared."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from faircode.analyses.stored import Measured
from faircode.auditor import Auditor
from faircode.comparing.results import Results
from faircode.counting.engines import Frame
from faircode.counts import UNKNOWN
from faircode.decision.policy import Policy
from faircode.decision.targets import TargetFinder, Targets
from faircode.findings import WEAK_MODEL
from faircode.inference.auc import auc_with_interval
from faircode.spec import AuditSpec
from faircode.values import Floats


def candidate_results(rows: Frame, spec: AuditSpec) -> Results | None:
    """Its rates and gaps on the single attributes, with small groups protected.

    None for a model that is too weak to compare: it must not win by treating everyone alike. One
    that fails only a group has a gap, and is compared by that.
    """
    result = Auditor(rows, replace(spec.unexplained(), intersections=1)).publishable
    for finding in result.findings:
        if finding.code in WEAK_MODEL and finding.group is None:
            return None
    return result.results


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


def share_of_limit(rows: Frame, spec: AuditSpec, policy: Policy) -> float | None:
    """How much of its limit the worst gated gap takes up, among the groups that can be judged."""
    _, counts = Auditor(rows, replace(spec, intersections=1)).protected
    bounds = []
    for attribute in counts.single:
        finder = TargetFinder(counts, attribute.name, spec, policy, scale=1)
        if finder.policy.includes(attribute.name):
            bounds += finder.targets([*attribute.compared, UNKNOWN]).bounds
    # A gap on a handful of cases is mostly noise, and counts only if there is no other.
    sound = [bound for bound in bounds if bound.cases >= spec.min_denominator]
    return max((max(bound.share_of_limit(), 0) for bound in sound or bounds), default=None)


def measured_auc(scores: Floats, is_member: NDArray[np.bool_], alpha: float) -> Measured:
    """The chance that a member has a higher score than another row, with its interval."""
    _, ranks = np.unique(-scores, return_inverse=True)
    members = np.bincount(ranks, is_member).astype(float)
    others = np.bincount(ranks, ~is_member).astype(float)
    sizes = float(members.sum()), float(others.sum())
    area, interval = auc_with_interval(members, others, sizes, alpha)
    return Measured(area, *interval, len(scores))
