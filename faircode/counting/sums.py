"""What a rate or a mean needs of each line of a count table, as arrays."""

from typing import NamedTuple

import numpy as np

from faircode.count_table import CountTable
from faircode.measures.base import Measure
from faircode.measures.means import Mean
from faircode.values import Codes, Floats


class Sums(NamedTuple):
    """Over the cases of each cell, with weights w and results y."""

    rows: Floats
    events: Floats
    w: Floats
    wy: Floats
    wyy: Floats
    ww: Floats
    wwy: Floats
    wwyy: Floats

    def at(self, cells: Codes) -> "Sums":
        return Sums(*(sums[cells] for sums in self))

    def added(self, places: Codes, size: int) -> "Sums":
        return Sums(*(np.bincount(places, sums, size).astype(float) for sums in self))

    @property
    def mean(self) -> Floats:
        return over(self.wy, self.w)

    @property
    def variance(self) -> Floats:
        return np.maximum(0, over(self.wyy, self.w) - self.mean**2)

    @property
    def size(self) -> Floats:
        """Kish's effective size."""
        return over(self.w**2, self.ww)


def over(top: Floats | float, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def line_sums(table: CountTable, rate: Measure) -> Sums:
    event, counted = rate.indicators[:, table.cells]
    rows, w, ww = table.sums["rows"], table.mass, table.spread
    if isinstance(rate, Mean):
        wy, wyy = (table.sums[f"{rate.name}{power}"] for power in (1, 2))
        wwy, wwyy = (table.sums.get(f"{rate.name}{n}_w", plain) for n, plain in ((1, wy), (2, wyy)))
        return Sums(rows * counted, rows * event, w * counted, wy, wyy, ww * counted, wwy, wwyy)
    wy, wwy = w * event, ww * event
    return Sums(rows * counted, rows * event, w * counted, wy, wy, ww * counted, wwy, wwy)
