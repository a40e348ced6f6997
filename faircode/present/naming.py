"""Columns, groups and conditions as a reader sees them, by the user's own names for them."""

import re
from collections.abc import Iterable

from faircode.analyses.stored import EqualScoreGap
from faircode.comparing.gaps import Gap
from faircode.count_table import crossed_name, crossed_parts
from faircode.counts import UNKNOWN
from faircode.findings import Statement
from faircode.matching.strata import read_conditions
from faircode.names import LONGEST_NAME
from faircode.spec import AuditSpec, Rules
from faircode.values import value_key

_NUMBER = r"(-?\d[\d.]*(?:e[-+]?\d+)?)"
# How the parts of a column of numbers are stored, and how they are read aloud.
_RANGES = {
    re.compile(f"<{_NUMBER}"): "under {}",
    re.compile(f"{_NUMBER} to <{_NUMBER}"): "from {} to under {}",
    re.compile(rf"{_NUMBER}\+"): "{} or more",
}


def shortened(text: str, longest: int = 44) -> str:
    """Cut in the middle, since long names often differ only at the end."""
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half + 1 :]}"


class Naming:
    """A name is given whole, unless it is over `longest` characters."""

    def __init__(self, rules: Rules, longest: int = LONGEST_NAME) -> None:
        self._longest = longest
        self._columns = {value_key(column): own.name for column, own in rules.names.items()}
        self._groups = {
            (value_key(column), value_key(group)): name
            for column, own in rules.names.items()
            for group, name in own.groups.items()
        }
        self._sorting_columns = rules.sorting_columns if isinstance(rules, AuditSpec) else []

    def text(self, text: object) -> str:
        """For what the user cannot name, such as a class."""
        return shortened(str(text), self._longest)

    def column(self, column: str) -> str:
        return self.text(self._columns.get(value_key(column)) or column)

    def columns(self, columns: Iterable[str]) -> list[str]:
        return [self.column(column) for column in columns]

    def attribute(self, attribute: str | None, of_class: str | None = None) -> str:
        """A single one or an intersection, with the class whose figures are meant."""
        name = crossed_name(self.columns(self._parts(attribute or "")))
        return f"{name}: {self.text(of_class)}" if of_class else name

    def group(self, attribute: str | None, group: str | None) -> str:
        """A group of a single attribute, or a cell of an intersection."""
        columns = self._parts(attribute or "")
        values = crossed_parts(group or "") if len(columns) > 1 else [group or ""]
        if len(values) != len(columns):
            return self.text(group)
        return crossed_name([self._value(*part) for part in zip(columns, values, strict=True)])

    def groups(self, attribute: str | None, groups: Iterable[str]) -> list[str]:
        return [self.group(attribute, group) for group in groups]

    def whose(self, attribute: str | None, group: str | None) -> str:
        """A group's name, such as "no" or "2", may mean nothing without its attribute."""
        if group == UNKNOWN:
            return f"rows of unknown {self.attribute(attribute)}"
        return f"{self.group(attribute, group)} ({self.attribute(attribute)})"

    def pair(self, about: Statement | Gap | EqualScoreGap, joined_by: str = "against") -> str:
        """Such as "Women against Men (sex)"."""
        group, other = (self.group(about.attribute, own) for own in (about.group, about.reference))
        of_class = None if isinstance(about, EqualScoreGap) else about.of_class
        return f"{group} {joined_by} {other} ({self.attribute(about.attribute, of_class)})"

    def conditions(self, stored: str) -> str:
        """A stratum or a slice, such as "grade is A and income is under 25"."""
        conditions = read_conditions(stored, self._sorting_columns)
        if not conditions:
            return self.text(stored)
        return " and ".join(
            f"{self.column(column)} is {self._in_words(column, value)}"
            for column, value in conditions
        )

    def _parts(self, attribute: str) -> list[str]:
        is_single = attribute in self._sorting_columns or not self._sorting_columns
        return [attribute] if is_single else crossed_parts(attribute)

    def _value(self, column: str, value: str) -> str:
        if not self._groups:  # to save time where there are many groups
            return self.text(value)
        return self.text(self._groups.get((value_key(column), value_key(value)), value))

    def _in_words(self, column: str, value: str) -> str:
        if (value_key(column), value_key(value)) in self._groups:
            return self._value(column, value)
        for pattern, words in _RANGES.items():
            if match := pattern.fullmatch(value):
                return words.format(*(end.replace("-", "−") for end in match.groups()))
        return "blank" if value == UNKNOWN else self.text(value)
