"""Which pairs of groups a policy's waivers cover."""

from collections.abc import Iterator

import numpy as np

from faircode.comparing.group_pairs import GroupPairs, Mask
from faircode.counts import UNKNOWN, AttributeCounts, Membership, membership_of
from faircode.errors import InputError, suggestion
from faircode.measures.metrics import Metric
from faircode.tasks import metric_named
from faircode.values import value_key
from pipeline.config.sections import Gate, Waiver
from pipeline.record.schema import Record


def _is_for(waiver: Waiver, metric: Metric) -> bool:
    waived = metric_named(waiver.metric) if waiver.metric else metric
    return waived is metric or (metric.part_of is waived and metric.limit == waived.limit)


class Waivers:
    def __init__(self, record: Record, policy: Gate) -> None:
        vanished = record.comparison.vanished if record.comparison else []
        self.by_group: list[tuple[Membership, Waiver]] = []
        for waiver in policy.waive:
            attribute = record.counts.attribute(
                record.settings.attribute(waiver.attribute, "gate.waive")
            )
            known = [
                *attribute.groups,
                *attribute.too_small,
                *(group for name, group in vanished if name == attribute.name),
            ]
            keys = {"unknown": UNKNOWN} if UNKNOWN in known else {}
            keys |= {value_key(group): value_key(group) for group in known}
            if not (key := keys.get(value_key(waiver.group))):
                hint = suggestion(waiver.group, known)
                raise InputError(
                    f"gate.waive: {attribute.name} has no group {waiver.group!r}. {hint}"
                )
            if key == value_key(attribute.reference):
                raise InputError(
                    f"gate.waive names {waiver.group!r}, the reference, which would waive all of "
                    f"{attribute.name}. Choose another reference, or set gate.attributes."
                )
            classes = list(record.counts.class_totals)
            if waiver.of_class and value_key(waiver.of_class) not in map(value_key, classes):
                hint = suggestion(waiver.of_class, classes) if classes else "Leave it out."
                raise InputError(f"gate.waive: there is no class {waiver.of_class!r}. {hint}")
            self.by_group.append((membership_of([(attribute.name, key)], waiver.of_class), waiver))

    def cover_group(
        self, attribute: AttributeCounts, group: str, metric: Metric | None = None
    ) -> bool:
        """Whether it is waived whole, or for this metric whatever the gap's size."""
        return any(
            key <= attribute.membership(group)
            and (not waiver.metric or (metric and _is_for(waiver, metric) and not waiver.ceiling))
            for key, waiver in self.by_group
        )

    def reach(self, pairs: GroupPairs, metric: Metric) -> Iterator[tuple[Waiver, Mask, Mask]]:
        """Each waiver for this metric, the pairs that it is about, and those past its ceiling.

        It is about its group, and each cell of an intersection that the group is part of.
        """
        for key, waiver in self.by_group:
            if _is_for(waiver, metric):
                members = np.array(
                    [key <= pairs.attribute.membership(n) for n in pairs.names], bool
                )
                about = members[pairs.group] | members[pairs.against]
                past = [pairs.beyond(metric, rate, waiver.ceiling) for rate in metric.measures]
                yield waiver, about, about & np.logical_or.reduce(past) & bool(waiver.ceiling)

    def cover(self, pairs: GroupPairs, metric: Metric) -> Mask:
        covered = np.zeros(len(pairs.group), dtype=bool)
        for _, about, past in self.reach(pairs, metric):
            covered |= about & ~past
        return covered
