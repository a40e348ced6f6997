"""Everything that the templates show, worked out beforehand so that they do no arithmetic."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import yaml

from faircode.comparing.changes import Change
from faircode.comparing.disparities import disparities
from faircode.comparing.gaps import Gap
from faircode.comparing.group_pairs import pair_groups
from faircode.findings import Finding
from faircode.inference.averages import Average
from faircode.measures.base import Measure
from faircode.measures.rates import ACCURACY, TRUE_POSITIVE_RATE
from faircode.present.charts import (
    Axis,
    Chart,
    gap_axis,
    gap_chart,
    score_charts,
)
from faircode.present.sentences import paragraphs
from faircode.present.wording import befell, chosen, harm_sentence, refused, shortened
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of
from faircode.tasks.binary.metrics import EQUALIZED_ODDS
from pipeline.record.local_law import law_tables
from pipeline.record.schema import Proxy, Record
from pipeline.report.by_class import flattened
from pipeline.report.capacity import ON_SCREEN, Front, Room
from faircode.present.version_charts import history_chart, tradeoff_chart
from faircode.present.svg import Image, draw
from faircode.present.explanations import Why
from faircode.present.formats import style_of
from faircode.present.images import confusions, spreads
from pipeline.report.summary import Summary
from faircode.present.tables import AttributeTable, Tables

_MOST_PROXIES = 5
_EXPLAINED_ONCE = ("base_rates_differ", "small_denominator")
_BARE, _SMALL = (112, 14), (212, 150)


def template_context(record: Record, front: Front, room: Room) -> dict[str, Any]:
    whole, record = record, flattened(record)
    config, spec, counts = record.settings, record.spec, record.counts
    on_screen, harms = room is ON_SCREEN, record.results.harms
    if record.method == 1 and any(finding.confirmed for finding in record.findings):
        # Format 1 stored the flags, but not how many people each one stands for.
        harms = disparities(
            pair_groups(counts, spec, [metric_named(name) for name in record.metrics])
        )[1]
    tables = Tables(record, harms)
    own = [a for a in counts.attributes if a.of_class or not counts.classes]
    single, crossed = (
        [a for a in own if bool(a.intersection_of) == side] for side in (False, True)
    )
    attributes = tables.of(single, room.attributes, room.groups)
    metrics = [
        metric_named(name) for name in record.metrics if metric_named(name).applies_to(counts)
    ]
    tabled = [m for m in metrics if not (counts.classes and m.measure is ACCURACY)]
    settings = config.model_dump(mode="json", exclude_defaults=True, exclude={"report": {"notes"}})

    def plot(row: Gap | Change, axis: Axis) -> Image:
        band = metric_named(row.metric).band(spec) if isinstance(row, Gap) else None
        return draw(gap_chart([row], axis, band), *_BARE, "")

    return {
        "record": record,
        "gate": record.gate,
        "unit": " points" * (spec.task != "regression"),
        "in_units": "in the outcome’s units" if spec.task == "regression" else "in points",
        "metrics": [metric.name for metric in metrics],
        "plotted": [metric.name for metric in metrics if metric.is_primary],
        "estimated": [attribute.name for attribute in counts.single if attribute.information],
        "tables": (len(single), len(crossed)),
        "wholes": tables.of(
            [a for a in counts.single if not a.of_class], room.score_views, room.groups
        ),
        "spreads": spreads,
        "confusions": lambda table: confusions(table, room.cells),
        "harm_text": lambda harm: harm_sentence(
            replace(
                harm,
                group=shortened(harm.group),
                reference=shortened(harm.reference),
                attribute=shortened(harm.attribute.removesuffix(f": {harm.of_class}")),
            ),
            spec,
        ),
        "labelled": counts.overall.labelled > 0,
        "weighted": counts.overall.moments is not None,
        "chosen": chosen(spec),
        "refused": refused(spec),
        "harm_titles": {
            own.measure.name: befell(own.measure.name, spec) for own in task_of(spec).burdens(spec)
        },
        "selection_metrics": [metric.name for metric in tabled if not metric.needs_labels],
        "error_metrics": [metric.name for metric in tabled if metric.needs_labels],
        "summary": Summary(record, harms, tables, front),
        "why": Why(whole, tables, room),
        "raw_gap": lambda gap: tables.gaps[gap.attribute, gap.group][gap.metric],
        "attributes": attributes,
        "intersections": tables.of(crossed, room.intersections, room.cells),
        "score_views": _score_views(record, attributes[: room.score_views]),
        "proxies": _proxies(record, [table.name for table in attributes[: room.score_views]]),
        "changes": _changes(record, room, on_screen=on_screen),
        "history": _history(record),
        "tradeoff": _tradeoff(record),
        "law_tables": record.local_law or law_tables(config, counts, record.scores),
        "settings_text": yaml.safe_dump(
            settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=96
        ),
        "finding_text": lambda finding: " ".join(_not_yet_said(finding, record)),
        "contrasts": lambda finding: list(_contrasts(finding, spec)),
        "plot": plot,
        "scale": lambda axis: draw(Chart("Scale in points", axis, axis, ()), *_BARE, "x"),
    }


def _not_yet_said(finding: Finding, record: Record) -> list[str]:
    """Without the explanation that the first finding of its kind has given."""
    first = next((f for f in record.findings if f.code == finding.code), finding)
    (opening, *rest), said = (paragraphs(f, record.spec, shortened) for f in (finding, first))
    is_repeat = first is not finding and finding.code in _EXPLAINED_ONCE
    return [opening, *(text for text in rest if not (is_repeat and text in said))]


def _contrasts(finding: Finding, rules: Rules) -> Iterator[tuple[str, str, Average, Average]]:
    """The rates that a finding about a gap rests on: each one's title, name and two values."""
    metric = metric_named(str(finding.metric))
    rules, alike = task_of(rules).rules_for(rules, finding.of_class), task_of(rules).similar
    similar: dict[str, list[Measure]] = {
        "masked_error_gap": [alike],
        "recall_parity_hides_fpr_gap": [TRUE_POSITIVE_RATE],
    }
    for rate in (*similar.get(finding.code, ()), *metric.measures):
        if pair := finding.sides(rate):
            a, b = (metric.oriented(side, rules) for side in pair)
            title = befell(rate.name, rules) if metric.of == "adverse" else rate.title
            yield title, rate.name, a, b


def _score_views(record: Record, tables: Sequence[AttributeTable]) -> list[dict[str, Any]]:
    if not (scores := record.scores) or not record.counts.overall.labelled:
        return []
    views = []
    for table in tables:
        shown, charts = {group.name for group in table.groups}, score_charts(scores, table.name)
        views.append(
            {
                "attribute": table.name,
                "groups": [
                    g for g in scores.groups if g.attribute == table.name and g.group in shown
                ],
                "images": [draw(chart, *_SMALL) for chart in charts],
            }
        )
    return views


def _proxies(record: Record, attributes: Sequence[str]) -> dict[str, list[Proxy]]:
    """For each attribute, all inputs together and then the strongest single ones."""
    ranked = sorted(record.proxies, key=lambda proxy: (proxy.feature is not None, -proxy.auc.value))
    by_attribute = {name: [p for p in ranked if p.attribute == name] for name in attributes}
    return {name: found[: _MOST_PROXIES + 1] for name, found in by_attribute.items() if found}


def _changes(record: Record, room: Room, *, on_screen: bool) -> dict[str, Any] | None:
    if not record.comparison:
        return None
    moved = record.moved
    every = [
        c for c in record.comparison.changes if metric_named(c.metric).applies_to(record.counts)
    ]
    rest = [c for c in every if c.verdict not in ("better", "worse")] if on_screen else []
    shown = (moved + rest)[: room.changes]
    differences = (change for change in shown if style_of(metric_named(change.metric)) == "points")
    return {
        "rows": shown,
        "axis": gap_axis(differences, EQUALIZED_ODDS, record.spec),
        "total": len(every),
        **{verdict: sum(c.verdict == verdict for c in moved) for verdict in ("better", "worse")},
    }


def _history(record: Record) -> dict[str, Any] | None:
    if not record.history:
        return None
    audits, tolerance = [*record.history, record.as_earlier()], record.spec.tolerance
    metrics = ("accuracy_equality_diff", "equalized_odds_diff", "demographic_parity_diff")
    if record.spec.task == "regression":
        metrics = ("mean_absolute_error_diff", "mean_error_diff", "mean_prediction_diff")
    lines = {name: [audit.headline.gaps.get(name) for audit in audits] for name in metrics}
    top = max([1.5 * tolerance, *(gap.ci_high for gaps in lines.values() for gap in gaps if gap)])
    charts = (
        history_chart(metric_named(n), gaps, top, metric_named(n).band(record.spec)[1])
        for n, gaps in lines.items()
        if any(gaps)
    )
    return {"audits": audits, "images": [draw(chart, *_SMALL) for chart in charts]}


def _tradeoff(record: Record) -> dict[str, Any] | None:
    if not record.alternatives:
        return None
    metric = record.settings.mitigation_settings.metric
    points = [
        (number, candidate.test.gaps[metric], candidate.test.accuracy, candidate.chosen)
        for number, candidate in enumerate(record.alternatives, start=1)
        if candidate.test and candidate.test.accuracy and metric in candidate.test.gaps
    ]
    axis_title = f"Worst {metric_named(metric).title.lower()} gap"
    return {
        "metric": metric,
        "image": draw(tradeoff_chart(points, axis_title), 640, 230) if points else None,
        "winner": next(candidate for candidate in record.alternatives if candidate.chosen),
    }
