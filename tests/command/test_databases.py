"""What differs inside a database, and what must never leave it."""

import json
import sqlite3
import sys
from contextlib import closing
from datetime import date
from decimal import Decimal
from unittest.mock import MagicMock

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from faircode.counting import databases
from pipeline.sources.address import read_address
from pipeline.sources.databases import warehouses
from tests.command.test_sources import BY_SCORE, DATABASES, MONTHLY, REGRESSION
from tests.servers import READER_PASSWORD
from tests.sources_support import assert_as_from_parquet, assert_same, audit, cases, figures

TABLE = cases(400)
THROUGH_IBIS = ("postgresql", "sqlite")


@pytest.mark.slow
@pytest.mark.parametrize("kind", DATABASES)
def test_a_query_and_odd_names(cli, sources, kind):
    odd = 'Gr"oup; 100% {x}'
    table = TABLE.rename(columns={"group": odd, "label": "select"})
    table["town"] = table.town.replace({"Nice": "L'Aquila \\ %s"})
    stored = getattr(sources, kind)(table, "Loan Book")
    settings = {"groups": [odd.lower()], "label": {"column": "SELECT"}}
    keep = {"keep": {"town": ["l'aquila \\ %s", "Köln"]}}
    assert_as_from_parquet(cli, sources, stored | {"table": "loan book"}, table, keep, **settings)

    query = """WITH t0 AS (SELECT * FROM "Loan Book") SELECT * FROM t0 -- a note
        WHERE years % 2 = 0 AND sex LIKE '%ale'; -- another
    """
    stored |= {"table": None, "query": query}
    assert_as_from_parquet(cli, sources, stored, table[table.years % 2 == 0], **settings)


@pytest.mark.parametrize("kind", DATABASES)
def test_refusals_name_the_way_out_and_change_nothing(cli, sources, kind):
    stored = getattr(sources, kind)(TABLE)
    assert audit(cli, stored | {"table": "case"}).refused("Did you mean 'cases'")
    assert audit(cli, stored, groups=["grup"]).refused("Did you mean 'group'")
    assert audit(cli, stored | {"sheet": "one"}).refused("data.sheet has no effect")
    assert audit(cli, stored | {"version": 1}).refused("Delta or Iceberg")
    for query, phrase in {
        "SELECT * FROM missing": "missing",
        "SELECT * FROM cases WHERE 1 = 0": "no rows",
        'SELECT *, sex AS "group" FROM cases': "two columns named 'group'",
        "DELETE FROM cases RETURNING *": "",
        "SELECT * FROM cases; DELETE FROM cases": "",
    }.items():
        ran = audit(cli, stored | {"table": None, "query": query})
        assert ran.refused(phrase), ran.err
    assert figures(audit(cli, stored))["rows_audited"] == len(TABLE)


@pytest.mark.slow
@pytest.mark.parametrize("kind", THROUGH_IBIS)
def test_numbers_and_dates_that_are_stored_as_text(cli, sources, kind):
    day = TABLE.day.dt.strftime("%d %b %Y %I:%M pm CET")
    table = TABLE.assign(
        score=TABLE.score.map("{:.1%}".format),
        price=TABLE.price.map("€ {:,.2f}".format),
        outcome=TABLE.outcome.map("{:,.2f}".format).replace({"nan": "n/a"}),
        years=TABLE.years.astype(str).str.translate({48 + n: 0xFF10 + n for n in range(10)}),
        day=day,
        padded=TABLE.day.dt.strftime("%d%m%Y").astype(int),
    )
    stored = getattr(sources, kind)(table)
    groups = {"group": {}, "years": {"bins": [10, 20]}}
    assert_as_from_parquet(cli, sources, stored, table, model=BY_SCORE, groups=groups)
    assert_as_from_parquet(cli, sources, stored, table, **REGRESSION)
    for period in ({"column": "day"}, {"column": "padded", "format": "%d%m%Y"}):
        assert_as_from_parquet(cli, sources, stored, table, {"period": period}, command="monitor")


@pytest.mark.slow
@pytest.mark.parametrize("kind", THROUGH_IBIS)
def test_the_passes_of_a_long_table(cli, sources, kind, monkeypatch):
    """With the limits so low that a short table takes the same way."""
    monkeypatch.setattr("faircode.counting.score_bins.EXACT_ROWS", 50)
    monkeypatch.setattr("faircode.counting.passes.MOST_COMBINATIONS", 100)
    table = TABLE.assign(score=TABLE.score * 1e12, day=TABLE.day.dt.date)
    stored = getattr(sources, kind)(table)
    model = {"score": {"column": "score", "threshold": 5e11}}
    assert_as_from_parquet(cli, sources, stored, table, model=model, groups=["group", "town"])
    assert_as_from_parquet(cli, sources, stored, table, MONTHLY, command="monitor")


@pytest.mark.slow
def test_postgres_types_and_collations(cli, sources):
    with sources.server.connect(sources.database) as connection:
        connection.execute("CREATE TYPE sex AS ENUM ('Male', 'Female')")
        connection.execute(
            "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', "
            "deterministic = false)"
        )
    table = TABLE.assign(
        town=TABLE.town.replace({"Nice": "Koln"}),  # which that collation takes for Köln
        score=TABLE.score.round(1).astype("float32"),  # so that some lie on the threshold
        label=TABLE.label.astype("boolean"),
        weight=[Decimal(weight) for weight in TABLE.weight],
        person=[Decimal(10**19 + row // 3) for row in TABLE.index],
        day=TABLE.day.dt.tz_localize("UTC").dt.as_unit("us"),
    )
    types = {"town": "text COLLATE blind", "sex": "sex", "group": "char(5)"}
    stored = sources.postgresql(table, **types, weight="numeric", person="numeric")
    table["person"] = table.person.map(str)
    settings = {
        "groups": ["group", "sex", "town"],
        "model": {"score": {"column": "score", "threshold": 0.7}},
    }
    people = {"weight": "weight", "person": "person"}
    assert_as_from_parquet(cli, sources, stored, table, people, **settings)
    assert_as_from_parquet(cli, sources, stored, table, MONTHLY, command="monitor")

    days = [day.date() for day in table.day]
    days[0] = date(2099, 12, 31)
    table["day"] = days
    stored = sources.postgresql(
        table.assign(day=[days[0], "infinity", *days[2:]]).astype({"day": str}), day="date"
    )
    table.loc[1, "day"] = None
    assert_as_from_parquet(cli, sources, stored, table, MONTHLY, command="monitor")

    with sources.server.connect(sources.database) as connection:
        connection.execute("UPDATE cases SET score = 'NaN' WHERE id = 3")
    assert audit(cli, stored, model=BY_SCORE).refused("blank or infinite in 1 of")


def test_sqlite_cells_need_not_have_their_column_s_type(cli, sources):
    file = cli.folder / "imported.sqlite"
    table = TABLE[["group", "label", "score", "years"]]
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute('CREATE TABLE t ("group" COLLATE NOCASE, label INT, score INT, years)')
        rows = table.astype(object).where(table.notna(), "").to_numpy().tolist()
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
    before = file.read_bytes()
    assert_as_from_parquet(cli, sources, {"path": str(file)}, table, model=BY_SCORE)
    assert file.read_bytes() == before

    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE t SET score = 'high' WHERE rowid = 300")
    assert audit(cli, {"path": str(file)}, model=BY_SCORE).refused("'high'", "not a number")


@pytest.mark.parametrize("kind", THROUGH_IBIS)
def test_every_pass_sees_the_same_rows(cli, sources, kind, monkeypatch):
    stored = getattr(sources, kind)(TABLE)
    if kind == "sqlite":
        writer = sqlite3.connect(cli.folder / "lite.db", isolation_level=None)
        writer.execute("PRAGMA journal_mode = WAL")
    else:
        writer = sources.server.connect(sources.database)
    run = databases.run_in_database

    def run_and_delete(table):
        writer.execute("DELETE FROM cases WHERE id = (SELECT max(id) FROM cases)")
        return run(table)

    monkeypatch.setattr(databases, "run_in_database", run_and_delete)
    with closing(writer):
        assert_as_from_parquet(cli, sources, stored, TABLE, model=BY_SCORE, slices=["years"])
        assert writer.execute("SELECT count(*) FROM cases").fetchone()[0] < len(TABLE)


def test_only_counts_leave_the_database(cli, sources, monkeypatch):
    table = cases(4000).assign(score=lambda table: table.score.round(1))
    stored = sources.postgresql(table)
    sources.postgresql(table[["id", "label"]], "outcomes")
    fetched = []
    run = databases.run_in_database
    monkeypatch.setattr(
        databases, "run_in_database", lambda t: fetched.append(run(t)) or fetched[-1]
    )
    monkeypatch.delattr("pipeline.sources.databases.reading.copied_table")
    for data, settings in (
        ({"weight": "weight", "person": "person"}, {"model": BY_SCORE, "groups": ["group", "sex"]}),
        ({}, {"label": {"column": "label", "table": "outcomes", "key": "id"}}),
        (MONTHLY, {"command": "monitor"}),
        ({}, REGRESSION),
    ):
        assert figures(audit(cli, stored | data, **settings))["rows_audited"] == len(table)
    assert max(map(len, fetched)) < len(table) * 0.7


@pytest.mark.parametrize("summed", ["count", "weight"])
def test_a_rollup_is_refused(cli, sources, summed):
    stored = sources.postgresql(TABLE.dropna(subset=["group", "label"])) | {"table": None}
    query = 'SELECT "group", town, label, decision, count(*) AS n FROM cases GROUP BY {}'
    plain = query.format('"group", town, label, decision')
    assert audit(cli, stored | {"query": plain, summed: "n"}).code == 0
    rollup = query.format('label, decision, town, ROLLUP ("group")')
    assert audit(cli, stored | {"query": rollup, summed: "n"}).refused("blank", "twice")


def test_no_password_reaches_a_message_record_or_run(cli, sources, client, monkeypatch):
    stored = sources.postgresql(TABLE)
    host = stored["connection"].rpartition("@")[2]
    monkeypatch.setenv("KNOCK", READER_PASSWORD)
    monkeypatch.setenv("WHOLE", stored["connection"])
    written = []
    for words, connection, code in (
        ([], stored["connection"], 0),
        ([], f"postgres://reader:${{KNOCK}}@{host}", 0),
        ([], f"postgresql+psycopg2://{host}?user=reader&password=${{KNOCK}}", 0),
        ([], "${WHOLE}", 0),
        (["--data", stored["connection"]], "sqlite:///other.db", 0),
        (["--set", f"data.connection={stored['connection']}"], "sqlite:///other.db", 0),
        ([], f"postgresql://reader:dummy-wrong@{host}", 2),
        ([], f"postgresql://reader:dummy/wr@ng@{host}?nonsense=1", 2),
        ([], "host=127.0.0.1 password = dummy-wrong", 2),
    ):
        config = cli.config(
            "unused", data={"path": None, "connection": connection, "table": "cases"}
        )
        ran = cli.write("audit", config, *words)
        assert ran.code == code, ran.err
        written += [ran.out, ran.err, *(file.read_text() for file in ran.folder.glob("*.*s*[nv]"))]
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    runs = client.search_runs(experiments, max_results=9)
    written += [json.dumps(run.to_dictionary(), default=str) for run in runs]
    assert host in "".join(written)
    assert [text for text in written if "dummy" in text] == []
    assert audit(cli, {"connection": "${UNSET_NAME}"}).refused("UNSET_NAME", "not set")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_a_password_from_the_environment_may_hold_anything(password):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KNOCK", password)
        address = read_address("postgresql://me:${KNOCK}@host:5433/db", None)
    assert (address.user, address.password, address.place) == ("me", password, "host:5433/db")
    assert address.name == "postgresql://host:5433/db"


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_a_database_s_file(cli, sources, kind):
    store = getattr(sources, kind)
    file = store(TABLE)["connection"].rpartition("/")[2]
    expected = figures(audit(cli, sources.parquet(TABLE)))
    assert_same(figures(audit(cli, {"path": file})), expected)
    store(TABLE.head(9), "other")
    assert audit(cli, {"path": file}).refused("data.table", "'cases', 'other'")
    assert_same(figures(audit(cli, {"path": file, "table": "cases"})), expected)

    ran = audit(cli, {"connection": f"{kind}:///{cli.folder / file}", "table": "cases"})
    assert str(cli.folder) not in json.dumps(ran.record)
    assert audit(cli, {"connection": f"{kind}:///typo.db", "table": "cases"}).refused("no database")
    assert not (cli.folder / "typo.db").exists()
    assert audit(cli, {"path": f"{kind}:///{file}"}).refused("data.connection")


@pytest.mark.slow
def test_a_registered_model_scores_a_database_s_rows(cli, sources, client):
    stored = sources.postgresql(TABLE.assign(signal=TABLE.signal.map(str)), signal="numeric")
    train = {"train": {"features": ["signal", "years"]}, "drivers": False}
    config = cli.config("unused", data={"path": None} | stored, model=train)
    trained = cli.write("audit", config)
    name, version = trained.record["provenance"]["model"]["registered"]
    model = {"uri": f"models:/{name}/{version}", "drivers": False}
    assert figures(audit(cli, stored, model=model))["counts"] == trained.record["counts"]


@pytest.mark.parametrize(
    ("connection", "module", "extra"),
    [
        ("postgresql://127.0.0.1:1/db", "psycopg", "postgres"),
        ("snowflake://account/db", "snowflake.connector", "snowflake"),
        ("bigquery://project/db", "google.cloud.bigquery", "bigquery"),
        ("databricks://host", "databricks.sql", "databricks"),
    ],
)
def test_a_missing_extra_says_what_to_install(cli, monkeypatch, connection, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert audit(cli, {"connection": connection, "table": "t"}).refused(f"faircode-audit[{extra}]")


def test_the_way_of_the_warehouses_on_another_of_ibis_s_backends(cli, sources, monkeypatch):
    import ibis

    url = sources.postgresql(TABLE)["connection"]
    monkeypatch.setattr("pipeline.sources.databases.warehouses.import_module", lambda _: None)
    monkeypatch.setattr(
        "pipeline.sources.databases.warehouses._backend", lambda _: ibis.connect(url)
    )
    stored = {"connection": "snowflake://account/db", "table": "CASES"}
    assert_as_from_parquet(cli, sources, stored, TABLE, {"person": "years"}, model=BY_SCORE)
    assert audit(cli, stored | {"table": "public.typo"}).refused("typo")
    assert audit(cli, stored | {"table": None, "query": "DROP TABLE cases"}).refused("SELECT")


def test_connecting_to_databricks_creates_nothing(monkeypatch):
    """Its driver is a mock, so no connection is made."""
    driver = MagicMock()
    monkeypatch.setitem(sys.modules, "databricks.sql", driver)
    monkeypatch.setattr("databricks.sql", driver, raising=False)
    monkeypatch.setattr("ibis.backends.databricks.Backend.current_catalog", "main")
    monkeypatch.setattr("ibis.backends.databricks.Backend.current_database", "default")
    with warehouses.connect(read_address("databricks://token:dummy@host?http_path=/sql/1", None)):
        given = driver.connect.call_args.kwargs
    assert (given["server_hostname"], given["http_path"]) == ("host", "/sql/1")
    assert given["access_token"] == "dummy"
    assert "CREATE" not in str(driver.mock_calls)


@pytest.mark.parametrize("kind", [*DATABASES, "delta", "iceberg", "s3"])
def test_init(cli, sources, kind, monkeypatch):
    stored = getattr(sources, kind)(TABLE[["sex", "score", "decision", "label"]])
    location = stored.get("connection") or stored["path"]
    words = ["init", location, "--out", "here"]
    if kind == "postgresql":
        assert cli(*words).refused("--table", "'cases'")
        words += ["--table", "cases"]
        monkeypatch.setenv("DATABASE_PASSWORD", READER_PASSWORD)
    assert cli(*words).code == 0
    text = (cli.folder / "here" / "audit.yaml").read_text()
    assert "dummy" not in text
    assert yaml.safe_load(text)["groups"] == {"sex": {}}
    ran = cli.write("audit", "here/audit.yaml", "--no-tracking", "--set", "favourable=positive")
    selected = ran.rates.query("rate == 'selection_rate' and group == 'Male'")["value"]
    assert selected.item() == pytest.approx(TABLE.decision[TABLE.sex == "Male"].mean(), abs=1e-4)
