"""From format 1, which release 0.1.0 wrote, to format 2. This adds what it left implicit."""

from dataclasses import asdict
from itertools import product
from math import ceil
from typing import Any

from faircode.toolkit.results import UNKNOWN
from pipeline.config.schema import Settings
from pipeline.config.spec import audit_spec

_METRICS = (
    "demographic_parity_diff",
    "disparate_impact_ratio",
    "equal_opportunity_diff",
    "false_positive_rate_diff",
    "equalized_odds_diff",
    "predictive_parity_diff",
    "accuracy_equality_diff",
)


def to_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    _add_members(stored["counts"])
    _keep_only_messages(stored)

    comparison = stored.get("comparison") or None
    if comparison:
        if comparison.get("baseline_counts"):
            _add_members(comparison["baseline_counts"])
        _keep_only_messages(comparison)
        comparison["method"] = 1

    stored["settings"]["audit"]["min_group_size"] = 1  # It did not protect small groups.
    spec = audit_spec(Settings.model_validate(stored["settings"]))
    return stored | {
        "format": 2,
        "method": 1,
        "metrics": _METRICS,
        "spec": asdict(spec),
        "comparison": comparison,
    }


def _add_members(counts: dict[str, Any]) -> None:
    """An intersection listed every combination of its attributes' groups, in their order."""
    groups = {
        attribute["name"]: [name for name in attribute["groups"] if name != UNKNOWN]
        for attribute in counts["attributes"]
    }
    for attribute in counts["attributes"]:
        if attribute["intersection_of"]:
            combinations = product(*(groups[name] for name in attribute["intersection_of"]))
            attribute["members"] = dict(zip(groups[attribute["name"]], combinations, strict=False))


def _keep_only_messages(part: dict[str, Any]) -> None:
    """Findings had no evidence to word them from, and notices were bare sentences."""
    for key in ("findings", "appeared", "went"):
        for finding in part.get(key, ()):
            finding["evidence"] = None
    for key in ("notices", "ratio_notes"):
        if key in part:
            part[key] = [
                {"code": "stored", "evidence": None, "message": text} for text in part[key]
            ]


def are_bare_decisions(bits: bytes, rows: int) -> bool:
    """Beside a record of format 1 lie the decisions as they are. Sealed ones take more bytes."""
    return len(bits) <= ceil(rows / 8)
