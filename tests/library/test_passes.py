"""Attributes that are counted a few at a time give what one pass over all of them gives."""

from dataclasses import asdict, replace
from inspect import signature

import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest

import faircode
from faircode.arguments import read_arguments
from faircode.auditor import Auditor
from faircode.counting import passes, row_counter, score_bins
from faircode.counting.coded import code_rows
from faircode.counting.engines import lazy
from faircode.monitoring.history import history
from faircode.privacy.periods import protect_periods
from faircode.tasks import task_of
from pipeline.sources.local import local_engine

GROUPS = ["race", "sex", "age", "band", "town"]
BY_SCORE = {"y_pred": None, "score": "score", "threshold": 0.5}
JOBS = {
    "decisions": {},
    "triples": {"intersections": 3, "groups": GROUPS[:4]},
    "scores": BY_SCORE | {"weight": "weight"},
    "people": {"person": "person", "groups": GROUPS[:3], "controls": ["grade"]},
    "controls": {"controls": ["grade"], "weight": "weight"},
    "slices": {"slices": ["job", "grade"]},
    "regression": {"task": "regression", "y_true": "cost", "y_pred": "price"},
    "classes": {"task": "multiclass", "y_true": "tier", "y_pred": "given", "groups": GROUPS[:3]},
}


def applicants(seed, rows=2_500):
    """With a group of three, small cells, blanks, two spellings, and `band` within `age`."""
    random = np.random.default_rng(seed)

    def draw(**shares):
        return random.choice(list(shares), rows, p=list(shares.values())).astype(object)

    label, band = random.integers(0, 2, rows), draw(a=0.4, b=0.03, c=0.3, d=0.27)
    job, tier = draw(clerk=0.5, cook=0.3, pilot=0.19, judge=0.01), random.integers(0, 3, rows)
    score = 1 / (1 + np.exp(-random.normal(np.where(job == "cook", 0, 2 * label - 1))))
    table = pd.DataFrame(
        {
            "race": draw(white=0.5, Black=0.3, black=0.1, asian=0.085, other=0.015),
            "sex": draw(f=0.5, m=0.49, x=0.01),
            "age": np.where(np.isin(band, ["a", "b"]), "young", "old"),
            "band": band,
            "town": draw(north=0.6, south=0.38, isle=0.02),
            "grade": draw(low=0.6, mid=0.38, top=0.02),
            "job": job,
            "label": label,
            "score": score,
            "decision": (score >= 0.5) * 1,
            "weight": random.integers(0, 4, rows) / 3,
            "person": random.integers(0, rows, rows),
            "cost": 3 * label + random.normal(size=rows),
            "price": 3 * score,
            "tier": tier,
            "given": np.where(random.random(rows) < 0.8, tier, 0),
        }
    )
    table.loc[:2, "race"], table.loc[10:40, "town"] = "few", None
    return table


def published(table, exact_median=False, **options):
    call = signature(faircode.audit).bind(
        **{"y_true": "label", "y_pred": "decision", "groups": GROUPS} | options, data=table
    )
    call.apply_defaults()
    rows, spec = read_arguments(call.arguments)
    audit = Auditor(rows, replace(spec, exact_median=exact_median))
    return asdict(audit.publishable), audit.every_score


def leaves(value, is_expected=False, path=()):
    if isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {
            k: v for key, own in items for k, v in leaves(own, is_expected, (*path, key)).items()
        }
    return {
        path: pytest.approx(value, 1e-7, 1e-9, True)
        if is_expected and isinstance(value, float)
        else value
    }


@pytest.fixture
def lines_of_each_pass(monkeypatch):
    sizes, collapse = [], row_counter.collapse

    def noted(*arguments):
        sizes.append(len(lines := collapse(*arguments)))
        return lines

    monkeypatch.setattr(row_counter, "collapse", noted)
    return sizes


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "job"), list(enumerate(JOBS)))
def test_several_passes_publish_what_one_does(monkeypatch, lines_of_each_pass, seed, job):
    monkeypatch.setattr(score_bins, "EXACT_ROWS", 100)
    table = applicants(seed)
    options = JOBS[job] | {"exact_median": job == "scores"}
    whole, scores = published(table, **options)
    together = len(lines_of_each_pass)
    monkeypatch.setattr(passes, "FEW_ROWS", 1_000)
    monkeypatch.setattr(passes, "MOST_COMBINATIONS", 30)
    engine = (duckdb.from_df, pl.from_pandas, pd.DataFrame)[seed % 3]
    apart, scores_apart = published(engine(table), **options)
    assert len(lines_of_each_pass) > 2 * together + 3
    assert leaves(apart) == leaves(whole, is_expected=True)
    assert whole["counts"]["attributes"][0]["too_small"] == ("few",)
    assert not scores or (scores.above_median and scores.above_median == scores_apart.above_median)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_many_attributes_never_make_a_line_for_each_row(lines_of_each_pass, is_sorted):
    random, rows = np.random.default_rng(0), 300_000
    table = pd.DataFrame({f"a{n}": random.integers(0, 10, rows) for n in range(8)})
    groups = list(table)
    table = table.assign(label=random.integers(0, 2, rows), decision=random.integers(0, 2, rows))
    table = table.sort_values("a0") if is_sorted else table
    result = faircode.audit("label", "decision", groups, data=table, intersections=1)
    assert max(lines_of_each_pass) < rows / 5
    selected = result.by_group["selection_rate"]
    for name in groups:
        assert selected[name].tolist() == pytest.approx(
            table.groupby(name).decision.mean().tolist()
        )


@pytest.mark.parametrize("engine", [duckdb.from_df, pl.from_pandas, pd.DataFrame])
def test_monitoring_by_coded_periods_publishes_the_same(monkeypatch, lines_of_each_pass, engine):
    table = applicants(7)
    days = pd.Timestamp("2026-01-01") + pd.to_timedelta(table.person % 200, "D")
    table["day"] = days.dt.strftime("%d.%m.%Y").where(table.index % 97 > 0)

    def periods(data):
        given = {"y_true": "label", "y_pred": "decision", "groups": GROUPS, "period": "day"}
        rows, spec = read_arguments(given | {"data": data, "labels_take": "20 days"})
        counted = row_counter.RowCounter(rows, spec, task_of(spec).rows)
        return history(counted, protect_periods)

    whole = periods(table)
    passes_of_whole = len(lines_of_each_pass)
    monkeypatch.setattr(passes, "FEW_ROWS", 1_000)
    monkeypatch.setattr(passes, "MOST_COMBINATIONS", 200)
    assert periods(engine(table)) == whole
    assert len(lines_of_each_pass) - passes_of_whole > passes_of_whole + 2
    assert whole.undated == table.day.isna().sum()
    assert whole.periods[-1].pending
    assert 0 < whole.rows < len(table) - whole.undated


def test_a_table_that_changes_between_passes_is_refused():
    rows = duckdb.sql(
        "SELECT range % 2 AS label, range % 3 AS team, range % 5 AS job, random() < 0.5 AS decision"
        " FROM range(100000)"
    )
    with pytest.raises(faircode.InputError, match="other rows each time"):
        faircode.audit("label", "decision", ["team"], data=rows, slices=["job"])


@pytest.mark.parametrize("way", ["coded", "read", "collected"])
def test_rows_keep_their_order_where_the_engine_joins(tmp_path, way):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, [2, 40], (400_000, 2)))
    table.columns = ["decision", "team"]
    table.to_parquet(file := tmp_path / "t.parquet", row_group_size=4_096)
    with local_engine(tmp_path) as engine:
        engine.connection.execute("SET threads = 8")
        data = lazy(engine.connection.read_parquet(str(file)))
        data = data.with_columns(team=nw.when(nw.col("team").is_in([*range(40)])).then("team"))
        given = {"y_pred": "decision", "groups": ["team"], "data": data.to_native()}
        rows, spec = read_arguments(given | {"codes": ["team"]})
        found = {
            "coded": lambda: (
                row_counter.RowCounter(rows, spec, task_of(spec).rows)
                .coded_rows()
                .groupings[0]
                .codes
            ),
            "read": lambda: code_rows(rows, spec, task_of(spec).rows).groupings[0].codes,
            "collected": lambda: engine.collect(data)["team"].to_numpy(),
        }[way]()
    assert (found == table.team).all()


@pytest.mark.parametrize("order", ["day", "score"])
def test_a_table_in_order_of_date_or_score_is_not_taken_for_a_narrow_one(lines_of_each_pass, order):
    rows = duckdb.sql(
        "SELECT DATE '2020-01-01' + (range // 600)::INT AS day, range / 1e6 AS score,"
        " hash(range) % 2 AS label, hash(range, 1) % 20 AS a, hash(range, 2) % 20 AS b"
        " FROM range(1000000)"
    )
    options = {"data": rows, "score": "score", "threshold": 0.5}
    if order == "day":
        faircode.monitor("label", None, ["a", "b"], "day", by="year", **options)
    else:
        faircode.audit("label", None, ["a", "b"], intersections=1, **options)
    assert max(lines_of_each_pass) < 100_000


def test_too_few_rows_to_publish_have_no_gaps_at_equal_controls():
    table = pd.DataFrame({"group": list("AAB"), "town": list("xyx"), "label": 1, "decision": 0})
    found, _ = published(table, groups=["group"], controls=["town"])
    assert not found["explanation"]["controlled"]


@pytest.mark.parametrize(
    "day",
    [
        "DATE '2024-01-01' + {}",
        "TIMESTAMP '2024-01-01 08:00:00.5' + to_days({})",
        "(TIMESTAMP '2024-01-01 23:30' + to_days({}))::TIMESTAMP_NS",
        "TIMESTAMPTZ '2024-01-01 23:30:00+00' + to_days({})",
        "strftime(DATE '2024-01-01' + {}, '%Y%m%d')::INT",
        "strftime(DATE '2024-01-01' + {}, '%Y%m%d')::DOUBLE",
        "strftime(DATE '2024-01-01' + {}, '%Y%m%d')::DECIMAL(9, 0)",
    ],
)
def test_days_of_any_type_find_their_periods_on_duckdb(monkeypatch, day):
    rows = duckdb.sql(
        f"SELECT {day.format('nullif(range % 90, 7)::INT')} AS day, range % 2 AS label,"
        " range // 2 % 2 AS decision, 'group ' || range % 7 // 4 AS team FROM range(2000)"
    )

    def counted():
        return faircode.monitor("label", "decision", ["team"], "day", data=rows).periods

    by_day = counted()
    monkeypatch.setattr(passes, "MOST_COMBINATIONS", 40)
    pd.testing.assert_frame_equal(counted(), by_day)
    assert by_day.period.nunique() == 3
