"""Rows that add up other rows, in a table of counts or of amounts.

A row is *marked* in a column that is blank there or says Total, whether or not the column is
audited. Marks alone prove nothing, since a group may be unknown or really be called Total. So the
rows are sorted into *cells* by their other columns, and the marked rows are totals if in most
cells they add up to the others, more exactly than chance would have it.

Among counts, any other value can be a total too: `unmarked_totals` has the test for those.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from faircode.counting.engines import UNUSED, Frame, fetch, first_values, lazy, plain, row_count
from faircode.counting.numbers import ROW, Cells, numbers_among
from faircode.counting.totals import LEEWAY, NAME_OF_A_TOTAL, counted_twice, refuse_named_totals
from faircode.counting.unmarked_totals import adds_up_the_others, chance_of_equal_counts, suspects
from faircode.errors import InputError
from faircode.spec import MAX_GROUPS, AuditSpec
from faircode.values import Codes, Floats, spelling

Mask = NDArray[np.bool_]
MOST_ROWS = 250_000  # that are brought into memory
MOST_UNUSED = 50
_FIRST_ROWS = 20_000
_MOST_KEYS_TRIED = 8
_MOST_LEVELS = 4  # of ROLLUP, each of which counts everybody once more
# How seldom a match in one large cell, in all cells, or in most must be, to be no accident.
_CHANCE_OF_ONE, _CHANCE_OF_ALL, _CHANCE_OF_MOST = 0.03, 1e-3, 1e-6
_LEAST_UNDER_A_BARE_TOTAL = 5
_LEAST_CASES = 20


def may_hold_totals(spec: AuditSpec) -> bool:
    """Whether its columns are those that people add up."""
    return bool(spec.count or spec.weight or spec.task == "regression")


def unused_columns(table: Any, used: Collection[str], spec: AuditSpec) -> dict[str, Any]:
    """The other columns of a data frame in which totals may be marked, each under a role."""
    if not may_hold_totals(spec):
        return {}
    frame = lazy(table)
    if not spec.count and _is_long(frame.select(next(iter(used)))):
        return {}
    is_pandas = isinstance(table, pd.DataFrame)
    names = [
        name
        for name, dtype in frame.collect_schema().items()
        if name not in used and (can_mark_totals(dtype) or (is_pandas and dtype == nw.Object))
    ]
    return {f"{UNUSED}{place}": name for place, name in enumerate(names[:MOST_UNUSED])}


def can_mark_totals(dtype: nw.dtypes.DType) -> bool:
    return dtype.is_numeric() or dtype in (nw.String, nw.Categorical, nw.Enum, nw.Date, nw.Boolean)


def _is_long(frame: Frame) -> bool:
    return row_count(frame.head(MOST_ROWS + 1)) > MOST_ROWS


def refuse_total_rows(
    frame: Frame, spec: AuditSpec, names: Mapping[str, object], *, counts_decisions: bool = False
) -> None:
    """`names` has the user's name for each of the frame's roles, the unused ones included.

    With `counts_decisions`, a row's decision is the number of its people who were selected.
    """
    if not may_hold_totals(spec):
        _refuse_a_summed_case(frame, spec, names)
        return
    outcomes = [role for role in ("label", "decision") if role in names]
    if spec.count:
        summed = ["count", "decision"] if counts_decisions else ["count"]
    else:
        summed = outcomes if spec.task == "regression" else ["weight"]
    if spec.task == "regression":
        outcomes = []
    outcomes = [role for role in outcomes if role not in summed]
    audited = [role for role in (*spec.keys, "person", "period") if role in names]
    unused = [role for role in names if role.startswith(UNUSED)]
    results = [r for r in ("label", "decision", "score") if r in names and r not in summed]
    used = [*(results if spec.count else outcomes), *audited]
    lines = _lines(frame, summed, used, unused, are_counts=bool(spec.count))
    if lines is None or not len(lines):
        return
    table = _Table(lines, summed, outcomes, audited, unused, are_counts=bool(spec.count))
    for role in (*audited, *unused, *outcomes):
        table.check(role, str(names[role]))
    if spec.count:
        for role in (*audited, *unused):
            table.check_any_value(role, str(names[role]), results)
    elif spec.task == "regression":
        table.check_largest_row(list(spec.groups), str(names[summed[0]]))


def _refuse_a_summed_case(frame: Frame, spec: AuditSpec, names: Mapping[str, object]) -> None:
    """Below a table of cases, a spreadsheet sums scores and the numbers of classes too."""
    roles = ["label", "decision"] if spec.task == "multiclass" else ["score"]
    for role in (role for role in roles if role in names):
        if _is_long(frame.select(role)):
            return
        values = fetch(frame.select(role))[role]
        if values.dtype.kind != "f":
            codes, distinct = pd.factorize(values)
            parsed = pd.to_numeric(np.asarray(distinct, object), errors="coerce")
            values = pd.Series(np.append(parsed, np.nan)[codes], dtype=float)
        values = values[np.isfinite(values)]
        largest, others = values.max(), values.sum() - values.max()
        is_enough = (values > 0).sum() > _LEAST_CASES and values.min() >= 0
        if is_enough and abs(largest - others) <= LEEWAY * largest:
            raise InputError(
                f"{names[role]} holds {spelling(largest)}, which looks like the total of the other "
                "rows, not like a case. Delete the row of totals."
            )


def _lines(
    frame: Frame, summed: list[str], used: list[str], unused: list[str], *, are_counts: bool
) -> pd.DataFrame | None:
    """The rows. Of a long table of counts, their sums; of other long tables, nothing."""
    if not summed:
        return None
    is_long = _is_long(frame.select(summed[0]))
    if is_long and not are_counts:
        return None
    schema = frame.collect_schema()
    columns = {role: numbers_among(Cells(frame, role, role)) for role in summed}
    if not is_long:
        numbered = [ROW] if ROW in schema else []
        return fetch(frame.select(*used, *unused, *numbered, **columns))
    # Columns of many values would leave a line for each row, so only their marks are kept.
    few = [role for role in used if role.startswith(("group", "label", "decision"))]
    for role in (*used, *unused):
        columns[role] = plain(frame, role) if role in few else _only_marks(frame, role)
    return fetch(frame.select(**columns).group_by(*used, *unused).agg(nw.col(*summed).sum()))


def _only_marks(frame: Frame, role: str) -> nw.Expr:
    values = plain(frame, role)
    if frame.collect_schema()[role] not in (nw.String, nw.Categorical, nw.Enum):
        return nw.when(~values.is_null()).then(nw.lit(0))
    text = values.cast(nw.String)
    column = frame.select(text=text)
    # Among IDs only a blank is looked for, since to list them would hold them all.
    is_id = len(first_values(column.head(_FIRST_ROWS), _FIRST_ROWS)) > _FIRST_ROWS / 2
    distinct = first_values(column.head(_FIRST_ROWS) if is_id else column, MOST_ROWS)["text"]
    marks = distinct[_marks(distinct).either].dropna().tolist()
    is_mark = text.is_in(marks) | text.is_null() if marks else text.is_null()
    return nw.when(is_mark).then(text).otherwise(nw.lit("another"))


@dataclass(frozen=True)
class _Marks:
    blank: Mask
    named: Mask

    @property
    def either(self) -> Mask:
        return self.blank | self.named


def _marks(values: "pd.Series[Any]") -> _Marks:
    blank = values.isna().to_numpy()
    if values.dtype.kind in "biufM":
        return _Marks(blank, np.zeros_like(blank))
    codes, distinct = pd.factorize(values)
    texts = pd.Series(np.asarray(distinct) if values.dtype == "category" else distinct, dtype="str")
    texts = texts.str.strip().str.lower()
    # The code of a missing value, -1, takes the last entry.
    is_blank = np.append(texts.isin(["", "null"]), True)
    is_named = np.append(texts.str.contains(NAME_OF_A_TOTAL), False)
    return _Marks(is_blank[codes], is_named[codes])


class _Table:
    def __init__(
        self,
        lines: pd.DataFrame,
        summed: list[str],
        outcomes: list[str],
        audited: list[str],
        unused: list[str],
        *,
        are_counts: bool,
    ) -> None:
        self.lines, self.are_counts = lines, are_counts
        self.leeway = 0 if are_counts else LEEWAY
        self.outcomes, self.audited, self.unused = outcomes, audited, unused
        self.values = [lines[role].to_numpy(float, na_value=np.nan) for role in summed]
        self.values = [np.where(np.isfinite(values), values, 0) for values in self.values]
        self.marks = {role: _marks(lines[role]) for role in (*outcomes, *audited, *unused)}
        self._codes: dict[str, Codes] = {}

    def check(self, role: str, name: str) -> None:
        marks = self.marks[role]
        if marks.named.any():
            if self.are_counts and role in self.unused:
                refuse_named_totals(name, self._sizes(role))
            if self._are_totals(role, marks.named):
                first = spelling(self.lines[role][marks.named].iloc[0])
                raise counted_twice(name, f"rows named {first!r}{self._place(marks.named)}")
        if marks.blank.any() and self._are_totals(role, marks.blank):
            raise counted_twice(name, f"rows that are blank{self._place(marks.blank)}")

    def check_any_value(self, role: str, name: str, results: Sequence[str]) -> None:
        """A design can fix how many people have a value, but not their `results` too."""
        values = self._coded(role)
        for suspect in suspects(values, self.values[0]):
            rows = values == suspect
            for keys in self._keys_to_try(role, rows):
                cells = self._cells(list(dict.fromkeys((*results, *keys))))
                if adds_up_the_others(suspect, values, cells, self.values):
                    is_blank = self.marks[role].blank[rows].all()
                    value = spelling(self.lines[role][rows].iloc[0])
                    which = "that are blank" if is_blank else f"named {value!r}"
                    raise counted_twice(name, f"rows {which}{self._place(rows)}")

    def check_largest_row(self, groups: Sequence[str], name: str) -> None:
        """A total may have no mark at all, or stand under the name of its group."""
        for keys in ([], *([role] for role in groups)):
            cells = self._cells(keys)
            largest = self._largest(cells, np.ones(len(cells), bool))
            sums = self._compared(cells, largest, _LEAST_UNDER_A_BARE_TOTAL)
            # Without a mark, every column must match. One cell is enough, if none would by chance.
            chances = sums.chances.min(axis=0)
            is_total = sums.matches(self.leeway).all(axis=0) & (
                chances * len(chances) < _CHANCE_OF_ONE
            )
            if is_total.any():
                rows = largest & np.isin(cells, sums.cells[is_total])
                raise InputError(
                    f"The largest amount in {name}{self._place(rows)} looks like a total of "
                    "other rows, not like a case. Delete every row of totals."
                )

    def _place(self, rows: Mask) -> str:
        return f" (see row {self.lines[ROW][rows].max()})" if ROW in self.lines else ""

    def _sizes(self, role: str) -> dict[str, float]:
        sizes = pd.Series(self.values[0]).groupby(self.lines[role].to_numpy()).sum()
        return {spelling(name): size for name, size in sizes.nlargest(MAX_GROUPS).items()}

    def _are_totals(self, role: str, marked: Mask) -> bool:
        if marked.all() or not (self.are_counts or self._stand_out(marked)):
            return False
        # A total of one group is no different from another group of the same size.
        least = 1 if self.are_counts and role in self.unused else 2
        for keys in self._keys_to_try(role, marked):
            cells = self._cells(keys)
            sums = self._compared(cells, marked, least)
            if any(self._add_up(sums, times) for times in range(1, _MOST_LEVELS + 1)):
                return True
            # Among rows whose value is truly unknown, the total is the largest.
            if self._add_up(self._compared(cells, self._largest(cells, marked), 2), 1):
                return True
        return False

    def _stand_out(self, marked: Mask) -> bool:
        """Spares the search where marked amounts are like any others, as they usually are."""
        for values in map(np.abs, self.values):
            own, others = values[marked], values[~marked]
            if own.max() > others.max() or own.mean() > 1.5 * others.mean():
                return True
        return False

    def _keys_to_try(self, role: str, marked: Mask) -> list[tuple[str, ...]]:
        """Nothing says which unused columns divide the rows, and which only describe them."""

        def kept(roles: Sequence[str]) -> list[str]:
            """Less those that the marked rows add up too."""
            return [r for r in roles if r != role and not self.marks[r].either[marked].all()]

        outcomes, audited = kept(self.outcomes), kept(self.audited)
        groups = [other for other in audited if other.startswith("group")]
        dividing = [other for other in kept(self.unused) if self._repeats(other)]
        choices = [[], groups, audited, [*audited, *dividing]]
        if not self.are_counts:
            choices += ([other] for other in (*audited, *dividing)[:_MOST_KEYS_TRIED])
        choices += ([*audited, other] for other in dividing[:_MOST_KEYS_TRIED])
        return list(dict.fromkeys((*outcomes, *keys) for keys in choices))

    def _repeats(self, role: str) -> bool:
        return bool(self._coded(role).max() <= len(self.lines) / 2)

    def _coded(self, role: str) -> Codes:
        if role not in self._codes:
            self._codes[role] = pd.factorize(self.lines[role])[0] + 1
        return self._codes[role]

    def _cells(self, keys: Sequence[str]) -> Codes:
        cells: Codes = np.zeros(len(self.lines), np.int64)
        for role in keys:
            codes = self._coded(role)
            cells = pd.factorize(cells * (codes.max() + 1) + codes)[0]
        return cells

    @cached_property
    def _units(self) -> list[int]:
        """What each column's values are multiples of, or 0 where they have fractions."""
        return [
            int(np.gcd.reduce(values.astype(np.int64)))
            if np.abs(values).max() < 2**53 and (values == values.round()).all()
            else 0
            for values in self.values
        ]

    def _largest(self, cells: Codes, among: Mask) -> Mask:
        """In each cell, the one of these rows with the largest value."""
        sizes = pd.Series(np.abs(self.values).sum(axis=0)[among], np.flatnonzero(among))
        largest = np.zeros_like(among)
        largest[sizes.groupby(cells[among]).idxmax().to_numpy()] = True
        return largest

    def _compared(self, cells: Codes, marked: Mask, least: int) -> "_Sums":
        """For the cells that have marked rows, and `least` or more others."""

        def added(values: Floats | Mask) -> Floats:
            return np.bincount(cells, values).astype(float)

        filled = np.any(self.values, axis=0)
        marked_rows, other_rows = added(marked & filled), added(~marked & filled)
        is_compared = (marked_rows > 0) & (other_rows >= least)
        if not self.are_counts:
            is_compared &= 2 * marked_rows <= other_rows
        places = np.flatnonzero(is_compared)
        own = np.array([added(values * marked)[places] for values in self.values])
        others = np.array([added(values * ~marked)[places] for values in self.values])
        units = np.array(self._units, float)[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = np.abs(others) / units
            if not self.are_counts:
                chances = np.fmin(1, np.fmax(2 * LEEWAY, 2 / steps))
                return _Sums(places, own, others, np.where(others == 0, 1, chances))
            chances = chance_of_equal_counts(steps)
        # Rows of one person each say nothing, however they fall.
        chances[:, own[0] <= units[0] * marked_rows[places]] = 1
        return _Sums(places, own, others, chances)

    def _add_up(self, sums: "_Sums", times: int) -> bool:
        in_every_column = np.logical_and.reduce(sums.matches(self.leeway, times))
        if self.are_counts:
            return _is_convincing(in_every_column, sums.chances.prod(axis=0))
        if _is_convincing(in_every_column, sums.chances.min(axis=0)):
            return True
        # A row of totals may give another column's mean, or nothing. One alone must match closely.
        return any(map(_is_convincing, sums.matches(self.leeway / 100, times), sums.chances))


@dataclass(frozen=True)
class _Sums:
    """By summed column and cell: of the marked rows and the others, and how easily they match."""

    cells: Codes
    marked: Floats
    others: Floats
    chances: Floats

    def matches(self, leeway: float, times: int = 1) -> Mask:
        return np.abs(self.marked - times * self.others) <= leeway * np.abs(self.marked)


def _is_convincing(matches: Mask, chances: Floats) -> bool:
    """Whether most cells match, and so many would seldom do so by chance."""
    telling = chances < 1
    tried, found = int(telling.sum()), int(matches[telling].sum())
    if 2 * found <= tried:
        return False
    usual = chances[telling].mean()
    chance = bdtrc(found - 1, tried, usual)
    if found < tried:
        return bool(chance < _CHANCE_OF_MOST)
    return bool(usual < _CHANCE_OF_ONE or chance < _CHANCE_OF_ALL)
