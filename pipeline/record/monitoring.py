"""The record of a monitoring run: the counts of each period, and what was concluded from them."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import pandas as pd
from pydantic import Field

from faircode.toolkit.requests import AuditSpec, Policy
from faircode.toolkit.results import (
    PERIODS_FILE,
    AcceptedGap,
    AcceptedGaps,
    Alarm,
    History,
    ReleaseGap,
    Status,
    Timeline,
)
from faircode.toolkit.wording import alarm_title
from pipeline.record.part import Part
from pipeline.record.schema import Document, Provenance, Record


class EarlierWatch(Part):
    """How an earlier release watched the periods. The migration gives it; it is never stored."""

    spec: AuditSpec
    tolerances: dict[str, float]
    reported: list[str]  # the names of its rates and metrics
    missing_columns: list[str]  # of the table of periods
    caveat: str


class Monitoring(Document):
    """`release` is the audit whose gaps the charts draw as lines.

    `accepted` are the gaps that the version's `approval` accepts.
    """

    kind: Literal["monitoring"] = "monitoring"
    periods: History
    alarms: tuple[Alarm, ...]
    statuses: tuple[Status, ...]
    release: Provenance | None = None
    release_gaps: list[ReleaseGap] = Field(default_factory=list)
    approval: str | None = None  # in words
    accepted: tuple[AcceptedGap, ...] = ()
    earlier_watch: EarlierWatch | None = Field(default=None, exclude=True)

    @property
    def policy(self) -> Policy:
        return replace(self.settings.gate.policy(), accepted=AcceptedGaps(self.accepted))

    @property
    def in_alarm(self) -> bool:
        return any(finding.confirmed for finding in self.findings)

    @property
    def uncleared(self) -> list[Status]:
        return [status for status in self.statuses if status.is_uncleared]

    @property
    def outcome_title(self) -> str:
        return alarm_title(self.findings)

    @cached_property
    def timeline(self) -> Timeline:
        """Each period's figures, from its counts, with the alarms and findings as stored."""
        if self.earlier_watch:
            rules = self.earlier_watch.spec
            policy = Policy(tolerances=self.earlier_watch.tolerances)
        else:
            rules = self.spec
            policy = self.policy.on(self.provenance.day)
            policy = policy.for_monitoring(self.periods.groups)
        return Timeline(self.periods, rules, policy, self.alarms, self.statuses, self.findings)

    @cached_property
    def period_table(self) -> pd.DataFrame:
        """An earlier release's table keeps the rows and columns that it had."""
        table = self.timeline.period_table
        watch = self.earlier_watch
        if watch is None:
            return table
        was_reported = table["metric"].isin(watch.reported)
        return table[was_reported].drop(columns=watch.missing_columns).reset_index(drop=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        """By the names of their files."""
        return self.timeline.tables() | {PERIODS_FILE: self.period_table}


AnyRecord = Record | Monitoring
