"""An audit as MLflow parameters, metrics and tags."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from faircode.analyses.stored import Scores
from faircode.comparing.gaps import Gap
from faircode.comparing.results import Estimate, Results
from faircode.findings import Finding
from faircode.frames import as_frame
from faircode.present.overview import rate_text
from faircode.present.wording import beside
from faircode.spec import Rules
from faircode.tasks import metric_named
from pipeline.config.schema import KEY_SECTIONS, Settings
from pipeline.record.schema import Record, headline
from pipeline.record.serving import audited_terms
from pipeline.tracking.keys import slug

NAME_TAG, OUTCOME_TAG, HEADLINE_TAG = "faircode.name_key", "faircode.outcome", "faircode.headline"
WARNING_TAG, GATE_TAG, ALARM_TAG = "faircode.warning", "faircode.gate", "faircode.alarm"
TERMS_TAG = "faircode.audited"
TABLES = ("rates.json", "gaps.json")
_USERS_KEYS = tuple(f"{section}." for section in (*KEY_SECTIONS, "keep", "params"))
_PARTS = ("ci_low", "ci_high", "denominator")
_RATE_PARTS = ("numerator", *_PARTS)
_GAP_PARTS = ("ci_low", "ci_high", "p_value", "p_adjusted", "n_group", "n_reference")
_HEADLINE = (
    "gate_passed", "confirmed_warning", "overall_accuracy", "worst_equalized_odds_gap",
    "worst_demographic_parity_gap", "worst_accuracy_equality_gap", "overall_mean_absolute_error",
    "worst_mean_prediction_gap", "worst_mean_error_gap", "worst_mean_absolute_error_gap",
)  # fmt: skip


def worst_key(metric: str) -> str:
    return f"worst_{metric.removesuffix('_diff')}_gap"


def parameters(config: Settings) -> dict[str, str]:
    """Keys are dotted, so they never meet those that `mlflow run` logged."""

    def flat(prefix: str, value: Any) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict) and not prefix.endswith(_USERS_KEYS):
            for key, inner in value.items():
                yield from flat(f"{prefix}{key}.", inner)
        elif value not in (None, [], {}):
            single = value[0] if isinstance(value, list) and len(value) == 1 else value
            text = single if isinstance(single, str) else json.dumps(single, ensure_ascii=False)
            yield prefix[:-1], text[:6000]

    settings = config.model_dump(mode="json", exclude={"report", *KEY_SECTIONS})
    for section in KEY_SECTIONS:
        named = getattr(config, section)
        settings[section] = {n: own.model_dump(exclude_defaults=True) for n, own in named.items()}
    return dict(flat("", settings))


def _entries(key: str, row: Any, parts: tuple[str, ...]) -> dict[str, float]:
    values = {key: row.value} | {f"{key}.{part}": getattr(row, part) for part in parts}
    return {name: value for name, value in values.items() if value is not None}


def metrics(results: Results, findings: tuple[Finding, ...]) -> dict[str, float]:
    top = headline(results)
    found = {
        "confirmed_warning": float(results.outcome == "warning"),
        "confirmed_findings": float(sum(finding.confirmed for finding in findings)),
        **{
            f"{verdict}_gaps": float(sum(gap.verdict == verdict for gap in results.gaps))
            for verdict in ("flagged", "inconclusive", "undefined")
        },
    }
    for metric, gap in top.gaps.items():
        found |= _entries(worst_key(metric), gap, _PARTS)
    for rate in results.overall:
        of_class = f"/{slug(rate.of_class)}" if rate.of_class else ""
        found |= _entries(f"overall_{rate.rate}{of_class}", rate, _RATE_PARTS)
    for rate in results.rates:
        found |= _entries(_key(rate, rate.rate), rate, _RATE_PARTS)
    for row in results.gaps:
        found |= _entries(_key(row, row.metric), row, _GAP_PARTS)
    return found


def _key(row: Estimate | Gap, name: str) -> str:
    return "/".join([*map(slug, filter(None, (row.attribute, row.group, row.of_class))), name])


def _subject(row: Estimate | Gap, name: str) -> str:
    return f"{row.group} ({row.attribute}): {name}" + f" for {row.of_class}" * bool(row.of_class)


def score_metrics(scores: Scores | None) -> dict[str, float]:
    found: dict[str, float] = {}
    for group in scores.groups if scores else ():
        if group.auc:
            found |= _entries(f"{slug(group.attribute)}/{slug(group.group)}/auc", group.auc, _PARTS)
    return found


def verdict_tags(results: Results, findings: tuple[Finding, ...]) -> dict[str, str]:
    masked = [finding.confirmed for finding in findings if finding.code == "masked_error_gap"]
    warning = "confirmed" if any(masked) else "unconfirmed" if masked else "none"
    return {OUTCOME_TAG: results.outcome, WARNING_TAG: warning}


def record_verdicts(record: Record) -> dict[str, str]:
    passed = record.gate and record.gate.passed
    return verdict_tags(record.results, record.findings) | {
        GATE_TAG: "passed" if passed else "failed"
    }


def tags(record: Record) -> dict[str, str]:
    found = record_verdicts(record) | {
        NAME_TAG: slug(record.settings.name),
        HEADLINE_TAG: record.as_earlier().model_dump_json(),
        "faircode.name": record.settings.name,
        "faircode.data_sha256": record.provenance.data.sha256 or "unknown",
    }
    if terms := audited_terms(record):
        found[TERMS_TAG] = terms
    return found


def record_metrics(record: Record) -> dict[str, float]:
    found = metrics(record.results, record.findings) | score_metrics(record.scores)
    for gap in record.explanation.against_references(record.counts):
        if gap.attribute in record.settings.groups:
            key = _key(gap, f"controlled_{gap.metric}")
            found |= _entries(key, gap, (*_GAP_PARTS, "unmatched_share"))
    if record.spec.slices:
        found["confirmed_slices"] = float(sum(own.confirmed for own in record.explanation.slices))
    found["gate_passed"] = float(bool(record.gate and record.gate.passed))
    # MLflow lists metrics by name, about seven at a time, and an underscore comes first.
    return found | {
        f"_headline/{key.removeprefix('worst_')}": found[key] for key in _HEADLINE if key in found
    }


def tables(record: Record) -> dict[str, pd.DataFrame]:
    """MLflow sets the second column of each run side by side, on rows named by the first."""
    rates, gaps = record.results.rates, record.results.gaps
    leading = (
        [(_subject(r, r.rate), rate_text(r)) for r in rates],
        [(_subject(g, g.metric), _gap_text(g, record.spec)) for g in gaps],
    )
    frames = as_frame(rates, Estimate), as_frame(gaps, Gap)
    return {
        name: pd.DataFrame(rows, columns=["subject", "figure"]).join(frame)
        for name, rows, frame in zip(TABLES, leading, frames, strict=True)
    }


def _gap_text(gap: Gap, rules: Rules) -> str:
    band, verdict = metric_named(gap.metric).band(rules), gap.verdict.replace("_", " ")
    value, low, high = (
        "no limit" if x is None else beside(x, band, 3)
        for x in (gap.value, gap.ci_low, gap.ci_high)
    )
    return verdict if gap.value is None else f"{value} ({low} to {high}), {verdict}"
