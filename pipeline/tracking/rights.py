"""Find out before the work whether the registry will take its result.

MLflow has no call that asks for one's rights, so a small write stands in for the later ones.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial

from mlflow import MlflowException

from faircode.toolkit.basics import InputError
from pipeline.tracking.session import Run, connect, store_failure
from pipeline.tracking.version_tags import set_tag

_ATTEMPT_TAG = "faircode.last_attempt"


def check_may_tag(version: tuple[str, str]) -> None:
    """An audit that could not be put on its version would leave the gate blind to its verdict."""
    uri = "models:/{}/{}".format(*version)
    way_out = (
        "Ask for the right to edit this model. For an audit that does not count for the version, "
        "download the model and name its folder instead, or pass --no-tracking to the command."
    )
    with store_failure(f"The audit cannot be recorded on {uri}", way_out):
        client = connect()
        _try_tag(
            partial(client.set_model_version_tag, *version),
            partial(client.delete_model_version_tag, *version),
        )


def check_may_register(run: Run, name: str) -> None:
    with store_failure("MLflow cannot take a new model"), _needing_mlflow_3():
        run.client.search_logged_models([run.experiment_id], max_results=1)
    way_out = "Ask for the right to edit this model, or set another `name`."
    with store_failure(f"No version of {name} can be registered", way_out):
        try:
            run.client.get_registered_model(name)
        except MlflowException as error:
            if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND"):
                return  # whoever creates a model may add its versions
            raise
        _try_tag(
            partial(run.client.set_registered_model_tag, name),
            partial(run.client.delete_registered_model_tag, name),
        )


@contextmanager
def _needing_mlflow_3() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "ENDPOINT_NOT_FOUND":
            raise
        raise InputError(
            "The tracking server is older than MLflow 3, so it cannot store a model that is "
            "trained or mitigated here. Upgrade it, name another in MLFLOW_TRACKING_URI, or use "
            "`run --no-tracking`, which audits the model without storing it."
        ) from None


def _try_tag(write: Callable[[str, str], None], delete: Callable[[str], None]) -> None:
    """The tag is removed again, since the registry would list it above the decision."""

    def attempt(key: str) -> None:
        write(key, datetime.now(UTC).isoformat(timespec="seconds"))
        with suppress(MlflowException):  # deleting takes more rights than an audit needs
            delete(key)

    set_tag(attempt, _ATTEMPT_TAG)
