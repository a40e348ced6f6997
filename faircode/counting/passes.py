"""Which keys to count together, so that no pass has nearly a line for each row."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import prod

import numpy as np
import pandas as pd

from faircode.count_table import Roles
from faircode.counting.engines import Frame, fetch, first_values, row_count
from faircode.counting.limits import SAMPLE_ROWS

MOST_COMBINATIONS = 250_000  # of the keys of one pass, unless there are fewer rows than this
FEW_ROWS = 100_000  # up to which planning costs more than it can save
_LONG_RUN = 50  # rows
_LINES_A_COMBINATION = 4  # by label and decision
# In units of one key of one row: starting a pass, and bringing one key of one line into memory.
_START, _FETCH = 500_000, 5
_CACHED_LINES = 100_000  # an engine takes twice as long to group rows into so many

Plan = dict[Roles, list[Roles]]  # the keys of each pass, and the needs that it meets


def plan(rows: Frame, needs: Sequence[Roles]) -> Plan:
    """The cheapest of a few plans whose passes all stay within memory."""
    roles = _joined(needs)
    if not needs[1:] or (size := row_count(rows)) <= FEW_ROWS:
        return {roles: list(needs)} if needs else {}
    levels = _levels(rows, roles)

    def combinations(keys: Roles) -> int:
        return int(min(size, prod(levels[role] for role in keys)))

    def cost(keys: Roles, served: int) -> float:
        lines = min(size, combinations(keys) * _LINES_A_COMBINATION)
        grouping = size * (len(keys) + 2) * (1 + lines / _CACHED_LINES)
        return _START + grouping + lines * (_FETCH * len(keys) + served)

    whole = [{roles: list(needs)}] if combinations(roles) <= MOST_COMBINATIONS else []
    split = (_in_blocks(needs, levels, MOST_COMBINATIONS / 4**step) for step in range(5))
    return min([*whole, *split], key=lambda plan: sum(cost(k, len(own)) for k, own in plan.items()))


def is_quick(rows: Frame, keys: Roles) -> bool:
    """Whether one pass by these keys gives so few lines that a second could not pay."""
    few = MOST_COMBINATIONS / 4
    return row_count(rows) <= MOST_COMBINATIONS or prod(_levels(rows, keys).values()) <= few


def _joined(needs: Sequence[Roles]) -> Roles:
    return tuple(dict.fromkeys(role for need in needs for role in need))


def _levels(rows: Frame, roles: Roles) -> dict[str, int]:
    """Going by the first rows, but for a column whose long runs show that it may be sorted."""
    sample, levels = fetch(rows.select(*roles).head(SAMPLE_ROWS)), {}
    for role in roles:
        codes, values = pd.factorize(sample[role], use_na_sentinel=False)
        is_sorted = np.count_nonzero(np.diff(codes)) < len(codes) / _LONG_RUN
        levels[role] = len(first_values(rows.select(role), SAMPLE_ROWS) if is_sorted else values)
    return levels


def _in_blocks(needs: Sequence[Roles], levels: Mapping[str, int], most: float) -> Plan:
    """Keys form blocks so small that all the blocks which one need touches fit in a pass."""
    shared = set(needs[0]).intersection(*needs)
    depth = max(map(len, needs)) - len(shared)
    room = (most / prod(levels[role] for role in shared)) ** (1 / max(1, depth))
    blocks: dict[str, int] = {}
    block, filled = 0, 1
    for role in (role for role in _joined(needs) if role not in shared):
        if (filled := filled * levels[role]) > room:
            block, filled = block + 1, levels[role]
        blocks[role] = block
    touched: dict[frozenset[int], list[Roles]] = defaultdict(list)
    for need in needs:
        touched[frozenset(blocks[role] for role in need if role not in shared)].append(need)
    for own in [own for own in touched if len(own) < depth]:
        if host := next((other for other in touched if own < other), None):
            touched[host] += touched.pop(own)
    return {_joined(own): own for own in touched.values()}
