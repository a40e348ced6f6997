"""The weighted sums from which a rate or a mean, and its variance, are worked out."""

from typing import NamedTuple

import narwhals as nw
import numpy as np

from faircode.count_table import CountTable
from faircode.measures.base import Measure
from faircode.values import Codes, Floats


class WeightedSums(NamedTuple):
    """Arrays with an entry for each line or cell, summed over the cases that a measure counts.

    A case has a weight w and a result y, and a name spells their product: `wyy` sums w times y
    squared. For a rate, y is 1 for an event and otherwise 0. `rows` and `events` are unweighted.
    """

    rows: Floats
    events: Floats
    w: Floats
    wy: Floats
    wyy: Floats
    ww: Floats
    wwy: Floats
    wwyy: Floats

    def at(self, cells: Codes) -> "WeightedSums":
        return WeightedSums(*(sums[cells] for sums in self))

    def added(self, places: Codes, size: int) -> "WeightedSums":
        """Added up into so many cells. `places` has each entry's cell."""
        return WeightedSums(*(np.bincount(places, sums, size).astype(float) for sums in self))

    @property
    def mean(self) -> Floats:
        return divide_or_zero(self.wy, self.w)

    @property
    def variance(self) -> Floats:
        return np.maximum(0, divide_or_zero(self.wyy, self.w) - self.mean**2)

    @property
    def size(self) -> Floats:
        """Kish's effective size."""
        return divide_or_zero(self.w**2, self.ww)


def divide_or_zero(top: Floats | float, bottom: Floats) -> Floats:
    """The quotient, or 0 where the bottom is not above 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def line_sums(table: CountTable, measure: Measure) -> WeightedSums:
    """The measure's sums for each line of the table."""
    is_event, is_counted = measure.indicators[:, table.cells]
    if f"{measure.name}1" in table.sums:  # A mean has sums of its own, by name and power.
        wy = table.sums[f"{measure.name}1"]
        wyy = table.sums[f"{measure.name}2"]
        wwy = table.sums.get(f"{measure.name}1_w", wy)
        wwyy = table.sums.get(f"{measure.name}2_w", wyy)
    else:
        wy = wyy = table.mass * is_event
        wwy = wwyy = table.spread * is_event
    return WeightedSums(
        rows=table.sums["rows"] * is_counted,
        events=table.sums["rows"] * is_event,
        w=table.mass * is_counted,
        wy=wy,
        wyy=wyy,
        ww=table.spread * is_counted,
        wwy=wwy,
        wwyy=wwyy,
    )


def outcome_columns(
    role: str, count: nw.Expr | None, mass: nw.Expr | None, spread: nw.Expr | None
) -> dict[str, nw.Expr]:
    """What each row adds to the sums of a further outcome. A factor of None stands for 1."""
    y = nw.col(role)
    is_known = (~y.is_null()).cast(nw.Float64)

    def times(factor: nw.Expr | None, column: nw.Expr) -> nw.Expr:
        return column if factor is None else factor * column

    sums = {
        "rows": times(count, is_known),
        "amounts": (y * (1 - y)).abs(),  # above 0 where it is neither 0 nor 1
        "wy": times(mass, y),
        "wyy": times(mass, y * y),
    }
    if mass is not None:
        sums["w"] = mass * is_known
    if spread is not None:
        sums |= {"ww": spread * is_known, "wwy": spread * y, "wwyy": spread * y * y}
    return {f"{role}_{name}": column for name, column in sums.items()}


def outcome_sums(table: CountTable, role: str) -> tuple[WeightedSums, bool]:
    """A further outcome's sums for each line, and whether it is always 0 or 1."""
    sums = {name: table.sums[f"{role}_{name}"] for name in ("rows", "wy", "wyy")}
    # Without weights, these sums equal others, and so were not made.
    for name, equal in (("w", "rows"), ("ww", "w"), ("wwy", "wy"), ("wwyy", "wyy")):
        sums[name] = table.sums.get(f"{role}_{name}", sums[equal])
    return WeightedSums(**sums, events=sums["wy"]), not table.sums[f"{role}_amounts"].any()
