"""Monitoring as data frames and as text."""

from collections.abc import Mapping
from functools import cached_property
from textwrap import fill
from typing import TYPE_CHECKING

import pandas as pd

from faircode.analysis.findings import Finding
from faircode.errors import InputError
from faircode.measures.metrics import PRIMARY
from faircode.monitoring.alarms import Alarm, Status
from faircode.monitoring.course import Course
from faircode.monitoring.history import History
from faircode.present.sentences import with_attribute, worded
from faircode.present.trend_charts import trend_chart
from faircode.present.trend_sentences import ALARM_TITLES
from faircode.present.wording import printable
from faircode.result import as_frame
from faircode.spec import Rules

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTTED_GROUPS = 12


class MonitorResult:
    """`limits` gives some metrics tolerances of their own."""

    def __init__(self, counts: History, rules: Rules, limits: Mapping[str, float] = {}) -> None:
        self.counts, self.rules, self.course = counts, rules, Course(counts, rules, limits)
        self.findings: tuple[Finding, ...] = worded(self.course.findings(), rules)

    @property
    def alarm(self) -> bool:
        """Whether one stands. Without one, see `status` for what is cleared."""
        return any(finding.confirmed for finding in self.findings)

    @cached_property
    def periods(self) -> pd.DataFrame:
        return self.course.table()

    @property
    def alarms(self) -> pd.DataFrame:
        return as_frame(self.course.alarms, Alarm)

    @property
    def status(self) -> pd.DataFrame:
        return as_frame(self.course.statuses, Status)

    def plot(self) -> "Figure":
        """The gaps of each attribute's largest groups, period by period."""
        from faircode.present.figures import figure

        course, metrics = self.course, [m for m in PRIMARY if m in self.course.metrics]
        panels = [
            (
                f"{trends.names[place]} against {trends.names[0]} ({trends.attribute})",
                [trend_chart(course, trends, metric, trends.names[place]) for metric in metrics],
            )
            for trends in course.trends.values()
            for place in trends.others[:_PLOTTED_GROUPS]
        ]
        if not panels:
            raise InputError("There are no gaps to plot. That needs two groups.")
        return figure(panels)

    def __repr__(self) -> str:
        names, open_gaps = self.counts.names, sum(s.state == "open" for s in self.course.statuses)
        lines = [
            f"{ALARM_TITLES[self.alarm]} ({self.counts.rows:,} rows, {names[0]} to {names[-1]})",
            *(fill(with_attribute(f), 100, subsequent_indent="  ") for f in self.findings),
            f"Gaps that the data cannot yet clear: {open_gaps:,}. See .status.",
        ]
        return printable("\n".join(lines))
