"""The gate's reasons and notes in words: a sentence for each, and a title for each kind."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from faircode.analyses.stored import TOO_MANY_BLANK
from faircode.decision.result import SUBJECTS, GateDecision
from faircode.findings import Finding, Statement
from faircode.measures.digits import beside, percent
from faircode.measures.metrics import Metric
from faircode.present.sentences import TITLES, worded
from faircode.present.wording import series, shortened
from faircode.spec import Rules
from faircode.tasks import measure_named, metric_named, task_of

_MOST_NAMED = 8
_LONGEST_SUMMARY = 400  # characters
_GAP = "{metric}{for_class} of {group} against {reference} ({attribute})"
_REASONS = {
    "masked_error_gap": (
        "Confirmed warning: similar accuracy hides unequal errors for {group} against {reference} "
        "({attribute}){for_class}."
    ),
    "estimated": (
        f"Never cleared, as the groups are estimated: {_GAP} is {{value}}. To go on regardless, "
        "waive the group."
    ),
    "flagged": f"Flagged: {_GAP} is {{value}}.",
    "in_stratum": f"Hidden by the average: where {{stratum}}, {_GAP} is {{value}}.",
    "inconclusive": f"Not ruled out: {_GAP} is {{value}}.",
    "undefined": f"Undefined: {_GAP} ({{note}}).",
    "missing_labels": (
        f"Not shown for everyone: {_GAP} is {{value}} on the rows with a label. But the two groups "
        "lack labels to different degrees, and those rows could hide a gap."
    ),
    "unjudged": (
        f"Undefined: {_GAP} is real, but its size is withheld, so the policy's tighter limit "
        "cannot be applied. Audit again with that limit under `audit`."
    ),
    "no_rows": "Undefined: {group} ({attribute}) has no audited rows.",
    "too_small": "Undefined: {group} ({attribute}) has too few people to be shown.",
    "vanished": "Undefined: {group} ({attribute}) was in the baseline, and has no rows.",
    "worse": f"Worse than the baseline: {_GAP} went from {{old:.3f}} to {{new:.3f}}.",
    "mostly_unknown": (
        "Not ruled out: {share:.0%} of the rows have no {attribute}. To go on regardless, waive "
        "the group {group}."
    ),
    "not_audited": (
        "Not audited: {attribute} has too many combinations. Use `merge` or `bins` to make fewer."
    ),
    "signs_of_harm": (
        "Signs of harm: {group} ({attribute}) could not be judged, but its {measure}{for_class} "
        "is {own} of {cases:,} cases, against {others} in the groups that were judged. That is "
        "unlikely to be chance."
    ),
    "signs_of_harm_together": (
        "Signs of harm: in groups of {attribute} that could not be judged, taken together, the "
        "{measure}{for_class} is {own} of {cases:,} cases, against {others} in the groups that "
        "were. That is unlikely to be chance."
    ),
    "withheld_rows": (
        "Not ruled out: {rows:,} rows ({share:.1%} of the people) are withheld to protect small "
        "groups. That is enough to hide a harm."
    ),
    "withheld_cells": (
        "Not ruled out: cells of {attribute} with fewer than {least:,} people are withheld "
        "({cells:,} of them). A cell of that size can show a harm."
    ),
    "lacks_labels": (
        "Not ruled out: {group} ({attribute}) could not be judged, and lacks labels more often "
        "than the groups that were. Those rows could hide a harm."
    ),
    "past_ceiling": f"Past its waiver's ceiling of {{ceiling:g}}: {_GAP} is {{value}}.",
}
_NOTES = {
    "unknown_group": "Left open: {unknown:,} of {rows:,} rows have no {attribute}.",
    "judged_at_equal_controls": (
        "The policy judges gaps at equal {controls}, not the raw gaps. A control can itself be a "
        "proxy for a group, or the result of unequal treatment."
    ),
    "no_labels": "Left open: without labels, no error rate was checked.",
    "not_gated": "Left open, as the policy leaves them out: {names}.",
    "cells_withheld": (
        "Left open in {attribute}: cells too small to judge ({small:,}), and those hidden as their "
        "cover ({cover:,}), which need not be cleared and are not held against a baseline."
    ),
    "left_open": (
        "Left open in {attribute}{for_class}: {open:,} of {pairs:,} pairs of groups are not "
        "cleared on {metrics}."
    ),
    "waiver_expired": "The waiver for {scope} has expired, and excuses nothing.",
    "flagged_not_gated": (
        "The groups of {attribute} differ in {metric_titles}. That is reported, and not gated; to "
        "gate it, name it in `gate.metrics`."
    ),
    "conflicting_aims": (
        "Equal errors and equal {outputs_name} cannot both hold here{for_class}: the {labels_name} "
        "is {labels[0]} for {group} and {labels[1]} for {reference} ({attribute}), so with equal "
        "errors their {outputs_name} would be {outputs[0]} and {outputs[1]}. Choose with "
        "`gate.metrics`: [{on_errors}] for equal errors, or [{on_outputs}] for equal "
        "{outputs_name}."
    ),
    "judged_again": (
        "An earlier release made this audit. The gate applies today's rules to its counts."
    ),
}
_LIMITS = {
    "not_judged": "{groups} ({attribute}, {share} of people) {were} too small to judge",
    "waived": "{groups} ({attribute}, {share} of people) {were} not judged, under a waiver",
    "data_waived": "a waiver excuses the lack of data on {groups}",
    "gap_waived": "a waiver excuses a gap of {groups}",
}
_POLICY = {
    "against_all": ("Between any two groups of {attributes}, the data must show: {bands}."),
    "against_reference": (
        "Each group of {attributes} is set against its reference, and only a gap to its "
        "disadvantage counts. The data must show: {bands}."
    ),
    "not_flagged": "The audit also fails on a gap that is flagged against this limit: {bands}.",
    "may_leave_small_groups": (
        "Groups that are too small to judge may hold up to {share} of an attribute's people, if "
        "none shows signs of harm."
    ),
    "every_group": "Every group must be judged, however small.",
    "only_reported": "Gaps in {metric_titles} are reported, and not gated.",
    "no_regression": "No gap may be clearly worse than the baseline's.",
}
_NEXT_STEPS = {
    "mend_the_model": (
        "Check that the model, its inputs and the label are the intended ones. Equal treatment "
        "means nothing until the model works for every group."
    ),
    "reduce_the_gap": (
        "Find what makes the gap, with `controls` or the model's drivers, and change the model or "
        "its cutoff, or try `mitigation`. To accept the gap instead, waive its metric with a "
        "`ceiling` and a reason."
    ),
    "keep_the_baseline": (
        "Find what changed since the baseline, or keep the earlier version. To accept the larger "
        "gap, waive its metric with a `ceiling` and a reason."
    ),
    "look_at_small_groups": (
        "Look at that small group's cases one by one, and audit more of them. To accept its gap, "
        "waive the metric with a `ceiling` and a reason."
    ),
    "audit_rows_needed": (
        "Audit more rows. With this mix of groups, a fair model has a 90% chance to pass on about "
        "{rows_needed:,} rows in all{to_judge_all}. This audit had {rows:,}."
    ),
    "rows_would_usually_do": (
        "A fair model with this mix of groups has a 90% chance to pass on about {rows_needed:,} "
        "rows{to_judge_all}. This audit had {rows:,}, so a gap may be real and near its limit. "
        "Reduce it, or audit more rows."
    ),
    "rows_for_a_fair_model": (
        "A fair model with this mix of groups has a 90% chance to pass on about {rows_needed:,} "
        "rows{to_judge_all}. This audit had {rows:,}."
    ),
    "audit_more_rows": (
        "Audit more rows of the groups that are named, or join groups with `merge` where that is "
        "meaningful. To go on without a group, waive it with a reason."
    ),
    "find_the_missing_groups": (
        "Check why a group has no rows here. Join a renamed one with `merge`, or waive it with a "
        "reason."
    ),
    "record_the_groups": "Record the group of more people, and audit those rows.",
    "fill_in_labels": (
        "Fill in the missing labels. To judge decisions alone, leave out `label`, and any metric "
        "that needs one."
    ),
    "withhold_less": (
        "Join small groups with `merge`, or lower `audit.min_group_size`. Check the weights if a "
        "few rows carry most of a group's."
    ),
    "audit_with_the_limit": "Audit again with the policy's limit set under `audit`.",
    "merge_groups": "Make fewer groups with `merge` or `bins`, or lower `audit.intersections`.",
    "mend_the_inputs": "Spell the model's inputs as they were in its training rows.",
    "audit_unseen_rows": "Audit rows that the model was not trained on.",
    "match_the_library": (
        "Audit with the version of the library that the model was saved with, or audit a column "
        "of its decisions."
    ),
}
DECISION_TITLES = {
    "pass": "Passes",
    "pass_with_limits": "Passes with limits",
    "undecided": "Undecided",
    "fail": "Fails",
}
_KIND_TITLES = {
    "masked_error_gap": "Similar accuracy hides unequal errors",
    "flagged": "A gap between groups is flagged",
    "in_stratum": "The average over strata hides a gap",
    "past_ceiling": "A gap has passed its waiver’s ceiling",
    "inconclusive": "Harm is not ruled out",
    "withheld_rows": "Too many people are withheld",
    "withheld_cells": "Large cells are withheld",
    "lacks_labels": "A group lacks the labels to be judged",
    "signs_of_harm": "A small group shows signs of harm",
    "estimated": "Estimated groups are never cleared",
    "unjudged": "A withheld gap may be past the policy’s limit",
    "too_small": "Too few people to show",
    "no_rows": "No audited rows",
    "mostly_unknown": "The group is unknown for most rows",
    "not_audited": "Too many combinations to audit",
    "vanished": "In the baseline, but not here",
    "worse": "Worse than the baseline",
    "missing_labels": "Missing labels could hide a gap",
}


def expiry_notice(scope: str) -> Statement:
    """The gate's note on an expired waiver, for monitoring."""
    message = _NOTES["waiver_expired"].format(scope=scope)
    return Statement(code="waiver_expired", evidence={"scope": scope}, message=message)


def in_words(gate: GateDecision) -> GateDecision:
    """The same decision, with its summary and a message for each statement."""

    def each(statements: list[Statement], sentences: Mapping[str, str]) -> list[Statement]:
        return [_with_sentence(own, sentences[own.code], gate.rules) for own in statements]

    gate = replace(
        gate,
        reasons=[_worded_reason(reason, gate.rules) for reason in gate.reasons],
        limits=each(gate.limits, _LIMITS),
        notes=each(gate.notes, _NOTES),
        next_steps=each(gate.next_steps, _NEXT_STEPS),
        policy=each(gate.policy, _POLICY),
    )
    return replace(gate, summary=f"{DECISION_TITLES[gate.decision]}: {_because(gate)}.")


def _because(gate: GateDecision) -> str:
    if gate.tally:
        title = kind_title(next(iter(gate.tally)))
        return title[0].lower() + title[1:]
    if gate.limits:
        return _limits_in_brief(gate.limits)
    return "every gap that the policy counts is shown to be within its limit"


def _limits_in_brief(limits: list[Statement]) -> str:
    """As many as fit into a headline, and at least one. The others are counted."""
    shown = [limits[0].message]
    for limit in limits[1:]:
        if len("; ".join([*shown, limit.message])) > _LONGEST_SUMMARY:
            break
        shown.append(limit.message)
    left_out = sum(len((limit.evidence or {})["groups"]) for limit in limits[len(shown) :])
    if left_out:
        further = "1 further group was" if left_out == 1 else f"{left_out:,} further groups were"
        shown.append(f"{further} not cleared")
    return "; ".join(shown)


def kind_title(kind: str) -> str:
    """A reason that is one of the audit's findings has that finding's title."""
    return _KIND_TITLES.get(kind) or TITLES[kind]


def _worded_reason(reason: Statement, rules: Rules) -> Statement:
    if not isinstance(reason, Finding):
        return _with_sentence(reason, _REASONS[reason.code], rules)
    # A stored finding keeps the words that it was stored with.
    finding = reason if reason.message else worded([reason], rules)[0]
    return Statement(**{field.name: getattr(finding, field.name) for field in fields(Statement)})


def _with_sentence(statement: Statement, sentence: str, rules: Rules) -> Statement:
    facts = statement.evidence or {}
    shown = {name: getattr(statement, name) for name in SUBJECTS}
    for name, fact in facts.items():
        is_names = isinstance(fact, list) and all(isinstance(item, str) for item in fact)
        shown[name] = ", ".join(fact) if is_names else fact
    shown |= _phrases(statement, rules)
    shown["value"] = _gap_value(facts)
    shown["for_class"] = f" for “{statement.of_class}”" if statement.of_class else ""
    message = " ".join([sentence.format(**shown), *_remarks(facts)])
    return replace(statement, message=message)


def _phrases(statement: Statement, rules: Rules) -> dict[str, Any]:
    """The facts that need more than their plain text, such as a figure in its unit."""
    facts, code, task = statement.evidence or {}, statement.code, task_of(rules)
    phrases: dict[str, Any] = {}
    if "groups" in facts:
        phrases["groups"] = series([shortened(group) for group in facts["groups"]], _MOST_NAMED)
        phrases["were"] = "was" if len(facts["groups"]) == 1 else "were"
    if "attributes" in facts:
        phrases["attributes"] = series(facts["attributes"], _MOST_NAMED)
    if "bands" in facts:
        bands = [_band(metric_named(name), rules, *band) for name, band in facts["bands"].items()]
        phrases["bands"] = "; ".join(bands) or "none"
    if "metrics" in facts:
        titles = [metric_named(name).title.lower() for name in facts["metrics"]]
        phrases["metric_titles"] = series(titles, len(titles))
    if code in ("not_judged", "waived", "may_leave_small_groups"):
        phrases["share"] = percent(facts["share"]).replace(".0%", "%")
    if code in ("signs_of_harm", "signs_of_harm_together"):
        measure = measure_named(facts["measure"])
        phrases["measure"] = measure.title
        phrases |= {side: measure.unit.value(facts[side], rules) for side in ("own", "others")}
    if code == "conflicting_aims":
        phrases["labels_name"] = task.labels.title
        phrases["outputs_name"] = f"{task.output.title}s"
        for kind in ("labels", "outputs"):
            phrases[kind] = [task.output.unit.value(value, rules) for value in facts[kind]]
    if "rows_to_judge_all" in facts:
        phrases["to_judge_all"] = _to_judge_all(facts["rows_to_judge_all"], facts["rows_needed"])
    return phrases


def _to_judge_all(rows: int | None, to_pass: int) -> str:
    if rows is None:
        return ", though some group would still not be judged"
    if rows == to_pass:
        return ", with every group judged"
    return f", and to have every group judged on {rows:,}"


def _band(metric: Metric, rules: Rules, lowest: float, highest: float) -> str:
    title, unit = metric.title.lower(), metric.measure.unit
    if metric.is_ratio:
        return f"{title} from {lowest:.3g} to {highest:.3g}"
    return f"{title} gap within {unit.limit(highest)}{unit.gap_suffix(rules)}"


def _gap_value(facts: dict[str, Any]) -> str:
    """With its interval, if it has one."""
    if facts.get("value") is None:
        return f"without a value ({facts.get('note')})"
    band = facts.get("band", ())
    value = beside(facts["value"], band, 3)
    low, high = facts["ci_low"], facts["ci_high"]
    if low is None or high is None:
        return value
    return f"{value} [{beside(low, band, 3)}, {beside(high, band, 3)}]"


def _remarks(facts: dict[str, Any]) -> list[str]:
    remarks = []
    if facts.get("unmatched_share"):
        remarks.append(f"{facts['unmatched_share']:.1%} of its cases have no match.")
    if facts.get("note") == TOO_MANY_BLANK:
        remarks.append(
            "Too many cases of the two groups have a blank control: fill the blanks, or leave "
            "that control out."
        )
    if facts.get("also"):
        remarks.append(f"The same goes for {', '.join(facts['also'])}.")
    return remarks
