"""Split a gap over a model's inputs, by swapping them one at a time between rows of two groups.

Averaged over random orders, each input's effect is its Shapley value. Pairs are drawn by what the
model decides for the two rows, in the audited shares, so that the parts add up to the audited gap.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .predictor import Floats

Rows = NDArray[np.int64]
Decide = Callable[[pd.DataFrame], Floats]  # each row's chance of a positive decision
_FEWEST_PAIRS = 20
_MOST_CELLS = 2_000_000  # in one call of the model


@dataclass(frozen=True)
class Swaps:
    """`rates` are the two sides' audited rates, and `sizes` their effective sizes."""

    rates: tuple[float, float]
    sizes: tuple[float, float]
    pairs: int
    seed: int

    def parts(
        self, decide: Decide, inputs: pd.DataFrame, sides: Rows, weights: Floats
    ) -> dict[str, tuple[float, float]]:
        """Each input's part, and its variance. `sides` is 0 for the group, 1 for the reference."""
        members = [np.flatnonzero((sides == side) & (weights > 0)) for side in (0, 1)]
        if not all(map(len, members)):
            return {}
        random, own = np.random.default_rng(self.seed), decide(inputs)
        kinds = (
            _kinds(rows, own, weights, rate) for rows, rate in zip(members, self.rates, strict=True)
        )
        shares, drawn = [], []
        for (ours, p), (theirs, q) in product(*kinds):
            pairs = max(_FEWEST_PAIRS, round(self.pairs * p * q))
            shares.append(p * q)
            drawn.append(
                [random.choice(r, pairs, p=weights[r] / weights[r].sum()) for r in (ours, theirs)]
            )
        a, b = np.concatenate(drawn, axis=1)
        turns = random.random((len(a), inputs.shape[1])).argsort(axis=1)
        # Each order is also walked backwards, which cancels much of its luck.
        effects = sum(_walk(decide, inputs, own, a, b, t) for t in (turns, turns.max() - turns)) / 2
        by_kind = np.split(effects, np.cumsum([len(pairs[0]) for pairs in drawn])[:-1])
        mean = np.array(shares) @ [found.mean(axis=0) for found in by_kind]
        draws = np.square(shares) @ [found.var(axis=0, ddof=1) / len(found) for found in by_kind]
        # Neither group's own sampling can add more than the whole spread over the smaller one.
        spread = np.array(shares) @ [((found - mean) ** 2).mean(axis=0) for found in by_kind]
        variance = draws + spread / min(*self.sizes, *map(len, members))
        return dict(
            zip(map(str, inputs), zip(mean.tolist(), variance.tolist(), strict=True), strict=True)
        )


def _kinds(rows: Rows, own: Floats, weights: Floats, rate: float) -> list[tuple[Rows, float]]:
    """The rows that mostly get each decision, with the shares that give the audited rate."""
    high, low = rows[own[rows] >= 0.5], rows[own[rows] < 0.5]
    if not (len(high) and len(low)):
        return [(rows, 1.0)]
    top, bottom = (np.average(own[kind], weights=weights[kind]) for kind in (high, low))
    share = float(np.clip((rate - bottom) / (top - bottom), 0, 1))
    return [(high, share), (low, 1 - share)]


def _walk(decide: Decide, inputs: pd.DataFrame, own: Floats, a: Rows, b: Rows, turns: Any) -> Any:
    """From row b to row a, where each input changes at its turn: the effect of each change."""
    width = inputs.shape[1]
    codes = np.column_stack([pd.factorize(values)[0] for _, values in inputs.items()])
    changes = np.take_along_axis(codes[a] != codes[b], turns.argsort(axis=1), axis=1)
    path = np.full((len(a), width + 1), np.nan)
    path[:, 0] = own[b]
    # The model is asked only about new rows: the last change arrives at row a.
    arrives = changes & (changes.cumsum(axis=1) == changes.sum(axis=1, keepdims=True))
    path[:, 1:][arrives] = own[a][arrives.any(axis=1)]
    pairs, steps = np.nonzero(changes & ~arrives)
    for start in range(0, len(pairs), batch := _MOST_CELLS // width):
        pair, step = pairs[start : start + batch], steps[start : start + batch]
        mixed = {
            name: values.take(np.where(turns[pair, place] <= step, a[pair], b[pair])).reset_index(
                drop=True
            )
            for place, (name, values) in enumerate(inputs.items())
        }
        path[pair, step + 1] = decide(pd.DataFrame(mixed))
    return np.take_along_axis(np.diff(pd.DataFrame(path).ffill(axis=1), axis=1), turns, axis=1)
