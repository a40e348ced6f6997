"""Turn a column's values into named groups, as an attribute's bins and merges ask."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from faircode.counts import UNKNOWN
from faircode.errors import InputError, suggestion
from faircode.spec import MAX_GROUPS, MAX_NUMBERS, Attribute
from faircode.values import BLANK, Column, Floats, distinct_values, spelling, value_key

_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?P<fraction>[.,]\d+)?")


@dataclass(frozen=True)
class Grouping(Column):
    """Each row's group under one attribute. Rows of unknown group have the code -1."""

    attribute: str
    reference: str | None = None


def encode_groups(values: "pd.Series[Any]", attribute: Attribute, rows: Floats | None) -> Grouping:
    """For an attribute with `bins`, the values are already positions among the bins."""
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
