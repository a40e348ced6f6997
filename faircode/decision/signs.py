"""Whether a group that is too small to judge shows signs of being treated differently."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from faircode.comparing.group_pairs import GroupPairs
from faircode.counts import AttributeCounts
from faircode.decision.case import Case, Table
from faircode.decision.coverage import Coverage, shares_of
from faircode.inference.averages import DIGITS, pooled
from faircode.measures.base import Measure
from faircode.measures.metrics import tested_measures


@dataclass(frozen=True, kw_only=True)
class Difference:
    """A group's measure beside that of the groups that are judged."""

    attribute: str
    of_class: str | None
    group: str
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
    clearest: dict[str, Difference] = {}
    for test in sorted(tests, key=lambda test: test.p_value):
        if test.p_value < alpha:
            clearest.setdefault(test.group, test)
    return list(clearest.values())


def sign_alpha(case: Case, attribute: AttributeCounts, tested: Collection[str] = ()) -> float:
    """The level of one test, at which a fair model shows any sign with a chance of alpha at most.

    A group is often left not judged just because it looks different. So the correction counts
    every group that could have been, and not only those that were, and are `tested`.
    """
    groups = len({*_may_be_left(case, attribute), *tested})
    attributes = sum(
        own is attribute or bool(_may_be_left(case, own)) for own in case.attributes.values()
    )
    measures = sum(
        len(tested_measures(case.required_pairs(table))) for table in case.tables_of(attribute)
    )
    return case.rules.alpha / max(1, attributes * groups * measures)


def _may_be_left(case: Case, attribute: AttributeCounts) -> list[str]:
    """Its groups with rows that a pass may leave not judged."""
    shares, policy = shares_of(case, attribute), case.policy
    return [
        group
        for group in attribute.compared
        if round(shares.get(group, 0), DIGITS - 2) <= policy.max_not_judged
        or any(waiver.names_group(attribute, group) for waiver in policy.waivers)
    ]


def _tests(case: Case, coverage: Coverage) -> Iterator[Difference]:
    attribute = coverage.attribute
    groups = [own.group for own in coverage.not_judged if own.group in attribute.compared]
    # The judged groups are the standard. A policy against the reference has that one alone.
    standard = coverage.judged[:1] if case.policy.against == "reference" else coverage.judged
    for table in case.tables_of(attribute):
        tested = set()
        for metric, pairs in case.required_pairs(table).items():
            for measure in metric.measures:
                if measure.test in tested:
                    continue
                tested.add(measure.test)
                for group in groups:
                    if _is_cleared_on(case, table, measure, group, standard):
                        continue
                    test = _test(case, pairs, measure, group, standard)
                    if test and not case.policy.accepts_gap(pairs.attribute, group, measure):
                        yield test


def _is_cleared_on(
    case: Case, table: Table, measure: Measure, group: str, standard: list[str]
) -> bool:
    """A difference that is shown to be within every limit on its measure is no sign of harm."""
    for metric, pairs in table.pairs.items():
        for part in case.task.parts_of(metric):
            if part.measure.test == measure.test:
                indexes = [pairs.index(group, other) for other in standard]
                if not pairs.cleared(part)[np.array(indexes, dtype=int)].all():
                    return False
    return True


def _test(
    case: Case,
    pairs: GroupPairs,
    measure: Measure,
    group: str,
    standard: list[str],
) -> Difference | None:
    own = pairs.estimate(measure, group)
    estimates = [pairs.estimate(measure, name) for name in standard]
    defined = [estimate for estimate in estimates if estimate]
    if not own or not defined:
        return None
    others = pooled(defined)
    gap, p_value = own.value - others.value, measure.p_value((own, others))
    if case.policy.controlled:
        gap, p_value = case.at_equal_controls(pairs, measure, group) or (gap, p_value)
    if case.policy.against == "reference":
        worse = case.task.worse_side(measure, pairs.rules)
        if worse and (gap > 0) != (worse == "higher"):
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
