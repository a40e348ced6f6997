"""Opening an audit again."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Self, TypeVar, cast

from faircode.comparing.comparable import check_comparable, differing_settings
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.values import value_key
from pipeline.record.decision_bits import DECISIONS_FILE
from pipeline.record.migration import parse_record
from pipeline.record.monitoring import AnyRecord
from pipeline.record.schema import RECORD_FILE, Record
from pipeline.sources.source import expanded

Kind = TypeVar("Kind", bound=AnyRecord, covariant=True)


@dataclass(frozen=True)
class Stored(Generic[Kind]):
    record: Kind
    content: bytes
    decisions: bytes | None = None
    read_from: tuple[Path, ...] = ()

    def of_version(self, registered: tuple[str, str] | None) -> Self:
        if registered is None:
            return self
        facts = self.record.provenance
        model = facts.model.model_copy(update={"registered": registered})
        record = self.record.model_copy(
            update={"provenance": facts.model_copy(update={"model": model})}
        )
        return replace(self, record=cast("Kind", record), content=record.to_json())


def record_in(file: Path) -> bytes:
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
    path = expanded(reference)
    path = path / RECORD_FILE if path.is_dir() else path
    read_from: tuple[Path, ...] = ()
    if path.is_file():
        bits, read_from = path.with_name(DECISIONS_FILE), (path,)
        found = [
            {
                RECORD_FILE: record_in(path),
                DECISIONS_FILE: bits.read_bytes() if bits.is_file() else b"",
            }
        ]
    elif re.fullmatch(r"[0-9a-f]{32}|(runs|models):/.+", reference):
        from pipeline.tracking.audits import stored_files

        found = stored_files(reference, [RECORD_FILE, DECISIONS_FILE])
    else:
        raise InputError(
            f"{reference} is neither a folder that holds {RECORD_FILE}, a run id, nor a "
            "registered version such as models:/name/3."
        )
    return [
        Stored(
            parse(f[RECORD_FILE], reference),
            f[RECORD_FILE],
            f.get(DECISIONS_FILE),
            read_from,
        )
        for f in found
    ]


def open_fullest(reference: str, like: AuditSpec | None = None) -> Stored[Record]:
    """The audit with the most rows times attributes; with `like`, among those comparable to it."""

    def fullness(stored: Stored[Record]) -> tuple[bool, int, str]:
        record = stored.record
        own, wanted = (
            {value_key(a.name) for a in s.attributes} for s in (record.spec, like or record.spec)
        )
        size = len(own & wanted) * record.counts.overall.rows
        return not (like and differing_settings(record.spec, like)), size, record.provenance.created

    found = max(open_audits(reference), key=fullness)
    check_comparable(found.record.spec, like or found.record.spec)
    return found
