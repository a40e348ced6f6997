"""The note that a model fitted here carries, so that a later audit can leave out its fitted rows.

No row can be told from the note. It holds only sums over the rows' hashes, and a bit for each row.
Logged models store it, so its fields keep their names.
"""

import base64
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from faircode.toolkit.basics import Codes, value_key
from faircode.toolkit.requests import TaskName
from faircode.toolkit.rows import CodedRows
from pipeline.portable.hashes import Hashes

NOTE_FILE = "training_note.json"
_ROWS_A_COUNTER = 4
_MOST_COUNTERS = 16_384
_MOST_REPEATS = 3  # a hash that a table holds more often is a common row, and tells nothing
_CLEAR_EXCESS = 4.5  # standard errors
_LEAST_HASHES = 20  # with fewer different ones, another table could have the same digest by chance


class Marks(BaseModel):
    """Sums over the hashes of the rows' `inputs`.

    `digest` and `held_out` find the whole table again. The first adds up all hashes, and the second
    has a bit for each row, in the order of the hashes.

    The others estimate how many of its rows another table holds. Each fitted row that is unlike any
    other adds 1 or -1 to one of the `counters`, as its hash says. `chance` is the share of the
    `chance_rows` held-out rows that were equal to such a row.
    """

    inputs: list[str]
    digest: Annotated[int, Field(ge=0, lt=2**64)]
    held_out: str
    counters: list[int]
    chance: float
    chance_rows: int


class TrainingNote(BaseModel):
    # The table, and how it was split.
    data_sha256: str | None
    rows: int
    split_fingerprint: str
    test_size: float
    seed: int
    stratify: bool
    # The label's positive values.
    positive: list[str]
    task: TaskName = "binary"
    # For a mitigated model, the note of the model that it was made from.
    earlier: "TrainingNote | None" = None
    marks: Marks | None = None
    # By input, the share of rows with a value that was too rare for the encoder to keep.
    unseen: dict[str, float] = {}
    # The settings of a mitigated model, unless an earlier release made it.
    mitigation: dict[str, Any] | None = None


def make_marks(inputs: list[str], hashes: Hashes, rows: CodedRows, held_out: Any) -> Marks:
    """`held_out` has the positions of the rows that were not fitted on."""
    is_held_out = np.isin(np.arange(len(hashes)), held_out)
    bits = np.packbits(is_held_out[_order(hashes, rows)])
    fitted, repeats = np.unique(hashes[~is_held_out], return_counts=True)
    unique = fitted[repeats == 1]
    size = int(np.clip(len(unique) // _ROWS_A_COUNTER, 1, _MOST_COUNTERS))
    places, signs = _places_and_signs(unique, size)
    return Marks(
        inputs=inputs,
        digest=int(hashes.sum()),
        held_out=base64.b64encode(bits.tobytes()).decode(),
        counters=np.bincount(places, signs, size).astype(int).tolist(),
        chance=float(np.isin(hashes[is_held_out], unique).mean()),
        chance_rows=int(is_held_out.sum()),
    )


def unfitted_rows(note: TrainingNote, hashes: Hashes, rows: CodedRows) -> Codes | None:
    """The positions of all but the fitted rows.

    None unless the fitted table lies within this one as a block. Its rows may be in any order.
    """
    if not note.marks:
        return None
    block = _block_with_digest(hashes, note.rows, note.marks.digest)
    if block is None:
        return None
    bits = np.unpackbits(np.frombuffer(base64.b64decode(note.marks.held_out), np.uint8))
    order = _order(hashes, rows)
    block_in_order = order[np.isin(order, block)]
    fitted = block_in_order[bits[: note.rows] == 0]
    return np.setdiff1d(np.arange(len(hashes)), fitted)


def _block_with_digest(hashes: Hashes, length: int, digest: int) -> Codes | None:
    """The positions of the first run of this many rows whose hashes add up to the digest."""
    if len(hashes) < length:
        return None
    running = np.append(np.uint64(0), hashes.cumsum())
    starts = np.flatnonzero(running[length:] - running[:-length] == np.uint64(digest))
    if not len(starts):
        return None
    block = np.arange(starts[0], starts[0] + length)
    if len(hashes) > length and len(np.unique(hashes[block])) < _LEAST_HASHES:
        return None
    return block


def fitted_rows_among(marks: Marks, hashes: Hashes) -> int:
    """An estimate of how many were fitted on; 0 unless it is clearly more than chance gives."""
    different, repeats = np.unique(hashes, return_counts=True)
    is_rare = repeats <= _MOST_REPEATS
    repeats = repeats[is_rare]
    places, signs = _places_and_signs(different[is_rare], len(marks.counters))
    counters = np.array(marks.counters)
    # A fitted row meets its own sign in its counter, and adds 1 on average. Any other row adds 0.
    matches = float((signs * repeats * counters[places]).sum())
    by_chance = marks.chance * len(hashes)
    variance_of_matches = float((repeats**2).sum() * np.mean(counters**2))
    variance_of_chance = by_chance * (1 + len(hashes) / marks.chance_rows)
    excess = matches - by_chance
    if excess > _CLEAR_EXCESS * np.sqrt(variance_of_matches + variance_of_chance):
        return min(round(excess), len(hashes))
    return 0


def _order(hashes: Hashes, rows: CodedRows) -> Codes:
    """One order for a table however it is sorted, down to rows that an audit cannot tell apart."""
    keys: list[Any] = [numbers for numbers in (rows.outcomes, rows.weight) if numbers is not None]
    for grouping in sorted(rows.groupings, key=lambda grouping: value_key(grouping.attribute)):
        # A blank has the code -1, which picks the last entry.
        names = np.array([*map(value_key, grouping.names), ""], object)
        keys.append(pd.util.hash_array(names)[grouping.codes])
    # lexsort sorts by the last key first.
    return np.lexsort((*keys, rows.labels, hashes))


def _places_and_signs(hashes: Hashes, counters: int) -> tuple[Codes, Codes]:
    """A hash's last bit gives its sign, and the other bits its counter."""
    places = (hashes >> np.uint64(1)) % np.uint64(counters)
    signs = (hashes & np.uint64(1)).astype(np.int64) * 2 - 1
    return places.astype(np.int64), signs
