"""What a report's PDF holds."""

import logging
from pathlib import Path

from pypdf import PdfReader

from faircode import InputError
from pipeline.record import RECORD_FILE


def read_report(pdf: Path) -> tuple[bytes, str]:
    """The embedded record, and the text of page one."""
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        reader = PdfReader(pdf)
        records, first_page = reader.attachments.get(RECORD_FILE), reader.pages[0].extract_text()
    except Exception as error:  # a damaged PDF fails in many ways
        raise InputError(f"{pdf} cannot be read as a PDF: {error}") from error
    if not records or len(records) > 1:
        raise InputError(
            f"{pdf.name} does not hold one {RECORD_FILE}. Printing to PDF drops it; use the "
            "report as it was written."
        )
    return records[0], first_page
