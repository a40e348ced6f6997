"""Read a Delta table with deltalake."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from faircode.toolkit.basics import InputError
from pipeline.sources.extras import needing_extra
from pipeline.sources.lakes.snapshot import Snapshot, readable
from pipeline.sources.s3 import Bucket

# With any other feature, the files alone do not give the table's rows.
_HARMLESS_FEATURES = {"timestampNtz", "v2Checkpoint"}


def delta_snapshot(
    location: str, name: str, version: int | None, bucket: Bucket | None
) -> Snapshot:
    """`location` is the table's folder, on this machine unless there is a bucket."""
    with needing_extra("delta", f"{name} is a Delta table, which"):
        from deltalake import DeltaTable

    with readable(name):
        table = DeltaTable(location, storage_options=_storage_options(bucket) if bucket else None)
        if version is not None:
            if version > table.version():
                raise InputError(
                    f"data.version: {name} has no version {version}. Its last is {table.version()}."
                )
            table.load_as_version(version)
        schema = pa.schema(table.schema().to_arrow())
        added = pa.table(table.get_add_actions(flatten=True))
        added = added.sort_by([("modification_time", "ascending"), ("path", "ascending")])

    paths = [unquote(path) for path in added["path"].to_pylist()]
    read = partial(_queried_rows, table)
    if bucket and _files_are_whole(table):
        read = partial(_rows_by_file, table, paths, bucket.below(location.removeprefix("s3://")))
    files: list[Path] = []
    whole_files = {}
    if not bucket:
        files = [Path(location, path) for path in paths]
        if _files_are_whole(table) and all(file.is_file() for file in files):
            whole_files = dict(zip(files, _partitions(table, added), strict=True))
        commit = Path(location, "_delta_log", f"{table.version():020}.json")
        files = [file for file in (commit, *files) if file.is_file()]
    return Snapshot(
        f"Delta version {table.version()}",
        schema,
        sum(added["size_bytes"].to_pylist()),
        read,
        tuple(files),
        whole_files,
    )


def _storage_options(bucket: Bucket) -> dict[str, str]:
    options = {"aws_region": bucket.region}
    if bucket.endpoint:
        is_plain = bucket.endpoint.startswith("http://")
        options |= {"aws_endpoint_url": bucket.endpoint, "allow_http": str(is_plain).lower()}
    return options


def _files_are_whole(table: Any) -> bool:
    protocol = table.protocol()
    if protocol.min_reader_version == 2:  # Its columns may have other names in the files.
        return False
    return set(protocol.reader_features or ()) <= _HARMLESS_FEATURES


def _partitions(table: Any, added: pa.Table) -> list[dict[str, str | None]]:
    """For each file, as texts."""
    names = table.metadata().partition_columns
    texts = {name: added[f"partition.{name}"].cast(pa.string()).to_pylist() for name in names}
    return [{name: texts[name][index] for name in names} for index in range(len(added))]


def _rows_by_file(
    table: Any, paths: Sequence[str], store: Any, columns: Sequence[str]
) -> pa.RecordBatchReader:
    """In the order of these paths. The table's own starts with the newest file."""
    dataset = table.to_pyarrow_dataset(filesystem=store)
    places = {path: place for place, path in enumerate(paths)}
    files = sorted(dataset.get_fragments(), key=lambda file: places.get(file.path, len(paths)))
    batches = (batch for file in files for batch in file.to_batches(dataset.schema, list(columns)))
    return pa.RecordBatchReader.from_batches(pa.schema(map(dataset.schema.field, columns)), batches)


def _queried_rows(table: Any, columns: Sequence[str]) -> pa.RecordBatchReader:
    """Unlike `to_pyarrow_dataset`, a query honours deletion vectors."""
    from deltalake import QueryBuilder

    listed = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
    query = QueryBuilder().register("cases", table)
    # Several threads would give the rows in another order each time.
    query.execute("SET datafusion.execution.target_partitions = 1").read_all()
    return pa.RecordBatchReader.from_stream(query.execute(f"SELECT {listed} FROM cases"))
