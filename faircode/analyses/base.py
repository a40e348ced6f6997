"""What every analysis must say about itself.

An analysis answers one question about an audit, such as "does the gap remain at equal controls?".
Its tables, findings and logged figures are all made from what the audit has `Found`. That holds
protected counts and figures that passed the `Disclosure`, so none of them can give a person away.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from faircode.analyses.stored import Explanation, Scores
from faircode.comparing.results import Results
from faircode.counting.row_counter import RowCounter
from faircode.counts import Counts
from faircode.findings import Finding
from faircode.frames import as_frame
from faircode.privacy.disclosure import Disclosure
from faircode.spec import Rules


@dataclass(frozen=True, repr=False)
class Found:
    """All that an audit has found. It holds no row."""

    counts: Counts
    rules: Rules
    results: Results
    findings: tuple[Finding, ...]
    scores: Scores | None = None
    explanation: Explanation = field(default_factory=Explanation)


@dataclass(frozen=True)
class Table:
    """A table of results, whose columns are the fields of the dataclass `row`.

    It is written to a CSV file if it has rows, or if `is_expected` says that none is a result.
    With a `title`, the report prints it as it is. Other tables have a section of their own.
    """

    name: str
    row: type
    rows: Callable[[Found], Iterable[Any]]
    is_expected: Callable[[Found], bool] = lambda found: False
    title: str | None = None

    def frame(self, found: Found) -> pd.DataFrame:
        return as_frame(list(self.rows(found)), self.row)


@dataclass(frozen=True)
class Logged:
    """A figure to log with the run, with `parts` such as its interval and its denominator.

    Its key is made of the names of its `subjects`, its `name`, and the class that it is `of`.
    """

    name: str
    value: float | None
    subjects: Sequence[str | None] = ()
    parts: Mapping[str, float | None] = field(default_factory=dict)
    of: str | None = None


def parts_of(row: object, names: Iterable[str]) -> dict[str, float | None]:
    return {name: getattr(row, name) for name in names}


class Analysis:
    """List each one in `ANALYSES`, and by its `name` in each task that supports it."""

    name: ClassVar[str]
    tables: ClassVar[tuple[Table, ...]]

    def count(self, found: Found, counter: RowCounter, disclosure: Disclosure) -> Found:
        """Add what needs more than the groups' counts, if the counter's spec asks for it.

        This is an analysis's only way to the rows. Whatever it adds must come from `disclosure`.
        """
        return found

    def findings(self, found: Found) -> Iterator[Finding]:
        return iter(())

    def logged(self, found: Found) -> Iterator[Logged]:
        return iter(())

    def taken_as_stored(self, found: Found) -> str | None:
        """Names its figures for `verify`, if there are some that the counts cannot give again."""
        return None
