"""One version of a Delta or Iceberg table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from faircode.toolkit.basics import InputError


@dataclass(frozen=True)
class Snapshot:
    version: str  # as a report names it
    schema: pa.Schema
    size: int  # of its files, in bytes
    # These columns of all rows that are not deleted, the oldest first.
    read: Callable[[Sequence[str]], pa.RecordBatchReader]
    # On this machine: the file that defines the version, and then the files of its rows.
    files: tuple[Path, ...] = ()
    # Where those files can be read as they are: each, with the values of its partition.
    whole_files: Mapping[Path, Mapping[str, str | None]] = field(default_factory=dict)


@contextmanager
def readable(name: str) -> Iterator[None]:
    """Both libraries raise errors of many classes for a table that is damaged, or too new."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:400] or type(error).__name__
        raise InputError(
            f"{name} cannot be read: {reason.rstrip('.')}. If Spark can read it, use data.table "
            "with data.engine: spark."
        ) from error
