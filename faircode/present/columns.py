"""Which measures and metrics each table of the report has, by name.

The task's layout places the measures that it knows. Any other that the audit holds is a *further*
measure, and joins the main tables. Metrics are placed by what they measure. So neither a new
measure nor a new metric can be dropped.
"""

from collections.abc import Iterable, Sequence

from faircode.comparing.results import Results
from faircode.counts import Counts
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.tasks.base import Task

_MAIN_TABLES = ("everyone", "groups", "cells")


class Columns:
    def __init__(
        self, task: Task, counts: Counts, results: Results, metrics: Sequence[Metric]
    ) -> None:
        self._task = task
        self._layout = task.words.layout
        self._counts = counts
        self._held = {(estimate.rate, estimate.of_class) for estimate in results.overall}
        self._metrics = [metric for metric in metrics if metric.applies_to(counts)]
        self._detailed = [m for m in self._metrics if m.measure not in self._layout.undivided]

    def measures(self, table: str) -> list[str]:
        """For one of the layout's tables."""
        names = _names(m for m in self._layout.tables[table] if m.applies_to(self._counts))
        if table in _MAIN_TABLES:
            names += self.further_measures
        return names

    @property
    def further_measures(self) -> list[str]:
        detailed = self._layout.detailed(self._counts)
        return self._further(detailed[0].of_class) if detailed else []

    @property
    def undivided_measures(self) -> list[str]:
        """Those of a group as a whole, where the detailed tables divide it by class."""
        return _names(self._layout.undivided) + self._further(None)

    def _further(self, of_class: str | None) -> list[str]:
        """A record of an earlier release may not hold all that the task reports now."""
        placed = {measure for table in self._layout.tables.values() for measure in table}
        return _names(
            measure
            for measure in self._task.measures(of_class)
            if measure not in placed
            and measure.applies_to(self._counts)
            and (measure.name, of_class) in self._held
        )

    @property
    def metrics(self) -> list[str]:
        """All that the data can have."""
        return _names(self._metrics)

    @property
    def plotted_metrics(self) -> list[str]:
        return _names(metric for metric in self._metrics if metric.is_primary)

    @property
    def output_metrics(self) -> list[str]:
        """Those that need no label."""
        return _names(metric for metric in self._detailed if not metric.needs_labels)

    @property
    def error_metrics(self) -> list[str]:
        return _names(metric for metric in self._detailed if metric.needs_labels)

    @property
    def similarity_metrics(self) -> list[str]:
        """Those on which groups can look alike although their errors differ."""
        return _names(metric for metric in self._detailed if metric.measure is self._task.similar)

    @property
    def undivided_metrics(self) -> list[str]:
        return _names(metric for metric in self._metrics if metric not in self._detailed)

    def metrics_on(self, table: str) -> list[str]:
        """Those that compare the measures of one of the layout's tables."""
        measures = self._layout.tables[table]
        return _names(metric for metric in self._metrics if metric.measure in measures)


def _names(columns: Iterable[Measure | Metric]) -> list[str]:
    return [column.name for column in columns]
