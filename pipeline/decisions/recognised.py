"""Keep the rows that a model was fitted on out of its audit, or say that they are in it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from faircode.counting.coded import code_rows
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.values import Codes
from pipeline.config.schema import Config
from pipeline.decisions import held_out
from pipeline.decisions.model import LoadedModel
from pipeline.portable.scoring import Hasher
from pipeline.sources.model_inputs import columns_of, input_reader
from pipeline.sources.table import Table
from pipeline.training.memory import Hashes, TrainingNote, fitted_rows_among, unfitted_rows
from pipeline.training.sample import split

# A table this many times the fitted one, and over this many rows, is not searched for it.
_MOST_TIMES, _MOST_ROWS = 20, 5_000_000


@dataclass(frozen=True)
class Recognised:
    """`removed` rows were fitted on, and are gone from the table; about `remaining` are not."""

    table: Table
    removed: int = 0
    remaining: int = 0


def recognise(
    table: Table, spec: AuditSpec, config: Config, model: LoadedModel, sha256: str | None
) -> Recognised:
    notes = [model.note] if model.note else []
    while notes and notes[0].earlier:
        notes.insert(0, notes[0].earlier)
    found = Recognised(table)
    for note in notes:
        table, rows = found.table, found.table.row_count()
        others = None if spec.count else _by_split(table, spec, note)
        hashes = _hashes(table, config, model, note) if others is None else None
        if hashes is not None and not spec.count and note.rows <= rows <= _MOST_TIMES * note.rows:
            table = table.in_memory()
            others = unfitted_rows(note, hashes, code_rows(table.frame, spec))
        if others is not None:
            table = table.in_memory(others)
            found = replace(found, table=table, removed=found.removed + rows - len(others))
            hashes = None if hashes is None else hashes[others]
        elif sha256 and sha256 == note.data_sha256 and not found.remaining:
            raise InputError(
                "The model was trained on this file with another data.keep, data.person or label, "
                "so its held-out rows cannot be found. Use the settings that trained it, or other "
                "data."
            )
        if hashes is not None and note.marks:
            found = replace(
                found, remaining=max(found.remaining, fitted_rows_among(note.marks, hashes))
            )
    return found


def _by_split(table: Table, spec: AuditSpec, note: TrainingNote) -> Codes | None:
    """Where labels and people stand in the same order, the split can be made again."""
    if not spec.label or table.row_count() != note.rows:
        return None
    everyone = held_out.read_sample(table, spec, pd.DataFrame(index=range(note.rows)))
    if everyone.split_fingerprint() != note.split_fingerprint:
        return None
    _, test = split(everyone, note.test_size, note.seed, stratify=note.stratify)
    return test.features.index.to_numpy()


def _hashes(table: Table, config: Config, model: LoadedModel, note: TrainingNote) -> Hashes | None:
    if not note.marks or table.row_count() > max(_MOST_ROWS, _MOST_TIMES * note.rows):
        return None
    table, reader = input_reader(table, {n: model.inputs[n] for n in note.marks.inputs}, config)
    schema = pa.schema({"hash": pa.int64()})
    hashed = table.engine.extend(columns_of(table, reader), Hasher(reader), schema, kept=[])
    return np.asarray(table.engine.collect(hashed)["hash"]).view(np.uint64)
