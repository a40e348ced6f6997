"""Find the files, table or database that a config names. Files are fingerprinted too."""

import glob
import hashlib
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from urllib.parse import unquote

from faircode.toolkit.basics import InputError
from pipeline.config.locations import is_connection
from pipeline.config.sections import Data
from pipeline.sources import s3
from pipeline.sources.address import Address, kind_of_file, read_address
from pipeline.sources.lakes.formats import format_of, snapshot_at, superseded_rows
from pipeline.sources.lakes.snapshot import Snapshot
from pipeline.sources.synthetic import SYNTHETIC
from pipeline.support.redaction import public_name

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """Where a table is. Spark's remote data has only a name."""

    name: str
    files: tuple[Path, ...] = ()
    folder: Path | None = None  # where the files came from one
    snapshot: Snapshot | None = None  # of a Delta or Iceberg table
    address: Address | None = None  # of a database
    section: str = "data"  # of the config, for messages
    labels: "Source | None" = None  # a second table, which has the labels

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    @property
    def version(self) -> str | None:
        return self.snapshot.version if self.snapshot else None

    def as_of(self, version: str | None) -> "Source":
        """A table on this machine in the version that a record names, if it still has that."""
        if self.snapshot and self.folder and version and version != self.version:
            with suppress(InputError):
                return local_source(str(self.folder), Path(), int(version.split()[-1]))
        return self

    def fingerprint(self) -> str | None:
        """One file's SHA-256; for several, that of the lines which `sha256sum` prints for them."""
        if not self.folder:
            return file_sha256(self.files[0]) if self.files else None
        lines = [
            f"{file_sha256(file)}  {Path(os.path.relpath(file, self.folder)).as_posix()}\n"
            for file in self.files
        ]
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    def partitions(self, file: Path) -> dict[str, str | None]:
        """Folders named column=value add that column, below the folder that was named."""
        parts = file.relative_to(self.folder).parts[:-1] if self.folder else ()
        values = {}
        for part in parts:
            if "=" in part:
                name, value = map(unquote, part.split("=", 1))
                values[name] = None if value == "__HIVE_DEFAULT_PARTITION__" else value
        return values

    def secret(self) -> bytes | None:
        """A digest that only a holder of the files can work out, as the fingerprint is public."""
        digest = hashlib.blake2b()
        for file in self.files:
            with file.open("rb") as stream:
                hashlib.file_digest(stream, lambda: digest)
        return digest.digest() if self.files else None


def file_sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def expanded(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib's raises for an unknown user


def locate(data: Data, relative_to: Path, scratch: Path, section: str = "data") -> Source:
    """`section` is the part of the config that the settings in `data` stand for."""
    source = replace(_found(data, relative_to, scratch, section), section=section)
    if section == "data":
        _refuse_idle_settings(source, data)
    if data.table and data.engine != "spark" and not source.address:
        raise InputError(f"{section}.table names a table in a database, and {source.name} is none.")
    return source


def _found(data: Data, relative_to: Path, scratch: Path, section: str) -> Source:
    location = data.path
    if data.connection:
        return _in_database(read_address(data.connection, relative_to), data)
    if location is None:
        return Source(str(data.table))
    if location in SYNTHETIC:
        name = location.partition(":")[2]
        file = scratch / f"{name}.csv"
        SYNTHETIC[location]().to_csv(file, index=False, lineterminator="\n")
        return Source(f"synthetic {name} table", (file,))
    if is_connection(location):
        raise InputError("data.path holds a database's address. Give it as data.connection.")

    if location.lower().startswith(("http://", "https://")):
        if section != "data":
            raise InputError(f"{section}.path cannot be a URL. Download the file, and name that.")
        source = Source(public_name(location), (_download(location, data.sha256),))
    elif "://" in location and data.engine == "spark":
        return Source(public_name(location))
    else:
        source = _stored(location, relative_to, scratch, data.version, section)
        if data.sha256 and source.fingerprint() != data.sha256:
            raise InputError(
                f"{source.name} does not match data.sha256. Check the file, or update it."
            )
    if source.snapshot and data.engine == "spark":
        raise InputError(
            f"{source.name} is read without Spark, so leave out data.engine. Spark reads it "
            "through its catalog, in data.table."
        )
    kind = kind_of_file(source.files[0]) if len(source.files) == 1 else None
    if kind and data.engine == "spark":
        raise InputError(f"{source.name} is a {kind} database. Leave out data.engine.")
    if kind:
        return _in_database(Address(kind, source.name, source.files[0].resolve()), data)
    return source


def _in_database(address: Address, data: Data) -> Source:
    part = "a query" if data.query else data.table
    return Source(f"{part} in {address.name}" if part else address.name, address=address)


def _refuse_idle_settings(source: Source, data: Data) -> None:
    if data.query and not source.address:
        raise InputError(f"data.query needs a database, and {source.name} is none.")
    if data.version is not None and not source.snapshot:
        raise InputError(f"data.version needs a Delta or Iceberg table, and {source.name} is none.")
    of_files = ["sha256"] if data.connection else []
    if source.address or source.snapshot:
        of_files += ["sheet", "columns"]
    for setting in of_files:
        if getattr(data, setting):
            raise InputError(f"data.{setting} has no effect on {source.name}. Leave it out.")


def _stored(
    location: str, relative_to: Path, scratch: Path, version: int | None, section: str
) -> Source:
    if s3.SCHEME.match(location):
        with s3.reachable(public_name(location)):
            return _s3_source(location, scratch, version)
    if "://" in location:
        raise InputError(f"{public_name(location)} can only be read with data.engine: spark.")
    return local_source(location, relative_to, version, section)


def local_source(
    location: str, relative_to: Path, version: int | None = None, section: str = "data"
) -> Source:
    path = (relative_to / expanded(location)).absolute()
    if snapshot := snapshot_at(str(path), path.name, version):
        table = path if path.is_dir() else path.parent.parent  # above Iceberg's folder of metadata
        return Source(path.name, snapshot.files, table, snapshot)
    if path.is_file():
        _refuse_table_formats([path], path.name)
        return Source(path.name, (path,))
    if path.is_dir():
        folder = path
        found = path.rglob("*")
    else:
        folder = next(parent for parent in path.parents if parent.is_dir())
        pattern = str(path.relative_to(folder))
        found = (folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
    files = sorted(file for file in found if file.is_file() and _is_data(file.relative_to(folder)))
    if not files:
        raise InputError(
            f"There is no data at {os.path.normpath(path)}. {section}.path is relative to the "
            "config file, and --data to the folder you run in."
        )
    _refuse_table_formats(files, path.name)
    return Source(path.name, tuple(files), folder)


def _s3_source(location: str, scratch: Path, version: int | None) -> Source:
    """Plain files are downloaded, and then read like any others."""
    bucket, path = s3.split_address(location)
    name = f"s3://{path}"
    if snapshot := snapshot_at(path, name, version, bucket):
        return Source(name, snapshot=snapshot)
    folder, found = bucket.matching(path)
    relative = {file: Path(file).relative_to(folder) for file in found}
    wanted = [file for file in found if file == path or _is_data(relative[file])]
    if not wanted:
        raise InputError(f"There is no data at {name}. Check the bucket and the path.")
    _refuse_table_formats([Path(file) for file in wanted], name, bucket)
    log.info("Downloading %s", name)
    target = Path(mkdtemp(dir=scratch))
    for file in wanted:
        bucket.download(file, target / relative[file])
    files = tuple(sorted(target / relative[file] for file in wanted))
    return Source(name, files, None if wanted == [path] else target)


def _is_data(file: Path) -> bool:
    """Writers leave markers such as _SUCCESS and .crc files beside the data."""
    return not any(part.startswith(("_", ".")) for part in file.parts)


def _refuse_table_formats(
    files: Sequence[Path], name: str, bucket: s3.Bucket | None = None
) -> None:
    """Such a table's mark may stand in any folder above its Parquet files."""
    folders: set[Path] = set()
    for folder in {file.parent for file in files if ".parq" in file.name.lower()}:
        nearest = folder if bucket else folder.resolve()
        folders |= {nearest, *nearest.parents}
    for folder in sorted(folders - {Path()}):
        if kind := format_of(str(folder), bucket):
            raise superseded_rows(name, kind)


def _download(url: str, sha256: str | None) -> Path:
    import pooch

    if not sha256:
        raise InputError("data.path is a URL, so give data.sha256 to pin what is downloaded.")
    cache = Path(os.environ.get("FAIRCODE_AUDIT_CACHE") or pooch.os_cache("faircode-audit"))
    name = f"{sha256}{''.join(PurePosixPath(public_name(url)).suffixes[-2:])}"
    if not (cache / name).exists():
        log.info("Downloading %s", public_name(url))
    pooch.get_logger().setLevel(logging.ERROR)
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", name, cache))
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        raise InputError(
            f"Could not download {public_name(url)} ({status or type(error).__name__}). "
            "Fetch it another way and pass it with --data (or -P data=)."
        ) from error
    except ValueError as error:
        raise InputError(
            f"The file at {public_name(url)} does not match data.sha256, so it was not used. "
            "Check the address, or update the checksum if the file has changed."
        ) from error
