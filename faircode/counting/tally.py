"""From a table on any engine to count tables."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, reduce
from math import prod
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.counting.amounts import centred
from faircode.counting.coded import Coded, encode, encode_key, with_numbers
from faircode.counting.dates import encode_periods
from faircode.counting.engines import Frame, fetch, is_in_memory
from faircode.counting.groups import Grouping
from faircode.counting.limits import refuse_early
from faircode.counting.passes import MOST_COMBINATIONS, is_quick, plan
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
from faircode.counts import BIN, Banded, Cell, CountTable, Dropped, People, Roles, Step, Tables
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.values import BLANK, Codes, Column

_FEW_KEYS, _FEW_NAMES = 8, 100

Coding = dict[Any, int]  # from the values that a column holds to their codes


class Tally:
    """Counts rows by the keys that a question needs, and passes over them only where it must.

    A few attributes are counted together, in one pass. Many are counted a few at a time, and
    only the margins are held.
    """

    def __init__(self, frame: Frame, spec: AuditSpec) -> None:
        if not spec.decision and not (spec.score and spec.threshold is not None):
            raise InputError("Give the decisions, or a score and a threshold.")
        self.spec = spec = with_quantile_bins(frame, spec)
        self._columns = standard_columns(frame, spec)
        self._rows = standardise(frame, spec, self._columns)
        self._codings: dict[str, Coding] = {}
        self._keys: dict[str, Column] = {}  # without their codes
        self._dropped: tuple[Dropped, ...] = ()
        self._held: dict[frozenset[str], CountTable] = {}
        self._centres: dict[str, float] = {}
        if not spec.count and not is_in_memory(self._rows):
            refuse_early(self._rows, spec)
        if spec.task == "regression":
            self._rows, self._centres, step = centred(self._rows)
            self._count_by_bin(step)
        elif spec.period:
            self._count_by_period()
        elif spec.score:
            bin_scores(self._rows, spec, self._count_by_bin)
        else:
            self.count_groups(*spec.control_roles)
        if not self.table().mass.any():
            raise InputError("Every weight is 0, which leaves nothing to audit.")
        self._records = int(self.table().sums["records"].sum())

    def _count_by_bin(self, score_bin: nw.Expr) -> Tables:
        self._rows, self._held = self._rows.with_columns(**{BIN: score_bin}), {}
        self.count_groups(BIN)
        return self.table

    def _count_by_period(self) -> None:
        """Where days would make too many lines, a first pass finds each day's period."""
        if not is_quick(self._rows, (*self.spec.groups, "period")):
            self._count(["period"])
            self._rows = joined_to_codes(self._rows, "period", days := self._codings["period"])
            self._codings["period"] = {code: code for code in (BLANK, *days.values())}
        self.count_groups("period")

    def count_groups(self, *beside: str) -> None:
        """Hold each attribute with these keys, or all together if that is the best way to their
        intersections too.
        """
        needs = [(*by, *beside) for by in self.spec.crossings] or [beside]
        if self._find((*self.spec.groups, *beside)) or len(plan(self._rows, needs)) == 1:
            self.table((*self.spec.groups, *beside))
        else:
            self.hold(needs[: len(self.spec.groups)])

    def table(
        self, by: Sequence[str] = (), only: Mapping[str, Collection[int]] | None = None
    ) -> CountTable:
        """With these keys at least. The codes that are not in `only` may be counted as one."""
        if only and self._records > MOST_COMBINATIONS:
            return self._count(by, {role: self._coarse(role, own) for role, own in only.items()})
        return self._find(by) or self._held.setdefault(frozenset(by), self._count(by))

    def tables(self, needs: Iterable[Roles]) -> Iterator[CountTable]:
        """One for each need in turn, from few passes. They are held only if one pass gives all."""
        needs = list(needs)
        passes = plan(self._rows, [by for by in dict.fromkeys(needs) if not self._find(by)])
        if len(passes) == 1:
            self.table(passes.popitem()[0])
        keys_of = {by: keys for keys, own in passes.items() for by in own}
        ready: dict[Roles, CountTable] = {}
        for by in needs:
            if by in keys_of and by not in ready:
                table = self._count(keys_of[by])
                ready |= {own: table.added_up(own) for own in passes[keys_of[by]]}
            yield ready.pop(by) if by in ready else self.table(by)

    def hold(self, needs: Iterable[Roles]) -> None:
        """Count these now, so that `table` has them at hand."""
        missing = [by for by in needs if not self._find(by)]
        self._held |= zip(map(frozenset, missing), list(self.tables(missing)), strict=True)

    def fits(self, levels: Sequence[int]) -> bool:
        """Whether keys with so many values can be counted together in bounded memory."""
        return min(self._records, prod(levels)) <= MOST_COMBINATIONS

    def without(self, cells: Iterable[Cell]) -> "Tally":
        """Less the rows in these cells."""
        places: dict[Roles, list[int]] = {}
        for by, place in sorted(cells):
            places.setdefault(by, []).append(place)
        steps = [Dropped(by, self.table(by).shape(by), tuple(own)) for by, own in places.items()]
        other, roles = copy(self), {role for by in places for role in by}
        other._dropped += tuple(steps)
        other._codings, other._keys = {**self._codings}, {**self._keys}
        other._held = {
            keys: reduce(lambda kept, step: kept.without(step.by, step.places), steps, table)
            for keys, table in self._held.items()
            if keys >= roles
        }
        return other

    def _find(self, by: Sequence[str]) -> CountTable | None:
        if exact := self._held.get(wanted := frozenset(by)):
            return exact
        fitting = (table for keys, table in self._held.items() if keys >= wanted)
        return min(fitting, key=lambda table: len(table.mass), default=None)

    def has(self, role: str, code: int) -> nw.Expr:
        """Picks rows from the frame that was counted, or from any with the same columns."""
        values = [value for value, own in self._codings[role].items() if own == code]
        return self._columns[role].is_in(values)

    def coded_rows(self) -> Coded:
        """In row order. The engine codes them, so that each takes a few bytes of memory."""
        roles = [*self.spec.groups, "label", "decision"]
        codes: dict[str, Codes] = {}
        for start in range(0, len(roles), _FEW_KEYS):  # fetching holds several copies
            some = {role: self._as_codes(role) for role in roles[start : start + _FEW_KEYS]}
            table = fetch(self._rows.with_columns(**some).select(*some))
            codes |= {role: table[role].to_numpy() for role in some}
        groupings = tuple(
            Grouping(codes[role], self._keys[role].names, attribute.name)
            for role, attribute in self.spec.groups.items()
        )
        coded = Coded(codes["label"], codes["decision"], groupings)
        numbers = [role for role in ("weight", "person") if role in self._columns]
        return (
            with_numbers(coded, fetch(self._rows.select(*numbers)), self.spec) if numbers else coded
        )

    def _as_codes(self, role: str, coding: Coding | None = None) -> nw.Expr:
        smallest = nw.Int8 if len(self._keys[role].names) < _FEW_NAMES else nw.Int16
        return recoded(role, coding or self._codings[role]).cast(smallest)

    def coding(self, role: str) -> Coding:
        return self._codings[role]

    def _coarse(self, role: str, used: Collection[int]) -> Coding:
        spare = min({*range(len(used) + 1)} - {*used})
        return {
            value: code if code in used or code == BLANK else spare
            for value, code in self._codings[role].items()
        }

    def _count(self, by: Sequence[str], coarse: Mapping[str, Coding] = {}) -> CountTable:
        rows = self._rows
        for step in self._dropped:
            used = zip(step.by, np.unravel_index(step.places, step.shape), strict=True)
            told_apart = [recoded(r, self._coarse(r, {*(own - 1).tolist()})) for r, own in used]
            rows = rows.filter(outside(step, told_apart))
        as_codes = self._for_many_texts(by) | {**coarse}
        if as_codes:
            rows = rows.with_columns(**{r: self._as_codes(r, c) for r, c in as_codes.items()})
        lines = collapse(rows, self.spec, by)
        keys = self._encode(lines)
        for role in (role for role in (*by, "label", "decision") if role not in (*keys, BIN)):
            if role in as_codes:
                codes = lines[role].to_numpy()
            elif role in lines:
                places, values = pd.factorize(lines[role])
                codes = Column(places, ()).recode(self._codings[role][v] for v in values.tolist())
            else:
                codes = np.full(len(lines), BLANK)
            keys[role] = replace(self._keys[role], codes=codes.astype(np.int64))
        sums = {n: lines[n].to_numpy(float, na_value=0) for n in lines.columns if n not in keys}
        people = self._people(coarse) if self.spec.person else None
        return CountTable(keys, sums, people, self._dropped, self._centres)

    def _for_many_texts(self, by: Sequence[str]) -> dict[str, Coding]:
        """Many keys may give nearly a line a row, which codes keep smaller than texts would."""
        schema = self._rows.collect_schema()
        texts = [role for role in by if role in self.spec.keys and schema[role] == nw.String]
        if len(texts) <= _FEW_KEYS:
            return {}
        for role in (role for role in texts if role not in self._codings):
            self._count([role])
        return {role: self._codings[role] for role in texts}

    def _encode(self, lines: pd.DataFrame) -> dict[str, Column]:
        """A column is coded on the first pass that counts it, and alike on later ones."""
        spec, rows = self.spec, lines["rows"].to_numpy()
        keys: dict[str, Column] = {}
        if not self._keys:
            coded = encode(lines, spec, rows)
            keys |= zip([r for r in spec.groups if r in lines], coded.groupings, strict=True)
            keys["label"] = Column(coded.labels, coded.classes)
            keys["decision"] = Column(coded.decisions, coded.classes)
        for role, attribute in spec.keys.items():
            if role in lines and role not in self._keys and role not in keys:
                keys[role] = encode_key(lines[role], attribute, spec, rows)
        if spec.period and "period" in lines and "period" not in self._keys:
            keys["period"] = encode_periods(lines["period"], rows, spec.period)
        for role, key in keys.items():
            self._keys[role] = replace(key, codes=np.empty(0, np.int64))
            self._codings[role] = _coding(lines[role], key) if role in lines else {}
        return keys

    def _people(self, coarse: Mapping[str, Coding]) -> Callable[[Roles, tuple[Step, ...]], People]:
        @cache
        def people(by: Roles, steps: tuple[Step, ...]) -> People:
            sources = (role for step in steps if not isinstance(step, Banded) for role in step.by)
            roles, codings = {"label", "decision", *by, *sources}, self._codings | {**coarse}
            rows = self._rows.with_columns(
                **{r: recoded(r, codings[r]) for r in roles & {*codings}},
                **({} if by else squared_probabilities(self.spec)),
            )
            return sum_people(after(rows, steps), by)

        return people


def _coding(values: "pd.Series[Any]", key: Column) -> Coding:
    places, distinct = pd.factorize(values)
    codes = np.empty(len(distinct) + 1, np.int64)  # the last takes the blanks
    codes[places] = key.codes
    return dict(zip(distinct.tolist(), codes.tolist(), strict=False))
