"""Each group's confusion among several classes, or the spread of its predictions."""

from collections.abc import Sequence
from typing import Any

from faircode.present.charts import Chart, amount_axis, confusion_chart, spread_chart
from faircode.present.svg import Image, draw
from faircode.present.tables import AttributeTable

_SPREAD, _CONFUSION = (380, 16), (212, 170)


def spreads(table: AttributeTable) -> dict[str, Any] | None:
    pictures = table.counts.pictures
    drawn = {
        group.name: pictures[group.name][0] for group in table.groups if group.name in pictures
    }
    if not drawn:
        return None
    axis = amount_axis([value for own in drawn.values() for value in own], "Prediction")
    return {
        "scale": draw(Chart("Scale of the predictions", axis, axis, ()), *_SPREAD, "x"),
        "rows": [(n, q, draw(spread_chart({n: q}, axis), *_SPREAD, "")) for n, q in drawn.items()],
    }


def confusions(table: AttributeTable, most: int) -> list[tuple[str, int, Image]]:
    """The classes go by number, since an image holds no user's text."""
    pictures = table.counts.pictures
    names = [group.name for group in table.groups if group.name in pictures][:most]
    return [
        (name, int(sum(map(sum, pictures[name]))), draw(_numbered(pictures[name]), *_CONFUSION))
        for name in names
    ]


def _numbered(rows: Sequence[Sequence[float]]) -> Chart:
    step = 1 + len(rows) // 14
    return confusion_chart([str(n + 1) * (n % step == 0) for n in range(len(rows))], rows)
