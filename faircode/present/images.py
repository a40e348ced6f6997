"""The report's charts, each drawn as an image of the size that its place needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from faircode.analyses.stored import Measured, Scores
from faircode.comparing.changes import Change
from faircode.comparing.gaps import Gap
from faircode.measures.axis import Axis
from faircode.measures.units import AMOUNT
from faircode.present.charts import confusion_chart, gap_chart, score_charts, spread_chart
from faircode.present.svg import Image, draw, draw_bare, draw_scale
from faircode.present.tables import AttributeTable
from faircode.present.version_charts import history_chart
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of

# Widths and heights, in CSS pixels.
_IN_A_CELL = (112, 14)
_THIRD_OF_A_PAGE = (212, 150)
_SPREAD = (380, 16)
_CONFUSION = (212, 170)
_MOST_CLASS_LABELS = 14


@dataclass(frozen=True)
class Spreads:
    """Each row has a group's name, the quantiles of its predictions, and their box."""

    scale: Image
    rows: list[tuple[str, Sequence[float], Image]]


class Images:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules

    def gap(self, row: Gap | Change, axis: Axis) -> Image:
        """For a table's cell. A change has no tolerance to draw."""
        band = metric_named(row.metric).band(self._rules) if isinstance(row, Gap) else None
        return draw_bare(gap_chart([row], axis, band, self._rules), *_IN_A_CELL)

    def gap_scale(self, axis: Axis) -> Image:
        """For the head of a column of such cells."""
        return draw_scale(
            f"Scale of the gap, {task_of(self._rules).output.unit.gaps_in(self._rules)}",
            axis,
            *_IN_A_CELL,
        )

    def scores(self, scores: Scores, attribute: str) -> list[Image]:
        return [draw(chart, *_THIRD_OF_A_PAGE) for chart in score_charts(scores, attribute)]

    def spreads(self, table: AttributeTable) -> Spreads | None:
        quantiles = {group: rows[0] for group, rows in _pictures(table).items()}
        if not quantiles:
            return None
        values = [value for own in quantiles.values() for value in own]
        axis = AMOUNT.value_axis("Prediction", values)
        rows = [
            (group, own, draw_bare(spread_chart({group: own}, axis), *_SPREAD))
            for group, own in quantiles.items()
        ]
        return Spreads(draw_scale("Scale of the predictions", axis, *_SPREAD), rows)

    def confusions(self, table: AttributeTable, most: int) -> list[tuple[str, int, Image]]:
        """Each group's name, labelled rows and image.

        The classes go by number, since an image holds no user's text.
        """
        found = []
        for group, rows in list(_pictures(table).items())[:most]:
            step = 1 + len(rows) // _MOST_CLASS_LABELS
            numbers = [str(place + 1) if place % step == 0 else "" for place in range(len(rows))]
            image = draw(confusion_chart(numbers, rows), *_CONFUSION)
            found.append((group, int(sum(map(sum, rows))), image))
        return found

    def history(self, audits: Sequence[Mapping[str, Measured]]) -> list[Image]:
        """From each audit's widest gaps by metric, oldest first."""
        rules = self._rules
        names = task_of(rules).words.layout.history
        lines = {metric_named(name): [gaps.get(name) for gaps in audits] for name in names}
        tops = [gap.ci_high for line in lines.values() for gap in line if gap]
        top = max([1.5 * rules.tolerance, *tops])
        return [
            draw(history_chart(metric, line, top, metric.band(rules)[1]), *_THIRD_OF_A_PAGE)
            for metric, line in lines.items()
            if any(line)
        ]


def _pictures(table: AttributeTable) -> dict[str, Sequence[Sequence[float]]]:
    """Of the groups that the table shows. A small group has none."""
    pictures = table.counts.pictures
    return {group.name: pictures[group.key] for group in table.groups if group.key in pictures}
