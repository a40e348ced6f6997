"""Servers that tests and benchmarks start on this machine, with dummy credentials."""

import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

OWNER_PASSWORD = "dummy-owner-password"
READER_PASSWORD = "dummy p@ss/w#rd?+%41"  # with all that an address would take for something else
_DATABASES = count()


def postgres_programs() -> Path | None:
    """Their folder. Debian keeps it off the PATH."""
    on_path = shutil.which("initdb")
    if on_path:
        return Path(on_path).resolve().parent
    return max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


@dataclass(frozen=True)
class PostgresServer:
    """The role `owner` may do anything. `reader` may only read, even in temporary tables."""

    port: int

    def url(self, database: str, role: str = "owner") -> str:
        """For psycopg and SQLAlchemy alike, and so also for an MLflow store."""
        password = quote(OWNER_PASSWORD if role == "owner" else READER_PASSWORD, safe="")
        return f"postgresql://{role}:{password}@127.0.0.1:{self.port}/{database}"

    def connect(self, database: str = "postgres") -> Any:
        import psycopg

        return psycopg.connect(self.url(database), autocommit=True)

    def new_database(self) -> str:
        """The name of an empty one."""
        name = f"database{next(_DATABASES)}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
            connection.execute(f"REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC")
        return name


@contextmanager
def postgres_server(programs: Path) -> Iterator[PostgresServer]:
    """It listens on loopback only. Its locale is C, and its time zone far from UTC."""
    # PostgreSQL refuses to run as root, and pytest's folders are closed to other users.
    user = "nobody" if os.geteuid() == 0 else None
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "password").write_text(OWNER_PASSWORD)
        if user:
            shutil.chown(folder, user)
        setup = "-D data -U owner --pwfile password -A md5 -E UTF8 --locale C --no-sync"
        subprocess.run(
            [programs / "initdb", *setup.split()],
            cwd=folder,
            user=user,
            check=True,
            capture_output=True,
        )
        server = PostgresServer(_free_port())
        options = f"-D data -F -h 127.0.0.1 -p {server.port} -c unix_socket_directories="
        options += " -c timezone=Pacific/Kiritimati -c statement_timeout=120s"
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(
                [programs / "postgres", *options.split()],
                cwd=folder,
                user=user,
                stderr=log,
            )
        try:
            with _first_connection(server, process, folder / "log") as connection:
                connection.execute(f"CREATE ROLE reader LOGIN PASSWORD '{READER_PASSWORD}'")
                connection.execute("GRANT pg_read_all_data TO reader")
            yield server
        finally:
            process.send_signal(signal.SIGINT)  # which also ends the sessions
            process.wait()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _first_connection(server: PostgresServer, process: "subprocess.Popen[bytes]", log: Path) -> Any:
    import psycopg

    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return server.connect()
        except psycopg.OperationalError:
            time.sleep(0.05)
    raise RuntimeError(f"PostgreSQL did not start: {log.read_text()}")


@contextmanager
def s3_server() -> Iterator[dict[str, str]]:
    """A mock of S3. It gives the environment that leads there, and nowhere else."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    try:
        yield {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL_S3": endpoint,
            "AWS_ACCESS_KEY_ID": "dummy-key",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
    finally:
        server.stop()
