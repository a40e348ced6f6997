"""A waiver excuses a group from the policy, in the gate and in monitoring alike."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from faircode.comparing.group_pairs import GroupPairs
from faircode.comparing.pair_arrays import Mask
from faircode.counts import UNKNOWN, AttributeCounts, Counts, GroupKey, Membership, membership_of
from faircode.errors import InputError, suggestion
from faircode.measures.metrics import Metric
from faircode.tasks import every_metric
from faircode.values import spelling, value_key


def known_metric(name: str) -> Metric:
    """The metric of a name that a user gave."""
    metrics = every_metric()
    if name not in metrics:
        raise InputError(f"there is no metric {name!r}. {suggestion(name, list(metrics))}")
    return metrics[name]


def attribute_among(name: str, attributes: Sequence[str], setting: str) -> str:
    """The attribute that a user means by this name, in any spelling."""
    for attribute in attributes:
        if value_key(attribute) == value_key(name):
            return attribute
    hint = suggestion(name, attributes)
    raise InputError(f"{setting} is {name!r}, which is not in groups. {hint}")


@dataclass(frozen=True)
class GroupWaiver:
    """It excuses a group's lack of data, on every metric or on one `metric`.

    Only with a `ceiling` does it also excuse a gap that is flagged, up to that size. It holds for
    each cell of an intersection that the group is part of, and with `of_class` for that one of
    several classes. `until` is its last day.
    """

    attribute: str
    group: str
    metric: str | None = None
    ceiling: float | None = None
    of_class: str | None = None
    until: str | None = None

    def __post_init__(self) -> None:
        try:
            self.has_expired(date.min)
        except ValueError:
            raise InputError(
                f"a waiver's `until` is {self.until!r}. Write it like 2027-03-31."
            ) from None
        metric = None if self.metric is None else known_metric(self.metric)
        if not self.ceiling:
            return
        if metric is None:
            raise InputError("a waiver's `ceiling` needs its `metric`")
        if self.ceiling >= metric.measure.unit.largest_gap and not metric.is_ratio:
            raise InputError(f"the `ceiling` of {metric.name} is a share, such as 0.15")

    @classmethod
    def from_settings(cls, given: Mapping[str, Any]) -> "GroupWaiver":
        """From a waiver as a config has it. Its `reason` is for the reader, and is not kept."""
        known = [field.name for field in fields(cls)]
        for key in given:
            if key not in (*known, "reason"):
                raise InputError(f"A waiver has no {key!r}. {suggestion(str(key), known)}")
        if not {"attribute", "group"} <= given.keys():
            raise InputError("A waiver needs its `attribute` and its `group`.")
        settings = {key: given[key] for key in known if given.get(key) is not None}
        ceiling = settings.pop("ceiling", None)
        if ceiling is not None and not ceiling > 0:
            raise InputError(f"A waiver's `ceiling` is {ceiling!r}. Use a number above 0.")
        return cls(**{key: spelling(value) for key, value in settings.items()}, ceiling=ceiling)

    @property
    def scope(self) -> str:
        """What it excuses, in a few words."""
        text = f"{self.attribute} {self.group}"
        if self.metric:
            text += f" on {known_metric(self.metric).title.lower()}"
        if self.of_class:
            text += f" for {self.of_class}"
        if self.ceiling:
            text += f" up to {self.ceiling:g}"
        if self.until:
            text += f" until {self.until}"
        return text

    def has_expired(self, today: date) -> bool:
        return self.until is not None and date.fromisoformat(self.until) < today

    def names_group(self, attribute: AttributeCounts, group: str) -> bool:
        """Whether this is its group, for whichever metric or class."""
        return membership_of([(self.attribute, self.group)], None) <= attribute.membership(group)

    def in_audit(self, counts: Counts, vanished: Collection[GroupKey]) -> "GroupWaiver":
        """With its names spelt as in the counts. It is refused if it cannot apply to them."""
        names = [attribute.name for attribute in counts.single]
        attribute = counts.attribute(attribute_among(self.attribute, names, "gate.waive"))
        gone = [group for name, group in vanished if name == attribute.name]
        known = [*attribute.groups, *attribute.too_small, *gone]
        group = self._group_among(known)
        if group is None:
            hint = suggestion(self.group, known)
            raise InputError(f"gate.waive: {attribute.name} has no group {self.group!r}. {hint}")
        if value_key(group) == value_key(attribute.reference):
            raise InputError(
                f"gate.waive names {self.group!r}, the reference, which would waive all of "
                f"{attribute.name}. Choose another reference, or set gate.attributes."
            )
        classes = list(counts.class_totals)
        if self.of_class and value_key(self.of_class) not in map(value_key, classes):
            hint = suggestion(self.of_class, classes) if classes else "Leave it out."
            raise InputError(f"gate.waive: there is no class {self.of_class!r}. {hint}")
        return replace(self, attribute=attribute.name, group=group)

    def in_monitoring(self, groups: Mapping[str, Sequence[str]]) -> "GroupWaiver | None":
        """With its names spelt as in `groups`, which has each attribute's, reference first.

        It is None for a group without rows, and for the reference, which would waive every gap.
        """
        attribute = attribute_among(self.attribute, list(groups), "gate.waive")
        group = self._group_among(groups[attribute])
        if group is None or group == groups[attribute][0] or self.of_class:
            return None
        return replace(self, attribute=attribute, group=group)

    def _group_among(self, groups: Collection[str]) -> str | None:
        """The one that it names, in any spelling. "unknown" can name the rows without a group."""
        by_key = {"unknown": UNKNOWN} if UNKNOWN in groups else {}
        by_key |= {value_key(group): group for group in groups}
        return by_key.get(value_key(self.group))

    def is_about(self, attribute: AttributeCounts, group: str) -> bool:
        """Whether this is its group, or a cell that its group is part of."""
        return self._membership <= attribute.membership(group)

    @cached_property
    def _membership(self) -> Membership:
        return membership_of([(self.attribute, self.group)], self.of_class)

    def is_for(self, metric: Metric) -> bool:
        """A waiver for a whole, such as equalized odds, is also for the parts with its limit."""
        if self.metric in (None, metric.name):
            return True
        return self.metric == metric.whole.name and metric.limit == metric.whole.limit

    def excuses_lack_of_data(self, metric: Metric | None) -> bool:
        """Whether it needs no figure of this metric at all; with None, of any metric."""
        if metric is None:
            return self.metric is None
        return self.is_for(metric) and not self.ceiling

    def limit(self, metric: Metric) -> float:
        """The largest gap that it excuses. A ratio is taken the way round that is above 1."""
        if not self.ceiling:
            return np.inf
        return max(self.ceiling, 1 / self.ceiling) if metric.is_ratio else self.ceiling

    def pairs_about(self, pairs: GroupPairs) -> Mask:
        """The pairs that have its group on either side."""
        is_own = np.array([self.is_about(pairs.attribute, name) for name in pairs.names], bool)
        return np.asarray(is_own[pairs.group] | is_own[pairs.against])

    def pairs_past_ceiling(self, pairs: GroupPairs, metric: Metric) -> Mask:
        """Those of its pairs whose gap is larger than it excuses."""
        past = np.zeros(len(pairs.group), dtype=bool)
        if not self.ceiling:
            return past
        for measure in metric.measures:
            past |= pairs.beyond(metric, measure, self.ceiling)
        return past & self.pairs_about(pairs)


def waived_pairs(waivers: Iterable[GroupWaiver], pairs: GroupPairs, metric: Metric) -> Mask:
    """The pairs that need not be cleared on this metric, because one of the waivers says so."""
    waived = pairs.no_pairs()
    for waiver in waivers:
        if waiver.is_for(metric):
            waived |= waiver.pairs_about(pairs) & ~waiver.pairs_past_ceiling(pairs, metric)
    return waived


def accepted_pairs(waivers: Iterable[GroupWaiver], pairs: GroupPairs, metric: Metric) -> Mask:
    """The pairs whose gap on this metric may be real, as it is within a waiver's ceiling."""
    return waived_pairs([waiver for waiver in waivers if waiver.ceiling], pairs, metric)
