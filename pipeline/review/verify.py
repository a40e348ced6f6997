"""Check a report against the counts inside it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass
from itertools import islice, product
from math import isclose
from pathlib import Path
from typing import Any

from faircode.analysis.changes import gap_changes
from faircode.analysis.findings import MODEL_FINDINGS, Finding
from faircode.analysis.results import METHOD
from faircode.errors import InputError
from faircode.margins import CELLS, Counts
from faircode.measures.metrics import METRICS
from faircode.result import evaluate
from pipeline.record.migration import parse_record
from pipeline.record.schema import Record
from pipeline.report.embedded import read_report
from pipeline.report.summary import summarise
from pipeline.sources.source import Source

_LIMITS = (
    "This shows consistency, not authorship: whoever can edit the report could replace its counts "
    "as well."
)
_FIGURE = re.compile(r"[\d,]*\d\.\d(?:%|\s?points)|\d[\d,]*\s?of\s?[\d,]*\d|[\d,]+\s?(?:more|rows)")
_NAMING = ("attribute", "group", "rate", "metric", "code")
_INFERENCE = {
    "ci_low", "ci_high", "effective_n", "p_value", "p_adjusted", "verdict", "widest", "corrections"
}  # fmt: skip


def verify_report(pdf: Path, data: Source | None) -> tuple[list[str], str]:
    """What does not agree, and what was checked."""
    content, page_one = read_report(pdf)
    record = parse_record(content, pdf.name)
    problems = list(islice(_recomputed(record), 20)) or list(_printed(record, page_one))
    if data:
        if not (stored := record.provenance.data.sha256):
            raise InputError("This report has no fingerprint of its data to check --data against.")
        if (found := data.fingerprint()) != stored:
            problems.append(f"{data.name} has SHA-256 {found}; the audited data had {stored}.")
    if record.method == METHOD:
        return problems, _LIMITS
    inference = "intervals, p-values and verdicts"
    checked, left = (", " + inference, "") if _infers_alike(record) else ("", inference + ", ")
    return problems, (
        f"An earlier release made this report, by method {record.method}. Checked: its counts, "
        f"values{checked}, and the figures on page one. Taken as stored: {left}the outcome, other "
        f"findings, and later pages.\n{_LIMITS}"
    )


def _infers_alike(record: Record) -> bool:
    """Methods so far differ in intervals and tests only where these counts are involved."""
    counts = [record.counts, *([record.comparison.baseline_counts] if record.comparison else [])]
    return not any(
        g.never_labelled for c in counts for a in c.attributes for g in a.groups.values()
    )


def _unchecked(record: Record, method: int) -> set[str]:
    if method == METHOD:
        return {"message"}
    judged = {"outcome", "note", "more_cases", "widest_reliable", "beyond_tolerance"}
    return judged if _infers_alike(record) else judged | _INFERENCE


def _recomputed(record: Record) -> Iterator[str]:
    counts, spec, outcome = record.counts, record.spec, record.results.outcome
    if counts.overall.rows != record.provenance.data.rows_audited:
        yield "The counts do not add up to the number of audited rows."
    if any(getattr(spec, rule) != value for rule, value in record.settings.audit):
        yield "The settings differ from the rules that were applied."
    for attribute, cell in product(counts.attributes, CELLS):
        if sum(getattr(c, cell) for c in attribute.groups.values()) != getattr(
            counts.overall, cell
        ):
            yield f"The {cell} counts of {attribute.name} do not add up to the total."
    stated = [finding for finding in record.findings if finding.code in MODEL_FINDINGS]
    result = evaluate(counts, spec, record.metrics).despite(stated)
    unchecked = _unchecked(record, record.method)
    yield from _differences("results", record.results, result.results, unchecked)
    if record.method == METHOD:
        yield from _differences("findings", record.findings, result.findings, unchecked)
    elif (outcome in ("warning", "flagged")) != any(f.confirmed for f in record.findings):
        yield f"The outcome {outcome} does not follow from the findings."
    elif _infers_alike(record) and _warnings(record.findings, counts) != _warnings(
        result.findings, counts
    ):
        yield "The warnings are not those that the counts give."
    if c := record.comparison:
        metrics = [METRICS[name] for name in record.metrics]
        changes = gap_changes(c.baseline_counts, counts, spec, c.correlations, metrics)
        yield from _differences("changes", c.changes, changes, _unchecked(record, c.method))


def _warnings(findings: Iterable[Finding], counts: Counts) -> set[object]:
    single = {attribute.name for attribute in counts.single}
    masked = (f for f in findings if f.code == "masked_error_gap" and f.attribute in single)
    return {
        (f.attribute, f.confirmed, p) for f in masked for p in ((f.group, f.reference), *f.related)
    }


def _differences(where: str, stored: Any, computed: Any, unchecked: set[str]) -> Iterator[str]:
    if is_dataclass(stored) and is_dataclass(computed):
        names = ", ".join(str(name) for key in _NAMING if (name := getattr(stored, key, None)))
        where, stored, computed = (
            f"{where} ({names})" if names else where,
            vars(stored),
            vars(computed),
        )
    if isinstance(stored, dict) and isinstance(computed, dict):
        for key in (key for key in stored | computed if key not in unchecked):
            yield from _differences(f"{where} {key}", stored.get(key), computed.get(key), unchecked)
    elif isinstance(stored, tuple | list) and isinstance(computed, tuple | list):
        if len(stored) != len(computed):
            yield f"{where}: the record lists {len(stored)}, and the counts give {len(computed)}."
        else:
            for pair in zip(stored, computed, strict=True):
                yield from _differences(where, *pair, unchecked)
    elif stored != computed and not (computed is None and "verdict" in unchecked):
        numbers = isinstance(stored, float) and isinstance(computed, float)
        if not (numbers and isclose(stored, computed, rel_tol=1e-6, abs_tol=1e-9)):
            yield f"{where}: the record says {stored!r}, and the counts give {computed!r}."


def _printed(record: Record, page_one: str) -> Iterator[str]:
    def figures(text: str) -> Counter[str]:
        return Counter("".join(found.split()) for found in _FIGURE.findall(" ".join(text.split())))

    outcome = record.results.outcome.replace("_", " ").capitalize()
    if f"{outcome}:" not in " ".join(page_one.split()):
        yield f"Page one does not print the outcome that the counts give: {outcome}."
    expected = f"{record.counts.overall.rows:,} rows ; {summarise(record).figures()}"
    for figure in figures(expected) - figures(page_one):
        spaced = re.sub(r"(of|points|more|rows)", r" \1 ", figure).strip()
        yield f"Page one does not print {spaced} where the counts give it."
