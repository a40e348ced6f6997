"""Each period's figures with the alarms that stood in it, for periods.csv and the charts."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from faircode.comparing.group_pairs import Mask
from faircode.decision.policy import Policy
from faircode.findings import Finding
from faircode.measures.metrics import Metric
from faircode.measures.rates import LABELLED, RATES
from faircode.monitoring.alarms import Alarm
from faircode.monitoring.history import History
from faircode.monitoring.shifts import doubted_periods
from faircode.monitoring.trends import GroupPairs, Trend, Trends
from faircode.spec import Rules
from faircode.tasks import metric_named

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
        findings: Sequence[Finding],
        trends: Mapping[str, Trends] | None = None,
    ) -> None:
        self.history, self.rules, self.policy = history, rules, policy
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

    def pairs(self, trends: Trends) -> GroupPairs:
        """Each group against the reference, and then the other pairs that a finding is about."""
        own = [f for f in self._alarm_findings if f.attribute == trends.attribute]
        pairs = [(group, 0) for group in trends.listed({str(f.group) for f in own})]
        pairs += [(trends.places[str(f.group)], trends.places[str(f.reference)]) for f in own]
        return list(dict.fromkeys(pairs))

    def standing(self, alarm: Alarm) -> slice:
        """The periods in which it stood."""
        return slice(self._places[alarm.raised], self._places[alarm.ended] if alarm.ended else None)

    def alarming(self, trends: Trends, metric: Metric, pairs: GroupPairs) -> Mask:
        """By period and pair. Equalized odds is, where either of its parts is."""
        found = np.zeros((len(self._places), len(pairs)), dtype=bool)
        for place, (group, against) in enumerate(pairs):
            key = trends.attribute, trends.names[group], trends.names[against]
            for alarm in self._alarms.get(key, ()):
                is_part = len(metric.measures) > 1 and metric_named(alarm.metric).part_of is metric
                if alarm.metric == metric.name or is_part:
                    found[self.standing(alarm), place] = True
        return found

    def table(self) -> pd.DataFrame:
        """periods.csv: a rate has no reference."""
        has_labels = self.history.has_labels
        rates = [LABELLED, *(rate for rate in RATES if has_labels or not rate.needs_labels)]
        parts = []
        for trends in self.trends.values():
            everyone = range(len(trends.names))
            for rate in rates:
                name = "labelled_share" if rate is LABELLED else rate.name
                parts.append(self._rows(trends, name, partial(trends.rate, rate), everyone))
            if not (pairs := self.pairs(trends)):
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
        trend, periods = figures_of(bounded=True), len(self._places)
        is_bounded = trend.low < trend.high
        labelled = figures_of(bounded=False) if is_bounded.any() else trend
        is_withheld = np.isnan(trend.n_group)
        if against:
            is_withheld |= np.isnan(trend.n_reference)
        doubts = [self.doubts.get(now, "labels are missing") for now in range(periods)]
        notes = np.select(
            [is_withheld, is_bounded, np.isnan(trend.value)],
            [
                np.array("withheld: too few people", dtype=object),
                np.array([f"bounds only: {doubt}" for doubt in doubts], dtype=object)[:, None],
                np.array("undefined", dtype=object),
            ],
            np.array("", dtype=object),
        )

        def column(figures: np.ndarray, where: Mask | bool = True) -> np.ndarray:
            return np.where(np.isfinite(figures) & where, figures, np.nan).ravel()

        has_labelled = is_bounded & np.isfinite(labelled.value)
        return pd.DataFrame(
            {
                "period": np.repeat(self.history.names, len(groups)),
                "attribute": trends.attribute,
                "group": [trends.names[place] for place in groups] * periods,
                "reference": [trends.names[place] for place in against] * periods or None,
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
                "note": notes.ravel(),
                "labelled_value": column(labelled.value, has_labelled),
                "labelled_ci_low": column(labelled.ci_low, has_labelled),
                "labelled_ci_high": column(labelled.ci_high, has_labelled),
            }
        )
