"""Whether an earlier audit's counts, its *baseline*, may be published beside a new audit's.

Each is safe alone. But where they differ by a few people, a subtraction gives those people away.
"""

from dataclasses import dataclass, replace

import numpy as np

from faircode.comparing.changes import Change
from faircode.counts import Counts, GroupKey
from faircode.group_counts import GroupCounts
from faircode.spec import AuditSpec
from faircode.tasks import task_of

_PRINTED_DIGITS = 3


@dataclass(frozen=True)
class Published:
    """An audit's counts as they were published, and how many rows it left out for privacy."""

    spec: AuditSpec
    counts: Counts
    rows_withheld: int

    @property
    def rows_decided(self) -> int:
        return self.counts.overall.rows + self.rows_withheld


def can_stand_beside(old: Published, new: Published) -> bool:
    """Whether the old counts show no few people, either alone or less the new ones."""
    return not (
        _withhold_other_rows_of_one_table(old, new)
        or _differ_by_a_few(old, new)
        or _has_a_small_group(old, new.spec.min_group_size)
    )


def as_printed(change: Change) -> Change:
    """For where the baseline's counts are not published: all of a gap's digits would give them."""
    rounded = {
        name: round(figure, _PRINTED_DIGITS)
        for name, figure in vars(change).items()
        if isinstance(figure, float)
    }
    return replace(change, **rounded)  # type: ignore[arg-type]


def _withhold_other_rows_of_one_table(old: Published, new: Published) -> bool:
    """The one audit then shows what the other hides."""
    if old.rows_decided != new.rows_decided:
        return False
    return old.rows_withheld != new.rows_withheld or _withheld(old.counts) != _withheld(new.counts)


def _withheld(counts: Counts) -> set[GroupKey]:
    return {
        (attribute.name, name)
        for attribute in counts.single
        for name in (*attribute.too_small, *attribute.few_labels)
    }


def _differ_by_a_few(old: Published, new: Published) -> bool:
    """Whether one table seems to be the other with rows or labels added, a few to some group."""
    cells_by_label = task_of(new.spec).cells_by_label

    def rows_and_labels(group: GroupCounts) -> list[int]:
        return [group.rows, *(group.count(cells) for cells in cells_by_label)]

    shared = _groups_in_both(old.counts, new.counts)
    before = np.array([rows_and_labels(group) for group, _ in shared])
    after = np.array([rows_and_labels(group) for _, group in shared])
    added = after - before
    if (added > 0).any() and (added < 0).any():
        return False  # Neither table is part of the other.

    rows = np.abs(added[:, 0])
    labels = np.abs(added[:, 1:]).sum(axis=1)
    return any(0 < people < new.spec.min_group_size for people in (*rows, *labels))


def _groups_in_both(old: Counts, new: Counts) -> list[tuple[GroupCounts, GroupCounts]]:
    """The old and the new counts of everyone, and of each group that both audits have."""
    old_groups = {
        attribute.membership(name): group
        for attribute in old.attributes
        for name, group in attribute.groups.items()
    }
    found = [(old.overall, new.overall)]
    for attribute in new.attributes:
        for name, group in attribute.groups.items():
            if before := old_groups.get(attribute.membership(name)):
                found.append((before, group))
    return found


def _has_a_small_group(old: Published, least: int) -> bool:
    """The baseline may have been protected less strictly than the new audit asks."""
    groups = [group for attribute in old.counts.attributes for group in attribute.groups.values()]
    sizes = [group.labelled for group in groups]
    if old.spec.min_group_size < least:
        sizes.extend(group.heads for group in groups)
    return any(0 < size < least for size in sizes)
