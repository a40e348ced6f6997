"""Work out, once for a table, how each batch of a model's inputs is to be read.

A model must get each column as pandas would read it from the whole file. A column's *witnesses*
are a few stand-in cells that make pandas choose that same type for any batch.
"""

import json
from collections.abc import Mapping
from dataclasses import replace

import narwhals as nw
import pandas as pd
import pyarrow as pa

from faircode.toolkit.basics import value_key
from faircode.toolkit.rows import Frame, is_number, parse_numbers, survey
from pipeline.config.schema import Config
from pipeline.portable.inputs import NUMERIC, TEXT, Input, Reader
from pipeline.sources.parquet import stored_categories
from pipeline.sources.table import Table


def input_reader(
    table: Table, kinds: Mapping[str, str | None], config: Config
) -> tuple[Table, Reader]:
    """`kinds` has each input's type in the signature. The table gains the columns to be read."""
    storage = table.storage
    located = [_located(table, name, kind) for name, kind in kinds.items()]
    reader = Reader(located, storage.has_nulls, storage.has_numbers)
    whole = table.whole or table  # pandas would read it all, and filter afterwards
    found = whole.engine.summarise(columns_of(whole, reader), reader.witnesses)
    inputs = []
    for index, source in enumerate(reader.inputs):
        witnesses = {witness for batch in found for witness in batch[index]}
        source = replace(source, witnesses=sorted(witnesses))
        if _needs_parsing(table, source):
            numbers = parse_numbers(
                table.cells(source.name), blank_words(table, source.name, config)
            )
            column = f"n{source.column}"
            table = table.with_columns(**{column: numbers})
            source = Input(source.name, column, source.kind)
        inputs.append(source)
    return table, replace(reader, inputs=inputs)


def columns_of(table: Table, reader: Reader) -> Frame:
    return table.frame.select(*dict.fromkeys(source.column for source in reader.inputs))


def read_inputs(table: Table, kinds: Mapping[str, str | None], config: Config) -> pd.DataFrame:
    """All rows at once."""
    if not kinds:
        return pd.DataFrame(index=range(table.row_count()))
    table, reader = input_reader(table, kinds, config)
    return reader(table.engine.collect(columns_of(table, reader)))


def blank_words(table: Table, name: str, config: Config) -> list[str]:
    """A group's `unknown` values, but no number among them: a served model would get that."""
    groups = (group for key, group in config.groups.items() if value_key(key) == value_key(name))
    return [word for group in groups for word in group.unknown if not is_number(word)]


def _located(table: Table, name: str, kind: str | None) -> Input:
    """Where an input stands in the table, and how its file stores it."""
    storage = table.storage
    spelt = table.spelt(name)
    schema = storage.schema
    # A partition's value is text in a folder's name.
    in_text = bool(storage.separator) or (schema is not None and spelt not in schema.names)
    source = Input(name, table.verbatim(name), kind, in_text, is_time=spelt in storage.times)
    if in_text or schema is None:
        return source
    field = schema.field(spelt)
    if field.type == pa.null():  # the files disagree on its type
        return source
    notes = schema.pandas_metadata
    metadata = {"pandas": json.dumps(notes | {"index_columns": []})} if notes else None
    is_categorical = pa.types.is_dictionary(field.type)
    categories = stored_categories(storage.files, spelt) if is_categorical else None
    return replace(source, stored=pa.schema([field], metadata), categories=categories)


def _needs_parsing(table: Table, source: Input) -> bool:
    """Numbers that pandas would leave as text, or misread, unless it were told how they look."""
    storage = table.storage
    is_text = table.dtype(source.name) == nw.String
    misread = TEXT in source.witnesses or (storage.decimal == "," and "0.5" in source.witnesses)
    if source.kind in NUMERIC:
        return is_text and (misread or not source.in_text)
    may_have_decimal_commas = storage.decimal == "," or storage.separator != ","
    if source.kind or not misread or not may_have_decimal_commas:
        return False
    found = survey(table.cells(source.name))
    return bool(found.marked) and not found.misfits[","]
