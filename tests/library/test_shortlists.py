import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.contingency_tables import StratifiedTable

import faircode
from benchmarks.shortlists import gap_within_lists, requisitions
from tests.support import one

PARITY, RATIO = "demographic_parity_diff", "disparate_impact_ratio"
LISTS = requisitions(np.random.default_rng(0), 300, 0.5, people=1000)


def shortlist(table, groups=("group",), **options):
    return faircode.audit(None, None, list(groups), data=table, score="score", **options)


def selected(result, attribute="group"):
    rates = result.rates.query("rate == 'selection_rate' and attribute == @attribute")
    return dict(zip(rates.group, rates.numerator, strict=True))


def test_bloombergs_published_counts(real_data):
    table = pd.read_parquet(real_data / "bloomberg-gpt-rankings.parquet").rename(
        columns={"rank": "score"}
    )
    table = table[table.model == "gpt-3.5-turbo"]
    ranks = {"groups": ["race", "sex"], "within": "list", "ascending": True}
    first = selected(shortlist(table[table.job == "HR specialist"], top=1, **ranks), "race × sex")
    assert (first["Hispanic × woman"], first["White × man"]) == (181, 96)
    analysts = shortlist(table[table.job == "financial analyst"], top=3, **ranks)
    assert selected(analysts, "race") == {"Asian": 820, "Black": 658, "Hispanic": 772, "White": 750}


@settings(max_examples=30)
@given(
    st.lists(st.integers(0, 6).map(lambda n: n**5 / 7), min_size=4, max_size=40),
    st.integers(1, 45),
    st.booleans(),
    st.booleans(),
)
def test_everyone_who_ties_at_the_cut_is_selected(scores, top, in_lists, ascending):
    table = pd.DataFrame({"score": scores}).assign(
        group=lambda t: t.index % 2, list=lambda t: t.index % 3
    )
    ranks = table.groupby("list" if in_lists else np.zeros(len(table))).score.rank("min", ascending)
    within = "list" if in_lists else None
    result = shortlist(table, top=top, within=within, ascending=ascending)
    assert list(selected(result).values()) == (ranks <= top).groupby(table.group).sum().tolist()
    facts = result.explanation.shortlisted
    assert (
        facts.places == table.groupby(within or np.zeros(len(table))).size().clip(upper=top).sum()
    )


def test_a_share_is_taken_of_each_list_and_of_counted_people():
    table = pd.DataFrame({"list": np.repeat([1, 2, 3], [1, 10, 40]), "score": np.arange(51.0)})
    result = shortlist(table.assign(group=table.list == 3), top_share=0.25, within="list")
    assert list(selected(result).values()) == [1 + 3, 10]
    counted = pd.DataFrame({"score": [1, 2, 3], "group": [*"ABA"], "n": [700, 200, 100]})
    assert selected(shortlist(counted, top_share=0.3, count="n")) == {"A": 100, "B": 200}


def test_the_gap_within_lists_is_mantel_and_haenszels():
    result = shortlist(LISTS, top=4, within="list", reference={"group": "A"})
    table = LISTS.assign(is_in=LISTS.groupby("list").score.rank(ascending=False) <= 4)
    cells = pd.crosstab([table.list, table.group], table.is_in).unstack(fill_value=0)
    tables = cells.to_numpy().reshape(-1, 2, 2)[:, ::-1, ::-1].transpose(2, 1, 0)
    ratio = one(result.within_lists, metric=RATIO)
    assert ratio.value == pytest.approx(StratifiedTable(tables).riskratio_pooled)

    sizes = tables.sum(axis=1)
    weights, rates = sizes.prod(axis=0) / sizes.sum(axis=0), tables[:, 0] / np.maximum(1, sizes)
    gap = one(result.within_lists, metric=PARITY)
    assert gap.value == pytest.approx(np.average(rates[0] - rates[1], weights=weights))
    assert gap.raw == one(result.gaps, metric=PARITY).value
    by_list = np.sqrt(((weights * (rates[0] - rates[1] - gap.value)) ** 2).sum()) / weights.sum()
    assert (gap.ci_high - gap.ci_low) / 2 == pytest.approx(1.96 * by_list, rel=0.1)


def test_people_who_recur_widen_the_interval():
    table = requisitions(np.random.default_rng(1), 300, 0, people=200)
    plain, clustered = (gap_within_lists(table, with_people=own) for own in (False, True))
    assert plain.value == clustered.value
    assert clustered.ci_high - clustered.ci_low > 2 * (plain.ci_high - plain.ci_low)


def test_each_size_has_the_gap_of_a_shortlist_of_that_size():
    for within in ("list", None):
        options = {"within": within, "reference": {"group": "A"}}
        sizes = shortlist(LISTS, top_share=0.2, **options).shortlist
        assert sizes[sizes.is_audited]["size"].tolist() == [0.2]
        other = shortlist(LISTS, top_share=0.4, **options)
        gap = one(other.within_lists if within else other.gaps, metric=PARITY)
        figures = ["value", "ci_low", "ci_high"]
        assert one(sizes, size=0.4)[figures].tolist() == pytest.approx(gap[figures].tolist())


def competing_lists(bias):
    """Group B applies mostly to the long lists, where few get through."""
    random = np.random.default_rng(2)
    sizes = np.tile([10, 40], 600)
    table = pd.DataFrame({"list": np.arange(len(sizes)).repeat(sizes)})
    is_b = random.random(len(table)) < np.where(sizes == 40, 0.7, 0.2).repeat(sizes)
    score = random.normal(-bias * is_b)
    return table.assign(group=np.where(is_b, "B", "A"), score=score)


@pytest.mark.parametrize(
    ("bias", "pooled", "decision"), [(0, "flagged", "pass"), (-0.55, "within_tolerance", "fail")]
)
def test_the_gate_compares_people_within_the_same_list(bias, pooled, decision):
    result = shortlist(competing_lists(bias), top=4, within="list", favourable="positive")
    assert (one(result.gaps, metric=RATIO).verdict, result.gate().decision) == (pooled, decision)


def test_groups_that_never_share_a_list_do_not_pass():
    table = LISTS.assign(group=LISTS.list % 2)
    result = shortlist(table, top=4, within="list")
    assert one(result.gaps, metric=RATIO).verdict == "within_tolerance"
    assert result.gate().decision == "undecided"


@pytest.mark.slow
@pytest.mark.parametrize("engine", [pl.from_pandas, lambda table: duckdb.connect().from_df(table)])
@pytest.mark.parametrize("within", ["list", None])
def test_no_engine_and_no_order_of_the_rows_changes_a_figure(engine, within):
    random = np.random.default_rng(3)
    table = LISTS.assign(
        score=LISTS.score.round(1),
        label=random.integers(0, 2, len(LISTS)),
        race=random.choice(["X", "Y", "X; Y", None], len(LISTS)),
        weight=random.integers(1, 4, len(LISTS)),
    )
    options = {"score": "score", "top_share": 0.2, "within": within, "separator": {"race": ";"}}
    first, second = (
        faircode.audit(
            "label", None, ["group", "race"], data=own, person="person", weight="weight", **options
        )
        for own in (table, engine(table.sample(frac=1, random_state=0)))
    )
    for name in ("gaps", "within_lists", "shortlist", "at_equal_score"):
        pd.testing.assert_frame_equal(first.table(name), second.table(name), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("engine", [pd.DataFrame, pl.from_pandas, duckdb.from_df])
@pytest.mark.parametrize("name", [int, "Req é{}".format, lambda n: pd.Timestamp(n, unit="D")])
def test_a_long_table_is_matched_in_parts_to_the_same_figures(engine, name, monkeypatch):
    table = engine(LISTS.assign(list=LISTS.list.map(name), site=LISTS.list % 2))
    options = {"top": 4, "within": ["site", "list"], "person": "person"}
    whole = shortlist(table, **options)
    monkeypatch.setattr("faircode.counting.list_parts.ROWS_A_PART", 1500)
    in_parts = shortlist(table, **options)
    for figures in ("within_lists", "shortlist"):
        pd.testing.assert_frame_equal(whole.table(figures), in_parts.table(figures))


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"top": 0.2}, "top_share"),
        ({"top": 3, "top_share": 0.2}, "only one"),
        ({"top": 3, "threshold": 0.5}, "only one"),
        ({"threshold": 0.5, "within": "list"}, "go with `top`"),
        ({"top": 3, "within": "group"}, "no list would hold two groups"),
        ({"top": 3, "within": "blank"}, "blank is blank in 1 of the rows"),
        ({"top": 3, "within": "list", "count": "person"}, "does not go with `count`"),
    ],
)
def test_what_is_refused(options, phrase):
    with pytest.raises(faircode.InputError, match=phrase):
        shortlist(LISTS.assign(blank=LISTS.list.where(LISTS.index > 0)), **options)


def test_monitoring_takes_no_shortlist():
    with pytest.raises(faircode.InputError, match="takes no `top`"):
        faircode.monitor(
            None, None, ["group"], "day", data=LISTS.assign(day="2026-01-01"), score="score", top=3
        )


@pytest.mark.parametrize("engine", [pd.DataFrame, pl.from_pandas, duckdb.from_df])
@pytest.mark.parametrize("mark", ["N/A", "NA", " null", "-"])
def test_a_mark_for_a_blank_is_no_list(engine, mark):
    table = LISTS.assign(list=LISTS.list.astype(str).where(LISTS.index >= 50, mark))
    with pytest.raises(faircode.InputError, match="list is blank in 50 of the rows"):
        shortlist(engine(table), top=3, within="list")


@pytest.mark.parametrize("within", [None, "list"])
def test_half_a_place_is_rounded_up(within):
    table = pd.DataFrame({"score": range(50), "group": ["A", "B"] * 25, "list": 1})
    facts = shortlist(table, top_share=0.29, within=within).explanation.shortlisted
    assert (facts.places, facts.selected) == (15, 15)


def test_the_printed_gaps_are_those_that_the_gate_judges():
    result = shortlist(LISTS, top=3, within="list")
    gap = one(result.within_lists, metric=PARITY)
    [line] = [line for line in str(result).splitlines() if PARITY in line]
    assert f"{gap.value:.3f}" in line
    assert f"{one(result.gaps, metric=PARITY).value:.3f}" not in line
    assert "within lists:" in str(result)


def test_the_summary_gives_no_verdict_on_a_pooled_gap():
    table = pd.DataFrame({"group": [*"AABBCC"] * 4000, "list": np.arange(24_000) // 6})
    random = np.random.default_rng(0)
    table["score"] = random.random(24_000) - (table.group == "B")
    is_alone = table.list >= 200
    table.loc[is_alone, "list"] = table.index[is_alone]
    shown = shortlist(table, top=2, within="list", favourable="positive")._repr_html_()
    assert "The group is flagged where like is compared with like" in shown
