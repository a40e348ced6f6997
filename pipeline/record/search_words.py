"""A search's candidates in words, and as the table that is written to candidates.csv."""

import pandas as pd

from faircode.toolkit.requests import Rules
from faircode.toolkit.wording import Naming, series
from pipeline.record.schema import Candidate, Record
from pipeline.record.search import LOADED, Obstacle

LOSS_MEASURES = {"accuracy": "accuracy", "balanced_accuracy": "balanced accuracy"}
_STRATEGIES = {
    "baseline": "with the groups as inputs",
    "unawareness": "without the groups",
    "unawareness_proxy_removal": "without the groups and proxies",
    "in_processing": "as a random mixture under a constraint",
    "post_processing": "with cutoffs for each group",
}
_PARAMETERS = {
    "num_leaves": "at most {} leaves a tree",
    "max_leaf_nodes": "at most {} leaves a tree",
    "max_depth": "a depth of at most {}",
    "C": "stronger regularisation (C = {:g})",
    "alpha": "stronger regularisation (alpha = {:g})",
}
_OBSTACLES: dict[Obstacle, str] = {
    "needs_group": "Needs a group to decide",
    "other_rate": "Cannot keep the selection rate",
    "too_costly": "Costs too much",
    "widens_a_gap": "Widens another gap",
    "no_clear_gain": "No clear gain",
}


def family_in_words(family: str) -> str:
    if family == LOADED:
        return "The loaded model, refitted"
    is_import_path = "." in family
    return family if is_import_path else family.replace("_", " ").capitalize()


def model_in_words(family: str, strategy: str) -> str:
    return f"{family_in_words(family)} {_STRATEGIES[strategy]}"


def change_in_words(candidate: Candidate, start: Candidate | None, rules: Rules) -> str:
    """How it differs from the starting model. Without one, as for a list, what it is."""
    if start is None:
        return model_in_words(candidate.model, candidate.strategy)
    naming = Naming(rules)
    edits = candidate.edits
    parts = []
    if candidate.model != start.model:
        parts.append(_within_a_sentence(candidate.model))
    if edits.penalty is not None:
        parts.append(f"fairness penalty {edits.penalty:.2f}")
    if candidate.model == start.model:
        parts += [f"with {_PARAMETERS[name].format(own)}" for name, own in edits.params.items()]
    if edits.coarsened:
        parts.append(f"with {series(naming.columns(edits.coarsened))} coarsened")
    if left_out := [*edits.dropped, *edits.groups_dropped]:
        parts.append(f"without {series(naming.columns(left_out))}")
    if candidate.strategy != start.strategy:
        parts.append(_STRATEGIES[candidate.strategy])
    text = ", ".join(parts) or f"starting model ({_within_a_sentence(start.model)})"
    if edits.draft_rows:
        return f"Draft: {text}"
    return text[:1].upper() + text[1:]


def _within_a_sentence(family: str) -> str:
    return family if "." in family else family_in_words(family).lower()


def changes_in_words(record: Record) -> list[str]:
    """For each of its candidates."""
    assert record.search is not None
    start = None if record.search.is_listed else record.alternatives[0]
    return [change_in_words(own, start, record.spec) for own in record.alternatives]


def standing_in_words(candidate: Candidate) -> str:
    """Whether it was chosen, or what stood in its way. It is empty for the others."""
    if candidate.chosen:
        return "Chosen"
    if candidate.obstacle:
        return _OBSTACLES[candidate.obstacle]
    return f"Left out: {candidate.error}" if candidate.error else ""


def candidates_table(record: Record) -> pd.DataFrame:
    """Every figure is of the validation rows."""
    described = zip(record.alternatives, changes_in_words(record), strict=True)
    return pd.DataFrame(
        {
            "candidate": number,
            "change": change,
            "accuracy": own.rate("accuracy"),
            "recall": own.rate("true_positive_rate"),
            "selection_rate": own.rate("selection_rate"),
            "worst_gap": own.share_of_limit,
            "chosen": own.chosen,
            "balanced_accuracy": own.balanced_accuracy,
            "auc": own.auc,
            "equalized_odds_gap": own.gap("equalized_odds_diff"),
            "selection_rate_gap": own.gap("demographic_parity_diff"),
            "decision": own.validation_decision,
            "fitted_with_groups": own.was_fitted_with_groups,
            "draft_rows": own.edits.draft_rows or "",
            "note": standing_in_words(own),
        }
        for number, (own, change) in enumerate(described, start=1)
    )
