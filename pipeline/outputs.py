"""An audit's files: making them, writing them whole, and opening them again."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import faircode
from faircode import InputError
from pipeline.data.source import expanded
from pipeline.pairing import DECISIONS_FILE
from pipeline.record import RECORD_FILE, Record, parse_record

REPORT_FILE, PAGE_FILE, CHANGES_FILE = "report.pdf", "report.html", "changes.csv"
_FORMULA = r"^(?![-+]?[\d.]+$)(?=[=+\-@\t\r])"


@dataclass(frozen=True)
class Stored:
    record: Record
    content: bytes
    decisions: bytes | None = None


def _csv(table: pd.DataFrame) -> bytes:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    texts = table.select_dtypes(exclude="number").columns
    safe = {name: table[name].astype(object).replace(_FORMULA, "'", regex=True) for name in texts}
    return table.assign(**safe).to_csv(index=False, lineterminator="\n").encode()


def table_files(record: Record) -> dict[str, bytes]:
    gaps = faircode.as_frame(record.results.gaps, faircode.Gap)
    if record.alternatives:
        gaps = pd.concat(
            faircode.as_frame(c.gaps, faircode.Gap).assign(model=c.model, strategy=c.strategy)
            for c in record.alternatives
            if c.gaps
        )
    files = {
        "rates.csv": _csv(faircode.as_frame(record.results.rates, faircode.Estimate)),
        "results_fairness.csv": _csv(gaps),
    }
    if record.comparison:
        files[CHANGES_FILE] = _csv(faircode.as_frame(record.comparison.changes, faircode.Change))
    return files


def output_files(stored: Stored, *, with_report: bool = True) -> dict[str, bytes]:
    files = {RECORD_FILE: stored.content} | table_files(stored.record)
    if stored.decisions:
        files[DECISIONS_FILE] = stored.decisions
    if with_report:
        from pipeline.report.render import render

        files[PAGE_FILE], files[REPORT_FILE] = render(stored.record, stored.content)
    return files


def new_folder(name: str) -> Path:
    """Each run gets its own, so an earlier report can never pass for the new one."""
    stem = re.sub(r"[^\w-]+", "-", name)[:50] + datetime.now().strftime("-%Y%m%d-%H%M%S")
    Path("reports").mkdir(exist_ok=True)
    for attempt in count(1):
        folder = Path("reports", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


def write_files(files: Mapping[str, bytes], folder: Path | None, name: str) -> list[Path]:
    try:
        folder = (folder or new_folder(name)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        theirs = [file for file in files if (folder / file).exists()]
        if theirs and not (folder / RECORD_FILE).exists():
            raise InputError(
                f"{folder} already has a {theirs[0]} that is not from an audit. Use another --out."
            )
        with TemporaryDirectory(dir=folder, prefix=".writing-") as staging:
            for file, content in files.items():
                Path(staging, file).write_bytes(content)
            # What an earlier audit left here would pass for part of this one.
            if (folder / RECORD_FILE).exists():
                for file in {REPORT_FILE, PAGE_FILE, CHANGES_FILE, DECISIONS_FILE} - files.keys():
                    (folder / file).unlink(missing_ok=True)
            return [Path(staging, file).replace(folder / file) for file in files]
    except OSError as error:
        raise InputError(f"The files cannot be written: {error}. Choose another --out.") from error


def _record_in(file: Path) -> bytes:
    if file.suffix.lower() != ".pdf":
        return file.read_bytes()
    from pipeline.report.embedded import read_report

    return read_report(file)[0]


def open_audit(reference: str) -> Stored:
    """From an output folder, its audit.json or report.pdf, a run id, or a registered version."""
    path = expanded(reference)
    path = path / RECORD_FILE if path.is_dir() else path
    if path.is_file():
        files = {RECORD_FILE: _record_in(path)}
        if (bits := path.with_name(DECISIONS_FILE)).is_file():
            files[DECISIONS_FILE] = bits.read_bytes()
    elif re.fullmatch(r"[0-9a-f]{32}|(runs|models):/.+", reference):
        from pipeline.tracking.audits import stored_files

        files = stored_files(reference, [RECORD_FILE, DECISIONS_FILE])
    else:
        raise InputError(
            f"{reference} is neither a folder that holds {RECORD_FILE}, a run id, nor a "
            "registered version such as models:/name/3."
        )
    content = files[RECORD_FILE]
    return Stored(parse_record(content, reference), content, files.get(DECISIONS_FILE))
