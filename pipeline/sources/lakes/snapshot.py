"""One version of a Delta or Iceberg table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from faircode.toolkit.basics import InputError


@dataclass(frozen=True)
class DataFile:
    """A Parquet file on this machine, whose columns have the names that its table gives them."""

    path: Path
    partition: Mapping[str, str | None]  # the values that all its rows share, as texts
    # For its first rows, whether each is still in the table. All later ones are.
    kept: pa.BooleanArray | None = None


@dataclass(frozen=True)
class Snapshot:
    version: str  # as a report names it
    schema: pa.Schema
    size: int  # of its files, in bytes
    # These columns of all rows that are not deleted, in the same order each time.
    read: Callable[[Sequence[str]], pa.RecordBatchReader]
    # On this machine: the file that defines the version, and then the files of its rows.
    files: tuple[Path, ...] = ()
    # Where its rows can be had without `read`, which must copy them all: their files, oldest first.
    data_files: Sequence[DataFile] = ()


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
