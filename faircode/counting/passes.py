"""Plans which columns to count together in one pass over the rows.

A *need* is a set of keys that some figure must be counted by, such as race and sex. One pass by
all keys would meet every need, but with many keys it gives nearly a line for each row. One pass
for each need is small, but reads the table hundreds of times. The plan lies between the two.

That is worth its code. On a million rows, a pass for each need takes 2.9 to 4.1 times the CPU
time, in the same memory: with 10 attributes and their pairs (55 passes against 5), with 31 (496
against 73), and with 30 columns of slices (496 against 67).
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from faircode.count_table import Roles
from faircode.counting.engines import Frame, fetch, first_values, is_in_database, row_count
from faircode.counting.limits import SAMPLE_ROWS

MOST_COMBINATIONS = 250_000  # of the keys of one pass, unless there are fewer rows than this
FEW_ROWS = 100_000  # Up to so many, planning costs more than it can save.
_LONG_RUN = 50  # So many equal values in a row suggest that a column is sorted.
# Costs are in units of the work on one key of one row.
_COST_TO_START = 500_000  # a pass
_COST_TO_FETCH = 5  # one key of one line
_CACHED_LINES = 100_000  # An engine takes twice as long to group rows into so many lines.
_FEW_PASSES = 10  # Joining more than so many has not been seen to pay.

Plan = dict[Roles, list[Roles]]  # the keys of each pass, and the needs that it meets


def plan(rows: Frame, needs: Sequence[Roles], size: "TableSize | None" = None) -> Plan:
    """The cheapest of a few plans whose passes all stay within memory."""
    if not needs:
        return {}
    all_keys = _keys_of(needs)
    one_pass = {all_keys: list(needs)}
    if len(needs) == 1:
        return one_pass
    if is_in_database(rows) and is_quick(rows, all_keys):
        return one_pass
    length = size.rows if size else row_count(rows)
    if length <= FEW_ROWS:
        return one_pass

    size = size or TableSize(length, levels_of(rows, all_keys))
    candidates = []
    if size.combinations(all_keys) <= MOST_COMBINATIONS:
        candidates.append(one_pass)
    for divisor in (1, 4, 16, 64, 256):
        candidates.append(_in_blocks(needs, size.levels, MOST_COMBINATIONS / divisor))
    candidates += [_joined(own, size) for own in candidates if len(own) <= _FEW_PASSES]
    return min(candidates, key=size.cost)


def is_quick(rows: Frame, keys: Roles) -> bool:
    """Whether one pass by these keys gives so few lines that a second could not pay."""
    # A database would need a whole pass to count all its rows.
    if row_count(rows.select(*keys).head(MOST_COMBINATIONS + 1)) <= MOST_COMBINATIONS:
        return True
    return prod(levels_of(rows, keys).values()) <= MOST_COMBINATIONS / 4


@dataclass(frozen=True)
class TableSize:
    rows: int
    levels: Mapping[str, int]  # how many different values each key has
    outcomes: int = 2  # Every pass also counts by these, label and decision, with two values each.

    def combinations(self, keys: Roles) -> int:
        return int(min(self.rows, prod(self.levels[role] for role in keys)))

    def lines(self, keys: Roles) -> int:
        return int(min(self.rows, self.combinations(keys) * 2**self.outcomes))

    def is_small(self, keys: Roles) -> bool:
        """Whether a pass by these keys takes little longer than one by fewer."""
        return self.combinations(keys) <= MOST_COMBINATIONS and self.lines(keys) <= _CACHED_LINES

    def cost(self, plan: Plan) -> float:
        return sum(self._cost_of_pass(keys, len(needs)) for keys, needs in plan.items())

    def _cost_of_pass(self, keys: Roles, needs: int) -> float:
        """To group the rows, to fetch the lines, and to add those up again for each need."""
        lines = self.lines(keys)
        columns = len(keys) + self.outcomes
        grouping = self.rows * columns * (1 + lines / _CACHED_LINES)
        return _COST_TO_START + grouping + lines * (_COST_TO_FETCH * len(keys) + needs)


def _joined(passes: Plan, size: TableSize) -> Plan:
    """Each pass joins the earlier one with which that saves the most, if it saves anything."""
    joined: Plan = {}
    for keys, needs in passes.items():
        savings = {}
        for earlier, its_needs in joined.items():
            both = _keys_of([earlier, keys])
            if size.is_small(both):
                apart = size.cost({earlier: its_needs, keys: needs})
                savings[earlier] = apart - size.cost({both: its_needs + needs})
        partner = max(savings, key=savings.__getitem__, default=None)
        if partner is None or savings[partner] <= 0:
            joined.setdefault(keys, []).extend(needs)
        else:
            together = joined.pop(partner) + needs
            joined.setdefault(_keys_of([partner, keys]), []).extend(together)
    return _joined(joined, size) if len(joined) < len(passes) else joined


def _keys_of(needs: Sequence[Roles]) -> Roles:
    return tuple(dict.fromkeys(role for need in needs for role in need))


def levels_of(rows: Frame, keys: Roles) -> dict[str, int]:
    """How many different values each key has. The first rows tell, unless it is sorted."""
    if is_in_database(rows):
        return {role: _levels_in_database(rows.select(role)) for role in keys}
    sample = fetch(rows.select(*keys).head(SAMPLE_ROWS))
    levels = {}
    for role in keys:
        codes, values = pd.factorize(sample[role], use_na_sentinel=False)
        may_be_sorted = np.count_nonzero(np.diff(codes)) < len(codes) / _LONG_RUN
        if may_be_sorted:
            levels[role] = len(first_values(rows.select(role), SAMPLE_ROWS))
        else:
            levels[role] = len(values)
    return levels


def _levels_in_database(column: Frame) -> int:
    """Without fetching a row. A sorted column keeps to one value, or goes on finding new ones."""
    early, later = (
        len(first_values(column.head(rows), rows)) for rows in (SAMPLE_ROWS // 4, SAMPLE_ROWS)
    )
    may_be_sorted = later == 1 or later >= 2 * early
    return len(first_values(column, SAMPLE_ROWS)) if may_be_sorted else later


def _in_blocks(needs: Sequence[Roles], levels: Mapping[str, int], most_combinations: float) -> Plan:
    """Sort the keys into blocks. All needs that touch the same blocks then share a pass."""
    shared = set(needs[0]).intersection(*needs)  # These keys are in every pass.
    most_blocks = max(map(len, needs)) - len(shared)  # that one need can touch
    room = most_combinations / prod(levels[role] for role in shared)
    others = [role for role in _keys_of(needs) if role not in shared]
    block_of = _blocks(others, levels, room ** (1 / max(1, most_blocks)))

    needs_by_blocks: dict[frozenset[int], list[Roles]] = defaultdict(list)
    for need in needs:
        blocks = frozenset(block_of[role] for role in need if role not in shared)
        needs_by_blocks[blocks].append(need)
    # Needs that touch fewer blocks join a pass that has those blocks anyway.
    for blocks in list(needs_by_blocks):
        if len(blocks) < most_blocks:
            wider = next((other for other in needs_by_blocks if blocks < other), None)
            if wider is not None:
                needs_by_blocks[wider] += needs_by_blocks.pop(blocks)
    return {_keys_of(together): together for together in needs_by_blocks.values()}


def _blocks(
    keys: Sequence[str], levels: Mapping[str, int], most_combinations: float
) -> dict[str, int]:
    """Each key's block. Keys fill one in turn, until it would have too many combinations."""
    block_of = {}
    block = 0
    combinations = 1
    for role in keys:
        combinations *= levels[role]
        if combinations > most_combinations:
            block += 1
            combinations = levels[role]
        block_of[role] = block
    return block_of
