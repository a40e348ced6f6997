"""What changed between two audits, from their records alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import log
from typing import Any

import numpy as np

from faircode.comparing.changes import Change, accuracy_change, gap_changes
from faircode.comparing.same_rows import Correlations
from faircode.counts import Counts, TableKey, table_of
from faircode.errors import InputError
from faircode.findings import Finding, Statement
from faircode.group_counts import GroupCounts
from faircode.measures.rates import BASE_RATE
from faircode.spec import Attribute, AuditSpec
from faircode.tasks import TASKS, metric_named
from faircode.values import binary_key, binary_keys, value_key
from pipeline.config.schema import Settings
from pipeline.record.schema import EARLIER_AUDITS, Comparison, Record
from pipeline.record.statements import stated


def differences(old: AuditSpec, new: AuditSpec) -> list[str]:
    """The settings that would make the two audits' gaps mean different things."""

    def label(spec: AuditSpec) -> object:
        part = spec.label
        positives = part and (binary_keys(part.positive) or {"1"})
        return part and (value_key(part.column), positives, binary_keys(part.unknown))

    def grouping(a: Attribute) -> object:
        merged = {value_key(to): {*map(value_key, names)} for to, names in a.merge.items()}
        return bool(a.probabilities), list(a.bins or ()), merged, {*map(value_key, a.unknown)}

    before = {value_key(a.name): grouping(a) for a in old.attributes}
    shared = [a for a in new.attributes if value_key(a.name) in before]
    differing = {
        "label": label(old) != label(new),
        "label.meaning": len({value_key(spec.meaning) for spec in (old, new)} - {""}) > 1,
        "task": old.task != new.task,
        "favourable": (old.favourable, binary_keys(old.favoured))
        != (new.favourable, binary_keys(new.favoured)),
        "order": [*map(binary_key, old.order)] != [*map(binary_key, new.order)],
        "groups": not shared,
        **{f"groups.{a.name}": before[value_key(a.name)] != grouping(a) for a in shared},
    }
    return [setting for setting, differs in differing.items() if differs]


def check_comparable(old: AuditSpec, new: AuditSpec) -> None:
    if differing := differences(old, new):
        raise InputError(
            f"The two audits differ in {', '.join(differing)}, so their gaps mean different "
            "things. Audit the old version again with the new config, and compare with that."
        )


def stored_correlations(old: Record, new: Record) -> Correlations | None:
    """Those that NEW stored, if it was run against the very decisions of OLD."""
    earlier = new.comparison
    if earlier and old.provenance.pairing and earlier.baseline.pairing == old.provenance.pairing:
        return earlier.correlations
    return None


def with_comparison(old: Record, new: Record, correlations: Correlations | None) -> Record:
    check_comparable(old.spec, new.spec)
    metrics = (metric_named(name) for name in new.metrics)
    changes = gap_changes(old.counts, new.counts, new.spec, correlations, metrics)
    if changes and all(change.verdict == "undefined" for change in changes):
        raise InputError(
            "The two audits share no pair of groups. Give the groups the same names in both."
        )
    if not (is_safe := _can_stand_beside(old, new)):
        changes = tuple(map(_as_printed, changes))
    went = (f if is_safe else replace(f, evidence=None, message="") for f in _only_in(old, new))
    comparison = Comparison(
        baseline=old.provenance,
        baseline_outcome=old.results.outcome,
        baseline_counts=old.counts if is_safe else None,
        correlations=correlations,
        changes=changes,
        accuracy=accuracy_change(old.counts, new.counts, new.spec, correlations)
        if is_safe
        else None,
        ratio_notes=list(_ratio_notes(old, new, changes)) if is_safe else [],
        appeared=list(_only_in(new, old)),
        went=list(went),
        notices=list(_notices(old.settings, new.settings)),
        vanished=list(_vanished(old.counts, new.counts)),
    )
    history = new.history or old.history
    if all(
        (e.created, e.run_id) != (old.provenance.created, old.provenance.run_id) for e in history
    ):
        history = sorted([*history, old.as_earlier()], key=lambda earlier: earlier.created)
    return new.model_copy(
        update={"comparison": comparison, "gate": None, "history": history[-EARLIER_AUDITS:]}
    )


def _can_stand_beside(old: Record, new: Record) -> bool:
    """Whether the baseline's counts show no few people, alone or less those of the new audit."""
    least, before, after = new.spec.min_group_size, old.provenance.data, new.provenance.data
    if before.rows_decided == after.rows_decided and (
        before.rows_withheld != after.rows_withheld or _withheld(old) != _withheld(new)
    ):
        return False
    if _differ_by_a_few(old.counts, new.counts, least):
        return False
    # An earlier method did not count the people who have a label.
    sizes = [c.labelled for a in old.counts.attributes for c in a.groups.values()]
    if old.spec.min_group_size < least:
        sizes += [c.heads for a in old.counts.attributes for c in a.groups.values()]
    return not any(0 < size < least for size in sizes)


def _withheld(record: Record) -> set[tuple[str, str]]:
    return {(a.name, name) for a in record.counts.single for name in (*a.too_small, *a.few_labels)}


def _differ_by_a_few(old: Counts, new: Counts, least: int) -> bool:
    """Whether one table seems to be the other with rows or labels added, only a few to some group.

    A subtraction would then give those people's labels.
    """

    def by_label(counts: GroupCounts) -> list[int]:
        positives = BASE_RATE.numerator(counts)
        return [counts.rows, positives, counts.labelled - positives]

    was = {a.membership(name): c for a in old.attributes for name, c in a.groups.items()}
    pairs = [(old.overall, new.overall)]
    for attribute in new.attributes:
        for name, counts in attribute.groups.items():
            if before := was.get(attribute.membership(name)):
                pairs.append((before, counts))
    added = np.array([np.subtract(by_label(after), by_label(before)) for before, after in pairs])
    if (added > 0).any() and (added < 0).any():
        return False
    rows, labels = np.abs(added[:, 0]), np.abs(added[:, 1:]).sum(axis=1)
    return any(((people > 0) & (people < least)).any() for people in (rows, labels))


def _as_printed(change: Change) -> Change:
    """All the digits of a gap would give its counts."""
    figures = {k: round(v, 3) for k, v in vars(change).items() if isinstance(v, float)}
    return replace(change, **figures)  # type: ignore[arg-type]


def _memberships(counts: Counts) -> dict[tuple[TableKey, str | None], object]:
    return {(a.key, n): a.membership(n) for a in counts.tables for n in (*a.groups, *a.withheld)}


def _only_in(record: Record, other: Record) -> Iterator[Finding]:
    """Findings cut down to the pairs of groups that the other audit does not have them for."""

    def claims(source: Record) -> Iterator[tuple[Finding, dict[tuple[Any, Any], set[object]]]]:
        members = _memberships(source.counts)
        for f in source.findings:
            # A gap that stays confirmed is still there, whichever finding now tells of it.
            rates = metric_named(str(f.metric)).measures if f.confirmed else ()
            kinds: list[object] = [rate.test for rate in rates]
            kinds = kinds or [(f.code, f.metric)]
            pairs = ((f.group, f.reference), *f.related)
            sides = {p: frozenset(members.get((table_of(f), name)) for name in p) for p in pairs}
            yield f, {pair: {(kind, sides[pair]) for kind in kinds} for pair in pairs}

    known = {claim for _, made in claims(other) for found in made.values() for claim in found}
    for f, made in claims(record):
        if pairs := [pair for pair, found in made.items() if known.isdisjoint(found)]:
            (group, reference), *related = pairs
            about = (
                f if pairs[0] == (f.group, f.reference) else replace(f, evidence=None, message="")
            )
            yield replace(about, group=group, reference=reference, related=tuple(related))


def _vanished(old: Counts, new: Counts) -> Iterator[tuple[str, str]]:
    """Groups that had rows in the baseline and have none now, which is no improvement."""
    now = {value_key(a.name): a for a in new.single}
    for attribute in old.attributes:
        if current := now.get(value_key(attribute.name)):
            present = set(map(value_key, [*current.compared, *current.too_small]))
            gone = (name for name in attribute.compared if value_key(name) not in present)
            yield from ((current.name, name) for name in gone)


def _notices(old: Settings, new: Settings) -> Iterator[Statement]:
    kept = {value_key(name) for name in new.groups}
    if dropped := [name for name in old.groups if value_key(name) not in kept]:
        yield stated("attributes_dropped", names=dropped)
    for setting in ("keep", "weight", "person"):
        if getattr(old.data, setting) != getattr(new.data, setting):
            yield stated("rows_differ", setting=setting)
    if old.audit != new.audit:
        yield stated("rules_differ")


def _ratio_notes(old: Record, new: Record, changes: Sequence[Change]) -> Iterator[Statement]:
    """Where a gap clearly moved one way as a difference, and the other way as a ratio."""
    rates = {
        m.name: m.measure for m in TASKS["binary"].metrics if not (m.is_ratio or m.is_compound)
    }
    members = [_memberships(record.counts) for record in (old, new)]
    values = [
        {(known.get((table_of(r), r.group)), r.rate): r.value for r in record.results.rates}
        for record, known in zip((old, new), members, strict=True)
    ]
    for change in changes:
        if change.verdict not in ("better", "worse") or change.metric not in rates:
            continue
        rate = rates[change.metric]
        groups = [members[1][table_of(change), name] for name in (change.group, change.reference)]
        sides = [[version[group, rate.name] or 0 for group in groups] for version in values]
        if not all(all(side) for side in sides):
            continue
        before, after = (a / b for a, b in sides)
        if (abs(log(after)) > abs(log(before))) == (change.verdict == "better"):
            old_gap, new_gap = (abs(a - b) * 100 for a, b in sides)
            yield stated(
                "ratio_disagrees", attribute=change.attribute, group=change.group,
                reference=change.reference, rate=rate.title,
                old_points=old_gap, new_points=new_gap, old_ratio=before, new_ratio=after,
            )  # fmt: skip
