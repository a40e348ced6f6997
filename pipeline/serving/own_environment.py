"""Talk to `worker`, which runs a model in its own environment.

The two are joined by pipes. No port is opened, so no other process can ask the model or be taken
for it, and no row touches the disk.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.portable.inputs import ModelError
from pipeline.portable.unseen import Unseen
from pipeline.serving.invocations import answers_in, cells_of, parsed_reply, request_body, rows_of
from pipeline.serving.processes import watched_process

_WORKER = Path(__file__).with_name("worker.py")


class WorkerError(Exception):
    """An error of the model's own, with its message."""


class OwnEnvironment:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin
        assert process.stdout
        self.requests = process.stdin
        self.replies = process.stdout
        described = self._reply()
        # What its estimator shows, where it has one.
        self.classes: list[object] = described["classes"]
        self.feature_names: list[str] = described["feature_names"]
        # Versions, by package: all in the environment, and those that the model's objects state.
        self.installed: dict[str, str] = described["installed"]
        self.unpickled: dict[str, str] = described["unpickled"]
        self.finds_unseen: bool = described["finds_unseen"]

    def predict(self, inputs: pd.DataFrame) -> pd.DataFrame:
        reply = self._ask("predict", inputs)
        answers = answers_in(reply, len(inputs))
        narrow = [name for name in reply["float32"] if name in answers.columns]
        return answers.astype(dict.fromkeys(narrow, "float32"))

    def unseen(self, inputs: pd.DataFrame) -> dict[str, Unseen]:
        return self._ask("unseen", inputs)["unseen"] if self.finds_unseen else {}

    def _ask(self, question: str, inputs: pd.DataFrame) -> dict[str, Any]:
        types = [_type_of(values) for _, values in inputs.items()]
        body = request_body(list(inputs.columns), rows_of(inputs), question=question, types=types)
        with suppress(BrokenPipeError):  # the missing reply then says that it ended
            self.requests.write(body + b"\n")
            self.requests.flush()
        return self._reply()

    def _reply(self) -> dict[str, Any]:
        line = self.replies.readline()
        if not line:
            raise ModelError("its process ended without an answer, perhaps for lack of memory.")
        reply = parsed_reply(line)
        if "error" in reply:
            raise WorkerError(reply["error"])
        return reply


@contextmanager
def started_in(python: Path, model: Path) -> Iterator[OwnEnvironment]:
    """The model is loaded once this returns, and its process ends with the block."""
    variables = {
        "PATH": os.pathsep.join([str(python.parent), os.getenv("PATH", os.defpath)]),
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    with watched_process(
        [python, "-I", _WORKER, model],  # -I keeps out PYTHONPATH, and with it our own libraries
        env=os.environ | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # a model's warnings may quote rows
    ) as process:
        yield OwnEnvironment(process)


def _type_of(values: "pd.Series[Any]") -> dict[str, Any]:
    """What JSON loses, in the terms of the worker's `_column`."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = cells_of(dtype.categories.to_series())
        return {"dtype": "category", "categories": categories, "ordered": dtype.ordered}
    if str(dtype) == "str":  # pandas 2 has no such type
        return {"dtype": "text"}
    held = pd.api.types.infer_dtype(values)
    return {"dtype": held if held in ("bytes", "date") else str(dtype)}
