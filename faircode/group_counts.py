"""What an audit keeps of one group's rows.

The rows are sorted into a few *cells*. Decisions have the cells of a confusion matrix, and two
more for rows without a label. Predicted amounts have two cells, and keep their means beside them.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from faircode.errors import InputError

CELLS = ("tp", "fp", "fn", "tn", "unlabelled_selected", "unlabelled_not_selected")
# The cells of either kind of counts: those whose rows have a label, and all of them.
WITH_A_LABEL = ("tp", "fp", "fn", "tn", "labelled")
EVERY_CELL = (*CELLS, "labelled", "unlabelled")


@dataclass(frozen=True)
class Moments:
    """What weights and repeated people add to plain counts, in the order of the group's cells.

    Each person has a total weight in each cell. `totals` sums those vectors over people and
    `products` sums their outer products, which is all that a rate's variance needs.
    `heavy` is how many ordinary rows a heavy person, of any group, is worth. `people`
    counts them: all, those with a positive decision, and those with a negative one.
    """

    totals: tuple[float, ...]
    products: tuple[tuple[float, ...], ...]
    heavy: float = 0
    people: tuple[int, int, int] | None = None


@dataclass(frozen=True)
class Amount:
    """A number's mean in a group.

    The standard `error` allows for weights, people and long tails. `size` is the effective one.
    """

    mean: float
    variance: float
    error: float
    size: float


class _CountsByCell(ABC):
    """What both kinds of counts can tell."""

    cell_names: ClassVar[tuple[str, ...]]
    moments: Moments | None

    def count(self, cells: Collection[str]) -> int:
        """The rows in these cells. A cell that this kind of counts lacks has none."""
        rows = 0
        for cell in self.cell_names:
            if cell in cells:
                rows += getattr(self, cell)
        return rows

    @property
    @abstractmethod
    def rows(self) -> int: ...

    @property
    def weight(self) -> float:
        """That of all its rows. Without weights, each has 1."""
        return sum(self.moments.totals) if self.moments else self.rows

    @property
    def heads(self) -> int:
        """Its people, where it is known who is who, and otherwise its rows."""
        if self.moments and self.moments.people:
            return self.moments.people[0]
        return self.rows

    @property
    def never_labelled(self) -> set[str]:
        """The cells that stay empty because the rows with their decision get no label."""
        return set()

    def amount(self, name: str) -> Amount | None:
        """The mean of this name, if it was kept."""
        return None

    @abstractmethod
    def without_labels(self) -> Self:
        """As if no row had one. Only figures that need no label can be had from it."""

    def _regrouped(
        self, targets: Mapping[str, str], cells: tuple[str, ...]
    ) -> tuple[dict[str, int], Moments | None]:
        """The rows and moments by `cells`, once each cell's rows are moved to its target."""
        moves = np.array([[targets[old] == new for new in cells] for old in self.cell_names], float)
        rows = np.array([getattr(self, cell) for cell in self.cell_names]) @ moves
        counts = {cell: int(count) for cell, count in zip(cells, rows, strict=True)}
        if self.moments is None:
            return counts, None
        totals = self.moments.totals @ moves
        products = moves.T @ self.moments.products @ moves
        return counts, replace(
            self.moments,
            totals=tuple(totals.tolist()),
            products=tuple(map(tuple, products.tolist())),
        )


@dataclass(frozen=True, kw_only=True)
class Confusion(_CountsByCell):
    """Rows of one group by label and decision.

    Where the group is known only by probabilities, the cells are the expected rows, `moments`
    weighs them by probability, and `regressed` has each cell's slope and its variance.
    """

    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0
    unlabelled_selected: int = 0
    unlabelled_not_selected: int = 0
    moments: Moments | None = None
    regressed: Moments | None = field(default=None, repr=False)
    # By cell: numbers whose product with another group's is the covariance of their two slopes.
    loadings: tuple[tuple[float, ...], ...] | None = field(default=None, repr=False)

    cell_names: ClassVar[tuple[str, ...]] = CELLS

    def __post_init__(self) -> None:
        for cell in CELLS:
            count = getattr(self, cell)
            if not (count >= 0 and float(count).is_integer()):
                raise InputError(f"{cell} is {count!r}. Counts are whole numbers, 0 or more.")
            object.__setattr__(self, cell, int(count))

    @property
    def unlabelled(self) -> int:
        return self.unlabelled_selected + self.unlabelled_not_selected

    @property
    def labelled(self) -> int:
        return self.tp + self.fp + self.fn + self.tn

    @property
    def rows(self) -> int:
        return self.labelled + self.unlabelled

    @property
    def never_labelled(self) -> set[str]:
        if self.labelled and self.unlabelled_selected and self.tp + self.fp == 0:
            return {"tp", "fp"}
        if self.labelled and self.unlabelled_not_selected and self.fn + self.tn == 0:
            return {"fn", "tn"}
        return set()

    def without_labels(self) -> Self:
        targets = dict.fromkeys(CELLS, "unlabelled_not_selected")
        targets |= dict.fromkeys(("tp", "fp", "unlabelled_selected"), "unlabelled_selected")
        cells, moments = self._regrouped(targets, CELLS)
        return replace(self, **cells, moments=moments)  # type: ignore[arg-type]

    def with_amounts(self, amounts: dict[str, Amount]) -> "GroupAmounts":
        """The same rows, told apart only by whether they have a label, and with these means."""
        targets = {cell: "labelled" if cell in WITH_A_LABEL else "unlabelled" for cell in CELLS}
        cells, moments = self._regrouped(targets, GroupAmounts.cell_names)
        return GroupAmounts(**cells, moments=moments, amounts=amounts)


@dataclass(frozen=True, kw_only=True)
class GroupAmounts(_CountsByCell):
    """Rows of one group whose predictions are amounts, and their means by the measure's name."""

    labelled: int
    unlabelled: int
    amounts: dict[str, Amount] = field(repr=False, hash=False)
    moments: Moments | None = None

    cell_names: ClassVar[tuple[str, ...]] = ("labelled", "unlabelled")

    @property
    def rows(self) -> int:
        return self.labelled + self.unlabelled

    def amount(self, name: str) -> Amount | None:
        return self.amounts.get(name)

    def without_labels(self) -> Self:
        targets = dict.fromkeys(self.cell_names, "unlabelled")
        _, moments = self._regrouped(targets, self.cell_names)
        return replace(self, labelled=0, unlabelled=self.rows, moments=moments)


GroupCounts = GroupAmounts | Confusion


def as_confusion(counts: GroupCounts) -> Confusion:
    """For an analysis that only tasks with decisions support."""
    assert isinstance(counts, Confusion), "Task.analyses keeps amounts away from here"
    return counts
