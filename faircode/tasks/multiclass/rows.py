"""How labels and decisions of several classes are counted."""

from dataclasses import replace
from functools import partial

from faircode.count_table import Tables, transformed
from faircode.counting.margins import group_margins, with_pictures
from faircode.counting.task_rows import TaskRows
from faircode.counts import AttributeCounts, Counts
from faircode.spec import AuditSpec
from faircode.tasks.multiclass.class_rules import class_sets
from faircode.tasks.multiclass.classes import (
    against_the_rest,
    confusion_matrices,
    encode_classes,
    occurring_classes,
    right_or_wrong,
)
from faircode.values import Column, Floats


class ClassRows(TaskRows):
    summable_roles = ("label", "decision")

    def encode(
        self, labels: Column, decisions: Column, sizes: Floats | None, spec: AuditSpec
    ) -> tuple[Column, Column]:
        return encode_classes(labels, decisions, sizes, spec)

    def margins(self, tables: Tables, spec: AuditSpec) -> Counts:
        """Once for each class against the rest, and once for whether a decision is right."""
        classes = occurring_classes(tables(()), spec)
        by_class: list[AttributeCounts] = []
        class_totals = {}
        for name, members in class_sets(replace(spec, classes=classes)).items():
            class_tables = transformed(tables, partial(against_the_rest, classes=members))
            class_counts = group_margins(class_tables, spec)
            class_totals[name] = class_counts.overall
            for attribute in class_counts.attributes:
                by_class.append(replace(attribute, of_class=name))

        counts = group_margins(transformed(tables, right_or_wrong), spec)
        matrices = {
            attribute.name: confusion_matrices(tables((role,)), classes, role)
            for role, attribute in spec.groups.items()
        }
        return replace(
            with_pictures(counts, matrices),
            classes=classes,
            by_class=tuple(by_class),
            class_totals=class_totals,
        )
