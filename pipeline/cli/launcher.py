"""The start of the command under `mlflow run`.

MLflow starts it in the project's folder, which for a git URL is a temporary clone. This module
goes back to the folder where the user typed `mlflow run`.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import psutil

from pipeline.cli import start

_FLAGS = ("--replace", "--reject")


def _launcher() -> psutil.Process | None:
    """The nearest ancestor outside this run, past the shells and conda that lie between."""
    run_id = os.environ.get("MLFLOW_RUN_ID")
    if not run_id:
        return None
    for parent in psutil.Process().parents():
        if parent.environ().get("MLFLOW_RUN_ID") != run_id:
            return parent
    return None


def as_flags(words: Sequence[str]) -> list[str]:
    """MLproject cannot leave a parameter out, so a flag arrives with a value."""
    arguments = []
    for word in words:
        flag, _, value = word.lower().partition("=")
        if flag not in _FLAGS or value not in ("true", "false"):
            arguments.append(word)
        elif value == "true":
            arguments.append(flag)
    return arguments


def launch() -> None:
    """Make relative paths, the SQLite store and reports/ mean what they meant to the caller.

    MLflow's `path` parameters cannot do this: they leave a run unfinished where a file is
    missing, and do not serve for globs or for folders that are yet to be made.
    """
    sys.argv = as_flags(sys.argv)
    with suppress(psutil.Error, OSError):
        if launcher := _launcher():
            os.chdir(launcher.cwd())
    start()


if __name__ == "__main__":
    launch()
