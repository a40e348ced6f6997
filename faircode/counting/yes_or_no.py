"""Reads a column of ticks, such as 0 and 1, or yes and no, on the table's own engine."""

import narwhals as nw

from faircode.counting.engines import Frame, first_values, plain
from faircode.counting.numbers import Cells, as_number
from faircode.errors import InputError, listing
from faircode.spec import AuditSpec
from faircode.values import binary_key

_YES = {"1", "yes", "y", "t", "x", "checked"}
_NO = {"0", "no", "n", "f", "unchecked"}
_BLANK = {"", "na", "n/a", "nan", "null"}
_MOST_SPELLINGS = 40


def as_zero_or_one(cells: Cells) -> nw.Expr | None:
    """None for a column of text that holds anything but ticks. Numbers are left as they are."""
    dtype = cells.frame.collect_schema()[cells.column]
    if dtype.is_numeric():
        return plain(cells.frame, cells.column)
    if dtype == nw.Boolean:
        return nw.col(cells.column).cast(nw.Int8)
    values = _different_values(cells)
    if len(values) >= _MOST_SPELLINGS or {*map(binary_key, values)} - _YES - _NO - _BLANK:
        return None
    text = nw.col(cells.column).cast(nw.String)
    # Not every engine takes an empty list, so a line break stands in, which no tick is.
    yes, no = ([own for own in values if binary_key(own) in side] or ["\n"] for side in (_YES, _NO))
    if_not_yes = nw.when(text.is_in(no)).then(nw.lit(0))
    return nw.when(text.is_in(yes)).then(nw.lit(1)).otherwise(if_not_yes)


def _different_values(cells: Cells) -> list[str]:
    column = cells.frame.select(nw.col(cells.column).cast(nw.String))
    return list(first_values(column, _MOST_SPELLINGS).iloc[:, 0].dropna())


def as_outcome(cells: Cells) -> nw.Expr:
    """A further outcome is yes or no, or else an amount."""
    ticks = as_zero_or_one(cells)
    return (as_number(cells) if ticks is None else ticks).cast(nw.Float64)


def with_boxes_joined(frame: Frame, spec: AuditSpec) -> Frame:
    """With one column for each attribute that has a column for each group.

    It is a number whose bits are the ticked boxes. It is blank where all of them are, and below 0
    where one holds another number than 0 or 1: -1 for the first column, and so on.
    """
    for role, attribute in spec.groups.items():
        boxes = {}
        for place, name in enumerate(attribute.columns):
            cells = Cells(frame, f"{role}_{place}", name)
            ticks = as_zero_or_one(cells)
            if ticks is None:
                raise not_ticks(attribute.setting, name, listing(_different_values(cells)))
            boxes[cells.column] = ticks
        if boxes:
            frame = frame.with_columns(**boxes).with_columns(**{role: _as_bits(list(boxes))})
    return frame


def _as_bits(columns: list[str]) -> nw.Expr:
    boxes = [nw.col(column) for column in columns]
    is_ticked = [(box.fill_null(0) == 1).cast(nw.Int64) for box in boxes]
    bits = nw.sum_horizontal(own * (1 << place) for place, own in enumerate(is_ticked))
    is_blank = nw.all_horizontal((box.is_null() for box in boxes), ignore_nulls=True)
    joined: nw.Expr = nw.when(~is_blank).then(bits.cast(nw.Int64))
    for place, box in enumerate(boxes):
        is_other = (box.fill_null(0) != 0) & (box.fill_null(0) != 1)
        joined = nw.when(is_other).then(nw.lit(-1 - place, nw.Int64)).otherwise(joined)
    return joined


def not_ticks(setting: str, column: str, held: str) -> InputError:
    return InputError(
        f"{setting}.columns: {column!r} holds {held}. Each of them must be 0 or 1, or yes or no. "
        "For the chance of being in a group, use `probabilities`."
    )
