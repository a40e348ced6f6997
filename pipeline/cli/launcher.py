"""Where MLproject starts the command: in the project's folder, for a git URL a temporary clone."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import psutil

from pipeline.cli import start


def _launcher() -> psutil.Process | None:
    """The nearest ancestor outside this run, past the shells and conda that lie between."""
    run_id = os.environ.get("MLFLOW_RUN_ID")
    parents = psutil.Process().parents() if run_id else []
    return next((p for p in parents if p.environ().get("MLFLOW_RUN_ID") != run_id), None)


def as_flags(words: Sequence[str]) -> list[str]:
    """MLproject cannot leave a parameter out, so a flag arrives with a value."""
    flags = {"--replace=true": ["--replace"], "--replace=false": []}
    return [word for typed in words for word in flags.get(typed.lower(), [typed])]


def launch() -> None:
    """Make relative paths, the SQLite store and reports/ mean what they meant to the caller.

    MLflow's `path` parameters cannot do this: they leave a run unfinished where a file is
    missing, and do not serve for globs or for folders that are yet to be made.
    """
    sys.argv = as_flags(sys.argv)
    unnamed = False
    with suppress(psutil.Error, OSError):
        if launcher := _launcher():
            os.chdir(launcher.cwd())
            words = [word.partition("=")[0] for word in launcher.cmdline()]
            typed = "run" in words and words[words.index("run") - 1].endswith("mlflow")
            unnamed = typed and "--run-name" not in words
    start(unnamed_run=unnamed)


if __name__ == "__main__":
    launch()
