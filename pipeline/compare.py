"""What changed between two audits, from their records alone."""

from collections.abc import Iterator, Sequence
from math import log

import faircode
from faircode import Correlations, InputError, binary_keys, value_key
from pipeline.config.schema import Config, Group
from pipeline.record import Comparison, Earlier, Record, headline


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
        appeared=_only_in(new.findings, old.findings),
        went=_only_in(old.findings, new.findings),
        notices=list(_notices(old.settings, new.settings)),
    )
    history = new.history or old.history
    if all(
        (e.created, e.run_id) != (old.provenance.created, old.provenance.run_id) for e in history
    ):
        history = sorted([*history, as_earlier(old)], key=lambda earlier: earlier.created)
    return new.model_copy(update={"comparison": comparison, "history": history[-11:]})


def as_earlier(record: Record) -> Earlier:
    facts = record.provenance
    return Earlier(created=facts.created, run_id=facts.run_id, headline=headline(record.results))


def _only_in(
    findings: Sequence[faircode.Finding], others: Sequence[faircode.Finding]
) -> list[faircode.Finding]:
    def identity(finding: faircode.Finding) -> object:
        return finding.code, value_key(finding.attribute), finding.metric, finding.confirmed

    known = {identity(finding) for finding in others}
    return [finding for finding in findings if identity(finding) not in known]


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
    values = [
        {
            (value_key(r.attribute), value_key(r.group), r.rate): r.value
            for r in record.results.rates
        }
        for record in (old, new)
    ]
    for change in changes:
        if change.verdict not in ("better", "worse") or change.metric not in rates:
            continue
        rate, attribute = rates[change.metric], value_key(change.attribute)
        sides = [
            [
                version[attribute, value_key(n), rate.name] or 0
                for n in (change.group, change.reference)
            ]
            for version in values
        ]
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
