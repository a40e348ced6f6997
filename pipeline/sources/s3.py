"""List and download the files behind an s3:// path, with the credentials of the environment."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from faircode.toolkit.basics import InputError
from pipeline.support.redaction import public_name

SCHEME = re.compile(r"s3[an]?://", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class Bucket:
    """Its paths start with its name, as in bucket/folder/file.csv."""

    name: str

    @property
    def endpoint(self) -> str | None:
        """That of a store other than Amazon's."""
        return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")

    @cached_property
    def region(self) -> str:
        named = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        if self.endpoint:  # Amazon is not asked about another store's bucket.
            return named or "us-east-1"
        from pyarrow.fs import resolve_s3_region

        try:  # The bucket need not lie in the user's own region.
            return str(resolve_s3_region(self.name))
        except OSError:
            if not named:
                raise
            return named

    @cached_property
    def _store(self) -> Any:
        from pyarrow.fs import S3FileSystem

        return S3FileSystem(region=self.region, endpoint_override=self.endpoint)

    def below(self, folder: str) -> Any:
        """Arrow's file system for paths that start in this folder."""
        from pyarrow.fs import SubTreeFileSystem

        return SubTreeFileSystem(folder, self._store)

    def is_file(self, path: str) -> bool:
        return bool(self._store.get_file_info(path).is_file)

    def files_in(self, folder: str, *, recursive: bool = False) -> list[str]:
        from pyarrow.fs import FileSelector

        found = self._store.get_file_info(FileSelector(folder, True, recursive))
        return sorted(entry.path for entry in found if entry.is_file)

    def matching(self, path: str) -> tuple[str, list[str]]:
        """The folder above a file or a glob, or the folder that is named, and the files meant."""
        if self.is_file(path):
            return path.rpartition("/")[0], [path]
        wildcard = _WILDCARD.search(path)
        if not wildcard:
            return path, self.files_in(path, recursive=True)
        folder = path[: wildcard.start()].rpartition("/")[0]
        files = self.files_in(folder, recursive=True)
        return folder, [file for file in files if _matches(file.split("/"), path.split("/"))]

    def download(self, path: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with self._store.open_input_file(path) as stream, target.open("wb") as file:
            shutil.copyfileobj(stream, file, length=2**24)


def split_address(location: str) -> tuple[Bucket, str]:
    """The bucket, and the path that starts with its name."""
    path = SCHEME.sub("", location, count=1).rstrip("/")
    name = path.partition("/")[0]
    if not re.fullmatch(r"[\w.-]+", name) or ".." in PurePosixPath(path).parts:
        raise InputError(
            f"{public_name(location)} is not written like s3://bucket/path. Credentials belong in "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    return Bucket(name), path


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """As on disk, * stays within a folder, and ** stands for any number of folders."""
    if not pattern or not parts:
        return not pattern and not parts
    if pattern[0] == "**":
        rest = pattern[1:] or ["*"]
        return any(_matches(parts[skipped:], rest) for skipped in range(len(parts)))
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


@contextmanager
def reachable(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{name} cannot be read: {str(error).rstrip('.')}. Check the address, and "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION; for a store other than "
            "Amazon's, AWS_ENDPOINT_URL."
        ) from error
