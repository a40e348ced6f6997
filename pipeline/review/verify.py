"""Check a report against the counts inside it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import is_dataclass
from itertools import islice
from math import isclose
from pathlib import Path
from typing import Any

import faircode
from faircode.errors import InputError
from pipeline.record.schema import MODEL_FINDINGS, Record, parse_record
from pipeline.report.embedded import read_report
from pipeline.report.summary import summarise
from pipeline.sources.source import Source

LIMITS = (
    "This shows consistency, not authorship: whoever can edit the report could replace its counts "
    "as well."
)
_FIGURE = re.compile(r"[\d,]*\d\.\d(?:%|\s?points)|\d[\d,]*\s?of\s?[\d,]*\d|[\d,]+\s?(?:more|rows)")
_NAMING = ("attribute", "group", "rate", "metric", "code")


def mismatches(pdf: Path, data: Source | None) -> list[str]:
    content, page_one = read_report(pdf)
    record = parse_record(content, pdf.name)
    problems = list(islice(_recomputed(record), 20)) or list(_printed(record, page_one))
    if data:
        if not (stored := record.provenance.data.sha256):
            raise InputError("This report has no fingerprint of its data to check --data against.")
        if (found := data.fingerprint()) != stored:
            problems.append(f"{data.name} has SHA-256 {found}; the audited data had {stored}.")
    return problems


def _recomputed(record: Record) -> Iterator[str]:
    counts, settings = record.counts, record.settings.settings
    if counts.overall.rows != record.provenance.data.rows_audited:
        yield "The counts do not add up to the number of audited rows."
    for attribute in counts.attributes:
        for cell, total in vars(counts.overall).items():
            if (
                cell != "moments"
                and sum(getattr(c, cell) for c in attribute.groups.values()) != total
            ):
                yield f"The {cell} counts of {attribute.name} do not add up to the total."
    stated = [finding for finding in record.findings if finding.code in MODEL_FINDINGS]
    result = faircode.evaluate(counts, settings).despite(stated)
    yield from _differences("results", record.results, result.results)
    yield from _differences("findings", record.findings, result.findings)
    if c := record.comparison:
        changes = faircode.changes(c.baseline_counts, counts, settings, c.correlations)
        yield from _differences("changes", c.changes, changes)


def _differences(where: str, stored: Any, computed: Any) -> Iterator[str]:
    if is_dataclass(stored) and is_dataclass(computed):
        names = ", ".join(str(name) for key in _NAMING if (name := getattr(stored, key, None)))
        for field, value in vars(stored).items():
            place = f"{where} ({names}) {field}" if names else field
            yield from _differences(place, value, getattr(computed, field))
    elif isinstance(stored, tuple):
        if len(stored) != len(computed):
            yield f"{where}: the record lists {len(stored)}, and the counts give {len(computed)}."
        else:
            for pair in zip(stored, computed, strict=True):
                yield from _differences(where, *pair)
    elif stored != computed:
        numbers = isinstance(stored, float) and isinstance(computed, float)
        if not (numbers and isclose(stored, computed, rel_tol=1e-6, abs_tol=1e-9)):
            yield f"{where}: the record says {stored!r}, and the counts give {computed!r}."


def _printed(record: Record, page_one: str) -> Iterator[str]:
    def figures(text: str) -> Counter[str]:
        return Counter("".join(found.split()) for found in _FIGURE.findall(" ".join(text.split())))

    outcome = faircode.OUTCOMES[record.results.outcome]
    if "".join(outcome.split()) not in "".join(page_one.split()):
        yield f"Page one does not print the outcome that the counts give: {outcome}."
    expected = f"{record.counts.overall.rows:,} rows ; {summarise(record).figures()}"
    for figure in figures(expected) - figures(page_one):
        spaced = re.sub(r"(of|points|more|rows)", r" \1 ", figure).strip()
        yield f"Page one does not print {spaced} where the counts give it."
