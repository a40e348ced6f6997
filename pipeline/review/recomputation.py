"""Check a record against its own counts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

from faircode.auditor import evaluate
from faircode.comparing.changes import gap_changes
from faircode.comparing.results import METHOD, Results
from faircode.counts import Counts
from faircode.findings import MODEL_FINDINGS, Finding
from faircode.result import AuditResult
from faircode.tasks import metric_named, task_of
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import Record
from pipeline.review.differences import differences
from pipeline.review.gate import apply_gate
from pipeline.review.recomputed_periods import periods_scope, recomputed_periods

_INFERENCE = {
    "ci_low", "ci_high", "effective_n", "p_value", "p_adjusted", "verdict", "widest", "corrections"
}  # fmt: skip


def record_scope(record: AnyRecord) -> Iterator[str]:
    if isinstance(record, Monitoring):
        yield from periods_scope(record)
        return
    is_checked = {
        "rates and gaps": True,
        "intervals, p-values and verdicts": _infers_alike(record, record.method),
        "findings, the outcome and the gate": record.method == METHOD,
    }
    is_checked |= dict.fromkeys(record.result.taken_as_stored(), False)
    if record.proxies or record.alternatives:
        is_checked["proxy and candidate figures"] = False
    if any(attribute.kept_verdicts for attribute in record.counts.attributes):
        is_checked["verdicts of withheld cells"] = False
    if record.comparison:
        is_checked["changes"] = record.comparison.baseline_counts is not None
    checked = [part for part, yes in is_checked.items() if yes]
    yield f"Recomputed from the counts: {'; '.join(checked)}."
    if taken := [part for part in is_checked if part not in checked]:
        earlier = "" if record.method == METHOD else f" (it was made by method {record.method})"
        yield f"Taken as stored{earlier}: {'; '.join(taken)}."


def _infers_alike(record: Record, method: int) -> bool:
    """Method 1 had other intervals and tests, where a group has labels for only one decision."""
    tables = list(record.counts.attributes)
    if record.comparison and record.comparison.baseline_counts:
        tables += record.comparison.baseline_counts.attributes
    return method > 1 or not any(g.never_labelled for a in tables for g in a.groups.values())


def _unchecked(record: Record, method: int) -> set[str]:
    """The fields that an earlier method may have filled otherwise."""
    if method == METHOD:
        return {"message"}
    if method == 2:
        return {"outcome", "harms"}
    judged = {"outcome", "note", "more_cases", "widest_reliable", "beyond_tolerance", "harms"}
    return judged if _infers_alike(record, method) else judged | _INFERENCE


def recomputed(record: AnyRecord) -> Iterator[str]:
    tables = (
        [record.counts]
        if isinstance(record, Record)
        else [p.counts for p in record.periods.periods]
    )
    if sum(counts.overall.rows for counts in tables) != record.provenance.data.rows_audited:
        yield "The counts do not add up to the number of audited rows."
    rules = replace(record.spec, **dict(record.settings.audit))
    if record.spec != task_of(rules).completed(rules, tables[0]):
        yield "The settings differ from the rules that were applied."
    for counts, cell in product(tables, tables[0].overall.cell_names):
        # Estimated groups have rounded counts.
        for attribute in (a for a in counts.tables if not a.information):
            rest = getattr(counts.total(attribute.of_class), cell)
            rest -= sum(getattr(c, cell) for c in attribute.groups.values())
            hides_rows = attribute.withheld and (
                attribute.intersection_of or isinstance(record, Monitoring)
            )
            if rest < 0 or (rest and not hides_rows):
                yield f"The {cell} counts of {attribute.name} do not add up to the total."
    yield from _audit(record) if isinstance(record, Record) else recomputed_periods(record)


def _audit(record: Record) -> Iterator[str]:
    counts, spec, outcome = record.counts, record.spec, record.results.outcome
    stated = [finding for finding in record.findings if finding.code in MODEL_FINDINGS]
    result = evaluate(counts, spec, record.metrics).explained(record.explanation).despite(stated)
    unchecked = _unchecked(record, record.method)
    results = result.results if record.method == METHOD else _with_stored_rates(result, record)
    yield from differences("results", record.results, results, unchecked)
    if record.method == METHOD:
        yield from differences("findings", record.findings, result.findings, unchecked)
        if record.gate:
            gate = apply_gate(record, record.settings.gate).model_dump()
            yield from differences("gate", record.gate.model_dump(), gate, unchecked)
    elif (outcome in ("warning", "flagged")) != any(f.confirmed for f in record.findings):
        yield f"The outcome {outcome} does not follow from the findings."
    elif _infers_alike(record, record.method) and _warnings(record.findings, counts) != _warnings(
        result.findings, counts
    ):
        yield "The warnings are not those that the counts give."
    if (c := record.comparison) and c.baseline_counts:
        metrics = [metric_named(name) for name in record.metrics]
        changes = gap_changes(c.baseline_counts, counts, spec, c.correlations, metrics)
        known = {change.attribute for change in changes}  # method 1 listed new intersections too
        stored = [change for change in c.changes if change.attribute in known or c.method == METHOD]
        yield from differences("changes", stored, changes, _unchecked(record, c.method))


def _with_stored_rates(result: AuditResult, record: Record) -> Results:
    """Without the rates that were added after the record's method."""
    stored = {estimate.rate for estimate in record.results.overall}
    overall, rates = (
        tuple(estimate for estimate in estimates if estimate.rate in stored)
        for estimates in (result.results.overall, result.results.rates)
    )
    return replace(result.results, overall=overall, rates=rates)


def _warnings(findings: Iterable[Finding], counts: Counts) -> set[object]:
    single = {attribute.name for attribute in counts.single}
    masked = (f for f in findings if f.code == "masked_error_gap" and f.attribute in single)
    return {
        (f.attribute, f.confirmed, p[0])
        for f in masked
        for p in ((f.group, f.reference), *f.related)
    }
