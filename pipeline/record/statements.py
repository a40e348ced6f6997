"""Notices: what a reader of an audit should know about how it was made, each in a sentence."""

from typing import Any

from faircode.toolkit.results import Statement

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
}


def stated(code: str, **facts: Any) -> Statement:
    """A notice. `facts` fill in its sentence, and are kept as its subjects and its evidence."""
    shown = {
        name: ", ".join(fact) if isinstance(fact, list) else fact for name, fact in facts.items()
    }
    message = _SENTENCES[code].format(**shown)
    subjects = {
        name: facts.pop(name) for name in ("attribute", "group", "reference") if name in facts
    }
    return Statement(code=code, evidence=facts, message=message, **subjects)
