"""What an audit of method 1 did not store, as far as it follows from its counts."""

from dataclasses import replace

from faircode.toolkit.auditing import harms_again
from pipeline.record.local_law import law_tables
from pipeline.record.schema import Record


def with_harms_and_law_tables(record: Record) -> Record:
    # It stored the flags, but not how many people each one stands for.
    results = record.results
    if any(finding.confirmed for finding in record.findings):
        results = replace(results, harms=harms_again(record.counts, record.spec, record.metrics))

    # Its counts have every group, however small. They do not tell how many people the rows are.
    tables = record.local_law or law_tables(record.settings, record.counts, record.scores)
    if record.spec.person:
        tables = [replace(table, counts_rows=True) for table in tables]
    return record.model_copy(update={"results": results, "local_law": tables or None})
