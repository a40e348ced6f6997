from itertools import product

import duckdb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import faircode
from benchmarks.tasks import estimated_coverage
from tests.support import findings, one, people

PARITY = "demographic_parity_diff"


def blurred(rows=6000, gap=0.0, seed=0):
    """`p_b` is each row's true chance of being in B."""
    table, random = people(rows, seed, gap), np.random.default_rng(seed + 1)
    is_b = table.group == "B"
    chance = random.beta(0.45 + is_b, 0.55 + ~is_b).round(2)
    return table.assign(p_b=chance, p_a=(1 - chance).round(2))


def audit(table, data=None, groups=None, **options):
    groups = {"race": groups or {"A": "p_a", "B": "p_b"}}
    return faircode.audit(
        "label",
        "decision",
        groups,
        data=table if data is None else data,
        reference={"race": "A"},
        **options,
    )


def test_compas_keeps_its_gap_when_race_is_known_only_by_surname(real_data):
    table = pd.read_csv(real_data / "compas-surname-proxy.csv")
    columns = {name: f"pr_{name}" for name in ("white", "black", "hisp", "other")}
    result = faircode.audit(
        "two_year_recid",
        "flagged",
        {"race": {"probabilities": columns}},
        data=table,
        count="count",
        reference={"race": "white"},
    )
    gap = one(result.gaps, group="black", metric=PARITY)
    assert gap.value == pytest.approx(0.2248, abs=1e-4)
    assert gap.ci_low < 0.0644
    assert gap.ci_high == pytest.approx(0.2814, abs=0.01)
    assert gap.verdict == "flagged"


@pytest.mark.parametrize("weight", [None, "weight"])
def test_each_rate_is_a_ratio_of_two_regressions(weight):
    table = blurred(gap=0.5).assign(weight=lambda t: t.years + 1.0)

    def slopes(values):
        return sm.WLS(values, table[["p_a", "p_b"]], table[weight] if weight else 1).fit().params

    recalls = slopes(table.decision * table.label) / slopes(table.label)
    for data in (table, duckdb.from_df(table)):
        rates = audit(table, data, weight=weight).by_group
        assert rates.selection_rate.tolist() == pytest.approx(slopes(table.decision).tolist())
        assert rates.true_positive_rate.tolist() == pytest.approx(recalls.tolist())


def test_certain_probabilities_give_the_recorded_gaps_and_still_clear_nothing():
    table = people(20_000).assign(p_b=lambda t: (t.group == "B") * 1.0, p_a=lambda t: 1 - t.p_b)
    result = audit(table)
    recorded = faircode.audit("label", "decision", ["group"], data=table, reference={"group": "A"})
    columns = ["value", "ci_low", "ci_high"]
    assert result.gaps[columns].to_numpy() == pytest.approx(
        recorded.gaps[columns].to_numpy(), abs=1e-4
    )
    assert (recorded.outcome, result.outcome) == ("within_tolerance", "inconclusive")
    assert set(result.gaps.verdict) == {"inconclusive"}
    assert [f.code for f in result.findings] == ["estimated_groups"]


def test_what_is_left_to_one_is_a_group_and_blanks_are_unknown():
    table = blurred(gap=0.5)
    whole, rest = audit(table), audit(table, groups={"A": "p_a"})
    assert one(rest.gaps, group="(other)", metric=PARITY).value == pytest.approx(
        one(whole.gaps, metric=PARITY).value
    )
    table.loc[:99, ["p_a", "p_b"]] = np.nan
    assert audit(table).by_group.selection_rate["(unknown)"] == pytest.approx(
        table.decision[:100].mean()
    )


def test_probabilities_that_say_little_get_a_finding():
    noise = people(4000).assign(p_b=lambda t: 0.4 + t.years / 300, p_a=lambda t: 1 - t.p_b)
    assert findings(audit(noise), "weak_probabilities")
    assert set(audit(noise.assign(p_a=0.6, p_b=0.4)).gaps.verdict) == {"undefined"}
    assert not findings(audit(blurred()), "weak_probabilities")


def test_percentages_and_controls_are_refused():
    table = blurred(500)
    with pytest.raises(faircode.InputError, match="Divide percentages by 100"):
        audit(table.assign(p_a=table.p_a * 100))
    with pytest.raises(faircode.InputError, match="do not go with controls"):
        audit(table, controls=["town"])


def test_intervals_hold_where_the_assumption_does():
    assert estimated_coverage(1, 0.3, draws=30) >= 0.9


@pytest.mark.parametrize(
    ("rows", "others", "options"), [(4, 0.002, {}), (60, 0, {"person": "who"})]
)
def test_a_group_that_rests_on_a_few_people_is_refused(rows, others, options):
    table = blurred().assign(
        p_x=others, who=lambda t: np.where(t.index < rows, t.index % 2, t.index)
    )
    table.loc[: rows - 1, ["p_a", "p_b", "p_x"]] = [0, 0, 1]
    with pytest.raises(faircode.InputError, match="X rests on fewer than 5 people"):
        audit(table, groups={"A": "p_a", "B": "p_b", "X": "p_x"}, **options)


@pytest.mark.parametrize("options", [{}, {"person": "who"}])
def test_a_group_with_only_a_few_labelled_people_is_refused(options):
    table = blurred().assign(p_x=0.0, who=lambda t: t.index)
    table.loc[:199, ["p_a", "p_b", "p_x"]] = [0, 0, 1]
    groups = {"A": "p_a", "B": "p_b", "X": "p_x"}
    labelled = 40 if options else 4
    table.loc[labelled:199, "label"] = np.nan
    assert len(audit(table.assign(label=table.label.where(table.p_x == 0)), groups=groups).gaps)
    table.loc[: labelled - 1, "who"] = np.arange(labelled) % 4
    with pytest.raises(faircode.InputError, match="X rests on fewer than 5 people who have a"):
        audit(table, groups=groups, **options)


def test_a_few_labelled_people_of_unknown_group_join_another():
    table = blurred()
    table.loc[:199, ["p_a", "p_b"]] = np.nan
    assert "(unknown)" in audit(table).by_group.index
    table.loc[2:199, "label"] = np.nan
    assert list(audit(table).by_group.index) == ["A", "B"]


def test_copies_of_a_persons_row_add_no_certainty():
    table = blurred(2000, gap=0.4).reset_index()
    once, copied = audit(table), audit(pd.concat([table] * 4), person="index")
    assert copied.rates.effective_n.tolist() == pytest.approx(once.rates.effective_n.tolist())
    assert copied.gaps.p_value.tolist() == pytest.approx(once.gaps.p_value.tolist())


def test_a_group_whose_people_recur_more_often_is_no_surer_for_it():
    table = blurred(4000).reset_index().assign(p_b=lambda t: (t.index < 200) * 1.0)
    table["p_a"] = 1 - table.p_b
    copied = audit(pd.concat([table, *[table[:200]] * 5]), person="index")
    assert one(copied.rates, group="B", rate="selection_rate").effective_n == pytest.approx(200)


def by_surname(spread, gap=0.0, rows=7000, seed=0):
    """Six probabilities, of which that of `multiple` is nearly constant. Black has the gap."""
    random = np.random.default_rng(seed)
    multiple = random.normal(0.02, spread, rows).clip(0.001)
    others = random.dirichlet([1.2, 0.4, 0.24, 0.1, 0.04], rows) * (1 - multiple[:, None])
    names = ["white", "black", "hispanic", "api", "native", "multiple"]
    chances = pd.DataFrame(np.column_stack([others, multiple]), columns=names)
    group = (random.random((rows, 1)) > chances.to_numpy().cumsum(axis=1)).sum(axis=1)
    label = (random.random(rows) < 0.4) * 1
    decision = (random.random(rows) < 0.2 + 0.4 * label + gap * (group == 1)) * 1
    return chances, label, decision


def test_a_nearly_constant_probability_does_not_hide_a_gap_between_the_others():
    chances, label, decision = by_surname(0.01, gap=0.3)
    result = faircode.audit(label, decision, {"race": dict(chances)})
    gap = one(result.gaps, group="black", metric=PARITY)
    robust = sm.OLS(decision, chances).fit(cov_type="HC0").t_test("black = white")
    assert gap.verdict == "flagged"
    assert gap.ci_high - gap.value == pytest.approx(1.96 * robust.sd.item(), rel=0.25)


@pytest.mark.parametrize("spread", [0.01, 0.002])
def test_each_pair_is_as_sure_as_a_robust_regression_says(spread):
    chances, label, decision = by_surname(spread, gap=0.3, rows=20_000)
    cases = {PARITY: label >= 0, "equal_opportunity_diff": label == 1}
    for reference in ("white", "hispanic"):
        groups = {"race": dict(chances)}
        gaps = faircode.audit(label, decision, groups, reference={"race": reference}).gaps
        for group, metric in product(("black", "api"), cases):
            fit = sm.OLS(decision[cases[metric]], chances[cases[metric]]).fit(cov_type="HC0")
            gap = one(gaps, group=group, metric=metric)
            # The other end may be that of the weighted estimate, which lies nearer to 0.
            reach = gap.ci_high - gap.value if gap.value > 0 else gap.value - gap.ci_low
            robust = 1.96 * fit.t_test(f"{group} = {reference}").sd.item()
            assert 0.85 < reach / robust < (1.1 if metric == PARITY else 1.5)
            assert (gap.verdict == "flagged") == (group == "black")
