"""The count table: what a pass over the rows gives, and what every figure is worked out from.

It has a *line* for each combination of *keys* that occurs, such as a group, a label and a
decision, with the *sums* over that line's rows. A key goes by its *role*, such as "group0". The
table of some keys has a *cell* for every combination of their values, blanks included, and a
*place* is a cell's number. A *margin* adds up the lines of each group.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from faircode.counts import UNKNOWN
from faircode.group_counts import CELLS, Confusion, Moments
from faircode.values import BLANK, Codes, Column, Floats

# Position in CELLS, by label (0, 1, blank) and then decision.
CELL = np.array([[3, 1], [2, 0], [5, 4]])

# This can be asked for like a key, but its many values stand among the sums.
BIN = "score_bin"
# The sums that describe a bin, and how those of two lines combine.
_OF_A_BIN = {BIN: np.minimum, "score_low": np.minimum, "score_high": np.maximum}

Roles = tuple[str, ...]
Cell = tuple[Roles, int]  # keys, and a place in their table


def crossed_name(parts: Sequence[str]) -> str:
    """Join names so that different parts never give the same text."""
    if len(parts) == 1:
        return parts[0]
    return " × ".join(
        json.dumps(part, ensure_ascii=False) if re.search('[×"]', part) else part for part in parts
    )


def crossed_parts(name: str) -> list[str]:
    """The several names that `crossed_name` joined."""
    parts = re.findall(r'("(?:[^"\\]|\\.)*"|[^×"]+?)(?: × |$)', name)
    return [json.loads(part) if part.startswith('"') else part for part in parts]


def crossed(columns: Sequence[Column], lines: int) -> Column:
    """Every combination of the columns' values. A line that is blank in any of them is blank."""
    codes = np.zeros(lines, dtype=np.int64)
    for column in columns:
        known = (codes != BLANK) & (column.codes != BLANK)
        codes = np.where(known, codes * len(column.names) + column.codes, BLANK)
    combinations = product(*(column.names for column in columns))
    return Column(codes, tuple(map(crossed_name, combinations)))


@dataclass(frozen=True)
class Dropped:
    """Leaves out the rows at these places in the table of `by`."""

    by: Roles
    shape: tuple[int, ...]
    places: tuple[int, ...]


@dataclass(frozen=True)
class Derived:
    """Gives the rows at each of these places a code under a new key."""

    role: str
    by: Roles
    shape: tuple[int, ...]
    codes: tuple[tuple[int, int], ...]  # each place, and its code


@dataclass(frozen=True)
class Banded:
    """Gives each row the key `band`: how many of these edges its score reaches."""

    edges: tuple[float, ...]


# What was done to a table after it was counted.
Step = Dropped | Derived | Banded


@dataclass(frozen=True)
class PersonSums:
    """Sums over named people, whose rows are added up first. Arrays have an entry for each line."""

    codes: Sequence[Codes]  # for each key
    products: Floats  # of a person's weights in two cells of the confusion matrix
    cubes: Floats  # of a person's weight, by label
    heads: Floats  # all people, those with a positive decision, and those with a negative one
    shared: Mapping[str, Floats]  # by amount: what pairs of one person's rows add to its squares

    def at(self, lines: Codes) -> "PersonSums":
        return PersonSums(
            [codes[lines] for codes in self.codes],
            self.products[lines],
            self.cubes[lines],
            self.heads[lines],
            {name: sums[lines] for name, sums in self.shared.items()},
        )


@dataclass(frozen=True, eq=False)
class CountTable:
    """Its keys always include `label` and `decision`, and its sums `rows`.

    Weights or people add the sums `mass`, `square` and `cube`, which are of the weight and its
    powers. With people, the last two are only over the rows that name nobody, `alone` counts
    those, and `spread` has the squared weights of all rows. A person's rows span lines, so
    `people` makes a pass for each margin, on which it repeats the table's `steps`.
    """

    keys: Mapping[str, Column]
    sums: Mapping[str, Floats]
    people: Callable[[Roles, tuple[Step, ...]], PersonSums] | None = None
    steps: tuple[Step, ...] = ()
    centres: Mapping[str, float] = field(default_factory=dict)  # taken off each amount's sums

    @property
    def mass(self) -> Floats:
        """The sum of the rows' weights."""
        return self.sums.get("mass", self.sums["rows"])

    @property
    def spread(self) -> Floats:
        """The sum of each row's squared weight, whoever it is about."""
        return self.sums.get("spread", self.sums.get("square", self.sums["rows"]))

    @cached_property
    def cells(self) -> Codes:
        """Each line's position in CELLS."""
        return np.asarray(CELL[self.keys["label"].codes, self.keys["decision"].codes])

    def key(self, by: Sequence[str]) -> Column:
        """These keys crossed into one."""
        return crossed([self.keys[role] for role in by], len(self.mass))

    def key_of(self, named: PersonSums, by: Sequence[str]) -> Column:
        """Like `key`, for the lines of named people."""
        keys = [
            Column(codes, self.keys[role].names)
            for role, codes in zip(by, named.codes, strict=True)
        ]
        return crossed(keys, len(named.heads))

    def places(self, by: Sequence[str], codes: Sequence[Any] = ()) -> Codes:
        """Each line's cell in the table of these keys, where a blank is each key's first value.

        With `codes`, one for each key, it is their cell instead.
        """
        codes = codes or [self.keys[role].codes for role in by]
        places: Any = 0
        offset = 0  # A blank's code is -1. It is quicker to make up for that once, at the end.
        for of_key, size in zip(codes, self.shape(by), strict=True):
            places *= size
            places += of_key
            offset = offset * size + 1
        places += offset
        return np.asarray(places)

    def shape(self, by: Sequence[str]) -> tuple[int, ...]:
        """How many values each key has, with its blank."""
        return tuple(len(self.keys[role].names) + 1 for role in by)

    def cell(self, by: Roles, names: Sequence[str]) -> Cell:
        """The cell of these groups. A name that its key does not have stands for the blank."""
        codes = [self.keys[role].code(name) for role, name in zip(by, names, strict=True)]
        return by, int(self.places(by, codes))

    def heads(self, by: Sequence[str]) -> Floats:
        """The people in each cell that `places` counts.

        Where a few have nearly all the weight, the cell's figures are theirs, so only they count.
        """
        places = self.places(by)
        size = prod(self.shape(by))
        if self.people:
            named = self.people(tuple(by), self.steps)
            heads = np.bincount(places, self.sums["alone"], size)
            heads = heads + np.bincount(self.places(by, named.codes), named.heads[:, 0], size)
        else:
            heads = np.bincount(places, self.sums["rows"], size)
        if "mass" in self.sums:
            mass = np.bincount(places, self.mass, size)
            spread = np.bincount(places, self.spread, size)
            # Kish's effective size says how many people carry the weight.
            carrying = np.ceil(np.round(mass**2 / np.where(spread > 0, spread, 1), 6))
            heads = np.where((carrying > 0) & (3 * carrying <= 2 * heads), carrying, heads)
        return heads.astype(float)

    def without(self, by: Roles, places: Sequence[int]) -> "CountTable":
        """Less the rows in these cells."""
        kept = self.lines(~np.isin(self.places(by), places))
        step = Dropped(by, self.shape(by), tuple(places))
        return replace(kept, people=self.people, steps=(*self.steps, step))

    def labelled(self) -> "CountTable":
        """Less the rows that have no label."""
        return self.without(("label",), [0])  # Place 0 is that of the blank.

    @property
    def is_partly_labelled(self) -> bool:
        has_label = self.keys["label"].codes[self.sums["rows"] > 0] != BLANK
        return bool(has_label.any() and not has_label.all())

    def lines(self, kept: NDArray[np.bool_] | Codes) -> "CountTable":
        """Only these lines. The table that results does not know who is who."""
        keys = {role: replace(key, codes=key.codes[kept]) for role, key in self.keys.items()}
        sums = {name: values[kept] for name, values in self.sums.items()}
        return CountTable(keys, sums, centres=self.centres)

    def added_up(self, by: Roles) -> "CountTable":
        """With these keys alone, beside label and decision."""
        roles = [role for role in (*by, "label", "decision") if role != BIN]
        places = self.places(roles)
        if BIN in by:
            places = places + pd.factorize(self.sums[BIN])[0] * prod(self.shape(roles))
        new_line, distinct = pd.factorize(places)
        an_old_line = np.empty(len(distinct), np.int64)  # for each new one
        an_old_line[new_line] = np.arange(len(new_line))
        sums = {}
        for name, values in self.sums.items():
            if name not in _OF_A_BIN:
                sums[name] = np.bincount(new_line, values).astype(float)
            elif BIN in by:
                sums[name] = values[an_old_line]
                _OF_A_BIN[name].at(sums[name], new_line, values)
        keys = {
            role: replace(self.keys[role], codes=self.keys[role].codes[an_old_line])
            for role in roles
        }
        return replace(self, keys=keys, sums=sums)

    def keyed(self, role: str, by: Roles, key: Column) -> "CountTable":
        """With a further key, which follows from the keys `by`."""
        steps = self.steps
        if self.people:
            codes = dict(zip(self.places(by).tolist(), key.codes.tolist(), strict=True))
            steps = (*steps, Derived(role, by, self.shape(by), tuple(codes.items())))
        return replace(self, keys={**self.keys, role: key}, steps=steps)

    def banded(self, edges: Sequence[float]) -> "CountTable":
        """With a further key, `band`: how many of these rising edges the score reaches."""
        codes = np.searchsorted(edges, self.sums["score_low"], side="right").astype(np.int64)
        band = Column(codes, tuple(map(str, range(len(edges) + 1))))
        steps = (*self.steps, Banded(tuple(edges)))
        return replace(self, keys={**self.keys, "band": band}, steps=steps)

    def margin(self, by: Sequence[str] = ()) -> dict[str, Confusion]:
        """Each combination of these keys, then UNKNOWN if there are rows with a blank one."""
        key = self.key(by)
        shape = (len(key.names) + 1, len(CELLS))
        # The remainder puts the blanks, whose code is -1, last.
        places = key.codes % shape[0] * len(CELLS) + self.cells

        def added(name: str) -> Floats:
            return np.bincount(places, self.sums[name], prod(shape)).reshape(shape).astype(float)

        groups = [Confusion(**dict(zip(CELLS, row, strict=True))) for row in added("rows").tolist()]
        if "mass" in self.sums:
            for place, moments in enumerate(self._moments(by, added)):
                groups[place] = replace(groups[place], moments=moments)
        *named, blank = groups
        margin = dict(zip(key.names, named, strict=True))
        if blank.rows:
            margin[UNKNOWN] = blank
        return margin

    def _moments(self, by: Sequence[str], added: Callable[[str], Floats]) -> Iterator[Moments]:
        """Each group's. `added` gives one of the sums by group and by position in CELLS."""
        mass = added("mass")
        products = added("square")[:, None] * np.eye(len(CELLS))
        cubes = _by_label(added("cube"))
        heads = None
        if self.people:
            named = self.people(tuple(by), self.steps)
            refused, selected = added("alone")[:, CELL].sum(axis=1).T
            heads = np.column_stack([refused + selected, selected, refused])
            places = self.key_of(named, by).codes
            np.add.at(products, places, named.products)
            np.add.at(heads, places, named.heads)
            np.add.at(cubes, places, named.cubes)

        # A person is heavy beside the rows of their own group and label, as a survey may weight
        # groups and labels apart on purpose.
        squares = products[:, CELL[:, :, None], CELL[:, None, :]].sum(axis=(2, 3))
        scale = squares * _by_label(mass)
        heaviness = cubes * _by_label(added("rows")) / np.where(scale, scale, np.inf)
        [heavy] = round_significant(np.array([heaviness.max()]))
        for place, (totals, matrix) in enumerate(zip(mass, products, strict=True)):
            people = None
            if heads is not None:
                people = (int(heads[place, 0]), int(heads[place, 1]), int(heads[place, 2]))
            yield Moments(
                round_significant(totals), tuple(map(round_significant, matrix)), heavy, people
            )


def _by_label(sums: Floats) -> Floats:
    """From sums by group and position in CELLS to sums by group and label."""
    return np.asarray(sums[:, CELL].sum(axis=2))


Tables = Callable[[Roles], CountTable]  # gives one that has these keys at least


def transformed(tables: Tables, change: Callable[[CountTable], CountTable]) -> Tables:
    """The tables after this change. Most keys share one table, which is changed only once."""
    once = lru_cache(maxsize=2)(change)
    return lambda by: once(tables(by))


def round_significant(sums: Floats, digits: int = 12) -> tuple[float, ...]:
    """To so many significant digits. Engines add in different orders, so later digits differ."""
    return tuple(float(f"{value:.{digits}g}") for value in sums)
