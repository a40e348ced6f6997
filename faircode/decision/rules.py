"""The gate's rules. Each is named for what it finds, and leaves out what a waiver excuses.

A gap is *flagged* if it is beyond its limit and significant, and *cleared* if it is shown
to be within the limit. With few rows it is often neither. A *gated* metric must not be flagged,
and a *required* one must also be cleared. `gate` lists the rules in their order.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from faircode.analyses.stored import StratumGap
from faircode.comparing.changes import Change
from faircode.comparing.disparities import masked_pairs
from faircode.comparing.group_pairs import MOST_UNKNOWN, MOST_UNKNOWN_IGNORED, GroupPairs
from faircode.comparing.missing_labels import could_hide_a_gap
from faircode.comparing.pair_arrays import Mask
from faircode.count_table import crossed_name
from faircode.counts import UNKNOWN, AttributeCounts, KeptVerdict, TableKey, table_of
from faircode.decision.case import Case, Table, unknown_against_reference
from faircode.decision.controlled import ControlledPairs, hidden_strata
from faircode.decision.coverage import Coverage
from faircode.decision.result import FAILURES, Reason, reason, statement
from faircode.decision.signs import signs_of_harm
from faircode.decision.waivers import accepted_pairs, waived_pairs
from faircode.findings import MODEL_FINDINGS, WEAK_MODEL, Finding, Statement
from faircode.inference.averages import DIGITS, pooled
from faircode.measures.metrics import Metric
from faircode.measures.rates import LABELLED
from faircode.tasks import metric_named
from faircode.values import Codes


def model_is_weak(case: Case, coverages: Sequence[Coverage]) -> Iterator[Reason]:
    """A model that does nothing, or tosses a coin, treats all groups alike. That is no pass.

    In a group too small to judge, it can look useless by chance. `small_group_differs` tests that.
    """
    too_small = {
        (own.attribute, own.group) for coverage in coverages for own in coverage.not_judged
    }
    for fault in case.task.weak_model(case.counts, case.rules):
        is_gated = fault.attribute is None or fault.attribute in case.attributes
        if is_gated and (fault.attribute, fault.group) not in too_small:
            yield _finding_as_reason(fault)


def audit_is_unsound(case: Case) -> Iterator[Reason]:
    """The audit found that its figures cannot be trusted, or that it had nothing to compare."""
    codes = {*MODEL_FINDINGS, "blank_labels"}
    if case.audit.is_of_earlier_method:
        # An earlier release's counts cannot show all the faults that it found in the model.
        found_again = {fault.code for fault in case.task.weak_model(case.counts, case.rules)}
        codes |= set(WEAK_MODEL) - found_again
    for finding in case.audit.findings:
        has_one_group = finding.code == "not_compared" and finding.attribute in case.attributes
        if finding.code in codes or has_one_group:
            yield _finding_as_reason(finding)


def accuracy_masks_errors(case: Case, table: Table) -> Iterator[Reason]:
    """Two groups have similar accuracy, while their errors differ. This is about raw gaps."""
    metric = case.task.hidden_errors
    if metric in table.pairs and not case.is_matched:
        pairs = table.pairs[metric]
        masked, _unconfirmed = masked_pairs(pairs)
        if case.policy.against == "reference":
            masked = masked & pairs.flagged([metric])
        yield from _one_for_each_group(case, "masked_error_gap", table.pairs, {metric: masked})


def gap_is_flagged(case: Case, table: Table) -> Iterator[Reason]:
    """A gap on any gated metric is beyond its limit, and is significant."""
    flagged = {m: table.pairs[m].flagged([m]) for m in case.metrics if m in table.pairs}
    return _one_for_each_group(case, "flagged", table.pairs, flagged)


def gap_is_past_ceiling(case: Case, table: Table) -> Iterator[Reason]:
    """A waived gap is larger than its waiver allows, whether or not that is significant."""
    if table.attribute.intersection_of:
        return
    for metric, pairs in table.pairs.items():
        for waiver in case.policy.waivers:
            if waiver.metric == metric.name:
                past = waiver.pairs_past_ceiling(pairs, metric) & ~pairs.cleared(metric)
                yield from _one_for_each_group(
                    case, "past_ceiling", table.pairs, {metric: past}, ceiling=waiver.ceiling
                )


def withheld_gap_is_real(case: Case, table: Table) -> Iterator[Reason]:
    """A group whose counts are withheld for privacy is judged by the verdicts that were kept."""
    attribute = table.attribute
    first: dict[tuple[str, str], KeptVerdict] = {}
    for kept in attribute.kept_verdicts:
        metric = metric_named(kept.metric)
        if metric not in table.pairs:
            continue
        if case.policy.against == "reference" and kept.reference != attribute.reference:
            continue
        is_excused = any(
            case.policy.excuses_lack_of_data(attribute, group, metric)
            for group in (kept.group, kept.reference)
        )
        is_limit_tighter = (
            case.policy.band(metric, case.rules)[1] < metric.band(case.audit.rules)[1]
        )
        if kept.is_masked:
            first.setdefault(("masked_error_gap", kept.group), kept)
        if kept.verdict == "flagged":
            first.setdefault(("flagged", kept.group), kept)
        elif kept.differs and is_limit_tighter and not is_excused:
            # Without the counts, nobody can tell whether the gap is within the tighter limit.
            first.setdefault(("unjudged", kept.group), kept)
    for (kind, group), kept in first.items():
        yield reason(
            kind,
            attribute=attribute.name,
            of_class=attribute.of_class,
            group=group,
            reference=kept.reference,
            metric=kept.metric,
            note="withheld, so no ceiling or other tolerance can be applied",
        )


def small_group_differs(case: Case, coverage: Coverage) -> Iterator[Reason]:
    """A group that is not judged differs from those that are by more than chance."""
    if not coverage.attribute.information:
        for difference in signs_of_harm(case, coverage):
            code = "signs_of_harm" if difference.group else "signs_of_harm_together"
            yield Reason("signs_of_harm", partial(statement, code, **vars(difference)))


def small_group_lacks_labels(case: Case, coverage: Coverage) -> Iterator[Reason]:
    """A group may go unjudged for its size, but not because its labels were lost."""
    attribute = coverage.attribute
    if not any(metric.needs_labels for metric in case.required_metrics):
        return
    shares = {name: LABELLED.estimate(counts) for name, counts in attribute.compared.items()}
    judged = set(coverage.judged)
    of_judged = [share for name, share in shares.items() if share and name in judged]
    if not of_judged:
        return
    others = pooled(of_judged)
    unexcused = [own.group for own in coverage.not_judged if not own.waived]
    for group in unexcused:
        own = shares.get(group)
        if not own:
            continue
        is_real = LABELLED.p_value((own, others)) * len(unexcused) < case.rules.alpha
        if is_real and own.value < others.value - case.task.share_tolerance(case.rules):
            yield reason("lacks_labels", attribute=attribute.name, group=group)


def pair_was_not_compared(case: Case, table: Table) -> Iterator[Reason]:
    """Of very many groups, two were large enough to judge but were not set at equal controls."""
    missing = {
        metric: pairs.not_compared(metric)
        for metric, pairs in case.required_pairs(table).items()
        if isinstance(pairs, ControlledPairs)
    }
    return _one_for_each_group(case, "inconclusive", table.pairs, missing)


def gap_is_not_cleared(case: Case, table: Table) -> Iterator[Reason]:
    """A gap on a required metric is neither flagged nor cleared. Too little data does not pass."""
    unsettled = {
        metric: ~pairs.settled(metric) for metric, pairs in case.required_pairs(table).items()
    }
    kind = "estimated" if table.attribute.information else "inconclusive"
    return _one_for_each_group(case, kind, table.pairs, unsettled)


def unknown_rows_differ(case: Case, table: Table) -> Iterator[Reason]:
    """Rows without a group are set against the reference.

    If they are many, they must be cleared. If they are few, they must only not be flagged.
    """
    unknown = unknown_against_reference(case.required_pairs(table))
    flagged = {metric: pairs.flagged([metric]) for metric, pairs in unknown.items()}
    yield from _one_for_each_group(case, "flagged", unknown, flagged)
    if table.attribute.unknown_share > MOST_UNKNOWN_IGNORED:
        unsettled = {metric: ~pairs.settled(metric) for metric, pairs in unknown.items()}
        yield from _one_for_each_group(case, "inconclusive", unknown, unsettled)


def missing_labels_could_hide_gap(case: Case, table: Table) -> Iterator[Reason]:
    """A gap is cleared on the rows with a label, but the two groups lack labels unevenly."""
    doubtful = {}
    for metric, pairs in case.required_pairs(table).items():
        doubtful[metric] = could_hide_a_gap(pairs, metric) & pairs.judged_pairs()
        if case.policy.against == "reference":
            to_its_harm = pairs.no_pairs()
            for part in case.task.parts_of(metric):
                worse = case.task.worse_side(part.measure, pairs.rules)
                to_its_harm |= could_hide_a_gap(pairs, part, worse)
            doubtful[metric] &= to_its_harm
    return _one_for_each_group(case, "missing_labels", table.pairs, doubtful)


def too_much_is_withheld(case: Case) -> Iterator[Reason]:
    """Protecting small groups has put so many people out of sight that a harm may be among them.

    No test can be made of them, so the limit is the one for rows of unknown group.
    """
    audit, least = case.audit, case.audit.min_group_size
    # So high a threshold can hide a group or a cell whose gap would have been flagged.
    hides_large_groups = least > case.rules.min_denominator
    is_many = audit.rows_withheld >= case.rules.min_denominator
    is_much = audit.share_withheld > MOST_UNKNOWN_IGNORED and (
        is_many or case.counts.weight_withheld
    )
    groups = [(own, group) for own in case.counts.single for group in own.too_small]
    is_waived = groups and all(case.policy.excuses_lack_of_data(*group) for group in groups)
    if (is_much or (is_many and hides_large_groups)) and not is_waived:
        yield reason("withheld_rows", rows=audit.rows_withheld, share=audit.share_withheld)
    for table in case.tables.values():
        cells = table.attribute
        hidden = [
            own for own in cells.too_small if not case.policy.excuses_lack_of_data(cells, own)
        ]
        if hides_large_groups and hidden and cells.intersection_of and not cells.of_class:
            yield reason("withheld_cells", attribute=cells.name, cells=len(hidden), least=least)


def group_is_too_small(case: Case, attribute: AttributeCounts) -> Iterator[Reason]:
    """A group has so few people that its counts are withheld."""
    for group in attribute.too_small:
        if group != UNKNOWN and not case.policy.excuses_lack_of_data(attribute, group):
            yield reason("too_small", attribute=attribute.name, group=group)


def group_has_no_rows(case: Case, attribute: AttributeCounts) -> Iterator[Reason]:
    """A group is known, but none of its rows were audited."""
    for group, counts in attribute.groups.items():
        if (
            group != UNKNOWN
            and not counts.rows
            and not case.policy.excuses_lack_of_data(attribute, group)
        ):
            share = attribute.unknown_share
            yield reason("no_rows", attribute=attribute.name, group=group, share=share)


def group_is_mostly_unknown(case: Case, attribute: AttributeCounts) -> Iterator[Reason]:
    """Most rows have no group, so the gaps between the others say little."""
    share = attribute.unknown_share
    if share > MOST_UNKNOWN and not case.policy.excuses_lack_of_data(attribute, UNKNOWN):
        yield reason("mostly_unknown", attribute=attribute.name, group=UNKNOWN, share=share)


def intersection_was_skipped(case: Case) -> Iterator[Reason]:
    """An intersection of gated attributes was asked for, but had too many cells to be audited."""
    largest = min(len(case.attributes), case.audit.rules.intersections)
    for size in range(2, largest + 1):
        for parts in combinations(case.attributes, size):
            name = crossed_name(parts)
            if name in case.counts.skipped_intersections:
                yield reason("not_audited", attribute=name)


def average_hides_stratum(case: Case) -> Iterator[Reason]:
    """A gap at equal controls is an average over strata, and one stratum departs from it."""
    audit = case.audit
    for gap in hidden_strata(audit.explanation, audit.counts, audit.rules, case.policy, case.rules):
        metric = metric_named(gap.metric)
        is_measure_gated = any(metric.measure in gated.measures for gated in case.metrics)
        if is_measure_gated and gap.attribute in case.attributes and _stratum_matters(case, gap):
            yield reason("in_stratum", **vars(gap))


def _stratum_matters(case: Case, gap: StratumGap) -> bool:
    """Not if it is within a waiver's ceiling, or runs a way that the policy does not mind."""
    if gap.value is None:
        return True
    metric = metric_named(gap.metric)
    ceiling = case.policy.ceiling(case.attributes[gap.attribute], gap.group, metric)
    if ceiling and abs(gap.value) <= ceiling:
        return False
    worse = case.task.worse_side(metric.measure, case.rules)
    return case.policy.against == "all" or worse in (None, "higher" if gap.value > 0 else "lower")


def group_has_vanished(case: Case) -> Iterator[Reason]:
    """A group of the baseline has no rows here, so its gaps are out of sight."""
    for attribute, group in case.audit.vanished:
        gated = case.attributes.get(attribute)
        if gated and not case.policy.excuses_lack_of_data(gated, group):
            yield reason("vanished", attribute=attribute, group=group)


def gap_has_grown(case: Case) -> Iterator[Reason]:
    """A group's gap to its reference is clearly worse than in the baseline, by enough to matter."""
    first: dict[tuple[TableKey, str], Change] = {}
    for change in case.audit.changes:
        may_be_worse = change.verdict == "worse" or case.policy.against == "reference"
        if may_be_worse and _growth_matters(case, change):
            first.setdefault((table_of(change), change.group), change)
    for change in first.values():
        yield reason("worse", **vars(change))


def _growth_matters(case: Case, change: Change) -> bool:
    table, metric = case.tables.get(table_of(change)), metric_named(change.metric)
    if table is None:
        return False
    pairs = table.pairs.get(metric)
    if pairs is None and case.policy.against == "reference" and metric.whole.is_compound:
        pairs = table.pairs.get(metric.whole)
    if pairs is None:
        return False
    index = pairs.index(change.group, change.reference)
    if index is None:
        return False
    is_harmed = any(pairs.harmed(measure)[index] for measure in metric.measures)
    if not is_harmed or accepted_pairs(case.policy.waivers, pairs, metric)[index]:
        return False
    if change.old is None or change.new is None:
        return False
    if case.policy.against == "reference" and _has_reversed(metric, change):
        # The group was at no disadvantage, so all of today's gap is growth, if it is real.
        is_real = pairs.significant(metric.measure, np.arange(len(pairs.group)) == index)[index]
        growth = metric.size(change.new)
    else:
        is_real = change.verdict == "worse"
        growth = metric.size(change.new) - metric.size(change.old)
    least = case.policy.min_regression * metric.size(metric.band(pairs.rules)[1])
    return bool(is_real) and round(growth - least, DIGITS) >= 0


def _has_reversed(metric: Metric, change: Change) -> bool:
    """Whether the gap has clearly moved, and to the other side of parity.

    A compound gap is given as a size, so only its parts can show that.
    """
    parity = 1 if metric.is_ratio else 0
    has_crossed = ((change.old or 0) - parity) * ((change.new or 0) - parity) < 0
    has_moved = (change.ci_low or 0) > 0 or (change.ci_high or 0) < 0
    return has_crossed and has_moved and not metric.is_compound


def _finding_as_reason(finding: Finding) -> Reason:
    return Reason(finding.code, lambda: finding)


def _one_for_each_group(
    case: Case,
    kind: str,
    pairs: Mapping[Metric, GroupPairs],
    failing: Mapping[Metric, Mask],
    **facts: Any,
) -> Iterator[Reason]:
    """From the pairs that fail on each metric to one reason for each group, less what is waived."""
    # A lack of data is excused by any waiver, and a failure only by one with a ceiling.
    excused = accepted_pairs if kind in FAILURES else waived_pairs
    # For each group, by its place: the metrics on which it fails, each with its pairs that do.
    gaps: dict[int, list[tuple[Metric, GroupPairs, Codes]]] = defaultdict(list)
    for metric, fails in failing.items():
        if not fails.any():
            continue
        indexes = np.flatnonzero(fails & ~excused(case.policy.waivers, pairs[metric], metric))
        indexes = indexes[np.argsort(pairs[metric].group[indexes], kind="stable")]
        groups, starts = np.unique(pairs[metric].group[indexes], return_index=True)
        for group, own in zip(groups.tolist(), np.split(indexes, starts)[1:], strict=True):
            gaps[group].append((metric, pairs[metric], own))
    for group in sorted(gaps):
        yield Reason(kind, partial(_describe_gaps, kind, gaps[group], facts), gaps[group])


def _describe_gaps(
    kind: str, gaps: Sequence[tuple[Metric, GroupPairs, Codes]], facts: Mapping[str, Any]
) -> Statement:
    """The first gap in full, and the metrics of the others by name."""
    metric, pairs, indexes = gaps[0]
    gap = pairs.gap_at(metric, int(indexes[0]))
    return statement(
        "undefined" if kind == "inconclusive" and gap.value is None else kind,
        **vars(gap),
        band=metric.band(pairs.rules),
        also=[other.name for other, *_ in gaps[1:] if other.name != gap.metric],
        **facts,
    )
