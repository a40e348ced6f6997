"""Read a file, compressed or not, as text."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from faircode.toolkit.basics import InputError, listing

_SAMPLE_BYTES = 16_000_000
_UNICODE = ["utf-8", "utf-16", "utf-32"]


def _only_member(file: Path) -> IO[bytes]:
    with zipfile.ZipFile(file) as archive:
        files = [member.filename for member in archive.infolist() if not member.is_dir()]
        names = [name for name in files if not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise InputError(f"{file.name} holds {listing(names) or 'nothing'}. Unpack one file.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise InputError(f"{file.name} cannot be opened. Unpack it first.") from error


UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".gzip": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def _unpacked(file: Path) -> IO[bytes]:
    unpack = UNPACKERS.get(file.suffix.lower())
    return unpack(file) if unpack else file.open("rb")


def encoding_of(file: Path) -> str:
    """UTF-8, UTF-16, UTF-32 or Windows-1252, going by the start of the file."""
    import chardet  # slow to import, and needed only for text

    with _unpacked(file) as stream:
        start = stream.read(_SAMPLE_BYTES)
    # Read as Windows-1252, a UTF-8 file with one wrong byte would be garbled without an error.
    has_utf8_letters = not start.decode(errors="ignore").isascii()
    allowed = _UNICODE if has_utf8_letters else [*_UNICODE, "cp1252"]
    found = chardet.detect(
        start, max_bytes=_SAMPLE_BYTES, include_encodings=allowed, no_match_encoding=None
    )
    return (found["encoding"] or "utf-8").lower()


@contextmanager
def open_text(file: Path, encoding: str) -> Iterator[IO[str]]:
    """Line endings stay as they are. A character that does not fit is refused by its row."""
    try:
        with io.TextIOWrapper(_unpacked(file), encoding, newline="") as text:
            yield text
    except UnicodeDecodeError as error:
        raise InputError(
            f"{file.name}, row {_undecodable_row(file, encoding):,}, has a character that is "
            f"not {encoding}. Type it again and save the file as UTF-8. If the whole file has "
            "another encoding, name that in data.encoding."
        ) from error


def read_lines(file: Path, encoding: str) -> Iterator[str]:
    """Without a byte-order mark."""
    with open_text(file, encoding) as text:
        if first := text.readline():
            yield first.removeprefix("\ufeff")
        yield from text


def _undecodable_row(file: Path, encoding: str) -> int:
    """The first line that changes if what cannot be decoded is replaced, and not dropped."""
    with (
        io.TextIOWrapper(_unpacked(file), encoding, "replace") as replaced,
        io.TextIOWrapper(_unpacked(file), encoding, "ignore") as dropped,
    ):
        lines = enumerate(replaced, 1)
        return next((row for row, line in lines if line != dropped.readline()), 1)
