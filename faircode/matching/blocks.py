"""Blocks: neighbouring cells of continuous controls, joined until the reference has a few cases.

A group is compared with the reference block by block. Blocks are as narrow as the reference's
cases allow, and what the controls still explain within them is measured here.
"""

from typing import NamedTuple

import numpy as np

from faircode.comparing.pair_arrays import Mask
from faircode.counting.sums import WeightedSums, divide_or_zero
from faircode.values import BLANK, Codes, Floats

_FEWEST_CASES = 5  # of the reference, in each half of a block that is split


def blocks_of(start: Codes, positions: Floats, cases: Floats) -> Codes:
    """Each cell's block, or BLANK where the reference has no cases near it.

    Cells with the same `start` begin as one block. `cases` are the reference's in each cell.
    """
    block, count, has_split = start.astype(np.int64), int(start.max()) + 1, True
    while has_split:
        has_split = False
        for position in positions.T:
            total = np.bincount(block, cases, count).astype(float)
            middle = divide_or_zero(
                np.bincount(block, cases * position, count).astype(float), total
            )
            is_upper = position > middle[block]
            upper = np.bincount(block, cases * is_upper, count)
            splits = np.minimum(upper, total - upper) >= _FEWEST_CASES
            block = np.where(splits[block] & is_upper, count + splits.cumsum()[block] - 1, block)
            count += int(splits.sum())
            has_split |= bool(splits.any())
    return np.where(_is_near(block, positions, cases), block, BLANK)


def _is_near(block: Codes, positions: Floats, cases: Floats) -> Mask:
    """No farther outside the range of its block's cases than a few more of them would reach."""
    total, filled = np.bincount(block, cases).astype(float), cases > 0
    is_near = total[block] > 0
    for position in positions.T:
        low, high = np.full(len(total), position.max()), np.full(len(total), position.min())
        np.minimum.at(low, block[filled], position[filled])
        np.maximum.at(high, block[filled], position[filled])
        reach = divide_or_zero((high - low + 1) * _FEWEST_CASES, total)
        is_near &= ((low - reach)[block] <= position) & (position <= (high + reach)[block])
    return np.asarray(is_near)


class Trend(NamedTuple):
    """For each of some sets of cases: its mean position, and what a regression on that needs."""

    centre: Floats
    squares: Floats  # of positions about the centre, times each other
    products: Floats  # of those and the result

    @classmethod
    def of(cls, sums: WeightedSums, positions: Floats, sets: Codes, count: int) -> "Trend":
        """From cells, each of which belongs to one of the `sets`."""

        def added(columns: Floats) -> Floats:
            return np.column_stack([np.bincount(sets, column, count) for column in columns.T])

        whole, dimensions = sums.added(sets, count), positions.shape[1]
        centre = divide_or_zero(added(positions * sums.w[:, None]), whole.w[:, None])
        # In units of cases, so that the scale of the weights does not matter.
        scale = divide_or_zero(whole.size, whole.w)[sets]
        offsets = positions - centre[sets]
        squares = [added(offsets * (scale * sums.w * own)[:, None]) for own in offsets.T]
        residuals = scale * (sums.wy - sums.w * whole.mean[sets])
        return cls(
            centre,
            np.stack(squares, axis=1).reshape(count, dimensions, dimensions),
            added(offsets * residuals[:, None]),
        )

    def at(self, sets: Codes) -> "Trend":
        return Trend(*(values[sets] for values in self))


def leftover(ours: Trend, theirs: Trend, overall: Trend) -> Floats:
    """In each block, the gap that follows from where the two sides lie within it.

    The slope is that within both sides. Where their cases are too few or too close together to
    show it over the distance between them, it tends to the reference's `overall` slope.
    """
    offsets = ours.centre - theirs.centre
    identity = np.eye(offsets.shape[1])
    usual = np.linalg.solve(overall.squares[0] + identity, overall.products[0])
    trust = offsets**2 + 0.1
    slopes = np.linalg.solve(
        ours.squares + theirs.squares + trust[:, :, None] * identity,
        (ours.products + theirs.products + trust * usual)[:, :, None],
    )
    return np.asarray((slopes[:, :, 0] * offsets).sum(axis=1))
