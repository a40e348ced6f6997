"""Search rows that are in memory for totals, one column at a time.

A row that adds up other rows would count their people twice. A *mark* is a value that such a row
might have, such as a blank or the word Total. Marks alone prove nothing, since a group may be
unknown or really be called Total. So the rows are sorted into cells by their other columns, in each
way that a table might have been totalled, and `total_sums` judges whether the marked rows add up
the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from faircode.counting.numbers import ROW
from faircode.counting.total_marks import Mask, find_marks
from faircode.counting.total_sums import SummedColumns
from faircode.counting.totals import counted_twice, refuse_named_totals
from faircode.counting.unmarked_totals import adds_up_the_others, suspects
from faircode.errors import InputError
from faircode.spec import MAX_GROUPS
from faircode.values import Codes, spelling

_MOST_KEYS_TRIED = 8
_MOST_LEVELS = 4  # SQL's ROLLUP counts everybody once more at each level


@dataclass(frozen=True)
class SearchedRoles:
    """The part that each column of the table has in the search."""

    summed: list[str]  # what a row of totals adds up
    are_counts: bool  # whether those count people, and are not amounts or weights
    outcomes: list[str]  # labels and decisions that are categories
    results: list[str]  # labels, decisions and scores of any kind, unless they are summed
    audited: list[str]  # groups, other factors, the person and the period
    unused: list[str]


class TotalSearch:
    def __init__(self, lines: pd.DataFrame, roles: SearchedRoles) -> None:
        self.lines = lines
        self.roles = roles
        columns = [lines[role].to_numpy(float, na_value=np.nan) for role in roles.summed]
        finite = [np.where(np.isfinite(values), values, 0) for values in columns]
        self.summed = SummedColumns(finite, roles.are_counts)
        searched = (*roles.outcomes, *roles.audited, *roles.unused)
        self.marks = {role: find_marks(lines[role]) for role in searched}
        self._codes: dict[str, Codes] = {}

    def refuse_marked(self, role: str, name: str) -> None:
        """Totals that are blank in this column, or named like one."""
        marks = self.marks[role]
        if marks.named.any():
            if self.roles.are_counts and role in self.roles.unused:
                refuse_named_totals(name, self._sizes(role))
            if self._are_totals(role, marks.named):
                first = spelling(self.lines[role][marks.named].iloc[0])
                raise counted_twice(name, f"rows named {first!r}{self._place(marks.named)}")
        if marks.blank.any() and self._are_totals(role, marks.blank):
            raise counted_twice(name, f"rows that are blank{self._place(marks.blank)}")

    def refuse_any_value(self, role: str, name: str) -> None:
        """Totals among counts, by whatever name or code they go in this column."""
        values = self._coded(role)
        for suspect in suspects(values, self.summed.columns[0]):
            rows = values == suspect
            for keys in self._keys_to_try(role, rows):
                # A design can fix how many people have a value, but not their results too.
                cells = self._cells(list(dict.fromkeys((*self.roles.results, *keys))))
                if adds_up_the_others(suspect, values, cells, self.summed.columns):
                    is_blank = self.marks[role].blank[rows].all()
                    value = spelling(self.lines[role][rows].iloc[0])
                    which = "that are blank" if is_blank else f"named {value!r}"
                    raise counted_twice(name, f"rows {which}{self._place(rows)}")

    def refuse_largest_row(self, groups: Sequence[str], name: str) -> None:
        """A total of amounts may have no mark at all, or stand under the name of its group."""
        for keys in ([], *([role] for role in groups)):
            rows = self.summed.bare_totals(self._cells(keys))
            if rows.any():
                raise InputError(
                    f"The largest amount in {name}{self._place(rows)} looks like a total of "
                    "other rows, not like a case. Delete every row of totals."
                )

    def _place(self, rows: Mask) -> str:
        return f" (see row {self.lines[ROW][rows].max()})" if ROW in self.lines else ""

    def _sizes(self, role: str) -> dict[str, float]:
        sizes = pd.Series(self.summed.columns[0]).groupby(self.lines[role].to_numpy()).sum()
        return {spelling(name): size for name, size in sizes.nlargest(MAX_GROUPS).items()}

    def _are_totals(self, role: str, marked: Mask) -> bool:
        summed = self.summed
        # Marked amounts are usually like any others, which spares the search.
        if marked.all() or not (summed.are_counts or summed.stand_out(marked)):
            return False
        # A total of one group is no different from another group of the same size.
        least = 1 if summed.are_counts and role in self.roles.unused else 2
        for keys in self._keys_to_try(role, marked):
            cells = self._cells(keys)
            sums = summed.compared(cells, marked, least)
            if any(summed.add_up(sums, times) for times in range(1, _MOST_LEVELS + 1)):
                return True
            # Among rows whose value is truly unknown, the total is the largest.
            largest = summed.largest(cells, marked)
            if summed.add_up(summed.compared(cells, largest, least=2), times=1):
                return True
        return False

    def _keys_to_try(self, role: str, marked: Mask) -> list[tuple[str, ...]]:
        """Each set of columns by which the marked rows may be totals.

        Nothing says which unused columns divide the rows, and which only describe them.
        """

        def kept(others: Sequence[str]) -> list[str]:
            """Less those that the marked rows add up too."""
            return [
                other
                for other in others
                if other != role and not self.marks[other].either[marked].all()
            ]

        outcomes = kept(self.roles.outcomes)
        audited = kept(self.roles.audited)
        groups = [other for other in audited if other.startswith("group")]
        dividing = [other for other in kept(self.roles.unused) if self._repeats(other)]
        choices = [[], groups, audited, [*audited, *dividing]]
        if not self.roles.are_counts:
            choices += [[other] for other in (*audited, *dividing)[:_MOST_KEYS_TRIED]]
        choices += [[*audited, other] for other in dividing[:_MOST_KEYS_TRIED]]
        return list(dict.fromkeys((*outcomes, *keys) for keys in choices))

    def _repeats(self, role: str) -> bool:
        """Whether its values occur twice on average, so that it could divide the rows."""
        return bool(self._coded(role).max() <= len(self.lines) / 2)

    def _coded(self, role: str) -> Codes:
        if role not in self._codes:
            self._codes[role] = pd.factorize(self.lines[role])[0] + 1
        return self._codes[role]

    def _cells(self, keys: Sequence[str]) -> Codes:
        """A code for each row, the same for rows that agree in all these columns."""
        cells: Codes = np.zeros(len(self.lines), np.int64)
        for role in keys:
            codes = self._coded(role)
            cells = pd.factorize(cells * (codes.max() + 1) + codes)[0]
        return cells
