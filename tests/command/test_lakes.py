"""Delta and Iceberg tables, and files on S3: only the rows of the named version are audited."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.command.test_sources import BY_SCORE, MONTHLY
from tests.lake_deletes import add_delete_file, add_deletion_vector
from tests.sources_support import assert_as_from_parquet, audit, cases, figures

TABLE = cases(400)
MARKED = [0, 3, 4, 7, 11, *range(100, 160)]
WITH_VECTORS = {"delta.enableDeletionVectors": "true"}


def version(ran):
    return ran.record["provenance"]["data"]["version"]


def test_delta_deletes_updates_and_earlier_versions(cli, sources):
    stored = sources.delta(TABLE)
    lake = DeltaTable(stored["path"])
    lake.delete("years < 5")
    lake.create_checkpoint()
    lake.update(predicate="town = 'Nice'", new_values={"decision": 1})
    left = TABLE[TABLE.years >= 5]
    left = left.assign(decision=left.decision.mask(left.town == "Nice", 1))
    now = assert_as_from_parquet(cli, sources, stored, left)
    then = assert_as_from_parquet(cli, sources, stored | {"version": 1}, TABLE)
    assert (version(now), version(then)) == ("Delta version 3", "Delta version 1")
    assert audit(cli, stored | {"version": 4}).refused("no version 4", "last is 3")
    assert audit(cli, {"path": stored["path"] + "/*.parquet"}).refused("deleted rows")
    lake.delete()
    assert audit(cli, stored).refused("no rows")


def test_delta_deletion_vectors(cli, sources, monkeypatch):
    monkeypatch.setattr("pipeline.sources.lake_table.BATCH_ROWS", 64)
    stored = sources.delta(TABLE, str(cli.folder / "Köln 100%"), configuration=WITH_VECTORS)
    add_deletion_vector(stored["path"], MARKED)
    ran = assert_as_from_parquet(cli, sources, stored, TABLE.drop(MARKED), model=BY_SCORE)
    assert version(ran) == "Delta version 2"
    assert_as_from_parquet(cli, sources, stored, TABLE.drop(MARKED), MONTHLY, command="monitor")
    train = {"train": {"features": ["signal", "town"]}, "drivers": False}  # goes by the rows' order
    assert_as_from_parquet(cli, sources, stored, TABLE.drop(MARKED), model=train)
    assert_as_from_parquet(cli, sources, stored | {"version": 1}, TABLE)

    for file in Path(stored["path"]).rglob("*.*"):
        sources.upload(file, f"marked/{file.relative_to(stored['path'])}")
    on_s3 = {"path": f"s3://{sources.bucket}/marked"}
    assert_as_from_parquet(cli, sources, on_s3, TABLE.drop(MARKED))

    next(Path(stored["path"]).glob("deletion_vector*")).unlink()
    assert audit(cli, stored).refused("cannot be read")


@pytest.mark.parametrize("configuration", [None, WITH_VECTORS])
def test_delta_partitions_and_a_column_that_came_later(cli, sources, configuration):
    table = TABLE.assign(town=TABLE.town.replace({"Nice": "a/b=c 100%41", "Köln": None}))
    table["file_index"] = 0  # DuckDB has a hidden column of this name
    table["day"] = table.day.dt.to_period("M").dt.start_time.dt.date
    options = {"partition_by": ["town", "decision", "day"], "configuration": configuration}
    stored = sources.delta(table[:200].drop(columns="label"), **options)
    later = pa.Table.from_pandas(table[200:], preserve_index=False)
    write_deltalake(stored["path"], later, mode="append", schema_mode="merge")
    table["label"] = table.label.mask(table.index < 200)
    assert_as_from_parquet(cli, sources, stored, table, groups=["town"])
    assert_as_from_parquet(cli, sources, stored, table, MONTHLY, command="monitor")


def test_a_deletion_vector_in_a_partition_with_an_odd_name(cli, sources):
    table = TABLE.assign(town="a/b=c 100%41")
    stored = sources.delta(table, partition_by=["town"], configuration=WITH_VECTORS)
    add_deletion_vector(stored["path"], MARKED)
    assert_as_from_parquet(cli, sources, stored, table.drop(MARKED))


def test_delta_columns_that_have_other_names_in_the_files(cli, sources):
    table = TABLE.rename(columns={"group": "Ethnic group"})
    stored = sources.delta(table, configuration={"delta.columnMapping.mode": "name"})
    assert "Ethnic group" not in pd.read_parquet(next(Path(stored["path"]).rglob("*.parquet")))
    assert_as_from_parquet(cli, sources, stored, table, groups=["ethnic group"])


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_table_that_lacks_a_file_is_refused(cli, sources, kind):
    stored = getattr(sources, kind)(TABLE)
    next(Path(stored["path"]).rglob("*.parquet")).unlink()
    assert audit(cli, stored).refused("cannot be read")


@pytest.mark.slow
def test_the_report_names_the_version_and_verifies_after_later_commits(cli):
    write_deltalake("lake", TABLE)
    ran = cli.audit("lake", pdf=True)
    assert "lake, Delta version 0" in " ".join(ran.pages)
    DeltaTable("lake").delete("years < 5")
    assert cli("verify", ran.folder / "report.pdf", "--data", "lake").code == 0
    shutil.rmtree("lake")
    write_deltalake("lake", TABLE[1:])
    assert cli("verify", ran.folder / "report.pdf", "--data", "lake").code == 3


def test_iceberg_deletes_renamed_columns_and_earlier_snapshots(cli, sources):
    lake = sources.iceberg_table(TABLE)
    stored = {"path": lake.location().removeprefix("file://")}
    whole, metadata = lake.current_snapshot().snapshot_id, lake.metadata_location
    fingerprint = audit(cli, stored).record["provenance"]["data"]["sha256"]
    lake.delete("years < 5")
    lake.update_schema().rename_column("group", "old").rename_column("town", "group").commit()
    left = TABLE[TABLE.years >= 5].assign(group=TABLE.town)
    now = assert_as_from_parquet(cli, sources, stored, left)
    assert version(now) == f"Iceberg snapshot {lake.current_snapshot().snapshot_id}"
    for earlier in (stored | {"version": whole}, {"path": metadata.removeprefix("file://")}):
        then = assert_as_from_parquet(cli, sources, earlier, TABLE)
        assert version(then) == f"Iceberg snapshot {whole}"
        assert then.record["provenance"]["data"]["sha256"] == fingerprint
    assert audit(cli, stored | {"version": 1}).refused("no snapshot 1", str(whole))
    assert audit(cli, {"path": stored["path"] + "/data"}).refused("deleted rows")

    newest = Path(lake.metadata_location.removeprefix("file://"))
    shutil.copy(newest, newest.with_name(f"{newest.name[:6]}rival.metadata.json"))
    assert audit(cli, stored).refused("rival metadata files")


def test_iceberg_delete_files_are_honoured_or_refused(cli, sources):
    lake = sources.iceberg_table(TABLE)
    add_delete_file(lake, MARKED)
    stored = {"path": lake.location().removeprefix("file://")}
    assert_as_from_parquet(cli, sources, stored, TABLE.drop(MARKED))

    lake = sources.iceberg_table(TABLE)
    add_delete_file(lake, years=[3])
    stored = {"path": lake.location().removeprefix("file://")}
    assert audit(cli, stored).refused("equality deletes", "Spark")


@pytest.mark.slow
def test_deletes_on_s3(cli, sources):
    stored = sources.delta_on_s3(TABLE)
    DeltaTable(stored["path"], storage_options={"allow_http": "true"}).delete("years < 5")
    ran = assert_as_from_parquet(cli, sources, stored, TABLE[TABLE.years >= 5])
    assert version(ran) == "Delta version 2"
    assert audit(cli, {"path": stored["path"] + "/*.parquet"}).refused("deleted rows")

    lake = sources.iceberg_table(TABLE, f"s3://{sources.bucket}/warehouse")
    lake.delete("years < 5")
    assert_as_from_parquet(cli, sources, {"path": lake.location()}, TABLE[TABLE.years >= 5])


def test_files_folders_and_globs_on_s3(cli, sources):
    table = TABLE[["id", "group", "town", "decision", "label"]]
    file = cli.folder / "part.csv.gz"
    for town, rows in table.groupby("town"):
        rows.drop(columns="town").to_csv(file, sep=";", index=False)
        sources.upload(file, f"export/town={town}/part 0.csv.gz")
    sources.upload(file, "export/_SUCCESS")
    sources.upload(file, "export-of-last-year/part.csv.gz")
    folder = f"s3://{sources.bucket}/export"
    for path in (folder, f"{folder}/*/*.gz", folder.replace("s3:", "s3a:") + "/**/part*"):
        assert_as_from_parquet(cli, sources, {"path": path}, table, groups=["group", "town"])

    local = sources.parquet(table)
    on_s3 = sources.upload(local["path"], "cases.parquet")
    here, there = (audit(cli, data).record["provenance"] for data in (local, {"path": on_s3}))
    assert there["data"]["name"] == on_s3
    assert there["data"]["sha256"] == here["data"]["sha256"]
    assert "dummy" not in str(there)
    label = {"column": "label", "path": on_s3, "key": "id"}
    unlabelled = sources.parquet(table.drop(columns="label"))
    assert figures(audit(cli, unlabelled, label=label)) == figures(audit(cli, local))


def test_refusals_on_s3(cli, sources):
    bucket = sources.bucket
    assert audit(cli, {"path": f"s3://{bucket}/typo.csv"}).refused("no data at")
    assert audit(cli, {"path": "s3://no-such-bucket/cases.csv"}).refused("Check the bucket")
    ran = audit(cli, {"path": f"s3://dummy-key:dummy-secret@{bucket}/cases.csv"})
    assert ran.refused("AWS_SECRET_ACCESS_KEY")
    assert "dummy" not in ran.err


@pytest.mark.parametrize(
    ("kind", "module"), [("delta", "deltalake"), ("iceberg", "pyiceberg.table")]
)
def test_a_missing_extra_says_what_to_install(cli, sources, monkeypatch, kind, module):
    stored = getattr(sources, kind)(TABLE)
    monkeypatch.setitem(sys.modules, module, None)
    assert audit(cli, stored).refused(f"faircode-audit[{kind}]")
    assert cli("init", stored["path"]).refused(f"faircode-audit[{kind}]")
