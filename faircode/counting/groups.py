"""Turn a column's values into named groups, as an attribute's bins and merges ask."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pandas as pd

from faircode.counting.yes_or_no import not_ticks
from faircode.counts import UNKNOWN
from faircode.errors import InputError, suggestion
from faircode.spec import MAX_COMBINATIONS, MAX_GROUPS, MAX_NUMBERS, Attribute
from faircode.values import (
    BLANK,
    Column,
    Floats,
    distinct_values,
    plain_characters,
    spelling,
    value_key,
)

NO_BOX = "(none)"  # the group of those who ticked none of an attribute's `columns`
_BETWEEN_COLUMNS = "¦"  # in the name of a combination, which no reader sees
_MOST_SPELLINGS = 10  # of a combination, on average
_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?P<fraction>[.,]\d+)?")


@dataclass(frozen=True)
class Grouping(Column):
    """Each row's group under one attribute. Rows of unknown group have the code -1."""

    attribute: str
    reference: str | None = None

    def codes_of(self, group: str) -> list[int]:
        """Those of the rows that are in this group."""
        return [self.code(group)]


@dataclass(frozen=True, kw_only=True)
class Combinations(Grouping):
    """Where a person can tick several *boxes*, a row's code is that of its combination of them.

    The boxes are the attribute's groups. `ticked` has the boxes of each combination, by position.
    """

    boxes: tuple[str, ...]
    ticked: tuple[tuple[int, ...], ...]
    separator: str

    def codes_of(self, group: str) -> list[int]:
        box = self.boxes.index(group)
        return [code for code, own in enumerate(self.ticked) if box in own]


def encode_groups(values: "pd.Series[Any]", attribute: Attribute, rows: Floats | None) -> Grouping:
    """For an attribute with `bins`, the values are already positions among the bins."""
    if attribute.overlaps:
        return _encode_combinations(values, attribute, rows)
    if attribute.bins is None:
        column = _named(distinct_values(values, rows), attribute)
        refuse_too_many(column.names, len(values) if rows is None else int(rows.sum()), attribute)
    else:
        cuts = [spelling(edge) for edge in attribute.bins]
        middle = (f"{low} to <{high}" for low, high in pairwise(cuts))
        codes = values.to_numpy(dtype=np.int64, na_value=BLANK)
        column = Column(codes, (f"<{cuts[0]}", *middle, f"{cuts[-1]}+"))
    wanted = attribute.reference
    reference = None if wanted is None else find_group(wanted, column.names, attribute.name)
    return Grouping(column.codes, column.names, attribute.name, reference)


def _encode_combinations(
    values: "pd.Series[Any]", attribute: Attribute, rows: Floats | None
) -> Combinations:
    codes, distinct = pd.factorize(values)
    written = Column(codes.astype(np.int64), ())
    if len(distinct) > _MOST_SPELLINGS * MAX_COMBINATIONS:
        raise _too_many_combinations(attribute)
    parts = [_boxes_in(value, attribute) for value in distinct.tolist()]
    sizes = np.bincount(written.codes + 1, rows, len(parts) + 1)[1:]
    every_part = pd.Series([part for own in parts for part in own], dtype=object)
    part_sizes = np.repeat(sizes, [len(own) for own in parts]).astype(float)
    boxes = _named(distinct_values(every_part, part_sizes), attribute)
    refuse_too_many(boxes.names, int(sizes.sum()), attribute)

    box_of_part = iter(boxes.codes.tolist())
    of_value = [tuple(sorted({*islice(box_of_part, len(own))} - {BLANK})) for own in parts]
    ticked = sorted(set(of_value) - {()})
    if len(ticked) > MAX_COMBINATIONS:
        raise _too_many_combinations(attribute)
    position = {own: code for code, own in enumerate(ticked)}
    separator = attribute.separator or _BETWEEN_COLUMNS
    wanted = attribute.reference
    return Combinations(
        codes=written.recode(position.get(own, BLANK) for own in of_value),
        names=tuple(separator.join(boxes.names[box] for box in own) for own in ticked),
        attribute=attribute.name,
        reference=None if wanted is None else find_group(wanted, boxes.names, attribute.name),
        boxes=boxes.names,
        ticked=tuple(ticked),
        separator=separator,
    )


def _boxes_in(value: Any, attribute: Attribute) -> list[str]:
    """With `columns`, the value is one of `with_boxes_joined`."""
    if attribute.separator:
        return plain_characters(spelling(value)).split(plain_characters(attribute.separator))
    bits = int(value)
    if bits < 0:
        raise not_ticks(attribute.setting, attribute.columns[-1 - bits], "other numbers")
    return [name for place, name in enumerate(attribute.columns) if bits >> place & 1] or [NO_BOX]


def _too_many_combinations(attribute: Attribute) -> InputError:
    return InputError(
        f"{attribute.setting} has over {MAX_COMBINATIONS:,} combinations of groups. Name fewer "
        "columns, or join groups with `merge`."
    )


def find_group(name: Any, groups: Sequence[str], attribute: str) -> str:
    """The group that a setting names. One that is spelt exactly so comes first."""
    if spelling(name) in groups:
        return spelling(name)
    for group in groups:
        if value_key(group) == value_key(name):
            return group
    raise InputError(
        f"groups.{attribute} has no group {spelling(name)!r} to compare against. "
        f"{suggestion(spelling(name), groups)}"
    )


def refuse_too_many(names: Sequence[str], rows: int, attribute: Attribute) -> None:
    # Naming nearly unique values in a report would list people, even where the table is short.
    is_sparse = attribute.section != "controls" and len(names) > max(50, rows / 2)
    if len(names) > MAX_GROUPS or is_sparse:
        raise InputError(
            f"{attribute.setting} has {len(names):,} different values in {rows:,} rows, like "
            f"an ID or a continuous measure; the limit is {MAX_GROUPS:,} groups of several rows. "
            "Choose another column, or give a numeric one `bins`, such as [25, 45]."
        )
    numbers = [match for match in map(_NUMBER.fullmatch, names) if match]
    fractional = any(number["fraction"] for number in numbers)
    limit = MAX_NUMBERS if fractional else attribute.max_numbers
    if limit and len(numbers) > limit:
        codes = "" if fractional else ", or `codes: true` if the numbers name categories"
        raise InputError(
            f"{attribute.setting} looks continuous, with {len(numbers):,} different numbers. "
            f"Give it `bins`, such as [25, 45]{codes}."
        )


def _renames(attribute: Attribute) -> dict[str, str | None]:
    """What `merge` and `unknown` make of each value's key; None is unknown."""
    renames: dict[str, str | None] = {}
    for target, sources in attribute.merge.items():
        for source in [target, *sources]:
            if renames.setdefault(value_key(source), spelling(target)) != spelling(target):
                raise InputError(
                    f"{attribute.setting}.merge puts {spelling(source)!r} in two groups. "
                    "Choose one."
                )
    return renames | {value_key(value): None for value in [*attribute.unknown, UNKNOWN]}


def natural_order(name: str) -> list[tuple[int, str]]:
    """A key for sorting, by which `grade 2` comes before `grade 10`."""
    parts = re.split(r"(\d{1,18})", name.casefold())
    return [(int(part) if index % 2 else 0, part) for index, part in enumerate(parts)]


def _named(column: Column, attribute: Attribute) -> Column:
    """With the values merged, the unknown ones blank, and the groups in order."""
    renames = _renames(attribute)
    present = {value_key(name): name for name in column.names}
    listed = [
        name for name in attribute.order if attribute.lists_empty or value_key(name) in present
    ]
    spelt = {value_key(name): name for name in listed} | present
    renamed = {key: renames.get(key, name) for key, name in spelt.items()}
    names = list(dict.fromkeys(name for name in renamed.values() if name))
    if not attribute.order:
        names.sort(key=natural_order)
    position = {name: code for code, name in enumerate(names)}
    codes = (position.get(renamed[value_key(name)] or "", BLANK) for name in column.names)
    return Column(column.recode(codes), tuple(names))
