"""The gate's rules for outcomes at equal score, where a policy asks for them.

Each group is set against its reference. The limit is given for the label, and that of a further
outcome is raised or lowered in the same proportion.
"""

from collections.abc import Iterator
from functools import partial

from faircode.analyses.stored import EqualScoreGap
from faircode.counts import AttributeCounts, Verdict
from faircode.decision.case import Case
from faircode.decision.policy import AT_EQUAL_SCORE
from faircode.decision.result import Reason, statement
from faircode.errors import InputError
from faircode.measures.base import Side

_KINDS: dict[Verdict, str] = {
    "flagged": "unequal_at_equal_score",
    "inconclusive": "open_at_equal_score",
    "undefined": "open_at_equal_score",
}


def label_limit(case: Case) -> float:
    return case.policy.tolerances.get(AT_EQUAL_SCORE, case.rules.equal_score_tolerance)


def _limit(case: Case, gap: EqualScoreGap) -> float:
    return gap.tolerance * label_limit(case) / case.audit.rules.equal_score_tolerance


def _worse_side(case: Case, gap: EqualScoreGap) -> Side | None:
    """A group is at a disadvantage where its labels are better than its scores say."""
    if case.policy.against == "all" or not gap.is_label or case.rules.favourable is None:
        return None
    return "higher" if case.rules.favourable in ("positive", "higher") else "lower"


def _verdicts(case: Case, attribute: AttributeCounts) -> Iterator[tuple[EqualScoreGap, Verdict]]:
    if not case.policy.gates_equal_score:
        return
    gaps = [own for own in case.audit.explanation.at_equal_score if own.attribute == attribute.name]
    if not gaps and len(attribute.compared) > 1:
        raise InputError(
            f"The gate asks for {AT_EQUAL_SCORE}, which this audit does not have for "
            f"{attribute.name}. It needs scores, recorded groups, and a label or `outcomes`."
        )
    for gap in gaps:
        yield gap, gap.verdict_at(_limit(case, gap), case.rules.alpha, _worse_side(case, gap))


def unsettled_groups(case: Case, attribute: AttributeCounts) -> set[str]:
    verdicts = _verdicts(case, attribute)
    return {gap.group for gap, verdict in verdicts if verdict in ("inconclusive", "undefined")}


def outcome_differs(
    case: Case, attribute: AttributeCounts, *, must_clear: bool
) -> Iterator[Reason]:
    """Without `must_clear`, the groups that are not cleared are few enough to go unjudged."""
    for gap, verdict in _verdicts(case, attribute):
        is_excused = not must_clear or case.policy.excuses_lack_of_data(attribute, gap.group)
        if verdict == "flagged" or (verdict in _KINDS and not is_excused):
            facts = vars(gap) | {"tolerance": _limit(case, gap)}
            yield Reason(_KINDS[verdict], partial(statement, _KINDS[verdict], **facts))
