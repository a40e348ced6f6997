"""An explanation that can be published: no stratum or slice in it gives a few people away."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from faircode.analyses.controls.gaps import Controlled
from faircode.analyses.explanation import Screen
from faircode.analyses.slices.search import Find, SliceSearch
from faircode.analyses.stored import WITHHELD, ControlledGap, StratumGap
from faircode.count_table import Cell, CountTable, Roles, changed
from faircode.counting.row_counter import RowCounter
from faircode.counts import UNKNOWN, Counts
from faircode.matching.strata import with_strata
from faircode.privacy.blurring import Blurring
from faircode.privacy.groups import cell_of
from faircode.privacy.suppression import safe_cells
from faircode.values import Column


class Protecting(Screen):
    """`counts` are those that are published, and the margins of `counter`."""

    def __init__(self, counter: RowCounter, counts: Counts) -> None:
        self.tables, self.counts, self.spec = counter.table, counts, counter.spec
        self._shown: list[tuple[str, str, str]] = []  # an attribute's role, a group and a stratum

    @cached_property
    def _published(self) -> list[Cell]:
        return [
            cell_of(self.tables, self.spec, attribute, name)
            for attribute in self.counts.attributes
            if not attribute.information
            for name, counts in attribute.groups.items()
            if counts.rows and (name != UNKNOWN or not attribute.intersection_of)
        ]

    def finds(self, search: SliceSearch) -> list[Find]:
        cells = [(find.by, int(search.table.places(find.by, find.codes))) for find in search.finds]
        hidden = {
            cell_of(self.tables, self.spec, a, name)
            for a in self.counts.attributes
            for name in a.cover
        }
        safe = safe_cells(search.table_with, self._published, cells, self.spec.min_group_size)
        safe -= hidden
        return [find for find, cell in zip(search.finds, cells, strict=True) if cell in safe]

    def strata(self, source: Controlled) -> list[StratumGap]:
        blur = Blurring(source, ()) if source.grid.is_continuous else None
        strata = list(source.strata(blur))
        ranked = sorted(strata, key=lambda gap: (not gap.is_hidden, -(gap.n_group or 0)))
        safe = self._safe(source, [gap for gap in ranked if gap.value is not None])
        return [
            gap if gap in safe else _verdict_only(gap)
            for gap in strata
            if gap in safe or gap.is_hidden
        ]

    def gaps(self, source: Controlled) -> list[ControlledGap]:
        shown = [(group, stratum) for role, group, stratum in self._shown if (role,) == source.by]
        return source.gaps(Blurring(source, shown))

    def _safe(self, source: Controlled, ranked: Sequence[StratumGap]) -> set[StratumGap]:
        if not ranked:
            return set()
        [role] = source.by
        offered = dict.fromkeys(
            (role, name, gap.stratum) for gap in ranked for name in (gap.reference, gap.group)
        )
        # The other strata count as one, which keeps the test small however many there are.
        names = tuple(dict.fromkeys(stratum for *_, stratum in (*self._shown, *offered)))
        shown = Column(np.array([]), names)

        def with_shown(table: CountTable) -> CountTable:
            key = (table := with_strata(table, self.spec)).keys["stratum"]
            codes = key.recode(map(shown.code, key.names))
            return table.keyed("shown", ("stratum",), Column(codes, names))

        stratified = changed(self.tables, with_shown)

        @cache
        def tables(by: Roles) -> CountTable:
            groups = tuple(key for key in by if key != "shown")
            return (
                self.tables(by) if groups == by else stratified((*groups, *self.spec.control_roles))
            )

        cells = {
            own: tables(by := (own[0], "shown")).cell(by, own[1:])
            for own in (*self._shown, *offered)
        }
        given = [*self._published, *(cells[own] for own in self._shown)]
        safe = safe_cells(tables, given, [cells[own] for own in offered], self.spec.min_group_size)
        self._shown += [own for own in offered if cells[own] in safe]
        return {
            gap
            for gap in ranked
            if all(cells[role, name, gap.stratum] in safe for name in (gap.group, gap.reference))
        }


def _verdict_only(gap: StratumGap) -> StratumGap:
    """A gap that the average hides must still be told, and still fail a gate."""
    subjects = {key: getattr(gap, key) for key in ("attribute", "group", "reference", "metric")}
    return StratumGap(
        **subjects, stratum=gap.stratum, is_hidden=True, verdict="flagged", note=WITHHELD
    )
