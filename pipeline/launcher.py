"""`mlflow run` starts us in the project's folder, which for a git URL is a temporary clone."""

import os
from contextlib import suppress


def is_launched() -> bool:
    return "MLFLOW_RUN_ID" in os.environ


def return_to_callers_folder() -> None:
    """Make relative paths, the SQLite store and reports/ mean what they meant to the caller.

    MLflow's `path` parameters cannot do this: they leave a run unfinished where a file is
    missing, and do not serve for globs or for folders that are yet to be made.
    """
    import psutil

    run_id = os.environ["MLFLOW_RUN_ID"]
    with suppress(psutil.Error, OSError):
        for parent in psutil.Process().parents():
            if parent.environ().get("MLFLOW_RUN_ID") != run_id:
                os.chdir(parent.cwd())
                return
