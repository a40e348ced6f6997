"""The count table, which a pass over the rows yields and every figure is a function of."""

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

BIN = "score_bin"  # can be asked for like a key, but its many values stand among the sums
_OF_A_BIN = {BIN: np.minimum, "score_low": np.minimum, "score_high": np.maximum}

Roles = tuple[str, ...]
Cell = tuple[Roles, int]  # keys, and a place in their table


def crossed_name(parts: Sequence[str]) -> str:
    """Join names so that different parts never give the same text."""
    quoted = (json.dumps(p, ensure_ascii=False) if re.search('[×"]', p) else p for p in parts)
    return " × ".join(quoted) if parts[1:] else "".join(parts)


def crossed(columns: Sequence[Column], lines: int) -> Column:
    """Every combination of the columns' values. A line that is blank in any of them is blank."""
    codes = np.zeros(lines, dtype=np.int64)
    for column in columns:
        known = (codes != BLANK) & (column.codes != BLANK)
        codes = np.where(known, codes * len(column.names) + column.codes, BLANK)
    return Column(codes, tuple(map(crossed_name, product(*(c.names for c in columns)))))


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
    codes: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Banded:
    edges: tuple[float, ...]


Step = Dropped | Derived | Banded


@dataclass(frozen=True)
class People:
    """For each line of `codes`: the products, the cubes of weight by label, and the head counts."""

    codes: Sequence[Codes]
    products: Floats
    cubes: Floats
    heads: Floats
    shared: Mapping[str, Floats]  # by amount: what pairs of one person's rows add to its squares


@dataclass(frozen=True, eq=False)
class CountTable:
    """A line for each combination of keys that occurs, with the sums over its rows.

    `label` and `decision` are always keys, and any column can be another. `rows` is always a
    sum; weights or people add `mass`, `square` and `cube`. A person's rows span lines, so
    `people` makes a pass for each margin, on which it repeats the table's `steps`.
    """

    keys: Mapping[str, Column]
    sums: Mapping[str, Floats]
    people: Callable[[Roles, tuple[Step, ...]], People] | None = None
    steps: tuple[Step, ...] = ()
    centres: Mapping[str, float] = field(default_factory=dict)  # taken off each amount's sums

    @property
    def mass(self) -> Floats:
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
        return crossed([self.keys[role] for role in by], len(self.mass))

    def key_of(self, named: People, by: Sequence[str]) -> Column:
        """Like `key`, for the lines of named people."""
        keys = [Column(c, self.keys[r].names) for r, c in zip(by, named.codes, strict=True)]
        return crossed(keys, len(named.heads))

    def places(self, by: Sequence[str], codes: Sequence[Any] = ()) -> Codes:
        """Each line's cell in the table of these keys, where a blank is the first value."""
        each = zip(codes or [self.keys[role].codes for role in by], self.shape(by), strict=True)
        places: Any = 0
        offset = 0  # blanks are -1, which is made up for once
        for own, size in each:
            places *= size
            places += own
            offset = offset * size + 1
        places += offset
        return np.asarray(places)

    def shape(self, by: Sequence[str]) -> tuple[int, ...]:
        return tuple(len(self.keys[role].names) + 1 for role in by)

    def cell(self, by: Roles, names: Sequence[str]) -> Cell:
        """A name that the key does not have stands for its blank."""
        codes = [self.keys[role].code(name) for role, name in zip(by, names, strict=True)]
        return by, int(self.places(by, codes))

    def heads(self, by: Sequence[str]) -> Floats:
        """The people in each cell that `places` counts.

        Where a few have nearly all the weight, the cell's figures are theirs, so only they count.
        """
        size = prod(self.shape(by))
        found = np.bincount(self.places(by), self.sums["alone" if self.people else "rows"], size)
        if named := self.people and self.people(tuple(by), self.steps):
            found = found + np.bincount(self.places(by, named.codes), named.heads[:, 0], size)
        if "mass" in self.sums:
            mass, spread = (np.bincount(self.places(by), s, size) for s in (self.mass, self.spread))
            carrying = np.ceil(np.round(mass**2 / np.where(spread > 0, spread, 1), 6))
            found = np.where((carrying > 0) & (3 * carrying <= 2 * found), carrying, found)
        return found.astype(float)

    def without(self, by: Roles, places: Sequence[int]) -> "CountTable":
        """Less the rows in these cells."""
        steps = (*self.steps, Dropped(by, self.shape(by), tuple(places)))
        return replace(
            self.lines(~np.isin(self.places(by), places)), people=self.people, steps=steps
        )

    def labelled(self) -> "CountTable":
        """Less the rows that have no label."""
        return self.without(("label",), [0])

    @property
    def is_partly_labelled(self) -> bool:
        has_label = self.keys["label"].codes[self.sums["rows"] > 0] != BLANK
        return bool(has_label.any() and not has_label.all())

    def lines(self, kept: NDArray[np.bool_]) -> "CountTable":
        """Only these, and without knowing who is who."""
        keys = {role: replace(key, codes=key.codes[kept]) for role, key in self.keys.items()}
        return CountTable(
            keys, {name: sums[kept] for name, sums in self.sums.items()}, centres=self.centres
        )

    def added_up(self, by: Roles) -> "CountTable":
        """With these keys alone, beside label and decision."""
        roles = [role for role in (*by, "label", "decision") if role != BIN]
        places = self.places(roles)
        if BIN in by:
            places = places + pd.factorize(self.sums[BIN])[0] * prod(self.shape(roles))
        places, distinct = pd.factorize(places)
        one_of = np.empty(len(distinct), np.int64)
        one_of[places] = np.arange(len(places))
        sums = {}
        for name, values in self.sums.items():
            if name not in _OF_A_BIN:
                sums[name] = np.bincount(places, values).astype(float)
            elif BIN in by:
                sums[name] = values[one_of]
                _OF_A_BIN[name].at(sums[name], places, values)
        keys = {r: replace(self.keys[r], codes=self.keys[r].codes[one_of]) for r in roles}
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
        shape = len(key.names) + 1, len(CELLS)
        places = key.codes % shape[0] * len(CELLS) + self.cells

        def added(name: str) -> Floats:
            return np.bincount(places, self.sums[name], prod(shape)).reshape(shape).astype(float)

        rows = added("rows")
        found = [Confusion(**dict(zip(CELLS, row, strict=True))) for row in rows.tolist()]
        if "mass" in self.sums:
            moments = self._moments(by, added)
            found = [replace(c, moments=m) for c, m in zip(found, moments, strict=True)]
        unknown = {UNKNOWN: found[-1]} if found[-1].rows else {}
        return dict(zip(key.names, found, strict=False)) | unknown

    def _moments(self, by: Sequence[str], added: Callable[[str], Floats]) -> Iterator[Moments]:
        mass, products = added("mass"), added("square")[:, None] * np.eye(len(CELLS))
        rows, weight, cubes = (s[:, CELL].sum(axis=2) for s in (added("rows"), mass, added("cube")))
        heads = None
        if self.people:
            named, alone = self.people(tuple(by), self.steps), added("alone")[:, CELL].sum(axis=1)
            heads = np.column_stack([alone.sum(axis=1), alone[:, 1], alone[:, 0]])
            places = self.key_of(named, by).codes
            np.add.at(products, places, named.products)
            np.add.at(heads, places, named.heads)
            np.add.at(cubes, places, named.cubes)
        # Against rows of its own group and label, as a survey may weight those apart on purpose.
        scale = products[:, CELL[:, :, None], CELL[:, None, :]].sum(axis=(2, 3)) * weight
        [heavy] = tidy((cubes * rows / np.where(scale, scale, np.inf)).max(keepdims=True)[0])
        for place, (totals, matrix) in enumerate(zip(mass, products, strict=True)):
            people = None if heads is None else tuple(map(int, heads[place]))
            yield Moments(tidy(totals), tuple(map(tidy, matrix)), heavy, people)  # type: ignore[arg-type]


Tables = Callable[[Roles], CountTable]  # gives one that has these keys at least


def changed(tables: Tables, change: Callable[[CountTable], CountTable]) -> Tables:
    """Most keys share one table, which is then changed only once."""
    once = lru_cache(maxsize=2)(change)
    return lambda by: once(tables(by))


def tidy(sums: Floats, digits: int = 12) -> tuple[float, ...]:
    # Engines add in different orders; the digits that differ carry no information.
    return tuple(float(f"{value:.{digits}g}") for value in sums)
