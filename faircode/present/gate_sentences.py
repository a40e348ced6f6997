"""The gate's reasons and notes in words: a sentence for each, and a title for each kind."""

from dataclasses import fields, replace
from typing import Any

from faircode.analyses.stored import TOO_MANY_BLANK
from faircode.decision.result import SUBJECTS, GateDecision
from faircode.findings import Finding, Statement
from faircode.measures.digits import beside
from faircode.present.sentences import TITLES, worded
from faircode.spec import Rules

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
    "inconclusive": f"Inconclusive: {_GAP} is {{value}}.",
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
        "Inconclusive: {share:.0%} of the rows have no {attribute}. To go on regardless, waive the "
        "group {group}."
    ),
    "not_audited": (
        "Not audited: {attribute} has too many combinations. Use `merge` or `bins` to make fewer."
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
    "judged_again": (
        "An earlier release made this audit. The gate applies today's rules to its counts."
    ),
}
_KIND_TITLES = {
    "masked_error_gap": "Similar accuracy hides unequal errors",
    "flagged": "A gap is flagged",
    "in_stratum": "The average over strata hides a gap",
    "past_ceiling": "A gap has passed its waiver’s ceiling",
    "inconclusive": "Harm is not ruled out",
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


def in_words(decision: GateDecision) -> GateDecision:
    """The same decision, with a message for each reason and each note."""
    reasons = [_worded_reason(reason, decision.rules) for reason in decision.reasons]
    notes = [_with_sentence(note, _NOTES[note.code]) for note in decision.notes]
    return replace(decision, reasons=reasons, notes=notes)


def kind_title(kind: str) -> str:
    """A reason that is one of the audit's findings has that finding's title."""
    return _KIND_TITLES.get(kind) or TITLES[kind]


def _worded_reason(reason: Statement, rules: Rules) -> Statement:
    if not isinstance(reason, Finding):
        return _with_sentence(reason, _REASONS[reason.code])
    # A stored finding keeps the words that it was stored with.
    finding = reason if reason.message else worded([reason], rules)[0]
    return Statement(**{field.name: getattr(finding, field.name) for field in fields(Statement)})


def _with_sentence(statement: Statement, sentence: str) -> Statement:
    facts = statement.evidence or {}
    shown = {name: getattr(statement, name) for name in SUBJECTS}
    for name, fact in facts.items():
        shown[name] = ", ".join(fact) if isinstance(fact, list) else fact
    shown["value"] = _gap_value(facts)
    shown["for_class"] = f" for “{statement.of_class}”" if statement.of_class else ""
    message = " ".join([sentence.format(**shown), *_remarks(facts)])
    return replace(statement, message=message)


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
    if facts.get("more_cases"):
        remarks.append(f"About {facts['more_cases']:,} more cases would settle it.")
    if facts.get("also"):
        remarks.append(f"The same goes for {', '.join(facts['also'])}.")
    return remarks
