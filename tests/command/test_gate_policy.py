"""A pass must mean that harm was ruled out."""

import json

import pandas as pd
import pytest

from tests.support import people

FAIR, UNFAIR = people(20_000), people(20_000, gap=0.8)
KINDS = [(1, 1), (0, 1), (1, 0), (0, 0)]


def counted(cli, *words, **settings):
    """Groups come as keyword arguments in capitals, with their TP, FP, FN and TN."""
    cells = {name: settings.pop(name) for name in list(settings) if name.isupper()}
    rows = [
        (None if g == "X" else g, *kind, n)
        for g in cells
        for kind, n in zip(KINDS, cells[g], strict=True)
    ]
    table = pd.DataFrame(rows, columns=["group", "label", "decision", "n"])
    return cli.audit(
        table, *words, data={"count": "n"}, groups={"group": {"reference": "A"}}, **settings
    )


def gate(cli, ran, *words):
    assert ran.code == 0, ran.err
    found = cli("gate", ran.folder, *words)
    return found.code, " ".join((found.out + found.err).split())


def rates(tpr, fpr, size=50_000):
    return [round(size * share) for share in (tpr, fpr, 1 - tpr, 1 - fpr)]


@pytest.mark.parametrize(
    ("groups", "reason"),
    [
        ({"A": (800, 990, 200, 98010), "B": (1600, 2400, 400, 45600)}, "false positive ratio"),
        ({"A": (20, 10, 580, 1390), "B": (8, 4, 492, 1296)}, "impact ratio"),
        ({"A": (5000, 4999, 0, 1), "B": (4990, 5000, 0, 0)}, "alike for nearly all"),
        (
            {
                "A": rates(0.7, 0.3, 9000),
                "B": rates(0.745, 0.3, 3000),
                "C": rates(0.655, 0.3, 3000),
            },
            "between C and B",
        ),
        ({"A": rates(0.3, 0.7), "B": rates(0.3, 0.7)}, "may be inverted"),
        (
            {"A": rates(0.7, 0.3), "B": rates(0.745, 0.3, 3000), "C": rates(0.655, 0.3, 3000)},
            "Signs of harm: C",
        ),
        (
            {"A": rates(0.7, 0.3), "B": rates(0.7, 0.3), "X": rates(0.4, 0.3, 9000)},
            "the unknown group is worse off than the A group",
        ),
        (
            {"A": rates(0.7, 0.3, 9000), "B": rates(0.7, 0.3, 9000), "X": rates(0.7, 0.3)},
            "waive the group",
        ),
    ],
)
def test_what_does_not_pass(cli, groups, reason):
    ran = counted(cli, **groups)
    code, text = gate(cli, ran)
    assert (code, reason in text) == (3, True), text
    assert ran.record["gate"]["failures"] == len(ran.record["gate"]["reasons"]) > 0


def test_a_pass_names_what_it_left_open(cli):
    table = FAIR.assign(group=FAIR.group.where(FAIR.index > 99), rare=FAIR.index % 40 == 0)
    code, text = gate(
        cli,
        cli.audit(table, groups=["group", "rare", "town"], gate={"attributes": ["group", "rare"]}),
    )
    assert code == 0
    assert all(part in text for part in ("100 rows have no group", "in group × rare", "out: town"))


def test_mostly_unknown_rows_can_be_waived(cli):
    groups = {"A": rates(0.7, 0.3, 9000), "B": rates(0.7, 0.3, 9000), "X": rates(0.7, 0.3)}
    waiver = {"attribute": "group", "group": "unknown", "reason": "Not asked before 2020"}
    assert gate(cli, counted(cli, **groups, gate={"waive": waiver}))[0] == 0


def test_an_intersection_that_was_not_audited_is_no_pass(cli):
    rows = [
        (f"a{a}", f"b{b}", *kind, n)
        for a in range(32)
        for b in range(32)
        for kind, n in zip(KINDS, rates(0.7, 0.3, 100), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["a", "b", "label", "decision", "n"])
    settings = {"data": {"count": "n"}, "groups": ["a", "b"]}
    code, text = gate(cli, cli.audit(table, **settings))
    assert (code, "Not audited: a × b" in text) == (3, True)
    assert gate(cli, cli.audit(table, audit={"intersections": 1}, **settings))[0] == 0


def test_a_config_brings_its_tolerances(cli):
    ran = counted(cli, A=rates(0.7, 0.3), B=rates(0.75, 0.3))
    (cli.folder / "policy.yaml").write_text("audit: {tolerance: 0.02}")
    assert gate(cli, ran)[0] == 0
    for file in ("policy.yaml", cli.config(FAIR, audit={"tolerance": 0.02})):
        assert (
            "gap, here in the true positive rate, is 5.0 points"
            in gate(cli, ran, "--config", file)[1]
        )
    lenient = counted(cli, A=rates(0.7, 0.3), B=rates(0.82, 0.3), audit={"tolerance": 0.3})
    assert [gate(cli, lenient, *words)[0] for words in ((), ("--config", cli.config(FAIR)))] == [
        0,
        3,
    ]


def test_only_a_gap_that_grew_by_a_quarter_of_its_tolerance_is_a_regression(cli):
    def version(gap, *words, **settings):
        return counted(
            cli, *words, A=rates(0.7, 0.3, 10**6), B=rates(0.7, 0.3 + gap, 10**6), **settings
        )

    baseline = ["--baseline", version(0.015).folder]
    assert gate(cli, version(0.032, *baseline))[0] == 0
    assert "Worse than the earlier version" in gate(cli, version(0.045, *baseline))[1]
    assert gate(cli, version(0.032, *baseline, gate={"min_regression": 0}))[0] == 3


def test_a_waiver_with_a_ceiling_fails_when_the_gap_grows(cli):
    waiver = {"attribute": "group", "group": "B", "reason": "Accepted"}
    policy = {"waive": waiver | {"metric": "equalized_odds_diff", "ceiling": 0.15}}

    def outcome(tpr, fpr):
        return gate(cli, counted(cli, A=rates(0.7, 0.3), B=rates(tpr, fpr), gate=policy))

    assert outcome(0.7, 0.42)[0] == 0
    assert "Past its waiver’s ceiling of 15 points" in outcome(0.7, 0.46)[1]
    assert "Turned down (rightly or not): 50.0% of 100,000, against 38.0%" in outcome(0.82, 0.42)[1]
    assert cli.audit(FAIR, gate={"waive": waiver | {"ceiling": 0.15}}).refused("needs its `metric`")


def test_a_gap_that_stays_flagged_under_another_code_has_not_gone(cli):
    old = counted(cli, A=rates(0.7, 0.3), B=rates(0.82, 0.42))
    new = counted(cli, "--baseline", old.folder, A=rates(0.7, 0.3), B=rates(0.55, 0.3))
    assert (old.record["findings"][0]["code"], "masked_error_gap" in new.codes) == (
        "masked_error_gap",
        False,
    )
    assert "masked_error_gap" not in [
        finding["code"] for finding in new.record["comparison"]["went"]
    ]


def test_a_version_keeps_its_worst_verdict_until_it_is_replaced(cli, client):
    settings = {
        "groups": ["group", "sex"],
        "model": {"train": {"features": ["signal"], "test_size": 0.8}},
    }
    first = cli.audit(UNFAIR, tracked=True, **settings)
    uri, fresh = first.printed("Model"), people(9000, seed=1, gap=0.8)
    name = uri.split("/")[1]

    def narrow(*words):
        return cli.audit(fresh, "--model", uri, *words, tracked=True, groups=["sex"])

    later = narrow()
    tags = client.get_model_version(name, "1").tags
    assert [cli("gate", found).code for found in (later.folder, uri)] == [0, 3]
    assert (tags["faircode.outcome"], tags["faircode.gate"]) == ("warning", "failed")
    assert tags["faircode.audit_run_id"] == first.printed("Run")
    baseline = cli.audit(UNFAIR, "--baseline", uri, groups=["group", "sex"]).record["comparison"][
        "baseline"
    ]
    assert baseline["run_id"] == first.printed("Run")

    last = narrow("--replace")
    tags = client.get_model_version(name, "1").tags
    assert (cli("gate", uri).code, tags["faircode.gate"]) == (0, "passed")
    assert json.loads(tags[f"faircode.audit.{first.printed('Run')}"])["retired_by"] == last.printed(
        "Run"
    )
    assert cli.audit(FAIR, "--replace").refused("needs tracking")


def test_a_verdict_that_the_release_gave_a_version_stands(cli, client):
    first = cli.audit(UNFAIR, tracked=True, model={"train": {"features": ["signal"]}})
    uri = first.printed("Model")
    for key in (f"faircode.audit.{first.printed('Run')}", "faircode.gate"):
        client.delete_model_version_tag(uri.split("/")[1], "1", key)
    cli.audit(people(9000, seed=1), "--model", uri, tracked=True, groups=["sex"])
    assert cli("gate", uri).code == 3


def decided(ran):
    assert ran.code == 0, ran.err
    return ran.record["gate"]["decision"], set(ran.record["gate"]["tally"])


@pytest.mark.parametrize("name", ["C", "X"], ids=["a group", "unknown rows"])
def test_withholding_a_harmed_group_does_not_turn_its_failure_into_a_pass(cli, name):
    groups = {"A": rates(0.7, 0.3, 9000), "B": rates(0.7, 0.3, 9000), name: rates(0, 0, 200)}
    assert decided(counted(cli, **groups))[0] == "fail"
    hidden = counted(cli, **groups, audit={"min_group_size": 500})
    assert decided(hidden) == ("undecided", {"withheld_rows"})


def test_withholding_a_large_cell_is_no_pass(cli):
    table = FAIR.assign(rare=FAIR.index % 30 == 0)
    ran = cli.audit(table, groups=["group", "rare"], audit={"min_group_size": 400})
    assert "withheld_cells" in decided(ran)[1]


@pytest.mark.parametrize("name", ["C", None])
def test_a_few_withheld_people_with_much_of_the_weight_are_no_small_share(cli, name):
    table = FAIR.assign(weight=1.0)
    table.loc[:3, "group"] = name
    assert decided(cli.audit(table, data={"weight": "weight"}))[0].startswith("pass")
    table.loc[:3, "weight"] = 3000
    decision, kinds = decided(cli.audit(table, data={"weight": "weight"}))
    assert (decision, "withheld_rows" in kinds) == ("undecided", True)


@pytest.mark.parametrize(("old", "new", "decision"), [(0.79, 0.62, "fail"), (0.62, 0.79, "pass")])
def test_against_the_reference_a_lead_that_turns_into_a_disadvantage_is_worse(
    cli, old, new, decision
):
    policy = {"against": "reference"}
    baseline = counted(cli, A=rates(0.7, 0.3), B=rates(old, 0.3))
    groups = {"A": rates(0.7, 0.3), "B": rates(new, 0.3)}
    assert decided(counted(cli, **groups, gate=policy))[0] == "pass"
    assert (
        decided(counted(cli, "--baseline", baseline.folder, **groups, gate=policy))[0] == decision
    )
