"""What readers of text files and workbooks yield: batches of text cells, with no type guessed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from faircode.values import Codes, spelling

CHUNK_ROWS = 50_000


@dataclass(frozen=True)
class Batch:
    """Row numbers as an editor shows them, and one array a column.

    `verbatim` is set where pandas would see other cells, as it keeps spaces and quotes after a
    separator.
    """

    numbers: Codes
    cells: list[pa.Array]
    verbatim: list[pa.Array] | None = None


@dataclass(frozen=True)
class Sheet:
    """`times` are the positions of columns that the format itself marks as dates."""

    header: list[str]
    batches: Iterator[Batch]
    separator: str = ","
    times: Collection[int] = ()


def as_columns(rows: Sequence[Sequence[Any]], decimal: str | None = None) -> list[pa.Array]:
    def text(value: Any) -> str | None:
        if isinstance(value, float):  # written with the mark by which the text cells will be read
            return spelling(value).replace(".", decimal or ".")
        return value if isinstance(value, str | None) else spelling(value)

    return [pa.array(map(text, column), pa.string()) for column in zip(*rows, strict=True)]


def in_batches(rows: Iterator[tuple[int, Sequence[Any]]], decimal: str | None) -> Iterator[Batch]:
    while batch := list(islice(rows, CHUNK_ROWS)):
        numbers, cells = zip(*batch, strict=True)
        yield Batch(np.array(numbers), as_columns(cells, decimal))
