"""The picture of a search: each candidate's accuracy against its worst gap."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil, floor

from faircode.measures.axis import Axis
from faircode.present.charts import INK, MUTED, RULE, SERIES, Chart, Dot, Line, Mark, Note, Point
from faircode.present.svg import Image, draw

_SIZE = (640, 240)
_ORANGE, _BLUE = SERIES[1][0], SERIES[2][0]
# The directions in which a place for a label is sought.
_AROUND = ((0, 1.1), (0, -1.1), (1, 0.9), (-1, 0.9), (1, -0.9), (-1, -0.9))
# A few poor candidates must not squeeze all others into one line.
_DEPTH = 0.04


@dataclass(frozen=True)
class CandidatePoint:
    gap: float
    accuracy: float
    label: str
    is_start: bool
    is_chosen: bool
    was_fitted_with_groups: bool


def lowest_drawn(points: Sequence[CandidatePoint], least_accuracy: float) -> float:
    """The foot of the chart. Any candidate below it is drawn there."""
    lowest = min(least_accuracy, *(point.accuracy for point in points))
    return floor(max(lowest - 0.002, least_accuracy - _DEPTH) * 200) / 200


def search_image(
    points: Sequence[CandidatePoint],
    gap_title: str,
    accuracy_title: str,
    tolerance: float,
    least_accuracy: float,
) -> Image:
    """Both axes show hundredths. Dashed lines mark the `tolerance` and the `least_accuracy`."""
    highest = max(point.accuracy for point in points)
    lowest = lowest_drawn(points, least_accuracy)
    widest = max(tolerance, *(point.gap for point in points if point.accuracy >= lowest))
    x = Axis(0, widest * 1.08, gap_title, 100)
    y = Axis(lowest, ceil((highest + (highest - lowest) / 8) * 200) / 200, accuracy_title, 100)
    marks: list[Mark] = [
        Line([(tolerance, y.low), (tolerance, y.high)], MUTED, 0.8, (3, 3)),
        Line([(0, least_accuracy), (x.high, least_accuracy)], MUTED, 0.8, (3, 3)),
    ]
    in_order = sorted(points, key=lambda point: (point.is_chosen, point.is_start))
    places = [(min(point.gap, x.high), max(point.accuracy, y.low)) for point in in_order]
    taken = list(places)
    for point, place in reversed(list(zip(in_order, places, strict=True))):
        if point.label:
            size = (x.high / 95 * max(2, len(point.label) * 0.6), (y.high - y.low) / 19)
            spot = _free_spot(place, size, taken, y)
            taken += [(spot[0] + side * size[0] / 3, spot[1]) for side in (-1, 1)]
            near_spot = ((place[0] + spot[0] * 2) / 3, (place[1] + spot[1] * 2) / 3)
            marks += [Line([place, near_spot], RULE, 0.6), Note(spot, point.label)]
    marks += [_dot(point, place) for point, place in zip(in_order, places, strict=True)]
    return draw(Chart(_description(points, gap_title, accuracy_title), x, y, marks), *_SIZE)


def _dot(point: CandidatePoint, place: Point) -> Dot:
    if point.is_chosen:
        return Dot(place, _ORANGE, "diamond")
    if point.is_start:
        return Dot(place, INK, "diamond")
    return Dot(place, _BLUE) if point.was_fitted_with_groups else Dot(place, INK, "ring")


def _description(points: Sequence[CandidatePoint], gap_title: str, accuracy_title: str) -> str:
    text = f"{len(points)} models. Across: {gap_title}. Up: {accuracy_title}."
    for point in points:
        if point.is_start or point.is_chosen:
            which = "chosen" if point.is_chosen else "starting"
            text += (
                f" The {which} model is at {point.gap * 100:.0f} and {point.accuracy * 100:.1f}."
            )
    return text


def _free_spot(near: Point, size: Point, taken: Sequence[Point], y: Axis) -> Point:
    """The nearest place within the chart where a label of this size covers nothing."""
    width, height = size
    for distance in count(1):
        for right, above in _AROUND:
            across = near[0] + right * width * distance
            up = near[1] + above * height * distance
            is_inside = y.low < up < y.high + height or distance > len(taken)
            is_free = all(
                abs(across - a) > 0.8 * width or abs(up - b) > 0.8 * height for a, b in taken
            )
            if is_inside and is_free:
                return across, up
    raise AssertionError("some place is always free")
