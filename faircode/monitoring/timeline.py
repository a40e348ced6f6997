"""Each period's figures with the alarms that stood in it, for the tables and the charts."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd

from faircode.comparing.pair_arrays import Mask
from faircode.decision.policy import Policy
from faircode.findings import Finding
from faircode.frames import as_frame
from faircode.measures.metrics import Metric
from faircode.measures.rates import LABELLED
from faircode.monitoring.alarms import Alarm
from faircode.monitoring.history import History
from faircode.monitoring.shifts import doubted_periods
from faircode.monitoring.status import Status
from faircode.monitoring.trends import REFERENCE, PlacePairs, Trend, Trends
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of

PERIODS_FILE = "periods.csv"
STATUS_FILE = "status.csv"
ALARMS_FILE = "alarms.csv"
# Where labels are missing, these give the figures of the labelled rows.
LABELLED_COLUMNS = ["labelled_value", "labelled_ci_low", "labelled_ci_high"]


class Timeline:
    """It judges nothing, so stored alarms and findings are shown as they were stored.

    `trends` may be given where they are at hand.
    """

    def __init__(
        self,
        history: History,
        rules: Rules,
        policy: Policy,
        alarms: Sequence[Alarm],
        statuses: Sequence[Status],
        findings: Sequence[Finding],
        trends: Mapping[str, Trends] | None = None,
    ) -> None:
        self.history = history
        self.rules = rules
        self.policy = policy
        self.alarms = alarms
        self.statuses = statuses
        self.metrics = history.metrics(rules)
        self.doubts = doubted_periods(history, findings)
        self.trends = trends or {
            name: Trends(history, name, self.doubts, rules) for name in history.groups
        }
        self._alarm_findings = [f for f in findings if f.code in ("alarm", "alarm_ended")]
        self._places = {name: place for place, name in enumerate(history.names)}
        self._alarms: dict[tuple[str, str, str], list[Alarm]] = defaultdict(list)
        for alarm in alarms:
            self._alarms[alarm.attribute, alarm.group, alarm.reference].append(alarm)

    def pairs(self, trends: Trends) -> PlacePairs:
        """Each group against the reference, and then the other pairs that a finding is about."""
        own = [f for f in self._alarm_findings if f.attribute == trends.attribute]
        pairs = [(group, REFERENCE) for group in trends.listed({str(f.group) for f in own})]
        pairs += [(trends.places[str(f.group)], trends.places[str(f.reference)]) for f in own]
        return list(dict.fromkeys(pairs))

    def standing(self, alarm: Alarm) -> slice:
        """The periods in which it stood."""
        end = self._places[alarm.ended] if alarm.ended else None
        return slice(self._places[alarm.raised], end)

    def alarming(self, trends: Trends, metric: Metric, pairs: PlacePairs) -> Mask:
        """By period and pair. Equalized odds is, where either of its parts is."""
        found = np.zeros((len(self._places), len(pairs)), dtype=bool)
        for place, (group, against) in enumerate(pairs):
            key = trends.attribute, trends.names[group], trends.names[against]
            for alarm in self._alarms.get(key, ()):
                is_part = metric.is_compound and metric_named(alarm.metric).part_of is metric
                if alarm.metric == metric.name or is_part:
                    found[self.standing(alarm), place] = True
        return found

    @property
    def status_table(self) -> pd.DataFrame:
        return as_frame(self.statuses, Status)

    @property
    def alarm_table(self) -> pd.DataFrame:
        return as_frame(self.alarms, Alarm)

    def tables(self) -> dict[str, pd.DataFrame]:
        """By the names of their files."""
        return {
            PERIODS_FILE: self.period_table,
            STATUS_FILE: self.status_table,
            ALARMS_FILE: self.alarm_table,
        }

    @cached_property
    def period_table(self) -> pd.DataFrame:
        """A row for each period, group, and rate or gap. A rate has no reference."""
        rates = [LABELLED, *task_of(self.rules).measures(None)]
        if not self.history.has_labels:
            rates = [rate for rate in rates if not rate.needs_labels]
        parts = []
        for trends in self.trends.values():
            everyone = range(len(trends.names))
            for rate in rates:
                name = "labelled_share" if rate is LABELLED else rate.name
                parts.append(self._rows(trends, name, partial(trends.rate, rate), everyone))
            pairs = self.pairs(trends)
            if not pairs:
                continue
            groups, against = zip(*pairs, strict=True)
            for metric in self.metrics:
                gap = partial(trends.gap, metric, pairs)
                rows = self._rows(trends, metric.name, gap, groups, against)
                parts.append(rows.assign(alarm=self.alarming(trends, metric, pairs).ravel()))
        table = pd.concat(parts).sort_values("period", kind="stable", ignore_index=True)
        return table.astype({"n_group": "Int64", "n_reference": "Int64"})

    def _rows(
        self,
        trends: Trends,
        name: str,
        figures_of: Callable[..., Trend],
        groups: Sequence[int],
        against: Sequence[int] = (),
    ) -> pd.DataFrame:
        """One rate of these groups or, with `against`, one gap of these pairs."""
        periods = len(self._places)
        trend = figures_of(bounded=True)
        is_bounded = trend.low < trend.high
        labelled = figures_of(bounded=False) if is_bounded.any() else trend
        references = [trends.names[place] for place in against] * periods if against else None

        def column(figures: np.ndarray, where: Mask | bool = True) -> np.ndarray:
            return np.where(np.isfinite(figures) & where, figures, np.nan).ravel()

        has_labelled = is_bounded & np.isfinite(labelled.value)
        return pd.DataFrame(
            {
                "period": np.repeat(self.history.names, len(groups)),
                "attribute": trends.attribute,
                "group": [trends.names[place] for place in groups] * periods,
                "reference": references,
                "metric": name,
                "value": column(trend.value),
                "ci_low": column(trend.ci_low),
                "ci_high": column(trend.ci_high),
                "n_group": column(trend.n_group),
                "n_reference": column(trend.n_reference),
                "bound_low": column(trend.low, is_bounded),
                "bound_high": column(trend.high, is_bounded),
                "labelled_share": column(trends.estimates(LABELLED).low.value[:, groups]),
                "alarm": False,
                "note": self._notes(trend, is_gap=bool(against)).ravel(),
                "labelled_value": column(labelled.value, has_labelled),
                "labelled_ci_low": column(labelled.ci_low, has_labelled),
                "labelled_ci_high": column(labelled.ci_high, has_labelled),
            }
        )

    def _notes(self, trend: Trend, *, is_gap: bool) -> np.ndarray:
        """Why a figure has no value, by period and group. A later reason replaces an earlier."""
        notes = np.full(trend.low.shape, "", dtype=object)
        notes[np.isnan(trend.value)] = "undefined"
        for now, is_bounded in enumerate(trend.low < trend.high):
            notes[now, is_bounded] = f"bounds only: {self.doubts.get(now, 'labels are missing')}"
        is_withheld = np.isnan(trend.n_group)
        if is_gap:
            is_withheld |= np.isnan(trend.n_reference)
        notes[is_withheld] = "withheld: too few people"
        return notes
