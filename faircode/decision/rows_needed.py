"""How many rows would let a fair model pass.

Asking when the gaps would be cleared if they stayed as seen gives a size at which almost no audit
passes, since every estimate moves. So the gate is simulated, and the size is found by bisection.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from faircode.analyses.controls.gaps import ALL_PAIRS
from faircode.comparing.missing_labels import are_missing_unevenly
from faircode.comparing.pair_arrays import Mask
from faircode.decision.case import Case
from faircode.decision.fair_model import FairAttribute, fair_attribute
from faircode.decision.simulation import SimulatedAudits
from faircode.decision.waivers import waived_pairs

# The kinds of reason that more rows can end, and those whose remedy leaves the rows as they are.
_OF_TOO_FEW_ROWS = {"inconclusive", "too_small", "no_rows", "signs_of_harm"}
_BESIDE_THE_ROWS = {"unseen_values", "training_rows", "other_library", "unjudged", "not_audited"}
# A chance of 90%, and one point for false flags, which are not simulated.
_CHANCE = 0.91
# Sizes of two digits, 2 to 10% apart, up to 100 million.
_SIZES = [
    *(lead * 10**power for power in range(7) for lead in (*range(10, 50), *range(50, 100, 2))),
    10**8,
]
_FIRST_DRAWS = 60
_MOST_DRAWS = 1_000
_MOST_ESTIMATES = 40_000  # for one size, which bounds the time for many groups


@dataclass(frozen=True)
class RowsNeeded:
    """The rows in all that give a fair model a 90% chance to pass, and to have every group judged.

    The first pass may be one with limits. A number is None where 100 million rows would not do.
    """

    to_pass: int | None = None
    to_judge_all: int | None = None


def rows_needed(case: Case, tally: Mapping[str, int]) -> RowsNeeded:
    """For an undecided audit with these reasons. There are none where more rows cannot help."""
    kinds = set(tally) - _BESIDE_THE_ROWS
    if not kinds or not kinds <= _OF_TOO_FEW_ROWS:
        return RowsNeeded()
    if _labels_would_stand_in_the_way(case) or _has_pairs_never_matched(case):
        return RowsNeeded()
    return rows_for_a_fair_model(case)


def rows_for_a_fair_model(case: Case) -> RowsNeeded:
    attributes = [fair_attribute(case, attribute) for attribute in case.attributes.values()]
    attributes = [attribute for attribute in attributes if len(attribute.rows)]
    # The attribute with the smallest group is the likeliest to settle a size at once.
    attributes.sort(key=lambda attribute: attribute.rows.min())
    to_pass = _least_size(case, attributes, SimulatedAudits.pass_the_gate, _SIZES)
    if to_pass is None:
        return RowsNeeded()
    if not (case.policy.max_not_judged or case.policy.waivers):
        return RowsNeeded(to_pass, to_pass)
    larger = _SIZES[_SIZES.index(to_pass) :]
    return RowsNeeded(
        to_pass, _least_size(case, attributes, SimulatedAudits.judge_every_group, larger)
    )


def _least_size(
    case: Case,
    attributes: Sequence[FairAttribute],
    succeed: Callable[[SimulatedAudits], Mask],
    sizes: Sequence[int],
) -> int | None:
    estimates = sum(len(attribute.rows) * len(attribute.figures) for attribute in attributes)
    draws = int(np.clip(_MOST_ESTIMATES / max(1, estimates), _FIRST_DRAWS, _MOST_DRAWS))

    def chance(rows: int, draws: int) -> float:
        """The attributes are taken to be independent. A hopeless product is left unfinished."""
        random = np.random.default_rng([rows, draws])
        product = 1.0
        for attribute in attributes:
            product *= succeed(SimulatedAudits(attribute, case.policy, rows, draws, random)).mean()
            if product < 0.5:
                break
        return product

    def is_enough(rows: int) -> bool:
        rough = chance(rows, _FIRST_DRAWS)
        is_close = 0.75 < rough < 1 and draws > _FIRST_DRAWS
        return bool((chance(rows, draws) if is_close else rough) >= _CHANCE)

    place = bisect_left(sizes, True, key=is_enough)
    return sizes[place] if place < len(sizes) else None


def _labels_would_stand_in_the_way(case: Case) -> bool:
    """Whether missing labels would leave a gap in doubt, once more rows had cleared it."""
    for attribute in case.attributes.values():
        for table in case.tables_of(attribute):
            for metric, pairs in case.required_pairs(table).items():
                among = pairs.judged_pairs() & ~waived_pairs(case.policy.waivers, pairs, metric)
                if are_missing_unevenly(pairs, metric, among).any():
                    return True
    return False


def _has_pairs_never_matched(case: Case) -> bool:
    """Of many groups, each is set against the reference alone at equal controls."""
    if not case.is_matched or case.policy.against == "reference":
        return False
    return any(len(attribute.compared) > ALL_PAIRS for attribute in case.attributes.values())
