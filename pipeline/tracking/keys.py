"""The keys of MLflow's metrics: names that it accepts, and short ones for the headline figures."""

import hashlib
import re
from collections.abc import Mapping

_LONGEST = 60
_SYMBOLS = {"<": "lt", ">": "gt", "+": "plus", "×": "x"}
# A column of the run table shows about twelve letters after the prefix.
_HEADLINE_NAMES = {
    "gate_passed": "passed",
    "confirmed_warning": "warning",
    "overall_accuracy": "accuracy",
    "overall_true_positive_rate": "recall",
    "worst_equalized_odds_gap": "odds gap",
    "worst_demographic_parity_gap": "parity gap",
    "worst_accuracy_equality_gap": "accuracy gap",
    "overall_mean_absolute_error": "MAE",
    "worst_mean_prediction_gap": "amount gap",
    "worst_mean_error_gap": "error gap",
    "worst_mean_absolute_error_gap": "MAE gap",
}


def headline_key(name: str) -> str:
    """The underscore sorts first in MLflow's lists, and the slash makes the first set of charts."""
    return f"_/{name}"


def headline_metrics(metrics: Mapping[str, float]) -> dict[str, float]:
    """Copies of the headline figures among these, under their short keys."""
    return {
        headline_key(name): metrics[key] for key, name in _HEADLINE_NAMES.items() if key in metrics
    }


def worst_key(metric: str) -> str:
    return f"worst_{metric.removesuffix('_diff')}_gap"


def slug(name: str) -> str:
    """A plain name in lower case, or else a readable stem with a hash.

    Names that differ in more than letter case get different slugs, the same in every run.
    """
    folded = name.casefold()
    if re.fullmatch(rf"[a-z0-9][a-z0-9 _-]{{0,{_LONGEST}}}", folded):
        return folded
    digest = hashlib.sha256(folded.encode()).hexdigest()[:8]
    for symbol, word in _SYMBOLS.items():
        folded = folded.replace(symbol, f" {word} ")
    readable = "_".join(re.findall(r"[a-z0-9-]+", folded))[:_LONGEST] or "group"
    # Plain names have no dot, so none of them can equal one of these.
    return f"{readable}.{digest}"
