"""The rules for quotes in separated text.

A cell that opens with a quote must close with one, and doubles any quote inside. Arrow's parser
does not insist on that, and would let one stray quote swallow the rows after it. So the text is
held against these rules before it is parsed.
"""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

_OPENED = r'"[^"]*(?:""[^"]*)*'
_QUOTED = _OPENED + '"'
_NUMBER = re.compile(r"[-+]?[\d.,]+%?")


class Quoting:
    """The rules for one separator. Texts are UTF-8, and begin where a row begins."""

    def __init__(self, separator: str) -> None:
        self.separator = separator
        self._cell_end = rf"[{separator}\r\n]"
        unquoted = rf'[^" {separator}\r\n][^{separator}\r\n]*'
        cell = f" *(?:{_QUOTED}|{unquoted})?"
        self._earlier_cells = f"(?:{cell}[{separator}])*"
        self._row = rf"{self._earlier_cells}{cell}(?:\r\n|\r|\n)"

    def after_whole_rows(self, text: bytes) -> bytes:
        """What is left from the first row that is unfinished, or that breaks the rules."""
        if b'"' not in text:
            return b""
        return _replaced(text, f"^(?:{self._row})*", "")

    def is_unfinished(self, row: bytes) -> bool:
        """Whether the row keeps to the rules so far, and stops inside a quoted cell."""
        return _matches(row, f"^{self._earlier_cells} *{_OPENED}$")

    def without_spaces_before_quotes(self, rows: bytes) -> bytes:
        """Arrow sees a quote only as a cell's first character, but people write `a, "b"`."""
        if not _has_space_before_quote(rows):
            return rows
        return _replaced(rows, f"(^|{self._cell_end}) *({_QUOTED})", r"\1\2")

    def as_pandas_reads(self, rows: bytes) -> bytes:
        """pandas keeps such spaces, and the quotes after them, as part of the cell.

        So here they go only before a cell that pandas would split, and fail on.
        """
        if not _has_space_before_quote(rows):
            return rows
        inside = '(?:[^"]|"")*'
        split = f'"{inside}{self._cell_end}{inside}"'
        return _replaced(rows, f"(^|{self._cell_end})(?: *({split})|( *{_QUOTED}))", r"\1\2\3")

    def rows_of_several_lines(self, rows: bytes) -> Iterator[tuple[int, list[str]]]:
        """Each one's number, counted from 1, and its lines."""
        for number, row in enumerate(re.findall(self._row.encode(), rows), 1):
            lines = row.splitlines()
            if len(lines) > 1:
                yield number, [line.decode() for line in lines]

    def has_swallowed_rows(self, lines: list[str], width: int) -> bool:
        """Two stray quotes make one valid cell of the rows between them, which still look alike."""
        first, *others = [line.split(self.separator) for line in lines if line.strip()]
        opening = next((place for place, cell in enumerate(first) if '"' in cell), 0)
        # The cell with the quote may hold separators, so the later ones count from the end.
        places = [*range(opening), *range(opening + 1 - width, 0)]

        def looks_like_the_first(cells: list[str]) -> bool:
            if min(len(first), len(cells)) < width:
                return False
            return all(_may_share_a_column(first[place], cells[place]) for place in places)

        alike = sum(map(looks_like_the_first, others))
        return alike > 2 or 0 < alike == len(others)


def _may_share_a_column(one: str, other: str) -> bool:
    """Not if only one is a number. Cells that are blank or hold a quote say nothing."""
    one, other = one.strip(), other.strip()
    if not one or not other or '"' in one + other:
        return True
    return bool(_NUMBER.fullmatch(one)) == bool(_NUMBER.fullmatch(other))


def _has_space_before_quote(text: bytes) -> bool:
    return b'"' in text and _matches(text, ' "')


def _matches(text: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.scalar(text), pattern).as_py())


def _replaced(text: bytes, pattern: str, replacement: str) -> bytes:
    """Arrow's regular expressions are much faster than Python's on megabytes of text."""
    return bytes(pc.replace_substring_regex(pa.scalar(text), pattern, replacement).as_py())
