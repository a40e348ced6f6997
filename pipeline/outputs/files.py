"""An audit's files: making them, and knowing them again."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from io import BytesIO
from pathlib import Path

import pandas as pd

from faircode.comparing.changes import Change
from faircode.comparing.gaps import Gap
from faircode.comparing.results import Estimate
from faircode.errors import InputError
from faircode.frames import as_frame
from faircode.monitoring.alarms import Alarm
from faircode.monitoring.status import Status
from pipeline.outputs.stored import Stored, record_in
from pipeline.record.decision_bits import DECISIONS_FILE, is_sealed
from pipeline.record.migration import parse_any
from pipeline.record.monitoring import AnyRecord, Monitoring
from pipeline.record.schema import RECORD_FILE, REPORT_FILE
from pipeline.review.gate import as_shown

PAGE_FILE, CHANGES_FILE = "report.html", "changes.csv"
PERIODS_FILE, STATUS_FILE, ALARMS_FILE = "periods.csv", "status.csv", "alarms.csv"
RATES_FILE, GAPS_FILE = "rates.csv", "results_fairness.csv"
# Each is the result's table of that name, and is written where it has rows.
EXPLAINING_FILES = {
    f"{name}.csv": name
    for name in ("controlled", "strata", "slices", "relabellings", "bounds", "cutoffs", "drivers")
}
FILE_NAMES = (
    RECORD_FILE, RATES_FILE, GAPS_FILE, CHANGES_FILE, DECISIONS_FILE, PAGE_FILE, REPORT_FILE,
    PERIODS_FILE, STATUS_FILE, ALARMS_FILE, *EXPLAINING_FILES,
)  # fmt: skip
_FORMULA = r"^(?![-+]?[\d.]+$)(?=[=+\-@\t\r])"


def _csv(table: pd.DataFrame) -> bytes:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    texts = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = {}
    for name in texts:
        codes, values = pd.factorize(table[name].astype(object), use_na_sentinel=False)
        safe[name] = pd.Series(values).replace(_FORMULA, "'", regex=True).to_numpy()[codes]
    return table.assign(**safe).to_csv(index=False, lineterminator="\n").encode()


def table_files(record: AnyRecord) -> dict[str, bytes]:
    if isinstance(record, Monitoring):
        status = as_frame(record.statuses, Status)
        return {
            PERIODS_FILE: _csv(record.period_table),
            STATUS_FILE: _csv(status),
            ALARMS_FILE: _csv(as_frame(record.alarms, Alarm)),
        }
    gaps = as_frame(record.results.gaps, Gap)
    if record.alternatives:
        gaps = pd.concat(
            as_frame(c.gaps, Gap).assign(model=c.model, strategy=c.strategy)
            for c in record.alternatives
            if c.gaps
        )
    files = {
        RATES_FILE: _csv(as_frame(record.results.rates, Estimate)),
        GAPS_FILE: _csv(gaps),
    }
    tables = {file: getattr(record.result, name) for file, name in EXPLAINING_FILES.items()}
    files |= {file: _csv(table) for file, table in tables.items() if len(table)}
    if record.spec.slices:  # an empty search is a result
        files["slices.csv"] = _csv(tables["slices.csv"])
    if record.comparison:
        files[CHANGES_FILE] = _csv(as_frame(record.comparison.changes, Change))
    return files


def output_files(stored: Stored[AnyRecord], *, with_report: bool = True) -> dict[str, bytes]:
    files = {RECORD_FILE: stored.content} | table_files(stored.record)
    if stored.decisions and is_sealed(stored.decisions, stored.record.provenance.data.rows_decided):
        files[DECISIONS_FILE] = stored.decisions
    if with_report:
        from pipeline.report.render import render

        files[PAGE_FILE], files[REPORT_FILE] = render(as_shown(stored.record), stored.content)
    return files


def recognised_files(files: Sequence[Path]) -> Iterator[str]:
    """In a folder without a manifest: its record, and the files that show they came from it."""
    for file in (file for file in files if file.name == RECORD_FILE):
        with suppress(InputError):
            record = parse_any(content := file.read_bytes(), file.name)
            yield from (f.name for f in files if _comes_from(f, Stored(record, content)))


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
