"""A function of an Arrow table, in the form that Spark's `mapInArrow` takes."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

Batches = Iterator[pa.RecordBatch]


def _tables(batches: Batches, at_once: bool) -> Iterator[pa.Table]:
    groups = [list(batches)] if at_once else ([batch] for batch in batches)
    return (table for group in groups if group and len(table := pa.Table.from_batches(group)))


def mapped(
    function: Callable[[pa.Table], pa.Table], kept: list[str], at_once: bool
) -> Callable[[Batches], Batches]:
    def run(batches: Batches) -> Batches:
        for table in _tables(batches, at_once):
            added = function(table)
            columns = [*table.select(kept).columns, *added.columns]
            yield from pa.table(columns, [*kept, *added.column_names]).to_batches()

    return run


def summarised(function: Callable[[pa.Table], Any], at_once: bool) -> Callable[[Batches], Batches]:
    def run(batches: Batches) -> Batches:
        for table in _tables(batches, at_once):
            yield pa.record_batch({"json": [json.dumps(function(table))]})

    return run
