"""A fair model on an audit's mix of groups: every group has the figures of all rows together.

This says what the gate would ask of it, and how many cases each group would bring. Arrays have an
entry for each group: those of the attribute in the gate's order, and last the rows of unknown
group, if they must be cleared.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from faircode.analyses.stored import NEVER_CLEARED, ControlledGap
from faircode.comparing.gaps import Judge
from faircode.comparing.group_pairs import MOST_UNKNOWN_IGNORED, GroupPairs
from faircode.comparing.pair_arrays import Mask
from faircode.counts import UNKNOWN, AttributeCounts
from faircode.decision.case import Case, Table
from faircode.decision.coverage import in_order, shares_of
from faircode.decision.signs import sign_alpha
from faircode.group_counts import WITH_A_LABEL, GroupCounts
from faircode.inference.averages import Average
from faircode.measures.base import Measure, Side
from faircode.measures.metrics import Metric
from faircode.spec import AuditSpec
from faircode.values import Floats


@dataclass(frozen=True, eq=False)
class Figure:
    """One measure in one table. `cases` are each group's effective ones, for each audited row.

    Only a gap to the `worse` side is a sign of harm, and only in a group that `is_tested`.
    """

    measure: Measure
    truth: Average
    cases: Floats
    worse: Side | None
    is_tested: Mask


@dataclass(frozen=True)
class Requirement:
    """A metric must be cleared on one figure, or on its complement; with `side`, at that end.

    `excused` is the size of gap up to which a waiver excuses each group. It is NaN without one.
    """

    judge: Judge
    metric: Metric
    figure: Figure
    is_complement: bool
    side: Side | None
    excused: Floats


@dataclass(frozen=True)
class FairAttribute:
    """`rows` are each known group's, for each audited row, and `shares` theirs of the people.

    A group that `needs_no_data` has a waiver for that. `reference` is that group's entry.
    """

    rows: Floats
    shares: Floats
    needs_no_data: Mask
    reference: int
    has_unknown: bool
    requirements: list[Requirement]
    sign_alpha: float

    @property
    def figures(self) -> list[Figure]:
        return list(dict.fromkeys(requirement.figure for requirement in self.requirements))


def fair_attribute(case: Case, attribute: AttributeCounts) -> FairAttribute:
    shares = shares_of(case, attribute)
    known = list(dict.fromkeys([*in_order(case, attribute), *shares]))
    has_unknown = attribute.unknown_share > MOST_UNKNOWN_IGNORED and bool(attribute.reference)
    names = [*known, UNKNOWN] if has_unknown else known
    rows = np.array([_rows_of(case, attribute, name) for name in names]) / case.audit.rows
    requirements = [
        requirement
        for table in case.tables_of(attribute)
        for requirement in _requirements(case, table, names, rows)
    ]
    return FairAttribute(
        rows=rows[: len(known)],
        shares=np.array([shares.get(name, 0) for name in known]),
        needs_no_data=np.array(
            [case.policy.excuses_lack_of_data(attribute, name) for name in known]
        ),
        reference=known.index(attribute.reference) if attribute.reference in known else 0,
        has_unknown=has_unknown,
        requirements=requirements,
        sign_alpha=sign_alpha(case, attribute),
    )


def _rows_of(case: Case, attribute: AttributeCounts, group: str) -> float:
    """A withheld group is given the most rows that the published figures allow it."""
    if group in attribute.groups:
        return attribute.groups[group].rows
    least_shown = getattr(case.audit.rules, "min_group_size", AuditSpec.min_group_size)
    return min(case.audit.rows_withheld / len(attribute.too_small), least_shown - 1)


def _requirements(
    case: Case, table: Table, names: list[str], rows: Floats
) -> Iterator[Requirement]:
    is_one_sided = case.policy.against == "reference"
    figures: dict[object, Figure] = {}
    for metric, pairs in case.required_pairs(table).items():
        judge = pairs.judge
        if case.is_matched:
            judge = replace(judge, rules=replace(judge.rules, one_sided_clearing=False))
        excused = np.array([_excused(case, table.attribute, name, metric) for name in names])
        for part in case.task.parts_of(metric):
            measure = part.measure
            side = case.task.worse_side(measure, pairs.rules) if is_one_sided else None
            if measure.test not in figures:
                figures[measure.test] = _figure(case, pairs, measure, side, names, rows)
            figure = figures[measure.test]
            # Two measures that share a test are each other's complement.
            is_complement = (measure != figure.measure) != metric.is_complement(pairs.rules)
            judged_as = part if is_one_sided else metric
            yield Requirement(judge, judged_as, figure, is_complement, side, excused)


def _excused(case: Case, attribute: AttributeCounts, group: str, metric: Metric) -> float:
    sizes = [
        metric.size(waiver.limit(metric))
        for waiver in case.policy.waivers
        if waiver.is_for(metric) and waiver.is_about(attribute, group)
    ]
    return min(sizes, default=np.nan)


def _figure(
    case: Case,
    pairs: GroupPairs,
    measure: Measure,
    worse: Side | None,
    names: list[str],
    rows: Floats,
) -> Figure:
    table = pairs.attribute
    everyone = case.counts.total(table.of_class)
    truth = measure.estimate(everyone)
    is_tested = np.array([not case.policy.accepts_gap(table, name, measure) for name in names])
    if not truth:
        # What all rows together lack, no group has.
        return Figure(measure, Average(0, 1, 0, 1), np.zeros(len(names)), worse, is_tested)
    least = case.rules.min_denominator
    per_row = [_cases_a_row(measure, table.groups.get(name), everyone, least) for name in names]
    cases = rows * per_row
    if case.is_matched and measure.is_average:
        cases *= _left_by_matching(case, table, measure, names)
    return Figure(measure, truth, cases, worse, is_tested)


def _cases_a_row(
    measure: Measure, group: GroupCounts | None, everyone: GroupCounts, least: int
) -> float:
    """The effective cases that one row of the group brings.

    The group keeps its own share of missing labels, and what its own weights and repeated people
    cost. With fewer than `least` rows or cases to tell that by, it takes those of all rows.
    """
    truth = measure.estimate(everyone)
    assert truth, "the caller has checked"
    cases = truth.total / everyone.rows
    if group is None or group.rows < least:
        return cases * truth.size / truth.total
    if measure.needs_labels:
        cases *= _labelled_share(group) / _labelled_share(everyone)
    own = measure.estimate(group)
    like = own if own and own.total >= least else truth
    return cases * like.size / like.total


def _labelled_share(counts: GroupCounts) -> float:
    return counts.count(WITH_A_LABEL) / counts.rows


def _left_by_matching(
    case: Case, table: AttributeCounts, measure: Measure, names: list[str]
) -> Floats:
    """What a case is worth at equal controls, by the width of the group's stored intervals.

    The reference, and a group without such an interval, go by the largest group that has one.
    """
    metrics = {
        metric.name
        for metric in case.task.metrics
        if metric.is_difference and metric.measure.test == measure.test
    }
    worth = {
        gap.group: _worth(gap)
        for gap in case.audit.explanation.controlled
        if (gap.attribute, gap.reference) == (table.name, table.reference) and gap.metric in metrics
    }
    found = np.array([worth.get(name, np.nan) for name in names])
    usable = found[found > 0]
    return np.where(np.isnan(found), usable[0] if len(usable) else 0, found)


def _worth(gap: ControlledGap) -> float:
    if gap.note in NEVER_CLEARED:
        return 0
    if gap.ci_low is None or gap.ci_high is None or gap.ci_low == gap.ci_high:
        return np.nan
    if gap.raw_ci_low is None or gap.raw_ci_high is None:
        return np.nan
    return ((gap.raw_ci_high - gap.raw_ci_low) / (gap.ci_high - gap.ci_low)) ** 2
