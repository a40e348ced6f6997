"""Open a record of any released format."""

import json
from copy import deepcopy
from dataclasses import asdict
from itertools import product
from typing import Any

from pydantic import ValidationError

from faircode.comparing.results import METHOD
from faircode.counts import UNKNOWN
from faircode.errors import InputError
from faircode.group_counts import CELLS
from faircode.tasks import every_metric
from pipeline.config.schema import Settings
from pipeline.config.spec import audit_spec
from pipeline.record.migration.format_2_amounts import with_todays_amounts
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import FORMAT, Record

_FORMAT_1_METRICS = (
    "demographic_parity_diff", "disparate_impact_ratio", "equal_opportunity_diff",
    "false_positive_rate_diff", "equalized_odds_diff", "predictive_parity_diff",
    "accuracy_equality_diff",
)  # fmt: skip


def parse_record(content: bytes, origin: str) -> Record:
    if isinstance(record := parse_any(content, origin), Monitoring):
        raise InputError(
            f"{origin} is from `monitor`, which gives no release verdict. Name an audit from `run`."
        )
    return record


def parse_any(content: bytes, origin: str) -> AnyRecord:
    try:
        stored = json.loads(content)
        version = stored["format"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{origin} is not an audit record.") from error
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{origin} has record format {version}, and this release reads up to format {FORMAT}. "
            "Upgrade faircode-audit to open it."
        )
    try:
        kind = Monitoring if stored.get("kind") == "monitoring" else Record
        if stored["format"] == 1:
            stored = _from_format_1(stored)
        if stored["format"] == 2:
            stored = _from_format_2(stored)
        record = kind.model_validate(stored)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise InputError(f"{origin} is damaged at {where}: {problem['msg']}.") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{origin} is damaged: {error!r}.") from error
    if record.method > METHOD or set(record.metrics) - every_metric().keys():
        raise InputError(f"{origin} is from a later release. Upgrade faircode-audit to open it.")
    if version == 2 and isinstance(record, Record):
        return with_todays_amounts(record)
    return record


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Adds what format 1 left implicit. Every figure, verdict and sentence stays as stored."""
    comparison = stored.get("comparison") or {}
    for counts in filter(None, (stored["counts"], comparison.get("baseline_counts"))):
        names = {a["name"]: [g for g in a["groups"] if g != UNKNOWN] for a in counts["attributes"]}
        for attribute in (a for a in counts["attributes"] if a["intersection_of"]):
            cells = product(*(names[part] for part in attribute["intersection_of"]))
            attribute["members"] = dict(zip(names[attribute["name"]], cells, strict=False))
    for part, key in product((stored, comparison), ("findings", "appeared", "went")):
        for finding in part.get(key, ()):
            finding["evidence"] = None
    for part, key in product((stored, comparison), ("notices", "ratio_notes")):
        if key in part:
            part[key] = [
                {"code": "stored", "evidence": None, "message": text} for text in part[key]
            ]
    stored["settings"]["audit"]["min_group_size"] = 1
    return stored | {
        "format": 2,
        "method": 1,
        "metrics": _FORMAT_1_METRICS,
        "spec": asdict(audit_spec(Settings.model_validate(stored["settings"]))),
        "comparison": comparison | {"method": 1} if comparison else None,
    }


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 3 lists the classes among the rules, and has a regression's own kind of counts."""
    if "counts" in stored:
        stored["spec"]["classes"] = stored["counts"].get("classes", [])
    if stored["spec"].get("task") == "regression":
        stored["superseded"] = {"counts": deepcopy(stored["counts"])}
        baseline = (stored.get("comparison") or {}).get("baseline_counts")
        if baseline:
            stored["superseded"]["comparison"] = {"baseline_counts": deepcopy(baseline)}
        for counts in filter(None, (stored["counts"], baseline)):
            counts["overall"] = _as_amounts(counts["overall"])
            for attribute in counts["attributes"]:
                groups = attribute["groups"]
                attribute["groups"] = {name: _as_amounts(own) for name, own in groups.items()}
    return stored | {"format": 3}


def _as_amounts(group: dict[str, Any]) -> dict[str, Any]:
    """Format 2 counted a regression's rows as negative decisions in a confusion matrix."""
    cells = ("tn", "unlabelled_not_selected")
    moments = group["moments"]
    if moments:
        places = [CELLS.index(cell) for cell in cells]
        moments["totals"] = [moments["totals"][place] for place in places]
        moments["products"] = [[moments["products"][a][b] for b in places] for a in places]
    return {
        "labelled": group["tn"],
        "unlabelled": group["unlabelled_not_selected"],
        "amounts": group["amounts"] or {},
        "moments": moments,
    }
