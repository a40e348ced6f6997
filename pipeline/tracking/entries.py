"""An audit as MLflow parameters, metrics and tags."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from faircode.toolkit.requests import Rules, metric_named
from faircode.toolkit.results import AuditResult, Estimate, Finding, Gap, Results, beside
from faircode.toolkit.wording import rate_text, shortened
from pipeline.config.schema import KEY_SECTIONS, Settings
from pipeline.record.schema import GateResult, Record, headline
from pipeline.record.serving import audited_terms
from pipeline.review.gate import gate_of
from pipeline.tracking.keys import headline_metrics, slug, worst_key

NAME_TAG, OUTCOME_TAG, HEADLINE_TAG = "faircode.name_key", "faircode.outcome", "faircode.headline"
WARNING_TAG, GATE_TAG, ALARM_TAG = "faircode.warning", "faircode.gate", "faircode.alarm"
DECISION_TAG, SUMMARY_TAG = "faircode.decision", "faircode.summary"
TERMS_TAG = "faircode.audited"
_LONGEST_TAG = 5_000  # what every store takes
# MLflow's run table slows down with every key. This leaves room for 200 parameters and tags.
_MOST_METRICS = 1_800
_RATES_TABLE = "rates.json"
_GAPS_TABLE = "gaps.json"
TABLES = (_RATES_TABLE, _GAPS_TABLE)
_USERS_KEYS = tuple(f"{section}." for section in (*KEY_SECTIONS, "keep", "params"))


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


def _entries(key: str, value: float | None, parts: Mapping[str, float | None]) -> dict[str, float]:
    values = {key: value} | {f"{key}.{part}": figure for part, figure in parts.items()}
    return {name: figure for name, figure in values.items() if figure is not None}


def metrics(result: AuditResult) -> dict[str, float]:
    """The verdict, the worst gaps, and all that the analyses log.

    Where that is too many, the intersections' figures are left to the tables.
    """
    found = {
        "confirmed_warning": float(result.outcome == "warning"),
        "confirmed_findings": float(sum(finding.confirmed for finding in result.findings)),
    }
    for metric, gap in headline(result.results).gaps.items():
        parts = {"ci_low": gap.ci_low, "ci_high": gap.ci_high, "denominator": gap.denominator}
        found |= _entries(worst_key(metric), gap.value, parts)
    intersections = {own.name for own in result.counts.attributes if own.intersection_of}
    of_intersections: dict[str, float] = {}
    for figure in result.logged():
        path = [slug(subject) for subject in figure.subjects if subject]
        path.append(figure.name)
        if figure.of:
            path.append(slug(figure.of))
        own = _entries("/".join(path), figure.value, figure.parts)
        if figure.subjects and figure.subjects[0] in intersections:
            of_intersections |= own
        else:
            found |= own
    if len(found) + len(of_intersections) <= _MOST_METRICS:
        found |= of_intersections
    return found


def verdict_tags(results: Results, findings: tuple[Finding, ...]) -> dict[str, str]:
    masked = [finding.confirmed for finding in findings if finding.code == "masked_error_gap"]
    warning = "none"
    if masked:
        warning = "confirmed" if any(masked) else "unconfirmed"
    return {OUTCOME_TAG: results.outcome, WARNING_TAG: warning}


def decision_tags(decision: str) -> dict[str, str]:
    passed = decision in ("pass", "pass_with_limits")
    return {DECISION_TAG: decision, GATE_TAG: "passed" if passed else "failed"}


def gate_tags(gate: GateResult) -> dict[str, str]:
    return decision_tags(gate.decision) | {SUMMARY_TAG: shortened(gate.summary, _LONGEST_TAG)}


def record_verdicts(record: Record) -> dict[str, str]:
    return verdict_tags(record.results, record.findings) | decision_tags(gate_of(record).decision)


def tags(record: Record) -> dict[str, str]:
    found = gate_tags(gate_of(record)) | verdict_tags(record.results, record.findings)
    found |= {
        NAME_TAG: slug(record.settings.name),
        HEADLINE_TAG: record.as_earlier().model_dump_json(),
        "faircode.name": record.settings.name,
        "faircode.data_sha256": record.provenance.data.sha256 or "unknown",
    }
    if terms := audited_terms(record):
        found[TERMS_TAG] = terms
    return found


def record_metrics(record: Record) -> dict[str, float]:
    return audit_metrics(record.result, passed=bool(record.gate and record.gate.passed))


def audit_metrics(result: AuditResult, *, passed: bool) -> dict[str, float]:
    found = metrics(result)
    found["gate_passed"] = float(passed)
    return headline_metrics(found) | found  # a run's page lists them in this order


def tables(result: AuditResult) -> dict[str, pd.DataFrame]:
    """MLflow sets the second column of each run side by side, on rows named by the first."""
    rates = [(_subject(rate, rate.rate), rate_text(rate)) for rate in result.results.rates]
    gaps = [
        (_subject(gap, gap.metric), _gap_text(gap, result.rules)) for gap in result.results.gaps
    ]
    # It varies too much between samples to be put before a reader.
    gap_columns = result.gaps.drop(columns="more_cases")
    leading = ["subject", "figure"]
    return {
        _RATES_TABLE: pd.DataFrame(rates, columns=leading).join(result.rates),
        _GAPS_TABLE: pd.DataFrame(gaps, columns=leading).join(gap_columns),
    }


def _subject(row: Estimate | Gap, name: str) -> str:
    groups = f"{row.group} against {row.reference}" if isinstance(row, Gap) else row.group
    subject = f"{groups} ({row.attribute}): {name}"
    return f"{subject} for {row.of_class}" if row.of_class else subject


def _gap_text(gap: Gap, rules: Rules) -> str:
    verdict = gap.verdict.replace("_", " ")
    if gap.value is None:
        return verdict
    band = metric_named(gap.metric).band(rules)

    def text(figure: float | None) -> str:
        return "no limit" if figure is None else beside(figure, band, 3)

    return f"{text(gap.value)} ({text(gap.ci_low)} to {text(gap.ci_high)}), {verdict}"
