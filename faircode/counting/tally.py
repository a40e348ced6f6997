"""From a table on any engine to count tables."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from functools import cache, reduce
from itertools import combinations
from math import isqrt, prod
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
from faircode.counting.probabilities import squared_probabilities
from faircode.counting.quantiles import with_quantile_bins
from faircode.counting.queries import after, collapse, recoded, standard_columns, sum_people
from faircode.counting.score_bins import collapse_with_scores
from faircode.counts import Banded, CountTable, Dropped, People, Roles, Step
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.values import BLANK, Column

MOST_COMBINATIONS = 250_000  # of the keys of one pass, unless there are fewer rows than this

Coding = dict[Any, int]  # from the values that a column holds to their codes


class Tally:
    """Counts rows by the keys that a question needs, and passes over them only where it must.

    `main` is the table by the groups, and by score where there is one.
    """

    def __init__(self, frame: Frame, spec: AuditSpec) -> None:
        if not spec.decision and not (spec.score and spec.threshold is not None):
            raise InputError("Give the decisions, or a score and a threshold.")
        self.spec = spec = with_quantile_bins(frame, spec)
        self._columns = standard_columns(frame, spec)
        self._rows = rows = frame.select(**self._columns)
        self._codings: dict[str, Coding] = {}
        self._names: dict[str, tuple[str, ...]] = {}
        self._dropped: tuple[Dropped, ...] = ()
        if not spec.count and not is_in_memory(rows):
            refuse_early(rows, spec)
        self._centres: dict[str, float] = {}
        if spec.task == "regression":
            self._rows, self._centres, step = centred(rows)
            lines = collapse(self._rows, spec, spec.groups, step)
            coded = encode(lines, spec, lines["rows"].to_numpy())
        elif spec.score and not spec.period:
            lines, coded = collapse_with_scores(rows, spec)
        else:
            lines = collapse(
                rows, spec, [*spec.groups, *spec.control_roles, *["period"] * bool(spec.period)]
            )
            coded = encode(lines, spec, lines["rows"].to_numpy())
        if "mass" in lines and not lines["mass"].any():
            raise InputError("Every weight is 0, which leaves nothing to audit.")
        self._records = int(lines["records"].sum())
        dated = (
            {"period": encode_periods(lines["period"], lines["rows"].to_numpy(), spec.period)}
            if spec.period
            else {}
        )
        self.main = self._table(lines, _keys(coded, spec) | dated)
        self._tables = [self.main]

    def table(
        self, by: Sequence[str], only: Mapping[str, Collection[int]] | None = None
    ) -> CountTable:
        """With these keys at least. The codes that are not in `only` may be counted as one."""
        if fitting := [table for table in self._tables if table.keys.keys() >= {*by}]:
            return min(fitting, key=lambda table: len(table.mass))
        by = list(dict.fromkeys([*by, *(role for step in self._dropped for role in step.by)]))
        coarse = {role: self._coarse(role, codes) for role, codes in (only or {}).items()}
        rows = (
            self._rows.with_columns(**{r: recoded(r, c) for r, c in coarse.items()})
            if coarse
            else self._rows
        )
        table = self._table(collapse(rows, self.spec, by), {}, coarse)
        table = reduce(lambda kept, step: kept.without(step.by, step.places), self._dropped, table)
        self._tables += [] if coarse else [table]
        return table

    def fits(self, levels: Sequence[int]) -> bool:
        """Whether keys with so many values can be counted together in bounded memory."""
        return min(self._records, prod(levels)) <= MOST_COMBINATIONS

    def covering(self, roles: Sequence[str]) -> Iterator[CountTable]:
        """Tables among which any two of these keys stand together."""
        if self._records <= MOST_COMBINATIONS:
            yield self.table(roles)
            return
        blocks: list[dict[str, int]] = [{}]
        for role in roles:
            [levels] = self.table([role]).shape([role])
            if blocks[-1] and prod(blocks[-1].values()) * levels > isqrt(MOST_COMBINATIONS):
                blocks.append({})
            blocks[-1][role] = levels
        for chosen in combinations(blocks, min(2, len(blocks))):
            yield self.table([role for block in chosen for role in block])
            del self._tables[1:]

    def like(self, kept: CountTable) -> "Tally":
        """Without the rows that were taken out of the main table to give `kept`."""
        other = copy(self)
        other.main, other._tables = kept, [kept]
        other._dropped = tuple(step for step in kept.steps if isinstance(step, Dropped))
        return other

    def has(self, role: str, code: int) -> nw.Expr:
        """Picks rows from the frame that was counted, or from any with the same columns."""
        values = [value for value, own in self._codings[role].items() if own == code]
        return self._columns[role].is_in(values)

    def coded_rows(self) -> Coded:
        """In row order. The engine codes them, so that each takes a few bytes of memory."""
        codes = {role: recoded(role, self._codings[role]).cast(nw.Int16) for role in self.main.keys}
        numbers = [role for role in ("weight", "person") if role in self._columns]
        table = fetch(self._rows.with_columns(**codes).select(*codes, *numbers))
        groupings = tuple(
            Grouping(table[role].to_numpy(), self._names[role], attribute.name)
            for role, attribute in self.spec.groups.items()
        )
        coded = Coded(table["label"].to_numpy(), table["decision"].to_numpy(), groupings)
        return with_numbers(coded, table, self.spec)

    def coding(self, role: str) -> Coding:
        return self._codings[role]

    def _coarse(self, role: str, used: Collection[int]) -> Coding:
        spare = min({*range(len(used) + 1)} - {*used})
        return {
            value: code if code in used or code == BLANK else spare
            for value, code in self._codings[role].items()
        }

    def _table(
        self, lines: pd.DataFrame, coded: dict[str, Column], coarse: Mapping[str, Coding] = {}
    ) -> CountTable:
        """A column is coded on the first pass that counts it, and alike on later ones."""
        for role, factor in self.spec.factors.items():
            if role in lines and role not in self._names:
                coded[role] = encode_key(lines[role], factor, self.spec, lines["rows"].to_numpy())
        for role, key in coded.items():
            self._names[role] = key.names
            self._codings[role] = _coding(lines[role], key) if role in lines else {}

        def known(role: str) -> Column:
            if role not in lines:
                return Column(np.full(len(lines), BLANK), self._names[role])
            codes = (
                lines[role]
                if role in coarse
                else lines[role].astype(object).map(self._codings[role])
            )
            return Column(codes.fillna(BLANK).to_numpy(np.int64), self._names[role])

        @cache
        def people(by: Roles, steps: tuple[Step, ...]) -> People:
            sources = (role for step in steps if not isinstance(step, Banded) for role in step.by)
            roles, codings = {"label", "decision", *by, *sources}, self._codings | {**coarse}
            rows = self._rows.with_columns(
                **{r: recoded(r, codings[r]) for r in roles & {*codings}},
                **({} if by else squared_probabilities(self.spec)),
            )
            return sum_people(after(rows, steps), by)

        roles = [role for role in self._names if role in lines or role in ("label", "decision")]
        return CountTable(
            {role: coded.get(role) or known(role) for role in roles},
            {
                name: lines[name].to_numpy(float, na_value=0)
                for name in lines.columns
                if name not in roles
            },
            people if self.spec.person else None,
            centres=self._centres,
        )


def _keys(coded: Coded, spec: AuditSpec) -> dict[str, Column]:
    keys: dict[str, Column] = dict(zip(spec.groups, coded.groupings, strict=True))
    return keys | {
        "label": Column(coded.labels, coded.classes),
        "decision": Column(coded.decisions, coded.classes),
    }


def _coding(values: "pd.Series[Any]", key: Column) -> Coding:
    places, distinct = pd.factorize(values)
    codes = np.empty(len(distinct) + 1, np.int64)  # the last takes the blanks
    codes[places] = key.codes
    return dict(zip(distinct.tolist(), codes.tolist(), strict=False))
