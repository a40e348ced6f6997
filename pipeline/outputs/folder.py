"""Put an audit's files in a folder, replacing only what an earlier audit provably left there."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import SoftFileLock

from faircode.toolkit.basics import InputError
from pipeline.outputs.files import FILE_NAMES, recognised_files
from pipeline.record.schema import RECORD_FILE
from pipeline.sources.source import file_sha256

# The manifest lists the files that an audit wrote, as `sha256sum` would print them. A file that
# was edited or signed since no longer matches its line, and so is never replaced.
MANIFEST = ".faircode-audit.sha256"


def _manifest_line(name: str, digest: str) -> str:
    return f"{digest}  {name}\n"


@dataclass(frozen=True)
class OutputFolder:
    """Without a `path`, a new folder under reports/. `inputs` are the files that were read."""

    path: Path | None
    inputs: Collection[Path] = ()

    def check(self, names: Collection[str]) -> None:
        """Refuse before the work what `write` would refuse after it."""
        if self.path is None:
            return
        lock = _locked(self.path) if self.path.is_dir() else nullcontext()
        with _explained(), lock:
            self._refuse_overwriting(self.path, _written(self.path), names)

    def write(self, files: Mapping[str, bytes], audit_name: str) -> Path:
        """Returns the folder. A new one is named after the audit."""
        with _explained():
            folder = (self.path or _new_folder(audit_name)).absolute()
            folder.mkdir(parents=True, exist_ok=True)
            with _locked(folder):
                self._replace(folder, files)
            return folder

    def _replace(self, folder: Path, files: Mapping[str, bytes]) -> None:
        lines = {
            name: _manifest_line(name, sha256(content).hexdigest())
            for name, content in files.items()
        }
        written = _written(folder)
        changed = [name for name in files if written.get(name) != lines[name]]
        self._refuse_overwriting(folder, written, changed)
        stale: set[str] = set()
        if RECORD_FILE in changed:  # what another audit left would pass for part of this one
            stale = self._replaceable(folder, written) - files.keys()
        with TemporaryDirectory(dir=folder, prefix=".writing-") as staging:
            for name in changed:
                Path(staging, name).write_bytes(files[name])
            # Listing both the old and the new files keeps the manifest true if we are stopped.
            _write_manifest([*written.values(), *lines.values()], Path(staging), folder)
            for name in stale:
                (folder / name).unlink()
            for name in changed:
                Path(staging, name).replace(folder / name)
            remaining = [line for name, line in (written | lines).items() if name not in stale]
            _write_manifest(remaining, Path(staging), folder)

    def _replaceable(self, folder: Path, written: Collection[str]) -> set[str]:
        """The files that an audit wrote, apart from those that this command reads."""
        return {name for name in written if not is_among(folder / name, self.inputs)}

    def _refuse_overwriting(
        self, folder: Path, written: Collection[str], needed: Collection[str]
    ) -> None:
        replaceable = self._replaceable(folder, written)
        for name in needed:
            if name in replaceable or not os.path.lexists(folder / name):
                continue
            if name in written:
                why = "this command reads"
            else:
                why = "is not from an audit, or was changed since"
            raise InputError(f"{folder} already has a {name} that {why}. Use another --out.")


def _write_manifest(lines: Collection[str], staging: Path, folder: Path) -> None:
    (staging / MANIFEST).write_text("".join(sorted(set(lines))))
    (staging / MANIFEST).replace(folder / MANIFEST)


def _locked(folder: Path) -> SoftFileLock:
    return SoftFileLock(folder / f"{MANIFEST}.lock", timeout=60)


def is_among(file: Path, others: Collection[Path]) -> bool:
    return file.exists() and any(other.exists() and file.samefile(other) for other in others)


def _written(folder: Path) -> dict[str, str]:
    """The manifest's line for each file that is still as an audit wrote it."""
    files = (folder / name for name in FILE_NAMES)
    present = [file for file in files if file.is_file() and not file.is_symlink()]
    lines = {file.name: _manifest_line(file.name, file_sha256(file)) for file in present}
    if not (folder / MANIFEST).is_file():
        return {name: lines[name] for name in recognised_files(present)}
    listed = (folder / MANIFEST).read_text(errors="replace").splitlines(keepends=True)
    return {name: line for name, line in lines.items() if line in listed}


def _new_folder(name: str) -> Path:
    """Each run gets its own, so an earlier report can never pass for the new one."""
    stem = re.sub(r"[^\w-]+", "-", name)[:50] + datetime.now().strftime("-%Y%m%d-%H%M%S")
    Path("reports").mkdir(exist_ok=True)
    folder = Path("reports", stem)
    attempt = 1
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            attempt += 1
            folder = Path("reports", f"{stem}-{attempt}")
        else:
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
