"""Monitoring as data frames and as text."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import cached_property
from textwrap import fill
from typing import TYPE_CHECKING

import pandas as pd

from faircode.counting.row_counter import RowCounter
from faircode.counts import Counts
from faircode.decision.policy import Policy
from faircode.errors import InputError
from faircode.findings import Finding
from faircode.monitoring.history import History, history
from faircode.monitoring.judgement import judge
from faircode.monitoring.release import ReleaseGap, release_gaps
from faircode.monitoring.timeline import Timeline
from faircode.present.gate_sentences import expiry_notice
from faircode.present.naming import Naming
from faircode.present.sentences import with_attribute
from faircode.present.trend_charts import trend_chart
from faircode.present.trend_sentences import alarm_title, with_messages
from faircode.present.wording import printable
from faircode.privacy.periods import protect_periods
from faircode.spec import AuditSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTTED_GROUPS = 12


def publishable_history(counter: RowCounter) -> History:
    """Count the rows, with small groups protected."""
    return history(counter, protect_periods)


class MonitorResult:
    """What monitoring found, as data frames, a figure and text.

    `obstacles` are findings about a loaded model, which the counts cannot show. `notices`
    names the waivers that have expired by `today`.
    """

    def __init__(
        self,
        counts: History,
        rules: AuditSpec,
        policy: Policy | None = None,
        obstacles: Sequence[Finding] = (),
        today: date | None = None,
    ) -> None:
        policy = policy or Policy()
        self.today = today or datetime.now(UTC).date()
        self.counts = counts
        self.rules = rules
        self.policy = policy.on(self.today).for_monitoring(counts.groups)
        self.notices = [
            expiry_notice(waiver.scope)
            for waiver in policy.waivers
            if waiver.has_expired(self.today)
        ]
        self.judgement = judge(counts, rules, self.policy, obstacles)
        self.findings = with_messages(self.judgement.findings, rules)

    @property
    def alarm(self) -> bool:
        """Whether a gap is beyond its tolerance, the model fails, or it cannot be watched.

        The findings that are `confirmed` say which. Without one, see `status` for what is cleared.
        """
        return any(finding.confirmed for finding in self.findings)

    @cached_property
    def _timeline(self) -> Timeline:
        found = self.judgement
        return Timeline(
            self.counts,
            self.rules,
            self.policy,
            found.alarms,
            found.statuses,
            self.findings,
            found.trends,
        )

    @property
    def periods(self) -> pd.DataFrame:
        return self._timeline.period_table

    @property
    def alarms(self) -> pd.DataFrame:
        return self._timeline.alarm_table

    @property
    def status(self) -> pd.DataFrame:
        return self._timeline.status_table

    def tables(self) -> dict[str, pd.DataFrame]:
        """`periods`, `status` and `alarms`, by the names of their files."""
        return self._timeline.tables()

    def release_gaps(self, release: Counts) -> list[ReleaseGap]:
        """The gaps in the counts of a release audit, for the groups that are monitored here."""
        return release_gaps(release, self.counts, self.rules)

    def plot(self) -> "Figure":
        """Each attribute's gaps, period by period: those in alarm, then of the largest groups."""
        from faircode.present.figures import figure

        timeline = self._timeline
        panels = []
        metrics = [metric for metric in timeline.metrics if metric.is_primary]
        in_alarm = {(f.attribute, f.group, f.reference) for f in self.findings if f.code == "alarm"}
        for attribute, trends in timeline.trends.items():
            pairs = [
                (attribute, trends.names[group], trends.names[against])
                for group, against in timeline.pairs(trends)
            ]
            pairs.sort(key=lambda pair: pair not in in_alarm)
            for _, group, against in pairs[:_PLOTTED_GROUPS]:
                charts = [trend_chart(timeline, trends, m, group, against) for m in metrics]
                panels.append((f"{group} against {against} ({attribute})", charts))
        if not panels:
            raise InputError("There are no gaps to plot. That needs two groups.")
        return figure(panels)

    def __repr__(self) -> str:
        names = self.counts.names
        open_gaps = sum(status.is_uncleared for status in self.judgement.statuses)
        lines = [
            f"{alarm_title(self.findings)} ({self.counts.rows:,} rows, {names[0]} to {names[-1]})",
            *(
                fill(with_attribute(f, Naming(self.rules)), 100, subsequent_indent="  ")
                for f in self.findings
            ),
            *(notice.message for notice in self.notices),
            f"Gaps that the data cannot yet clear: {open_gaps:,}. See .status.",
        ]
        return printable("\n".join(lines))
