"""Put an audit's files in a folder, replacing only what an earlier audit provably left there."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import SoftFileLock

from faircode.errors import InputError
from pipeline.outputs.files import FILE_NAMES, recognised_files
from pipeline.record.schema import RECORD_FILE
from pipeline.sources.source import file_sha256

# What `sha256sum` would print for the files. An edited or signed one no longer matches.
MANIFEST = ".faircode-audit.sha256"


def _line(name: str, digest: str) -> str:
    return f"{digest}  {name}\n"


@dataclass(frozen=True)
class OutputFolder:
    """Without a `path`, a new folder under reports/. `inputs` are the files that were read."""

    path: Path | None
    inputs: Collection[Path] = ()

    def check(self, names: Collection[str]) -> None:
        """Refuse before the work what `write` would refuse after it."""
        if self.path:
            with _explained(), _locked(self.path) if self.path.is_dir() else nullcontext():
                self._replaceable(self.path, _written(self.path), names)

    def write(self, files: Mapping[str, bytes], audit_name: str) -> Path:
        with _explained():
            folder = (self.path or _new_folder(audit_name)).absolute()
            folder.mkdir(parents=True, exist_ok=True)
            with _locked(folder):
                self._replace(folder, files)
            return folder

    def _replace(self, folder: Path, files: Mapping[str, bytes]) -> None:
        lines = {name: _line(name, sha256(content).hexdigest()) for name, content in files.items()}
        written = _written(folder)
        changed = [name for name in files if written.get(name) != lines[name]]
        replaceable = self._replaceable(folder, written, changed)
        # What another audit left would pass for part of this one.
        stale = replaceable - files.keys() if RECORD_FILE in changed else set()
        with TemporaryDirectory(dir=folder, prefix=".writing-") as staging:

            def list_files(listed: Collection[str]) -> None:
                Path(staging, MANIFEST).write_text("".join(sorted(set(listed))))
                Path(staging, MANIFEST).replace(folder / MANIFEST)

            for name in changed:
                Path(staging, name).write_bytes(files[name])
            list_files([*written.values(), *lines.values()])  # holds if we are stopped halfway
            for name in stale:
                (folder / name).unlink()
            for name in changed:
                Path(staging, name).replace(folder / name)
            list_files([line for name, line in (written | lines).items() if name not in stale])

    def _replaceable(
        self, folder: Path, written: Collection[str], needed: Collection[str]
    ) -> set[str]:
        replaceable = {name for name in written if not is_among(folder / name, self.inputs)}
        for name in needed:
            if name not in replaceable and os.path.lexists(folder / name):
                why = "is not from an audit, or was changed since"
                if name in written:
                    why = "this command reads"
                raise InputError(f"{folder} already has a {name} that {why}. Use another --out.")
        return replaceable


def _locked(folder: Path) -> SoftFileLock:
    return SoftFileLock(folder / f"{MANIFEST}.lock", timeout=60)


def is_among(file: Path, others: Collection[Path]) -> bool:
    return file.exists() and any(other.exists() and file.samefile(other) for other in others)


def _written(folder: Path) -> dict[str, str]:
    """The manifest's line for each file that is still as an audit wrote it."""
    files = (folder / name for name in FILE_NAMES)
    present = [file for file in files if file.is_file() and not file.is_symlink()]
    lines = {file.name: _line(file.name, file_sha256(file)) for file in present}
    if not (folder / MANIFEST).is_file():
        return {name: lines[name] for name in recognised_files(present)}
    listed = (folder / MANIFEST).read_text(errors="replace").splitlines(keepends=True)
    return {name: line for name, line in lines.items() if line in listed}


def _new_folder(name: str) -> Path:
    """Each run gets its own, so an earlier report can never pass for the new one."""
    stem = re.sub(r"[^\w-]+", "-", name)[:50] + datetime.now().strftime("-%Y%m%d-%H%M%S")
    Path("reports").mkdir(exist_ok=True)
    for attempt in count(1):
        folder = Path("reports", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


@contextmanager
def noting_earlier_files(folder: Path | None) -> Iterator[None]:
    """Add to an error that the folder still holds an earlier result, lest it pass for new."""
    before = _record_time(folder)
    try:
        yield
    except InputError as error:
        if before and _record_time(folder) == before:
            raise InputError(f"{error}\nThe files in {folder} are from an earlier run.") from error
        raise


def _record_time(folder: Path | None) -> int | None:
    if folder is None or not (folder / RECORD_FILE).is_file():
        return None
    return (folder / RECORD_FILE).stat().st_mtime_ns


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"The files cannot be written: {error}. Choose another --out.") from error
