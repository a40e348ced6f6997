"""From counts to everything that an audit concludes: estimates, gaps, findings and the outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from faircode.comparing.caveats import caveats
from faircode.comparing.disparities import disparities
from faircode.comparing.gaps import Gap, interval_method
from faircode.comparing.group_pairs import GroupPairs
from faircode.comparing.harms import Harm
from faircode.comparing.pairing import pair_groups
from faircode.comparing.widest import WidestGap, widest
from faircode.counts import FEW_LABELS, UNKNOWN, AttributeCounts, Counts
from faircode.findings import EXPLANATIONS, Finding
from faircode.group_counts import GroupCounts
from faircode.inference.averages import DIGITS
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of

Outcome = Literal["warning", "flagged", "inconclusive", "within_tolerance"]
EVERYONE = "(everyone)"
# Raised whenever the same counts and metrics would give another figure, verdict or finding.
METHOD = 3


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A row of rates.csv. With weights, `value` is weighted and the counts remain rows."""

    attribute: str
    group: str
    rate: str
    numerator: int | None = None
    denominator: int | None = None
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    effective_n: float | None = None
    note: str = ""
    of_class: str | None = None


@dataclass(frozen=True)
class Results:
    """An audit's figures.

    `overall` has everyone's estimates, and `rates` each group's. `widest_reliable` is `widest` for
    single attributes, without the noise of tiny groups. `corrections` has, by attribute, the
    number that multiplies its p-values.
    """

    outcome: Outcome
    overall: tuple[Estimate, ...]
    rates: tuple[Estimate, ...]
    gaps: tuple[Gap, ...]
    widest: tuple[WidestGap, ...]
    widest_reliable: tuple[WidestGap, ...] = field(metadata={"alias": "worst"})  # as it is stored
    corrections: dict[str, int]
    harms: tuple[Harm, ...] = ()


def compare_groups(
    counts: Counts, rules: Rules, metrics: Sequence[Metric]
) -> tuple[Results, tuple[Finding, ...]]:
    tables = pair_groups(counts, rules, metrics)
    gaps = tuple(gap for pairs in tables for gap in pairs.gaps())
    widest_gaps = tuple(_widest_gaps(tables, rules))
    found, harms = disparities(tables)
    findings = (*found, *caveats(counts, tables, rules))

    outcome: Outcome
    confirmed = {finding.code for finding in findings if finding.confirmed}
    if "masked_error_gap" in confirmed:
        outcome = "warning"
    elif confirmed:
        outcome = "flagged"
    elif (
        _nothing_stands_in_the_way(counts, findings)
        and _listed_gaps_are_tolerated(counts, rules, gaps, widest_gaps)
        and _required_pairs_are_cleared(counts, tables)
    ):
        outcome = "within_tolerance"
    else:
        outcome = "inconclusive"

    results = Results(
        outcome=outcome,
        overall=tuple(_overall_estimates(counts, rules)),
        rates=tuple(row for table in counts.tables for row in _group_estimates(table, rules)),
        gaps=gaps,
        widest=widest_gaps,
        widest_reliable=tuple(_widest_reliable_gaps(counts, tables, rules)),
        corrections={pairs.attribute.name: pairs.judge.correction for pairs in tables},
        harms=harms,
    )
    return results, findings


# What a pass needs


def _nothing_stands_in_the_way(counts: Counts, findings: Sequence[Finding]) -> bool:
    """No finding does more than explain the data, and no group is without rows."""
    if any(finding.code not in EXPLANATIONS for finding in findings):
        return False
    for attribute in counts.single:
        for name, group in attribute.groups.items():
            if name != UNKNOWN and not group.rows:
                return False
    return True


def _listed_gaps_are_tolerated(
    counts: Counts, rules: Rules, gaps: Sequence[Gap], widest_gaps: Sequence[WidestGap]
) -> bool:
    """Each gap to a reference is cleared, and no two groups are seen to be too far apart."""
    for gap in gaps:
        if gap.verdict != "within_tolerance" and metric_named(gap.metric).applies_to(counts):
            return False
    for widest_gap in widest_gaps:
        _, highest = metric_named(widest_gap.metric).band(rules)
        if round(widest_gap.value, DIGITS) > highest:
            return False
    return True


def _required_pairs_are_cleared(counts: Counts, tables: Sequence[GroupPairs]) -> bool:
    """Within each single attribute, every pair is cleared on every required metric."""
    for pairs in tables:
        if pairs.attribute.intersection_of:
            continue
        for metric in pairs.metrics:
            if metric.required and metric.applies_to(counts) and not pairs.cleared(metric).all():
                return False
    return True


# The widest gaps


def _plain_differences(pairs: GroupPairs) -> list[Metric]:
    return [metric for metric in pairs.metrics if not (metric.is_ratio or metric.is_standardised)]


def _widest_gaps(tables: Sequence[GroupPairs], rules: Rules) -> Iterator[WidestGap]:
    for pairs in tables:
        for metric in _plain_differences(pairs):
            if gap := widest(pairs, metric, rules.alpha):
                yield gap


def _widest_reliable_gaps(
    counts: Counts, tables: Sequence[GroupPairs], rules: Rules
) -> Iterator[WidestGap]:
    # The widest of these is the audit's headline, so their intervals hold together.
    alpha = rules.alpha / len(counts.single) / len(task_of(rules).judged_classes(counts))
    for pairs in tables:
        if pairs.attribute.intersection_of:
            continue
        for metric in _plain_differences(pairs):
            # Noise in tiny groups would top every ranking, so they count only if nothing else does.
            gap = widest(pairs, metric, alpha, reliable=True) or widest(pairs, metric, alpha)
            if gap:
                yield gap


# The estimates


def _overall_estimates(counts: Counts, rules: Rules) -> Iterator[Estimate]:
    for of_class in counts.totals:
        for measure in task_of(rules).measures(of_class):
            figures = _figures(measure, counts.total(of_class), rules)
            yield Estimate(
                attribute=EVERYONE, of_class=of_class, group=EVERYONE, rate=measure.name, **figures
            )


def _group_estimates(table: AttributeCounts, rules: Rules) -> Iterator[Estimate]:
    measures = task_of(rules).measures(table.of_class)
    new_row = partial(Estimate, attribute=table.name, of_class=table.of_class)
    for name, group in table.groups.items():
        for measure in measures:
            row = new_row(group=name, rate=measure.name, **_figures(measure, group, rules))
            if name in table.few_labels and not row.denominator:
                row = replace(row, numerator=None, denominator=None, note=FEW_LABELS)
            yield row
    for name, note in table.withheld.items():
        for measure in measures:
            yield new_row(group=name, rate=measure.name, note=note)


def _figures(measure: Measure, group: GroupCounts, rules: Rules) -> dict[str, Any]:
    """The fields of an `Estimate` that hold the measure's figures, or the reason for none."""
    counted = {"numerator": measure.numerator(group), "denominator": measure.cases(group)}
    estimate = measure.estimate(group)
    if not estimate:
        return {**counted, "note": estimate.reason}
    low, high = measure.interval(estimate, interval_method(rules))
    return {
        **counted,
        "value": estimate.value,
        "ci_low": low,
        "ci_high": high,
        "effective_n": float(estimate.size),
    }
