"""People who belong to several groups."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import faircode
from faircode.arguments import read_arguments
from faircode.auditor import Auditor
from faircode.comparing.pairing import pair_groups
from faircode.tasks import TASKS
from tests.support import findings, one, people

PARITY = "demographic_parity_diff"
SEVERAL = {"separator": {"race": ";"}}
ANSWERS = ["White", "Black", "Asian", "Black; White", "white;BLACK ", "Asian; Black; White", None]


def survey(rows=3000, shares=(40, 15, 10, 12, 8, 10, 5)):
    race = np.random.default_rng(5).choice(ANSWERS, rows, p=np.divide(shares, sum(shares)))
    return people(rows).assign(race=race)


def ticked(table, group):
    return table.race.str.lower().str.contains(group.lower(), na=False)


def audit(table, groups=("race",), **options):
    return faircode.audit("label", "decision", groups, data=table, **options)


def test_perspectives_published_aucs(real_data):
    table = pd.read_parquet(real_data / "perspective-identities.parquet")
    groups = {"identity": {"columns": list(table.columns[4:])}}
    result = faircode.audit(
        "toxicity", None, groups, data=table, positive="toxic", score="TOXICITY@1", threshold=0.5
    )
    aucs = {own.group: round(own.auc.value, 6) for own in result.scores.groups}
    assert (aucs["gay"], aucs["black"], aucs["white"]) == (0.935439, 0.907731, 0.912779)
    wrong = result.rates.query("rate == 'false_positive_rate'").set_index("group").numerator
    assert (wrong["gay"], wrong["straight"]) == (898, 16)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_each_group_has_the_figures_of_all_who_ticked_it(task):
    table = survey().assign(person=lambda t: t.index // 2, weight=lambda t: 1 + t.years % 3)
    table["race"] = table.race.groupby(table.person).transform("first")
    if task != "binary":
        table = table.assign(
            label=table.label + table.years // 20, decision=table.decision + table.years // 18
        )
    options = {"task": task, "person": "person", "weight": "weight"}
    result = audit(table, ["race", "sex"], **SEVERAL, **options)
    pd.testing.assert_frame_equal(result.overall, audit(table, ["sex"], **options).overall)
    figures = ["rate", "denominator", "value", "effective_n"]
    for group in ("Black", "Asian"):
        alone = audit(
            table.assign(race=np.where(ticked(table, group), group, "Rest")),
            ["race", "sex"],
            **options,
        )
        for name in (group, f"{group} × Female"):
            ours, expected = (
                own.rates.loc[own.rates.group == name, figures] for own in (result, alone)
            )
            pd.testing.assert_frame_equal(
                ours.reset_index(drop=True), expected.reset_index(drop=True), rtol=0.02
            )
    assert result.counts.single[0].unknown_share == table.race.isna().mean()


def test_columns_of_ticks_give_what_a_separator_gives():
    table = survey()
    spelt = {"White": [0, 1], "Black": ["no", "Yes"], "Asian": [False, True]}
    boxes = {
        name: ticked(table, name)
        .map(dict(zip([False, True], own, strict=True)))
        .where(table.race.notna())
        for name, own in spelt.items()
    }
    by_columns = audit(table.assign(**boxes), {"race": {"columns": list(spelt)}}, score="score")
    by_separator = audit(table, score="score", **SEVERAL)
    pd.testing.assert_frame_equal(by_columns.gaps, by_separator.gaps)
    black = table[ticked(table, "Black")]
    [scores] = [own for own in by_columns.scores.groups if own.group == "Black"]
    assert scores.auc.value == pytest.approx(roc_auc_score(black.label, black.score))


def test_no_tick_is_a_group_and_another_number_is_refused():
    table = people().assign(a=lambda t: t.years // 20, b=lambda t: t.years // 25)
    groups = {"kind": {"columns": ["a", "b"]}}
    assert audit(table, groups).counts.single[0].groups["(none)"].rows == (table.years < 20).sum()
    for other in (table.score, table.town):
        with pytest.raises(faircode.InputError, match="'b' holds"):
            audit(table.assign(b=other), groups)


def test_an_interval_allows_for_the_shared_people():
    table = survey(4000, shares=(10, 10, 0, 80, 0, 0, 0))
    result = audit(table, reference={"race": "White"}, **SEVERAL)
    gap = one(result.gaps, metric=PARITY)
    parts = [
        ticked(table, name)
        * (table.decision - table.decision[ticked(table, name)].mean())
        / ticked(table, name).sum()
        for name in ("Black", "White")
    ]
    error = np.sqrt(((parts[0] - parts[1]) ** 2).sum())
    assert 1.96 * error <= (gap.ci_high - gap.ci_low) / 2 <= 1.3 * 1.96 * error

    [pairs] = pair_groups(result.counts, result.rules, TASKS["binary"].metrics)
    for metric in TASKS["binary"].metrics:
        assert pairs.cleared(metric)[0] == (pairs.gap_at(metric, 0).verdict == "within_tolerance")


def test_a_harm_counts_each_of_its_people_once():
    table = survey(20_000)
    table.loc[ticked(table, "Asian") & (table.index % 2 == 0), "decision"] = 0
    result = audit(table, favourable="positive", **SEVERAL)
    harm = next(own for own in result.results.harms if own.rate == "selection_rate")
    asian, white = (table.decision[ticked(table, name)] for name in ("Asian", "White"))
    assert (harm.group, harm.people) == ("Asian", round((white.mean() - asian.mean()) * len(asian)))
    assert harm.ci_low < harm.people < harm.ci_high


def test_the_share_that_is_not_judged_is_one_of_people():
    table = people(20_000).assign(race="A;B;C;D")
    table.loc[:29, "race"] = "E"
    [left_out] = audit(table, **SEVERAL).gate().not_judged
    assert (left_out.group, left_out.share) == ("E", 30 / 20_000)


def test_an_unannounced_column_is_pointed_out():
    [finding] = findings(audit(survey()), "several_boxes")
    assert "set “separator” under groups.race" in finding.message
    assert not findings(audit(survey(), **SEVERAL), "several_boxes")
    names = {
        "White": "White, not Hispanic",
        "Black": "Black, not Hispanic",
        "Asian": "Asian/Pacific",
    }
    assert not findings(audit(survey().assign(race=survey().race.map(names))), "several_boxes")


def test_monitoring_follows_each_group():
    table = survey(9000).assign(day=lambda t: np.array(["2026-01-05", "2026-02-05"])[t.index % 2])
    table["person"] = table.index
    result = faircode.monitor(
        "label", "decision", ["race"], "day", data=table, person="person", **SEVERAL
    )
    january = table[table.day == "2026-01-05"]
    black, white = (january.decision[ticked(january, name)].mean() for name in ("Black", "White"))
    assert one(
        result.periods, period="2026-01", group="Black", metric=PARITY
    ).value == pytest.approx(black - white)


@settings(max_examples=40)
@given(st.lists(st.sampled_from([0, 0, 1, 2, 3, 40]), min_size=7, max_size=7))
def test_no_few_people_follow_from_the_published_counts(sizes):
    """The total and the groups' counts span no combination of boxes that a few people have."""
    boxes = np.array([[kind >> place & 1 for place in range(3)] for kind in range(1, 8)])
    sizes = np.add(sizes, [40, 0, 0, 0, 0, 0, 0])
    table = pd.DataFrame(boxes.repeat(sizes, axis=0), columns=[*"ABC"]).assign(decision=1)
    arguments = {"y_pred": "decision", "groups": {"race": {"columns": [*"ABC"]}}, "data": table}
    counter, counts = Auditor(*read_arguments(arguments)).protected

    lines = counter.table(["group0_ticked"])
    kept = [{*name.split("¦")} for name in lines.keys["group0_ticked"].names]
    people_in = np.bincount(lines.keys["group0_ticked"].codes, lines.sums["rows"], len(kept))
    kept = [own for own, size in zip(kept, people_in, strict=True) if size]
    people_in = people_in[people_in > 0]
    published = np.array(
        [[1] * len(kept), *([name in own for own in kept] for name in counts.single[0].compared)],
        float,
    )
    rank = np.linalg.matrix_rank(published)
    for chosen in range(1, 2 ** len(kept)):
        is_secret = np.array([chosen >> place & 1 for place in range(len(kept))], bool)
        if people_in[is_secret].sum() < 5:
            assert np.linalg.matrix_rank(published[:, ~is_secret]) == rank


def test_rare_combinations_that_nothing_gives_away_still_count():
    table = survey(shares=(40, 20, 20, 10, 0, 0, 0))
    table.loc[:1, "race"] = "Asian; White"
    arguments = {"y_true": "label", "y_pred": "decision", "groups": ["race"], "data": table}
    published = Auditor(*read_arguments(arguments | SEVERAL)).publishable
    assert published.counts.single[0].groups["Asian"].rows == ticked(table, "Asian").sum()
