"""Round a gap at equal controls where it could be solved for the results of a few people.

Such a gap is a weighted sum of the cells' counts. Someone who knows who is in which cell knows
the weights, and with the totals and the published strata can solve for the other cells if they
are few, or if one of them outweighs the rest. The two rates are rounded before any interval,
ratio or p-value is worked out, so that none of those has the digits either.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from faircode.comparing.pair_arrays import Mask
from faircode.count_table import CountTable
from faircode.counting.sums import divide_or_zero
from faircode.matching.matches import GroupCells, Matches, Matching
from faircode.measures.rates import BASE_RATE
from faircode.privacy.rounding import round_step, to_multiple
from faircode.values import BLANK, Codes, Floats

# What is unknown of some cells is measured in bits, as is what a figure's digits tell.
_FEW_BITS = 8  # so few that the solutions could be listed by hand
_BITS_IN_A_FIGURE = 40
_FINEST_STEP = 1e-9
_OUTWEIGHS = 0.2  # one block's share of the variance of a weighted sum
_COARSEST_STEP = 0.2  # of a share, or in standard deviations; beyond it nothing is shown


class Blurring:
    """For one attribute, of which these groups' strata are `published`.

    An *entry* is one group's people in one cell of the controls. It is *secret* where it has fewer
    than `least` people. A *step* is the unit to which a figure is rounded, and 0 leaves it exact.
    """

    def __init__(
        self, entries: GroupCells, least: int, published: Iterable[tuple[str, str]] = ()
    ) -> None:
        self.entries = entries
        self.least = least
        self.grid = entries.grid
        self.spec = entries.spec
        self.is_unknown = np.ones(len(entries.group), bool)
        if not self.grid.is_continuous:
            strata, size = self.grid.table.keys["stratum"], self.grid.size
            known = [
                entries.key.code(group) * size + strata.code(stratum)
                for group, stratum in published
            ]
            own = entries.group * size + self.grid.stratum[entries.cell]
            self.is_unknown = ~np.isin(own, known)

    def blurred(self, matching: Matching, exact: Matches) -> Matches:
        """The figures to show: the exact ones, unless those would give a few people away."""
        if self.least <= 1:
            return exact
        people = self._labelled if matching.rate.measure.needs_labels else self._everyone
        is_secret = self._secrets(people)
        if not is_secret.any():
            return exact
        own = matching.own_entries
        comparisons = len(matching.group)
        has_secret = np.bincount(matching.comparison_of_entry, is_secret[own], comparisons) > 0
        # The group's own cells enter only the variance, unless there are slopes within blocks, or
        # their labels or decisions say which of them are cases.
        rate = matching.rate.measure
        enters = self.grid.is_continuous or not {*BASE_RATE.out_of} <= {*rate.out_of}
        step = self._step_for_sum(matching, people, is_secret, has_secret & enters)
        apart = self._step_for_unmatched(matching, people, exact.unmatched)
        step = np.maximum(step, apart)
        own_bits = self._bits(people, own, matching.comparison_of_entry, comparisons)
        in_variance = has_secret & (own_bits < _BITS_IN_A_FIGURE)
        error_share = in_variance * divide_or_zero(8 * self.least, matching.all_cases.rows).clip(
            max=0.25
        )
        return _rounded(matching, exact, step, error_share, self.spec.alpha)

    @cached_property
    def _everyone(self) -> Floats:
        return self._people(self.grid.table)

    @cached_property
    def _labelled(self) -> Floats:
        table = self.grid.table
        return self._people(table.labelled()) if table.is_partly_labelled else self._everyone

    def _people(self, table: CountTable) -> Floats:
        """In each entry, among these rows. Lines of unknown group are entries too."""
        by = (*self.entries.by, *self.grid.roles)
        whole = self.grid.table
        places, lines = np.unique(whole.places(by), return_index=True)
        entry_at = pd.Series(self.entries.of_line[lines], places)
        count = len(self.entries.group)
        unnamed = table.sums["alone" if table.people else "rows"]
        people = np.bincount(entry_at[table.places(by)], unnamed, count).astype(float)
        if table.people:
            named = table.people(by, table.steps)
            people += np.bincount(entry_at[table.places(by, named.codes)], named.heads[:, 0], count)
        return people

    def _secrets(self, people: Floats) -> Mask:
        """The small entries, and those from which a cell's total would give a small one."""
        is_small = (people > 0) & (people < self.least)
        spec, cell = self.spec, self.entries.cell
        if len(spec.groups) == 1 and not spec.slices:  # then nothing gives a cell's total
            return is_small
        few = np.bincount(cell, people * is_small)
        needs_cover = ((few > 0) & (few < self.least))[cell] & (people >= self.least)
        smallest = np.full(len(few), np.inf)
        np.minimum.at(smallest, cell[needs_cover], people[needs_cover])
        return np.asarray(is_small | (needs_cover & (people == smallest[cell])))

    def _bits(self, people: Floats, entries: Codes, sets: Codes, count: int) -> Floats:
        """How much is unknown of each set of entries, once its total is known."""
        bits = np.log2(1 + 2 * np.sqrt(people[entries])) * self.is_unknown[entries]
        largest = np.zeros(count)
        np.maximum.at(largest, sets, bits)
        return np.bincount(sets, bits, count) - largest

    def _step_for_sum(
        self, matching: Matching, people: Floats, is_secret: Mask, also: Mask
    ) -> Floats:
        """For where the reference has a secret cell, and for the comparisons in `also`."""
        theirs, size = matching.their_entries, self.grid.size
        cells = self.entries.cell[theirs]
        scope, block = matching.scope[cells], matching.block[cells] % matching.blocks
        at_risk = also | (np.bincount(scope, is_secret[theirs], size)[matching.stratum] > 0)

        # The reach is how far a few people in any one cell can move the weighted sum.
        weight = matching.rate.sums.w[theirs] * divide_or_zero(self.least, people[theirs]).clip(
            max=1
        )
        stake = np.zeros(matching.blocks)
        np.maximum.at(stake, block, divide_or_zero(weight, matching.in_block.w[block]))
        reach = _largest(matching, matching.share * stake[matching.block_of_piece])
        resting = self._resting_on_few(matching, people)
        reach = np.maximum.reduce(
            [reach, resting, also * divide_or_zero(1, matching.all_cases.rows)]
        )

        # Blocks that weigh alike add up to the known total, so only their differences hide any.
        other = matching.in_block.at(matching.block_of_piece)
        even = divide_or_zero(other.w, matching.total(other.w)[matching.comparison_of_piece])
        variances = (matching.share - even) ** 2 / other.size
        is_open = np.bincount(block, self.is_unknown[theirs], matching.blocks) > 0
        noise = matching.total(variances * is_open[matching.block_of_piece])
        secret_part = np.maximum(resting / 2, divide_or_zero(1.0, matching.their_cases.size)) ** 2
        bits = self._bits(people, theirs, scope, size)[matching.stratum]
        is_exposed = (bits <= _FEW_BITS) | (secret_part > _OUTWEIGHS * noise)

        # Each group's gap is a further equation. Together they may tell half of what is unknown.
        equations = max(1, len(np.unique(self.entries.group[people > 0])) - 1)
        spare_digits = np.sqrt(noise) * 2 ** (-bits / (2 * equations))
        step = np.where(is_exposed, 2 * reach, np.minimum(2 * reach, spare_digits))
        return np.where(at_risk & (step > _FINEST_STEP), step, 0)

    def _resting_on_few(self, matching: Matching, people: Floats) -> Floats:
        """The largest share of a group's cases that is set against a few people.

        Or that would be, were their labels other: a lack of matches tells of those too.
        """
        cell, size = self.entries.cell, self.grid.size
        # A cell without a block counts by itself.
        place = np.where(matching.block == BLANK, matching.blocks + np.arange(size), matching.block)
        places = matching.blocks + size
        theirs, own = matching.their_entries, matching.own_entries
        heads = np.bincount(place[cell[theirs]], people[theirs], places)[place[cell[own]]]
        weight = matching.rate.sums.w[own] * ((heads > 0) & (heads < self.least))
        weight = weight * ~self.grid.has_blank[cell[own]]  # these are set against nobody
        keys, sets = np.unique(
            matching.comparison_of_entry * places + place[cell[own]], return_inverse=True
        )
        largest = np.zeros(len(matching.group))
        np.maximum.at(largest, keys // places, np.bincount(sets, weight))
        return divide_or_zero(largest, matching.all_cases.w)

    def _step_for_unmatched(self, matching: Matching, people: Floats, unmatched: Floats) -> Floats:
        """Beside the group's total, its matched cases tell of the others. Either may be few."""
        heads, count = people[matching.own_entries], len(matching.group)

        def at_least(among: Mask) -> Floats:
            if not self.spec.person:
                return np.bincount(matching.comparison_of_entry, heads * among, count).astype(float)
            most = np.zeros(count)  # one person may be in several cells
            np.maximum.at(most, matching.comparison_of_entry, heads * among)
            return most

        inside, outside = at_least(matching.has_match), at_least(~matching.has_match)
        share = np.maximum(unmatched, divide_or_zero(outside, matching.all_cases.rows))
        step = np.where((outside > 0) & (outside < self.least), 2 * share, 0)
        if self.spec.person:  # their effective number is then the better lower bound
            inside = np.maximum(inside, matching.matched.size * matching.rate.worth[matching.group])
        return np.where((outside > 0) & (inside < self.least), np.inf, step)


def _largest(matching: Matching, of_pieces: Floats) -> Floats:
    """For each comparison."""
    largest = np.zeros(len(matching.group))
    np.maximum.at(largest, matching.comparison_of_piece, of_pieces)
    return largest


def _rounded(
    matching: Matching, exact: Matches, step: Floats, error_share: Floats, alpha: float
) -> Matches:
    """Values go to the nearest `step`, which is in standard deviations for a mean.

    Standard errors are rounded up, to half that step or to `error_share` of a raw one. Where both
    are 0, a comparison stays as it is. Intervals widen by what rounding can shift.
    """
    rate = matching.rate
    carries_error = rate.measure.carries_error
    is_shown = step <= _COARSEST_STEP
    step = step.clip(max=_COARSEST_STEP)
    deviation = np.sqrt(rate.totals.variance[matching.reference]) if carries_error else 1
    unit = round_step(step * deviation)
    values = to_multiple(exact.values, unit)
    all_rows = np.array([matching.all_cases.rows, matching.their_cases.rows])
    if exact.errors is None:
        shares = (values.clip(0, 1) * all_rows + 1) / (all_rows + 2)
        variances = shares * (1 - shares)
        errors = np.sqrt(divide_or_zero(variances, exact.sizes))
    else:
        variances, errors = np.full(all_rows.shape, deviation**2), exact.errors
    error_unit = np.maximum(
        unit / 2, round_step(error_share * np.sqrt(divide_or_zero(variances, all_rows)))
    )
    errors = to_multiple(errors + error_unit / 2, error_unit)
    sizes = all_rows if carries_error else divide_or_zero(variances, errors**2)
    rounded = Matches(
        rows=np.where(step, all_rows, exact.rows),
        values=values if carries_error else values.clip(0, 1),
        sizes=np.where(error_unit, sizes, exact.sizes) * (exact.sizes > 0) * is_shown,
        errors=errors if carries_error else None,
        unmatched=np.where(is_shown, to_multiple(exact.unmatched, round_step(step)), 1),
    )
    return rounded.widened(unit / 2, alpha)
