"""Finds who makes a shortlist, on the table's own engine. No step depends on the rows' order."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.counting.engines import Frame, fetch
from faircode.counting.numbers import BLANKS
from faircode.errors import InputError
from faircode.shortlist import HALF, Shortlist
from faircode.spec import AuditSpec
from faircode.values import roundest

_STEPS = 2**15  # into which one pass divides a range of scores


@dataclass(frozen=True)
class Ranking:
    """The `rows` with their decisions. `selects` says who would make a shortlist of each size.

    There would be `places` on all `lists` together, if nobody tied. Without lists, the shortlist
    is everyone who reaches the `cutoff`. The column `place` has a row's rank in its list, or else
    the number of sizes that it misses.
    """

    rows: Frame
    selects: dict[float, nw.Expr]
    lists: int
    places: int
    cutoff: float | None = None


def rank(rows: Frame, spec: AuditSpec, shortlist: Shortlist) -> Ranking:
    if shortlist.within:
        return _within_lists(rows, list(spec.list_roles), shortlist)
    return _overall(rows, nw.col("count") if spec.count else nw.lit(1), shortlist)


def _with_decisions(rows: Frame, is_selected: nw.Expr) -> Frame:
    return rows.with_columns(decision=is_selected.cast(nw.Int32))


def _within_lists(rows: Frame, lists: list[str], shortlist: Shortlist) -> Ranking:
    sizes = _list_sizes(rows, lists, shortlist)
    columns = {"place": nw.col("score").rank("min", descending=True).over(*lists)}
    if shortlist.top_share:
        columns["candidates"] = nw.col("score").count().over(*lists)

    def selects(size: float) -> nw.Expr:
        place = nw.col("place")
        if shortlist.top:
            return place <= size
        return (place == 1) | (place <= size * nw.col("candidates") + HALF)

    longest = max(sizes, default=0)
    useful = [
        size
        for size in shortlist.sizes
        if size == shortlist.size or shortlist.places(size, longest) < longest
    ]
    return Ranking(
        _with_decisions(rows.with_columns(**columns), selects(shortlist.size)),
        {size: selects(size) for size in useful},
        lists=sum(sizes.values()),
        places=sum(shortlist.places(shortlist.size, size) * n for size, n in sizes.items()),
    )


def _list_sizes(rows: Frame, lists: list[str], shortlist: Shortlist) -> dict[int, int]:
    """How many lists there are of each size."""
    schema = rows.collect_schema()
    blanks = [nw.col(role).is_null() for role in lists]
    # All rows with a mark such as N/A would compete as one long list.
    blanks += [nw.col(role).is_in(BLANKS) for role in lists if schema[role] == nw.String]
    is_unnamed = nw.any_horizontal(blanks, ignore_nulls=True)
    each = rows.group_by(*lists).agg(size=nw.len()).with_columns(is_unnamed=is_unnamed)
    found = fetch(each.group_by("size", "is_unnamed").agg(lists=nw.len()))
    unnamed = found[found["is_unnamed"].astype(bool)]
    if len(unnamed):
        raise InputError(
            f"within: {' or '.join(shortlist.within)} is blank in "
            f"{(unnamed['size'] * unnamed['lists']).sum():,} of the rows, or has a mark such as "
            "NA. Every row needs its list: fill it in, or leave those rows out. If NA is a list's "
            "name, spell it out."
        )
    return dict(zip(found["size"].tolist(), found["lists"].tolist(), strict=True))


def _overall(rows: Frame, count: nw.Expr, shortlist: Shortlist) -> Ranking:
    """Ranges of scores are divided, pass by pass, until one score stands at each cut."""
    score = nw.col("score")
    scored = rows.with_columns(rows=count).filter(score.is_finite())
    ranges = _ranges(scored, nw.lit(0))
    candidates = int(ranges["rows"].sum())
    if not candidates:  # Counting will say what is wrong.
        return Ranking(_with_decisions(rows, score >= 0), {}, lists=1, places=0, cutoff=0)

    places = {size: shortlist.places(size, candidates) for size in shortlist.sizes}
    places = {size: n for size, n in places.items() if size == shortlist.size or n < candidates}
    while True:
        at_cuts = np.searchsorted(ranges["rows"].cumsum(), list(places.values()))
        mixed = ranges.iloc[np.unique(at_cuts)].query("low < high")
        if mixed.empty:
            break
        ranges = pd.concat([ranges.drop(mixed.index), _divided(scored, mixed)])
        ranges = ranges.sort_values("low", ascending=False, ignore_index=True)

    cutoffs = {size: _cutoff(ranges, int(at)) for size, at in zip(places, at_cuts, strict=True)}
    cutoff = cutoffs[shortlist.size]
    falling = sorted(set(cutoffs.values()), reverse=True)
    rows = rows.with_columns(place=reduce(add, ((score < own).cast(nw.Int32) for own in falling)))
    selects = {size: nw.col("place") <= falling.index(own) for size, own in cutoffs.items()}
    return Ranking(
        _with_decisions(rows, score >= cutoff), selects, 1, places[shortlist.size], cutoff
    )


def _ranges(scored: Frame, step: nw.Expr) -> pd.DataFrame:
    """The lowest and highest score and the number of rows, in each step that has any."""
    score = nw.col("score")
    steps = scored.with_columns(step=step).filter(~nw.col("step").is_null()).group_by("step")
    found = fetch(steps.agg(nw.col("rows").sum(), low=score.min(), high=score.max()))
    return found[["low", "high", "rows"]].astype(float)


def _divided(scored: Frame, ranges: pd.DataFrame) -> pd.DataFrame:
    score = nw.col("score")
    step = nw.lit(None, nw.Float64)
    for number, (low, high) in enumerate(zip(ranges["low"], ranges["high"], strict=True)):
        own = ((score - low) / (high - low) * _STEPS).floor() + number * (_STEPS + 1)
        step = nw.when(score.is_between(low, high)).then(own).otherwise(step)
    return _ranges(scored, step)


def _cutoff(ranges: pd.DataFrame, last_selected: int) -> float:
    """The shortest number that selects the same rows, since an exact score is one person's."""
    lowest = float(ranges["low"].iloc[last_selected])
    if last_selected + 1 == len(ranges):
        return roundest(lowest - 1, lowest)
    return roundest(float(ranges["high"].iloc[last_selected + 1]), lowest)
