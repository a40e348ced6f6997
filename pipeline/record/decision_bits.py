"""What is kept so that the next version can be compared row by row: one sealed bit a row."""

import hashlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import ceil

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from faircode.counting.coded import CodedRows
from faircode.values import Codes, Column
from pipeline.record.schema import Pairing

DECISIONS_FILE = "decisions.bits"
# Where the order of labels and groups compresses to fewer bytes than this, it could be guessed.
_GUESSABLE_BYTES = 48


def is_sealed(bits: bytes, rows: int) -> bool:
    """Format 1 stored the bare bits."""
    return len(bits) > ceil(rows / 8)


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
    public, private = hashlib.sha256(), hashlib.blake2b()

    def feed(part: bytes) -> None:
        public.update(part)
        private.update(part)

    feed(rows.labels.astype(np.int8).tobytes())
    columns = [Column(rows.labels, rows.classes)]
    for grouping in sorted(rows.groupings, key=lambda g: g.attribute.casefold()):
        feed(repr([name.casefold() for name in grouping.names]).encode())
        feed(grouping.codes.astype("<i2").tobytes())
        columns.append(grouping)
    for numbers in (rows.weight, rows.person):
        feed(b"" if numbers is None else numbers.astype("<f8").tobytes())
    # Tables sorted by label and group look alike whoever is in them, so they must be one file.
    changes = reduce(np.logical_or, (c.codes[1:] != c.codes[:-1] for c in columns))
    first = np.append(0, np.flatnonzero(changes)[:99_999] + 1)
    starts = np.zeros_like(first)
    for column in columns:
        starts = starts * (len(column.names) + 1) + column.codes[first] + 1
    is_sorted = int(np.count_nonzero(changes)) + 1 < 2 * len(np.unique(starts))
    if is_sorted or len(zlib.compress(starts[:2000].astype(np.uint8).tobytes())) < _GUESSABLE_BYTES:
        if not (data_sha256 and (secret := data_secret())):
            return None
        private.update(secret)
        public.update(data_sha256.encode() * is_sorted)
    return RowKey(public.hexdigest(), AESSIV(private.digest()))
