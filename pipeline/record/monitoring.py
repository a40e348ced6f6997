"""The record of a monitoring run: the counts of each period, and what was concluded from them."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import pandas as pd
from pydantic import Field

from faircode.decision.policy import Policy
from faircode.monitoring.alarms import Alarm
from faircode.monitoring.history import History
from faircode.monitoring.release import ReleaseGap
from faircode.monitoring.status import Status
from faircode.monitoring.timeline import LABELLED_COLUMNS, PERIODS_FILE, Timeline
from faircode.present.trend_sentences import alarm_title
from pipeline.record.schema import Document, Provenance, Record

# The rates that release 0.2.0 gave for each period. Its records do not name them.
_FIRST_RATES = (
    "labelled_share", "base_rate", "selection_rate", "accuracy", "true_positive_rate",
    "false_positive_rate", "false_negative_rate", "true_negative_rate", "precision",
    "negative_predictive_value",
)  # fmt: skip


class Monitoring(Document):
    """`release` is the audit whose gaps the charts draw as lines."""

    kind: Literal["monitoring"] = "monitoring"
    periods: History
    alarms: tuple[Alarm, ...]
    statuses: tuple[Status, ...]
    release: Provenance | None = None
    release_gaps: list[ReleaseGap] = Field(default_factory=list)

    @property
    def in_alarm(self) -> bool:
        return any(finding.confirmed for finding in self.findings)

    @property
    def uncleared(self) -> list[Status]:
        return [status for status in self.statuses if status.state == "open"]

    @property
    def outcome_title(self) -> str:
        return alarm_title(self.findings)

    @property
    def is_first_method(self) -> bool:
        """Release 0.2.0 watched gaps against the reference alone, by their bounds.

        It applied nothing of `gate` but the tolerances, and always gave score intervals.
        """
        return self.method <= 2

    @cached_property
    def timeline(self) -> Timeline:
        """Each period's figures, from its counts, with the alarms and findings as stored."""
        if self.is_first_method:
            rules = replace(self.spec, intervals="score")
            policy = Policy(tolerances=self.settings.gate.tolerances)
        else:
            rules = self.spec
            policy = self.settings.gate.policy().for_monitoring(self.periods.groups)
        return Timeline(self.periods, rules, policy, self.alarms, self.statuses, self.findings)

    @cached_property
    def period_table(self) -> pd.DataFrame:
        """An earlier release's table keeps the rows and columns that it had."""
        table = self.timeline.period_table
        if not self.is_first_method:
            return table
        was_reported = table["metric"].isin([*_FIRST_RATES, *self.metrics])
        return table[was_reported].drop(columns=LABELLED_COLUMNS).reset_index(drop=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        """By the names of their files."""
        return self.timeline.tables() | {PERIODS_FILE: self.period_table}


AnyRecord = Record | Monitoring
