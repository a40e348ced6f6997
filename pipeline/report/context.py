"""Everything that an audit's templates show, worked out beforehand."""

from collections.abc import Sequence
from typing import Any

import yaml

from faircode.toolkit.wording import DECISION_TITLES, AuditView, places_in_words
from pipeline.record.schema import Proxy, Record
from pipeline.record.summary import audit_view, summarise
from pipeline.report import versions
from pipeline.report.capacity import ON_SCREEN, DetailCapacity, SummaryCapacity, in_capacity
from pipeline.report.search import search_section

_MOST_PROXIES = 5
_GIVES_AWAY = 0.99  # the AUC from which an input is as good as the group itself
Context = dict[str, Any]


def audit_context(record: Record, in_summary: SummaryCapacity, most: DetailCapacity) -> Context:
    gate = record.gate
    assert gate, "a record is given its decision before it is shown"
    view = audit_view(record, gate, in_summary.longest_name)
    shortlisted = record.explanation.shortlisted
    context: Context = {
        "gate": gate,
        "decision_titles": DECISION_TITLES,
        "reported_only": view.reported_only,
        "clears_one_sided": view.clears_one_sided,
        "labelled": view.labelled,
        "weighted": record.counts.overall.moments is not None,
        "estimated": [own.name for own in record.counts.single if own.information],
        "summary": in_capacity(summarise(record, gate, view), in_summary),
        "lead": view.lead,
        "grid": view.tables.grid(in_summary.grid_lines),
        "is_favoured": view.is_favoured,
        "has_reported_only": any(map(view.reported_only.gap, record.results.gaps)),
        "behind": view.behind_the_gaps(
            record.explanation,
            record.scores,
            list(record.settings.controls),
            most_lines=most.explained,
            most_splits=most.splits,
        ),
        "changes": versions.changes(record, view, most.changes, all_gaps=most is ON_SCREEN),
        "history": versions.history(record, view),
        "search": search_section(record, on_screen=most is ON_SCREEN),
        "shortlist_places": places_in_words(shortlisted) if shortlisted else "",
        "law_tables": record.local_law or [],
        "settings_text": _settings_text(record),
    }
    context |= _words(view) | _tables(record, view, most)
    context["sections"] = _sections(record, view, context)
    return context


def _words(view: AuditView) -> Context:
    chosen, refused = view.words.decisions(view.rules)
    return {
        "chosen": chosen,
        "refused": refused,
        "score_is_called": view.words.score_is_called,
        "gap_suffix": view.unit.gap_suffix(view.rules),
        "gaps_in": view.unit.gaps_in(view.rules),
        "finding_text": view.finding_text,
        "contrasts": view.contrasts,
    }


def _tables(record: Record, view: AuditView, most: DetailCapacity) -> Context:
    attributes = view.tables.of(view.single, most.attributes, most.groups)
    # Scores and proxies belong to an attribute as a whole, and not to one of its classes.
    undivided = view.tables.of(record.counts.single, most.score_views, most.groups)
    with_scores = [table for table in attributes[: most.score_views] if not table.counts.of_class]
    return {
        "columns": view.columns,
        "overall": view.overall,
        "attributes": attributes,
        "attribute_total": len(view.single),
        "intersections": view.tables.of(view.intersections, most.intersections, most.cells),
        "intersection_total": len(view.intersections),
        "undivided_attributes": undivided,
        "score_views": _score_views(record, view, with_scores),
        "proxies": _proxies(record, [table.counts.name for table in undivided]),
        "further_tables": view.further_tables(record.result),
        "telltale_inputs": _telltale_inputs(record),
        "plot": view.images.gap,
        "scale": view.images.gap_scale,
        "spreads": view.images.spreads,
        "confusions": lambda table: view.images.confusions(table, most.cells),
    }


def _sections(record: Record, view: AuditView, context: Context) -> list[tuple[str, str]]:
    """The template and the heading of each section that has something to show."""
    behind = context["behind"]
    has_explanations = (
        behind.at_equal_score
        or behind.controlled
        or record.spec.slices
        or behind.relabellings
        or behind.bounds
        or behind.cutoffs
    )
    has_scores = context["score_views"] or context["proxies"] or behind.splits
    by_group = view.layout.sections(labelled=view.labelled)
    candidates = [
        ("findings", "Findings", record.findings),
        ("use", "Intended use", True),
        ("data", "Data and model", True),
        *((name, heading, True) for name, heading in by_group),
        ("shortlist", "Who makes the shortlist", context["shortlist_places"]),
        ("intersections", "Intersections", context["intersections"]),
        ("why", "Behind the gaps", has_explanations),
        ("scores", "Scores and proxies", has_scores),
        ("further", "Further analyses", context["further_tables"]),
        ("change", "Change from earlier versions", context["changes"] or context["history"]),
        ("search", "Search for a less discriminatory model", context["search"]),
        ("alternatives", "Mitigation", record.mitigation),
        ("local_law", "New York City Local Law 144", context["law_tables"]),
        ("method", "Method", True),
        ("limits", "Limits", True),
        ("appendix", "Appendix", True),
    ]
    return [(name, heading) for name, heading, is_shown in candidates if is_shown]


def _settings_text(record: Record) -> str:
    settings = record.settings.model_dump(
        mode="json", exclude_defaults=True, exclude={"report": {"notes"}}
    )
    return yaml.safe_dump(
        settings, sort_keys=False, allow_unicode=True, default_flow_style=None, width=96
    )


def _score_views(record: Record, view: AuditView, tables: Sequence[Any]) -> list[Context]:
    """For each of the tables, its groups' scores and the charts of them."""
    scores = record.scores
    if not scores or not view.labelled:
        return []
    views = []
    for table in tables:
        attribute = table.counts.name
        shown = {group.key for group in table.groups}
        groups = [own for own in scores.groups if own.attribute == attribute and own.group in shown]
        images = view.images.scores(scores, attribute)
        views.append({"attribute": attribute, "groups": groups, "images": images})
    return views


def _proxies(record: Record, attributes: Sequence[str]) -> dict[str, list[Proxy]]:
    """For each attribute, all inputs together and then the strongest single ones."""
    ranked = sorted(record.proxies, key=lambda proxy: (proxy.feature is not None, -proxy.auc.value))
    found = {}
    for attribute in attributes:
        own = [proxy for proxy in ranked if proxy.attribute == attribute]
        if own:
            found[attribute] = own[: _MOST_PROXIES + 1]
    return found


def _telltale_inputs(record: Record) -> list[str]:
    """The model's inputs that give a group away."""
    inputs = [
        proxy.feature
        for proxy in record.proxies
        if proxy.feature and proxy.auc.value >= _GIVES_AWAY
    ]
    return list(dict.fromkeys(inputs))
