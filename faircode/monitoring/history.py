"""The count table's margins in each period: all that monitoring keeps of the rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from faircode.count_table import Cell, CountTable
from faircode.counting.margins import with_reference
from faircode.counting.periods import Calendar
from faircode.counting.row_counter import RowCounter
from faircode.counts import UNKNOWN, AttributeCounts, Counts
from faircode.errors import InputError
from faircode.group_counts import CELLS, Confusion, GroupCounts, Moments
from faircode.measures.metrics import Metric
from faircode.spec import MAX_PERIOD_CELLS, Rules
from faircode.tasks import task_of
from faircode.values import BLANK, Codes, Column

RECENT = 12  # periods
_MOST_RESAMPLES = 20_000_000  # over all periods and groups; about half a minute


@dataclass(frozen=True)
class PeriodCounts:
    """A group with no rows in it is not listed. Labels are `pending` while they may yet change."""

    name: str
    start: str
    counts: Counts
    pending: bool = False


@dataclass(frozen=True)
class History:
    """Every period from the first to the last. `groups` lists each attribute's, reference first.

    `latest` is the place of the last period with more than a few stray rows. The
    `undated_counts` are not protected, so they are never stored.
    """

    by: str
    periods: tuple[PeriodCounts, ...]
    groups: dict[str, tuple[str, ...]]
    latest: int
    undated: int = 0
    undated_counts: Counts | None = field(default=None, compare=False, metadata={"exclude": True})

    @cached_property
    def names(self) -> list[str]:
        return [period.name for period in self.periods]

    @cached_property
    def days(self) -> Codes:
        """The day on which each period starts, as a number."""
        return np.array([date.fromisoformat(period.start).toordinal() for period in self.periods])

    @property
    def rows(self) -> int:
        return sum(period.counts.overall.rows for period in self.periods)

    @property
    def has_labels(self) -> bool:
        return any(period.counts.overall.labelled for period in self.periods)

    def metrics(self, rules: Rules) -> list[Metric]:
        """Those that these counts can have."""
        has_labels = self.has_labels
        return [m for m in task_of(rules).metrics if has_labels or not m.needs_labels]

    def of(self, attribute: str) -> list[AttributeCounts]:
        return [period.counts.attribute(attribute) for period in self.periods]

    @cached_property
    def current(self) -> int:
        """The place of the last period that has rows, but for strays after an empty one."""
        now = self.latest
        while now + 1 < len(self.periods) and self.periods[now + 1].counts.overall.rows:
            now += 1
        return now

    @cached_property
    def last_due(self) -> int:
        """The place of the last period whose labels are due; -1 if there is none."""
        waiting = sum(period.pending for period in self.periods)
        return min(self.current, len(self.periods) - 1 - waiting)

    def pooled_groups(
        self, attribute: str, periods: Iterable[int], names: Iterable[str]
    ) -> dict[str, Confusion]:
        """The counts of these periods together, for those of the named groups that have rows."""
        tables = [self.periods[now].counts.attribute(attribute).groups for now in periods]
        found = {name: [table[name] for table in tables if name in table] for name in names}
        return {name: pooled(parts) for name, parts in found.items() if parts}


def pooled(parts: Sequence[GroupCounts]) -> Confusion:
    """The counts of several periods as one. A person counts anew in each of them."""
    cells: dict[str, Any] = {cell: sum(getattr(part, cell) for part in parts) for cell in CELLS}
    weighted = [part.moments for part in parts if part.moments]
    if not weighted:
        return Confusion(**cells)
    moments = Moments(
        totals=tuple(np.sum([own.totals for own in weighted], axis=0).tolist()),
        products=tuple(map(tuple, np.sum([own.products for own in weighted], axis=0).tolist())),
        heavy=max(own.heavy for own in weighted),
    )
    return Confusion(**cells, moments=moments)


# Gives the tally less the rows that cannot be published, and the cells that are hidden besides.
Protector = Callable[[RowCounter], tuple[RowCounter, set[Cell]]]


def history(counter: RowCounter, protect: Protector | None = None) -> History:
    spec, table = counter.spec, counter.table(["period"])
    calendar = table.keys["period"]
    assert isinstance(calendar, Calendar)
    needs = [("period", role) for role in spec.groups]
    cells = sum(prod(counter.codebook.shape(by)) for by in needs)
    if cells > MAX_PERIOD_CELLS:
        raise InputError(
            f"Periods times groups make {cells:,}; the limit is {MAX_PERIOD_CELLS:,}. Choose "
            "longer periods, or fewer groups."
        )
    if spec.intervals == "bootstrap" and cells * spec.resamples > _MOST_RESAMPLES:
        raise InputError(
            f"Bootstrap intervals for {cells:,} periods times groups would take too long. Set "
            "intervals to score, or choose longer periods."
        )
    undated = int(table.sums["rows"][calendar.codes == BLANK].sum())
    dated = counter.without([(("period",), 0)])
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
    groups = dict(_groups(dated))
    undated_counts = _undated(counter, len(calendar.names), groups) if undated else None
    return History(calendar.by, tuple(periods), groups, calendar.latest, undated, undated_counts)


def _undated(counter: RowCounter, periods: int, groups: Mapping[str, Sequence[str]]) -> Counts:
    """The rows without a date, of those groups that have enough of them to be spoken of."""
    rest = counter.without((("period",), place + 1) for place in range(periods))
    least, attributes = counter.spec.min_group_size, []
    for role, attribute in counter.spec.groups.items():
        found = rest.table(["period", role]).margin([role])
        large = {
            name: counts
            for name, counts in found.items()
            if name in groups[attribute.name] and counts.heads >= least
        }
        attributes.append(AttributeCounts(attribute.name, None, large))
    [overall] = rest.table(["period"]).margin().values()
    return Counts(overall, tuple(attributes))


def _groups(counter: RowCounter) -> Iterator[tuple[str, tuple[str, ...]]]:
    for role, attribute in counter.spec.groups.items():
        groups = counter.table([role]).margin([role])
        whole = with_reference(attribute.name, groups, attribute.reference)
        named = sorted(whole.compared, key=lambda n: (n != whole.reference, -whole.groups[n].rows))
        if UNKNOWN in whole.groups:
            named.append(UNKNOWN)
        yield attribute.name, tuple(named)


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
