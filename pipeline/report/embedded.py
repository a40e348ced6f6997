"""Read a report's PDF, and the record that is attached to it."""

import logging
from io import BytesIO
from pathlib import Path

from pypdf import PdfReader

from faircode.toolkit.basics import InputError
from pipeline.record.schema import RECORD_FILE


def read_report(pdf: Path) -> tuple[bytes, PdfReader]:
    """The embedded record, and the document."""
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        reader = PdfReader(pdf)
        records = reader.attachments.get(RECORD_FILE)
        reader.get_page(0)  # some damage shows only when a page is read
    except Exception as error:  # a damaged PDF fails in many ways
        raise InputError(f"{pdf} cannot be read as a PDF: {error}") from error
    if not records or len(records) > 1:
        raise InputError(
            f"{pdf.name} does not hold one {RECORD_FILE}. Printing to PDF drops it; use the "
            "report as it was written."
        )
    return records[0], reader


def is_as_rendered(pdf: bytes) -> bool:
    """Signing or annotating a PDF appends to it, or writes it anew in another program's way."""
    return (
        pdf.count(b"%%EOF") == 1 and b"/XRef" in pdf[-100_000:] and _producer(pdf) == "WeasyPrint"
    )


def _producer(pdf: bytes) -> str:
    details = PdfReader(BytesIO(pdf)).metadata
    return str(details.producer).partition(" ")[0] if details else ""
