"""Whether the labels themselves keep a model from having equal errors and equal outputs at once.

Where two groups' labels differ, a model that errs alike in both must treat them differently, and
one that treats them alike must err differently. No model escapes that, so a team must choose.
"""

from collections.abc import Iterator

from faircode.comparing.group_pairs import GroupPairs
from faircode.decision.case import Case
from faircode.decision.result import statement
from faircode.findings import Statement
from faircode.measures.metrics import Metric

_MOST_TRIED = 50  # of the pairs whose labels differ, those against the reference first


def conflicting_aims(case: Case) -> Iterator[Statement]:
    """For each attribute where the policy gates both, its clearest such pair of groups."""
    on_errors = [metric.name for metric in case.required_metrics if metric.needs_labels]
    on_outputs = [metric for metric in case.required_metrics if not metric.needs_labels]
    if not (on_errors and on_outputs and case.counts.overall.labelled) or case.is_matched:
        return
    for attribute in case.attributes.values():
        for table in case.tables_of(attribute):
            found = None
            if on_outputs[0] in table.pairs:
                found = _clearest(case, table.pairs[on_outputs[0]], on_outputs[0])
            if found:
                names = [metric.name for metric in on_outputs]
                yield statement("conflicting_aims", **found, on_errors=on_errors, on_outputs=names)
                break


def _clearest(case: Case, pairs: GroupPairs, metric: Metric) -> dict[str, object] | None:
    """Labels must differ surely, and by so much that equal errors use half of the metric's room."""
    labels, overall = case.task.labels, case.counts.total(pairs.attribute.of_class)
    differing = pairs.significant(labels, pairs.judged_pairs() & (pairs.sizes(labels) > 0))
    room = metric.size(metric.band(pairs.rules)[1])
    for index in pairs.ranked([labels], differing)[:_MOST_TRIED]:
        sides = pairs.sides(labels, index)
        outputs = [case.task.output_at_equal_errors(side.value, overall) for side in sides]
        if outputs[0] is None or outputs[1] is None:
            return None
        size = metric.size(metric.between(outputs[0], outputs[1], pairs.rules))
        if size > room / 2:
            group, reference = pairs.pair_names(index)
            return {
                **pairs.subject,
                "group": group,
                "reference": reference,
                "labels": [side.value for side in sides],
                "outputs": outputs,
                "is_beyond_tolerance": bool(size > room),
            }
    return None
