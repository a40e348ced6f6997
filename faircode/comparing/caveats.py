"""Findings about what the data can and cannot show. None of them is a confirmed disparity."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from math import inf
from typing import Any

from faircode.comparing.gaps import Judge
from faircode.comparing.group_pairs import (
    MOST_UNKNOWN,
    MOST_UNKNOWN_IGNORED,
    REFERENCE_PLACE,
    GroupPairs,
)
from faircode.comparing.missing_labels import could_hide_a_gap
from faircode.counts import UNKNOWN, AttributeCounts, Counts, GroupKey, OfClass
from faircode.findings import Finding, as_evidence
from faircode.group_counts import GroupCounts
from faircode.inference.averages import gap_size
from faircode.measures.base import Measure
from faircode.measures.metrics import tested_measures
from faircode.measures.rates import BASE_RATE, LABELLED
from faircode.spec import MAX_GROUPS, Rules
from faircode.tasks import task_of
from faircode.values import separator_among

# Probabilities are weak where a row of an estimated group is worth less than this many known ones.
_LEAST_INFORMATION = 0.1
_SHORTEST_CUT_NAME = 5  # letters


def caveats(counts: Counts, tables: Sequence[GroupPairs], rules: Rules) -> list[Finding]:
    """Those about the model, then those about the labels, then those about each attribute."""
    found = [
        *_weak_model(counts, rules),
        *_missing_labels(counts, rules),
        *_about_attributes(counts, tables),
    ]
    for name in counts.skipped_intersections:
        found.append(Finding(code="not_compared", attribute=name, evidence={"limit": MAX_GROUPS}))
    return list(_once_for_all_classes(found))


def _once_for_all_classes(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Of the findings that name a class, the first of each kind speaks for its attribute."""
    told = set()
    for finding in findings:
        kind = (finding.code, finding.attribute)
        if not finding.of_class:
            yield finding
        elif kind not in told:
            told.add(kind)
            yield finding


# About all rows


def _weak_model(counts: Counts, rules: Rules) -> Iterator[Finding]:
    """The first group in which the model is useless speaks for the attribute's others."""
    faults = task_of(rules).weak_model(counts, rules)
    for attribute, alike in groupby(faults, lambda fault: fault.attribute):
        if attribute is None:
            yield from alike
            continue
        leading, *others = alike
        evidence = dict(leading.evidence or {})
        evidence["others"] = [other.group for other in others]
        yield replace(leading, evidence=evidence)


def _missing_labels(counts: Counts, rules: Rules) -> Iterator[Finding]:
    if counts.expects_labels and counts.overall.rows and not counts.overall.labelled:
        yield Finding(code="blank_labels")
    for of_class in task_of(rules).judged_classes(counts):
        everyone = counts.total(of_class)
        if everyone.rows and not everyone.labelled:
            yield Finding(code="no_labels", of_class=of_class, evidence={"rows": everyone.rows})
        yield from _labels_follow_decisions(everyone, of_class, rules)


def _labels_follow_decisions(
    everyone: GroupCounts, of_class: str | None, rules: Rules
) -> Iterator[Finding]:
    """Where one decision gets a label more often than another, as approved loans do."""
    shares = [share.estimate(everyone) for share in task_of(rules).labelled_by_decision]
    for first, second in pairwise(shares):
        if not (first and second):
            continue
        sides = (first, second)
        is_significant = Judge(rules, correction=1).is_significant(LABELLED, sides)
        if is_significant or gap_size(sides) >= rules.tolerance:
            evidence = as_evidence({LABELLED: sides})
            yield Finding(code="selected_labels", of_class=of_class, evidence=evidence)


# About each attribute


def _about_attributes(counts: Counts, tables: Sequence[GroupPairs]) -> Iterator[Finding]:
    """Where an attribute has several tables, its people are described with the first."""
    known_small: set[GroupKey | OfClass] = set()
    described: set[str] = set()
    for pairs in tables:
        attribute = pairs.attribute
        is_first_table = attribute.name not in described
        described.add(attribute.name)

        small = _small_groups(pairs, known_small, has_labels=counts.overall.labelled > 0)
        if small and len(pairs.names) > 1:
            yield _small_denominator(pairs, small)
        if is_first_table:
            yield from _estimated_groups(attribute)
        if attribute.intersection_of:
            continue  # The rest has been said of its attributes.

        for name in small:
            known_small.update(attribute.membership(name))
        if is_first_table:
            yield from _left_out(pairs)
        yield from _unknown_groups(pairs, counts)
        if is_first_table:
            yield from _uneven_labels(pairs)
        if pairs.reports(BASE_RATE):
            yield from _differing(pairs, "base_rates_differ", BASE_RATE)
        if is_first_table:
            yield from _similar_names(attribute)
            yield from _several_boxes(attribute)


def _small_groups(
    pairs: GroupPairs, known_small: set[GroupKey | OfClass], *, has_labels: bool
) -> dict[str, dict[str, Any]]:
    """The groups with too few cases of some measure to be cleared, each with its scarcest cases.

    A cell is left out where one of its single groups is `known_small`.
    """
    measures = [
        measure
        for measure in tested_measures(pairs.metrics)
        if measure.is_average and (has_labels or not measure.needs_labels)
    ]
    small = {}
    for name in pairs.names:
        if not known_small.isdisjoint(pairs.attribute.membership(name)):
            continue
        group = pairs.groups[name]
        sizes = {}
        for measure in measures:
            if not measure.is_forced(group):
                estimate = measure.estimate(group)
                sizes[measure] = estimate.size if estimate else 0
        if not sizes:
            continue
        scarcest, size = min(sizes.items(), key=lambda item: item[1])
        if size < pairs.rules.min_denominator:
            small[name] = {"among": scarcest.among, "rows": scarcest.cases(group), "size": size}
    return small


def _small_denominator(pairs: GroupPairs, small: dict[str, dict[str, Any]]) -> Finding:
    reference = pairs.names[REFERENCE_PLACE]
    names = sorted(small, key=lambda name: (name == reference, small[name]["size"]))
    smallest, *others = names
    return Finding(
        code="small_denominator",
        **pairs.subject,
        group=smallest,
        reference=reference,
        related=tuple((name, reference) for name in others),
        evidence={"smallest": {name: small[name] for name in names}},
    )


def _estimated_groups(attribute: AttributeCounts) -> Iterator[Finding]:
    information = attribute.information
    if information:
        yield Finding(code="estimated_groups", attribute=attribute.name)
    weak = {name: worth for name, worth in information.items() if worth < _LEAST_INFORMATION}
    if weak:
        yield Finding(
            code="weak_probabilities", attribute=attribute.name, evidence={"groups": weak}
        )


def _left_out(pairs: GroupPairs) -> Iterator[Finding]:
    """The labels and groups that were withheld, and whether too few groups are left to compare."""
    attribute = pairs.attribute

    def naming(code: str, groups: Iterable[str]) -> Finding:
        return Finding(code=code, attribute=attribute.name, evidence={"groups": list(groups)})

    if attribute.few_labels:
        yield naming("withheld_labels", attribute.few_labels)
    too_small = [name for name in attribute.too_small if name != UNKNOWN]
    if too_small:
        yield naming("withheld_groups", too_small)
    if len(pairs.names) < 2:
        yield naming("not_compared", pairs.names)


def _unknown_groups(pairs: GroupPairs, counts: Counts) -> Iterator[Finding]:
    """About the rows whose group is unknown. Many must be cleared. A few must not be flagged."""
    required = [metric for metric in pairs.metrics if metric.required]
    unknown = pairs.with_unknown()
    if not (required and unknown):
        return
    share = pairs.attribute.unknown_share
    metrics = [metric for metric in required if metric.applies_to(counts)]
    flagged = [metric.name for metric in metrics if unknown.flagged([metric]).any()]
    uncleared = [metric.name for metric in metrics if not unknown.cleared(metric).all()]
    if flagged or (uncleared and share > MOST_UNKNOWN_IGNORED) or share > MOST_UNKNOWN:
        evidence = {"share": share, "uncleared": uncleared, "flagged": flagged}
        only_pair = 0
        yield unknown.finding("unknown_groups", only_pair, [pairs.task.output], evidence=evidence)


def _uneven_labels(pairs: GroupPairs) -> list[Finding]:
    """Where some groups get a label more often than others, or missing labels could hide a gap."""
    tolerance = pairs.task.share_tolerance(pairs.rules)
    if found := _differing(pairs, "selected_labels", LABELLED, tolerance):
        return found
    for metric in pairs.metrics:
        if not metric.required:
            continue
        in_doubt = could_hide_a_gap(pairs, metric)
        if in_doubt.any():
            leading = pairs.ranked([LABELLED], in_doubt)[0]
            return [pairs.finding("selected_labels", leading, [LABELLED])]
    return []


def _differing(pairs: GroupPairs, code: str, measure: Measure, size: float = inf) -> list[Finding]:
    """A finding for the leading pair, if any differ significantly or by at least `size`."""
    sizes = pairs.sizes(measure)
    differing = (sizes >= size) | pairs.significant(measure, sizes > 0)
    if not differing.any():
        return []
    leading = pairs.ranked([measure], differing)[0]
    return [pairs.finding(code, leading, [measure])]


def _similar_names(attribute: AttributeCounts) -> Iterator[Finding]:
    """Two names that may be one group: one is cut short, or they differ only in punctuation."""
    names = sorted((name for name in attribute.groups if name != UNKNOWN), key=_without_punctuation)
    for first, second in pairwise(names):
        bare = _without_punctuation(first)
        has_same_letters = bare == _without_punctuation(second) and bare.isalpha()
        if has_same_letters or _is_cut_mid_word(first, second):
            yield Finding(
                code="similar_group_names", attribute=attribute.name, group=first, reference=second
            )


def _several_boxes(attribute: AttributeCounts) -> Iterator[Finding]:
    names = [*attribute.groups, *attribute.too_small]
    if not attribute.overlap and (separator := separator_among(names)):
        yield Finding(code="several_boxes", attribute=attribute.name, evidence={"sign": separator})


def _without_punctuation(name: str) -> str:
    """A full stop goes only after a letter, since it matters in a number."""
    return re.sub(r"[ _/-]|(?<=[^\W\d])\.", "", name.casefold())


def _is_cut_mid_word(short: str, long: str) -> bool:
    if len(short) < _SHORTEST_CUT_NAME or not long.casefold().startswith(short.casefold()):
        return False
    around_the_cut = long[len(short) - 1 : len(short) + 1]
    return around_the_cut.isalpha()
