"""An audit's files: making them, and knowing them again."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from faircode.toolkit.basics import InputError
from faircode.toolkit.results import Change, Gap, as_frame, every_table
from pipeline.outputs.stored import Stored, record_in
from pipeline.record.decision_bits import DECISIONS_FILE, is_sealed
from pipeline.record.migration import parse_any
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import RECORD_FILE, REPORT_FILE
from pipeline.record.search_words import candidates_table
from pipeline.review.gate import as_shown

log = logging.getLogger(__name__)
PAGE_FILE = "report.html"
CHANGES_FILE = "changes.csv"
CANDIDATES_FILE = "candidates.csv"
PERIODS_FILE, STATUS_FILE, ALARMS_FILE = "periods.csv", "status.csv", "alarms.csv"
STATUS_REPORT_FILE = "status.pdf"  # of the `status` command, which writes a STATUS_FILE too
RATES_FILE = "rates.csv"
GAPS_FILE = "results_fairness.csv"
# Each analysis's table is written to the file of its name.
_TABLE_FILES = {name: f"{name}.csv" for name in every_table()} | {"gaps": GAPS_FILE}
FILE_NAMES = (
    RECORD_FILE,
    DECISIONS_FILE,
    PAGE_FILE,
    REPORT_FILE,
    CHANGES_FILE,
    CANDIDATES_FILE,
    PERIODS_FILE,
    STATUS_FILE,
    STATUS_REPORT_FILE,
    ALARMS_FILE,
    *_TABLE_FILES.values(),
)
# The start of a text that a spreadsheet would run, unless it is a plain number.
_FORMULA = re.compile(r"^(?![-+]?[\d.]+$)(?=[=+\-@\t\r])")


def as_csv(table: pd.DataFrame) -> bytes:
    """DuckDB writes it, in a fifth of the time that pandas takes."""
    columns = {name: _for_csv(column) for name, column in table.items()}
    with TemporaryDirectory() as scratch, _database().cursor() as writer:
        file = Path(scratch, "table.csv")
        writer.from_arrow(pa.table(columns)).write_csv(str(file))
        return file.read_bytes()


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """It takes longer to open than most tables take to write."""
    return duckdb.connect(config={"temp_directory": ""})


def _for_csv(column: "pd.Series[Any]") -> pa.Array:
    if column.dtype.kind in "iuf":
        return pa.array(column)
    codes, values = pd.factorize(column)
    texts = pa.array([_cell_text(value) for value in values], pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))


def _cell_text(value: object) -> str | None:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    if isinstance(value, str):
        return _FORMULA.sub("'", value) or None
    return str(value)


def table_files(record: AnyRecord) -> dict[str, bytes]:
    if isinstance(record, Monitoring):
        return {file: as_csv(table) for file, table in record.tables().items()}
    tables = {_TABLE_FILES[name]: table for name, table in record.result.tables().items()}
    if record.search:
        tables[CANDIDATES_FILE] = candidates_table(record)
    if record.search and record.search.is_listed:
        tables[GAPS_FILE] = pd.concat(
            as_frame(own.gaps, Gap).assign(model=own.model, strategy=own.strategy)
            for own in record.alternatives
            if own.gaps
        )
    if record.comparison:
        tables[CHANGES_FILE] = as_frame(record.comparison.changes, Change)
    return {file: as_csv(table) for file, table in tables.items()}


def output_files(
    stored: Stored[AnyRecord],
    *,
    with_report: bool = True,
    meanwhile: Callable[[], None] | None = None,
) -> dict[str, bytes]:
    """`meanwhile` is called once only the PDF is left, which another process lays out."""
    files = {RECORD_FILE: stored.content}
    pdf = None
    if with_report:
        from pipeline.report.render import render

        files[PAGE_FILE], pdf = render(as_shown(stored.record), stored.content)
    log.debug("Writing the tables")
    files |= table_files(stored.record)
    if stored.decisions and is_sealed(stored.decisions, stored.record.provenance.data.rows_decided):
        files[DECISIONS_FILE] = stored.decisions
    if pdf:
        log.debug("Laying out the report")
        if meanwhile:
            meanwhile()
        files[REPORT_FILE] = pdf.result()
    return files


def recognised_files(files: Sequence[Path]) -> Iterator[str]:
    """In a folder without a manifest: its record, and the files that show they came from it."""
    for record_file in files:
        if record_file.name != RECORD_FILE:
            continue
        content = record_file.read_bytes()
        with suppress(InputError):
            stored = Stored(parse_any(content, record_file.name), content)
            yield from (file.name for file in files if _comes_from(file, stored))


def _comes_from(file: Path, stored: Stored[AnyRecord]) -> bool:
    found, pairing = file.read_bytes(), stored.record.provenance.pairing
    with suppress(ValueError, KeyError):
        if file.name == DECISIONS_FILE:
            return pairing is not None and sha256(found).hexdigest() == pairing.decisions
        if file.name == PAGE_FILE:
            return sha256(stored.content).hexdigest().encode() in found
        if file.name == REPORT_FILE:
            from pipeline.report.embedded import is_as_rendered

            return record_in(file) == stored.content and is_as_rendered(found)
        if file.name != RECORD_FILE:
            tables = (found, table_files(stored.record)[file.name])
            theirs, ours = (pd.read_csv(BytesIO(table), dtype=str) for table in tables)
            return theirs.equals(ours[theirs.columns])
    return found == stored.content
