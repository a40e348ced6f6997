"""Findings about pairs of groups. Pairs that show the same thing are merged into one finding."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np

from faircode.comparing.group_pairs import GroupPairs, Mask
from faircode.comparing.harms import Harm, by_people, harms
from faircode.comparing.intersections import adds
from faircode.counts import AttributeCounts, KeptVerdict, table_of
from faircode.findings import Finding
from faircode.inference.averages import gap_size
from faircode.inference.intervals import ScoreIntervals
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric, tested_measures
from faircode.measures.rates import FALSE_POSITIVE_RATE, TRUE_POSITIVE_RATE
from faircode.tasks import task_of
from faircode.tasks.binary.metrics import FALSE_POSITIVE_GAP

_MOST_PAIRS = 100  # beyond this, a finding lists one pair for each group


def _proven(pairs: GroupPairs, rate: Measure) -> Mask:
    return pairs.significant(rate, pairs.sizes(rate) >= pairs.rules.tolerance)


def masked_pairs(pairs: GroupPairs) -> tuple[Mask, Mask]:
    """Those whose similar accuracy hides unequal errors: confirmed, and not."""
    similar, errors = task_of(pairs.rules).similar, task_of(pairs.rules).hidden_errors
    largest = np.max([pairs.sizes(rate) for rate in errors.measures], axis=0)
    masked = (pairs.sizes(similar) <= pairs.rules.small_accuracy_gap) & (
        largest >= pairs.rules.tolerance
    )
    proven = (
        masked & np.any([_proven(pairs, r) for r in errors.measures], axis=0)
        if masked.any()
        else masked
    )
    return proven, masked & ~proven


def disparities(attributes: Sequence[GroupPairs]) -> tuple[list[Finding], tuple[Harm, ...]]:
    """The confirmed findings come first, in the order of their harms."""
    single = {pairs.attribute.key: pairs for pairs in attributes}
    findings: list[Finding] = []
    all_harms: list[Harm] = []
    for pairs in attributes:
        parts = [single[name, pairs.attribute.of_class] for name in pairs.attribute.intersection_of]
        counted = cache(partial(adds, pairs, parts))
        all_harms += (own := by_people(harms(pairs, counted)))
        leading = [{harm.group, harm.reference} for harm in own]
        for code, family, among, confirmed in _candidates(pairs, parts, counted):
            findings += _merged(pairs, code, family, among, leading, confirmed=confirmed)
        findings += _kept(pairs.attribute)
    ranked = by_people(all_harms)
    places = {
        (table_of(h), frozenset((h.group, h.reference))): n
        for n, h in reversed([*enumerate(ranked)])
    }

    def rank(f: Finding) -> tuple[bool, int, bool]:
        place = places.get((table_of(f), frozenset((str(f.group), str(f.reference)))), len(ranked))
        return not f.confirmed, place if f.confirmed else 0, f.code != "masked_error_gap"

    return sorted(findings, key=rank), ranked


def _candidates(
    pairs: GroupPairs, parts: Sequence[GroupPairs], counted: Callable[[Measure], Mask]
) -> Iterator[tuple[str, list[Metric], Mask, bool]]:
    rules, fpr_gap = pairs.rules, FALSE_POSITIVE_GAP
    errors = task_of(rules).hidden_errors
    similar = pairs.sizes(TRUE_POSITIVE_RATE) <= min(rules.small_accuracy_gap, rules.tolerance)
    hidden = similar & (pairs.sizes(FALSE_POSITIVE_RATE) >= rules.tolerance)
    hidden = hidden & counted(FALSE_POSITIVE_RATE) if hidden.any() else hidden
    shown = pairs.significant(FALSE_POSITIVE_RATE, hidden)
    masked, doubtful = masked_pairs(pairs)
    if any(masked_pairs(part)[0].any() for part in parts):  # the warning stands already
        masked = masked & np.any([_proven(pairs, r) & counted(r) for r in errors.measures], axis=0)
        doubtful = np.zeros_like(doubtful)
    yield "masked_error_gap", [errors], masked, True
    yield "masked_error_gap", [errors], doubtful, False
    yield "recall_parity_hides_fpr_gap", [fpr_gap], shown, True
    yield "recall_parity_hides_fpr_gap", [fpr_gap], hidden & ~shown, False

    # A rate's gap is told once for a pair, by the first metric that flags it.
    told: dict[object, Mask] = defaultdict(lambda: np.zeros_like(shown))
    for metric in sorted(pairs.metrics, key=lambda metric: metric is not errors):
        family = [metric, *(m for m in pairs.metrics if m.part_of is metric)]
        new = np.zeros_like(shown)
        for rate in () if metric.part_of else metric.measures:
            if (flagged := pairs.flagged(family, rate)).any():
                new |= flagged & ~told[rate.test] & counted(rate)
                told[rate.test] |= flagged
        new &= ~(masked | shown) if metric is errors else True
        yield "flagged_gap", family, new, True


def _kept(attribute: AttributeCounts) -> Iterator[Finding]:
    """Findings whose counts are withheld."""
    alike: dict[tuple[str, str], list[KeptVerdict]] = defaultdict(list)
    for kept in (kept for kept in attribute.kept_verdicts if kept.finding):
        alike[str(kept.finding), kept.metric].append(kept)
    for (code, metric), (lead, *others) in alike.items():
        yield Finding(
            code=code,
            attribute=attribute.name,
            of_class=attribute.of_class,
            group=lead.group,
            reference=lead.reference,
            metric=metric,
            evidence={"withheld": True},
            confirmed=True,
            beyond_tolerance=lead.beyond_tolerance,
            related=tuple((other.group, other.reference) for other in others),
        )


def _merged(
    pairs: GroupPairs,
    code: str,
    family: Sequence[Metric],
    among: Mask,
    leading: Sequence[set[str]],
    *,
    confirmed: bool,
) -> Iterator[Finding]:
    if not among.any():
        return
    metric, judge, rules = family[0], pairs.judge, pairs.rules
    ranked = pairs.ranked(metric.measures, among)
    if len(ranked) > _MOST_PAIRS:
        _, first = np.unique(pairs.group[ranked], return_index=True)
        ranked = [ranked[place] for place in sorted(first)]
    places = {frozenset(names): place for place, names in reversed([*enumerate(leading)])}
    lead, *others = sorted(
        ranked, key=lambda i: places.get(frozenset(pairs.pair_names(i)), len(leading))
    )
    defined = {
        r: pairs.sides(r, lead) for r in metric.measures if not np.isnan(pairs.sizes(r)[lead])
    }
    significant = [
        rate
        for rate, pair in defined.items()
        if confirmed
        and (
            not metric.is_compound
            or (gap_size(pair) >= rules.tolerance and judge.is_significant(rate, pair))
        )
    ]
    evidence, similar = {}, task_of(rules).similar
    if code == "masked_error_gap":
        evidence["accuracy_interval"] = ScoreIntervals(rules.alpha).difference(
            *pairs.sides(similar, lead)
        )
    yield pairs.finding(
        code,
        lead,
        [*tested_measures(pairs.metrics), *metric.measures, similar],
        evidence=evidence,
        confirmed=confirmed,
        beyond_tolerance=any(
            judge.is_beyond(
                m, (m.oriented(defined[rate][0], rules), m.oriented(defined[rate][1], rules))
            )
            for m in family
            for rate in significant
            if rate in m.measures
        ),
        metric=metric.name,
        related=tuple(map(pairs.pair_names, others)),
        significant_rates=tuple(rate.name for rate in significant),
    )
