"""From format 2, which release 0.2.0 wrote, to format 3.

Format 3 lists the classes among the rules, gives a regression its own kind of counts, names
the gate's decision, and counts a grid as a search.
"""

from copy import deepcopy
from typing import Any

from faircode.toolkit.auditing import completed_from_means
from faircode.toolkit.requests import task_of
from pipeline.record.schema import Record

# Format 2 counted a regression's rows as the negative decisions of a confusion matrix.
_LABELLED, _UNLABELLED = "tn", "unlabelled_not_selected"
_PLACES_IN_MOMENTS = (3, 5)  # of those two cells


def to_format_3(stored: dict[str, Any]) -> dict[str, Any]:
    if "counts" in stored:
        stored["spec"]["classes"] = stored["counts"].get("classes", [])
    stored["spec"]["one_sided_clearing"] = False
    if stored.get("gate"):
        stored["gate"] |= decision_of_release_2(bool(stored["gate"]["failures"]))
    if stored["spec"].get("task") == "regression":
        _convert_regression(stored)
    if stored.get("alternatives"):
        stored["search"] = _search_of_a_grid(stored["settings"])
    return stored | {"format": 3}


def _search_of_a_grid(settings: dict[str, Any]) -> dict[str, Any]:
    """A grid always chose by the constraint's metric."""
    constraint = (settings.get("mitigation") or {}).get("constraint") or "equalized_odds"
    max_loss = settings["model"]["train"]["max_accuracy_loss"]
    return {"is_listed": True, "metric": f"{constraint}_diff", "max_loss": max_loss}


def with_todays_amounts(record: Record) -> Record:
    """The gate applies today's rules to an old audit, and those need two more of its figures."""
    if not record.superseded:
        return record
    counts = completed_from_means(record.counts)
    spec = task_of(record.spec).completed(record.spec, counts)
    return record.model_copy(update={"counts": counts, "spec": spec})


def decision_of_release_2(has_failures: bool) -> dict[str, str]:
    """That release only passed or failed a model, and its decision is shown as it was stored."""
    if has_failures:
        return {"decision": "fail", "summary": "Fails, by the rules of release 0.2.0."}
    return {"decision": "pass", "summary": "Passes, by the rules of release 0.2.0."}


def _convert_regression(stored: dict[str, Any]) -> None:
    """The counts in their old shape are kept under `superseded`, so that nothing is lost."""
    stored["superseded"] = {"counts": deepcopy(stored["counts"])}
    _convert_counts(stored["counts"])

    comparison = stored.get("comparison") or {}
    baseline_counts = comparison.get("baseline_counts")
    if baseline_counts:
        stored["superseded"]["comparison"] = {"baseline_counts": deepcopy(baseline_counts)}
        _convert_counts(baseline_counts)


def _convert_counts(counts: dict[str, Any]) -> None:
    counts["overall"] = _as_amounts(counts["overall"])
    for attribute in counts["attributes"]:
        groups = attribute["groups"]
        attribute["groups"] = {name: _as_amounts(group) for name, group in groups.items()}


def _as_amounts(group: dict[str, Any]) -> dict[str, Any]:
    moments = group["moments"]
    if moments:
        used = _PLACES_IN_MOMENTS
        moments["totals"] = [moments["totals"][cell] for cell in used]
        moments["products"] = [[moments["products"][row][cell] for cell in used] for row in used]
    return {
        "labelled": group[_LABELLED],
        "unlabelled": group[_UNLABELLED],
        "amounts": group["amounts"] or {},
        "moments": moments,
    }
