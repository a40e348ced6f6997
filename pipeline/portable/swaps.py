"""Split a gap over a model's inputs, by swapping them one at a time between rows of two groups.

A row of the group is paired with a row of the reference. A walk turns the second into the first,
one input at a time, and notes how each step changes the decision. Averaged over random orders,
that is each input's Shapley value. Pairs are drawn by what the model decides for the two rows, in
the audited shares, so that the parts add up to the audited gap.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .predictor import Floats

Positions = NDArray[np.int64]
Decide = Callable[[pd.DataFrame], Floats]  # each row's chance of a positive decision
_FEWEST_PAIRS = 20  # in a stratum
_MOST_CELLS = 2_000_000  # in one call of the model


@dataclass(frozen=True)
class _Stratum:
    """Drawn pairs whose rows have one combination of decisions, and its share of all pairs."""

    group_rows: Positions
    reference_rows: Positions
    share: float


@dataclass(frozen=True)
class Swaps:
    """`rates` are the two sides' audited rates, and `sizes` their effective sizes.

    About this many `pairs` are drawn.
    """

    rates: tuple[float, float]
    sizes: tuple[float, float]
    pairs: int
    seed: int

    def parts(
        self, decide: Decide, inputs: pd.DataFrame, sides: Positions, weights: Floats
    ) -> dict[str, tuple[float, float]]:
        """Each input's part, and its variance. `sides` is 0 for the group, 1 for the reference."""
        group = np.flatnonzero((sides == 0) & (weights > 0))
        reference = np.flatnonzero((sides == 1) & (weights > 0))
        if not (len(group) and len(reference)):
            return {}
        random = np.random.default_rng(self.seed)
        chances = decide(inputs)
        strata = self._draw(group, reference, chances, weights, random)
        effects = _effects(decide, inputs, chances, strata, random)

        shares = np.array([stratum.share for stratum in strata])
        mean = shares @ [own.mean(axis=0) for own in effects]
        from_draws = np.square(shares) @ [own.var(axis=0, ddof=1) / len(own) for own in effects]
        # Neither group's own sampling can add more than the whole spread over the smaller one.
        spread = shares @ [((own - mean) ** 2).mean(axis=0) for own in effects]
        variance = from_draws + spread / min(*self.sizes, len(group), len(reference))
        return {
            str(name): (float(mean[place]), float(variance[place]))
            for place, name in enumerate(inputs.columns)
        }

    def _draw(
        self,
        group: Positions,
        reference: Positions,
        chances: Floats,
        weights: Floats,
        random: np.random.Generator,
    ) -> list[_Stratum]:
        def drawn(rows: Positions, size: int) -> Positions:
            return random.choice(rows, size, p=weights[rows] / weights[rows].sum())

        of_group = _by_decision(group, chances, weights, self.rates[0])
        of_reference = _by_decision(reference, chances, weights, self.rates[1])
        strata = []
        for (ours, our_share), (theirs, their_share) in product(of_group, of_reference):
            size = max(_FEWEST_PAIRS, round(self.pairs * our_share * their_share))
            strata.append(_Stratum(drawn(ours, size), drawn(theirs, size), our_share * their_share))
        return strata


def _by_decision(
    rows: Positions, chances: Floats, weights: Floats, rate: float
) -> list[tuple[Positions, float]]:
    """The rows that mostly get each decision, with the shares that give the audited rate."""
    high = rows[chances[rows] >= 0.5]
    low = rows[chances[rows] < 0.5]
    if not (len(high) and len(low)):
        return [(rows, 1.0)]
    rate_of_high = np.average(chances[high], weights=weights[high])
    rate_of_low = np.average(chances[low], weights=weights[low])
    share = float(np.clip((rate - rate_of_low) / (rate_of_high - rate_of_low), 0, 1))
    return [(high, share), (low, 1 - share)]


def _effects(
    decide: Decide,
    inputs: pd.DataFrame,
    chances: Floats,
    strata: list[_Stratum],
    random: np.random.Generator,
) -> list[Floats]:
    """For each stratum, a line for each pair with the effect of each input."""
    starts = np.concatenate([stratum.reference_rows for stratum in strata])
    ends = np.concatenate([stratum.group_rows for stratum in strata])
    turns = random.random((len(ends), inputs.shape[1])).argsort(axis=1)
    forwards = _walk(decide, inputs, chances, starts, ends, turns)
    # Each order is also walked in reverse, which cancels much of its luck.
    backwards = _walk(decide, inputs, chances, starts, ends, turns.max() - turns)
    sizes = [len(stratum.group_rows) for stratum in strata]
    return np.split((forwards + backwards) / 2, np.cumsum(sizes)[:-1])


def _walk(
    decide: Decide,
    inputs: pd.DataFrame,
    chances: Floats,
    starts: Positions,
    ends: Positions,
    turns: Positions,
) -> Floats:
    """The effect of each input on the way from each row in `starts` to its row in `ends`.

    `turns[pair, input]` is the step at which that input takes the value of the end row.
    """
    width = inputs.shape[1]
    codes = np.column_stack([pd.factorize(values)[0] for _, values in inputs.items()])
    # By pair and step: whether the step changes a value, and whether it is the last that does.
    changes = np.take_along_axis(codes[ends] != codes[starts], turns.argsort(axis=1), axis=1)
    arrives = changes & (changes.cumsum(axis=1) == changes.sum(axis=1, keepdims=True))

    # The chance before the first step and after each. Those of both real rows are known, so the
    # model is asked only about the made-up rows between them.
    path = np.full((len(ends), width + 1), np.nan)
    path[:, 0] = chances[starts]
    path[:, 1:][arrives] = chances[ends][arrives.any(axis=1)]
    all_pairs, all_steps = np.nonzero(changes & ~arrives)
    batch = _MOST_CELLS // width
    for first in range(0, len(all_pairs), batch):
        pairs = all_pairs[first : first + batch]
        steps = all_steps[first : first + batch]
        mixed = {}
        for place, (name, values) in enumerate(inputs.items()):
            source = np.where(turns[pairs, place] <= steps, ends[pairs], starts[pairs])
            mixed[name] = values.take(source).reset_index(drop=True)
        path[pairs, steps + 1] = decide(pd.DataFrame(mixed))

    # A step that changes no value leaves the chance as it was.
    by_step = np.diff(pd.DataFrame(path).ffill(axis=1), axis=1)
    return np.take_along_axis(by_step, turns, axis=1)
