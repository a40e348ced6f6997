"""What changed between two audits, from their records alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import log
from typing import Any

import faircode
from faircode.analysis.pairing import Correlations
from faircode.counting.binary import binary_keys
from faircode.errors import InputError
from faircode.values import value_key
from pipeline.config.schema import Config, Group
from pipeline.record.schema import EARLIER_AUDITS, Comparison, Earlier, Record, headline


def check_comparable(old: Config, new: Config) -> None:
    def label(config: Config) -> object:
        if not (section := config.label):
            return None
        positives = binary_keys(section.positive) or {"1"}
        return value_key(section.column), positives, binary_keys(section.unknown)

    def grouping(group: Group) -> object:
        merged = {value_key(to): {*map(value_key, names)} for to, names in group.merge.items()}
        return group.bins, merged, {*map(value_key, group.unknown)}

    meanings = {value_key(c.label.meaning) for c in (old, new) if c.label and c.label.meaning}
    before = {value_key(name): group for name, group in old.groups.items()}
    shared = [name for name in new.groups if value_key(name) in before]
    differences = {
        "label": label(old) != label(new),
        "label.meaning": len(meanings) > 1,
        "favourable": old.favourable != new.favourable,
        "groups": not shared,
        **{
            f"groups.{n}": grouping(before[value_key(n)]) != grouping(new.groups[n]) for n in shared
        },
    }
    if differing := [setting for setting, differs in differences.items() if differs]:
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
    check_comparable(old.settings, new.settings)
    settings = new.settings.settings
    changes = faircode.changes(old.counts, new.counts, settings, correlations)
    if not any(change.verdict != "undefined" for change in changes):
        raise InputError(
            "The two audits share no pair of groups. Give the groups the same names in both."
        )
    comparison = Comparison(
        baseline=old.provenance,
        baseline_outcome=old.results.outcome,
        baseline_counts=old.counts,
        correlations=correlations,
        changes=changes,
        accuracy=faircode.accuracy_change(old.counts, new.counts, settings, correlations),
        ratio_notes=list(_ratio_notes(old, new, changes)),
        appeared=list(_only_in(new, old)),
        went=list(_only_in(old, new)),
        notices=list(_notices(old.settings, new.settings)),
        vanished=list(_vanished(old.counts, new.counts)),
    )
    history = new.history or old.history
    if all(
        (e.created, e.run_id) != (old.provenance.created, old.provenance.run_id) for e in history
    ):
        history = sorted([*history, as_earlier(old)], key=lambda earlier: earlier.created)
    return new.model_copy(update={"comparison": comparison, "history": history[-EARLIER_AUDITS:]})


def as_earlier(record: Record) -> Earlier:
    facts = record.provenance
    return Earlier(created=facts.created, run_id=facts.run_id, headline=headline(record.results))


def _memberships(counts: faircode.Counts) -> dict[tuple[str | None, str | None], object]:
    return {(a.name, n): m for a in counts.attributes for n, m in counts.memberships(a).items()}


def _only_in(record: Record, other: Record) -> Iterator[faircode.Finding]:
    """Findings cut down to the pairs of groups that the other audit does not have them for."""

    def claims(source: Record) -> Iterator[tuple[faircode.Finding, dict[object, Any]]]:
        members = _memberships(source.counts)
        for f in source.findings:
            pairs = ((f.group, f.reference), *f.related)
            sides = (frozenset(members.get((f.attribute, name)) for name in p) for p in pairs)
            yield (
                f,
                {(f.code, f.metric, f.confirmed, s): p for s, p in zip(sides, pairs, strict=True)},
            )

    known = {claim for _, made in claims(other) for claim in made}
    for finding, made in claims(record):
        if pairs := [pair for claim, pair in made.items() if claim not in known]:
            (group, reference), *related = pairs
            message = finding.message if group == finding.group else ""
            yield replace(
                finding, group=group, reference=reference, related=tuple(related), message=message
            )


def _vanished(old: faircode.Counts, new: faircode.Counts) -> Iterator[tuple[str, str]]:
    """Groups that had rows in the baseline and have none now, which is no improvement."""
    now = {value_key(a.name): a for a in new.attributes if not a.intersection_of}
    for attribute in old.attributes:
        if current := now.get(value_key(attribute.name)):
            present = set(map(value_key, current.compared))
            gone = (name for name in attribute.compared if value_key(name) not in present)
            yield from ((current.name, name) for name in gone)


def _notices(old: Config, new: Config) -> Iterator[str]:
    kept = {value_key(name) for name in new.groups}
    if dropped := [name for name in old.groups if value_key(name) not in kept]:
        yield f"The baseline also audited {', '.join(dropped)}, which this audit does not."
    for setting in ("keep", "weight", "person"):
        if getattr(old.data, setting) != getattr(new.data, setting):
            yield f"data.{setting} differs from the baseline's, which alone can move a gap."
    if old.audit != new.audit:
        yield "The audit settings differ from the baseline's, which alone can change findings."


def _ratio_notes(old: Record, new: Record, changes: Sequence[faircode.Change]) -> Iterator[str]:
    """Where a gap clearly moved one way as a difference, and the other way as a ratio."""
    rates = {
        m.name: m.rates[0] for m in faircode.METRICS if m.kind == "difference" and not m.rates[1:]
    }
    members = [_memberships(record.counts) for record in (old, new)]
    values = [
        {(known.get((r.attribute, r.group)), r.rate): r.value for r in record.results.rates}
        for record, known in zip((old, new), members, strict=True)
    ]
    for change in changes:
        if change.verdict not in ("better", "worse") or change.metric not in rates:
            continue
        rate = rates[change.metric]
        groups = [members[1][change.attribute, name] for name in (change.group, change.reference)]
        sides = [[version[group, rate.name] or 0 for group in groups] for version in values]
        if not all(all(side) for side in sides):
            continue
        before, after = (a / b for a, b in sides)
        if (abs(log(after)) > abs(log(before))) == (change.verdict == "better"):
            old_gap, new_gap = (abs(a - b) * 100 for a, b in sides)
            yield (
                f"For {change.group} against {change.reference}, the {rate.title} gap "
                f"{'narrowed' if change.verdict == 'better' else 'widened'} from {old_gap:.1f} to "
                f"{new_gap:.1f} points, but the ratio of the two rates went from {before:.2f} to "
                f"{after:.2f}."
            )
