"""Check a record against its own counts: they must add up, and give what the record concludes."""

from collections.abc import Iterator

from faircode.toolkit.auditing import recomputing
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import Comparison, GateResult, Record
from pipeline.review import earlier_releases
from pipeline.review.differences import differences
from pipeline.review.gate import apply_gate
from pipeline.review.recomputed_periods import periods_scope, recomputed_periods
from pipeline.support.version import __version__

_WORDING = {"message"}  # A later release may word the same finding otherwise.


def record_scope(record: AnyRecord) -> Iterator[str]:
    """Sentences that say what `recomputed` checks, and what it must take as stored."""
    if isinstance(record, Monitoring):
        yield from periods_scope(record)
        return
    is_current = earlier_releases.is_of_todays_method(record)
    is_checked = {
        "rates and gaps": True,
        "intervals, p-values and verdicts": earlier_releases.infers_as_today(record, record),
        "findings and the outcome": is_current,
        "the gate's decision": earlier_releases.is_judged_as_today(record),
    }
    for part in record.result.taken_as_stored():
        is_checked[part] = False
    if record.proxies or record.alternatives:
        is_checked["proxy and candidate figures"] = False
    if any(attribute.kept_verdicts for attribute in record.counts.attributes):
        is_checked["verdicts of withheld cells"] = False
    if record.comparison:
        is_checked["changes"] = record.comparison.baseline_counts is not None

    checked = [part for part in is_checked if is_checked[part]]
    taken = [part for part in is_checked if not is_checked[part]]
    yield f"Recomputed from the counts: {'; '.join(checked)}."
    if taken:
        reason = "" if is_current else f" (it was made by method {record.method})"
        yield f"Taken as stored{reason}: {'; '.join(taken)}."


def recomputed(record: AnyRecord) -> Iterator[str]:
    """A sentence for each thing in the record that its counts do not bear out."""
    yield from _counts_and_rules(record)
    if isinstance(record, Monitoring):
        yield from recomputed_periods(record)
        return
    yield from _conclusions(record)
    if record.gate:
        yield from _gate(record, record.gate)
    if record.comparison:
        yield from _changes(record, record.comparison)


def _counts_and_rules(record: AnyRecord) -> Iterator[str]:
    if isinstance(record, Monitoring):
        all_counts = [period.counts for period in record.periods.periods]
    else:
        all_counts = [record.counts]
    if sum(counts.overall.rows for counts in all_counts) != record.provenance.data.rows_audited:
        yield "The counts do not add up to the number of audited rows."
    if not recomputing.rules_follow_from(record.spec, dict(record.settings.audit), all_counts[0]):
        yield "The settings differ from the rules that were applied."
    for counts in all_counts:
        for cell, attribute in recomputing.cells_not_adding_up(
            counts, totals_hold_withheld=isinstance(record, Monitoring)
        ):
            yield f"The {cell} counts of {attribute} do not add up to the total."


def _conclusions(record: Record) -> Iterator[str]:
    computed = recomputing.result_again(record.result, record.metrics)
    yield from differences(
        "results",
        record.results,
        earlier_releases.without_later_rates(computed.results, record),
        earlier_releases.unchecked_fields(record, record),
        may_be_undefined=not earlier_releases.infers_as_today(record, record),
    )
    if not earlier_releases.is_of_todays_method(record):
        yield from earlier_releases.audit_disagreements(record, computed.findings)
        return
    yield from differences("findings", record.findings, computed.findings, _WORDING)


def _gate(record: Record, gate: GateResult) -> Iterator[str]:
    if not earlier_releases.is_judged_as_today(record):
        yield from earlier_releases.gate_disagreements(gate)
        return
    again = apply_gate(record, record.settings.gate)
    # The rows needed are simulated, and another NumPy may draw otherwise.
    simulated = {"rows_needed", "rows_to_judge_all", "next_steps"}
    stored, computed = (own.model_dump(exclude=simulated) for own in (gate, again))
    # The report prints the policy and the notes in their stored words.
    is_of_this_release = record.provenance.versions.get("faircode-audit") == __version__
    yield from differences("gate", stored, computed, set() if is_of_this_release else _WORDING)


def _changes(record: Record, comparison: Comparison) -> Iterator[str]:
    baseline = comparison.baseline_counts
    if baseline is None:
        return
    computed = recomputing.changes_again(
        baseline, record.counts, record.spec, comparison.correlations, record.metrics
    )
    yield from differences(
        "changes",
        earlier_releases.changes_still_listed(comparison, computed),
        computed,
        earlier_releases.unchecked_fields(record, comparison),
        may_be_undefined=not earlier_releases.infers_as_today(record, comparison),
    )
