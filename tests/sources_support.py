"""Put one table in each kind of source, and compare what the command makes of them."""

import json
import os
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.support import people

_POSTGRES_TYPES = {
    "bool": "boolean",
    "int64": "bigint",
    "int32": "integer",
    "double": "float8",
    "float": "real",
    "date32[day]": "date",
    "timestamp[us]": "timestamp",
    "timestamp[us, tz=UTC]": "timestamptz",
}


def cases(rows=900):
    """Columns for every task, with blanks and several spellings."""
    table = people(rows, gap=0.6)
    random = np.random.default_rng(1)
    outcome = (table.signal * 100 + 1000 + random.normal(0, 30, rows)).round(2)
    tiers = np.array(["low", "mid", "high"])
    return table.assign(
        id=np.arange(rows) + 1,
        group=table.group.mask(table.index % 31 == 0).mask(table.index % 37 == 1, "b "),
        label=table.label.astype("Int64").mask(table.index % 23 == 0),
        weight=random.choice([0.5, 1, 2.25], rows),
        person=[f"{'Éé'[row % 2]}mile {row // 4}" for row in range(rows)],
        outcome=outcome.mask(table.index % 29 == 0),
        price=(table.signal * 90 + 1010).round(1),
        tier=tiers[np.digitize(outcome, [960, 1040])],
        given=tiers[np.digitize(table.signal, [-0.4, 0.4])],
        boxes=random.choice(["Black", "White", "white; Black", "Asian;White", None], rows),
        is_veteran=random.integers(0, 2, rows),
        is_carer=random.random(rows) < 0.3,
        day=pd.Timestamp("2026-01-01 23:30") + pd.to_timedelta(table.index % 120, "D"),
    )


def slow(*kinds):
    """As parameters that `make test` leaves out."""
    return [pytest.param(kind, marks=pytest.mark.slow) for kind in kinds]


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Sources:
    """Each method stores a table, and gives the section `data` that reads it."""

    def __init__(self, folder, request):
        self.folder, self.request, self.numbers = folder, request, count()
        self._database = None

    def _path(self, ending=""):
        return self.folder / f"source{next(self.numbers)}{ending}"

    @property
    def server(self):
        return self.request.getfixturevalue("postgres")

    @property
    def database(self):
        self._database = self._database or self.server.new_database()
        return self._database

    def parquet(self, table):
        table.to_parquet(path := self._path(".parquet"))
        return {"path": str(path)}

    def sqlite(self, table, name="cases"):
        with closing(sqlite3.connect(file := self.folder / "lite.db")) as connection:
            table.to_sql(name, connection, index=False, if_exists="replace")
        return {"connection": f"sqlite:///{file}", "table": name}

    def duckdb(self, table, name="cases"):
        with duckdb.connect(file := self.folder / "duck.duckdb") as connection:
            connection.register("given", pa.Table.from_pandas(table))
            connection.execute(f"CREATE OR REPLACE TABLE {quoted(name)} AS FROM given")
        return {"connection": f"duckdb:///{file}", "table": name}

    def postgresql(self, table, name="cases", **types):
        rows = pa.Table.from_pandas(table, preserve_index=False)
        usual = {field.name: _POSTGRES_TYPES.get(str(field.type), "text") for field in rows.schema}
        columns = ", ".join(f"{quoted(column)} {kind}" for column, kind in (usual | types).items())
        with self.server.connect(self.database) as connection:
            connection.execute(f"DROP TABLE IF EXISTS {quoted(name)}")
            connection.execute(f"CREATE TABLE {quoted(name)} ({columns})")
            with connection.cursor().copy(f"COPY {quoted(name)} FROM STDIN") as copy:
                for row in rows.to_pylist():
                    copy.write_row(list(row.values()))
        return {"connection": self.server.url(self.database, "reader"), "table": name}

    def delta(self, table, location=None, **options):
        """In two commits."""
        from deltalake import write_deltalake

        location = location or str(self._path())
        if location.startswith("s3:"):
            options["storage_options"] = {"allow_http": "true"}
        rows = pa.Table.from_pandas(table, preserve_index=False)
        for part in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
            write_deltalake(location, part, mode="append", **options)
        return {"path": location}

    def iceberg_table(self, table, warehouse=None, **properties):
        """In two commits."""
        from pyiceberg.catalog.sql import SqlCatalog

        store = {"warehouse": warehouse or self._path().as_uri()}
        if warehouse:
            store |= {"s3.endpoint": os.environ["AWS_ENDPOINT_URL"], "s3.region": "us-east-1"}
        catalog = SqlCatalog("test", uri="sqlite:///:memory:", **store)
        catalog.create_namespace("lending")
        rows = pa.Table.from_pandas(table, preserve_index=False)
        stored = catalog.create_table("lending.cases", rows.schema, properties=properties)
        for part in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
            stored.append(part)
        return stored

    def iceberg(self, table, warehouse=None):
        return {"path": self.iceberg_table(table, warehouse).location().removeprefix("file://")}

    @property
    def bucket(self):
        return self.request.getfixturevalue("bucket")

    def upload(self, file, key):
        import boto3

        bucket = self.bucket
        client = boto3.client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
        client.put_object(Bucket=bucket, Key=key, Body=Path(file).read_bytes())
        return f"s3://{bucket}/{key}"

    def s3(self, table):
        return {"path": self.upload(self.parquet(table)["path"], "exports/cases.parquet")}

    def delta_on_s3(self, table):
        return self.delta(table, f"s3://{self.bucket}/lake/cases")

    def iceberg_on_s3(self, table):
        return self.iceberg(table, f"s3://{self.bucket}/lake")


def assert_as_from_parquet(cli, sources, stored, table, data=None, **settings):
    """The audit of what is `stored` is that of this table in a Parquet file."""
    ran = audit(cli, stored | (data or {}), **settings)
    expected = audit(cli, sources.parquet(table) | (data or {}), **settings)
    assert_same(figures(ran), figures(expected))
    return ran


def audit(cli, data, *words, command="audit", **settings):
    """`data` is the whole section."""
    config = cli.config("unused", data={"path": None} | data, **settings)
    return cli.write(command, config, "--no-tracking", *words)


def figures(ran):
    """The record, less what says where and when it was made."""
    assert ran.code in (0, 3), ran.err
    record = json.loads((ran.folder / "audit.json").read_text())
    facts = record.pop("provenance")["data"]
    del record["settings"]
    return record | {name: value for name, value in facts.items() if name.startswith("rows_")}


def assert_same(ours, theirs, path="record"):
    """But for the last digits of a sum, which depend on the order in which an engine adds."""
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), path
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{path}.{key}")
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), path
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{path}[{index}]")
    elif isinstance(theirs, float):
        assert ours == pytest.approx(theirs, rel=1e-9, abs=1e-12), path
    else:
        assert ours == theirs, path
