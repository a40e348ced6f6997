"""Divides a long table's lists into parts, so that the work on each fits in memory."""

from itertools import pairwise
from typing import Any

import narwhals as nw

from faircode.counting.engines import Frame, fetch, is_on_cluster

ROWS_A_PART = 2_000_000


def list_parts(rows: Frame, lists: list[str], row_count: int) -> list[Frame]:
    """Each list lies whole in one of them. A cluster or a database manages its own memory."""
    if row_count <= ROWS_A_PART or is_on_cluster(rows):
        return [rows]
    starts = {role: _starts(rows, role) for role in lists}
    finest = max(lists, key=lambda role: len(starts[role]))
    reached = [nw.col(finest) >= nw.lit(start) for start in starts[finest]]
    if not reached:
        return [rows]
    between = [first & ~second for first, second in pairwise(reached)]
    return [rows.filter(is_in) for is_in in (~reached[0], *between, reached[-1])]


def _starts(rows: Frame, role: str) -> list[Any]:
    """The values at which a new part begins, in the order that the engine gives them."""
    sizes = rows.group_by(role).agg(size=nw.len())
    sizes = sizes.with_columns(so_far=nw.col("size").cum_sum().over(order_by=role).cast(nw.Int64))
    fills_a_part = nw.col("so_far") % ROWS_A_PART < nw.col("size")
    return fetch(sizes.filter(fills_a_part).sort("so_far"))[role].tolist()
