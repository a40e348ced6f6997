"""What is kept so that the next version can be compared row by row: one sealed bit a row.

The bits are a model's decisions, so they are encrypted. The key is a digest of the audited labels
and groups, in their order: only someone who holds the same rows can open them.
"""

import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from faircode.toolkit.basics import Codes, Column
from faircode.toolkit.rows import CodedRows
from pipeline.record.migration.format_1 import are_bare_decisions
from pipeline.record.schema import Pairing

DECISIONS_FILE = "decisions.bits"
# Where the order of labels and groups compresses to fewer bytes than this, it could be guessed.
_GUESSABLE_BYTES = 48
_MOST_RUNS = 100_000  # that are looked at to see whether a table is sorted
_COMPRESSED_RUNS = 2000


def is_sealed(bits: bytes, rows: int) -> bool:
    """Only sealed bits may be published."""
    return not are_bare_decisions(bits, rows)


@dataclass(frozen=True)
class RowKey:
    """Two digests of the audited rows: one to publish, and one that never leaves the process."""

    fingerprint: str
    cipher: AESSIV

    def seal(self, decisions: Codes) -> tuple[Pairing, bytes]:
        sealed = self.cipher.encrypt(np.packbits(decisions.astype(np.uint8)).tobytes(), None)
        return Pairing(rows=self.fingerprint, decisions=hashlib.sha256(sealed).hexdigest()), sealed

    def open(self, bits: bytes | None, old: Pairing | None, rows: int) -> Codes | None:
        """The old decisions, if they are intact and were made on these rows."""
        if not (bits and old) or old.rows != self.fingerprint:
            return None
        if hashlib.sha256(bits).hexdigest() != old.decisions:
            return None
        try:
            bare = self.cipher.decrypt(bits, None) if is_sealed(bits, rows) else bits
        except InvalidTag:
            return None
        return np.unpackbits(np.frombuffer(bare, np.uint8), count=rows).view(np.int8)


def row_key(
    rows: CodedRows, data_sha256: str | None, data_secret: Callable[[], bytes | None]
) -> RowKey | None:
    """None where the rows could be guessed, and their file gives no secret to add to the key."""
    groupings = sorted(rows.groupings, key=lambda grouping: grouping.attribute.casefold())
    public, private = hashlib.sha256(), hashlib.blake2b()
    for part in _as_bytes(rows, groupings):
        public.update(part)
        private.update(part)

    runs = _runs([Column(rows.labels, rows.classes), *groupings])
    is_sorted = runs.count < 2 * len(np.unique(runs.kinds))
    if is_sorted or _could_be_guessed(runs.kinds):
        if not data_sha256:
            return None
        secret = data_secret()
        if not secret:
            return None
        private.update(secret)
        if is_sorted:
            # Tables sorted by label and group look alike whoever is in them, so only the very
            # same file counts as the same rows.
            public.update(data_sha256.encode())
    return RowKey(public.hexdigest(), AESSIV(private.digest()))


def _as_bytes(rows: CodedRows, groupings: Sequence[Column]) -> Iterator[bytes]:
    """All that is known of the rows but their decisions. Stored fingerprints rest on this form."""
    yield rows.labels.astype(np.int8).tobytes()
    for grouping in groupings:
        yield repr([name.casefold() for name in grouping.names]).encode()
        yield grouping.codes.astype("<i2").tobytes()
    for numbers in (rows.weight, rows.person):
        if numbers is not None:
            yield numbers.astype("<f8").tobytes()


@dataclass(frozen=True)
class _Runs:
    """A run is a stretch of rows with the same label and groups, which are its kind."""

    count: int
    kinds: Codes  # of the first runs


def _runs(columns: Sequence[Column]) -> _Runs:
    starts_a_run = np.zeros(len(columns[0].codes), dtype=bool)
    starts_a_run[:1] = True
    for column in columns:
        starts_a_run[1:] |= column.codes[1:] != column.codes[:-1]
    first_rows = np.flatnonzero(starts_a_run)[:_MOST_RUNS]
    kinds = np.zeros_like(first_rows)
    for column in columns:
        kinds = kinds * (len(column.names) + 1) + column.codes[first_rows] + 1
    return _Runs(int(np.count_nonzero(starts_a_run)), kinds)


def _could_be_guessed(kinds: Codes) -> bool:
    compressed = zlib.compress(kinds[:_COMPRESSED_RUNS].astype(np.uint8).tobytes())
    return len(compressed) < _GUESSABLE_BYTES
