"""The `status` command: list the state of every registered model, for a committee."""

import logging
from collections.abc import Callable
from pathlib import Path

from faircode.toolkit.basics import InputError
from pipeline.outputs.files import STATUS_FILE, STATUS_REPORT_FILE, as_csv
from pipeline.outputs.folder import OutputFolder
from pipeline.record.schema import RECORD_FILE
from pipeline.record.status import RegistryStatus
from pipeline.report.typesetter import prepare_typesetter
from pipeline.support.markdown import markdown_text
from pipeline.workflow.checks import check_pango
from pipeline.workflow.republishing import launching_run

log = logging.getLogger(__name__)


def run_status(
    out: Path | None, announce: Callable[[RegistryStatus], None]
) -> tuple[RegistryStatus, Path]:
    """Gives the status and its folder. It is announced first, since writing may fail."""
    check_pango()
    prepare_typesetter()
    from pipeline.report.status import status_pdf
    from pipeline.tracking.artifacts import log_files
    from pipeline.tracking.inventory import registry_status
    from pipeline.tracking.session import logging_failure

    with launching_run("status") as run:
        if out and (out / RECORD_FILE).is_file():  # monitoring has a status.csv of its own
            raise InputError(f"{out} holds an audit or a monitoring run. Use another --out.")
        output = OutputFolder(out)
        output.check([STATUS_FILE, STATUS_REPORT_FILE])
        log.debug("Reading the registered models")
        status = registry_status()
        announce(status)
        log.debug("Laying out the report")
        files = {STATUS_FILE: as_csv(status.table()), STATUS_REPORT_FILE: status_pdf(status)}
        folder = output.write(files, "status")
        if run:
            with logging_failure(f"The files are in {folder}"):
                log_files(run, files)
                run.rename(f"Status on {status.made.date()}")
                run.describe(f"**{markdown_text(status.headline)}** {status.totals}")
    return status, folder
