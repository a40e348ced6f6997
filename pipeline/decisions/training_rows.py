"""Keep the rows that a model was fitted on out of its audit, or say that they are in it.

This works for models that were trained or mitigated here, which carry a `TrainingNote`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from faircode.toolkit.basics import Codes, InputError
from faircode.toolkit.requests import AuditSpec
from pipeline.config.schema import Config
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.portable.hashes import Hasher, Hashes
from pipeline.sources.model_inputs import columns_of, input_reader
from pipeline.sources.table import Table
from pipeline.training.sample import Sample, read_coded, split
from pipeline.training.training_note import TrainingNote, fitted_rows_among, unfitted_rows

# Fitted rows are not taken out of a table that is over this many times the fitted one.
_MOST_TIMES = 20
# If such a table also has more rows than this, they are not even counted.
_MOST_ROWS = 5_000_000
# A table whose label changes no more often than this is taken to be sorted by it.
_MOST_CHANGES_IF_SORTED = 50


@dataclass(frozen=True)
class Sifted:
    """`removed` fitted rows are gone from the table, and about `remaining` are still in it."""

    table: Table
    removed: int = 0
    remaining: int = 0


def without_training_rows(
    table: Table, spec: AuditSpec, config: Config, model: LoadedModel, sha256: str | None
) -> Sifted:
    """`sha256` is that of the table's file."""
    removed = 0
    remaining = 0
    for note in _notes_oldest_first(model):
        same_file = sha256 is not None and sha256 == note.data_sha256
        rows = table.row_count()
        hashes = _hashes(table, config, model, note)
        kept = None
        if not spec.count and note.rows <= rows <= _MOST_TIMES * note.rows:
            collected = table.in_memory()
            kept = _rows_to_keep(collected, spec, note, hashes, same_file=same_file)
            if kept is not None:
                table = collected.in_memory(kept)
                removed += rows - len(kept)
                hashes = None if hashes is None else hashes[kept]
        if kept is None and same_file and not remaining:
            raise InputError(
                "The model was trained on this file with another data.keep, data.person or label, "
                "so its held-out rows cannot be found. Use the settings that trained it, or other "
                "data."
            )
        if hashes is not None and note.marks:
            remaining = max(remaining, fitted_rows_among(note.marks, hashes))
        elif kept is None and rows == note.rows:
            # Without marks, only the table's size hints that it is the fitted one.
            remaining = max(remaining, rows)
    return Sifted(table, removed, remaining)


def _notes_oldest_first(model: LoadedModel) -> list[TrainingNote]:
    """A model that was trained and later mitigated has a note of each."""
    notes: list[TrainingNote] = []
    note = model.note
    while note:
        notes.insert(0, note)
        note = note.earlier
    return notes


def _rows_to_keep(
    table: Table, spec: AuditSpec, note: TrainingNote, hashes: Hashes | None, *, same_file: bool
) -> Codes | None:
    """The positions of all but the fitted rows. None if the fitted table is not within this one."""
    coded = read_coded(table.frame, spec.unexplained())
    everyone = Sample(coded, pd.DataFrame(index=range(len(coded.labels))))
    by_hashes = None if hashes is None else unfitted_rows(note, hashes, coded)
    if everyone.split_fingerprint() != note.split_fingerprint:
        return by_hashes
    # Making the split again is better, as it also tells apart rows with equal inputs. But tables
    # that are sorted by label share a fingerprint whatever their rows, so it needs more evidence.
    _, test = split(everyone, note.test_size, note.seed, stratify=note.stratify)
    by_split = test.features.index.to_numpy()
    if hashes is None:
        label_changes = int(np.count_nonzero(np.diff(coded.labels)))
        is_trusted = same_file or label_changes > _MOST_CHANGES_IF_SORTED
    else:
        is_trusted = by_hashes is not None and hashes[by_hashes].sum() == hashes[by_split].sum()
    return by_split if is_trusted else by_hashes


def _hashes(table: Table, config: Config, model: LoadedModel, note: TrainingNote) -> Hashes | None:
    """A hash of each row's inputs. None if the note has no marks, or the table is too large."""
    if not note.marks or table.row_count() > max(_MOST_ROWS, _MOST_TIMES * note.rows):
        return None
    inputs = {name: model.inputs[name] for name in note.marks.inputs}
    table, reader = input_reader(table, inputs, config)
    schema = pa.schema({"hash": pa.int64()})
    hashed = table.engine.extend(columns_of(table, reader), Hasher(reader), schema, kept=[])
    return np.asarray(table.engine.collect(hashed)["hash"]).view(np.uint64)
