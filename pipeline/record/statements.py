"""The sentence of each notice and each reason of the gate."""

from typing import Any

from faircode.analysis.findings import Statement

_GAP = "{metric} of {group} against {reference} ({attribute})"
_SENTENCES = {
    "unknown_training": (
        "The audit cannot tell whether the model was trained on any of these rows. If it was, its "
        "errors on new cases will be larger than those shown."
    ),
    "model_keeps_rows": (
        "The model was not logged, because this kind of estimator stores its training rows inside "
        "it."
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
        "({attribute})."
    ),
    "flagged": f"Flagged: {_GAP} is {{value}}.",
    "inconclusive": f"Inconclusive: {_GAP} is {{value}}.",
    "undefined": f"Undefined: {_GAP} ({{note}}).",
    "no_rows": "Undefined: {group} ({attribute}) has no audited rows.",
    "vanished": "Undefined: {group} ({attribute}) was in the baseline, and has no rows.",
    "worse": f"Worse than the baseline: {_GAP} went from {{old:.3f}} to {{new:.3f}}.",
    "unknown_group": "Not checked: {unknown:,} of {rows:,} rows have no {attribute}.",
    "judged_again": (
        "An earlier release made this audit. The gate applies today's rules to its counts."
    ),
}
_SUBJECTS = ("attribute", "group", "reference", "metric")


def stated(code: str, **facts: Any) -> Statement:
    """`facts` are its subjects and its evidence."""
    shown = {k: ", ".join(v) if isinstance(v, list) else v for k, v in facts.items()}
    if facts.get("value") is not None:
        ends = (facts["ci_low"], facts["ci_high"])
        interval = "" if None in ends else " [{:.3f}, {:.3f}]".format(*ends)
        shown["value"] = f"{facts['value']:.3f}{interval}"
    message = _SENTENCES[code].format(**shown)
    if more := facts.get("more_cases"):
        message += f" About {more:,} more cases would settle it."
    subjects = {key: facts.pop(key) for key in _SUBJECTS if key in facts}
    return Statement(code=code, evidence=facts, message=message, **subjects)
