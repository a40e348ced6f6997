"""Everything that the templates show, worked out beforehand so that they do no arithmetic."""

from typing import Any

import yaml

from faircode.analysis.changes import Change
from faircode.measures.metrics import METRICS
from faircode.present.sentences import OUTCOMES, TITLES
from faircode.present.wording import chosen
from pipeline.record.schema import Record
from pipeline.report import charts
from pipeline.report.drawing import FONTS
from pipeline.report.forest import Forest
from pipeline.report.local_law import law_tables
from pipeline.report.summary import METRIC_TITLES, summarise
from pipeline.report.tables import AttributeTable, attribute_tables

_MOST_CURVES = 12
_MOST_PROXIES = 8
_MOST_CHANGES = 84


def template_context(record: Record) -> dict[str, Any]:
    config, tables = record.settings, attribute_tables(record)
    settings = config.model_dump(mode="json", exclude_defaults=True, exclude={"report": {"notes"}})
    return {
        "record": record,
        "config": config,
        "audit": record.spec,
        "data": record.provenance.data,
        "model": record.provenance.model,
        "labelled": record.counts.overall.labelled > 0,
        "chosen": chosen(record.spec),
        "weighted": record.counts.overall.moments is not None,
        "outcomes": OUTCOMES,
        "finding_titles": TITLES,
        "ratios": [name for name, metric in METRICS.items() if metric.is_ratio],
        "metric_titles": METRIC_TITLES,
        "summary": summarise(record),
        "attributes": [table for table in tables if not table.is_intersection],
        "intersections": [table for table in tables if table.is_intersection],
        "ratio_forest": Forest.of_ratios(record.spec.ratio_band),
        "score_views": _score_views(record, tables),
        "proxies": _proxies(record),
        "changes": _changes(record),
        "history": _history(record),
        "tradeoff": _tradeoff(record),
        "law_tables": law_tables(record),
        "gate": record.gate,
        "settings_text": yaml.safe_dump(
            settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=96
        ),
        "fonts": FONTS,
    }


def _score_views(record: Record, tables: list[AttributeTable]) -> list[dict[str, Any]]:
    if not (scores := record.scores) or not record.counts.overall.labelled:
        return []
    views = []
    for table in (table for table in tables if not table.is_intersection):
        name, in_body = table.name, {group.name for group in table.groups}
        groups = [group for group in scores.groups if group.attribute == name]
        drawable = sorted((g for g in groups if g.roc), key=lambda g: -(g.positives + g.negatives))
        drawn = [group for group in groups if group in drawable[:_MOST_CURVES]]
        cards = [
            (g.group, charts.roc(g, drawn), charts.calibration(g, drawn, scores)) for g in drawn
        ]
        points = [point for point in scores.sweep if point.attribute == name]
        has_gaps = len(points) > 1 and points[0].tpr_gap is not None
        views.append(
            {
                "attribute": name,
                "table": table,
                "groups": groups,
                "shown": [group for group in groups if group.group in in_body],
                "card_rows": [cards[start : start + 2] for start in range(0, len(cards), 2)],
                "not_drawn": len(groups) - len(drawn),
                "sweep": charts.sweep(points, scores.threshold) if has_gaps else None,
            }
        )
    return views


def _proxies(record: Record) -> dict[str, list[Any]]:
    """For each attribute, all inputs together and then the strongest single ones."""
    ranked = sorted(record.proxies, key=lambda proxy: (proxy.feature is not None, -proxy.auc.value))
    by_attribute = {
        name: [p for p in ranked if p.attribute == name] for name in record.settings.groups
    }
    return {name: found[: _MOST_PROXIES + 1] for name, found in by_attribute.items() if found}


def _changes(record: Record) -> dict[str, Any] | None:
    if not record.comparison:
        return None
    changes = [c for c in record.comparison.changes if METRICS[c.metric].applies_to(record.counts)]
    groups: dict[tuple[str, str, str], list[Change]] = {}
    for change in changes:
        groups.setdefault((change.attribute, change.group, change.reference), []).append(change)
    single = sum(change.attribute in record.settings.groups for change in changes)
    shown = {
        key: rows
        for key, rows in groups.items()
        if any(row.verdict in ("better", "worse") for row in rows)
        or (key[0] in record.settings.groups and single <= _MOST_CHANGES)
    }
    differences = (c for rows in shown.values() for c in rows if not METRICS[c.metric].is_ratio)
    verdicts = [change.verdict for change in changes]
    return {
        "groups": shown,
        "not_shown": len(groups) - len(shown),
        "forest": Forest.of_differences(differences, None),
        "total": len(verdicts),
        **{verdict: verdicts.count(verdict) for verdict in ("better", "worse")},
    }


def _history(record: Record) -> dict[str, Any] | None:
    if not record.history:
        return None
    audits = [*record.history, record.as_earlier()]
    metrics = ("accuracy_equality_diff", "equalized_odds_diff", "demographic_parity_diff")
    series = {name: [audit.headline.gaps.get(name) for audit in audits] for name in metrics}
    tolerance = record.spec.tolerance
    top = max([1.5 * tolerance, *(gap.ci_high for gaps in series.values() for gap in gaps if gap)])
    images = [
        charts.history(f"{METRIC_TITLES[name]} gap", gaps, top, tolerance)
        for name, gaps in series.items()
        if any(gaps)
    ]
    return {"audits": audits, "images": images}


def _tradeoff(record: Record) -> dict[str, Any] | None:
    if not record.alternatives:
        return None
    metric = record.settings.mitigation_settings.metric
    points = [
        (number, candidate.test.gaps[metric], candidate.test.accuracy, candidate.chosen)
        for number, candidate in enumerate(record.alternatives, start=1)
        if candidate.test and candidate.test.accuracy and metric in candidate.test.gaps
    ]
    title = f"Worst {METRIC_TITLES[metric].lower()} gap"
    return {
        "metric": metric,
        "image": charts.tradeoff(points, title) if points else None,
        "winner": next(candidate for candidate in record.alternatives if candidate.chosen),
    }
