"""All that `verify` knows of earlier releases: what it can still check in their reports.

The migration gives an old record today's shape, but leaves its conclusions as they were. Where
today's method would reach others from the same counts, they cannot be recomputed.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from faircode.toolkit.results import (
    DISPARITIES,
    METHOD,
    WEAK_MODEL,
    Change,
    Estimate,
    Finding,
    Results,
)
from faircode.toolkit.wording import shortened
from pipeline.record.migration.format_2 import decision_of_release_2
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import Comparison, GateResult, Record

# The fields that each earlier method filled otherwise than today's.
_CHANGED_SINCE_METHOD_2 = {"outcome", "harms"}
_CHANGED_SINCE_METHOD_1 = {
    *_CHANGED_SINCE_METHOD_2,
    "note",
    "more_cases",
    "widest_reliable",
    "beyond_tolerance",
}
_INFERRED = {
    "ci_low",
    "ci_high",
    "effective_n",
    "p_value",
    "p_adjusted",
    "verdict",
    "widest",
    "corrections",
}

FIRST_RELEASE = "faircode-audit"  # Release 0.1.0 named itself so in a PDF, without a version.
_SECOND_RELEASE = "faircode-audit 0.2.0+"
_FIRST_BEYOND_LATIN = "\u0250"


def is_of_todays_method(part: AnyRecord | Comparison) -> bool:
    return part.method == METHOD


# The record


def infers_as_today(record: Record, part: Record | Comparison) -> bool:
    """Method 1 had other intervals and tests, where a group has labels for only one decision."""
    if part.method > 1:
        return True
    attributes = list(record.counts.attributes)
    if record.comparison and record.comparison.baseline_counts:
        attributes.extend(record.comparison.baseline_counts.attributes)
    groups = [group for attribute in attributes for group in attribute.groups.values()]
    return not any(group.never_labelled for group in groups)


def unchecked_fields(record: Record, part: Record | Comparison) -> set[str]:
    """Those that this part of the record may have filled otherwise than today's method does."""
    if is_of_todays_method(part):
        return set()
    if part.method == 2:
        return _CHANGED_SINCE_METHOD_2
    if infers_as_today(record, part):
        return _CHANGED_SINCE_METHOD_1
    return _CHANGED_SINCE_METHOD_1 | _INFERRED


def without_later_rates(computed: Results, record: Record) -> Results:
    """Today's results, with only the rates that the record's method reported."""
    if is_of_todays_method(record):
        return computed
    reported = {row.rate for row in record.results.overall}
    return replace(
        computed,
        overall=tuple(row for row in computed.overall if row.rate in reported),
        rates=tuple(row for row in computed.rates if row.rate in reported),
    )


def changes_still_listed(comparison: Comparison, computed: Sequence[Change]) -> Sequence[Change]:
    """The stored changes. Method 1 also listed intersections that the baseline did not have."""
    if is_of_todays_method(comparison):
        return comparison.changes
    attributes = {change.attribute for change in computed}
    return [change for change in comparison.changes if change.attribute in attributes]


def audit_disagreements(record: Record, computed: Sequence[Finding]) -> Iterator[str]:
    """In an earlier method's conclusions. Of its findings, only the warnings are as today's."""
    outcome = record.results.outcome
    has_confirmed = any(finding.confirmed for finding in record.findings)
    if (outcome in ("warning", "flagged")) != has_confirmed:
        yield f"The outcome {outcome} does not follow from the findings."
        return
    has_same_warnings = _warnings(record.findings, record) == _warnings(computed, record)
    if infers_as_today(record, record) and not has_same_warnings:
        yield "The warnings are not those that the counts give."


def _warnings(findings: Iterable[Finding], record: Record) -> set[object]:
    """Each group of a single attribute that a warning names, and whether that is confirmed."""
    single = {attribute.name for attribute in record.counts.single}
    found: set[object] = set()
    for finding in findings:
        if finding.code == "masked_error_gap" and finding.attribute in single:
            groups = [finding.group, *(group for group, _ in finding.related)]
            found.update((finding.attribute, finding.confirmed, group) for group in groups)
    return found


def is_judged_as_today(record: Record) -> bool:
    """`compare` judges an earlier audit by today's gate, which always states its policy."""
    return is_of_todays_method(record) or bool(record.gate and record.gate.policy)


def gate_disagreements(gate: GateResult) -> Iterator[str]:
    """Release 0.2.0's gate cannot be applied again, but its decision must fit its reasons."""
    has_reasons = bool(gate.reasons)
    expected = decision_of_release_2(has_reasons)
    if {"decision": gate.decision, "summary": gate.summary} != expected:
        yield f"The decision “{gate.summary}” does not follow from the gate's reasons."
    elif gate.failures != sum(gate.tally.values()) or has_reasons != bool(gate.failures):
        yield "The gate's reasons do not add up to its failures."


def monitoring_disagreements(record: Monitoring) -> Iterator[str]:
    """In an earlier method's conclusions, which set each group against the reference."""
    standing = {
        (alarm.attribute, alarm.group, alarm.metric)
        for alarm in record.alarms
        if alarm.ended is None
    }
    shown = {
        (status.attribute, status.group, status.metric)
        for status in record.statuses
        if status.state == "alarm"
    }
    if standing != shown:
        yield "The statuses do not follow from the alarms."
    told = {(finding.attribute, finding.group) for finding in record.findings if finding.confirmed}
    if told != {(attribute, group) for attribute, group, _ in standing}:
        yield "The findings do not follow from the alarms."


# The pages


def is_headed_by_outcome(record: AnyRecord, made_by: str) -> bool:
    """Until release 0.2.0, page one was headed by the outcome, and not by the gate's decision."""
    is_early = made_by == FIRST_RELEASE or made_by.startswith(_SECOND_RELEASE)
    return is_early and not is_of_todays_method(record)


def latin_start(text: str) -> str:
    """Up to its first letter of another script, which a PDF may reorder, or spell as a code."""
    return "".join(takewhile(lambda sign: sign < _FIRST_BEYOND_LATIN, text))


def could_be_of_first_release(record: AnyRecord) -> bool:
    return record.method == 1


def first_release_figures(record: Record) -> list[str]:
    """The two lines of the picture on page one: the leading finding's groups, with their rates."""
    leading = _pictured_finding(record)
    if leading is None:
        return []
    groups = [str(leading.group), str(leading.reference)]
    rates = _pictured_rates(record, leading, groups)
    rows = {
        (row.group, row.rate): row
        for row in record.results.rates
        if row.attribute == leading.attribute
    }
    lines = []
    for group in groups:
        name = shortened(group) if latin_start(group) == group else ""
        lines.append(" ".join([name, *(_as_printed(rows[group, rate]) for rate in rates)]))
    return lines


def _pictured_finding(record: Record) -> Finding | None:
    leading = next((finding for finding in record.findings if finding.code in DISPARITIES), None)
    is_model_weak = any(finding.code in WEAK_MODEL for finding in record.findings)
    if leading and is_model_weak and not leading.confirmed:
        return None
    return leading


def _pictured_rates(record: Record, leading: Finding, groups: Sequence[str]) -> list[str]:
    counts = record.counts.attribute(leading.attribute).groups
    if any(counts[group].never_labelled for group in groups):
        return ["selection_rate", "precision"]
    if leading.metric in ("demographic_parity_diff", "disparate_impact_ratio"):
        first = "selection_rate"
    elif leading.metric == "predictive_parity_diff":
        first = "precision"
    else:
        first = "accuracy"
    if not record.counts.overall.labelled:
        return [first]
    return [first, "true_positive_rate", "false_positive_rate"]


def _as_printed(row: Estimate) -> str:
    if row.value is None:
        return "undefined"
    return f"{row.value:.1%} {row.numerator:,} of {row.denominator:,}"
