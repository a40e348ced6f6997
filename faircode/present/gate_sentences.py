"""The gate's reasons and notes in words: a sentence for each, and a title for each kind."""

from collections.abc import Mapping
from dataclasses import fields, replace

from faircode.decision.result import GateDecision
from faircode.findings import Finding, Statement
from faircode.present.gate_phrases import phrases_of
from faircode.present.sentences import TITLES, worded
from faircode.spec import Rules

_LONGEST_SUMMARY = 400  # characters
_REASONS = {
    "masked_error_gap": "Similar accuracy hides unequal errors: {sides}. {gap}",
    "estimated": (
        "Never cleared, as the groups are estimated: {pair}. {gap} To go on regardless, waive the "
        "group."
    ),
    "flagged": "Flagged: {sides}. {gap}",
    "in_stratum": "Hidden by the average: where {stratum}, {sides}. {gap}",
    "inconclusive": "Not ruled out: a gap between {pair}. {gap}",
    "undefined": "Not ruled out: a gap between {pair}. {gap}",
    "missing_labels": (
        "Not shown for everyone: {pair} lack labels to different degrees, and those rows could "
        "hide a gap. The other rows show none. {gap}"
    ),
    "unjudged": (
        "Not ruled out: the {metric_title} between {pair} is real, but its size is withheld, so "
        "the policy's tighter tolerance cannot be applied."
    ),
    "no_rows": "Not ruled out: {whose} has no audited rows.",
    "too_small": "Not ruled out: {whose} has too few people to be shown.",
    "vanished": "Not ruled out: {whose} was in the earlier version’s audit, and has no rows here.",
    "worse": "Worse than the earlier version: {change}",
    "mostly_unknown": (
        "Not ruled out: {share:.0%} of the rows have no {attribute}. To go on regardless, waive "
        "the group {group}."
    ),
    "not_audited": (
        "Not audited: {attribute} has too many combinations. Use “merge” or “bins” to make fewer."
    ),
    "signs_of_harm": (
        "Signs of harm: {whose} could not be judged, but its {measure}{for_class} "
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
        "Not ruled out: {whose} could not be judged, and lacks labels more often than the groups "
        "that were. Those rows could hide a harm."
    ),
    "unequal_at_equal_score": "Flagged: {at_equal_score}",
    "open_at_equal_score": "Not ruled out: {at_equal_score}",
    "past_ceiling": "Past its waiver’s ceiling of {ceiling}: {sides}. {gap}",
}
_NOTES = {
    "unknown_group": "Left open: {unknown:,} of {rows:,} rows have no {attribute}.",
    "judged_at_equal_controls": (
        "The policy judges gaps at equal {controls}, not the raw gaps. A control can itself be a "
        "proxy for a group, or the result of unequal treatment."
    ),
    "judged_within_lists": (
        "The policy compares people within the same {controls}. The gaps over all lists together "
        "are reported only, since they also show who is on which list."
    ),
    "no_labels": "Left open: without labels, no error rate was checked.",
    "not_gated": "Left open, as the policy leaves them out: {names}.",
    "cells_withheld": (
        "Left open in {attribute}: combinations too small to judge ({small:,}), and larger ones "
        "hidden so that those cannot be worked out ({cover:,}). They need not be cleared, and are "
        "not compared between versions."
    ),
    "left_open": (
        "Left open in {attribute}{for_class}: {open:,} of {pairs:,} pairs of groups are not "
        "cleared on {metric_titles}."
    ),
    "waiver_expired": "The waiver for {scope} has expired, and excuses nothing.",
    "flagged_not_gated": (
        "The groups of {attribute} differ in {metric_titles}. That is reported only: the policy "
        "does not count it, unless it is named in “gate.metrics”."
    ),
    "conflicting_aims": (
        "Equal errors and equal {outputs_name} {clash}{for_class}: the {labels_name} "
        "is {labels[0]} for {group} and {labels[1]} for {reference} ({attribute}), so with equal "
        "errors their {outputs_name} would be {outputs[0]} and {outputs[1]}{room}. If no model can "
        "keep within both tolerances, whoever sets the policy must choose between them, in "
        "“gate.metrics”."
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
_WITHOUT_BANDS = {  # for a policy that asks only for outcomes at equal score
    "against_all": "Each group of {attributes} is set against its reference.",
    "against_reference": (
        "Each group of {attributes} is set against its reference, and only a gap to its "
        "disadvantage counts."
    ),
}
_POLICY = {
    "against_all": ("Between any two groups of {attributes}, the data must show: {bands}."),
    "against_reference": (
        "Each group of {attributes} is set against its reference, and only a gap to its "
        "disadvantage counts. The data must show: {bands}."
    ),
    "not_flagged": "The audit also fails on a gap that is flagged against this tolerance: {bands}.",
    "may_leave_small_groups": (
        "Groups that are too small to judge may hold up to {share} of an attribute's people, if "
        "none shows signs of harm."
    ),
    "equal_score_is_gated": (
        "At equal score, each group’s label must be shown to lie within {limit} of its "
        "reference’s, and any further outcome within as much for its own scale, to either side."
    ),
    "every_group": "Every group must be judged, however small.",
    "only_reported": "Gaps in {metric_titles} are reported only.",
    "no_regression": "No gap may be clearly worse than in the earlier version.",
}
_NEXT_STEPS = {
    "mend_the_model": (
        "Check that the model, its inputs and the label are the intended ones. Equal treatment "
        "means nothing until the model works for every group."
    ),
    "reduce_the_gap": (
        "Change the model so that the gap narrows, and audit it again{by_search}. To accept the "
        "gap instead, record a waiver with a reason and a “ceiling”, the largest gap that you "
        "accept, or run “approve --accept” on a registered version."
    ),
    "mend_the_scores": (
        "Find why a score means something else for that group: the model may lack an input, or "
        "its label may be biased. Then fit it again."
    ),
    "keep_the_baseline": (
        "Undo what has widened the gap since the earlier version. To accept the larger "
        "gap, waive its metric with a “ceiling” and a reason."
    ),
    "look_at_small_groups": (
        "Look at that small group's cases one by one, and audit more of them. To accept its gap, "
        "waive the metric with a “ceiling” and a reason."
    ),
    "audit_rows_needed": (
        "Audit more rows. With this mix of groups, a fair model has a 90% chance to pass on about "
        "{rows_needed:,} rows in all{to_judge_all}. This audit had {rows:,}."
    ),
    "rows_would_usually_do": (
        "A fair model with this mix of groups has a 90% chance to pass on about {rows_needed:,} "
        "rows{to_judge_all}. This audit had {rows:,}, so a gap may be real and near its tolerance. "
        "Reduce it, or audit more rows."
    ),
    "rows_for_a_fair_model": (
        "A fair model with this mix of groups has a 90% chance to pass on about {rows_needed:,} "
        "rows{to_judge_all}. This audit had {rows:,}."
    ),
    "audit_more_rows": (
        "Audit more rows of the groups that are named, or join groups with “merge” where that is "
        "meaningful. To go on without a group, waive it with a reason."
    ),
    "find_the_missing_groups": (
        "Check why a group has no rows here. Join a renamed one with “merge”, or waive it with a "
        "reason."
    ),
    "record_the_groups": "Record the group of more people, and audit those rows.",
    "fill_in_labels": (
        "Fill in the missing labels. To judge decisions alone, leave out “label”, and any metric "
        "that needs one."
    ),
    "withhold_less": (
        "Join small groups with “merge”, or lower “audit.min_group_size”. Check the weights if a "
        "few rows carry most of a group's."
    ),
    "audit_with_the_limit": "Audit again with the policy's tolerance set under “audit”.",
    "merge_groups": "Make fewer groups with “merge” or “bins”, or lower “audit.intersections”.",
    "mend_the_inputs": "Spell the model's inputs as they were in its training rows.",
    "audit_unseen_rows": "Audit rows that the model was not trained on.",
    "match_the_library": (
        "Audit the model in its own environment, with model.env_manager: uv, or audit a column of "
        "its decisions."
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
    "unequal_at_equal_score": "A score does not mean the same for every group",
    "open_at_equal_score": "A score may not mean the same for every group",
    "past_ceiling": "A gap has passed its waiver’s ceiling",
    "inconclusive": "Harm is not ruled out",
    "withheld_rows": "Too many people are withheld",
    "withheld_cells": "Large cells are withheld",
    "lacks_labels": "A group lacks the labels to be judged",
    "signs_of_harm": "A small group shows signs of harm",
    "estimated": "Estimated groups are never cleared",
    "unjudged": "A withheld gap may be past the policy’s tolerance",
    "too_small": "Too few people to show",
    "no_rows": "No audited rows",
    "mostly_unknown": "The group is unknown for most rows",
    "not_audited": "Too many combinations to audit",
    "vanished": "A group of the earlier version is missing",
    "worse": "Worse than the earlier version",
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

    has_bands = any(
        (own.evidence or {}).get("bands") for own in gate.policy if own.code in _WITHOUT_BANDS
    )
    gate = replace(
        gate,
        reasons=[worded_reason(reason, gate.rules) for reason in gate.reasons],
        limits=each(gate.limits, _LIMITS),
        notes=each(gate.notes, _NOTES),
        next_steps=each(gate.next_steps, _NEXT_STEPS),
        policy=each(gate.policy, _POLICY if has_bands else _POLICY | _WITHOUT_BANDS),
    )
    return replace(gate, summary=f"{DECISION_TITLES[gate.decision]}: {_because(gate)}.")


def _because(gate: GateDecision) -> str:
    if gate.tally:
        title = kind_title(next(iter(gate.tally)))
        return title[0].lower() + title[1:]
    if gate.limits:
        return _limits_in_brief(gate.limits)
    return "every gap that the policy counts is shown to be within its tolerance"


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


def reason_title(reason: Statement) -> str | None:
    """A reason that is one of the audit's findings has a title. Any other begins with its kind."""
    return None if reason.code in _REASONS else TITLES.get(reason.code)


def worded_reason(reason: Statement, rules: Rules) -> Statement:
    if not isinstance(reason, Finding):
        return _with_sentence(reason, _REASONS[reason.code], rules)
    # A stored finding keeps the words that it was stored with.
    finding = reason if reason.message else worded([reason], rules)[0]
    return Statement(**{field.name: getattr(finding, field.name) for field in fields(Statement)})


def _with_sentence(statement: Statement, sentence: str, rules: Rules) -> Statement:
    phrases = phrases_of(statement, rules)
    return replace(statement, message=sentence.format(**phrases))
