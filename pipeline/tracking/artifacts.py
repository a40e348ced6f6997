"""Put files in a run, and read them back."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient

from faircode.toolkit.basics import InputError
from pipeline.record.schema import RECORD_FILE
from pipeline.tracking.session import Run, store_failure


def log_files(run: Run, files: Mapping[str, bytes]) -> None:
    """From memory, since another run may have replaced the files in the output folder by now."""
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        run.client.log_artifacts(run.id, folder)


def download(client: MlflowClient, run_id: str, names: Sequence[str]) -> dict[str, bytes]:
    """Those of the files that the run has. It must have the first."""
    with store_failure(f"Run {run_id} cannot be read", "Check the id and MLFLOW_TRACKING_URI."):
        present = {artifact.path for artifact in client.list_artifacts(run_id)}
        if names[0] not in present:
            way_out = " Name a finished audit's run." if names[0] == RECORD_FILE else ""
            raise InputError(f"Run {run_id} has no {names[0]}.{way_out}")
        with TemporaryDirectory() as folder:
            return {
                name: Path(client.download_artifacts(run_id, name, folder)).read_bytes()
                for name in names
                if name in present
            }
