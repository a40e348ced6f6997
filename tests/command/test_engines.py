"""One table gives one result, whichever way it comes in."""

import duckdb
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import faircode
from pipeline.record.migration import parse_record
from tests.sources_support import figures
from tests.support import one, people

pytestmark = pytest.mark.slow

RACES = ["Asian", "asian ", "Black", "White", "Wht", "?", None]
ROW = st.fixed_dictionaries(
    {
        "race": st.sampled_from(RACES),
        "age": st.sampled_from([18, 24.5, 25, 44, 45, 80, 999, None]),
        "label": st.sampled_from([0, 1, 1, None]),
        "score": st.sampled_from([0.1, 0.25, 0.5, 0.9]),
        "weight": st.sampled_from([0.5, 1, 3]),
    }
)
AS_TEXT = {"age": "{:g}", "score": "{:.0%}"}


def same_counts(table, options):
    """By pandas alone: the rows of each race, and of each band of age."""
    race = table.race.astype("str").str.strip().str.lower().fillna("(unknown)")
    race = race.replace({"?": "(unknown)"} if options["unknown"] else {})
    race = race.replace({"wht": "white"} if options["merge"] else {})
    age = table.age.mask(table.age == 999) if options["unknown"] else table.age
    return race.value_counts().to_dict(), [
        (age < 25).sum(),
        age.between(25, 44).sum(),
        (age >= 45).sum(),
    ]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ROW, min_size=4, max_size=40), *[st.booleans()] * 5)
def test_every_engine_and_the_command_agree(cli, rows, unknown, merge, unused, text, weighted):
    plain = pd.DataFrame(rows).astype({"age": float, "label": float, "race": "str"})
    table = plain.copy()
    if unused:
        table["race"] = pd.Categorical(table.race, ["Nobody", *RACES[:-1]])
    for name, form in AS_TEXT.items() if text else ():
        table[name] = table[name].map(form.format, na_action="ignore").astype("str")
    options = {
        "bins": {"age": [25, 45]},
        "unknown": {"race": ["?"], "age": [999]} if unknown else {},
        "merge": {"race": {"White": ["Wht"]}} if merge else {},
    }
    more = {"score": "score", "threshold": 0.5, "weight": "weight" if weighted else None}
    first, *others = (
        faircode.audit(
            "label", None, ["race", "age"], data=data, favourable="positive", **options, **more
        )
        for data in (
            table,
            pl.from_pandas(table),
            pl.from_pandas(table).lazy(),
            duckdb.from_df(table),
        )
    )
    races, ages = (attribute.groups for attribute in first.counts.single)
    sizes = {name.lower(): c.rows for name, c in races.items()}, [c.rows for c in ages.values()][:3]
    assert sizes == same_counts(plain, options)

    groups = {g: {key: by[g] for key, by in options.items() if g in by} for g in ("race", "age")}
    model = {"score": {"column": "score", "threshold": 0.5}}
    table.to_parquet(file := cli.folder / "table.parquet")
    for source in (table, file):
        ran = cli.audit(
            source,
            groups=groups,
            model=model,
            data={"weight": more["weight"]},
            audit={"min_group_size": 1},
        )
        assert ran.code == 0, ran.err
        others.append(parse_record((ran.folder / "audit.json").read_bytes(), ""))
    for other in others:
        assert (other.counts, other.results) == (first.counts, first.results)
        assert (other.findings, other.scores) == (first.findings, first.scores)


def test_labels_for_the_approved_alone_leave_error_rates_undefined_everywhere(cli):
    table = people(4000, gap=0.8)
    model = {"score": {"column": "score", "threshold": 0.5}}
    old = cli.audit(table, model=model)
    selected = table.assign(label=table.label.where(table.decision == 1))
    ran = cli.audit(selected, "--baseline", old.folder, model=model, pdf=True)
    errors = ran.rates[ran.rates.rate.str.fullmatch("(true|false)_(positive|negative)_rate")]
    assert (len(errors), errors.value.count()) == (8, 0)
    assert set(errors.note) == {"only one decision has labels"}
    assert " ".join(ran.pages).count("undefined only one decision") >= 10
    changes = ran.table("changes.csv")
    assert "better" not in set(changes.verdict)
    assert one(changes, metric="equal_opportunity_diff").verdict == "undefined"
    assert ran.record["comparison"]["accuracy"] is None
    assert {group["auc"] for group in ran.record["scores"]["groups"]} == {None}
    assert {point["tpr_gap"] for point in ran.record["scores"]["sweep"]} == {None}


def test_a_long_parquet_file_of_credit_scores(cli, monkeypatch):
    """Asked for the highest score alone, DuckDB may answer NaN from the file's statistics."""
    monkeypatch.setattr("faircode.counting.score_bins.EXACT_ROWS", 50)
    table = people().assign(score=lambda table: 300 + (table.score * 550).round())
    table.to_parquet("cases.parquet")
    model = {"score": {"column": "score", "threshold": 620}}
    from_parquet, from_csv = (cli.audit(data, model=model) for data in ("cases.parquet", table))
    assert figures(from_parquet) == figures(from_csv)
