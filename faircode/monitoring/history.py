"""The counts of each group in each period: all that monitoring keeps of the rows.

Throughout this folder, a period's *place* is its position from the first period, and a group's
is its position in `History.groups`, where the reference has place 0.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from faircode.count_table import Cell, CountTable
from faircode.counting.margins import with_reference
from faircode.counting.periods import Calendar
from faircode.counting.row_counter import RowCounter
from faircode.counts import UNKNOWN, AttributeCounts, Counts, Overlap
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

    @property
    def has_rows(self) -> bool:
        """Whether it has any, even if they are all withheld."""
        return bool(self.counts.overall.rows or self.counts.attributes[0].too_small)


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
        return sum(counts.rows for counts in self.overall)

    @property
    def has_labels(self) -> bool:
        return any(counts.labelled for counts in self.overall)

    def metrics(self, rules: Rules) -> list[Metric]:
        """Those that these counts can have."""
        has_labels = self.has_labels
        return [m for m in task_of(rules).metrics if has_labels or not m.needs_labels]

    def of(self, attribute: str) -> list[AttributeCounts]:
        return [period.counts.attribute(attribute) for period in self.periods]

    def reference(self, attribute: str) -> str:
        return self.groups[attribute][0]

    @cached_property
    def overall(self) -> list[GroupCounts]:
        """Everyone's counts in each period."""
        return [period.counts.overall for period in self.periods]

    @cached_property
    def current(self) -> int:
        """The place of the last period that has rows, but for strays after an empty one."""
        now = self.latest
        while now + 1 < len(self.periods) and self.overall[now + 1].rows:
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


# It gives the counter without the rows that cannot be published, and the cells to hide besides.
Protector = Callable[[RowCounter], tuple[RowCounter, set[Cell]]]


def history(counter: RowCounter, protect: Protector) -> History:
    """Count the rows. `protect` decides what may be shown; see `faircode.privacy.periods`."""
    table = counter.table(["period"])
    calendar = table.keys["period"]
    assert isinstance(calendar, Calendar)
    _refuse_too_many_cells(counter)

    is_undated = calendar.codes == BLANK
    dated = counter.without([_period_cell(BLANK)]) if is_undated.any() else counter
    shown, hidden = protect(dated)
    periods = _period_counts(calendar, shown, dated, hidden)
    groups = _groups(dated)
    undated = int(table.sums["rows"][is_undated].sum())
    undated_counts = _undated(counter, len(periods), groups) if undated else None
    return History(calendar.by, periods, groups, calendar.latest, undated, undated_counts)


def _period_cell(code: int) -> Cell:
    """A count table has the rows without a date first, and then each period."""
    return ("period",), code - BLANK


def _refuse_too_many_cells(counter: RowCounter) -> None:
    spec = counter.spec
    cells = sum(prod(counter.codebook.shape(("period", role))) for role in spec.groups)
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


def _period_counts(
    calendar: Calendar, shown: RowCounter, dated: RowCounter, hidden: Collection[Cell]
) -> tuple[PeriodCounts, ...]:
    attributes = dated.spec.groups
    shown.hold([("period", role) for role in attributes])
    by_attribute = []
    for role, attribute in attributes.items():
        by = ("period", role)
        by_attribute.append(
            _by_period(shown.table(by), dated.table(by), hidden, role, attribute.name)
        )
    overall = shown.table(["period"]).margin(["period"])
    first_pending = len(calendar.names) - calendar.pending
    periods = []
    for now, (name, start) in enumerate(zip(calendar.names, calendar.starts, strict=True)):
        overlap = Overlap(overall[name].rows)
        tables = [
            replace(own[now], overlap=overlap) if attribute.overlaps else own[now]
            for own, attribute in zip(by_attribute, attributes.values(), strict=True)
        ]
        counts = Counts(overall[name], tuple(tables))
        periods.append(PeriodCounts(name, start, counts, pending=now >= first_pending))
    return tuple(periods)


def _undated(counter: RowCounter, periods: int, groups: Mapping[str, Sequence[str]]) -> Counts:
    """The rows without a date, of those groups that have enough of them to be spoken of."""
    rest = counter.without(_period_cell(now) for now in range(periods))
    least = counter.spec.min_group_size
    attributes = []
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


def _groups(counter: RowCounter) -> dict[str, tuple[str, ...]]:
    """Each attribute's reference, then its other groups from the largest, then the unknown."""
    found = {}
    for role, attribute in counter.spec.groups.items():
        groups = counter.table([role]).margin([role])
        whole = with_reference(
            attribute.name, groups, attribute.reference, attribute.preferred_reference
        )
        # Nobody chose a reference of so few rows, and few gaps could be shown against it.
        if whole.reference and groups[whole.reference].rows < counter.spec.min_denominator:
            whole = with_reference(attribute.name, groups, attribute.reference)
        names = sorted(whole.compared, key=lambda n: (n != whole.reference, -whole.groups[n].rows))
        if UNKNOWN in whole.groups:
            names.append(UNKNOWN)
        found[attribute.name] = tuple(names)
    return found


def _by_period(
    shown: CountTable, whole: CountTable, hidden: Collection[Cell], role: str, attribute: str
) -> list[AttributeCounts]:
    """One attribute in each period. A group with rows in `whole` that is not shown is too small."""
    by = ("period", role)
    # The rows without a group become the last group, so that the margin has their counts too.
    key = shown.keys[role]
    names = (*key.names, UNKNOWN)
    with_unknown = shown.keyed("group", (role,), Column(key.codes % len(names), names))
    every_count = list(with_unknown.margin(["period", "group"]).values())

    # The table's own cells have the blanks first. Drop the undated, and move the unknown last.
    shape = whole.shape(by)
    cells = np.roll(np.arange(prod(shape)).reshape(shape)[1:], -1, axis=1).tolist()
    rows = np.bincount(whole.places(by), whole.sums["rows"], prod(shape))

    periods = []
    for now, own_cells in enumerate(cells):
        own_counts = every_count[now * len(names) : (now + 1) * len(names)]
        groups = {}
        too_small = []
        for name, cell, counts in zip(names, own_cells, own_counts, strict=True):
            if counts.rows and (by, cell) not in hidden:
                groups[name] = counts
            elif rows[cell]:
                too_small.append(name)
        periods.append(AttributeCounts(attribute, None, groups, too_small=tuple(too_small)))
    return periods
