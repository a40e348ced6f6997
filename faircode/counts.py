"""The counts that every statistic is a function of."""

from dataclasses import dataclass
from itertools import product

from faircode.errors import InputError

CELLS = ("tp", "fp", "fn", "tn", "unlabelled_selected", "unlabelled_not_selected")
UNKNOWN = "(unknown)"
Membership = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Moments:
    """What weights and repeated people add to plain counts, in the order of CELLS.

    Each person has a total weight in each cell. `totals` sums those vectors over people and
    `products` sums their outer products, which is all that a rate's variance needs.
    """

    totals: tuple[float, ...]
    products: tuple[tuple[float, ...], ...]


@dataclass(frozen=True, kw_only=True)
class Confusion:
    """Rows of one group by label and decision."""

    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0
    unlabelled_selected: int = 0
    unlabelled_not_selected: int = 0
    moments: Moments | None = None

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
    def labels_one_decision(self) -> bool:
        """Where only one decision ever gets a label, error rates are 0 or 1 by construction."""
        selected = self.unlabelled_selected and not self.tp + self.fp
        rest = self.unlabelled_not_selected and not self.fn + self.tn
        return bool(self.labelled and (selected or rest))

    @property
    def rows(self) -> int:
        return self.labelled + self.unlabelled


@dataclass(frozen=True)
class AttributeCounts:
    """One attribute's groups. Rows without a group stand under UNKNOWN and join no comparison."""

    name: str
    reference: str | None
    groups: dict[str, Confusion]
    intersection_of: tuple[str, ...] = ()

    @property
    def compared(self) -> dict[str, Confusion]:
        return {name: c for name, c in self.groups.items() if c.rows and name != UNKNOWN}


@dataclass(frozen=True)
class Counts:
    """All that an audit keeps of the rows."""

    overall: Confusion
    attributes: tuple[AttributeCounts, ...]
    skipped_intersections: tuple[str, ...] = ()

    def memberships(self, attribute: AttributeCounts) -> dict[str, Membership]:
        """What each group or cell stands for, whatever the order and letter case of the names."""
        single = {a.name: [name for name in a.groups if name != UNKNOWN] for a in self.attributes}
        parts = attribute.intersection_of or (attribute.name,)
        cells = product(*([(p.casefold(), g.casefold()) for g in single[p]] for p in parts))
        return dict(zip(single[attribute.name], map(frozenset, cells), strict=True))
