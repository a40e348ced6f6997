"""Keep the rows that a model was fitted on out of its audit, or say that they are in it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from faircode.counting.coded import code_rows
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.tasks import task_of
from faircode.values import Codes
from pipeline.config.schema import Config
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.portable.scoring import Hasher
from pipeline.sources.model_inputs import columns_of, input_reader
from pipeline.sources.table import Table
from pipeline.training.sample import Sample, split
from pipeline.training.training_note import Hashes, TrainingNote, fitted_rows_among, unfitted_rows

# A table this many times the fitted one, and over this many rows, is not searched for it.
_MOST_TIMES, _MOST_ROWS = 20, 5_000_000
_SORTED_RUNS = 50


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
        same_file = sha256 is not None and sha256 == note.data_sha256
        hashes, others = _hashes(table, config, model, note), None
        if not spec.count and note.rows <= rows <= _MOST_TIMES * note.rows:
            table = table.in_memory()
            others = _held_out(table, spec, note, hashes, same_file=same_file)
        if others is not None:
            table = table.in_memory(others)
            found = replace(found, table=table, removed=found.removed + rows - len(others))
            hashes = None if hashes is None else hashes[others]
        elif same_file and not found.remaining:
            raise InputError(
                "The model was trained on this file with another data.keep, data.person or label, "
                "so its held-out rows cannot be found. Use the settings that trained it, or other "
                "data."
            )
        if hashes is not None and note.marks:
            estimate = fitted_rows_among(note.marks, hashes)
        else:  # a model without marks can go only by the size of its table
            estimate = rows * (others is None and rows == note.rows)
        found = replace(found, remaining=max(found.remaining, estimate))
    return found


def _held_out(
    table: Table, spec: AuditSpec, note: TrainingNote, hashes: Hashes | None, *, same_file: bool
) -> Codes | None:
    """All but the fitted rows, if the table holds the one that the model was fitted on."""
    coded = code_rows(table.frame, spec.unexplained(), task_of(spec).rows)
    everyone = Sample(coded, pd.DataFrame(index=range(len(coded.labels))))
    others = None if hashes is None else unfitted_rows(note, hashes, coded)
    if everyone.split_fingerprint() != note.split_fingerprint:
        return others
    # Making the split again also tells apart rows with equal inputs. But tables that are sorted
    # by label have one fingerprint whatever their rows, so it needs more to go on.
    test = split(everyone, note.test_size, note.seed, stratify=note.stratify)[1].features.index
    if hashes is None:
        trusted = same_file or int(np.count_nonzero(np.diff(coded.labels))) > _SORTED_RUNS
    else:
        trusted = others is not None and hashes[others].sum() == hashes[test].sum()
    return test.to_numpy() if trusted else others


def _hashes(table: Table, config: Config, model: LoadedModel, note: TrainingNote) -> Hashes | None:
    if not note.marks or table.row_count() > max(_MOST_ROWS, _MOST_TIMES * note.rows):
        return None
    table, reader = input_reader(table, {n: model.inputs[n] for n in note.marks.inputs}, config)
    schema = pa.schema({"hash": pa.int64()})
    hashed = table.engine.extend(columns_of(table, reader), Hasher(reader), schema, kept=[])
    return np.asarray(table.engine.collect(hashed)["hash"]).view(np.uint64)
