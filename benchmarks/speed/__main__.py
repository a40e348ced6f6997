"""`make bench`. Arguments choose among the parts, as `files` or `files.wide`."""

import os
import sys
from collections.abc import Iterator, Sequence
from compileall import compile_dir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.results import Figure, publish
from benchmarks.timing import PROJECT

MODULES = (
    "library",
    "parquet",
    "files",
    "reports",
    "interfaces",
    "features",
    "questions",
    "search",
    "sources",
    "endpoints",
    "registry",
)


def figures(chosen: Sequence[str]) -> Iterator[Figure]:
    for module, _, name in (part.partition(".") for part in chosen):
        for part in import_module(f"benchmarks.speed.{module}").PARTS:
            if name in ("", part.__name__):
                with TemporaryDirectory() as folder:
                    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
                    yield from part(Path(folder))


if __name__ == "__main__":
    # Libraries come compiled. With PYTHONDONTWRITEBYTECODE, each command would compile our code.
    for package in ("faircode", "pipeline"):
        compile_dir(PROJECT / package, quiet=1)
    sys.exit(publish(figures(sys.argv[1:] or MODULES)))
