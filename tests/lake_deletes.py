"""Delete rows as Spark and Databricks do: by marking them, and leaving their files as they are.

Neither deltalake nor pyiceberg writes such marks, so these follow the formats' specifications.
"""

import json
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
from pyroaring import BitMap

_MAGIC = 1681511377
# A vector's file is named by a UUID, which the log gives in base 85. All zeros is alike in both.
_VECTOR_FILE = "deletion_vector_00000000-0000-0000-0000-000000000000.bin"
_VECTOR_IN_LOG = "0" * 20


def add_deletion_vector(folder: str | Path, positions: Sequence[int]) -> None:
    """To the first file of a Delta table, in a new commit."""
    commits = sorted(Path(folder, "_delta_log").glob("*.json"))
    actions = [json.loads(line) for line in commits[0].read_text().splitlines()]
    [file] = [action["add"] for action in actions if "add" in action]

    bitmap = struct.pack("<IQI", _MAGIC, 1, 0) + BitMap(positions).serialize()
    stored = struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    Path(folder, _VECTOR_FILE).write_bytes(stored)
    vector = {
        "storageType": "u",
        "pathOrInlineDv": _VECTOR_IN_LOG,
        "offset": 1,
        "sizeInBytes": len(bitmap),
        "cardinality": len(positions),
    }
    commit = [
        {"remove": {"path": file["path"], "dataChange": True, "deletionTimestamp": 1}},
        {"add": file | {"deletionVector": vector}},
    ]
    commits[0].with_stem(f"{len(commits):020}").write_text("\n".join(map(json.dumps, commit)))


def add_delete_file(table: Any, positions: Sequence[int] = (), **equal_to: list[Any]) -> None:
    """To an Iceberg table: for `positions` in its first file, or for rows with these values."""
    from pyiceberg import manifest

    if positions:
        first = min(table.inspect.entries().to_pylist(), key=lambda entry: entry["sequence_number"])
        paths = [first["data_file"]["file_path"]] * len(positions)
        deletes = pa.table({"file_path": paths, "pos": positions})
        kind: dict[str, Any] = {"content": manifest.DataFileContent.POSITION_DELETES}
    else:
        deletes = pa.table(equal_to)
        ids = [table.schema().find_field(name).field_id for name in equal_to]
        kind = {"content": manifest.DataFileContent.EQUALITY_DELETES, "equality_ids": ids}
    path = Path(table.location().removeprefix("file://"), "data", "deletes.parquet")
    pq.write_table(deletes, path)
    file = manifest.DataFile.from_args(
        file_path=path.as_uri(),
        file_format=manifest.FileFormat.PARQUET,
        partition=manifest.Record(),
        record_count=len(deletes),
        file_size_in_bytes=path.stat().st_size,
        **kind,
    )
    as_deletes = manifest.ManifestContent.DELETES
    with (
        patch.object(manifest.ManifestWriterV2, "content", return_value=as_deletes),
        table.transaction() as transaction,
        transaction.update_snapshot().fast_append() as commit,
    ):
        commit.append_data_file(file)
