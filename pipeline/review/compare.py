"""Adding to an audit's record what has changed since an earlier audit, its *baseline*."""

from collections.abc import Iterator
from dataclasses import asdict

from faircode.toolkit.auditing import Correlations, PublishedAudit, compare_audits
from faircode.toolkit.basics import value_key
from faircode.toolkit.results import Statement
from pipeline.config.schema import Settings
from pipeline.record.schema import EARLIER_AUDITS, Comparison, Earlier, Record
from pipeline.record.statements import stated


def stored_correlations(old: Record, new: Record) -> Correlations | None:
    """Those that the new audit stored, if it was run against the very decisions of the old one."""
    comparison = new.comparison
    pairing = old.provenance.pairing
    if comparison and pairing and comparison.baseline.pairing == pairing:
        return comparison.correlations
    return None


def with_comparison(old: Record, new: Record, correlations: Correlations | None) -> Record:
    """The new record with its comparison. The gate's result is dropped, as it goes by that too."""
    found = compare_audits(_published(old), _published(new), new.metrics, correlations)
    comparison = Comparison(
        baseline=old.provenance,
        baseline_outcome=old.results.outcome,
        baseline_decision=old.gate.decision if old.gate else None,
        baseline_counts=found.baseline_counts,
        correlations=correlations,
        changes=found.changes,
        accuracy=found.accuracy,
        ratio_notes=[stated("ratio_disagrees", **asdict(note)) for note in found.ratio_notes],
        appeared=found.appeared,
        went=found.went,
        notices=list(_changed_settings(old.settings, new.settings)),
        vanished=found.vanished,
    )
    return new.model_copy(
        update={"comparison": comparison, "gate": None, "history": _history(old, new)}
    )


def _published(record: Record) -> PublishedAudit:
    return PublishedAudit(
        spec=record.spec,
        counts=record.counts,
        rows_withheld=record.provenance.data.rows_withheld,
        results=record.results,
        findings=record.findings,
    )


def _changed_settings(old: Settings, new: Settings) -> Iterator[Statement]:
    """Those that leave the audits comparable, but that a reader should know of."""
    still_audited = {value_key(name) for name in new.groups}
    dropped = [name for name in old.groups if value_key(name) not in still_audited]
    if dropped:
        yield stated("attributes_dropped", names=dropped)
    for setting in ("keep", "weight", "person"):
        if getattr(old.data, setting) != getattr(new.data, setting):
            yield stated("rows_differ", setting=setting)
    if old.audit != new.audit:
        yield stated("rules_differ")


def _history(old: Record, new: Record) -> list[Earlier]:
    """The latest earlier audits, with the baseline among them."""
    history = new.history or old.history
    listed = {(earlier.created, earlier.run_id) for earlier in history}
    if (old.provenance.created, old.provenance.run_id) not in listed:
        history = sorted([*history, old.as_earlier()], key=lambda earlier: earlier.created)
    return history[-EARLIER_AUDITS:]
