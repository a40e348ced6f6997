"""From a file's bytes, compressed or not, to its lines."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from bs4 import UnicodeDammit

from faircode.errors import InputError, listing

_SAMPLE_BYTES = 16_000_000
_ENCODINGS = ("utf-16le", "utf-16be", "utf-32le", "utf-32be", "windows-1252")  # besides UTF-8


def _only_member(file: Path) -> IO[bytes]:
    with zipfile.ZipFile(file) as archive:
        names = [n for n in archive.namelist() if not n.startswith("__MACOSX") and n[-1] != "/"]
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


def _open(file: Path) -> IO[bytes]:
    unpack = UNPACKERS.get(file.suffix.lower())
    return unpack(file) if unpack else file.open("rb")


def encoding_of(file: Path) -> str:
    with _open(file) as stream:
        start = stream.read(_SAMPLE_BYTES) + stream.readline(_SAMPLE_BYTES)
    whole_characters = start.removesuffix(b"\n") if len(start) % 2 else start
    # Any bytes pass for Windows-1252, so it is no candidate for a file with UTF-8 letters in it.
    excluded = [] if start.decode(errors="ignore").isascii() else ["windows-1252"]
    found = UnicodeDammit(
        whole_characters, user_encodings=["utf-8", "windows-1252"], exclude_encodings=excluded
    )
    return str(found.original_encoding) if found.original_encoding in _ENCODINGS else "utf-8"


def read_lines(file: Path, encoding: str) -> Iterator[str]:
    return chain.from_iterable(map(lines_of, read_blocks(file, encoding)))


def lines_of(block: str) -> Iterator[str]:
    return io.StringIO(block, newline="")


def read_blocks(file: Path, encoding: str, size: int = 8192, skip: int = 0) -> Iterator[str]:
    """Whole lines, about `size` characters at a time, past the first `skip` lines."""
    with io.TextIOWrapper(_open(file), encoding, newline="") as text:
        try:
            start = "".join(islice(iter(text.readline, ""), skip, skip + 1)).removeprefix("\ufeff")
            while block := "".join((start, text.read(size), text.readline())):
                yield block
                start = ""
        except UnicodeDecodeError as error:
            raise InputError(
                f"{file.name}, row {_undecodable_row(file, encoding):,}, has a character that is "
                f"not {encoding}. Type it again and save the file as UTF-8. If the whole file has "
                "another encoding, name that in data.encoding."
            ) from error


def _undecodable_row(file: Path, encoding: str) -> int:
    row = 1
    with io.TextIOWrapper(_open(file), encoding) as text:
        try:
            for _ in text:
                row += 1
        except UnicodeDecodeError as error:  # it holds the block that was being decoded
            before = error.object[: error.start].decode(encoding, "ignore")
            row += io.StringIO(before, newline=None).read().count("\n")
    return row
