"""Wrap a function of an Arrow table in the form that Spark's `mapInArrow` takes.

With `at_once` the function gets all batches of a partition as one table, and otherwise one by one.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

Batches = Iterator[pa.RecordBatch]


def mapped(
    function: Callable[[pa.Table], pa.Table], kept: list[str], at_once: bool
) -> Callable[[Batches], Batches]:
    """Gives the `kept` columns, and beside them those that the function returns."""

    def run(batches: Batches) -> Batches:
        for table in _tables(batches, at_once):
            added = function(table)
            columns = [*table.select(kept).columns, *added.columns]
            yield from pa.table(columns, [*kept, *added.column_names]).to_batches()

    return run


def summarised(function: Callable[[pa.Table], Any], at_once: bool) -> Callable[[Batches], Batches]:
    """Gives one row for each call of the function, with its result as JSON."""

    def run(batches: Batches) -> Batches:
        for table in _tables(batches, at_once):
            yield pa.record_batch({"json": [json.dumps(function(table))]})

    return run


def _tables(batches: Batches, at_once: bool) -> Iterator[pa.Table]:
    """None of them is empty."""
    if at_once:
        every = list(batches)
        if any(len(batch) for batch in every):
            yield pa.Table.from_batches(every)
        return
    for batch in batches:
        if len(batch):
            yield pa.Table.from_batches([batch])
