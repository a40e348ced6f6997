"""Spark, with two real executors, must count exactly as DuckDB and pandas do."""

import shutil

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.models import infer_signature
from sklearn.linear_model import LogisticRegression

import faircode
from tests.command.test_model_contract import ROLES, awkward, echo, saved
from tests.command.test_monitoring import PERIOD, monitor, periods
from tests.command.test_tasks import AMOUNTS, CLASSES, ESTIMATED, blurred, prices, tiers
from tests.sources_support import assert_same
from tests.support import BIN, needs, people, write_no_report

TABLE = people(3000, gap=0.8).assign(
    person=np.arange(3000) // 3,
    weight=lambda t: t.years + 0.5,
    label=lambda t: t.label.where(t.index % 11 > 0),
    group=lambda t: t.group.where(t.index % 5 > 0, t.group.str.lower() + " ").where(t.index > 9),
)


@pytest.fixture
def spark(tmp_path, monkeypatch):
    needs(shutil.which("java"), "Spark needs Java")
    from pyspark.sql import SparkSession

    monkeypatch.setenv("PYSPARK_PYTHON", str(BIN / "python"))
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_WORKER_DIR", str(tmp_path / "workers"))
    options = {
        "spark.ui.enabled": False,
        "spark.sql.shuffle.partitions": 2,
        # On so few rows, compiling and replanning each query take longer than running it.
        "spark.sql.codegen.wholeStage": False,
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.adaptive.enabled": False,
        "spark.locality.wait": 0,
        "spark.sql.warehouse.dir": str(tmp_path / "warehouse"),
    }
    session = (
        SparkSession.builder.master("local-cluster[2,1,1024]").config(map=options).getOrCreate()
    )
    yield session
    session.stop()


@pytest.mark.slow
def test_spark_gives_the_same_results(cli, spark, monkeypatch):
    def same(table, data=None, on_spark=None, **settings):
        local = cli.audit(table, data=data, **settings).record
        remote = cli.audit(
            table, data={**(data or {}), "engine": "spark", **(on_spark or {})}, **settings
        )
        assert all(remote.record[part] == local[part] for part in ("counts", "results"))
        assert [f["message"] for f in remote.record["findings"]] == [
            f["message"] for f in local["findings"]
        ]
        assert not (remote.folder / "decisions.bits").exists()
        return local, remote.record

    monkeypatch.setattr("faircode.counting.score_bins.EXACT_ROWS", 100)
    monkeypatch.setattr("faircode.counting.score_bins._BINS", 1024)
    TABLE.to_parquet("parts", partition_cols=["sex"])
    local, remote = same(
        "parts",
        {"keep": {"sex": ["male"]}, "weight": "weight", "person": "person"},
        groups={"group": {}, "years": {"bins": [10, 20]}},
        model={"score": {"column": "score", "threshold": 0.5}},
        audit={"min_group_size": 1},
        controls=["signal"],
        slices=["town"],
    )
    for part, figure in (("controlled", "ci_low"), ("strata", "value"), ("slices", "value")):
        ours, theirs = ([row[figure] for row in r["explanation"][part]] for r in (local, remote))
        assert theirs == pytest.approx(ours)
        assert ours
    assert remote["scores"] == local["scores"]
    men = TABLE[TABLE.sex == "Male"]
    in_pandas = faircode.audit(
        men.label, men.decision, men[["group", "years"]], bins={"years": [10, 20]},
        weight=men.weight, person=men.person,
    )  # fmt: skip
    assert [gap["ci_low"] for gap in remote["results"]["gaps"]] == list(in_pandas.gaps.ci_low)

    boxes = TABLE.assign(town=TABLE.town.replace({"Nice": "Köln; Nice"}))
    local, remote = same(
        boxes,
        groups={"town": {"separator": ";"}},
        model={"score": {"column": "score", "top": 10, "within": "years"}},
        outcomes=["signal"],
    )
    assert_same(remote["explanation"], local["explanation"])

    TABLE.to_csv("t.csv", sep=";", decimal=",", index=False)
    same("t.csv", {"weight": "weight", "person": "person"})  # four people have no group

    frame = spark.read.parquet(str(cli.folder / "parts"))
    frame.createOrReplaceTempView("applicants")
    labelled = TABLE.dropna(subset="label")
    inputs = labelled[["signal", "years"]]
    model = LogisticRegression().fit(inputs, labelled.label.astype(int))
    mlflow.sklearn.save_model(
        model, "model", signature=infer_signature(inputs), pip_requirements=[]
    )
    both = same("parts", on_spark={"path": None, "table": "applicants"}, model={"uri": "model"})
    ours, theirs = ([d["contribution"] for d in r["explanation"]["drivers"]] for r in both)
    assert theirs == pytest.approx(ours, abs=0.02)
    assert ours

    mlflow.sklearn.save_model(
        model, "chances", pyfunc_predict_fn="predict_proba", pip_requirements=[]
    )
    same("parts", model={"uri": "chances", "drivers": False})
    mlflow.pyfunc.save_model("echo", python_model=echo(), pip_requirements=[])
    for ending in ("csv", "parquet"):
        file, read = saved(awkward(0), ending)
        same(file, model={"uri": "echo", "inputs": list(read.drop(columns=ROLES))})

    TABLE.replace({"A": "Métis", "B": "Mètis"}).to_csv("t.csv", encoding="cp1252", index=False)
    same("t.csv")

    for table, settings in (
        (prices(), AMOUNTS),
        (
            tiers().join(blurred(3000)[["p_a", "p_b"]]),
            CLASSES | {"groups": ESTIMATED | {"sex": {}}},
        ),
    ):
        table.to_parquet("task.parquet")
        ours, theirs = (
            cli.audit(
                "task.parquet",
                data={"engine": engine, "weight": "score", "person": "years"}
                if "p_a" not in table
                else {"engine": engine},
                **settings,
            ).gaps
            for engine in ("duckdb", "spark")
        )
        pd.testing.assert_frame_equal(ours, theirs)

    days = pd.Timestamp("2026-01-01 12:00") + pd.to_timedelta(TABLE.years * 5, "D")
    write_no_report(monkeypatch)
    for dated in (days.dt.tz_localize("Pacific/Kiritimati"), days.dt.strftime("%d %b %Y %H:%M")):
        TABLE.assign(day=dated).to_parquet("dated.parquet", coerce_timestamps="us")
        ours, theirs = (
            periods(
                monitor(cli, "dated.parquet", "--no-tracking", data=PERIOD | {"engine": engine})
            )
            for engine in ("duckdb", "spark")
        )
        pd.testing.assert_frame_equal(ours, theirs)

    by_api = [faircode.audit("label", "decision", ["group"], data=d).gaps for d in (frame, TABLE)]
    pd.testing.assert_frame_equal(*by_api)
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3  # and the driver
