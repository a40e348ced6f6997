import gc
import os
import signal
import time
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import settings

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# The tests already run one to a core.
os.environ["OMP_NUM_THREADS"] = "1"
# Spark and veraPDF finish before Java's optimising compiler would pay for itself.
os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
for name in (
    "MLFLOW_RUN_ID",
    "MLFLOW_EXPERIMENT_ID",
    "MLFLOW_EXPERIMENT_NAME",
    "MLFLOW_REGISTRY_URI",
):
    os.environ.pop(name, None)

# A shell starts a background job with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(200_000, 20, 20)  # as the command does

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.sources_support")

from tests.servers import postgres_programs, postgres_server, s3_server  # noqa: E402
from tests.sources_support import Sources  # noqa: E402
from tests.support import PROJECT, Command, needs, write_no_report  # noqa: E402


def pytest_collection_modifyitems(items):
    """Spark takes longest, so it starts while the other workers still have plenty to do."""
    items.sort(key=lambda item: "spark" not in item.fixturenames)


@pytest.fixture(scope="session", autouse=True)
def store(tmp_path_factory):
    """One real SQLite store for each worker."""
    folder = tmp_path_factory.mktemp("store")
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{folder}/mlflow.db"
    return folder


@pytest.fixture(scope="session")
def client(store):
    import mlflow

    before = Path.cwd()
    os.chdir(store)  # the store's artifact folder is made under the working folder
    try:
        return mlflow.MlflowClient()
    finally:
        os.chdir(before)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Command(tmp_path, capsys)


@pytest.fixture
def machine_zone():
    with pytest.MonkeyPatch.context() as patch:
        yield lambda zone: (patch.setenv("TZ", zone), time.tzset())
    time.tzset()


@pytest.fixture(scope="session")
def postgres():
    """A real server for each worker. `new_database` gives a test one of its own."""
    programs = postgres_programs()
    needs(programs, "PostgreSQL is not installed")
    with postgres_server(programs) as server:
        yield server


@pytest.fixture(scope="session")
def s3_environment():
    with s3_server() as environment:
        yield environment


@pytest.fixture
def bucket(s3_environment, monkeypatch):
    """The name of an empty bucket in a mock of S3, to which the environment leads."""
    import boto3

    for name, value in s3_environment.items():
        monkeypatch.setenv(name, value)
    name = f"bucket-{uuid4().hex}"
    boto3.client("s3", endpoint_url=s3_environment["AWS_ENDPOINT_URL"]).create_bucket(Bucket=name)
    return name


@pytest.fixture
def sources(tmp_path, request, monkeypatch):
    """Where tests of sources store their tables. They write no PDF, which takes longest."""
    write_no_report(monkeypatch)
    return Sources(tmp_path, request)


@pytest.fixture(scope="session")
def real_data():
    folder = PROJECT.parent / "shared" / "data"
    needs(folder.is_dir(), "the COMPAS and ACS files are not in ../shared/data")
    return folder
