"""Check a record against its own counts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

from faircode.analysis.changes import gap_changes
from faircode.analysis.findings import MODEL_FINDINGS, Finding
from faircode.analysis.results import METHOD
from faircode.explanation.whole import Explanation
from faircode.margins import CELLS, Counts
from faircode.measures.metrics import METRICS
from faircode.measures.scale import in_units
from faircode.result import evaluate
from pipeline.record.schema import AnyRecord, Monitoring, Record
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
    checked, taken = (
        ["rates and gaps"],
        ["score, proxy and candidate figures"]
        * bool(record.scores or record.proxies or record.alternatives),
    )
    (checked if record.method == METHOD or _infers_alike(record) else taken).append(
        "intervals, p-values and verdicts"
    )
    (checked if record.method == METHOD else taken).append("findings, the outcome and the gate")
    taken += ["controls, slices and drivers"] * (record.explanation != Explanation())
    taken += ["verdicts of withheld cells"] * any(a.kept_verdicts for a in record.counts.attributes)
    if record.comparison:
        (checked if record.comparison.baseline_counts else taken).append("changes")
    yield f"Recomputed from the counts: {'; '.join(checked)}."
    if taken:
        earlier = f" (it was made by method {record.method})" * (record.method != METHOD)
        yield f"Taken as stored{earlier}: {'; '.join(taken)}."


def _infers_alike(record: Record) -> bool:
    """Methods so far differ in intervals and tests only where these counts are involved."""
    counts = filter(
        None, [record.counts, record.comparison.baseline_counts if record.comparison else None]
    )
    return not any(
        g.never_labelled for c in counts for a in c.attributes for g in a.groups.values()
    )


def _unchecked(record: Record, method: int) -> set[str]:
    if method == METHOD:
        return {"message"}
    judged = {"outcome", "note", "more_cases", "widest_reliable", "beyond_tolerance", "harms"}
    return judged if _infers_alike(record) else judged | _INFERENCE


def recomputed(record: AnyRecord) -> Iterator[str]:
    tables = (
        [record.counts]
        if isinstance(record, Record)
        else [p.counts for p in record.periods.periods]
    )
    if sum(counts.overall.rows for counts in tables) != record.provenance.data.rows_audited:
        yield "The counts do not add up to the number of audited rows."
    rules = replace(record.spec, **dict(record.settings.audit))
    if record.spec != in_units(rules, tables[0]):
        yield "The settings differ from the rules that were applied."
    for counts, cell in product(tables, CELLS):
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
    yield from differences("results", record.results, result.results, unchecked)
    if record.method == METHOD:
        yield from differences("findings", record.findings, result.findings, unchecked)
        if record.gate:
            gate = apply_gate(record, record.settings.gate).model_dump()
            yield from differences("gate", record.gate.model_dump(), gate, unchecked)
    elif (outcome in ("warning", "flagged")) != any(f.confirmed for f in record.findings):
        yield f"The outcome {outcome} does not follow from the findings."
    elif _infers_alike(record) and _warnings(record.findings, counts) != _warnings(
        result.findings, counts
    ):
        yield "The warnings are not those that the counts give."
    if (c := record.comparison) and c.baseline_counts:
        metrics = [METRICS[name] for name in record.metrics]
        changes = gap_changes(c.baseline_counts, counts, spec, c.correlations, metrics)
        known = {change.attribute for change in changes}  # method 1 listed new intersections too
        stored = [change for change in c.changes if change.attribute in known or c.method == METHOD]
        yield from differences("changes", stored, changes, _unchecked(record, c.method))


def _warnings(findings: Iterable[Finding], counts: Counts) -> set[object]:
    single = {attribute.name for attribute in counts.single}
    masked = (f for f in findings if f.code == "masked_error_gap" and f.attribute in single)
    return {
        (f.attribute, f.confirmed, p[0])
        for f in masked
        for p in ((f.group, f.reference), *f.related)
    }
