"""What changed since the earlier version: its inputs, its gaps, and what that cost."""

from collections.abc import Iterator, Sequence

from faircode.toolkit.requests import measure_named, metric_named
from faircode.toolkit.results import Change
from faircode.toolkit.wording import (
    DECISION_TITLES,
    AuditView,
    Line,
    Naming,
    Section,
    change_sentence,
    few,
)
from pipeline.record.schema import Comparison, MitigationFacts, Provenance, Record
from pipeline.record.summary.facts import groups_used, model_named

_MOST_NAMES = 6


def earlier_name(earlier: Provenance) -> str:
    if earlier.model.registered:
        name, version = earlier.model.registered
        return f"version {version} of {name}"
    day = earlier.day
    return f"the version audited on {day.day} {day:%B %Y} at {earlier.created[11:16]} UTC"


def changes_section(record: Record, view: AuditView) -> Section:
    adjusted = list(_adjustment(record.mitigation, view)) if record.mitigation else []
    comparison = record.comparison
    if comparison is None:
        return Section("changes", "What the adjustment changed", adjusted)

    earlier = comparison.baseline
    intro = f"The earlier version: {model_named(earlier)}."
    if comparison.baseline_decision:
        intro += f" Its decision was “{DECISION_TITLES[comparison.baseline_decision]}”."
    first, further = _clearest_first(record.moved, view)
    moved = [
        Line(change_sentence(change, view.rules, view.naming)) for change in (*first, *further)
    ]
    lines = [
        Line(" ".join(_inputs(record, earlier, view.naming)), "Inputs."),
        Line(_tally(comparison, view), "Gaps."),
        *moved[: min(1, len(first))],
        *_overall(comparison, view),
        *moved[1 : len(first)],
        *(Line(notice.message) for notice in comparison.notices),
        *adjusted,
    ]
    heading = f"What changed since {earlier_name(earlier)}"
    return Section(
        "changes", heading, lines, further=moved[len(first) :], counted_as="change", intro=intro
    )


def _inputs(record: Record, earlier: Provenance, naming: Naming) -> Iterator[str]:
    def named(columns: Sequence[str]) -> str:
        return few(naming.columns(columns), _MOST_NAMES)

    old, new = earlier.model, record.provenance.model
    groups = groups_used(record)
    if not (old.inputs and new.inputs):
        yield "Those of the two versions are not both known."
        if groups:
            yield f"This one uses {named(groups)}."
        return
    if now_used := [name for name in groups if name not in old.group_inputs]:
        yield f"The model now sees the group: it uses {named(now_used)}, and did not before."
    if dropped := [name for name in old.group_inputs if name not in groups]:
        yield f"The model no longer sees {named(dropped)}."
    added = [name for name in new.inputs if name not in (*old.inputs, *groups)]
    removed = [name for name in old.inputs if name not in (*new.inputs, *old.group_inputs)]
    if added:
        yield f"Added: {named(added)}."
    if removed:
        yield f"Removed: {named(removed)}."
    if not (now_used or dropped or added or removed):
        yield "They are the same."


def _tally(comparison: Comparison, view: AuditView) -> str:
    verdicts = [change.verdict for change in comparison.changes if view.applies(change.metric)]
    rows = "the same rows" if comparison.correlations else "independent samples"
    return (
        f"Of {len(verdicts):,} gaps, compared on {rows}, {verdicts.count('better'):,} clearly "
        f"narrowed and {verdicts.count('worse'):,} clearly widened."
    )


def _clearest_first(moved: Sequence[Change], view: AuditView) -> tuple[list[Change], list[Change]]:
    """One change for each group and direction, and the others.

    An intersection has one only where none of its attributes moved the same way.
    """
    parts = {table.name: table.parts for table in view.counts.attributes}
    ways = {(change.attribute, change.verdict) for change in moved}

    def order(change: Change) -> tuple[bool, int, bool]:
        place = view.tables.place((change.attribute, change.of_class), change.group)
        return change.verdict != "worse", place, not metric_named(change.metric).is_primary

    first: dict[tuple[str, str, str], Change] = {}
    further = []
    for change in sorted(moved, key=order):
        own_parts = parts[change.attribute]
        repeats = len(own_parts) > 1 and any((part, change.verdict) in ways for part in own_parts)
        subject = (change.attribute, change.group, change.verdict)
        if repeats or subject in first or view.reported_only.metric(change.metric):
            further.append(change)
        else:
            first[subject] = change
    return list(first.values()), further


def _overall(comparison: Comparison, view: AuditView) -> Iterator[Line]:
    """Accuracy alone can stay as it was while many more people are missed."""
    if comparison.baseline_counts:
        changes = view.overall_changes(comparison.baseline_counts, comparison.correlations)
        if changes:
            yield Line(f"{'; '.join(changes)}.", "For everyone together:")


def _adjustment(mitigation: MitigationFacts, view: AuditView) -> Iterator[Line]:
    if mitigation.aim and mitigation.aim.left_as_it_is:
        return
    before = {"accuracy": mitigation.before.accuracy, **mitigation.before.rates}
    after = {"accuracy": mitigation.after.accuracy, **mitigation.after.rates}
    costs = []
    for name, old in before.items():
        if old and (new := after.get(name)):
            measure = measure_named(name)
            was, now = (measure.unit.value(own.value, view.rules) for own in (old, new))
            costs.append(f"{measure.title} from {was} to {now}")
    attribute = view.naming.attribute(mitigation.attribute)
    text = f"For everyone together, that took {few(costs, 4)}." if costs else ""
    yield Line(text, f"The model was adjusted to narrow gaps by {attribute}.")
