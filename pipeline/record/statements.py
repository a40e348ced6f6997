"""Notices: what a reader of an audit should know about how it was made, each in a sentence."""

from typing import Any

from faircode.toolkit.results import Statement

_SENTENCES = {
    "unknown_training": (
        "The audit cannot tell whether the model was trained on any of these rows. If it was, its "
        "errors on new cases will be larger than those shown."
    ),
    "own_environment": (
        "The model ran in its own logged environment, and not with the libraries of this audit."
    ),
    "endpoint_unidentified": (
        "An endpoint does not say which model it serves. So this result holds for what answered at "
        "that address during the audit, and for no registered version."
    ),
    "no_scores_returned": (
        "The model ran in another process, and returned decisions without scores. So AUC, "
        "calibration and other cutoffs could not be examined."
    ),
    "unseen_not_checked": (
        "The audit could not look into the model, so it did not check the inputs for values that "
        "the model never saw."
    ),
    "unmatched_cases": (
        "{unmatched:,} of {cases:,} cases have no row in {name}, and so count as unlabelled."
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
