"""Have MLflow build a model's logged environment with uv, once for all models that share it."""

import logging
import os
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from faircode.toolkit.basics import InputError
from pipeline.serving.processes import watched_process
from pipeline.support.redaction import safe_message

log = logging.getLogger(__name__)

# The files in a model's folder that settle what is installed.
_DEFINING = ("*.yaml", "*.txt", "*.toml", "uv.lock", "**/*.whl")
_UV_MISSING = (
    "model.env_manager: uv needs the program uv. Install it with `pip install uv`, or with this "
    "package's extra: `pip install 'faircode-audit[uv]'`."
)


def python_of(model: Path, description: str, root: Path) -> Path:
    """The Python of the model's environment. `root` is where MLflow keeps its environments.

    MLflow takes any folder that it finds for a finished environment, even one that was interrupted
    or that another audit is still filling. So each gets a folder of its own, a lock and a mark.
    """
    if os.name != "posix":
        raise InputError(
            "model.env_manager: uv needs Linux or macOS. Start `mlflow models serve` yourself, "
            "and give its address in model.endpoint."
        )
    folder = root / f"faircode-{_digest(model)}"
    finished = folder / "finished"
    try:
        root.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not (finished.exists() and _python_in(folder)):
                shutil.rmtree(folder, ignore_errors=True)
                _build(model, description, folder)
                finished.touch()
    except OSError as error:
        raise InputError(
            f"The model's environment cannot be kept in {root} ({error.strerror}). Name another "
            "folder in the environment variable MLFLOW_ENV_ROOT."
        ) from error
    python = _python_in(folder)
    assert python, "MLflow builds one environment in its root"
    return python


def _digest(model: Path) -> str:
    digest = sha256()
    for pattern in _DEFINING:
        for file in sorted(model.glob(pattern)):
            digest.update(sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:24]


def _python_in(folder: Path) -> Path | None:
    """It is a link, which breaks if the Python that it was made from is removed."""
    return next((python for python in folder.glob("*/bin/python") if python.exists()), None)


def _build(model: Path, description: str, folder: Path) -> None:
    # pip puts uv beside this Python, whose folder need not be on the PATH.
    path = os.pathsep.join([os.getenv("PATH", os.defpath), str(Path(sys.executable).parent)])
    if not shutil.which("uv", path=path):
        raise InputError(_UV_MISSING)
    log.info("Building the model's environment with uv")
    variables = os.environ | {"PATH": path, "MLFLOW_ENV_ROOT": str(folder), "NO_COLOR": "1"}
    preparing = ["models", "prepare-env", "--env-manager", "uv", "--model-uri", model.as_uri()]
    _run([sys.executable, "-P", "-m", "mlflow", *preparing], variables, description)
    # Early releases of MLflow 2 import pkg_resources, which today's setuptools no longer has.
    if any(folder.glob("*/lib/*/site-packages/mlflow*-[12].*.dist-info")):
        installing = ["pip", "install", "--python", str(_python_in(folder)), "setuptools<81"]
        _run(["uv", *installing], variables, description)


def _run(words: list[str], variables: dict[str, str], description: str) -> None:
    with watched_process(
        words,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        output, _ = process.communicate()
    if process.returncode:
        raise InputError(
            f"The environment of {description} could not be built: {_reason(output)} Check its "
            "requirements.txt and python_env.yaml, and uv's own settings, such as "
            "UV_DEFAULT_INDEX. Or serve the model yourself, and set model.endpoint."
        )


def _reason(output: bytes) -> str:
    """uv's own words come before MLflow's traceback, which says only that uv failed."""
    text = safe_message(output.decode(errors="replace"))
    before, _, traceback = text.partition("Traceback (most recent call last)")
    for mark in ("error: ", "×"):
        if mark in before:
            return " ".join(before.partition(mark)[2].split())[:600]
    return (traceback or before).strip().rpartition("\n")[2][:600]
