"""The sentence of each notice and each reason of the gate."""

from typing import Any

from faircode.analyses.stored import TOO_MANY_BLANK
from faircode.findings import Statement
from faircode.present.wording import beside

_GAP = "{metric}{for_class} of {group} against {reference} ({attribute})"
_SENTENCES = {
    "unknown_training": (
        "The audit cannot tell whether the model was trained on any of these rows. If it was, its "
        "errors on new cases will be larger than those shown."
    ),
    "model_keeps_rows": (
        "The model was not logged, because this kind of estimator stores its training rows inside "
        "it."
    ),
    "gaps_not_split": (
        "Of {gaps:,} confirmed gaps, {split:,} could be split over the model's inputs."
    ),
    "judged_at_equal_controls": (
        "The policy judges gaps at equal {controls}, not the raw gaps. A control can itself be a "
        "proxy for a group, or the result of unequal treatment."
    ),
    "templates_unused": (
        "The audit's own templates were made for an earlier release, so the standard ones are used."
    ),
    "attributes_dropped": "The baseline also audited {names}, which this audit does not.",
    "rows_differ": "data.{setting} differs from the baseline's, which alone can move a gap.",
    "rules_differ": (
        "The audit settings differ from the baseline's, which alone can change findings."
    ),
    "ratio_disagrees": (
        "For {group} against {reference}, the {rate} gap went from {old_points:.1f} to "
        "{new_points:.1f} points, but the ratio of the two rates went from {old_ratio:.2f} to "
        "{new_ratio:.2f}."
    ),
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
    "cells_withheld": (
        "Left open in {attribute}: cells too small to judge ({small:,}), and those hidden as their "
        "cover ({cover:,}), which need not be cleared and are not held against a baseline."
    ),
    "no_rows": "Undefined: {group} ({attribute}) has no audited rows.",
    "too_small": "Undefined: {group} ({attribute}) has too few people to be shown.",
    "vanished": "Undefined: {group} ({attribute}) was in the baseline, and has no rows.",
    "worse": f"Worse than the baseline: {_GAP} went from {{old:.3f}} to {{new:.3f}}.",
    "unknown_group": "Left open: {unknown:,} of {rows:,} rows have no {attribute}.",
    "mostly_unknown": (
        "Inconclusive: {share:.0%} of the rows have no {attribute}. To go on regardless, waive the "
        "group {group}."
    ),
    "not_audited": (
        "Not audited: {attribute} has too many combinations. Use `merge` or `bins` to make fewer."
    ),
    "past_ceiling": f"Past its waiver's ceiling of {{ceiling:g}}: {_GAP} is {{value}}.",
    "left_open": (
        "Left open in {attribute}{for_class}: {open:,} of {pairs:,} pairs of groups are not "
        "cleared on {metrics}."
    ),
    "not_gated": "Left open, as the policy leaves them out: {names}.",
    "no_labels": "Left open: without labels, no error rate was checked.",
    "judged_again": (
        "An earlier release made this audit. The gate applies today's rules to its counts."
    ),
}
_SUBJECTS = ("attribute", "group", "reference", "metric", "of_class")


def stated(code: str, **facts: Any) -> Statement:
    """`facts` are its subjects and its evidence."""
    shown = {k: ", ".join(v) if isinstance(v, list) else v for k, v in facts.items()}
    if facts.get("value") is not None:
        ends = (facts["ci_low"], facts["ci_high"])
        value, *limits = (beside(x or 0, facts.get("band", ()), 3) for x in (facts["value"], *ends))
        shown["value"] = value if None in ends else "{} [{}, {}]".format(value, *limits)
    elif "note" in facts:
        shown["value"] = f"without a value ({facts['note']})"
    shown["for_class"] = f" for “{name}”" if (name := facts.get("of_class")) else ""
    message = _SENTENCES[code].format(**shown)
    if facts.get("unmatched_share"):
        message += f" {facts['unmatched_share']:.1%} of its cases have no match."
    if facts.get("note") == TOO_MANY_BLANK:
        message += (
            " Too many cases of the two groups have a blank control: fill the blanks, or leave "
            "that control out."
        )
    if more := facts.get("more_cases"):
        message += f" About {more:,} more cases would settle it."
    if facts.get("also"):
        message += f" The same goes for {shown['also']}."
    subjects = {key: facts.pop(key) for key in _SUBJECTS if key in facts}
    return Statement(code=code, evidence=facts, message=message, **subjects)
