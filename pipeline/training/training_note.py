"""What a model fitted here keeps to recognise its rows, from which no row can be told."""

import base64
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from faircode.counting.coded import Coded
from faircode.spec import TaskName
from faircode.values import Codes, value_key

NOTE_FILE = "training_note.json"
Hashes = NDArray[np.uint64]
_ROWS_A_COUNTER = 4
_MOST_COUNTERS = 16_384
_RARE = 3
_CLEAR = 4.5  # standard errors
_LEAST_PATTERNS = 20  # with fewer, another table could have the same digest by chance


class Marks(BaseModel):
    """Sums over the hashes of the rows' `inputs`.

    `digest` adds up all of them. `held_out` has a bit for each row in the order of the hashes.
    Each of `counters` adds a sign for a few of the fitted rows that are unlike any other;
    `chance` is how often a held-out row was like one of those.
    """

    inputs: list[str]
    digest: Annotated[int, Field(ge=0, lt=2**64)]
    held_out: str
    counters: list[int]
    chance: float
    chance_rows: int


class TrainingNote(BaseModel):
    """`unseen` has the share of fitted rows with a value too rare for the encoder to keep.

    `mitigation` has the settings of a mitigated model, unless an earlier release made it.
    """

    data_sha256: str | None
    rows: int
    split_fingerprint: str
    test_size: float
    seed: int
    stratify: bool
    positive: list[str]
    task: TaskName = "binary"
    earlier: "TrainingNote | None" = None  # where these rows were another model's held-out rows
    marks: Marks | None = None
    unseen: dict[str, float] = {}
    mitigation: dict[str, Any] | None = None


def _order(hashes: Hashes, rows: Coded) -> Codes:
    """One order for a table however it is sorted, down to rows that an audit cannot tell apart."""
    groups = (
        pd.util.hash_array(np.array([*map(value_key, g.names), ""], object))[g.codes]
        for g in sorted(rows.groupings, key=lambda g: value_key(g.attribute))
    )
    numbers = (own for own in (rows.outcomes, rows.weight) if own is not None)
    return np.lexsort((*numbers, *groups, rows.labels, hashes))


def _signed(hashes: Hashes, counters: int) -> tuple[Codes, Codes]:
    places = (hashes >> np.uint64(1)) % np.uint64(counters)
    return places.astype(np.int64), (hashes & np.uint64(1)).astype(np.int64) * 2 - 1


def make_marks(inputs: list[str], hashes: Hashes, rows: Coded, held_out: Any) -> Marks:
    is_held_out = np.isin(np.arange(len(hashes)), held_out)
    patterns, times = np.unique(hashes[~is_held_out], return_counts=True)
    single = patterns[times == 1]
    size = int(np.clip(len(single) // _ROWS_A_COUNTER, 1, _MOST_COUNTERS))
    return Marks(
        inputs=inputs,
        digest=int(hashes.sum()),
        held_out=base64.b64encode(
            np.packbits(is_held_out[_order(hashes, rows)]).tobytes()
        ).decode(),
        counters=np.bincount(*_signed(single, size), size).astype(int).tolist(),
        chance=float(np.isin(hashes[is_held_out], single).mean()),
        chance_rows=int(is_held_out.sum()),
    )


def unfitted_rows(note: TrainingNote, hashes: Hashes, rows: Coded) -> Codes | None:
    """If the fitted table lies in this one as a block, in any order: all but the fitted rows."""
    if not note.marks or len(hashes) < note.rows:
        return None
    sums = np.append(np.uint64(0), hashes.cumsum())
    starts = np.flatnonzero(sums[note.rows :] - sums[: -note.rows] == np.uint64(note.marks.digest))
    if not len(starts):
        return None
    block = np.arange(starts[0], starts[0] + note.rows)
    if len(hashes) > note.rows and len(np.unique(hashes[block])) < _LEAST_PATTERNS:
        return None
    bits = np.unpackbits(np.frombuffer(base64.b64decode(note.marks.held_out), np.uint8))
    order = _order(hashes, rows)
    fitted = order[np.isin(order, block)][bits[: note.rows] == 0]
    return np.setdiff1d(np.arange(len(hashes)), fitted)


def fitted_rows_among(marks: Marks, hashes: Hashes) -> int:
    """An estimate of how many were fitted on; 0 unless it is clearly more than chance gives."""
    patterns, times = np.unique(hashes, return_counts=True)
    patterns, times = patterns[times <= _RARE], times[times <= _RARE]
    places, signs = _signed(patterns, len(marks.counters))
    counters = np.array(marks.counters)
    matches = float((signs * times * counters[places]).sum())
    noise = float((times**2).sum() * np.mean(counters**2))
    doubt = marks.chance * len(hashes) * (1 + len(hashes) / marks.chance_rows)
    excess = matches - marks.chance * len(hashes)
    return min(round(excess), len(hashes)) if excess > _CLEAR * np.sqrt(noise + doubt) else 0
