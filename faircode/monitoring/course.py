"""From the counts of each period to everything that monitoring concludes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from faircode.analysis.findings import Finding
from faircode.analysis.pairs import Mask
from faircode.measures.metrics import METRICS, PRIMARY, Metric, metrics_of
from faircode.measures.rates import LABELLED, RATES
from faircode.monitoring.alarms import Alarm, Status, Watch
from faircode.monitoring.history import History
from faircode.monitoring.shifts import changing_groups, gaps_in_the_data, leaps
from faircode.monitoring.trends import Trend, Trends
from faircode.spec import Rules


class Course:
    """`limits` gives some metrics tolerances of their own."""

    def __init__(self, history: History, rules: Rules, limits: Mapping[str, float]) -> None:
        self.history, self.rules, self.limits = history, rules, limits
        self.metrics = [
            m for m in metrics_of(rules.task) if history.has_labels or not m.needs_labels
        ]
        self._leaps = list(leaps(history))
        self.doubts = {
            now: "the base rate has leapt" for periods, _ in self._leaps for now in periods
        }
        self.doubts |= {
            now: "labels are not due" for now, p in enumerate(history.periods) if p.pending
        }
        self.trends = {name: Trends(history, name, self.doubts, rules) for name in history.groups}

    def band(self, metric: Metric) -> tuple[float, float]:
        return metric.band(metric.under(self.rules, self.limits))

    @cached_property
    def _watches(self) -> list[Watch]:
        """The risk of a false alarm is shared equally between attributes, then between gaps."""
        compared = [trends for trends in self.trends.values() if trends.others]
        metrics = [metric for metric in self.metrics if not metric.rates[1:]]
        return [
            Watch(
                trends,
                metric,
                metric.under(self.rules, self.limits),
                self.history,
                self.rules.alpha / (len(compared) * len(metrics) * 2 * len(trends.others)),
            )
            for trends in compared
            for metric in metrics
        ]

    @cached_property
    def alarms(self) -> tuple[Alarm, ...]:
        """Those that stand come first, and among them plain differences, the largest leading."""
        primary = {metric.name for metric in PRIMARY}

        def order(alarm: Alarm) -> tuple[bool, bool, float]:
            size = 0 if METRICS[alarm.metric].is_ratio else abs(alarm.value or 0)
            return bool(alarm.ended), alarm.metric not in primary, -size

        return tuple(sorted((a for watch in self._watches for a in watch.alarms()), key=order))

    @cached_property
    def statuses(self) -> tuple[Status, ...]:
        return tuple(status for watch in self._watches for status in watch.statuses())

    def findings(self) -> Iterator[Finding]:
        alike: dict[object, list[Alarm]] = defaultdict(list)
        for alarm in self.alarms:
            alike[alarm.attribute, alarm.group, bool(alarm.ended)].append(alarm)
        for lead, *others in alike.values():
            yield Finding(
                code="alarm_ended" if lead.ended else "alarm",
                attribute=lead.attribute,
                group=lead.group,
                reference=lead.reference,
                metric=lead.metric,
                confirmed=not lead.ended,
                evidence=vars(lead) | {"also": sorted({a.metric for a in others} - {lead.metric})},
            )
        yield from (finding for _, finding in self._leaps)
        yield from changing_groups(self.history, self.rules)
        yield from gaps_in_the_data(self.history)

    def alarming(self, trends: Trends, metric: Metric) -> Mask:
        """By period and other group. Equalized odds is, where either of its parts is."""
        names = {
            metric.name,
            *(m.name for m in self.metrics if metric.rates[1:] and m.part_of == metric.name),
        }
        periods = {name: place for place, name in enumerate(self.history.names)}
        found = np.zeros((len(periods), len(trends.names)), dtype=bool)
        for alarm in (
            a for a in self.alarms if a.attribute == trends.attribute and a.metric in names
        ):
            during = slice(periods[alarm.raised], periods[alarm.ended] if alarm.ended else None)
            found[during, trends.names.index(alarm.group)] = True
        return found[:, trends.others]

    def table(self) -> pd.DataFrame:
        """periods.csv: a rate has no reference."""
        rates = [LABELLED, *(r for r in RATES if self.history.has_labels or not r.needs_labels)]
        parts = []
        for trends in self.trends.values():
            for rate in rates:
                name = "labelled_share" if rate is LABELLED else rate.name
                parts.append(self._rows(trends, name, trends.rate(rate), None))
            for metric in self.metrics if trends.others else ():
                parts.append(
                    self._rows(
                        trends, metric.name, trends.gap(metric), self.alarming(trends, metric)
                    )
                )
        table = pd.concat(parts).sort_values("period", kind="stable", ignore_index=True)
        return table.astype({"n_group": "Int64", "n_reference": "Int64"})

    def _rows(self, trends: Trends, name: str, trend: Trend, alarms: Mask | None) -> pd.DataFrame:
        places = list(range(len(trends.names))) if alarms is None else trends.others
        is_bounded = trend.low < trend.high
        doubts = [self.doubts.get(now, "labels are missing") for now in range(len(trend.low))]
        notes = np.select(
            [
                np.isnan(trend.n_group) | (np.isnan(trend.n_reference) & (alarms is not None)),
                is_bounded,
                np.isnan(trend.value),
            ],
            [
                "withheld: too few people",
                np.char.add("bounds only: ", doubts)[:, None],
                "undefined",
            ],
            "",
        )
        figures = {
            "value": trend.value,
            "ci_low": trend.ci_low,
            "ci_high": trend.ci_high,
            "n_group": trend.n_group,
            "n_reference": trend.n_reference,
            "bound_low": np.where(is_bounded, trend.low, np.nan),
            "bound_high": np.where(is_bounded, trend.high, np.nan),
            "labelled_share": trends.range(LABELLED).low.value[:, places],
        }
        return pd.DataFrame(
            {
                "period": np.repeat(self.history.names, len(places)),
                "attribute": trends.attribute,
                "group": [trends.names[place] for place in places] * len(trend.low),
                "reference": None if alarms is None else trends.names[0],
                "metric": name,
                **{key: np.where(np.isfinite(v), v, np.nan).ravel() for key, v in figures.items()},
                "alarm": False if alarms is None else alarms.ravel(),
                "note": notes.ravel(),
            }
        )
