"""From a table on any engine to each group's counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import prod
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.counting.coded import Coded, encode
from faircode.counting.groups import Grouping, crossed_name, encode_groups, intersect
from faircode.counting.queries import (
    CELL,
    Frame,
    collapse,
    fetch,
    group_columns,
    person_products,
    recoded,
    standardise,
)
from faircode.counting.score_bins import collapse_with_scores
from faircode.counting.totals import refuse_blank_totals
from faircode.counts import CELLS, UNKNOWN, AttributeCounts, Confusion, Counts, Moments
from faircode.errors import InputError
from faircode.spec import MAX_GROUPS, Plan
from faircode.values import Codes, Floats

_SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Tally:
    """Counted lines with their codes, and the counts that they add up to."""

    lines: pd.DataFrame
    coded: Coded
    counts: Counts


def tally(frame: Any, plan: Plan) -> Tally:
    rows = standardise(nw.from_native(frame).lazy(), plan)
    if not plan.count and not rows.implementation.is_pandas():
        _refuse_ids_early(rows, plan)
    if plan.score:
        lines, coded = collapse_with_scores(rows, plan)
    else:
        lines = collapse(rows, plan)
        coded = encode(lines, plan, lines["rows"].to_numpy())
    if "mass" in lines and not lines["mass"].any():
        raise InputError("Every weight is 0, which leaves nothing to audit.")
    return Tally(lines, coded, _Adder(rows, plan, lines, coded).counts())


def _refuse_ids_early(rows: Frame, plan: Plan) -> None:
    """Counting by an ID would hold every row, so look at the first rows before the full pass."""
    columns = group_columns(plan)
    sample = fetch(rows.head(_SAMPLE_ROWS).group_by(*columns).agg(rows=nw.len()))
    for column, attribute in zip(columns, plan.attributes, strict=True):
        unchosen = replace(attribute, reference=None)
        encode_groups(sample[column], unchosen, sample["rows"].to_numpy(dtype=float))


def with_reference(attribute: AttributeCounts) -> AttributeCounts:
    """Check the chosen reference, or choose the largest group."""
    compared = attribute.compared
    if attribute.reference is None:
        largest = max(compared, key=lambda name: compared[name].rows, default=None)
        return replace(attribute, reference=largest)
    if attribute.reference not in compared:
        raise InputError(
            f"groups.{attribute.name}.reference is {attribute.reference!r}, which has no audited "
            "rows. Choose a larger group."
        )
    return attribute


@dataclass(frozen=True)
class _Adder:
    rows: Frame
    plan: Plan
    lines: pd.DataFrame
    coded: Coded

    def counts(self) -> Counts:
        groupings = self.coded.groupings
        single = [self._attribute([position]) for position in range(len(groupings))]
        for attribute in single if self.plan.count else ():
            refuse_blank_totals(attribute)
        crossed, skipped = [], []
        depths = range(2, min(self.plan.intersections, len(groupings)) + 1)
        for positions in (c for d in depths for c in combinations(range(len(groupings)), d)):
            if prod(len(groupings[position].names) for position in positions) > MAX_GROUPS:
                skipped.append(crossed_name([single[position].name for position in positions]))
                continue
            table = self._attribute(positions)
            reference = crossed_name([single[position].reference or "" for position in positions])
            crossed.append(
                replace(table, reference=reference) if reference in table.compared else table
            )
        [overall] = self._confusions([], np.zeros(len(self.lines), dtype=np.int64), 1)
        return Counts(overall, (*single, *crossed), tuple(skipped))

    def _attribute(self, positions: Sequence[int]) -> AttributeCounts:
        grouping = _crossed([self.coded.groupings[position] for position in positions])
        unknown, *known = self._confusions(positions, grouping.codes + 1, len(grouping.names) + 1)
        groups = dict(zip(grouping.names, known, strict=True))
        if unknown.rows:
            groups[UNKNOWN] = unknown
        name, parts = grouping.attribute, grouping.intersection_of
        return with_reference(AttributeCounts(name, grouping.reference, groups, parts))

    def _confusions(self, positions: Sequence[int], groups: Codes, size: int) -> list[Confusion]:
        places = groups * len(CELLS) + CELL[self.coded.labels, self.coded.decisions]

        def table(column: str) -> Floats:
            sums = np.bincount(places, self.lines[column].astype(float), size * len(CELLS))
            return sums.reshape(size, len(CELLS)).astype(float)

        plain = [Confusion(**dict(zip(CELLS, row, strict=True))) for row in table("rows").tolist()]
        if "mass" not in self.lines:
            return plain
        products = table("square")[:, None] * np.eye(len(CELLS))
        if self.plan.person:
            self._add_people(products, positions)
        return [
            replace(confusion, moments=Moments(_tidy(total), tuple(map(_tidy, product))))
            for confusion, total, product in zip(plain, table("mass"), products, strict=True)
        ]

    def _add_people(self, products: Floats, positions: Sequence[int]) -> None:
        def code(column: str, codes: Codes) -> nw.Expr:
            if column not in self.lines:
                return recoded(column, {})
            known = self.lines[column].notna().to_numpy()
            values = self.lines[column][known].tolist()
            return recoded(column, dict(zip(values, codes[known].tolist(), strict=True)))

        parts = {group_columns(self.plan)[p]: self.coded.groupings[p] for p in positions}
        coded = self.rows.with_columns(
            everyone=nw.lit(0),
            label=code("label", self.coded.labels),
            decision=code("decision", self.coded.decisions),
            **{column: code(column, part.codes) for column, part in parts.items()},
        )
        keys = list(parts) or ["everyone"]
        lines, matrices = person_products(coded, keys, weighted=bool(self.plan.weight))
        found = [replace(part, codes=lines[key].to_numpy(int)) for key, part in parts.items()]
        np.add.at(products, _crossed(found).codes + 1 if found else [0] * len(lines), matrices)


def _crossed(parts: Sequence[Grouping]) -> Grouping:
    return intersect(parts) if len(parts) > 1 else parts[0]


def _tidy(sums: Floats) -> tuple[float, ...]:
    # Engines add in different orders; the digits that differ carry no information.
    return tuple(float(f"{value:.12g}") for value in sums)
