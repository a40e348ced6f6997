"""How yes-or-no labels and decisions are counted."""

from typing import ClassVar

from faircode.count_table import Roles, Tables
from faircode.counting.binary import encode_binary, like_label
from faircode.counting.margins import group_margins
from faircode.counting.task_rows import TaskRows
from faircode.counts import Counts
from faircode.spec import AuditSpec
from faircode.values import Column, Floats

NO_AND_YES = ("0", "1")


class BinaryRows(TaskRows):
    summable_roles: ClassVar[Roles] = ("score",)

    def encode(
        self, labels: Column, decisions: Column, sizes: Floats | None, spec: AuditSpec
    ) -> tuple[Column, Column]:
        label_codes = encode_binary(labels, spec.label) if spec.label else labels.codes
        coding = spec.decision_coding
        if spec.decision and spec.label:
            coding = like_label(decisions, coding, labels, spec.label)
        decision_codes = encode_binary(decisions, coding)
        return Column(label_codes, NO_AND_YES), Column(decision_codes, NO_AND_YES)

    def margins(self, tables: Tables, spec: AuditSpec) -> Counts:
        return group_margins(tables, spec)
