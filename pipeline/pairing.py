"""What is kept so that the next version can be compared row by row: a hash and one bit a row."""

import hashlib

import numpy as np

import faircode
from pipeline.record import Pairing

DECISIONS_FILE = "decisions.bits"


def pack(rows: faircode.Coded, data_sha256: str | None) -> tuple[Pairing, bytes] | None:
    digest = hashlib.sha256(rows.labels.astype(np.int8).tobytes())
    kinds = rows.labels + 1
    for grouping in sorted(rows.groupings, key=lambda g: g.attribute.casefold()):
        digest.update(repr([name.casefold() for name in grouping.names]).encode())
        digest.update(grouping.codes.astype("<i2").tobytes())
        kinds = kinds * (len(grouping.names) + 1) + grouping.codes + 1
    for column in (rows.weight, rows.person):
        digest.update(b"" if column is None else column.astype("<f8").tobytes())
    # Tables sorted by label and group look alike whoever is in them, so they must be one file.
    starts = np.append(kinds[:1], kinds[1:][kinds[1:] != kinds[:-1]])
    if len(starts) < 2 * len(np.unique(starts[:100_000])):
        if data_sha256 is None:
            return None
        digest.update(data_sha256.encode())
    bits = np.packbits(rows.decisions.astype(np.uint8)).tobytes()
    return Pairing(rows=digest.hexdigest(), decisions=hashlib.sha256(bits).hexdigest()), bits


def unpack(
    bits: bytes | None, old: Pairing | None, new: Pairing | None, rows: int
) -> faircode.Codes | None:
    """The old decisions, if they are intact and were made on the new audit's rows."""
    if not (bits and old and new) or old.rows != new.rows:
        return None
    if hashlib.sha256(bits).hexdigest() != old.decisions:
        return None
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=rows).astype(np.int64)
