"""How few wrong labels would be enough to erase a confirmed gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, product
from math import ceil, inf

import numpy as np

from faircode.analyses.confirmed import confirmed_gaps
from faircode.analyses.labels.rates import LABELLED_RATES, labelled_rates
from faircode.comparing.group_pairs import GroupPairs
from faircode.comparing.pair_arrays import Mask
from faircode.counts import Counts
from faircode.findings import Finding
from faircode.group_counts import CELLS, Confusion, as_confusion
from faircode.inference.intervals import Limits, highest_difference, share_limits
from faircode.measures.rates import Rate
from faircode.spec import Rules
from faircode.values import Floats

_FLIPS = (("tp", "fp"), ("fp", "tp"), ("fn", "tn"), ("tn", "fn"))
_STARTS = 4
_GRID = 4  # steps on either side
_MOST_RELABELLED = 100


@dataclass(frozen=True, kw_only=True)
class Relabelling:
    """A row of relabellings.csv: the fewest wrong `labels` that would erase a gap, of `labelled`.

    It is None where no labels could.
    """

    attribute: str
    group: str
    reference: str
    rate: str
    value: float
    labels: int | None
    labelled: int
    of_class: str | None = None


def relabellings(
    counts: Counts, rules: Rules, findings: Sequence[Finding], most: int = _MOST_RELABELLED
) -> list[Relabelling]:
    """For the first `most` confirmed gaps in a rate that needs labels."""
    found = (
        _relabelling(pairs, rate, index)
        for pairs, rate, index in confirmed_gaps(counts, rules, findings, LABELLED_RATES)
        if rate in labelled_rates(pairs.attribute, rules)
    )
    return list(islice(found, most))


def _relabelling(pairs: GroupPairs, rate: Rate, index: int) -> Relabelling:
    group, reference = pairs.pair_names(index)
    ours, theirs = pairs.sides(rate, index)
    higher, lower = as_confusion(pairs.groups[group]), as_confusion(pairs.groups[reference])
    if ours.value <= theirs.value:
        higher, lower = lower, higher
    return Relabelling(
        **pairs.subject,
        group=group,
        reference=reference,
        rate=rate.name,
        value=round(ours.value - theirs.value, 15),
        labels=fewest_relabellings(rate, higher, lower, pairs.rules.alpha),
        labelled=higher.labelled + lower.labelled,
    )


class _Flips:
    """The kinds of flipped label that move one group's rate up (`direction` 1) or down (-1).

    A flip moves an average row from one cell to another. `most` is how many of each kind there
    can be.
    """

    def __init__(self, rate: Rate, counts: Confusion, direction: int) -> None:
        self._is_event, self._is_case = rate.indicators
        rows = np.array([getattr(counts, cell) for cell in CELLS], float)
        self._weights = np.array(counts.moments.totals) if counts.moments else rows
        # 1 for a cell that moves the rate the wanted way, -1 for the other way, and else 0.
        pull = direction * (2 * self._is_event - self._is_case)
        unit = np.eye(len(CELLS))
        moves = []
        self.most: list[float] = []
        for before, after in _FLIPS:
            old, new = CELLS.index(before), CELLS.index(after)
            if pull[new] > pull[old] and rows[old]:
                moves.append((unit[new] - unit[old]) * self._weights[old] / rows[old])
                self.most.append(float(rows[old]))
        self._moves = np.reshape(moves, (-1, len(CELLS)))
        estimate = rate.estimate(counts)
        self._worth = estimate.size / (self._weights @ self._is_case) if estimate else 0

    def around(self, mix: Sequence[float], step: int) -> Floats:
        """The possible mixes on a grid around this one, each in a row."""
        offsets = range(-_GRID * step, _GRID * step + 1, step)
        axes = [
            sorted({min(max(0, flips + offset), most) for offset in offsets})
            for flips, most in zip(mix, self.most, strict=True)
        ]
        return np.array(list(product(*axes)), dtype=float)

    def limits(self, flips: Floats, alpha: float) -> Limits:
        """The rate after each row of `flips`, which has a number for each kind."""
        weights = self._weights + flips @ self._moves
        cases = np.maximum(weights @ self._is_case, 1e-9)
        values = (weights @ self._is_event / cases).clip(0, 1)
        return share_limits(values, cases * self._worth, alpha)


@lru_cache(maxsize=1024)
def fewest_relabellings(
    rate: Rate, higher: Confusion, lower: Confusion, alpha: float
) -> int | None:
    """Those, in either group, after which the gap's interval reaches 0."""
    down, up = _Flips(rate, higher, -1), _Flips(rate, lower, 1)
    most = np.array([*down.most, *up.most])

    def erases(mixes: Floats) -> Mask:
        """For each row, which is a *mix*: a number of flips of each kind."""
        of_higher, of_lower = np.split(mixes, [len(down.most)], axis=1)
        return _reaches_zero(down.limits(of_higher, alpha), up.limits(of_lower, alpha))

    if erases(np.zeros((1, len(most))))[0]:
        return 0
    # One kind of flip pays more the more there are, so every set of kinds gets a start of its own.
    ladder = np.unique(np.geomspace(1, max(1, most.sum()), 200).round())[:, None]
    growing = [np.minimum(most * kinds, ladder) for kinds in product((0, 1), repeat=len(most))]
    are_enough = erases(np.concatenate(growing)).reshape(len(growing), -1)
    starts = {
        tuple(mixes[is_enough][0].tolist())
        for mixes, is_enough in zip(growing, are_enough, strict=True)
        if is_enough.any()
    }
    best = sorted(starts, key=lambda start: (sum(start), start))[:_STARTS]
    return min((_improved(start, down, up, alpha) for start in best), default=None)


def _reaches_zero(higher: Limits, lower: Limits) -> Mask:
    return np.asarray(highest_difference(lower, higher) >= 0)


def _improved(start: Sequence[float], down: _Flips, up: _Flips, alpha: float) -> int:
    """The fewest flips on ever finer grids around the best mix so far."""
    best_down, best_up = start[: len(down.most)], start[len(down.most) :]
    reach = fewest = sum(start)
    while reach >= 1:
        step = ceil(reach / _GRID)
        downs, ups = down.around(best_down, step), up.around(best_up, step)
        # Each mix in the higher group has a row, and each in the lower one a column.
        totals = downs.sum(axis=1)[:, None] + ups.sum(axis=1)
        is_enough = _reaches_zero(down.limits(downs[:, None], alpha), up.limits(ups, alpha))
        is_better = is_enough & (totals < fewest) & (totals >= fewest - 2 * step)
        if is_better.any():
            row, column = divmod(int(np.where(is_better, totals, inf).argmin()), len(ups))
            best_down, best_up = downs[row].tolist(), ups[column].tolist()
            fewest = totals[row, column]
        elif step > 1:
            reach = step
        else:
            break
    return int(fewest)
