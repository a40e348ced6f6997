"""Read an Iceberg table with pyiceberg, from its metadata file and without a catalog."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from faircode.toolkit.basics import InputError, listing
from pipeline.sources.extras import needing_extra
from pipeline.sources.lakes.snapshot import Snapshot, readable
from pipeline.sources.s3 import Bucket

METADATA = ".metadata.json"


def newest_metadata(file_names: Sequence[str], name: str) -> str:
    """Each commit writes a file that is numbered, as in v3.metadata.json or 00003-ID...."""
    by_number: dict[int, list[str]] = {}
    for file in sorted(file_names):
        number = re.match(r"v?(\d+)[-.]", file)
        by_number.setdefault(int(number[1]) if number else -1, []).append(file)
    newest = by_number[max(by_number)]
    # A table that was dropped and made again in its folder starts a second history.
    rivals = newest if len(newest) > 1 else by_number.get(0, [])
    if len(rivals) > 1:
        raise InputError(
            f"{name} has rival metadata files, {listing(rivals)}, and only its catalog knows "
            "which is current. Give the path of the current one."
        )
    return newest[0]


def iceberg_snapshot(
    metadata: str, name: str, version: int | None, bucket: Bucket | None
) -> Snapshot:
    """`metadata` is the location of a metadata file, and `version` the ID of a snapshot."""
    with needing_extra("iceberg", f"{name} is an Iceberg table, which"):
        from pyiceberg.table import StaticTable

    with readable(name):
        table = StaticTable.from_metadata(metadata, _properties(bucket))
        _refuse_other_store(table.location(), name, bucket)
        snapshot = table.current_snapshot() if version is None else table.snapshot_by_id(version)
        if snapshot is None and version is None:
            raise InputError(f"{name} has no rows.")
        if snapshot is None:
            known = listing(entry.snapshot_id for entry in reversed(table.snapshots()))
            raise InputError(f"data.version: {name} has no snapshot {version}. It has {known}.")
        scan = table.scan(snapshot_id=version)
        tasks = _oldest_first(list(scan.plan_files()), snapshot, table.io)
        schema = scan.projection().as_arrow()

    files = []
    if not bucket:
        parts = [part for task in tasks for part in (task.file, *task.delete_files)]
        # Unlike the metadata file, a snapshot's list of manifests stays as it is after a commit.
        addresses = [snapshot.manifest_list, *sorted({part.file_path for part in parts})]
        paths = [Path(re.sub("^file:(//)?", "", address)) for address in addresses]
        files = [path for path in paths if path.is_file()]
    return Snapshot(
        f"Iceberg snapshot {snapshot.snapshot_id}",
        schema,
        sum(task.file.file_size_in_bytes for task in tasks),
        lambda columns: _rows(scan, tasks, columns),
        tuple(files),
    )


def _properties(bucket: Bucket | None) -> dict[str, str]:
    properties = {"py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO"}
    if bucket:
        properties["s3.region"] = bucket.region
        if bucket.endpoint:
            properties["s3.endpoint"] = bucket.endpoint
    return properties


def _refuse_other_store(location: str, name: str, bucket: Bucket | None) -> None:
    """Iceberg's files name each other by absolute paths, so a copy still leads to the original."""
    is_remote = "://" in location and not location.startswith("file:")
    if is_remote and not bucket:
        raise InputError(f"{name} is a copy of the table at {location}. Give that address.")


def _oldest_first(tasks: list[Any], snapshot: Any, io: Any) -> list[Any]:
    """A scan starts with the newest files."""
    ages = {}
    for manifest in snapshot.manifests(io):
        for entry in manifest.fetch_manifest_entry(io):
            ages[entry.data_file.file_path] = entry.sequence_number or 0
    return sorted(tasks, key=lambda task: ages[task.file.file_path])


def _rows(scan: Any, tasks: Sequence[Any], columns: Sequence[str]) -> pa.RecordBatchReader:
    from pyiceberg.io.pyarrow import ArrowScan

    projection = scan.projection().select(*columns)
    schema = projection.as_arrow()
    reader = ArrowScan(scan.table_metadata, scan.io, projection, scan.row_filter)

    def batches() -> Iterator[pa.RecordBatch]:
        for task in tasks:  # Given all at once, it would hold all their rows in memory.
            for batch in reader.to_record_batches([task]):
                yield batch.cast(schema).select(list(columns))

    ordered = pa.schema([schema.field(name) for name in columns])
    return pa.RecordBatchReader.from_batches(ordered, batches())
