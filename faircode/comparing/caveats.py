"""Findings about what the data can and cannot show. None of them is a confirmed disparity."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from math import inf
from typing import Any

from faircode.comparing.gaps import Judge
from faircode.comparing.group_pairs import MOST_UNKNOWN, MOST_UNKNOWN_IGNORED, GroupPairs
from faircode.comparing.missing_labels import could_hide_a_gap
from faircode.counts import UNKNOWN, AttributeCounts, Counts, GroupKey, OfClass
from faircode.findings import Finding, as_evidence
from faircode.group_counts import GroupCounts
from faircode.inference.averages import gap_size
from faircode.measures.base import Measure
from faircode.measures.metrics import tested_measures
from faircode.measures.rates import (
    BASE_RATE,
    LABELLED,
    LABELLED_IF_NOT_SELECTED,
    LABELLED_IF_SELECTED,
)
from faircode.spec import MAX_GROUPS, Rules
from faircode.tasks import task_of

_LEAST_INFORMATION = 0.1


def caveats(counts: Counts, attributes: Sequence[GroupPairs], rules: Rules) -> Iterator[Finding]:
    """Of several classes, the first to earn a kind of caveat speaks for the others."""
    told: dict[object, Finding] = {}
    for finding in _caveats(counts, attributes, rules):
        told.setdefault(
            (finding.code, finding.attribute) if finding.of_class else id(finding), finding
        )
    return iter(told.values())


def _caveats(counts: Counts, attributes: Sequence[GroupPairs], rules: Rules) -> Iterator[Finding]:
    yield from _one_for_each_attribute(task_of(rules).weak_model(counts, rules))
    if counts.expects_labels and counts.overall.rows and not counts.overall.labelled:
        yield Finding(code="blank_labels")
    for name in counts.class_totals or [None]:
        yield from (replace(f, of_class=name) for f in _missing_labels(counts.total(name), rules))
    small: set[GroupKey | OfClass] = set()
    for pairs in attributes:
        yield from _small_denominators(pairs, small, has_labels=counts.overall.labelled > 0)
        if pairs.attribute.of_class and not pairs.attribute.intersection_of:
            yield from _unknown_groups(pairs, counts)
            yield from _differing(pairs, "base_rates_differ", BASE_RATE)
        if pairs.attribute.of_class:
            continue
        yield from _estimated(pairs.attribute)
        if pairs.attribute.few_labels and not pairs.attribute.intersection_of:
            names = list(pairs.attribute.few_labels)
            yield Finding(
                code="withheld_labels", attribute=pairs.attribute.name, evidence={"groups": names}
            )
        if not pairs.attribute.intersection_of:
            if names := [name for name in pairs.attribute.too_small if name != UNKNOWN]:
                yield Finding(
                    code="withheld_groups",
                    attribute=pairs.attribute.name,
                    evidence={"groups": names},
                )
            if len(pairs.names) < 2:
                evidence = {"groups": pairs.names}
                yield Finding(
                    code="not_compared", attribute=pairs.attribute.name, evidence=evidence
                )
            if any(metric.required for metric in pairs.metrics):
                yield from _unknown_groups(pairs, counts)
            yield from _uneven_labels(pairs, rules)
            yield from _differing(pairs, "base_rates_differ", BASE_RATE)
            yield from _similar_names(pairs.attribute)
    for name in counts.skipped_intersections:
        yield Finding(code="not_compared", attribute=name, evidence={"limit": MAX_GROUPS})


def _one_for_each_attribute(faults: Iterable[Finding]) -> Iterator[Finding]:
    """The first group in which the model is useless speaks for the attribute's others."""
    for attribute, alike in groupby(faults, lambda fault: fault.attribute):
        if attribute is None:
            yield from alike
            continue
        lead, *others = alike
        yield replace(lead, evidence={**(lead.evidence or {}), "others": [f.group for f in others]})


def _uneven_labels(pairs: GroupPairs, rules: Rules) -> Iterator[Finding]:
    tolerance = task_of(rules).share_tolerance(rules)
    if found := list(_differing(pairs, "selected_labels", LABELLED, tolerance)):
        yield from found
        return
    for metric in (metric for metric in pairs.metrics if metric.required):
        if (hidden := could_hide_a_gap(pairs, metric)).any():
            yield pairs.finding("selected_labels", pairs.ranked([LABELLED], hidden)[0], [LABELLED])
            return


def _estimated(attribute: AttributeCounts) -> Iterator[Finding]:
    if attribute.information:
        yield Finding(code="estimated_groups", attribute=attribute.name)
    if weak := {n: x for n, x in attribute.information.items() if x < _LEAST_INFORMATION}:
        yield Finding(
            code="weak_probabilities", attribute=attribute.name, evidence={"groups": weak}
        )


def _unknown_groups(pairs: GroupPairs, counts: Counts) -> Iterator[Finding]:
    """Many such rows must be cleared. A few must only not be flagged."""
    unknown = pairs.with_unknown()
    if not unknown:
        return
    share = pairs.attribute.unknown_share
    metrics = [m for m in pairs.metrics if m.required and m.applies_to(counts)]
    flagged = [metric.name for metric in metrics if unknown.flagged([metric]).any()]
    uncleared = [metric.name for metric in metrics if not unknown.cleared(metric).all()]
    if flagged or (uncleared and share > MOST_UNKNOWN_IGNORED) or share > MOST_UNKNOWN:
        evidence = {"share": share, "uncleared": uncleared, "flagged": flagged}
        rates = [task_of(pairs.rules).output]
        yield unknown.finding("unknown_groups", 0, rates, evidence=evidence)


def _missing_labels(overall: GroupCounts, rules: Rules) -> Iterator[Finding]:
    if overall.rows and not overall.labelled:
        yield Finding(code="no_labels", evidence={"rows": overall.rows})
    a, b = LABELLED_IF_SELECTED.estimate(overall), LABELLED_IF_NOT_SELECTED.estimate(overall)
    if (
        a
        and b
        and (
            Judge(rules, 1).is_significant(LABELLED, (a, b)) or gap_size((a, b)) >= rules.tolerance
        )
    ):
        yield Finding(code="selected_labels", evidence=as_evidence({LABELLED: (a, b)}))


def _differing(pairs: GroupPairs, code: str, rate: Measure, size: float = inf) -> Iterator[Finding]:
    """The leading pair whose rates differ significantly, or by `size`."""
    sizes = pairs.sizes(rate)
    if (differing := (sizes >= size) | pairs.significant(rate, sizes > 0)).any():
        yield pairs.finding(code, pairs.ranked([rate], differing)[0], [rate])


def _small_denominators(
    pairs: GroupPairs, told: set[GroupKey | OfClass], *, has_labels: bool
) -> Iterator[Finding]:
    """Not for the cells of a group that is `told` to be small already."""
    averages = (rate for rate in tested_measures(pairs.metrics) if rate.is_average)
    rates = [rate for rate in averages if has_labels or not rate.needs_labels]
    small: dict[str, dict[str, Any]] = {}
    for name in (n for n in pairs.names if told.isdisjoint(pairs.attribute.membership(n))):
        counts = pairs.groups[name]
        sizes = {
            r: p.size if (p := r.estimate(counts)) else 0 for r in rates if not r.is_forced(counts)
        }
        if not sizes:
            continue
        rate = min(sizes, key=sizes.__getitem__)
        if sizes[rate] < pairs.rules.min_denominator:
            small[name] = {"among": rate.among, "rows": rate.cases(counts), "size": sizes[rate]}
    if not pairs.attribute.intersection_of:
        told.update(*map(pairs.attribute.membership, small))
    if small and len(pairs.names) > 1:
        reference = pairs.names[0]
        names = sorted(small, key=lambda name: (name == reference, small[name]["size"]))
        yield Finding(
            code="small_denominator",
            **pairs.subject,
            group=names[0],
            reference=reference,
            related=tuple((name, reference) for name in names[1:]),
            evidence={"smallest": {name: small[name] for name in names}},
        )


def _similar_names(attribute: AttributeCounts) -> Iterator[Finding]:
    def squeezed(name: str) -> str:
        return re.sub(r"[ _/-]|(?<=[^\W\d])\.", "", name.casefold())

    for short, long in pairwise(
        sorted((n for n in attribute.groups if n != UNKNOWN), key=squeezed)
    ):
        cut_mid_word = (
            len(short) >= 5
            and long.casefold().startswith(short.casefold())
            and long[len(short) - 1 : len(short) + 1].isalpha()
        )
        if cut_mid_word or (squeezed(short) == squeezed(long) and squeezed(short).isalpha()):
            yield Finding(
                code="similar_group_names", attribute=attribute.name, group=short, reference=long
            )
