"""On which people the figures at equal controls rest.

A stratum's gap gives the counts of two cells: the group's and the reference's people in that
stratum. An average over the strata rests on all their cells, so it is rounded where one is small.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from faircode.analyses.controls.gaps import AtEqualControls
from faircode.analyses.controls.strata import stratum_gaps
from faircode.analyses.stored import WITHHELD, ControlledGap, StratumGap
from faircode.count_table import Cell, CountTable, Roles, Tables, transformed
from faircode.counting.row_counter import RowCounter
from faircode.matching.strata import with_strata
from faircode.privacy.blurring import Blurring
from faircode.privacy.disclosure import Disclosure
from faircode.values import Column

_LISTED = "shown"  # the key of the strata that are listed


class _GroupInStratum(NamedTuple):
    role: str  # of the group's attribute
    group: str
    stratum: str


class ControlsPublisher:
    """For one audit. It remembers the strata that were shown, as they bear on all that follows."""

    def __init__(self, counter: RowCounter, disclosure: Disclosure) -> None:
        self._counter = counter
        self._disclosure = disclosure
        self._shown: list[_GroupInStratum] = []

    def gaps(self, controlled: AtEqualControls) -> list[ControlledGap]:
        groups = controlled.groups
        shown = [(own.group, own.stratum) for own in self._shown if (own.role,) == groups.by]
        blurring = Blurring(groups, self._disclosure.least, shown)
        return self._disclosure.coarsened(controlled.gaps(blurring), by=[blurring])

    def strata(self, controlled: AtEqualControls) -> list[StratumGap]:
        """Of a single attribute. One that is refused is still listed if the average hides it."""
        groups = controlled.groups
        # With a continuous control, a stratum is itself an average over finer cells.
        blurring = None
        if groups.grid.is_continuous:
            blurring = Blurring(groups, self._disclosure.least)
        strata = stratum_gaps(controlled, blurring)
        measured = [gap for gap in strata if gap.value is not None]
        measured.sort(key=lambda gap: (not gap.is_hidden, -(gap.n_group or 0)))
        [role] = groups.by
        # The strata of overlapping groups could be solved for the few people whom they share.
        is_listed = measured and not (
            groups.spec.groups[role].overlaps and self._disclosure.least > 1
        )
        allowed = set(self._allowed(role, measured)) if is_listed else set()

        listed = []
        for gap in strata:
            if gap in allowed:
                listed.append(gap)
            elif gap.is_hidden:
                listed += self._disclosure.verdicts([_verdict_only(gap)])
        return listed

    def _allowed(self, role: str, gaps: Sequence[StratumGap]) -> list[StratumGap]:
        sides = {
            gap: [_GroupInStratum(role, name, gap.stratum) for name in (gap.reference, gap.group)]
            for gap in gaps
        }
        offered = list(dict.fromkeys(own for both in sides.values() for own in both))
        tables = self._tables([own.stratum for own in (*self._shown, *offered)])

        def cell_of(own: _GroupInStratum) -> Cell:
            by = (own.role, _LISTED)
            return tables(by).cell(by, (own.group, own.stratum))

        allowed = self._disclosure.of_cells(
            {gap: [cell_of(own) for own in both] for gap, both in sides.items()},
            tables,
            shown=[cell_of(own) for own in self._shown],
        )
        self._shown += [own for own in offered if cell_of(own) in allowed.cells]
        return allowed.figures

    def _tables(self, strata: Sequence[str]) -> Tables:
        """With a key for these strata. All others count as one, which keeps the test small."""
        spec = self._counter.spec
        names = tuple(dict.fromkeys(strata))
        listed = Column(np.array([]), names)

        def with_listed(table: CountTable) -> CountTable:
            table = with_strata(table, spec)
            stratum = table.keys["stratum"]
            codes = stratum.recode(map(listed.code, stratum.names))
            return table.keyed(_LISTED, ("stratum",), Column(codes, names))

        stratified = transformed(self._counter.table, with_listed)

        @cache
        def tables(by: Roles) -> CountTable:
            if _LISTED not in by:
                return self._counter.table(by)
            groups = [key for key in by if key != _LISTED]
            return stratified((*groups, *spec.control_roles))

        return tables


def _verdict_only(gap: StratumGap) -> StratumGap:
    """A gap that the average hides must still be told, and still fail a gate."""
    return StratumGap(
        attribute=gap.attribute,
        group=gap.group,
        reference=gap.reference,
        metric=gap.metric,
        stratum=gap.stratum,
        is_hidden=True,
        verdict="flagged",
        note=WITHHELD,
    )
