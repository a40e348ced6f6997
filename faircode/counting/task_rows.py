"""What counting must be told by a task: how to read its labels and decisions, and what to sum.

Each task fills this in, in `tasks/<task>/rows.py`. Counting is handed that object.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import narwhals as nw

from faircode.count_table import Roles, Tables
from faircode.counting.engines import Frame
from faircode.counts import Counts
from faircode.spec import AuditSpec
from faircode.values import Column, Floats


@dataclass(frozen=True)
class PreparedRows:
    """Rows with further columns that could be made only after a look at all of them.

    `centres` has what was taken off each summed column. `task_rows` takes the place of the object
    that prepared the rows, and remembers what the look showed.
    """

    rows: Frame
    centres: Mapping[str, float]
    task_rows: "TaskRows"


class TaskRows(ABC):
    """A task's part in counting. The defaults suit labels and decisions that are categories."""

    # Which of the roles "label" and "decision" hold numbers to be added up, not categories.
    number_roles: ClassVar[Roles] = ()
    # In a table of single cases, the roles under which a spreadsheet may have put a sum.
    summable_roles: ClassVar[Roles] = ()
    # The columns that are blanked where a row's label is withheld.
    label_columns: ClassVar[Roles] = ("label",)
    # The keys that each attribute is counted with, beside label and decision.
    extra_keys: ClassVar[Roles] = ()
    # The prepared columns whose means need to know which rows are one person's.
    averaged_columns: ClassVar[tuple[str, ...]] = ()

    def parsed_columns(self, frame: Frame, spec: AuditSpec) -> dict[str, nw.Expr]:
        """Further columns that are read from the user's table."""
        return {}

    def derived_columns(self, spec: AuditSpec) -> dict[str, nw.Expr]:
        """The columns that follow from the parsed ones."""
        return {}

    def prepare(self, rows: Frame, spec: AuditSpec) -> PreparedRows | None:
        """None where each row can be counted without regard to the others."""
        return None

    def sums(self, weight: nw.Expr | None, squared_weight: nw.Expr | None) -> dict[str, nw.Expr]:
        """What to add up beside the rows themselves. A weight of None means that all weigh 1."""
        return {}

    @abstractmethod
    def encode(
        self, labels: Column, decisions: Column, sizes: Floats | None, spec: AuditSpec
    ) -> tuple[Column, Column]:
        """Both columns, coded by one list of names. Each entry stands for `sizes` rows."""

    @abstractmethod
    def margins(self, tables: Tables, spec: AuditSpec) -> Counts:
        """The counts of everyone, of each attribute's groups, and of their intersections."""
