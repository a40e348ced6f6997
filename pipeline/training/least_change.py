"""Choose the cutoffs that change the fewest decisions, and still let the audit pass the gate.

The groups that the audit must judge are settled together, by a linear programme. A group that is
too small to judge has no say in that. It takes the largest group's cutoffs, unless it clearly
fares differently under them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import ndtr

from faircode.toolkit.basics import Floats
from faircode.toolkit.results import Bound, Rate, Targets
from pipeline.config.training_sections import Mitigation
from pipeline.training.cutoffs import (
    Mixture,
    Options,
    Scored,
    as_mixture,
    cutoffs_to_try,
    options_at,
    selection_range,
)

# Costs are in shares of all decisions changed. An error costs less than a change, so that nothing
# is changed for the sake of accuracy alone.
_COST_OF_ERROR = 0.9
# A margin is kept for as long as the chance of a pass that it adds is worth its cost. Otherwise a
# model would be turned into a coin toss where rows are few, as only that makes all rates equal.
_WORTH_OF_PASS = 0.3
# Where a pass is out of reach, a smaller gap still has this share of that worth.
_LEAST_WORTH = 0.1
_COST_OF_EXCESS = 1000.0  # of a gap beyond the limit itself
# A margin is given up in steps, between these numbers of standard deviations.
_STEPS = np.array([2.5, 2.0, 1.5, 1.0, 0.5, 0.0])
# A small group gets less, or it would follow the noise of its few rows.
_STEPS_OF_SMALL = _STEPS[2:]
# Margins depend on the rates, and so does the slope of precision. Each round starts from the last.
_ROUNDS = 3
_ANY_RATE = Mitigation(keep_selection_rate=False)

# By cell of the confusion matrix, the share of all rows that a group has in it.
Cells = Mapping[str, Floats]
# The groups on one side of a bound.
Side = tuple[str, ...]


@dataclass(frozen=True)
class Chosen:
    """`cutoffs` has the groups that get their own. `rates` are those of each of the bounds."""

    cutoffs: dict[str, Mixture]
    rates: list[tuple[float, float]]


def least_change(
    rows: Scored, names: Sequence[str], cutoff: float, targets: Targets, mitigation: Mitigation
) -> Chosen:
    """`cutoff` is the model's own. In `rows`, each group with targets follows its own code."""
    codes = {name: code for code, name in enumerate(names)}
    largest = targets.judged[0]
    is_judged = np.isin(rows.follows, [codes[name] for name in targets.judged])
    together = replace(
        rows,
        follows=np.where(is_judged, rows.follows, codes[largest]),
        covered=rows.covered & is_judged,
    )
    groups: dict[Side, Options] = {
        (name,): _options(together, codes[name], cutoff) for name in targets.judged
    }
    if mitigation.target_recall or targets.is_at_risk(targets.bounds):
        worth = _WORTH_OF_PASS * max(targets.best_chance(), _LEAST_WORTH)
        chances = _Programme(groups, cutoff, mitigation).solve(targets.bounds, _STEPS, worth)
    else:
        chances = _unchanged(groups, cutoff)
    cells = {side: _mixed(own, chances[side]) for side, own in groups.items()}
    chosen = {side[0]: as_mixture(own.cutoffs, chances[side]) for side, own in groups.items()}

    for name, bounds in targets.small.items():
        small = (name,)
        standard = _together([cells[(own,)] for own in targets.standard])
        borrowed = options_at(rows, codes[name], groups[(largest,)].cutoffs)
        if_borrowing = {small: _mixed(borrowed, chances[(largest,)]), targets.standard: standard}
        if targets.is_at_risk(bounds, [_rates(bound, if_borrowing) for bound in bounds]):
            options = _options(rows, codes[name], cutoff)
            alone = _Programme({small: options}, cutoff, _ANY_RATE, {targets.standard: standard})
            own_chances = alone.solve(bounds, _STEPS_OF_SMALL, _WORTH_OF_PASS)[small]
            chosen[name] = as_mixture(options.cutoffs, own_chances)
    return Chosen(chosen, [_rates(bound, cells) for bound in targets.bounds])


def _options(rows: Scored, code: int, cutoff: float) -> Options:
    return options_at(rows, code, np.union1d(cutoffs_to_try(rows, code), [cutoff]))


def _mixed(options: Options, chances: Floats) -> Cells:
    return {cell: shares @ chances for cell, shares in options.cells.items()}


def _unchanged(groups: Mapping[Side, Options], cutoff: float) -> dict[Side, Floats]:
    return {side: (own.cutoffs == cutoff).astype(float) for side, own in groups.items()}


def _together(groups: Sequence[Cells]) -> Cells:
    return {cell: np.sum([own[cell] for own in groups], axis=0) for cell in groups[0]}


def _sums(rate: Rate, cells: Cells) -> tuple[Floats, Floats]:
    """The rate's numerator and denominator."""
    events = np.sum([cells[cell] for cell in rate.events], axis=0)
    return events, np.sum([cells[cell] for cell in rate.out_of], axis=0)


def _rate(rate: Rate, cells: Cells) -> float:
    events, cases = _sums(rate, cells)
    return float(events / cases) if cases else 0.0


def _rates(bound: Bound, cells: Mapping[Side, Cells]) -> tuple[float, float]:
    return _rate(bound.rate, cells[bound.upper]), _rate(bound.rate, cells[bound.lower])


class _Programme:
    """The variables are the chances of each group's cutoffs, one group after the other.

    Then come the groups' rates, which keep each bound's line short. Last, each bound has its
    slacks: how much of each step of its margin is given up, and how far the gap is beyond the
    limit. A bound may also name a side that is already `settled`.
    """

    def __init__(
        self,
        groups: Mapping[Side, Options],
        cutoff: float,
        mitigation: Mitigation,
        settled: Mapping[Side, Cells] | None = None,
    ) -> None:
        self.groups = groups
        self.settled = settled or {}
        self.unchanged = _unchanged(groups, cutoff)
        self.costs = np.hstack([_costs(own, self.unchanged[side]) for side, own in groups.items()])
        selection = np.hstack([own.followers for own in groups.values()])
        positives = np.hstack([own.positives for own in groups.values()])
        recall = positives / (sum(own.positives[0] for own in groups.values()) or 1)
        rate_before = float(selection @ np.hstack(list(self.unchanged.values())))
        least_selected, most_selected = selection_range(mitigation, rate_before)
        self.overall = np.vstack([-recall, -selection, selection])
        self.overall_limits = [-(mitigation.target_recall or 0), -least_selected, most_selected]

    def solve(self, bounds: Sequence[Bound], steps: Floats, worth: float) -> dict[Side, Floats]:
        """For each group, the chance of each of its cutoffs. `worth` is that of a pass."""
        chances = self.unchanged
        for _ in range(_ROUNDS):
            cells = {side: _mixed(own, chances[side]) for side, own in self.groups.items()}
            chances = self._solve_near({**cells, **self.settled}, bounds, steps, worth)
        return chances

    def _solve_near(
        self, cells: Mapping[Side, Cells], bounds: Sequence[Bound], steps: Floats, worth: float
    ) -> dict[Side, Floats]:
        rates = list(dict.fromkeys(bound.rate for bound in bounds))
        columns = {key: column for column, key in enumerate(product(rates, self.groups))}
        count = len(columns)
        gaps = sparse.lil_array((len(bounds), count))
        limits = np.zeros(len(bounds))
        widths, prices = np.zeros((2, len(bounds), len(steps) + 1))
        for line, bound in enumerate(bounds):
            widths[line], prices[line] = _slacks(bound, _rates(bound, cells), steps, worth)
            limits[line] = bound.limit - widths[line, :-1].sum()
            for side, factor in ((bound.upper, bound.factor), (bound.lower, -1)):
                if side in self.settled:
                    limits[line] -= factor * _rate(bound.rate, cells[side])
                else:
                    gaps[line, columns[bound.rate, side]] = factor

        # Each group's chances add up to 1, and each rate is what those chances make it.
        sizes = [len(own.cutoffs) for own in self.groups.values()]
        totals = sparse.block_diag([np.ones((1, size)) for size in sizes])
        equal = sparse.vstack([totals, *(self._at_each_cutoff(rate, cells) for rate in rates)])
        is_rate = sparse.eye_array(equal.shape[0], count, k=-len(sizes))
        no_slack = sparse.coo_array((equal.shape[0], widths.size))
        slack = sparse.kron(sparse.eye_array(len(bounds)), -np.ones((1, widths.shape[1])))
        solution = linprog(
            np.hstack([self.costs, np.zeros(count), prices.ravel()]),
            A_ub=sparse.block_diag([self.overall, sparse.hstack([gaps, slack])]),
            b_ub=np.hstack([self.overall_limits, limits]),
            A_eq=sparse.hstack([equal, -is_rate, no_slack]),
            b_eq=np.hstack([np.ones(len(sizes)), np.zeros(count)]),
            bounds=[
                *[(0, 1)] * len(self.costs),
                *[(None, None)] * count,
                *[(0, width) for width in widths.ravel()],
            ],
        )
        *chances, _others = np.split(solution.x, np.cumsum(sizes))
        return dict(zip(self.groups, chances, strict=True))

    def _at_each_cutoff(self, rate: Rate, cells: Mapping[Side, Cells]) -> sparse.sparray:
        """A line for each group, with its rate at each of its cutoffs.

        The denominator of precision moves with the cutoff, so it is taken as its tangent at
        `cells`. For every other rate this is exact.
        """
        lines = []
        for side, options in self.groups.items():
            events, cases = _sums(rate, options.cells)
            now, cases_now = _rate(rate, cells[side]), float(_sums(rate, cells[side])[1])
            lines.append(now + (events - now * cases) / max(cases_now, 1e-6))
        return sparse.block_diag([line[np.newaxis] for line in lines])


def _slacks(
    bound: Bound, rates: tuple[float, float], steps: Floats, worth: float
) -> tuple[Floats, Floats]:
    """The width of each of a bound's slacks, and the cost of each unit of it.

    After the steps come the reach of the audit's interval, and then what lies beyond the limit.
    """
    margins = bound.margin(*rates, steps)
    # A gap that need not be cleared can only fail the audit, which is worth avoiding in any case.
    prices = (worth if bound.reach else _WORTH_OF_PASS) * np.diff(ndtr(steps)) / np.diff(margins)
    # No margin can ask for more than equal rates.
    possible = np.minimum(margins, bound.room(*rates))
    widths = np.hstack([-np.diff(possible), possible[-1], np.inf])
    return widths, np.hstack([prices, prices[-1], _COST_OF_EXCESS])


def _costs(options: Options, unchanged: Floats) -> Floats:
    """Of each of a group's cutoffs."""
    changed = np.abs(options.followers - options.followers @ unchanged)
    errors = options.negatives - options.positives
    # This makes one near cutoff cheaper than a draw between a far one and the model's own.
    distance = changed**2 / options.followers[0]
    return np.asarray(changed + distance + _COST_OF_ERROR * errors)
