"""Decides which figures may be published, by the people on whom each one rests.

An analysis that counts rows hands every figure to one of the methods here, and so says whose
labels and decisions went into it. It gets back what may be shown. The auditor then refuses to
store a figure that did not come back from here.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Protocol, TypeVar

from faircode.count_table import Cell, Tables
from faircode.counting.row_counter import RowCounter
from faircode.counts import UNKNOWN, Counts, GroupKey
from faircode.privacy.groups import cell_of
from faircode.privacy.suppression import safe_cells

Figure = TypeVar("Figure")


class Coarsening(Protocol):
    """Something that makes figures too rough to tell of fewer than `least` people."""

    @property
    def least(self) -> int: ...


class Verdict(Protocol):
    @property
    def value(self) -> float | None: ...


AnyVerdict = TypeVar("AnyVerdict", bound=Verdict)


class UndeclaredFigureError(Exception):
    """A fault of an analysis, and never of the user's input."""


@dataclass(frozen=True)
class Allowed(Generic[Figure]):
    """The figures that may be shown, and the cells that now count as published."""

    figures: list[Figure]
    cells: Collection[Cell]


class Disclosure:
    """For one audit. `counts` are those that are published, and come from `counter`.

    Nothing may tell of fewer than `least` people. With 1, every figure is shown.
    `hides_anyone` says whether any rows, labels or cells are missing from the counts.
    """

    def __init__(
        self, counter: RowCounter, counts: Counts, least: int, *, hides_anyone: bool
    ) -> None:
        self._counter = counter
        self._counts = counts
        self.least = least
        self.hides_anyone = hides_anyone
        self._allowed: dict[int, object] = {}  # by identity, which holding them keeps unique

    def of_groups(
        self, figures: Iterable[Figure], groups_of: Callable[[Figure], Iterable[GroupKey]]
    ) -> list[Figure]:
        """Figures that rest on whole groups. They are shown where all those groups' counts are."""
        return self._allow(
            figure for figure in figures if self._published_groups.issuperset(groups_of(figure))
        )

    def of_cells(
        self, cells_of: Mapping[Figure, Sequence[Cell]], tables: Tables, shown: Sequence[Cell] = ()
    ) -> Allowed[Figure]:
        """Figures that give the counts of cells in `tables`, the most important first.

        A cell is refused where it is small, or where a small one would follow by subtraction from
        it, the published groups, and the cells that are `shown` already.
        """
        offered = list(dict.fromkeys(cell for cells in cells_of.values() for cell in cells))
        safe = set(offered)
        if self.least > 1:
            safe = safe_cells(tables, [*self._published_cells, *shown], offered, self.least)
            safe -= self._cover_cells
        figures = (figure for figure, cells in cells_of.items() if safe.issuperset(cells))
        return Allowed(self._allow(figures), safe)

    def coarsened(self, figures: Iterable[Figure], by: Iterable[Coarsening]) -> list[Figure]:
        """Figures that rest on very many small sets of people, and that `by` made rough enough."""
        means = list(by)
        if not means or any(own.least < self.least for own in means):
            raise UndeclaredFigureError(f"These figures do not protect {self.least} people.")
        return self._allow(figures)

    def verdicts(self, figures: Iterable[AnyVerdict]) -> list[AnyVerdict]:
        """Rows that have a verdict and no value, so that hiding a cell does not hide its harm."""
        return self._allow(figure for figure in figures if figure.value is None)

    def check(self, figures: Iterable[object]) -> None:
        for figure in figures:
            if id(figure) not in self._allowed:
                raise UndeclaredFigureError(
                    f"A {type(figure).__name__} does not say which people it rests on. Pass it "
                    "through a method of Disclosure."
                )

    def _allow(self, figures: Iterable[Figure]) -> list[Figure]:
        allowed = list(figures)
        self._allowed |= {id(figure): figure for figure in allowed}
        return allowed

    @cached_property
    def _published_groups(self) -> set[GroupKey]:
        attributes = self._counts.attributes
        return {(attribute.name, group) for attribute in attributes for group in attribute.groups}

    @cached_property
    def _published_cells(self) -> list[Cell]:
        cells = []
        for attribute in self._counts.attributes:
            if attribute.information:  # estimated groups are no sets of people
                continue
            for group, counts in attribute.groups.items():
                is_remainder = group == UNKNOWN and attribute.intersection_of
                if counts.rows and not is_remainder:
                    cells.append(cell_of(self._counter, attribute, group))
        return cells

    @cached_property
    def _cover_cells(self) -> set[Cell]:
        return {
            cell_of(self._counter, attribute, group)
            for attribute in self._counts.attributes
            for group in attribute.cover
        }
