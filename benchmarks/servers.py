"""MLflow's own servers, started on this machine for as long as a benchmark needs them."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests

from pipeline.serving.processes import watched_process

SECONDS_TO_START = 120


@contextmanager
def mlflow_serving(*words: str, **options: Any) -> Iterator[str]:
    """Gives its address once it answers. `words` follow `mlflow`, and `options` are Popen's."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    with watched_process(
        [sys.executable, "-m", "mlflow", *words, "--host", "127.0.0.1", "--port", str(port)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **options,
    ):
        for _ in range(SECONDS_TO_START):
            try:
                requests.get(f"{address}/health", timeout=5)
                break
            except requests.ConnectionError:
                time.sleep(1)
        yield address
