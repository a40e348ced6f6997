"""Turns a table of rows, on any engine, into count tables.

A *role* is the name of a column here, such as "label" or "group0". A *key* is a role that rows
are counted by, a *need* is a set of keys, and a *pass* is one query over all rows. Each value of
a key has a number, its *code*, and each combination of codes has a *place* in its table. A *step*
is a change that was made to a counted table, such as dropping some places.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from math import prod

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from faircode.count_table import (
    BIN,
    Banded,
    Cell,
    CountTable,
    Dropped,
    PersonSums,
    Roles,
    Step,
    Tables,
)
from faircode.counting import passes
from faircode.counting.codebook import Codebook, Coding
from faircode.counting.coded import CodedRows, with_numbers
from faircode.counting.engines import Frame, fetch, in_order, is_in_memory, lazy
from faircode.counting.groups import Grouping
from faircode.counting.limits import refuse_early
from faircode.counting.overlaps import as_asked, as_counted, counted_cells
from faircode.counting.person_sums import sum_people
from faircode.counting.probabilities import squared_probabilities
from faircode.counting.quantiles import with_quantile_bins
from faircode.counting.queries import collapse
from faircode.counting.ranking import Ranking, rank
from faircode.counting.recoding import after_steps, is_kept, joined_to_codes, recoded
from faircode.counting.score_bins import bin_scores
from faircode.counting.standard_columns import standard_columns, standardise
from faircode.counting.task_rows import TaskRows
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.values import BLANK

_FEW_TEXT_KEYS = 8


class RowCounter:
    """Counts rows by the keys that a question needs, and passes over them only where it must.

    A few attributes are counted together, in one pass. Many are counted a few at a time, unless
    a question needs them all, as the test of a small cell does. A table that is *held* is kept
    in memory, and answers later questions without another pass.
    """

    def __init__(self, frame: Frame, spec: AuditSpec, task_rows: TaskRows) -> None:
        is_cut = spec.score and (spec.threshold is not None or spec.shortlist)
        if not (spec.decision or is_cut):
            raise InputError("Give the decisions, or a score and a threshold, top or top_share.")
        self.spec = spec = with_quantile_bins(frame, spec)
        self.task_rows = task_rows
        self.codebook = Codebook(spec, task_rows)
        self._columns = standard_columns(frame, spec, task_rows)
        self._rows = standardise(frame, spec, task_rows, self._columns)
        self._size: passes.TableSize | None = None  # where it is known without a query
        self.ranking: Ranking | None = None  # of a shortlist
        self._held: dict[frozenset[str], CountTable] = {}
        self._dropped: tuple[Dropped, ...] = ()  # the places whose rows are left out
        self._unlabelled: tuple[Dropped, ...] = ()  # and those whose labels count as blank
        self._ignored: Roles = ()  # the outcomes that further passes do not count by
        self._is_prepared = False  # whether the task has added columns that depend on all rows
        self._centres: Mapping[str, float] = {}  # taken off amounts, so that sums keep their digits
        self._first_totals: list[float] = []  # of the rows by label and decision

        if not spec.count and not is_in_memory(self._rows):
            refuse_early(self._rows, spec, task_rows)
        self._count_first()
        if not self.table().mass.any():  # the rows' weight
            raise InputError("Every weight is 0, which leaves nothing to audit.")
        # The table's own rows. With `count`, each stands for many people.
        self._records = int(self.table().sums["records"].sum())

    def table(
        self, by: Sequence[str] = (), only: Mapping[str, Collection[int]] | None = None
    ) -> CountTable:
        """A table that has these keys at least.

        `only` lists the codes that matter under some keys. The others may be counted as one.
        """
        return as_asked(self._counted_table(as_counted(by), only), by)

    def _counted_table(
        self, by: Roles, only: Mapping[str, Collection[int]] | None = None
    ) -> CountTable:
        if only and self._records > passes.MOST_COMBINATIONS:
            coarse = {role: self.codebook.coarse(role, codes) for role, codes in only.items()}
            return self._count(by, coarse)
        table = self._find(by)
        if table is None:
            table = self._count(by)
            self._held[frozenset(by)] = table
        return table

    def tables(self, needs: Iterable[Roles]) -> Iterator[CountTable]:
        """One for each need in turn, from few passes. They are held only if one pass gives all."""
        needs = list(needs)
        return map(as_asked, self._counted_tables([as_counted(by) for by in needs]), needs)

    def _counted_tables(self, needs: Sequence[Roles]) -> Iterator[CountTable]:
        missing = [by for by in dict.fromkeys(needs) if not self._find(by)]
        plan = passes.plan(self._rows, missing, self._size)
        if len(plan) == 1:
            [keys] = plan
            self._counted_table(keys)
            yield from map(self._counted_table, needs)
            return
        pass_of = {by: keys for keys, served in plan.items() for by in served}
        ready: dict[Roles, CountTable] = {}
        for by in needs:
            if by in pass_of and by not in ready:
                table = self._count(pass_of[by])
                for served in plan[pass_of[by]]:
                    ready[served] = table.added_up(served)
            yield ready.pop(by) if by in ready else self._counted_table(by)

    def hold(self, needs: Iterable[Roles]) -> None:
        """Count these now, so that `table` has them at hand."""
        missing = [by for by in needs if not self._find(by)]
        counted = list(self._counted_tables(missing))
        for by, table in zip(missing, counted, strict=True):
            self._held[frozenset(by)] = table

    def count_groups(self, *beside: str) -> None:
        """Hold a table of each attribute with these further keys.

        That is one table of all attributes, where it is the best way to their intersections too.
        """
        together = (*self.spec.groups, *beside)
        needs = [(*by, *beside) for by in self.spec.crossings] or [beside]
        if self._find(together) or len(passes.plan(self._rows, needs, self._size)) == 1:
            self._counted_table(together)
        else:
            self.hold((role, *beside) for role in self.spec.groups)

    def fits(self, levels: Sequence[int]) -> bool:
        """Whether keys with so many values can be counted together in bounded memory."""
        return min(self._records, prod(levels)) <= passes.MOST_COMBINATIONS

    def without(self, cells: Iterable[Cell]) -> "RowCounter":
        """A counter that leaves out the rows in these cells."""
        steps = self._steps(cells)
        other = self._copy()
        other._dropped += steps
        # A held table stays of use if it has the keys by which the rows are left out.
        roles = {role for step in steps for role in step.by}
        for keys, table in self._held.items():
            if keys >= roles:
                for step in steps:
                    table = table.without(step.by, step.places)
                other._held[keys] = table
        if self._is_prepared:
            other._prepare()
        # The number of places would give away how many of those who are left out were selected.
        other._rank()
        return other

    def without_labels(self, cells: Iterable[Cell]) -> "RowCounter":
        """A counter that takes the labels of the rows in these cells for blank."""
        steps = self._steps(cells)
        other = self._copy()
        other._unlabelled += steps
        for step in steps:
            blanked = {
                column: nw.when(self._is_outside(step)).then(column)
                for column in self.task_rows.label_columns
            }
            other._rows = other._rows.with_columns(**blanked)
        if self._is_prepared:
            other._prepare()
        return other

    def ignoring(self, *outcomes: str) -> "RowCounter":
        """A counter for questions that do not depend on the label, or on the decision.

        Its passes take those for blank, and so give far fewer lines.
        """
        other = self._copy()
        other._held = dict(self._held)
        other._ignored = outcomes
        if self._size:
            other._size = replace(self._size, outcomes=self._size.outcomes - len(outcomes))
        return other

    def is_coded(self, role: str, codes: Iterable[int]) -> nw.Expr:
        """Picks rows from the frame that was counted, or from any with the same columns."""
        values = [value for code in codes for value in self.codebook.values(role, code)]
        return self._columns[role].is_in(values)

    def coded_frame(self, by: Roles, merged_by: str | None = None) -> Frame:
        """The rows that are kept, with codes under these keys and under label and decision.

        Rows that agree in those and in the column `merged_by` become one, with their `count`.
        Those are few, and come in memory.
        """
        roles = (*by, "label", "decision")
        rows = self._kept_rows()
        codes = {role: self.codebook.in_engine(role) for role in roles}
        if not merged_by:
            return rows.with_columns(**codes)
        present = [role for role in roles if role in rows.collect_schema()]
        count = nw.col("count").sum() if self.spec.count else nw.len()
        merged = rows.group_by(*present, merged_by).agg(count=count)
        return lazy(fetch(merged.with_columns(**codes)))

    def coded_rows(self) -> CodedRows:
        """Every row, in order. The engine codes them, so that each takes a few bytes of memory."""
        roles = (*self.spec.groups, "label", "decision")
        codes = {role: self.codebook.in_engine(role) for role in roles}
        numbers = [role for role in ("weight", "person") if role in self._columns]
        table = fetch(in_order(self._rows.with_columns(**codes).select(*codes, *numbers)))
        groupings = tuple(
            Grouping(table[role].to_numpy(), self.codebook.keys[role].names, attribute.name)
            for role, attribute in self.spec.groups.items()
        )
        coded = CodedRows(table["label"].to_numpy(), table["decision"].to_numpy(), groupings)
        return with_numbers(coded, table, self.spec)

    def as_counted(self, rows: CodedRows) -> CodedRows:
        """With no weight for the rows that are left out here, and no label where it is blanked."""
        for step in self._dropped:
            weight = np.ones(len(rows.labels)) if rows.weight is None else rows.weight
            rows = replace(rows, weight=weight * ~self._is_inside(rows, step))
        for step in self._unlabelled:
            rows = replace(rows, labels=np.where(self._is_inside(rows, step), BLANK, rows.labels))
        return rows

    def _count_first(self) -> None:
        """The first tables, by the keys that most of this spec's figures will need."""
        self._prepare()
        self._rank()
        if self.spec.period:
            self._count_by_period()
        elif self.spec.score:
            bin_scores(self._rows, self.spec, self._count_by_bin)
        elif not self._held:
            self.count_groups(*self.spec.control_roles)

    def _prepare(self) -> None:
        """Let the task look at all rows that are kept. If it changes them, count them afresh."""
        prepared = self.task_rows.prepare(self._kept_rows(), self.spec)
        if prepared is None:
            return
        self._is_prepared = True
        self._rows = prepared.rows
        self._centres = prepared.centres
        self.task_rows = prepared.task_rows
        self._held = {}
        self.count_groups(*self.task_rows.extra_keys)

    def _rank(self) -> None:
        """Choose a shortlist among the rows that are kept."""
        if self.spec.shortlist is None:
            return
        kept = self._kept_rows().drop("place", "candidates", "decision", strict=False)
        self.ranking = rank(kept, self.spec, self.spec.shortlist)
        self.spec = replace(self.spec, threshold=self.ranking.cutoff)
        self._rows = self.ranking.rows
        self._held = {}
        if self.codebook.keys:  # The decisions' values are learnt already, and may have changed.
            self.codebook.codings["decision"] = {0: 0, 1: 1}

    def _count_by_bin(self, score_bin: nw.Expr) -> Tables:
        self._rows = self._rows.with_columns(**{BIN: score_bin})
        self._held = {}
        self.count_groups(BIN)
        return self.table

    def _count_by_period(self) -> None:
        """Where days would make too many lines, a first pass finds each day's period."""
        if not passes.is_quick(self._rows, (*self.spec.groups, "period")):
            records = int(self._count(["period"]).sums["records"].sum())
            # After the join, even a look at the first rows would take a pass.
            levels = passes.levels_of(self._rows, tuple(self.spec.groups))
            levels["period"] = len(self.codebook.keys["period"].names)
            self._size = passes.TableSize(records, levels)
            codings = self.codebook.codings
            self._rows = joined_to_codes(self._rows, "period", codings["period"])
            # The rows now hold codes in place of days, so each stands for itself.
            codings["period"] = {code: code for code in (BLANK, *codings["period"].values())}
            self._hold_small_crossings(self._size)
        self.count_groups("period")

    def _hold_small_crossings(self, size: passes.TableSize) -> None:
        """Count each attribute in a pass that also gives some of its crossings, if that is small.

        The test of small cells then needs no pass for those.
        """
        needs = [(*by, "period") for by in self.spec.crossings]
        for keys in passes.plan(self._rows, needs, size):
            has_new_attribute = not all(self._find((role, "period")) for role in keys)
            if has_new_attribute and size.is_small(keys):
                self._counted_table(keys)

    def _copy(self) -> "RowCounter":
        """One of the same rows that holds no table yet."""
        other = copy(self)
        other.codebook = self.codebook.copy()
        other._held = {}
        other._first_totals = []
        return other

    def _steps(self, cells: Iterable[Cell]) -> tuple[Dropped, ...]:
        """One for each table that has some of these cells."""
        places_by_keys: dict[Roles, list[int]] = {}
        counted = {own for cell in cells for own in counted_cells(cell, self.codebook.keys)}
        for by, place in sorted(counted):
            places_by_keys.setdefault(by, []).append(place)
        return tuple(
            Dropped(by, self.codebook.shape(by), tuple(places))
            for by, places in places_by_keys.items()
        )

    def _kept_rows(self) -> Frame:
        rows = self._rows
        for step in self._dropped:
            rows = rows.filter(self._is_outside(step))
        return rows

    def _is_outside(self, step: Dropped) -> nw.Expr:
        """Whether a row of the frame is in none of the step's cells."""
        codes = []
        for role, places in zip(step.by, np.unravel_index(step.places, step.shape), strict=True):
            used_codes = set((places - 1).tolist())  # Place 0 is that of a blank, whose code is -1.
            codes.append(recoded(role, self.codebook.coarse(role, used_codes)))
        return is_kept(step, codes)

    def _is_inside(self, rows: CodedRows, step: Dropped) -> NDArray[np.bool_]:
        """Whether each of the coded rows is in one of the step's cells."""
        groupings = {grouping.attribute: grouping for grouping in rows.groupings}
        places = []
        for role in step.by:
            grouping = groupings[self.spec.groups[role].name]
            our_codes = map(self.codebook.keys[role].code, grouping.names)
            places.append(grouping.recode(our_codes) + 1)
        return np.isin(np.ravel_multi_index(places, step.shape), step.places)

    def _find(self, by: Sequence[str]) -> CountTable | None:
        """The held table of just these keys, or else the shortest that has them all."""
        wanted = frozenset(by)
        if wanted in self._held:
            return self._held[wanted]
        fitting = (table for keys, table in self._held.items() if keys >= wanted)
        return min(fitting, key=lambda table: len(table.mass), default=None)

    def _count(self, by: Sequence[str], coarse: Mapping[str, Coding] = {}) -> CountTable:
        """Make a pass. The keys in `coarse` are counted by those codings instead of their own."""
        rows = self._kept_rows()
        if self._ignored:
            rows = rows.drop(*self._ignored, strict=False)
        codings = {**self._codings_for_many_texts(by), **coarse}
        if codings:
            codes = {role: self.codebook.in_engine(role, own) for role, own in codings.items()}
            rows = rows.with_columns(**codes)
        lines = collapse(rows, self.spec, self.task_rows, by)

        roles = [role for role in (*by, "label", "decision") if role != BIN]
        keys = self.codebook.read(lines, roles, codings)
        sums = {
            name: lines[name].to_numpy(float, na_value=0)
            for name in lines.columns
            if name not in keys
        }
        people = self._people(coarse) if self.spec.person else None
        table = CountTable(keys, sums, people, self._dropped, self._centres)
        self._refuse_other_rows(table)
        return table

    def _refuse_other_rows(self, table: CountTable) -> None:
        """Every pass must see the same rows as the first."""
        totals = np.bincount(table.places(("label", "decision")), table.sums["records"]).tolist()
        if self._first_totals and totals != self._first_totals:
            raise InputError(
                "The table gives other rows each time it is read, as a random sample does, or a "
                "file that is being written. Save or cache it first."
            )
        self._first_totals = totals

    def _codings_for_many_texts(self, by: Sequence[str]) -> dict[str, Coding]:
        """Many keys may give nearly a line a row. Codes keep those smaller than texts would."""
        schema = self._rows.collect_schema()
        texts = [role for role in by if role in self.spec.keys and schema[role] == nw.String]
        if len(texts) <= _FEW_TEXT_KEYS:
            return {}
        for role in texts:
            if role not in self.codebook.codings:
                self._count([role])  # The codebook learns a column on its first pass.
        return {role: self.codebook.codings[role] for role in texts}

    def _people(
        self, coarse: Mapping[str, Coding]
    ) -> Callable[[Roles, tuple[Step, ...]], PersonSums]:
        """The function that a count table calls for its sums over named people."""

        @cache
        def people(by: Roles, steps: tuple[Step, ...]) -> PersonSums:
            roles = {"label", "decision", *by}
            for step in steps:
                if not isinstance(step, Banded):
                    roles.update(step.by)
            codings = {**self.codebook.codings, **coarse}
            columns = {role: recoded(role, codings[role]) for role in roles if role in codings}
            if not by:
                columns |= squared_probabilities(self.spec)
            rows = after_steps(self._rows.with_columns(**columns), steps)
            return sum_people(rows, by, self.task_rows.averaged_columns)

        return people
