"""The program that turns pages into PDFs with WeasyPrint. `typesetter` starts it, and asks it.

It reads pickled requests from its input and answers each on its output, until the input closes.
It imports nothing of the project. That makes it ready before the audit is, and lets it start where
a user has a module of their own named `pipeline`.
"""

import gc
import hashlib
import io
import logging
import os
import pickle
import re
import sys
import traceback
import zlib
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from typing import Any

import weasyprint
from weasyprint.text.ffi import pango
from weasyprint.urls import FatalURLFetchingError, URLFetcher

_FETCHER = URLFetcher(allowed_protocols={"data"}, fail_on_errors=True)


class Press(logging.Handler):
    """It listens to WeasyPrint's log, which alone tells of a character that no font has."""

    def __init__(self) -> None:
        super().__init__()
        self._document: Any = None
        self._variant = ""
        self._missing: set[str] = set()
        logging.getLogger("weasyprint").addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if ".notdef" in message:
            self._missing |= {chr(int(code, 16)) for code in re.findall(r"U\+(\w+)", message)}

    def lay_out(self, page: str, variant: str) -> list[set[str]]:
        self._variant, self._missing = variant, set()
        source = weasyprint.HTML(string=page, url_fetcher=_FETCHER)
        self._document = source.render(pdf_variant=variant)
        return [set(sheet.anchors) for sheet in self._document.pages]

    def write(self, **options: Any) -> tuple[bytes, set[str]]:
        document, self._document = self._document, None
        return document.write_pdf(pdf_variant=self._variant, **options), self._missing

    def write_with_record(
        self, name: str, content: bytes, created: datetime, generator: str, keyword: str
    ) -> tuple[bytes, set[str]]:
        # Beside WeasyPrint, which names itself, these decide how each page is written.
        libraries = [f"Pango {pango.pango_version()}", f"pydyf {version('pydyf')}"]
        self._document.metadata.generator = generator
        self._document.metadata.keywords = [keyword, *libraries]
        attachment = weasyprint.Attachment(
            file_obj=io.BytesIO(content),
            name=name,
            description="The counts and results behind this report",
            created=created,
            modified=created,
            relationship="Source",
        )
        # Embedded fonts are stamped with the time, unless this fixes it.
        os.environ["SOURCE_DATE_EPOCH"] = str(int(created.timestamp()))
        identifier = hashlib.sha256(content).hexdigest()[:32].encode()
        return self.write(
            attachments=[attachment], pdf_identifier=identifier, finisher=_pack_record
        )


def _pack_record(_: object, pdf: Any) -> None:
    """The writer would compress it twice at the highest level, which outlasts the layout."""
    for part in pdf.objects:
        if getattr(part, "extra", {}).get("Type") == "/EmbeddedFile":
            part.stream = [zlib.compress(b"\n".join(part.stream), 4)]
            part.compress = False
            part.extra["Filter"] = "/FlateDecode"


def _answer(press: Press, method: str, arguments: tuple[Any, ...]) -> tuple[str, Any]:
    try:
        return "done", getattr(press, method)(*arguments)
    except FatalURLFetchingError as error:
        return "not fetched", str(error)
    except Exception:
        return "failed", traceback.format_exc()


def serve() -> None:
    # A layout makes millions of objects, which the collector would scan again and again.
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)
    press = Press()
    # A first PDF loads the fonts, and the modules that WeasyPrint imports late.
    press.lay_out("<html lang=en><title>Ready</title>Ready", "pdf/ua-1")
    press.write()
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(_answer(press, *pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
