"""A record's summary, from which the report, the terminal, MLflow and CI all tell its decision.

The library sums up what the counts show. This adds what only a record knows: the model and the
data, an earlier version, and the caveats.
"""

from dataclasses import replace

from faircode.toolkit.results import LONGEST_NAME
from faircode.toolkit.wording import (
    AuditView,
    Line,
    Naming,
    Section,
    Summary,
    audit_summary,
    monitoring_summary,
    with_content,
)
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import GateResult, Record
from pipeline.record.search_summary import search_lines, with_step_after_search
from pipeline.record.summary.changes import changes_section
from pipeline.record.summary.facts import audit_facts, caveats, monitoring_facts

_ORDER = ("worse_off", "reasons", "changes", "search", "next", "behind", "open")


def audit_view(record: Record, gate: GateResult, longest_name: int = LONGEST_NAME) -> AuditView:
    return AuditView(
        record.counts,
        record.spec,
        record.results,
        record.findings,
        record.metrics,
        gate.as_decision(record.spec),
        [(own.waiver(), own.reason) for own in gate.waivers],
        longest_name,
    )


def summarise(record: Record, gate: GateResult, view: AuditView | None = None) -> Summary:
    """`gate` is the record's own decision, or that of another policy."""
    view = view or audit_view(record, gate)
    summary = audit_summary(view)
    behind = view.behind_the_gaps(
        record.explanation,
        record.scores,
        list(record.settings.controls),
        most_lines=1,
        most_splits=1,
    )
    sections = [
        *(with_step_after_search(section, record, gate) for section in summary.sections),
        changes_section(record, view),
        Section("search", "What the search found", search_lines(record)),
        Section("behind", "Behind the gaps", [Line(text) for text in behind.sentences]),
    ]
    return replace(
        summary,
        facts=list(audit_facts(record, view)),
        sections=_with_what_the_record_leaves_open(record, sections),
        caveats=list(caveats(record, view.naming)),
    )


def summarise_monitoring(record: Monitoring) -> Summary:
    summary = monitoring_summary(
        record.findings,
        record.statuses,
        record.spec,
        record.timeline.policy,
        record.release_gaps,
        as_stored=record.earlier_watch is not None,
    )
    naming = Naming(record.spec)
    return replace(
        summary,
        facts=list(monitoring_facts(record, naming)),
        sections=_with_what_the_record_leaves_open(record, list(summary.sections)),
        caveats=list(caveats(record, naming)),
    )


def _with_what_the_record_leaves_open(record: AnyRecord, sections: list[Section]) -> list[Section]:
    by_name = {section.name: section for section in sections}
    still_open = by_name.get("open", Section("open", "What is still open", []))
    lines = [*(Line(notice.message) for notice in record.notices), *still_open.lines]
    if record.settings.report.notes:
        lines.append(Line("The model’s owner states further limits, near the end of the report."))
    by_name["open"] = replace(still_open, lines=lines)
    return with_content(sorted(by_name.values(), key=lambda section: _ORDER.index(section.name)))
