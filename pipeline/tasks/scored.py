"""A table that a loaded model has scored, on its way to an audit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw

from faircode.toolkit.requests import AuditSpec
from faircode.toolkit.results import GroupCounts
from faircode.toolkit.rows import Frame
from pipeline.portable.reading import Reading


@dataclass(frozen=True)
class ScoredRows:
    """`rows` have the column "output", and "score" too if the model `has_scores` beside it.

    `reading` made those from what the model returned, and `spec` says how they are audited.
    """

    rows: Frame
    spec: AuditSpec
    reading: Reading
    has_scores: bool
    # Which of the two columns, as `reading` makes them, settles a row's decision.
    deciding_column: str = "output"
    # Added to the model's description, such as ", positive at a score of 0.5 or more".
    cutoff_in_words: str = ""
    # Raises an error if the counts of all rows show that the model was misread.
    check: Callable[[GroupCounts], None] | None = None

    def with_columns(self, **columns: nw.Expr) -> Self:
        return replace(self, rows=self.rows.with_columns(**columns))

    def with_spec(self, **changes: Any) -> Self:
        return replace(self, spec=replace(self.spec, **changes))
