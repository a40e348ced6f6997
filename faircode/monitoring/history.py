"""The count table's margins in each period: all that monitoring keeps of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from faircode.counting.attributes import with_reference
from faircode.counting.dates import Calendar
from faircode.counts import CountTable, Roles
from faircode.errors import InputError
from faircode.margins import UNKNOWN, AttributeCounts, Counts
from faircode.spec import MAX_PERIOD_CELLS, AuditSpec
from faircode.values import Column


@dataclass(frozen=True)
class PeriodCounts:
    """A group with no rows in it is not listed. Labels are `pending` while they may yet change."""

    name: str
    start: str
    counts: Counts
    pending: bool = False


@dataclass(frozen=True)
class History:
    """Every period from the first to the last. `groups` lists each attribute's, reference first."""

    by: str
    periods: tuple[PeriodCounts, ...]
    groups: dict[str, tuple[str, ...]]
    undated: int = 0

    @property
    def names(self) -> list[str]:
        return [period.name for period in self.periods]

    @property
    def rows(self) -> int:
        return sum(period.counts.overall.rows for period in self.periods)

    @property
    def has_labels(self) -> bool:
        return any(period.counts.overall.labelled for period in self.periods)

    def of(self, attribute: str) -> list[AttributeCounts]:
        return [period.counts.attribute(attribute) for period in self.periods]


def history(table: CountTable, spec: AuditSpec, least: int) -> History:
    """Where a group has fewer than `least` people in a period, those rows join no count."""
    calendar = table.keys["period"]
    assert isinstance(calendar, Calendar)
    cells = sum(prod(table.shape(("period", role))) for role in spec.groups)
    if cells > MAX_PERIOD_CELLS:
        raise InputError(
            f"Periods times groups make {cells:,}; the limit is {MAX_PERIOD_CELLS:,}. Choose "
            "longer periods, or fewer groups."
        )
    kept = table.without(("period",), [0])
    undated, dated = int(table.sums["rows"].sum() - kept.sums["rows"].sum()), kept
    while small := [
        (by, p) for r in spec.groups if (p := _small(kept, by := ("period", r), least))
    ]:
        for by, places in small:
            kept = kept.without(by, places)
    attributes = [list(_by_period(kept, dated, role, a.name)) for role, a in spec.groups.items()]
    overall, first_pending = kept.margin(["period"]), len(calendar.names) - calendar.pending
    periods = (
        PeriodCounts(name, start, Counts(overall[name], tuple(own)), place >= first_pending)
        for place, (name, start, *own) in enumerate(
            zip(calendar.names, calendar.starts, *attributes, strict=True)
        )
    )
    return History(calendar.by, tuple(periods), dict(_groups(dated, spec)), undated)


def _small(table: CountTable, by: Roles, least: int) -> list[int]:
    if least < 2:
        return []
    heads = table.heads(by)
    return list(map(int, np.flatnonzero((heads > 0) & (heads < least))))


def _groups(table: CountTable, spec: AuditSpec) -> Iterator[tuple[str, tuple[str, ...]]]:
    for role, attribute in spec.groups.items():
        whole = with_reference(attribute.name, table.margin([role]), attribute.reference)
        named = sorted(whole.compared, key=lambda n: (n != whole.reference, -whole.groups[n].rows))
        yield attribute.name, (*named, *[UNKNOWN] * (UNKNOWN in whole.groups))


def _by_period(
    kept: CountTable, whole: CountTable, role: str, attribute: str
) -> Iterator[AttributeCounts]:
    key = kept.keys[role]
    names = (*key.names, UNKNOWN)
    found = iter(
        kept.keyed("group", (role,), Column(key.codes % len(names), names))
        .margin(["period", "group"])
        .values()
    )
    by = ("period", role)
    rows = np.bincount(whole.places(by), whole.sums["rows"], prod(whole.shape(by)))
    for present in np.roll(rows.reshape(whole.shape(by))[1:], -1, axis=1):
        groups = dict(zip(names, found, strict=False))
        gone = (
            name for name, had in zip(names, present, strict=True) if had and not groups[name].rows
        )
        filled = {name: counts for name, counts in groups.items() if counts.rows}
        yield AttributeCounts(attribute, None, filled, too_small=tuple(gone))
