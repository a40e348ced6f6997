"""Numbers the rows by their group, for a query that is made on the engine itself."""

from collections.abc import Sequence

import narwhals as nw

from faircode.count_table import Roles
from faircode.counting.engines import Frame
from faircode.counting.recoding import recoded
from faircode.counting.row_counter import RowCounter
from faircode.counts import UNKNOWN
from faircode.values import BLANK


def with_members(
    rows: Frame, counter: RowCounter, by: Roles, groups: Sequence[Sequence[str]]
) -> Frame:
    """The counter's coded rows of these groups, each of which has a name under every key of `by`.

    The column `member` has the position of a row's group. A row is there once for each of its own.
    Rows of no such group may stay, as BLANK: an engine would test each row twice to drop them.
    """
    place, places = nw.lit(0, nw.Int64), [0] * len(groups)
    for position, role in enumerate(by):
        names = list(dict.fromkeys(group[position] for group in groups))
        rows = _with_positions(rows, counter, role, names)
        place = place * len(names) + nw.col(f"{role}_group")
        places = [
            own * len(names) + names.index(group[position])
            for own, group in zip(places, groups, strict=True)
        ]
    if len(by) > 1:
        rows = rows.filter(nw.col(f"{role}_group") != BLANK for role in by)
        members = dict(zip(places, range(len(groups)), strict=True))
        place = place.replace_strict(members, default=BLANK, return_dtype=nw.Int64)
    return rows.with_columns(member=place)


def _with_positions(rows: Frame, counter: RowCounter, role: str, names: list[str]) -> Frame:
    """The rows, with their group's position among the names."""
    book, column = counter.codebook, f"{role}_group"
    codes = [[BLANK] if name == UNKNOWN else book.codes_of(role, name) for name in names]
    if role in counter.spec.overlapping:
        occurring = rows.group_by(role).agg(_rows=nw.len())
        each = (
            occurring.filter(nw.col(role).is_in(own)).select(
                role, **{column: nw.lit(place, nw.Int64)}
            )
            for place, own in enumerate(codes)
        )
        return rows.join(nw.concat(each), on=role)
    positions = dict.fromkeys(range(BLANK, len(book.keys[role].names)), BLANK)
    positions |= {code: place for place, [code] in enumerate(codes)}
    return rows.with_columns(**{column: recoded(role, positions)})
