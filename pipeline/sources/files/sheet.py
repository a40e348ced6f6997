"""What readers of text files and workbooks give: a header, and batches of cells as text.

No type is guessed. A column's *place* is its position in the file, counted from 0.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from faircode.toolkit.basics import Codes, spelling

# Cells are checked and tidied once for each different value.
TEXT = pa.dictionary(pa.int32(), pa.string())
_BATCH_ROWS, _BATCH_CELLS = 50_000, 2_000_000

Columns = dict[int, pa.DictionaryArray]  # by place
Row = tuple[int, Sequence[Any]]  # its number and its cells


@dataclass(frozen=True)
class Batch:
    """Rows that are not empty, numbered as an editor shows them.

    `verbatim` is set where pandas would see other cells, as it keeps spaces and quotes after a
    separator.
    """

    numbers: Codes
    cells: Columns
    verbatim: Columns | None = None

    def without(self, is_dropped: NDArray[np.bool_]) -> "Batch":
        def kept(columns: Columns) -> Columns:
            return {place: column.filter(~is_dropped) for place, column in columns.items()}

        verbatim = kept(self.verbatim) if self.verbatim else None
        return Batch(self.numbers[~is_dropped], kept(self.cells), verbatim)


@dataclass(frozen=True)
class Sheet:
    """`batches` reads the columns at some places. The format marks those at `times` as dates."""

    header: list[str]
    batches: Callable[[Sequence[int]], Iterator[Batch]]
    separator: str = ","
    times: Collection[int] = ()


def in_batches(rows: Iterable[Row], places: Sequence[int], decimal: str | None) -> Iterator[Batch]:
    """For formats whose cells have types. Numbers are written with the mark `decimal`."""

    def as_text(value: Any) -> str | None:
        if isinstance(value, float):
            return spelling(value).replace(".", decimal or ".")
        return value if isinstance(value, str | None) else spelling(value)

    def as_batch(held: Sequence[Row]) -> Batch:
        columns = {}
        for index, place in enumerate(places):
            texts = [as_text(cells[index]) for _, cells in held]
            columns[place] = pa.array(texts, pa.string()).dictionary_encode()
        return Batch(np.array([number for number, _ in held]), columns)

    size = min(_BATCH_ROWS, _BATCH_CELLS // len(places) + 1)
    held: list[Row] = []
    for number, cells in rows:
        if any((as_text(cell) or "").strip() for cell in cells):
            held.append((number, [cells[place] for place in places]))
        if len(held) == size:
            yield as_batch(held)
            held = []
    if held:
        yield as_batch(held)
