"""The findings that tell of gaps between groups. There are three kinds:

- `masked_error_gap`, the warning: two groups have similar accuracy, but unequal errors.
- `recall_parity_hides_fpr_gap`: they have similar recall, but unequal false positive rates.
- `flagged_gap`: any other gap that was flagged.

The first two are also told where chance could explain them, and are then not *confirmed*. Pairs of
groups that show the same thing are merged into one finding, which its *leading* pair speaks for.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from faircode.comparing.group_pairs import GroupPairs
from faircode.comparing.harms import Harm, harms, largest_first
from faircode.comparing.intersections import OwnGaps
from faircode.comparing.pair_arrays import Mask
from faircode.counts import AttributeCounts, KeptVerdict, TableKey, table_of
from faircode.findings import Finding
from faircode.inference.averages import Sides, gap_size
from faircode.inference.intervals import ScoreIntervals
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric, tested_measures

_MOST_PAIRS = 100  # beyond this, a finding lists one pair for each group


@dataclass(frozen=True)
class _Pattern:
    """The pairs that show one thing. `metrics` has a metric, and then any that are part of it."""

    code: str
    metrics: Sequence[Metric]
    among: Mask
    confirmed: bool

    @property
    def metric(self) -> Metric:
        return self.metrics[0]


class _HarmOrder:
    """Ranks pairs of groups by the first of these harms that is theirs. The others come last."""

    def __init__(self, ranked: Sequence[Harm]) -> None:
        self._last = len(ranked)
        self._ranks: dict[tuple[TableKey, frozenset[str | None]], int] = {}
        for rank, harm in enumerate(ranked):
            self._ranks.setdefault((table_of(harm), frozenset((harm.group, harm.reference))), rank)

    def rank(self, table: TableKey, group: str | None, other: str | None) -> int:
        return self._ranks.get((table, frozenset((group, other))), self._last)


def disparities(tables: Sequence[GroupPairs]) -> tuple[list[Finding], tuple[Harm, ...]]:
    """The findings, and the *harms*: which group is worse off, and by how many people.

    Confirmed findings come first, in the order of their harms.
    """
    by_key = {pairs.attribute.key: pairs for pairs in tables}
    findings: list[Finding] = []
    all_harms: list[Harm] = []
    for pairs in tables:
        attribute = pairs.attribute
        parents = [by_key[name, attribute.of_class] for name in attribute.intersection_of]
        own_gaps = OwnGaps(pairs, parents)
        table_harms = largest_first(harms(pairs, own_gaps))
        all_harms.extend(table_harms)
        order = _HarmOrder(table_harms)
        for pattern in _patterns(pairs, own_gaps):
            if pattern.among.any():
                findings.append(_merged_finding(pairs, pattern, order))
        findings.extend(_withheld_findings(attribute))

    ranked_harms = largest_first(all_harms)
    return _most_harmful_first(findings, _HarmOrder(ranked_harms)), ranked_harms


def _most_harmful_first(findings: Sequence[Finding], order: _HarmOrder) -> list[Finding]:
    def position(finding: Finding) -> tuple[bool, int, bool]:
        rank = 0
        if finding.confirmed:
            rank = order.rank(table_of(finding), finding.group, finding.reference)
        # False sorts first: confirmed findings lead, and the warning wins a tie.
        return not finding.confirmed, rank, finding.code != "masked_error_gap"

    return sorted(findings, key=position)


# Which pairs show what


def _patterns(pairs: GroupPairs, own_gaps: OwnGaps) -> Iterator[_Pattern]:
    errors = pairs.task.hidden_errors
    masked, possibly_masked = _own_masked_pairs(pairs, own_gaps)
    yield _Pattern("masked_error_gap", [errors], masked, confirmed=True)
    yield _Pattern("masked_error_gap", [errors], possibly_masked, confirmed=False)

    errors_told = masked
    for pattern in _hidden_by_recall(pairs, own_gaps):
        yield pattern
        if pattern.confirmed:
            errors_told = errors_told | pattern.among

    yield from _flagged_gaps(pairs, own_gaps, errors_told)


def masked_pairs(pairs: GroupPairs) -> tuple[Mask, Mask]:
    """The pairs whose similar accuracy hides unequal errors: the confirmed ones, and the others."""
    errors = pairs.task.hidden_errors
    if not pairs.reports(errors.measure):
        return pairs.no_pairs(), pairs.no_pairs()
    looks_alike = pairs.sizes(pairs.task.similar) <= pairs.rules.small_accuracy_gap
    largest_error_gap = np.max([pairs.sizes(measure) for measure in errors.measures], axis=0)
    masked = looks_alike & (largest_error_gap >= pairs.rules.tolerance)

    confirmed = pairs.no_pairs()
    for measure in errors.measures:
        confirmed |= _large_and_significant(pairs, measure, masked)
    return confirmed, masked & ~confirmed


def _large_and_significant(pairs: GroupPairs, measure: Measure, among: Mask) -> Mask:
    is_large = pairs.sizes(measure) >= pairs.rules.tolerance
    return pairs.significant(measure, among & is_large)


def _own_masked_pairs(pairs: GroupPairs, own_gaps: OwnGaps) -> tuple[Mask, Mask]:
    """Once an attribute has the warning, its intersections repeat it only for gaps of their own."""
    confirmed, possible = masked_pairs(pairs)
    if not any(masked_pairs(parent)[0].any() for parent in own_gaps.parents):
        return confirmed, possible
    own = pairs.no_pairs()
    for measure in pairs.task.hidden_errors.measures:
        own |= _large_and_significant(pairs, measure, confirmed) & own_gaps.on(measure)
    return own, pairs.no_pairs()


def _hidden_by_recall(pairs: GroupPairs, own_gaps: OwnGaps) -> Iterator[_Pattern]:
    rules = pairs.rules
    for recall, metric in pairs.task.hidden_by_recall:
        if not pairs.reports(metric.measure):
            continue
        looks_alike = pairs.sizes(recall) <= min(rules.small_accuracy_gap, rules.tolerance)
        hidden = looks_alike & (pairs.sizes(metric.measure) >= rules.tolerance)
        if not hidden.any():
            continue
        hidden &= own_gaps.on(metric.measure)
        confirmed = pairs.significant(metric.measure, hidden)
        yield _Pattern("recall_parity_hides_fpr_gap", [metric], confirmed, confirmed=True)
        yield _Pattern(
            "recall_parity_hides_fpr_gap", [metric], hidden & ~confirmed, confirmed=False
        )


def _flagged_gaps(pairs: GroupPairs, own_gaps: OwnGaps, errors_told: Mask) -> Iterator[_Pattern]:
    """A pair's gap on a measure is told once, by the first metric that flags it.

    `errors_told` has the pairs whose unequal errors another kind of finding tells of.
    """
    errors = pairs.task.hidden_errors
    whole_metrics = [metric for metric in pairs.metrics if not metric.part_of]
    errors_first = sorted(whole_metrics, key=lambda metric: metric is not errors)

    # By test, since a gap in recall and one in the false negative rate are the same gap.
    told_by_test: dict[Hashable, Mask] = defaultdict(pairs.no_pairs)
    for metric in errors_first:
        with_its_parts = [metric, *(part for part in pairs.metrics if part.part_of is metric)]
        untold = pairs.no_pairs()
        for measure in metric.measures:
            flagged = pairs.flagged(with_its_parts, measure)
            if flagged.any():
                untold |= flagged & own_gaps.on(measure) & ~told_by_test[measure.test]
                told_by_test[measure.test] |= flagged
        if metric is errors:
            untold &= ~errors_told
        yield _Pattern("flagged_gap", with_its_parts, untold, confirmed=True)


# From those pairs to a finding


def _merged_finding(pairs: GroupPairs, pattern: _Pattern, order: _HarmOrder) -> Finding:
    metric = pattern.metric
    similar = pairs.task.similar
    leading, *others = _listed_pairs(pairs, pattern, order)
    significant = _significant_parts(pairs, metric, leading) if pattern.confirmed else {}

    evidence = {}
    if pattern.code == "masked_error_gap":
        intervals = ScoreIntervals(pairs.rules.alpha)
        evidence["accuracy_interval"] = intervals.difference(*pairs.sides(similar, leading))
    return pairs.finding(
        pattern.code,
        leading,
        [*tested_measures(pairs.metrics), *metric.measures, similar],
        evidence=evidence,
        confirmed=pattern.confirmed,
        beyond_tolerance=_is_beyond_tolerance(pairs, pattern.metrics, significant),
        metric=metric.name,
        related=tuple(pairs.pair_names(index) for index in others),
        significant_rates=tuple(measure.name for measure in significant),
    )


def _listed_pairs(pairs: GroupPairs, pattern: _Pattern, order: _HarmOrder) -> list[int]:
    """The pairs that the finding names: the most harmful first, then by strength of evidence."""
    ranked = pairs.ranked(pattern.metric.measures, pattern.among)
    if len(ranked) > _MOST_PAIRS:
        _, first_of_each_group = np.unique(pairs.group[ranked], return_index=True)
        ranked = [ranked[position] for position in sorted(first_of_each_group)]
    table = pairs.attribute.key
    return sorted(ranked, key=lambda index: order.rank(table, *pairs.pair_names(index)))


def _significant_parts(pairs: GroupPairs, metric: Metric, index: int) -> dict[Measure, Sides]:
    """The parts of the metric that confirm this pair's finding."""
    parts = pairs.defined_sides(metric.measures, index)
    if not metric.is_compound:
        return parts
    return {
        measure: sides
        for measure, sides in parts.items()
        if gap_size(sides) >= pairs.rules.tolerance and pairs.judge.is_significant(measure, sides)
    }


def _is_beyond_tolerance(
    pairs: GroupPairs, metrics: Sequence[Metric], significant: dict[Measure, Sides]
) -> bool:
    for metric in metrics:
        for measure, (ours, theirs) in significant.items():
            if measure not in metric.measures:
                continue
            sides = metric.oriented(ours, pairs.rules), metric.oriented(theirs, pairs.rules)
            if pairs.judge.is_beyond(metric, sides):
                return True
    return False


def _withheld_findings(attribute: AttributeCounts) -> Iterator[Finding]:
    """The findings of groups whose counts are withheld, from the verdicts that were kept."""
    alike: dict[tuple[str, str], list[KeptVerdict]] = defaultdict(list)
    for kept in attribute.kept_verdicts:
        if kept.finding:
            alike[kept.finding, kept.metric].append(kept)
    for (code, metric), (leading, *others) in alike.items():
        yield Finding(
            code=code,
            attribute=attribute.name,
            of_class=attribute.of_class,
            group=leading.group,
            reference=leading.reference,
            metric=metric,
            evidence={"withheld": True},
            confirmed=True,
            beyond_tolerance=leading.beyond_tolerance,
            related=tuple((other.group, other.reference) for other in others),
        )
