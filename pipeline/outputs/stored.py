"""Open a stored audit again, from a folder, a file, an MLflow run or a registered version."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from faircode.toolkit.auditing import check_comparable, differing_settings
from faircode.toolkit.basics import InputError, value_key
from faircode.toolkit.requests import AuditSpec
from pipeline.record.decision_bits import DECISIONS_FILE
from pipeline.record.migration import parse_record
from pipeline.record.monitoring import AnyRecord
from pipeline.record.schema import RECORD_FILE, Record
from pipeline.sources.source import expanded

log = logging.getLogger(__name__)
Kind = TypeVar("Kind", bound=AnyRecord, covariant=True)
_IN_MLFLOW = re.compile(r"[0-9a-f]{32}|(runs|models):/.+")


@dataclass(frozen=True)
class Stored(Generic[Kind]):
    """A record with its JSON text, its sealed decisions, and the local files that it came from."""

    record: Kind
    content: bytes
    decisions: bytes | None = None
    read_from: tuple[Path, ...] = ()


def record_in(file: Path) -> bytes:
    """The JSON text of a record, which a PDF carries as an attachment."""
    if file.suffix.lower() != ".pdf":
        return file.read_bytes()
    from pipeline.report.embedded import read_report

    return read_report(file)[0]


def open_audits(reference: str) -> list[Stored[Record]]:
    return open_records(reference, parse_record)


def open_records(reference: str, parse: Callable[[bytes, str], Kind]) -> list[Stored[Kind]]:
    """From an output folder, its audit.json or report.pdf, a run id, or a registered version.

    Only a version can have several. The worst comes first.
    """
    log.debug("Opening %s", reference)
    path = expanded(reference)
    if path.is_dir():
        path = path / RECORD_FILE
    if path.is_file():
        content = record_in(path)
        decisions_file = path.with_name(DECISIONS_FILE)
        decisions = decisions_file.read_bytes() if decisions_file.is_file() else None
        return [Stored(parse(content, reference), content, decisions, (path,))]
    if not _IN_MLFLOW.fullmatch(reference):
        raise InputError(
            f"{reference} is neither a folder that holds {RECORD_FILE}, a run id, nor a "
            "registered version such as models:/name/3."
        )
    from pipeline.tracking.audits import stored_files

    return [
        Stored(parse(files[RECORD_FILE], reference), files[RECORD_FILE], files.get(DECISIONS_FILE))
        for files in stored_files(reference, [RECORD_FILE, DECISIONS_FILE])
    ]


def open_fullest(reference: str, like: AuditSpec | None = None) -> Stored[Record]:
    return fullest(open_audits(reference), like)


def fullest(audits: Sequence[Stored[Record]], like: AuditSpec | None = None) -> Stored[Record]:
    """The audit with the most rows times attributes, and of equals the latest.

    With `like`, the audit must be comparable to that spec, and only shared attributes count.
    """
    found = max(audits, key=lambda audit: _fullness(audit.record, like))
    if like:
        check_comparable(found.record.spec, like)
    return found


def _fullness(record: Record, like: AuditSpec | None) -> tuple[bool, int, str]:
    attributes = _attribute_keys(record.spec)
    is_comparable = True
    if like:
        attributes &= _attribute_keys(like)
        is_comparable = not differing_settings(record.spec, like)
    return is_comparable, len(attributes) * record.counts.overall.rows, record.provenance.created


def _attribute_keys(spec: AuditSpec) -> set[str]:
    return {value_key(attribute.name) for attribute in spec.attributes}
