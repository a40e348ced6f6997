"""No output gives the labels or decisions of a small group, or lets them be worked out."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import faircode
from pipeline import log_audit
from tests.support import one, people

UNKNOWN = "(unknown)"


def given_away(table, record, names):
    """The small cells whose rows are a linear combination of those that have published counts."""
    values, published = table[names].astype("str").fillna(UNKNOWN), []
    withheld = record["provenance"]["data"]["rows_withheld"]
    counted = np.ones(len(table), bool)
    for attribute in record["counts"]["attributes"][: len(names)]:
        counted &= ~values[attribute["name"]].isin(attribute["too_small"])
    if counted.sum() != len(table) - withheld:
        return None  # the rows of a cell were left out too, and the record does not say which
    for attribute in record["counts"]["attributes"]:
        parts = attribute["intersection_of"] or [attribute["name"]]
        for name, counts in attribute["groups"].items():
            cell = attribute["members"].get(name, [name])
            inside = (
                values[parts].eq(UNKNOWN).any(axis=1)
                if name == UNKNOWN
                else values[parts].eq(cell).all(axis=1)
            )
            assert (
                counts["tp"]
                == (inside & counted & (table.label == 1) & (table.decision == 1)).sum()
            )
            published.append(inside & counted)
    published = np.array([counted, *published], float)
    rank, found = np.linalg.matrix_rank(published), []
    for parts in (list(c) for size in (1, 2) for c in combinations(names, size)):
        for cell, rows in values.groupby(parts).indices.items():
            inside = np.isin(np.arange(len(table)), rows) & counted
            if 0 < inside.sum() < 5 and np.linalg.matrix_rank([*published, inside]) == rank:
                found.append(cell)
    return found


@pytest.mark.slow
def test_no_small_cell_can_be_worked_out(cli):
    checked = []
    for seed in range(14):
        random = np.random.default_rng(seed)
        table = people(int(random.integers(80, 300)), seed)
        for name, size in zip("abc", random.integers(2, 6, 3), strict=True):
            values = [None, *(f"{name}{n}" for n in range(size))][seed % 2 :]
            table[name] = random.choice(
                np.array(values, object), len(table), p=random.dirichlet([0.9] * len(values))
            )
        ran = cli.audit(table, groups=list("abc"), audit={"intersections": 2 + (seed % 3 == 0)})
        checked.append(given_away(table, ran.record, list("abc")))
        assert ran.rates.query("rate == 'selection_rate'").denominator.isin([1, 2, 3, 4]).sum() == 0
    assert [found for found in checked if found] == []
    assert checked.count([]) >= 10


def test_the_check_itself_finds_what_is_unprotected(cli):
    table = people(60).assign(a=["x"] * 3 + ["y"] * 57)
    record = cli.audit(table, groups=["a", "sex"], audit={"min_group_size": 1}).record
    assert given_away(table, record, ["a", "sex"])


def test_a_group_of_one_changes_no_output_and_is_not_judged(cli, client):
    def run(label, decision):
        table = people(20_000)
        table.loc[0, ["group", "label", "decision", "score"]] = "Lone", label, decision, decision
        ran = cli.audit(
            table,
            tracked=True,
            groups=["group", "sex"],
            model={"score": {"column": "score", "threshold": 0.5}},
        )
        record = {
            key: value
            for key, value in ran.record.items()
            if key not in ("provenance", "settings", "history")
        }
        return ran, (
            record,
            client.get_run(ran.printed("Run")).data.metrics,
            ran.out.partition("Record:")[0],
        )

    (ran, first), (_, second) = run(1, 1), run(0, 0)
    assert first == second
    assert (ran.record["results"]["outcome"], "Lone" in ran.out) == ("inconclusive", True)
    [not_judged] = ran.record["gate"]["not_judged"]
    assert (ran.record["gate"]["decision"], not_judged["group"]) == ("pass_with_limits", "Lone")
    (cli.folder / "policy.yaml").write_text("gate: {max_not_judged: 0}")
    strict = cli("gate", ran.folder, "--config", "policy.yaml")
    assert (strict.code, "Lone (group) has too few people" in strict.out) == (3, True)
    (cli.folder / "policy.yaml").write_text(
        "gate: {max_not_judged: 0, waive: {attribute: group, group: lone, reason: One}}"
    )
    assert cli("gate", ran.folder, "--config", "policy.yaml").code == 0
    pdf = cli.write("report", ran.folder)
    assert "Lone (group) cannot be shown" in " ".join(pdf.pages[:2])
    assert cli("verify", pdf.folder / "report.pdf").code == 0


def test_a_cell_that_is_hidden_as_cover_keeps_its_flag(cli):
    table = people(30_000).assign(a="x", b="p")
    table.loc[:599, "a"], table.loc[597:9000, "b"] = "y", "q"
    table.loc[(table.a == "y") & (table.b == "p") & (table.index % 3 > 0), "decision"] = 0
    ran = cli.audit(table, groups=["a", "b"], pdf=True, gate={"metrics": ["equalized_odds_diff"]})
    whole = faircode.audit(
        table.label, table.decision, table[["a", "b"]], favourable="positive"
    ).gaps
    verdicts = [
        t.query("group != 'y × q'").set_index(["group", "metric"]).verdict.sort_index()
        for t in (ran.gaps, whole)
    ]
    assert verdicts[0].equals(verdicts[1])
    hidden = one(ran.gaps, group="y × p", metric="equalized_odds_diff")
    assert (hidden.verdict, np.isnan([hidden.value, hidden.n_group]).all()) == ("flagged", True)
    assert "the y × p group differs from the x × p group" in cli("gate", ran.folder).said
    assert cli("verify", ran.folder / "report.pdf").code == 0


def test_a_small_cell_that_the_attributes_give_away_is_left_out(cli):
    table = people(400).assign(a=["x"] * 200 + ["y"] * 200, b=["p"] * 202 + ["q"] * 198)
    ran = cli.audit(table, groups=["a", "b"])
    assert ran.record["provenance"]["data"]["rows_withheld"] == 2
    assert ran.record["counts"]["attributes"][2]["too_small"] == ["y × p"]


def test_people_are_counted_and_not_rows(cli):
    table = people(600).assign(person=lambda t: t.index // 6)
    table.loc[:23, "group"] = "Few"
    ran, rest = (
        cli.audit(t, groups=["group", "sex"], data={"person": "person"})
        for t in (table, table[24:])
    )
    assert ran.record["counts"]["attributes"][0]["too_small"] == ["Few"]
    assert ran.record["counts"]["overall"] == rest.record["counts"]["overall"]


def test_nothing_but_small_groups(cli):
    ran = cli.audit(
        people(6),
        pdf=True,
        groups=["group", "sex"],
        model={"score": {"column": "score", "threshold": 0.5}},
    )
    assert (ran.record["results"]["outcome"], ran.rates.value.count()) == ("inconclusive", 0)
    assert (cli("gate", ran.folder).code, cli("verify", ran.folder / "report.pdf").code) == (3, 0)


def test_an_unprotected_baseline_does_not_bring_its_small_groups(cli):
    table = people(400).assign(group=lambda t: t.group.where(t.index > 0, "Lone"))
    old = cli.audit(table, audit={"min_group_size": 1})
    comparison = cli.audit(table, "--baseline", old.folder).record["comparison"]
    assert (comparison["baseline_counts"], comparison["vanished"]) == (None, [])
    assert "Lone" not in json.dumps([comparison["correlations"], comparison["changes"]])


@pytest.mark.usefixtures("client")
def test_a_script_gets_everything_and_logs_less(cli):
    table = people(400).assign(group=lambda t: t.group.where(t.index > 0, "Lone"))
    result = log_audit(
        table.label, table.decision, table[["group"]], name="n", favourable="positive", out="o"
    )
    assert one(result.rates, group="Lone", rate="accuracy").denominator == 1
    assert pd.read_csv("o/rates.csv").query("group == 'Lone'").numerator.count() == 0


def with_a_hidden_cell(cli, size, recall, *words, **settings):
    """B × z has three people, so B × y is hidden. Only its recall differs."""
    sizes = {"Ax": 200_000, "Ay": 100_000, "Az": 20_000, "Bx": 100_000, "By": size}
    lines = [("B", "z", 1, 1, 1), ("B", "z", 0, 0, 2)]
    for cell, n in sizes.items():
        found = round(n / 2 * (recall if cell == "By" else 0.7))
        counts = {(1, 1): found, (1, 0): n // 2 - found, (0, 1): n // 10, (0, 0): n * 4 // 10}
        lines += [(*cell, *key, count) for key, count in counts.items()]
    table = pd.DataFrame(lines, columns=["a", "b", "label", "decision", "n"])
    ran = cli.audit(table, *words, data={"count": "n"}, groups=["a", "b"], **settings)
    assert "B × y" in ran.record["counts"]["attributes"][2]["cover"]
    return ran, cli("gate", ran.folder)


def test_a_hidden_cell_keeps_its_warning_and_its_harm(cli):
    ran, gate = with_a_hidden_cell(cli, 800, 0.6)
    assert (ran.record["results"]["outcome"], gate.code) == ("warning", 3)
    ran, _ = with_a_hidden_cell(cli, 8000, 0.3, pdf=True)
    harm = ran.record["results"]["harms"][0]
    assert (harm["group"], harm["people"], harm["sides"]) == ("B × y", 2000, None)  # 1,600
    assert "withheld about 2,000 more people" in ran.pages[0]
    assert cli("verify", ran.folder / "report.pdf").code == 0


def test_a_hidden_cell_under_another_policy(cli):
    tighter = {"tolerances": {"equalized_odds_diff": 0.05}}
    _, gate = with_a_hidden_cell(cli, 8000, 0.62)
    assert (gate.code, "cannot be worked out" in gate.said) == (0, True)
    assert with_a_hidden_cell(cli, 8000, 0.7, gate=tighter)[1].code == 0
    ran, gate = with_a_hidden_cell(cli, 8000, 0.62, gate=tighter)
    assert (gate.code, "B × y" in gate.out) == (3, True)
    (cli.folder / "policy.yaml").write_text("audit: {min_ratio: 0.81}")
    assert cli("gate", ran.folder, "--config", "policy.yaml").code == 3
    waiver = {"attribute": "a", "group": "B", "metric": "equalized_odds_diff", "reason": "r"}
    assert with_a_hidden_cell(cli, 8000, 0.62, gate=tighter | {"waive": [waiver]})[1].code == 0
    # A flagged gap is no lack of data, and without its size no ceiling can be applied.
    for excuse in (waiver, waiver | {"ceiling": 0.5}):
        assert with_a_hidden_cell(cli, 8000, 0.58, gate={"waive": [excuse]})[1].code == 3


def test_a_baseline_of_the_same_rows_does_not_give_the_withheld_ones(cli):
    table = people(400).assign(group=lambda t: t.group.where(t.index > 2, "Few"))
    old = cli.audit(table, groups=["sex"])
    comparison = cli.audit(table, "--baseline", old.folder, groups=["sex", "group"]).record[
        "comparison"
    ]
    assert (comparison["baseline_counts"], comparison["accuracy"]) == (None, None)
    assert all(c["old"] == round(c["old"], 3) for c in comparison["changes"] if c["old"])


@pytest.mark.parametrize("least", [5, 20])
def test_no_curve_sets_a_few_cases_apart(cli, least):
    table = people(3000, gap=2).assign(group=lambda t: t.group.where(t.index < 260, "A"))
    ran = cli.audit(
        table,
        model={"score": {"column": "score", "threshold": 0.9}},
        audit={"min_group_size": least},
    )
    for group in ran.record["scores"]["groups"]:
        totals = [group["negatives"], group["positives"]]
        steps = np.diff((np.array(group["roc"]) * totals).round().sum(axis=1))
        bands = [band["observed"]["denominator"] for band in group["calibration"]]
        assert not [n for n in (*steps, *bands, sum(totals) - sum(bands)) if 0 < n < least]
