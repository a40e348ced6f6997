"""Read a Delta table with deltalake."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from faircode.toolkit.basics import InputError
from pipeline.sources.extras import needing_extra
from pipeline.sources.lakes.snapshot import DataFile, Snapshot, readable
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
    files: list[Path] = []
    data_files = []
    if not bucket:
        commit = Path(location, "_delta_log", f"{table.version():020}.json")
        parts = [Path(location, path) for path in paths]
        files = [file for file in (commit, *parts) if file.is_file()]
        if _features(table) <= {"deletionVectors"} and set(parts) <= set(files):
            with readable(name):
                data_files = _data_files(table, added, parts)
    elif not _features(table):
        read = partial(_rows_by_file, table, paths, bucket.below(location.removeprefix("s3://")))
    size = sum(added["size_bytes"].to_pylist())
    return Snapshot(
        f"Delta version {table.version()}", schema, size, read, tuple(files), data_files
    )


def _storage_options(bucket: Bucket) -> dict[str, str]:
    options = {"aws_region": bucket.region}
    if bucket.endpoint:
        is_plain = bucket.endpoint.startswith("http://")
        options |= {"aws_endpoint_url": bucket.endpoint, "allow_http": str(is_plain).lower()}
    return options


def _features(table: Any) -> set[str]:
    """Those that a reader of its files would have to allow for."""
    protocol = table.protocol()
    if protocol.min_reader_version == 2:  # which lists none, but implies this one
        return {"columnMapping"}
    return set(protocol.reader_features or ()) - _HARMLESS_FEATURES


def _data_files(table: Any, added: pa.Table, files: Sequence[Path]) -> list[DataFile]:
    """`added` has a line of the log for each of the files."""
    names = table.metadata().partition_columns
    texts = {name: added[f"partition.{name}"].cast(pa.string()).to_pylist() for name in names}
    vectors = pa.table(table.deletion_vectors())
    kept = {}
    for address, vector in zip(vectors["filepath"], vectors["selection_vector"], strict=True):
        kept[Path(unquote(urlsplit(address.as_py()).path)).resolve()] = vector.values
    data_files = []
    for index, file in enumerate(files):
        partition = {name: texts[name][index] for name in names}
        data_files.append(DataFile(file, partition, kept.pop(file.resolve(), None)))
    if kept:
        raise ValueError("a deletion vector belongs to none of its files")
    return data_files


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
    """Unlike `to_pyarrow_dataset`, a query honours deletion vectors and renamed columns."""
    from deltalake import QueryBuilder

    listed = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
    query = QueryBuilder().register("cases", table)
    # Several threads would give the rows in another order each time.
    query.execute("SET datafusion.execution.target_partitions = 1").read_all()
    return pa.RecordBatchReader.from_stream(query.execute(f"SELECT {listed} FROM cases"))
