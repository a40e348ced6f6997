"""How much rests on the label: on those that may be wrong, and on those that are missing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, product

import numpy as np

from faircode.analyses.confirmed import confirmed_gaps
from faircode.comparing.group_pairs import GroupPairs
from faircode.counts import Counts
from faircode.findings import Finding
from faircode.group_counts import CELLS, Confusion, as_confusion
from faircode.inference.intervals import Limits, difference, share_limits
from faircode.measures.rates import (
    ACCURACY,
    FALSE_POSITIVE_RATE,
    PRECISION,
    TRUE_POSITIVE_RATE,
    Rate,
)
from faircode.spec import Rules
from faircode.values import Floats

LABELLED_RATES = (TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE, PRECISION, ACCURACY)
_FLIPS = (("tp", "fp"), ("fp", "tp"), ("fn", "tn"), ("tn", "fn"))
_STARTS, _GRID = 4, 4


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


def labelled_rates(counts: Counts) -> list[Rate]:
    """Of several classes, a wrong label need not make a wrong decision right."""
    return [rate for rate in LABELLED_RATES if not (counts.classes and rate is ACCURACY)]


def relabelling(pairs: GroupPairs, rate: Rate, index: int) -> Relabelling:
    (group, reference), (a, b) = pairs.pair_names(index), pairs.sides(rate, index)
    higher, lower = (
        as_confusion(pairs.groups[name])
        for name in ((group, reference) if a.value > b.value else (reference, group))
    )
    return Relabelling(
        **pairs.subject,
        group=group,
        reference=reference,
        rate=rate.name,
        value=round(a.value - b.value, 15),
        labels=fewest_relabellings(rate, higher, lower, pairs.rules.alpha),
        labelled=higher.labelled + lower.labelled,
    )


class _Side:
    """The flips that move one group's rate in one direction. Each is of an average row."""

    def __init__(self, rate: Rate, counts: Confusion, direction: int) -> None:
        self.event, self.counted = rate.indicators
        rows = np.array([getattr(counts, cell) for cell in CELLS], float)
        self.mass = np.array(counts.moments.totals) if counts.moments else rows
        standing = direction * (2 * self.event - self.counted)
        flips = ((CELLS.index(old), CELLS.index(new)) for old, new in _FLIPS)
        useful = [(old, new) for old, new in flips if standing[new] > standing[old] and rows[old]]
        unit = np.eye(len(CELLS))
        moves = [(unit[new] - unit[old]) * self.mass[old] / rows[old] for old, new in useful]
        self.moves, self.most = (
            np.reshape(moves, (-1, len(CELLS))),
            [rows[old] for old, _ in useful],
        )
        estimate = rate.estimate(counts)
        self.worth = estimate.size / (self.mass @ self.counted) if estimate else 0

    def limits(self, flips: Floats, alpha: float) -> Limits:
        mass = self.mass + flips @ self.moves
        cases = np.maximum(mass @ self.counted, 1e-9)
        return share_limits((mass @ self.event / cases).clip(0, 1), cases * self.worth, alpha)


@lru_cache(maxsize=1024)
def fewest_relabellings(
    rate: Rate, higher: Confusion, lower: Confusion, alpha: float
) -> int | None:
    """Those, in either group, after which the gap's interval reaches 0."""
    a, b = _Side(rate, higher, -1), _Side(rate, lower, 1)
    most = np.array([*a.most, *b.most])

    def erases(flips: Floats) -> Floats:
        ours, theirs = np.split(flips, [len(a.most)], axis=1)
        return np.asarray(difference(a.limits(ours, alpha), b.limits(theirs, alpha))[0] <= 0)

    if erases(0 * most[None])[0]:
        return 0
    # One kind of flip pays more the more there are, so every mix of kinds gets a start of its own.
    ladder = np.unique(np.geomspace(1, max(1, most.sum()), 200).round())[:, None]
    rays = (np.minimum(most * kinds, ladder) for kinds in product((0, 1), repeat=len(most)))
    starts = {tuple(ray[found][0]) for ray in rays if (found := erases(ray)).any()}
    best = sorted(starts, key=lambda start: (sum(start), start))[:_STARTS]
    return min(_improved(np.array(start), most, erases) for start in best) if best else None


def _improved(best: Floats, most: Floats, erases: Callable[[Floats], Floats]) -> int:
    """The fewest flips on ever finer grids around the best mix so far."""
    reach = best.sum()
    while reach >= 1:
        step = np.ceil(reach / _GRID)
        offsets = step * np.arange(-_GRID, _GRID + 1)
        near = (np.unique((x + offsets).clip(0, top)) for x, top in zip(best, most, strict=True))
        grid = np.stack(np.meshgrid(*near), axis=-1).reshape(-1, len(most))
        grid = grid[(grid.sum(axis=1) < best.sum()) & (grid.sum(axis=1) >= best.sum() - 2 * step)]
        if (found := erases(grid)).any():
            best = grid[found][np.argmin(grid[found].sum(axis=1))]
        else:
            reach = step * (step > 1)
    return int(best.sum())


_MOST_RELABELLED = 100


def relabellings(
    counts: Counts, rules: Rules, findings: Sequence[Finding], most: int = _MOST_RELABELLED
) -> list[Relabelling]:
    gaps = confirmed_gaps(counts, rules, findings, labelled_rates(counts))
    return [relabelling(*gap) for gap in islice(gaps, most)]
