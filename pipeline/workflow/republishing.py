"""The `report` and `compare` commands, which make their files from stored records alone."""

import logging
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from faircode.toolkit.basics import InputError
from pipeline.outputs.files import PAGE_FILE, output_files
from pipeline.outputs.folder import OutputFolder, noting_earlier_files
from pipeline.outputs.stored import Stored, open_fullest, open_records
from pipeline.record.migration import parse_any
from pipeline.record.monitoring import AnyRecord
from pipeline.record.schema import REPORT_FILE, Record
from pipeline.report.typesetter import prepare_typesetter
from pipeline.review.compare import stored_correlations, with_comparison
from pipeline.review.gate import with_gate
from pipeline.workflow.checks import check_pango

if TYPE_CHECKING:
    from pipeline.tracking.session import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Republished:
    record: AnyRecord
    file: Path
    warning: str | None  # why the audit's own run did not get the report


def report_again(reference: str, out: Path | None) -> Republished:
    """Of a version's several audits, the worst is reported."""
    return _republish(lambda: open_records(reference, parse_any)[0], out, "report")


def compare_audits(old: str, new: str, out: Path | None) -> Republished:
    return _republish(lambda: _compared(old, new), out, "compare")


def launching_run(command: str) -> AbstractContextManager["Run | None"]:
    """The run that `mlflow run` made for this command, if it was started that way."""
    if "MLFLOW_RUN_ID" not in os.environ:
        return nullcontext()
    from pipeline.tracking.session import tracked_run

    return tracked_run(command)


def _compared(old_reference: str, new_reference: str) -> Stored[Record]:
    new = open_fullest(new_reference)
    old = open_fullest(old_reference, new.record.spec)
    log.debug("Comparing the two audits")
    paired = stored_correlations(old.record, new.record)
    record = with_gate(with_comparison(old.record, new.record, paired))
    return Stored(record, record.to_json(), new.decisions, old.read_from + new.read_from)


def _republish(
    open_stored: Callable[[], Stored[AnyRecord]], out: Path | None, command: str
) -> Republished:
    """The record is opened within the run, so that the run shows why that failed."""
    check_pango()
    prepare_typesetter()
    with noting_earlier_files(out), launching_run(command) as run:
        stored = open_stored()
        files = output_files(stored)
        folder = OutputFolder(out, stored.read_from).write(files, stored.record.settings.name)
        file = folder / REPORT_FILE
        if run:
            _log(run, command, stored.record, files, file)
        # A record that was read from a folder is no reason to go to a store.
        uses_store = run is not None or not stored.read_from
        warning = _add_to_its_run(stored, files) if uses_store else None
    return Republished(stored.record, file, warning)


def _log(
    run: "Run", command: str, record: AnyRecord, files: dict[str, bytes], report: Path
) -> None:
    from pipeline.tracking.audits import log_report
    from pipeline.tracking.run_names import comparison_name, report_name
    from pipeline.tracking.session import logging_failure

    name = comparison_name(record) if command == "compare" else report_name(record)
    with logging_failure(f"The report is in {report}"):
        log_report(run, name, record, files)


def _add_to_its_run(stored: Stored[AnyRecord], files: dict[str, bytes]) -> str | None:
    """A failure is only returned, so that whoever may just read the store still gets the report."""
    record = stored.record
    if not (isinstance(record, Record) and record.provenance.run_id):
        return None
    from pipeline.tracking.audits import add_report
    from pipeline.tracking.session import store_failure

    report = {name: files[name] for name in (REPORT_FILE, PAGE_FILE)}
    try:
        with store_failure("The report was not added to the audit's run"):
            add_report(record, stored.content, report)
    except InputError as error:
        return str(error)
    return None
