"""Find or download the files that `data.path` stands for, and fingerprint them."""

import glob
import hashlib
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from faircode.toolkit.basics import InputError
from pipeline.config.sections import Data
from pipeline.sources.synthetic import SYNTHETIC
from pipeline.support.redaction import public_name

# Tables whose folders keep the files of deleted and replaced rows, by the mark of each.
TABLE_LOGS = {"_delta_log/*": "Delta", ".hoodie/*": "Hudi", "metadata/*.metadata.json": "Iceberg"}
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """Local files; `folder` is set where they came from one. Spark's remote data has neither."""

    name: str
    files: tuple[Path, ...] = ()
    folder: Path | None = None

    def fingerprint(self) -> str | None:
        """One file's SHA-256; for several, that of the lines which `sha256sum` prints for them."""
        if not self.folder:
            return file_sha256(self.files[0]) if self.files else None
        lines = [
            f"{file_sha256(file)}  {file.relative_to(self.folder).as_posix()}\n"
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


def locate(data: Data, relative_to: Path, scratch: Path) -> Source:
    location = data.path
    if location is None:
        return Source(str(data.table))
    if location in SYNTHETIC:
        name = location.partition(":")[2]
        file = scratch / f"{name}.csv"
        SYNTHETIC[location]().to_csv(file, index=False, lineterminator="\n")
        return Source(f"synthetic {name} table", (file,))
    if location.lower().startswith(("http://", "https://")):
        return Source(public_name(location), (_download(location, data.sha256),))
    if "://" in location:
        if data.engine != "spark":
            raise InputError(f"{public_name(location)} can only be read with data.engine: spark.")
        return Source(public_name(location))
    source = local_source(location, relative_to)
    if data.sha256 and source.fingerprint() != data.sha256:
        raise InputError(f"{source.name} does not match data.sha256. Check the file, or update it.")
    return source


def local_source(location: str, relative_to: Path) -> Source:
    path = (relative_to / expanded(location)).absolute()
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
    # Writers leave markers such as _SUCCESS and .crc files beside the data.
    files = sorted(
        file
        for file in found
        if file.is_file()
        and not any(part.startswith(("_", ".")) for part in file.relative_to(folder).parts)
    )
    if not files:
        raise InputError(
            f"There is no data at {os.path.normpath(path)}. data.path is relative to the config "
            "file, and --data to the folder you run in."
        )
    _refuse_table_formats(files, path.name)
    return Source(path.name, tuple(files), folder)


def superseded_rows(name: str, kind: str) -> InputError:
    return InputError(
        f"{name} holds files of a table in {kind} format, which include deleted rows. Read it "
        "through data.table on Spark, or export it to another folder."
    )


def _refuse_table_formats(files: Sequence[Path], name: str) -> None:
    """Such a table's mark may stand in any folder above its Parquet files."""
    folders: set[Path] = set()
    for folder in {file.parent for file in files if ".parq" in file.name.lower()}:
        folders |= {folder.resolve(), *folder.resolve().parents}
    for folder in folders:
        for pattern, kind in TABLE_LOGS.items():
            if not (folder / pattern).parent.is_dir():
                continue
            # Iceberg's folder has a common name, so only its files show the format.
            if kind != "Iceberg" or any(folder.glob(pattern)):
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
