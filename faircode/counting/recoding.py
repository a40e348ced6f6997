"""Expressions that turn a column's values into small whole numbers, or codes, on any engine."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import narwhals as nw

from faircode.count_table import Banded, Dropped, Step
from faircode.counting.engines import Frame, listed_codes
from faircode.values import BLANK

_FEW_VALUES = 16  # Up to so many comparisons are several times quicker than a look-up.


def cutoffs_reached(numbers: nw.Expr, cutoffs: Sequence[float]) -> nw.Expr:
    """How many of the rising cutoffs each number reaches."""

    def search(first: int, end: int) -> nw.Expr:
        """A binary search, as a continuous control has a hundred cutoffs."""
        if end == first:
            return nw.lit(first, nw.Int32)
        middle = (first + end) // 2
        is_reached = numbers >= cutoffs[middle]
        if end == 1:
            return is_reached.cast(nw.Int32)
        return nw.when(is_reached).then(search(middle + 1, end)).otherwise(search(first, middle))

    return nw.when(numbers.is_finite()).then(search(0, len(cutoffs)))


def recoded(column: str, codes: Mapping[Any, int]) -> nw.Expr:
    """Each value's code. `codes` must have every value that the column holds."""
    if not codes:
        return _literal(BLANK)
    [(commonest, _)] = Counter(codes.values()).most_common(1)
    others = {value: code for value, code in codes.items() if code != commonest}
    if len(others) > _FEW_VALUES:
        return nw.col(column).replace_strict(dict(codes), default=BLANK, return_dtype=nw.Int64)
    found = nw.when(nw.col(column).is_null()).then(_literal(BLANK)).otherwise(_literal(commonest))
    for value, code in others.items():
        found = nw.when(nw.col(column) == nw.lit(value)).then(_literal(code)).otherwise(found)
    return found


def _literal(code: int) -> nw.Expr:
    return nw.lit(code, nw.Int64)


def joined_to_codes(rows: Frame, column: str, codes: Mapping[Any, int]) -> Frame:
    """Like `recoded`, but much quicker among thousands of values. The rows lose their order."""
    lookup = listed_codes(rows, column, codes)
    if lookup is None:  # The engine must find the values again, with every pass.
        lookup = rows.group_by(column).agg(code=nw.len()).with_columns(code=recoded(column, codes))
    joined = rows.join(lookup, on=column, how="left")
    return joined.with_columns(**{column: nw.col("code").fill_null(BLANK)}).drop("code")


def after_steps(rows: Frame, steps: Iterable[Step]) -> Frame:
    """Do to coded rows what was done to their count table."""
    for step in steps:
        if isinstance(step, Banded):
            rows = rows.with_columns(band=cutoffs_reached(nw.col("score"), step.edges))
            continue
        codes = [nw.col(role) for role in step.by]
        if isinstance(step, Dropped):
            rows = rows.filter(is_kept(step, codes))
        else:
            rows = rows.with_columns(place=_place(codes, step.shape))
            rows = rows.with_columns(**{step.role: recoded("place", dict(step.codes))})
    return rows


def is_kept(step: Dropped, codes: Sequence[nw.Expr]) -> nw.Expr:
    """Whether a row lies outside the dropped cells. `codes` are those of the step's keys."""
    return ~_place(codes, step.shape).is_in(step.places)


def _place(codes: Sequence[nw.Expr], shape: Sequence[int]) -> nw.Expr:
    """A row's cell, numbered as by `CountTable.places`."""
    place = nw.lit(0)
    for code, size in zip(codes, shape, strict=True):
        place = place * size + code + 1
    return place
