"""Count tables for attributes in which a person can be in several groups.

Rows are counted by their combination of boxes, so that each is counted once. A table that is asked
for by such an attribute is then *spread*: it has each line once for each of that line's groups. So
only its margins by that attribute mean anything. The combinations stay in it, under another key.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from faircode.count_table import Cell, CountTable, Derived, PersonSums, Roles, Step
from faircode.counting.groups import Combinations, Grouping
from faircode.values import BLANK, Codes, Column

_TICKED = "_ticked"
People = Callable[[Roles, tuple[Step, ...]], PersonSums]


def ticked(role: str) -> str:
    """The key of an attribute's combinations."""
    return role + _TICKED


def as_counted(by: Sequence[str]) -> Roles:
    """The keys by which the rows are counted, for a table by these."""
    return tuple(role.removesuffix(_TICKED) for role in by)


def by_combination(table: CountTable, by: Roles) -> Roles:
    """These keys of a spread table, with combinations in the place of overlapping groups."""
    return tuple(ticked(role) if ticked(role) in table.keys else role for role in by)


def as_asked(counted: CountTable, by: Sequence[str]) -> CountTable:
    """From a table as it was counted, one with these keys."""
    keys = {role: counted.keys.get(role) for role in as_counted(by)}
    combinations = {role: key for role, key in keys.items() if isinstance(key, Combinations)}
    if not combinations:
        return counted
    table = counted.added_up(as_counted(by))
    renamed = {
        ticked(role) if role in combinations else role: key for role, key in table.keys.items()
    }
    people = _spread_people(table.people, combinations) if table.people else None
    table = replace(table, keys=renamed, people=people)
    for role in (role for role in combinations if role in by):
        key = combinations[role]
        lines, boxes = _spread(table.keys[ticked(role)].codes, key)
        spread = table.lines(lines)
        groups = Grouping(boxes, key.boxes, key.attribute, key.reference)
        table = replace(table, keys={**spread.keys, role: groups}, sums=spread.sums)
    return table


def _spread(codes: Codes, key: Combinations) -> tuple[Codes, Codes]:
    """Each entry's position once for each of its boxes, and those boxes. A blank stays one."""
    ticked_or_blank = [*key.ticked, (BLANK,)]
    sizes = np.array([len(own) for own in ticked_or_blank])
    entries = np.repeat(np.arange(len(codes)), sizes[codes])
    # The first repeat of an entry takes its first box, and so on.
    repeat = np.arange(len(entries)) - np.searchsorted(entries, entries)
    first_box = sizes.cumsum() - sizes
    return entries, np.concatenate(ticked_or_blank)[first_box[codes][entries] + repeat]


def _spread_people(people: People, combinations: dict[str, Combinations]) -> People:
    """The rows hold combinations, so a key that follows from a group is worked out afterwards."""

    def spread(by: Roles, steps: tuple[Step, ...]) -> PersonSums:
        derived = {
            step.role: step
            for step in steps
            if isinstance(step, Derived) and step.by[0] in combinations
        }
        sources = tuple(derived[role].by[0] if role in derived else role for role in by)
        others = tuple(step for step in steps if step not in derived.values())
        sums = people(as_counted(sources), others)
        for place, source in enumerate(sources):
            if source not in combinations:
                continue
            entries, boxes = _spread(sums.codes[place], combinations[source])
            sums = sums.at(entries)
            if step := derived.get(by[place]):
                code_at = dict(step.codes)  # by place, which is one more than a code
                boxes = np.array([code_at.get(box + 1, BLANK) for box in boxes.tolist()], np.int64)
            sums = replace(sums, codes=[*sums.codes[:place], boxes, *sums.codes[place + 1 :]])
        return sums

    return spread


def counted_cells(cell: Cell, keys: dict[str, Column]) -> Iterator[Cell]:
    """The cells that hold this one's rows as they are counted. `keys` are the codebook's."""
    by, place = cell
    counted = CountTable(keys, {})
    roles = as_counted(by)
    boxes = {role: key for role in by if isinstance(key := keys.get(role), Combinations)}
    if not boxes:
        yield roles, place
        return
    shape = [
        len(boxes[role].boxes) + 1 if role in boxes else size
        for role, size in zip(by, counted.shape(roles), strict=True)
    ]
    choices = []
    for role, position in zip(by, np.unravel_index(place, shape), strict=True):
        code = int(position) - 1  # Position 0 is that of the blank.
        is_a_box = role in boxes and code != BLANK
        choices.append(boxes[role].codes_of(boxes[role].boxes[code]) if is_a_box else [code])
    for codes in product(*choices):
        yield roles, int(counted.places(roles, codes))
