"""From a table on any engine to count tables."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, reduce
from math import prod

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from faircode.count_table import BIN, Banded, Cell, CountTable, Dropped, People, Roles, Step, Tables
from faircode.counting import passes
from faircode.counting.codebook import Codebook, Coding
from faircode.counting.coded import Coded, with_numbers
from faircode.counting.engines import Frame, fetch, in_order, is_in_memory
from faircode.counting.groups import Grouping
from faircode.counting.limits import refuse_early
from faircode.counting.probabilities import squared_probabilities
from faircode.counting.quantiles import with_quantile_bins
from faircode.counting.queries import (
    after,
    collapse,
    joined_to_codes,
    outside,
    recoded,
    standard_columns,
    standardise,
    sum_people,
)
from faircode.counting.score_bins import bin_scores
from faircode.counting.task_rows import TaskRows
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.values import BLANK

_FEW_TEXT_KEYS = 8


class RowCounter:
    """Counts rows by the keys that a question needs, and passes over them only where it must.

    A few attributes are counted together, in one pass. Many are counted a few at a time, unless
    a question needs them all, as the test of a small cell does.
    """

    def __init__(self, frame: Frame, spec: AuditSpec, task_rows: TaskRows) -> None:
        if not spec.decision and not (spec.score and spec.threshold is not None):
            raise InputError("Give the decisions, or a score and a threshold.")
        self.spec = spec = with_quantile_bins(frame, spec)
        self.task_rows = task_rows
        self._columns = standard_columns(frame, spec, task_rows)
        self._rows = standardise(frame, spec, task_rows, self._columns)
        self.codebook = Codebook(spec, task_rows)
        self._totals: list[float] = []  # of the rows by label and decision
        self._dropped: tuple[Dropped, ...] = ()
        self._unlabelled: tuple[Dropped, ...] = ()  # the rows whose labels are taken for blank
        self._held: dict[frozenset[str], CountTable] = {}
        self._centres: Mapping[str, float] = {}
        self._is_prepared = False
        if not spec.count and not is_in_memory(self._rows):
            refuse_early(self._rows, spec, task_rows)
        self._prepare()
        if spec.period:
            self._count_by_period()
        elif spec.score:
            bin_scores(self._rows, spec, self._count_by_bin)
        elif not self._is_prepared:
            self.count_groups(*spec.control_roles)
        if not self.table().mass.any():
            raise InputError("Every weight is 0, which leaves nothing to audit.")
        self._records = int(self.table().sums["records"].sum())

    def _prepare(self) -> None:
        prepared = self.task_rows.prepare(self._kept_rows(), self.spec)
        if prepared is None:
            return
        self._rows, self._centres = prepared.rows, prepared.centres
        self.task_rows = prepared.task_rows
        self._is_prepared = True
        self._held = {}
        self.count_groups(*self.task_rows.extra_keys)

    def _count_by_bin(self, score_bin: nw.Expr) -> Tables:
        self._rows, self._held = self._rows.with_columns(**{BIN: score_bin}), {}
        self.count_groups(BIN)
        return self.table

    def _count_by_period(self) -> None:
        """Where days would make too many lines, a first pass finds each day's period."""
        if not passes.is_quick(self._rows, (*self.spec.groups, "period")):
            self._count(["period"])
            codings = self.codebook.codings
            self._rows = joined_to_codes(self._rows, "period", codings["period"])
            codings["period"] = {code: code for code in (BLANK, *codings["period"].values())}
        self.count_groups("period")

    def count_groups(self, *beside: str) -> None:
        """Hold each attribute with these keys, or all together if that is the best way to their
        intersections too.
        """
        needs = [(*by, *beside) for by in self.spec.crossings] or [beside]
        if self._find((*self.spec.groups, *beside)) or len(passes.plan(self._rows, needs)) == 1:
            self.table((*self.spec.groups, *beside))
        else:
            self.hold(needs[: len(self.spec.groups)])

    def table(
        self, by: Sequence[str] = (), only: Mapping[str, Collection[int]] | None = None
    ) -> CountTable:
        """With these keys at least. The codes that are not in `only` may be counted as one."""
        if only and self._records > passes.MOST_COMBINATIONS:
            return self._count(
                by, {role: self.codebook.coarse(role, own) for role, own in only.items()}
            )
        return self._find(by) or self._held.setdefault(frozenset(by), self._count(by))

    def tables(self, needs: Iterable[Roles]) -> Iterator[CountTable]:
        """One for each need in turn, from few passes. They are held only if one pass gives all."""
        needs = list(needs)
        plan = passes.plan(self._rows, [by for by in dict.fromkeys(needs) if not self._find(by)])
        if len(plan) == 1:
            self.table(plan.popitem()[0])
        keys_of = {by: keys for keys, own in plan.items() for by in own}
        ready: dict[Roles, CountTable] = {}
        for by in needs:
            if by in keys_of and by not in ready:
                table = self._count(keys_of[by])
                ready |= {own: table.added_up(own) for own in plan[keys_of[by]]}
            yield ready.pop(by) if by in ready else self.table(by)

    def hold(self, needs: Iterable[Roles]) -> None:
        """Count these now, so that `table` has them at hand."""
        missing = [by for by in needs if not self._find(by)]
        self._held |= zip(map(frozenset, missing), list(self.tables(missing)), strict=True)

    def fits(self, levels: Sequence[int]) -> bool:
        """Whether keys with so many values can be counted together in bounded memory."""
        return min(self._records, prod(levels)) <= passes.MOST_COMBINATIONS

    def without(self, cells: Iterable[Cell]) -> "RowCounter":
        """Less the rows in these cells."""
        steps, other = self._steps(cells), self._copy()
        other._dropped += steps
        roles = {role for step in steps for role in step.by}
        other._held = {
            keys: reduce(lambda kept, step: kept.without(step.by, step.places), steps, table)
            for keys, table in self._held.items()
            if keys >= roles
        }
        if self._is_prepared:
            other._prepare()
        return other

    def without_labels(self, cells: Iterable[Cell]) -> "RowCounter":
        """With the labels of the rows in these cells taken for blank."""
        steps, other = self._steps(cells), self._copy()
        other._unlabelled += steps
        other._held = {}
        columns = self.task_rows.label_columns
        for step in steps:
            kept = {column: nw.when(self._outside(step)).then(column) for column in columns}
            other._rows = other._rows.with_columns(**kept)
        if self._is_prepared:
            other._prepare()
        return other

    def _copy(self) -> "RowCounter":
        other = copy(self)
        other.codebook, other._totals = self.codebook.copy(), []
        return other

    def _steps(self, cells: Iterable[Cell]) -> tuple[Dropped, ...]:
        places: dict[Roles, list[int]] = {}
        for by, place in sorted(cells):
            places.setdefault(by, []).append(place)
        return tuple(Dropped(by, self.codebook.shape(by), tuple(own)) for by, own in places.items())

    def _outside(self, step: Dropped) -> nw.Expr:
        used = zip(step.by, np.unravel_index(step.places, step.shape), strict=True)
        told_apart = [recoded(r, self.codebook.coarse(r, {*(own - 1).tolist()})) for r, own in used]
        return outside(step, told_apart)

    def _kept_rows(self) -> Frame:
        return reduce(
            lambda rows, step: rows.filter(self._outside(step)), self._dropped, self._rows
        )

    def as_counted(self, rows: Coded) -> Coded:
        """With no weight for the rows that are left out here, and no label where it is blanked."""
        for step in self._dropped:
            weight = np.ones(len(rows.labels)) if rows.weight is None else rows.weight
            rows = replace(rows, weight=weight * ~self._is_inside(rows, step))
        for step in self._unlabelled:
            rows = replace(rows, labels=np.where(self._is_inside(rows, step), BLANK, rows.labels))
        return rows

    def _is_inside(self, rows: Coded, step: Dropped) -> NDArray[np.bool_]:
        groupings = {grouping.attribute: grouping for grouping in rows.groupings}
        codes = []
        for role in step.by:
            grouping = groupings[self.spec.groups[role].name]
            codes.append(grouping.recode(map(self.codebook.keys[role].code, grouping.names)) + 1)
        return np.isin(np.ravel_multi_index(codes, step.shape), step.places)

    def _find(self, by: Sequence[str]) -> CountTable | None:
        if exact := self._held.get(wanted := frozenset(by)):
            return exact
        fitting = (table for keys, table in self._held.items() if keys >= wanted)
        return min(fitting, key=lambda table: len(table.mass), default=None)

    def has(self, role: str, code: int) -> nw.Expr:
        """Picks rows from the frame that was counted, or from any with the same columns."""
        return self._columns[role].is_in(self.codebook.values(role, code))

    def coded_rows(self) -> Coded:
        """In row order. The engine codes them, so that each takes a few bytes of memory."""
        roles = (*self.spec.groups, "label", "decision")
        codes = {role: self.codebook.in_engine(role) for role in roles}
        numbers = [role for role in ("weight", "person") if role in self._columns]
        table = fetch(in_order(self._rows.with_columns(**codes).select(*codes, *numbers)))
        groupings = tuple(
            Grouping(table[role].to_numpy(), self.codebook.keys[role].names, attribute.name)
            for role, attribute in self.spec.groups.items()
        )
        coded = Coded(table["label"].to_numpy(), table["decision"].to_numpy(), groupings)
        return with_numbers(coded, table, self.spec)

    def _count(self, by: Sequence[str], coarse: Mapping[str, Coding] = {}) -> CountTable:
        rows = self._kept_rows()
        as_codes = self._for_many_texts(by) | {**coarse}
        if as_codes:
            rows = rows.with_columns(
                **{r: self.codebook.in_engine(r, c) for r, c in as_codes.items()}
            )
        lines = collapse(rows, self.spec, self.task_rows, by)
        roles = [role for role in (*by, "label", "decision") if role != BIN]
        keys = self.codebook.read(lines, roles, as_codes)
        sums = {n: lines[n].to_numpy(float, na_value=0) for n in lines.columns if n not in keys}
        people = self._people(coarse) if self.spec.person else None
        return self._as_before(CountTable(keys, sums, people, self._dropped, self._centres))

    def _as_before(self, table: CountTable) -> CountTable:
        totals = np.bincount(table.places(("label", "decision")), table.sums["records"]).tolist()
        if totals != (self._totals or totals):
            raise InputError(
                "The table gives other rows each time it is read, as a random sample does, or a "
                "file that is being written. Save or cache it first."
            )
        self._totals = totals
        return table

    def _for_many_texts(self, by: Sequence[str]) -> dict[str, Coding]:
        """Many keys may give nearly a line a row, which codes keep smaller than texts would."""
        schema = self._rows.collect_schema()
        texts = [role for role in by if role in self.spec.keys and schema[role] == nw.String]
        if len(texts) <= _FEW_TEXT_KEYS:
            return {}
        for role in (role for role in texts if role not in self.codebook.codings):
            self._count([role])
        return {role: self.codebook.codings[role] for role in texts}

    def _people(self, coarse: Mapping[str, Coding]) -> Callable[[Roles, tuple[Step, ...]], People]:
        @cache
        def people(by: Roles, steps: tuple[Step, ...]) -> People:
            sources = (role for step in steps if not isinstance(step, Banded) for role in step.by)
            roles, codings = (
                {"label", "decision", *by, *sources},
                self.codebook.codings | {**coarse},
            )
            rows = self._rows.with_columns(
                **{r: recoded(r, codings[r]) for r in roles & {*codings}},
                **({} if by else squared_probabilities(self.spec)),
            )
            return sum_people(after(rows, steps), by, self.task_rows.averaged_columns)

        return people
