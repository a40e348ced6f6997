"""Totals in a table of counts that only their numbers give away.

They may go by any name or code, and the rows that they add up may have been rounded, or left out
for being small. No name speaks for such a total, so the numbers must leave little doubt.
"""

import numpy as np
import pandas as pd
from scipy.special import gammaln

from faircode.values import Codes, Floats

_CHANCE = 1e-4  # so many matches must be this unlikely, if the rows were no totals
_LARGEST_SHARE = 0.75  # a total holds half of all counts, or more where rows were left out
_LEAST_LEAD = 1.5  # on average, a total's rows are so many times as large as the others


def suspects(values: Codes, counts: Floats) -> list[int]:
    """Of a column's values, those with the most people, in all or per row, if they stand out."""
    rows = np.bincount(values, counts > 0)
    people = np.bincount(values, counts)
    if np.count_nonzero(rows) < 3:
        return []
    per_row = people / np.maximum(1, rows)
    of_others = (people.sum() - people) / (rows.sum() - rows)
    stands_out = (rows > 1) & (per_row > _LEAST_LEAD * of_others)
    stands_out &= people <= _LARGEST_SHARE * people.sum()
    if not stands_out.any():
        return []
    return sorted({int(np.where(stands_out, sizes, 0).argmax()) for sizes in (people, per_row)})


def adds_up_the_others(suspect: int, values: Codes, cells: Codes, columns: list[Floats]) -> bool:
    """Whether one value's rows do so in most cells, in every column. The first has the counts."""
    counts = columns[0]
    size = int(cells.max()) + 1
    is_own = values == suspect
    is_other = ~is_own & (counts > 0)
    own = np.array([np.bincount(cells, column * is_own, size) for column in columns])
    others = np.array([np.bincount(cells, column * is_other, size) for column in columns])
    pairs = pd.unique(values[is_other] * size + cells[is_other])
    parts = np.bincount(pairs % size, minlength=size)  # how many other values each cell has

    # One other value of the same size is a pair by design, and so is a sum that keeps recurring.
    compared = np.flatnonzero((own[0] > 0) & (parts >= 2))
    compared = compared[np.unique(own[0, compared], return_index=True)[1]]
    own, others, parts = own[:, compared], others[:, compared], parts[compared]

    # Counts that are all multiples of a unit were rounded to it.
    unit = max(1, int(np.gcd.reduce(counts.astype(np.int64))))
    rounding = unit * np.floor(np.sqrt((parts + 1) / 3)) if unit > 1 else 0
    # A row that was left out is smaller than all that were kept. A whole value may be gone.
    absent = np.maximum(1, len(pd.unique(values[is_other])) - parts)
    left_out = absent * (counts[counts > 0].min() - unit)
    excess = own - others
    is_exact = (excess == 0).all(axis=0)
    is_rounded = (np.abs(excess) <= rounding).all(axis=0)
    is_short = ((excess >= -rounding) & (excess <= left_out + rounding)).all(axis=0)

    # The more leeway a match needs, the more easily it comes about by chance.
    leeway = np.select([is_exact, is_rounded], [0, 2 * rounding], left_out + 2 * rounding)
    chances = chance_of_equal_counts(others[0] / unit)
    chances = np.where(is_short, chances * (1 + leeway / unit), chances)
    is_telling = chances < 1
    return _are_too_many(chances[is_telling & is_short], int(is_telling.sum()))


def chance_of_equal_counts(steps: Floats) -> Floats:
    """The most that chance can do to make two counts equal, if one is so many `steps` of its unit.

    At worst, as many people are expected on one side as on the other, and both vary.
    """
    return np.fmin(1, 0.3 / np.sqrt(steps) + 1 / steps)


def _are_too_many(chances_of_matches: Floats, tried: int) -> bool:
    found = len(chances_of_matches)
    if found < 2 or 2 * found <= tried:
        return False
    log_of_ways = gammaln(tried + 1) - gammaln(found + 1) - gammaln(tried - found + 1)
    return bool(log_of_ways + np.log(chances_of_matches).sum() < np.log(_CHANCE))
