"""Which groups of an attribute the data can judge, and whether those are enough for a pass.

A group of twenty people can never be cleared, so asking for every group would fail every model.
The groups are taken from the largest down. One is *judged* if each of its gaps to the groups that
are judged so far is settled: cleared, or else flagged. Small groups are never cleared as a pool,
since a harm to one of them would vanish in it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from faircode.comparing.pair_arrays import Mask
from faircode.counts import UNKNOWN, AttributeCounts
from faircode.decision.case import Case
from faircode.decision.equal_score import unsettled_groups
from faircode.decision.policy import Policy
from faircode.decision.result import NotJudged
from faircode.decision.waivers import accepted_pairs, waived_pairs
from faircode.inference.averages import DIGITS


@dataclass(frozen=True)
class Coverage:
    """`is_enough` says that the policy allows so many people to be left not judged."""

    attribute: AttributeCounts
    judged: list[str]
    not_judged: list[NotJudged]
    is_enough: bool


def coverage_of(case: Case, attribute: AttributeCounts) -> Coverage:
    names = in_order(case, attribute)
    is_settled, is_excused = _settled_and_excused(case, attribute, names)
    judged: list[int] = []
    waived: list[int] = []
    for place in range(len(names)):
        if not is_excused[place, judged + waived].all():
            continue
        if is_settled[place, judged].all():
            judged.append(place)
        else:
            waived.append(place)

    judged_names = [names[place] for place in judged]
    waived_names = {names[place] for place in waived}
    not_judged = []
    for group, share in shares_of(case, attribute).items():
        if group not in judged_names:
            is_waived = group in waived_names or case.policy.excuses_lack_of_data(attribute, group)
            not_judged.append(NotJudged(attribute.name, group, round(share, DIGITS), is_waived))
    is_enough = _is_enough(case, len(judged), [own for own in not_judged if not own.waived])
    return Coverage(attribute, judged_names, not_judged, is_enough)


def left_in_doubt(case: Case, coverage: Coverage) -> list[NotJudged]:
    """The groups not judged, less those that fail on one gap although another is still open."""
    flagged: set[str] = set()
    for table in case.tables_of(coverage.attribute):
        for metric, pairs in table.pairs.items():
            if metric in case.metrics:
                accepted = accepted_pairs(case.policy.waivers, pairs, metric)
                fails = pairs.flagged([metric]) & ~accepted
                places = np.union1d(pairs.group[fails], pairs.against[fails])
                flagged.update(pairs.names[place] for place in places)
    return [own for own in coverage.not_judged if own.group not in flagged]


def _is_enough(case: Case, judged: int, unexcused: list[NotJudged]) -> bool:
    if not unexcused:
        return True
    return bool(leaves_few_enough(case.policy, judged, sum(group.share for group in unexcused)))


def leaves_few_enough(policy: Policy, judged: Any, share: Any) -> Any:
    """Whether a pass may judge so many groups, and leave out some with this share of the people.

    It takes numbers or arrays. With a limit of 0, even a group without rows is one too many.
    """
    most = policy.max_not_judged
    return (judged >= 2) & (most > 0) & (np.round(share, DIGITS - 2) <= most)


def in_order(case: Case, attribute: AttributeCounts) -> list[str]:
    """From the largest down. A waived group comes last, so that no other must match it."""
    groups = attribute.compared

    def rank(name: str) -> tuple[bool, bool, int]:
        is_standard = case.policy.against == "reference" and name == attribute.reference
        is_waived = any(waiver.names_group(attribute, name) for waiver in case.policy.waivers)
        return not is_standard, is_waived, -groups[name].rows

    return sorted(groups, key=rank)


def _settled_and_excused(
    case: Case, attribute: AttributeCounts, names: list[str]
) -> tuple[Mask, Mask]:
    """For every two of these groups: whether all their gaps are settled, and settled or waived."""
    is_settled = np.ones((len(names), len(names)), dtype=bool)
    is_excused = is_settled.copy()
    for table in case.tables_of(attribute):
        for metric, pairs in case.required_pairs(table).items():
            places = np.ix_(pairs.places(names), pairs.places(names))
            settled = pairs.settled(metric)
            waived = waived_pairs(case.policy.waivers, pairs, metric)
            is_settled &= pairs.square(settled)[places]
            is_excused &= pairs.square(settled | waived)[places]
    for group in unsettled_groups(case, attribute):
        place = names.index(group)
        is_settled[place, :] = is_settled[:, place] = False
        if not case.policy.excuses_lack_of_data(attribute, group):
            is_excused[place, :] = is_excused[:, place] = False
    return is_settled, is_excused


def shares_of(case: Case, attribute: AttributeCounts) -> dict[str, float]:
    """Each known group's share of the people, with the empty and the withheld ones.

    With weights, the larger of its share of the rows and its share of the weight counts.
    """
    groups = {name: counts for name, counts in attribute.groups.items() if name != UNKNOWN}
    withheld = [name for name in attribute.too_small if name != UNKNOWN]
    # The rows that were withheld for any attribute may all be these groups'.
    withheld_rows = case.audit.rows_withheld if withheld else 0
    people = sum(counts.heads for counts in groups.values())
    weight = sum(counts.weight for counts in groups.values())
    if attribute.overlap:  # The groups' sums would count some people several times.
        everyone, unknown = case.counts.overall, attribute.groups.get(UNKNOWN)
        people = max(1, everyone.heads - (unknown.heads if unknown else 0))
        weight = everyone.weight - (unknown.weight if unknown else 0)
    people += withheld_rows
    shares = {
        name: max(counts.heads / (people or 1), counts.weight / weight if counts.moments else 0)
        for name, counts in groups.items()
        if weight
    }
    # Only their sum is known. It is divided among those that count towards the policy's limit.
    together = max(withheld_rows / (people or 1), case.counts.weight_withheld)
    counted = [name for name in withheld if not case.policy.excuses_lack_of_data(attribute, name)]
    counted = counted or withheld
    return shares | {name: together / len(counted) if name in counted else 0 for name in withheld}
