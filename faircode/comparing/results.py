"""From counts to everything that an audit concludes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal

from faircode.comparing.caveats import caveats
from faircode.comparing.disparities import disparities
from faircode.comparing.gaps import Gap, interval_method
from faircode.comparing.group_pairs import GroupPairs, pair_groups
from faircode.comparing.harms import Harm
from faircode.comparing.widest import WidestGap, widest
from faircode.counts import FEW_LABELS, UNKNOWN, AttributeCounts, Counts, TableKey
from faircode.findings import EXPLANATIONS, Finding
from faircode.group_counts import GroupCounts
from faircode.inference.averages import DIGITS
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
    """`widest_reliable` is `widest` for single attributes, without the noise of tiny groups."""

    outcome: Outcome
    overall: tuple[Estimate, ...]
    rates: tuple[Estimate, ...]
    gaps: tuple[Gap, ...]
    widest: tuple[WidestGap, ...]
    widest_reliable: tuple[WidestGap, ...] = field(metadata={"alias": "worst"})  # as it is stored
    corrections: dict[str, int]
    harms: tuple[Harm, ...] = ()


def analyse(
    counts: Counts, rules: Rules, metrics: Sequence[Metric]
) -> tuple[Results, tuple[Finding, ...]]:
    attributes = pair_groups(counts, rules, metrics)
    differences = [
        (p, metric)
        for p in attributes
        for metric in p.metrics
        if not (metric.is_ratio or metric.is_standardised)
    ]
    gaps = tuple(gap for pairs in attributes for gap in pairs.gaps())
    apart = tuple(gap for pairs, m in differences if (gap := widest(pairs, m, rules.alpha)))
    # The widest of these is the audit's headline, so their intervals hold together.
    shared = rules.alpha / len(counts.single) / max(1, len(counts.class_totals))
    found, harms = disparities(attributes)
    findings = (*found, *caveats(counts, attributes, rules))
    results = Results(
        outcome=_outcome(counts, attributes, gaps, apart, findings),
        overall=tuple(
            rate
            for name in (None, *counts.class_totals)
            for rate in _estimates((EVERYONE, name), EVERYONE, counts.total(name), rules)
        ),
        rates=tuple(rate for attribute in counts.tables for rate in _rates(attribute, rules)),
        gaps=gaps,
        widest=apart,
        # Noise in tiny groups would top every ranking, so they count only where nothing else does.
        widest_reliable=tuple(
            gap
            for pairs, metric in differences
            if not pairs.attribute.intersection_of
            and (
                gap := widest(pairs, metric, shared, reliable=True) or widest(pairs, metric, shared)
            )
        ),
        corrections={pairs.attribute.name: pairs.judge.correction for pairs in attributes},
        harms=harms,
    )
    return results, findings


def _rates(attribute: AttributeCounts, rules: Rules) -> Iterator[Estimate]:
    for group, confusion in attribute.groups.items():
        for estimate in _estimates(attribute.key, group, confusion, rules):
            if group in attribute.few_labels and not estimate.denominator:
                estimate = replace(estimate, numerator=None, denominator=None, note=FEW_LABELS)
            yield estimate
    for (group, note), rate in product(
        attribute.withheld.items(), task_of(rules).measures(attribute.of_class)
    ):
        yield Estimate(
            attribute=attribute.name,
            of_class=attribute.of_class,
            group=group,
            rate=rate.name,
            note=note,
        )


def _estimates(
    table: TableKey, group: str, confusion: GroupCounts, rules: Rules
) -> Iterator[Estimate]:
    method, (attribute, of_class) = interval_method(rules), table
    for rate in task_of(rules).measures(of_class):
        p = rate.estimate(confusion)
        low, high = rate.interval(p, method) if p else (None, None)
        yield Estimate(
            attribute=str(attribute),
            of_class=of_class,
            group=group,
            rate=rate.name,
            numerator=rate.numerator(confusion),
            denominator=rate.cases(confusion),
            value=p.value if p else None,
            ci_low=low,
            ci_high=high,
            effective_n=float(p.size) if p else None,
            note="" if p else p.reason,
        )


def _outcome(
    counts: Counts,
    attributes: Sequence[GroupPairs],
    gaps: Sequence[Gap],
    apart: Sequence[WidestGap],
    findings: Sequence[Finding],
) -> Outcome:
    confirmed = {finding.code for finding in findings if finding.confirmed}
    if confirmed:
        return "warning" if "masked_error_gap" in confirmed else "flagged"
    cleared = (
        all(
            g.verdict == "within_tolerance"
            for g in gaps
            if metric_named(g.metric).applies_to(counts)
        )
        and all(
            round(gap.value, DIGITS) <= metric_named(gap.metric).band(attributes[0].rules)[1]
            for gap in apart
        )
        and all(finding.code in EXPLANATIONS for finding in findings)
        and all(c.rows or name == UNKNOWN for a in counts.single for name, c in a.groups.items())
        and all(
            pairs.cleared(metric).all()
            for pairs in attributes
            if not pairs.attribute.intersection_of
            for metric in pairs.metrics
            if metric.required and metric.applies_to(counts)
        )
    )
    return "within_tolerance" if cleared else "inconclusive"
