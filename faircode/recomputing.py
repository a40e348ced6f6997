"""Working out again, from stored counts, what an audit concluded. Metrics are given by name."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from faircode.auditor import evaluate
from faircode.comparing.changes import Change, gap_changes
from faircode.comparing.disparities import disparities
from faircode.comparing.harms import Harm
from faircode.comparing.pairing import pair_groups
from faircode.comparing.same_rows import Correlations
from faircode.counts import Counts
from faircode.findings import MODEL_FINDINGS
from faircode.result import AuditResult
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of


def result_again(stored: AuditResult, metrics: Iterable[str]) -> AuditResult:
    """What needs the rows or the model, and not only the counts, is taken as stored."""
    about_the_model = [finding for finding in stored.findings if finding.code in MODEL_FINDINGS]
    result = evaluate(stored.counts, stored.rules, metrics)
    return result.explained(stored.explanation).despite(about_the_model)


def harms_again(counts: Counts, rules: Rules, metrics: Iterable[str]) -> tuple[Harm, ...]:
    _, harms = disparities(pair_groups(counts, rules, [metric_named(name) for name in metrics]))
    return harms


def changes_again(
    old: Counts, new: Counts, rules: Rules, paired: Correlations | None, metrics: Iterable[str]
) -> tuple[Change, ...]:
    return gap_changes(old, new, rules, paired, [metric_named(name) for name in metrics])


def rules_follow_from(rules: Rules, settings: Mapping[str, Any], counts: Counts) -> bool:
    """Whether these settings and counts give the rules that were applied."""
    as_set = replace(rules, **settings)
    return rules == task_of(as_set).completed(as_set, counts)


def cells_not_adding_up(counts: Counts, *, totals_hold_withheld: bool) -> Iterator[tuple[str, str]]:
    """Each cell and attribute whose groups do not add up to the total.

    An intersection falls short by the cells that it withholds. A single attribute may do so only
    with `totals_hold_withheld`, since an audit leaves its withheld rows out of the totals too.
    """
    for cell in counts.overall.cell_names:
        for table in counts.tables:
            if table.information:
                continue  # Estimated groups have rounded counts.
            in_groups = sum(group.count([cell]) for group in table.groups.values())
            total = counts.total(table.of_class).count([cell])
            if table.overlap:  # A row counts in each of its groups, but only once in any one.
                largest = max((group.count([cell]) for group in table.groups.values()), default=0)
                in_groups = max(largest, min(in_groups, total))
            shortfall = total - in_groups
            may_fall_short = table.withheld and (table.intersection_of or totals_hold_withheld)
            if shortfall < 0 or (shortfall > 0 and not may_fall_short):
                yield cell, table.name
