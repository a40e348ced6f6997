"""`status` on a local MLflow server with 1,000 versions, each served, audited and approved."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from mlflow import MlflowClient

from benchmarks.results import Figure
from benchmarks.servers import mlflow_serving
from benchmarks.timing import COMMAND, command, ratio, seconds, words, write_table

MODELS, VERSIONS = 500, 2
# The least that any list of the registry takes.
LISTING = """\
import mlflow
client = mlflow.MlflowClient()
client.search_registered_models(max_results=1000), client.search_model_versions(max_results=1000)
"""


def _fill_registry(folder: Path) -> None:
    """One version is really trained, audited and approved. The others get its tags and its page."""
    file = write_table(folder / "rows.parquet", 20_000, "team label score")
    command(*words("audit", file, model={"train": {"features": ["score"]}}), cwd=folder)()
    accepting = ("--accept", "A benchmark", "--until", "2999-01-01")
    command(COMMAND, "approve", "models:/benchmark/1", "--by", "A name", *accepting, codes=[0])()
    client = MlflowClient()
    real = client.get_model_version("benchmark", "1")
    client.delete_registered_model("benchmark")
    for name in (f"model {number}" for number in range(MODELS)):
        client.create_registered_model(name)
        for number in range(1, VERSIONS + 1):
            client.create_model_version(
                name,
                str(folder),
                tags=real.tags,
                description=real.description,
                await_creation_for=0,
            )
            client.set_registered_model_alias(name, f"alias{number}", str(number))


def status(folder: Path) -> Iterator[Figure]:
    _fill_registry(folder)
    serving = ("server", "--backend-store-uri", os.environ["MLFLOW_TRACKING_URI"], "--workers", "1")
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with mlflow_serving(*serving, cwd=folder, env=environment) as address:
        os.environ["MLFLOW_TRACKING_URI"] = address
        ours, listing = seconds(
            command(COMMAND, "status", "--out", folder / "status", codes=[0]),
            command(sys.executable, "-c", LISTING),
        )
    rows = (folder / "status" / "status.csv").read_text().count("\n") - 1
    assert rows == MODELS * VERSIONS
    yield ratio("`status` of 1,000 versions, over a script that only lists them", ours, listing, 3)
    yield Figure("The same, in seconds", ours, ".1f", at_most=10)


PARTS = (status,)
