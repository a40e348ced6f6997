"""One table gives one record, wherever it lies."""

import pytest

from tests.sources_support import assert_same, audit, cases, figures, slow

pytestmark = pytest.mark.slow

TABLE = cases()
DATABASES = ("postgresql", "sqlite", "duckdb")
OTHER_SOURCES = ("sqlite", "duckdb", "iceberg", "s3", "delta_on_s3", "iceberg_on_s3")
BY_SCORE = {"score": {"column": "score", "threshold": 0.5}}
REGRESSION = {
    "task": "regression",
    "label": {"column": "outcome"},
    "favourable": "lower",
    "model": {"prediction": {"column": "price"}},
}
CLASSES = {
    "task": "multiclass",
    "label": {"column": "tier"},
    "favourable": ["high"],
    "model": {"prediction": {"column": "given"}},
}
WITHIN_LISTS = {"score": {"column": "score", "top_share": 0.25, "within": "years"}}
TICKS = ["is_veteran", "is_carer"]
MONTHLY = {"period": {"column": "day", "by": "month"}}
PEOPLE = {"weight": "weight", "person": "person"}
# What each adds to the section `data`, and its other settings.
JOBS = {
    "binary": ({"keep": {"town": ["köln", "Århus"]}}, {"groups": ["group", "sex"]}),
    "scores": (PEOPLE, {"model": BY_SCORE, "controls": ["signal"], "slices": ["town", "years"]}),
    "regression": ({}, REGRESSION),
    "regression of people": (PEOPLE, REGRESSION),
    "multiclass": ({"person": "years"}, CLASSES),
    "shortlist": ({}, {"model": {"score": {"column": "score", "top": 90}}, "outcomes": ["price"]}),
    "within lists": (PEOPLE, {"model": WITHIN_LISTS}),
    "several groups": ({}, {"groups": {"boxes": {"separator": ";"}, "ticks": {"columns": TICKS}}}),
    "training": ({}, {"model": {"train": {"features": ["signal", "town"]}, "drivers": False}}),
    "monitoring": (MONTHLY, {"command": "monitor"}),
    "monitoring scores": (MONTHLY | PEOPLE, {"command": "monitor", "model": BY_SCORE}),
}
_from_parquet = {}


@pytest.mark.parametrize("kind", ["postgresql", "delta", *slow(*OTHER_SOURCES)])
def test_one_table_gives_one_record(cli, sources, kind):
    stored = getattr(sources, kind)(TABLE)
    for job, (data, settings) in JOBS.items():
        if job not in _from_parquet:
            _from_parquet[job] = figures(audit(cli, sources.parquet(TABLE) | data, **settings))
        assert_same(figures(audit(cli, stored | data, **settings)), _from_parquet[job], job)
