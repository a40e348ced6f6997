"""Tell a table's format by the log in its folder, on this machine or in a bucket."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from faircode.toolkit.basics import InputError
from pipeline.sources.lakes.delta import delta_snapshot
from pipeline.sources.lakes.iceberg import METADATA, iceberg_snapshot, newest_metadata
from pipeline.sources.lakes.snapshot import Snapshot
from pipeline.sources.s3 import Bucket

# Tables whose folders keep the files of deleted and replaced rows, by the mark of each.
TABLE_LOGS = {"_delta_log/*": "Delta", ".hoodie/*": "Hudi", f"metadata/*{METADATA}": "Iceberg"}


def format_of(folder: str, bucket: Bucket | None = None) -> str | None:
    for mark, kind in TABLE_LOGS.items():
        if _marked_files(folder, mark, bucket):
            return kind
    return None


def _marked_files(folder: str, mark: str, bucket: Bucket | None) -> list[str]:
    """Their names."""
    if not bucket:
        return [file.name for file in Path(folder).glob(mark)]
    log, _, pattern = mark.partition("/")
    names = [Path(file).name for file in bucket.files_in(f"{folder}/{log}")]
    return [name for name in names if fnmatchcase(name, pattern)]


def snapshot_at(
    path: str, name: str, version: int | None, bucket: Bucket | None = None
) -> Snapshot | None:
    """None unless the path is a Delta or Iceberg table's folder, or an Iceberg metadata file."""
    location = f"s3://{path}" if bucket else path
    if path.endswith(METADATA):
        return iceberg_snapshot(location, name, version, bucket)
    could_be_a_folder = not re.search(r"[*?]", path) if bucket else Path(path).is_dir()
    kind = format_of(path, bucket) if could_be_a_folder else None
    if kind == "Delta":
        return delta_snapshot(location, name, version, bucket)
    if kind == "Iceberg":
        newest = newest_metadata(_marked_files(path, f"metadata/*{METADATA}", bucket), name)
        return iceberg_snapshot(f"{location}/metadata/{newest}", name, version, bucket)
    return None


def superseded_rows(name: str, kind: str) -> InputError:
    way_out = "Read it through data.table on Spark, or export it to another folder."
    if kind != "Hudi":
        way_out = (
            "Name the table's own folder, without data.engine, and choose its rows with data.keep."
        )
    return InputError(
        f"{name} holds files of a table in {kind} format, which include deleted rows. {way_out}"
    )
