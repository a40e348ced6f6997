"""Read JSON: one object on each line, or one array of objects."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from faircode.toolkit.basics import InputError
from pipeline.config.sections import Data
from pipeline.sources.columns import Wanted
from pipeline.sources.files.sheet import Sheet, in_batches
from pipeline.support.text import read_lines


def is_array(file: Path, encoding: str) -> bool:
    filled = (line.lstrip() for line in read_lines(file, encoding) if line.strip())
    return next(filled, "").startswith("[")


def read_json(file: Path, encoding: str, data: Data, wanted: Wanted) -> Sheet:
    array = None
    if is_array(file, encoding):
        array = _parsed("".join(read_lines(file, encoding)), file.name)

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        if array is not None:
            for number, entry in enumerate(array, 1):
                yield number, _checked(entry, f"{file.name}, entry {number},", wanted)
            return
        for number, line in enumerate(read_lines(file, encoding), 1):
            if line.strip():
                where = f"{file.name}, line {number},"
                yield number, _checked(_parsed(line, where), where, wanted)

    # Any record may bring a new key, so the header takes a pass of its own.
    header = list(dict.fromkeys(key for _, record in records() for key in record))
    rows = ((number, [record.get(key) for key in header]) for number, record in records())
    return Sheet(header, partial(in_batches, rows, decimal=data.decimal))


def _parsed(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{where} is not JSON ({error}). Write one {{...}} for each row, on a line of its own "
            "or in one [...]."
        ) from error


def _checked(record: Any, where: str, wanted: Wanted) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError(f"{where} is not an object. Write one {{...}} for each row.")
    for key, value in record.items():
        if isinstance(value, list | dict) and wanted.header_fit([key]):
            raise InputError(
                f"{where} holds several values under {key!r}. Write one object for each row, as "
                "pandas' to_json does with orient='records'."
            )
    return record
