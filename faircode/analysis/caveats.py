"""Findings about what the data can and cannot show. None of them is a confirmed disparity."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from math import inf
from typing import Any

from faircode.analysis.findings import Finding, as_evidence
from faircode.analysis.gaps import Judge
from faircode.analysis.pairs import MOST_UNKNOWN, Pairs
from faircode.inference.averages import gap_size
from faircode.inference.intervals import ScoreIntervals
from faircode.margins import UNKNOWN, AttributeCounts, Confusion, Counts
from faircode.measures.metrics import tested_rates
from faircode.measures.rates import (
    BASE_RATE,
    FALSE_POSITIVE_RATE,
    LABELLED,
    LABELLED_IF_NOT_SELECTED,
    LABELLED_IF_SELECTED,
    MEAN_LABEL,
    MEAN_PREDICTION,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
    Rate,
)
from faircode.spec import MAX_GROUPS, Rules

_NEARLY_NONE = 0.01
_LEAST_INFORMATION, _LEAST_CORRELATION = 0.1, 0.05
_LEAST_DISTANCE = 0.45  # a normal curve has 0.8; a placeholder in 5% of the rows gives 0.44
_LEAST_LEAD, _LEAST_ODDS_RATIO = 0.05, 1.5  # of the true over the false positive rate


def caveats(counts: Counts, attributes: Sequence[Pairs], rules: Rules) -> Iterator[Finding]:
    """Of several classes, the first to earn a kind of caveat speaks for the others."""
    told: dict[object, Finding] = {}
    for finding in _caveats(counts, attributes, rules):
        told.setdefault(
            (finding.code, finding.attribute) if finding.of_class else id(finding), finding
        )
    return iter(told.values())


def _caveats(counts: Counts, attributes: Sequence[Pairs], rules: Rules) -> Iterator[Finding]:
    yield from weak_model(counts, rules)
    for name in counts.class_totals or [None]:
        yield from (replace(f, of_class=name) for f in _missing_labels(counts.total(name), rules))
    small: set[tuple[str, str]] = set()
    for pairs in attributes:
        yield from _small_denominators(pairs, small, has_labels=counts.overall.labelled > 0)
        if pairs.attribute.of_class and not pairs.attribute.intersection_of:
            yield from _unknown_groups(pairs, counts)
            yield from _differing(pairs, "base_rates_differ", BASE_RATE)
        if pairs.attribute.of_class:
            continue
        yield from _estimated(pairs.attribute)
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
            yield from () if counts.classes else _unknown_groups(pairs, counts)
            yield from _differing(pairs, "selected_labels", LABELLED, _share_tolerance(rules))
            yield from _differing(pairs, "base_rates_differ", BASE_RATE)
            yield from _similar_names(pairs.attribute)
    for name in counts.skipped_intersections:
        yield Finding(code="not_compared", attribute=name, evidence={"limit": MAX_GROUPS})


def _share_tolerance(rules: Rules) -> float:
    return Rules.tolerance if rules.task == "regression" else rules.tolerance


def _estimated(attribute: AttributeCounts) -> Iterator[Finding]:
    if attribute.information:
        yield Finding(code="estimated_groups", attribute=attribute.name)
    if weak := {n: x for n, x in attribute.information.items() if x < _LEAST_INFORMATION}:
        yield Finding(
            code="weak_probabilities", attribute=attribute.name, evidence={"groups": weak}
        )


def weak_model(counts: Counts, rules: Rules) -> Iterator[Finding]:
    """A model that does nothing, or tosses a coin, treats all groups alike."""
    if rules.task == "regression":
        return _weak_regression(counts.overall, rules)
    found = {name: list(_weak(counts.total(name), rules)) for name in counts.classes or [None]}
    name = max(found, key=lambda name: SELECTION_RATE.counts(counts.total(name))[0])
    return (replace(finding, of_class=name) for finding in found[name] if all(found.values()))


def _weak_regression(overall: Confusion, rules: Rules) -> Iterator[Finding]:
    amounts = overall.amounts or {}
    label, prediction = (amounts.get(mean.name) for mean in (MEAN_LABEL, MEAN_PREDICTION))
    can_tell = label and label.size >= rules.min_denominator
    correlation = prediction.correlation if prediction and can_tell else None
    if prediction and not prediction.variance:
        yield Finding(code="constant_decision", evidence={"rows": overall.rows})
    elif correlation is not None and correlation < _LEAST_CORRELATION:
        yield Finding(code="uninformative_model", evidence={"correlation": correlation})
    for what, amount in (("labels", label), ("predictions", prediction)):
        if rules.deviations and amount and amount.distance < _LEAST_DISTANCE:
            yield Finding(code="extreme_values", evidence={"what": what})


def _weak(overall: Confusion, rules: Rules) -> Iterator[Finding]:
    selected, rows = SELECTION_RATE.counts(overall)
    chosen = SELECTION_RATE.estimate(overall)
    is_rare = chosen and min(chosen.value, 1 - chosen.value) < _NEARLY_NONE
    alike = Finding(code="constant_decision", evidence={"selected": selected, "rows": rows})
    yes, no = TRUE_POSITIVE_RATE.estimate(overall), FALSE_POSITIVE_RATE.estimate(overall)
    if selected in (0, rows) or not (
        yes and no and min(yes.size, no.size) >= rules.min_denominator
    ):
        yield from [alike] * bool(is_rare)
        return
    evidence = {"among_true": yes.value, "among_false": no.value}
    odds = yes.value * (1 - no.value), no.value * (1 - yes.value)
    if ScoreIntervals(rules.alpha).difference(yes, no)[1] < 0:
        yield Finding(code="worse_than_chance", evidence=evidence)
    elif yes.value - no.value < _LEAST_LEAD or odds[0] < _LEAST_ODDS_RATIO * odds[1]:
        yield alike if is_rare else Finding(code="uninformative_model", evidence=evidence)


def _unknown_groups(pairs: Pairs, counts: Counts) -> Iterator[Finding]:
    if unknown := pairs.with_unknown():
        required = (m for m in pairs.metrics if m.required and m.applies_to(counts))
        uncleared = [metric.name for metric in required if not unknown.cleared(metric).all()]
        if uncleared or pairs.attribute.unknown_share > MOST_UNKNOWN:
            evidence = {"share": pairs.attribute.unknown_share, "uncleared": uncleared}
            yield unknown.finding(
                "unknown_groups", 0, [SELECTION_RATE, MEAN_PREDICTION], evidence=evidence
            )


def _missing_labels(overall: Confusion, rules: Rules) -> Iterator[Finding]:
    if overall.rows and not overall.labelled:
        yield Finding(code="no_labels", evidence={"rows": overall.rows})
    a, b = LABELLED_IF_SELECTED.estimate(overall), LABELLED_IF_NOT_SELECTED.estimate(overall)
    if a and b and (Judge(rules, 1).is_significant((a, b)) or gap_size((a, b)) >= rules.tolerance):
        yield Finding(code="selected_labels", evidence=as_evidence({LABELLED: (a, b)}))


def _differing(pairs: Pairs, code: str, rate: Rate, size: float = inf) -> Iterator[Finding]:
    """The leading pair whose rates differ significantly, or by `size`."""
    sizes = pairs.sizes(rate)
    if (differing := (sizes >= size) | pairs.significant(rate, sizes > 0)).any():
        yield pairs.finding(code, pairs.ranked([rate], differing)[0], [rate])


def _small_denominators(
    pairs: Pairs, told: set[tuple[str, str]], *, has_labels: bool
) -> Iterator[Finding]:
    """Not for the cells of a group that is `told` to be small already."""
    rates = [rate for rate in tested_rates(pairs.metrics) if has_labels or not rate.needs_labels]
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
            small[name] = {"among": rate.among, "rows": rate.counts(counts)[1], "size": sizes[rate]}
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
