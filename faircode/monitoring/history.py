"""The count table's margins in each period: all that monitoring keeps of the rows."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from faircode.counting.attributes import with_reference
from faircode.counting.dates import Calendar
from faircode.counting.tally import Tally
from faircode.counts import Cell, CountTable
from faircode.errors import InputError
from faircode.margins import UNKNOWN, AttributeCounts, Counts
from faircode.spec import MAX_PERIOD_CELLS
from faircode.values import BLANK, Column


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
    latest: int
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


# Gives the tally less the rows that cannot be published, and the cells that are hidden besides.
Protector = Callable[[Tally], tuple[Tally, set[Cell]]]


def history(tally: Tally, protect: Protector | None = None) -> History:
    spec, table = tally.spec, tally.table(["period"])
    calendar = table.keys["period"]
    assert isinstance(calendar, Calendar)
    needs = [("period", role) for role in spec.groups]
    cells = sum(prod(tally.codebook.shape(by)) for by in needs)
    if cells > MAX_PERIOD_CELLS:
        raise InputError(
            f"Periods times groups make {cells:,}; the limit is {MAX_PERIOD_CELLS:,}. Choose "
            "longer periods, or fewer groups."
        )
    undated = int(table.sums["rows"][calendar.codes == BLANK].sum())
    dated = tally.without([(("period",), 0)])
    kept, hidden = protect(dated) if protect else (dated, set())
    kept.hold(needs)
    attributes = [
        list(_by_period(kept.table(by), dated.table(by), hidden, by[1], attribute.name))
        for by, attribute in zip(needs, spec.groups.values(), strict=True)
    ]
    overall = kept.table(["period"]).margin(["period"])
    first_pending = len(calendar.names) - calendar.pending
    periods = (
        PeriodCounts(name, start, Counts(overall[name], tuple(own)), place >= first_pending)
        for place, (name, start, *own) in enumerate(
            zip(calendar.names, calendar.starts, *attributes, strict=True)
        )
    )
    return History(calendar.by, tuple(periods), dict(_groups(dated)), calendar.latest, undated)


def _groups(tally: Tally) -> Iterator[tuple[str, tuple[str, ...]]]:
    for role, attribute in tally.spec.groups.items():
        groups = tally.table([role]).margin([role])
        whole = with_reference(attribute.name, groups, attribute.reference)
        named = sorted(whole.compared, key=lambda n: (n != whole.reference, -whole.groups[n].rows))
        yield attribute.name, (*named, *[UNKNOWN] * (UNKNOWN in whole.groups))


def _by_period(
    kept: CountTable, whole: CountTable, hidden: Collection[Cell], role: str, attribute: str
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
    for places in np.roll(np.arange(len(rows)).reshape(whole.shape(by))[1:], -1, axis=1).tolist():
        groups = list(zip(names, places, found, strict=False))
        filled = {
            name: counts
            for name, place, counts in groups
            if counts.rows and (by, place) not in hidden
        }
        gone = (name for name, place, _ in groups if rows[place] and name not in filled)
        yield AttributeCounts(attribute, None, filled, too_small=tuple(gone))
