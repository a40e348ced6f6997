"""What a reader of the gate's decision must know besides its reasons. A note never fails it."""

from collections.abc import Iterator

import numpy as np

from faircode.counts import UNKNOWN
from faircode.decision.case import Case, Table
from faircode.decision.result import statement
from faircode.findings import Statement


def notes(case: Case, *, passed: bool) -> list[Statement]:
    found = list(_rows_without_a_group(case))
    if case.policy.controlled:
        controls = [control.name for control in case.audit.spec.controls]
        found.append(statement("judged_at_equal_controls", controls=controls))
    if passed:
        found.extend(_not_shown_by_a_pass(case))
    if case.audit.is_of_earlier_method:
        found.append(statement("judged_again"))
    return found


def _rows_without_a_group(case: Case) -> Iterator[Statement]:
    rows = case.counts.overall.rows
    for name, attribute in case.attributes.items():
        if UNKNOWN in attribute.groups:
            unknown = attribute.groups[UNKNOWN].rows
            yield statement("unknown_group", attribute=name, unknown=unknown, rows=rows)


def _not_shown_by_a_pass(case: Case) -> Iterator[Statement]:
    if not case.counts.overall.labelled:
        yield statement("no_labels")
    left_out = [a.name for a in case.counts.single if a.name not in case.attributes]
    left_out += [m.name for m in case.available_metrics if m not in case.metrics]
    if left_out:
        yield statement("not_gated", names=left_out)
    for table in case.tables.values():
        yield from _withheld_cells(table)
        yield from _pairs_not_cleared(case, table)


def _withheld_cells(table: Table) -> Iterator[Statement]:
    attribute = table.attribute
    if attribute.intersection_of and attribute.withheld and not attribute.of_class:
        small, cover = len(attribute.too_small), len(attribute.cover)
        yield statement("cells_withheld", attribute=attribute.name, small=small, cover=cover)


def _pairs_not_cleared(case: Case, table: Table) -> Iterator[Statement]:
    """A pass allows them if they are waived, in an intersection, or on a metric not required."""
    uncleared = {
        metric.name: ~pairs.cleared(metric)
        for metric, pairs in table.pairs.items()
        if metric.applies_to(case.counts)
    }
    metrics = [name for name, mask in uncleared.items() if mask.any()]
    if metrics:
        on_any_metric = np.logical_or.reduce(list(uncleared.values()))
        yield statement(
            "left_open",
            attribute=table.attribute.name,
            of_class=table.attribute.of_class,
            metrics=metrics,
            open=int(on_any_metric.sum()),
            pairs=len(on_any_metric),
        )
