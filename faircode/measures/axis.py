"""One axis of a chart: its range, its title and its ticks."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

from faircode.measures.digits import with_minus

Tick = tuple[float, str]  # a place on the axis, and its label
_SLACK = 1e-9  # for rounding errors


@dataclass(frozen=True)
class Axis:
    """Ticks show values times `scale`. `names` label the whole numbers from 0 instead.

    With `ends_only`, there are three ticks: the two ends, and the middle or the point of parity.
    """

    low: float
    high: float
    title: str = ""
    scale: float = 1
    is_log: bool = False
    names: Sequence[str] = ()
    ends_only: bool = False

    @property
    def parity(self) -> int:
        """Where a gap between equal groups lies: at 1 for a ratio, and at 0 for a difference."""
        return 1 if self.is_log else 0

    def ticks(self) -> list[Tick]:
        if self.names:
            named: list[Tick] = list(enumerate(self.names))
            if self.ends_only:
                return [named[0], named[len(named) // 2], named[-1]]
            return named
        if self.ends_only:
            return [self._tick(place) for place in (self.low, self.parity, self.high)]
        step = self._round_step()
        first = ceil(self.low / step - _SLACK)
        last = floor(self.high / step + _SLACK)
        return [self._tick(number * step) for number in range(first, last + 1)]

    def _round_step(self) -> float:
        """The smallest round number that crosses the axis in at most four steps."""
        quarter = (self.high - self.low) / 4 or 1
        power = 10.0 ** floor(log10(quarter))
        steps = [power * multiple for multiple in (1, 2, 2.5, 5, 10)]
        return next(step for step in steps if step >= quarter * (1 - _SLACK))

    def _tick(self, place: float) -> Tick:
        value = place * self.scale
        if abs(value) >= 1e7:
            label = f"{value / 1e6:z.6g}m"
        elif abs(value) >= 1e4:
            label = f"{value / 1e3:z.6g}k"
        else:
            label = f"{value:z.6g}"
        return place, with_minus(label)
