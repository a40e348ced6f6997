"""Whether groups that could not be judged show signs of being treated differently.

Each is tested by itself, and they are tested together, so that a harm cannot be hidden by splitting
its group. Pooling them here can only stand in the way of a pass, and never clears one of them.

The groups that are left in doubt tend to lean the same way, even under a fair model. So their pool
counts only if its whole *cohort* differs too: all groups up to some size, whatever they look like.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from faircode.comparing.group_pairs import MOST_UNKNOWN_IGNORED, GroupPairs
from faircode.counts import UNKNOWN, AttributeCounts
from faircode.decision.case import Case, unknown_against_reference
from faircode.decision.coverage import Coverage, in_order, shares_of
from faircode.inference.averages import DIGITS, Average, pooled
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric, tested_measures


@dataclass(frozen=True, kw_only=True)
class Difference:
    """A group's measure beside that of the judged groups. No `group` stands for a pool."""

    attribute: str
    of_class: str | None
    group: str | None
    measure: str
    own: float
    others: float
    cases: int
    p_value: float


def signs_of_harm(case: Case, coverage: Coverage) -> list[Difference]:
    """The clearest difference of each such group, if it is significant."""
    tests = list(_tests(case, coverage))
    if not tests:
        return []
    alpha = sign_alpha(case, coverage.attribute, tested={test.group for test in tests})
    clearest: dict[str | None, Difference] = {}
    for test in sorted(tests, key=lambda test: test.p_value):
        if test.p_value < alpha:
            clearest.setdefault(test.group, test)
    if len(clearest) > 1:
        clearest.pop(None, None)  # a group that differs by itself tells more
    return list(clearest.values())


def sign_alpha(
    case: Case, attribute: AttributeCounts, tested: Collection[str | None] = ()
) -> float:
    """The level of one test, at which a fair model shows any sign with a chance of alpha at most.

    A group is often left not judged just because it looks different. So the correction counts
    every group that could have been, and not only those that were, and are `tested`.
    """
    groups = len({*_may_be_left(case, attribute), *tested} - {None})
    cohorts = len(_cohorts(case, attribute))
    attributes = sum(
        own is attribute or bool(_may_be_left(case, own)) for own in case.attributes.values()
    )
    measures = sum(
        len(tested_measures(case.required_pairs(table))) for table in case.tables_of(attribute)
    )
    return case.rules.alpha / max(1, attributes * (groups + cohorts) * measures)


def _may_be_left(case: Case, attribute: AttributeCounts) -> list[str]:
    """Whom a pass may leave not judged: small groups, and a few unknown rows."""
    shares, policy = shares_of(case, attribute), case.policy
    groups = [
        group
        for group in attribute.compared
        if round(shares.get(group, 0), DIGITS - 2) <= policy.max_not_judged
        or any(waiver.names_group(attribute, group) for waiver in policy.waivers)
    ]
    if 0 < attribute.unknown_share <= MOST_UNKNOWN_IGNORED:
        groups.append(UNKNOWN)
    return groups


def _cohorts(case: Case, attribute: AttributeCounts) -> list[set[str]]:
    """All groups that may be left, then those of at most half the largest one's size, and so on."""
    rows = {name: counts.rows for name, counts in attribute.compared.items()}
    always_judged = in_order(case, attribute)[:1]
    cohort = set(_may_be_left(case, attribute)) - {UNKNOWN, *always_judged}
    cohorts = []
    while len(cohort) > 1:
        cohorts.append(cohort)
        largest = max(rows[name] for name in cohort)
        cohort = {name for name in cohort if rows[name] <= largest / 2}
    return cohorts


def _tests(case: Case, coverage: Coverage) -> Iterator[Difference]:
    attribute = coverage.attribute
    compared = attribute.compared
    groups = [own.group for own in coverage.not_judged if own.group in compared]
    # The judged groups are the standard. A policy against the reference has that one alone.
    standard = coverage.judged[:1] if case.policy.against == "reference" else coverage.judged
    # Many rows of unknown group must be cleared, unless they are waived.
    is_unknown_left = attribute.unknown_share <= MOST_UNKNOWN_IGNORED or any(
        waiver.names_group(attribute, UNKNOWN) for waiver in case.policy.waivers
    )
    cohorts = _cohorts(case, attribute)
    for table in case.tables_of(attribute):
        measures = tested_measures(case.required_pairs(table))
        unknown = unknown_against_reference(table.pairs)
        for measure in measures:
            yield from _tests_on(case, table.pairs, measure, groups, standard, cohorts)
            if unknown and is_unknown_left:
                yield from _tests_on(case, unknown, measure, [UNKNOWN], [str(attribute.reference)])


def _tests_on(
    case: Case,
    by_metric: Mapping[Metric, GroupPairs],
    measure: Measure,
    groups: Sequence[str],
    standard: Sequence[str],
    cohorts: Sequence[set[str]] = (),
) -> Iterator[Difference]:
    """Each of the groups against the standard's groups together, and then each cohort's pool."""
    pairs = next(iter(by_metric.values()))
    of_standard = _defined(pairs, measure, standard)
    if not (groups and of_standard):
        return
    others = pooled(list(of_standard.values()))

    def difference(group: str | None, own: Average, gap: float, p_value: float) -> Difference:
        worse = case.task.worse_side(measure, pairs.rules)
        if case.policy.against == "reference" and worse and (gap > 0) != (worse == "higher"):
            p_value = 1.0
        return Difference(
            **pairs.subject,
            group=group,
            measure=measure.name,
            own=own.value,
            others=others.value,
            cases=own.total,
            p_value=p_value,
        )

    def raw_gap_and_p_value(own: Average) -> tuple[float, float]:
        return own.value - others.value, measure.p_value((own, others))

    by_raw_gap: dict[str, Average] = {}  # gaps at equal controls cannot be pooled
    in_doubt = _in_doubt(case, by_metric, measure, groups, standard)
    for group, own in _defined(pairs, measure, in_doubt).items():
        controlled = case.at_equal_controls(pairs, measure, group) if case.is_matched else None
        if controlled is None:
            by_raw_gap[group] = own
        gap, p_value = controlled or raw_gap_and_p_value(own)
        yield difference(group, own, gap, p_value)
    for cohort in cohorts:
        members = [own for group, own in by_raw_gap.items() if group in cohort]
        if len(members) > 1:
            together = pooled(members)
            gap, p_value = raw_gap_and_p_value(together)
            p_value = max(p_value, _cohort_p_value(pairs, measure, cohort, of_standard))
            yield difference(None, together, gap, p_value)


def _cohort_p_value(
    pairs: GroupPairs, measure: Measure, cohort: set[str], standard: Mapping[str, Average]
) -> float:
    """The whole cohort against the standard's groups outside it."""
    outside = [own for group, own in standard.items() if group not in cohort]
    if not outside:
        return 0.0  # nothing can speak against the pool
    inside = _defined(pairs, measure, sorted(cohort))
    return measure.p_value((pooled(list(inside.values())), pooled(outside)))


def _defined(pairs: GroupPairs, measure: Measure, groups: Sequence[str]) -> dict[str, Average]:
    estimates = {group: pairs.estimate(measure, group) for group in groups}
    return {group: estimate for group, estimate in estimates.items() if estimate}


def _in_doubt(
    case: Case,
    by_metric: Mapping[Metric, GroupPairs],
    measure: Measure,
    groups: Sequence[str],
    standard: Sequence[str],
) -> list[str]:
    """The groups whose gap on this measure is neither settled nor accepted by a waiver."""
    is_settled = np.ones(len(groups), dtype=bool)
    for metric, pairs in by_metric.items():
        for part in case.task.parts_of(metric):
            if part.measure.test == measure.test:
                places = np.ix_(pairs.places(groups), pairs.places(standard))
                is_settled &= pairs.square(pairs.settled(part))[places].all(axis=1)
    attribute = next(iter(by_metric.values())).attribute
    return [
        group
        for group, is_own_settled in zip(groups, is_settled, strict=True)
        if not is_own_settled and not case.policy.accepts_gap(attribute, group, measure)
    ]
