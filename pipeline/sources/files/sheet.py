"""What readers of text files and workbooks yield: batches of text cells, with no type guessed."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from faircode.values import Codes, spelling

# Cells are checked and tidied once for each different value.
TEXT = pa.dictionary(pa.int32(), pa.string())
_BATCH_ROWS, _BATCH_CELLS = 50_000, 2_000_000

Columns = dict[int, pa.DictionaryArray]  # by position in the file
Row = tuple[int, Sequence[Any], Sequence[Any] | None]  # its number, cells and verbatim cells


@dataclass(frozen=True)
class Batch:
    """Rows that are not empty, numbered as an editor shows them.

    `verbatim` is set where pandas would see other cells, as it keeps spaces and quotes after a
    separator.
    """

    numbers: Codes
    cells: Columns
    verbatim: Columns | None = None


@dataclass(frozen=True)
class Sheet:
    """`batches` reads the columns at some positions. The format marks those at `times` as dates."""

    header: list[str]
    batches: Callable[[Sequence[int]], Iterator[Batch]]
    separator: str = ","
    times: Collection[int] = ()


def in_batches(
    rows: Iterable[Row], places: Sequence[int], decimal: str | None = None
) -> Iterator[Batch]:
    def text(value: Any) -> str | None:
        if isinstance(value, float):  # written with the mark by which the text cells will be read
            return spelling(value).replace(".", decimal or ".")
        return value if isinstance(value, str | None) else spelling(value)

    def columns(picked: Sequence[Sequence[Any]]) -> Columns:
        arrays = (pa.array(map(text, cells), pa.string()) for cells in zip(*picked, strict=True))
        return {p: array.dictionary_encode() for p, array in zip(places, arrays, strict=True)}

    filled = (
        (number, [cells[p] for p in places], verbatim and [verbatim[p] for p in places])
        for number, cells, verbatim in rows
        if any((text(cell) or "").strip() for cell in cells)
    )
    while batch := list(islice(filled, min(_BATCH_ROWS, _BATCH_CELLS // len(places) + 1))):
        numbers, cells, verbatim = zip(*batch, strict=True)
        yield Batch(np.array(numbers), columns(cells), verbatim[0] and columns(verbatim))
