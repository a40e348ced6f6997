"""Gaps that someone has accepted, each between two groups, in one direction and up to a ceiling.

A waiver excuses a group against every other, either way round. These are narrower, since they
are taken from one audit and must not excuse anything that it did not show.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from faircode.counts import Membership, membership_of

Cell = Sequence[str]  # a group of each of some attributes; outside an intersection, just one
# A metric, the upper side and the lower. None stands for any other group.
_Key = tuple[str, Membership | None, Membership | None]


@dataclass(frozen=True, kw_only=True)
class AcceptedGap:
    """`size` is what the audit measured. A ratio is taken the way round that is above 1."""

    attributes: tuple[str, ...]
    group: tuple[str, ...]
    other: tuple[str, ...]
    metric: str
    is_higher: bool  # whether the group lies above the other
    is_reference: bool  # whether the other is the reference
    size: float
    ceiling: float
    is_tolerated: bool = (
        False  # the pair fails on another metric, and this ceiling is the tolerance
    )
    of_class: str | None = None


@dataclass(frozen=True)
class AcceptedGaps:
    gaps: tuple[AcceptedGap, ...] = ()

    def ceiling(
        self,
        metric: str,
        attributes: Sequence[str],
        upper: Cell,
        lower: Cell,
        of_class: str | None = None,
    ) -> float | None:
        """How far `upper` may lie above `lower`, if that was accepted at all.

        A group that stands apart from the reference also stands apart from the groups that are
        like the reference, and so do its cells. More rows would show those gaps too, so they get
        the same ceiling, unless they have one of their own.
        """
        above, below = (_membership(attributes, cell, of_class) for cell in (upper, lower))
        if own := self._ceilings.get((metric, above, below)):
            return own
        implied = [
            self._ceilings.get((metric, above, None)),
            self._ceilings.get((metric, None, below)),
        ]
        if len(attributes) > 1:
            for attribute, high, low in zip(attributes, upper, lower, strict=True):
                if high != low:
                    implied.append(self.ceiling(metric, [attribute], [high], [low], of_class))
        return max(filter(None, implied), default=None)

    @cached_property
    def _ceilings(self) -> dict[_Key, float]:
        found: dict[_Key, float] = {}
        for gap in self.gaps:
            group = _membership(gap.attributes, gap.group, gap.of_class)
            others: list[Membership | None] = [_membership(gap.attributes, gap.other, gap.of_class)]
            if gap.is_reference:
                others.append(None)
            for other in others:
                key = (gap.metric, group, other) if gap.is_higher else (gap.metric, other, group)
                found[key] = max(gap.ceiling, found.get(key, 0))
        return found


def _membership(attributes: Sequence[str], cell: Cell, of_class: str | None) -> Membership:
    return membership_of(zip(attributes, cell, strict=False), of_class)
