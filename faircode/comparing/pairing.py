"""Setting up the pairs of every table of an audit, with each one's share of the audit's alpha."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from math import comb

from faircode.comparing.gaps import Judge
from faircode.comparing.group_pairs import GroupPairs
from faircode.comparing.reuse import KeptWithCounts
from faircode.counts import AttributeCounts, Counts
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric, tested_measures
from faircode.spec import Rules
from faircode.tasks import task_of

_kept_pairs: KeptWithCounts[list[GroupPairs]] = KeptWithCounts()


def pair_groups(counts: Counts, rules: Rules, metrics: Sequence[Metric]) -> list[GroupPairs]:
    """The pairs of each table of the counts.

    Callers with the same counts, rules and metrics get the same objects, and so share their tests.
    """
    # A whole spec may be passed as the rules. Only its rules matter, so only they are kept.
    rules = Rules(**{rule.name: getattr(rules, rule.name) for rule in fields(Rules)})
    metrics = tuple(metrics)
    found = _kept_pairs.get(counts, (rules, metrics), lambda: _new_pairs(counts, rules, metrics))
    return list(found)


def _new_pairs(counts: Counts, rules: Rules, metrics: Sequence[Metric]) -> list[GroupPairs]:
    corrections = _corrections(counts, rules, metrics)
    found = []
    for table in counts.tables:
        judge = Judge(
            task_of(rules).rules_for(rules, table.of_class),
            corrections[table.name],
            can_clear=not table.information,
        )
        whole = counts.attribute(table.name).groups
        found.append(GroupPairs(table, judge, _metrics_of(table, rules, metrics), whole=whole))
    return found


def _metrics_of(table: AttributeCounts, rules: Rules, metrics: Sequence[Metric]) -> list[Metric]:
    reported = task_of(rules).measures(table.of_class)
    return [metric for metric in metrics if metric.measure in reported]


def _corrections(counts: Counts, rules: Rules, metrics: Sequence[Metric]) -> dict[str, int]:
    """By attribute, the number that multiplies its p-values.

    The audit's alpha is shared equally between the attributes, and then between the tests of all
    of an attribute's tables. That is a weighted Bonferroni correction: an attribute with many
    groups pays for its own pairs, and does not blunt the tests of the others.
    """
    tests: Counter[str] = Counter()
    for table in counts.tables:
        measures = tested_measures(_metrics_of(table, rules, metrics))
        if not counts.overall.labelled:
            measures = [measure for measure in measures if not measure.needs_labels]
        tests[table.name] += sum(_tested_pairs(table, measure) for measure in measures)
    tested_attributes = sum(count > 0 for count in tests.values())
    return {name: count * tested_attributes for name, count in tests.items()}


def _tested_pairs(table: AttributeCounts, measure: Measure) -> int:
    """Groups that are hidden as cover count too, since their verdicts are published."""
    with_a_value = sum(bool(measure.estimate(group)) for group in table.compared.values())
    return comb(with_a_value + len(table.cover), 2)
