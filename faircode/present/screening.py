"""An explanation that can be published: no stratum or slice in it gives a few people away."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from faircode.counts import Cell, CountTable
from faircode.explanation.controls import Controlled, ControlledGap, StratumGap
from faircode.explanation.slices import Find, SliceSearch
from faircode.explanation.whole import Screen
from faircode.margins import UNKNOWN, Counts
from faircode.measures.metrics import METRICS
from faircode.present.protection import cell_of
from faircode.present.suppression import safe_cells
from faircode.spec import AuditSpec
from faircode.values import Column


class Protecting(Screen):
    """`counts` are those that are published."""

    def __init__(self, counts: Counts, spec: AuditSpec) -> None:
        self.counts, self.spec = counts, spec
        self._shown: list[tuple[str, str, str]] = []  # an attribute's role, a group and a stratum

    def _published(self, table: CountTable) -> list[Cell]:
        return [
            cell_of(table, self.spec, attribute, name)
            for attribute in self.counts.attributes
            for name, counts in attribute.groups.items()
            if counts.rows and (name != UNKNOWN or not attribute.intersection_of)
        ]

    def finds(self, search: SliceSearch) -> list[Find]:
        table = search.table
        cells = [(find.by, int(table.places(find.by, find.codes))) for find in search.finds]
        given = self._published(table)
        hidden = {
            cell_of(table, self.spec, a, name) for a in self.counts.attributes for name in a.cover
        }
        safe = safe_cells(table, given, cells, self.spec.min_group_size) - hidden
        return [find for find, cell in zip(search.finds, cells, strict=True) if cell in safe]

    def controls(
        self, source: Controlled, gaps: list[ControlledGap], strata: list[StratumGap]
    ) -> tuple[list[ControlledGap], list[StratumGap]]:
        # Less the raw gap, one that leaves out only a few cases would tell of those.
        exposing = {(g.group, g.reference) for g in gaps if self._has_few_unmatched(g)}
        gaps = [_rounded(gap) if (gap.group, gap.reference) in exposing else gap for gap in gaps]
        strata = [gap for gap in strata if (gap.group, gap.reference) not in exposing]
        return gaps, self._safe(source, strata) if strata else []

    def _has_few_unmatched(self, gap: ControlledGap) -> bool:
        share = gap.unmatched_share or 0
        is_few = share * (gap.n_group or 0) < (1 - share) * (self.spec.min_group_size - 0.5)
        return share > 0 and is_few and not METRICS[gap.metric].needs_labels

    def _safe(self, source: Controlled, strata: Sequence[StratumGap]) -> list[StratumGap]:
        [role], key = source.by, source.table.keys["stratum"]
        ranked = sorted(strata, key=lambda gap: (not gap.is_hidden, -(gap.n_group or 0)))
        offered = dict.fromkeys(
            (role, name, gap.stratum) for gap in ranked for name in (gap.reference, gap.group)
        )
        # The other strata count as one, which keeps the test small however many there are.
        names = tuple(dict.fromkeys(stratum for *_, stratum in (*self._shown, *offered)))
        shown = Column(np.array([]), names)
        table = source.table.keyed(
            "shown", ("stratum",), Column(key.recode(map(shown.code, key.names)), names)
        )
        cells = {own: table.cell((own[0], "shown"), own[1:]) for own in (*self._shown, *offered)}
        given = [*self._published(table), *(cells[own] for own in self._shown)]
        safe = safe_cells(table, given, [cells[own] for own in offered], self.spec.min_group_size)
        self._shown += [own for own in offered if cells[own] in safe]
        return [
            gap
            for gap in strata
            if all(cells[role, name, gap.stratum] in safe for name in (gap.group, gap.reference))
        ]


def _rounded(gap: ControlledGap) -> ControlledGap:
    figures = ("value", "ci_low", "ci_high", "p_value", "p_adjusted", "unmatched_share")
    known = {name: value for name in figures if (value := getattr(gap, name)) is not None}
    return replace(gap, **{name: round(value, 3) for name, value in known.items()})
