"""An audit through a real `mlflow models serve`, beside that server's own time for the rows."""

from collections.abc import Callable, Iterator
from pathlib import Path

import requests
from pydantic_core import to_json

from benchmarks.results import Figure
from benchmarks.servers import mlflow_serving
from benchmarks.speed.interfaces import boosted_model
from benchmarks.timing import command, ratio, seconds, words

FEW_ROWS = 20_000
ROWS = 2_000_000
BATCH_ROWS = 10_000


def endpoint(folder: Path) -> Iterator[Figure]:
    """The yardstick only posts requests that were written beforehand, and reads no reply."""
    short, _, model = boosted_model(folder, FEW_ROWS)
    long, table, _ = boosted_model(folder, FEW_ROWS + ROWS)
    inputs = table.drop(columns=["team", "label"])
    bodies = []
    for start in range(0, ROWS, BATCH_ROWS):
        batch = inputs.iloc[start : start + BATCH_ROWS]
        split = {"columns": list(batch), "data": batch.to_numpy().tolist()}
        bodies.append(to_json({"dataframe_split": split}))

    serving = ("models", "serve", "-m", model, "--env-manager", "local")
    with mlflow_serving(*serving) as address, requests.Session() as session:
        url = f"{address}/invocations"

        def post_all() -> None:
            for body in bodies:
                headers = {"Content-Type": "application/json"}
                session.post(url, data=body, headers=headers).raise_for_status()

        def auditing(file: Path, *, drivers: bool) -> Callable[[], object]:
            section = {"endpoint": url, "inputs": list(inputs), "drivers": drivers}
            return command(*words("audit", file, "--no-tracking", model=section))

        base, full, with_drivers, own = seconds(
            auditing(short, drivers=False),
            auditing(long, drivers=False),
            auditing(long, drivers=True),
            post_all,
            repeats=2,
        )
    what = "An endpoint: the time that 2 million more rows add, over its own scoring time"
    yield ratio(what, full - base, own, 1.2)
    for what, whole in (("without drivers", full), ("with drivers", with_drivers)):
        yield ratio(f"The same for the whole command, {what}", whole, own)


PARTS = (endpoint,)
