import json
import re

import pytest

from tests.support import one, people

FAIR, UNFAIR = people(20_000), people(20_000, gap=0.8)
SLIGHT = people(20_000, gap=0.15)


def paired(ran):
    return ran.record["comparison"]["correlations"] is not None


def test_the_same_rows_are_paired_by_one_bit_each(cli):
    old = cli.audit(FAIR)
    new = cli.audit(UNFAIR, "--baseline", old.folder)
    assert paired(new)
    assert (old.folder / "decisions.bits").stat().st_size == len(FAIR) / 8 + 16
    assert one(new.table("changes.csv"), metric="equalized_odds_diff").verdict == "worse"
    assert new.record["comparison"]["appeared"][0]["code"] == "masked_error_gap"
    assert new.record["comparison"]["accuracy"]["verdict"] == "worse"


def test_other_rows_or_damaged_bits_are_independent(cli):
    old = cli.audit(FAIR)
    assert not paired(cli.audit(FAIR[::-1], "--baseline", old.folder))
    (old.folder / "decisions.bits").write_bytes(bytes(2500))
    assert not paired(cli.audit(FAIR, "--baseline", old.folder))


def test_tables_sorted_by_group_and_label_prove_nothing(cli):
    old, new = (table.sort_values(["group", "label", "score"]) for table in (FAIR, UNFAIR))
    baseline = cli.audit(old).folder
    assert not paired(cli.audit(new, "--baseline", baseline))
    assert paired(cli.audit(old, "--baseline", baseline))


def test_compare_is_paired_only_where_new_was_run_against_old(cli):
    old = cli.audit(FAIR)
    against, alone = cli.audit(SLIGHT, "--baseline", old.folder), cli.audit(SLIGHT)
    again, apart = (cli.write("compare", old.folder, new.folder) for new in (against, alone))
    assert again.table("changes.csv").equals(against.table("changes.csv"))
    assert "the intervals are paired" in " ".join(again.pages)
    assert "treated as independent samples" in " ".join(apart.pages)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"favourable": "negative"}, "favourable"),
        ({"label": {"column": "decision"}}, "label"),
        ({"groups": {"group": {"unknown": ["B"]}}}, "groups.group"),
        ({"groups": {"sex": {}}}, "groups"),
    ],
)
def test_audits_that_mean_different_things_are_not_compared(cli, change, named):
    old = cli.audit(FAIR.head(200))
    assert cli.audit(FAIR.head(200), "--baseline", old.folder, **change).refused(
        f"differ in {named},"
    )


def test_a_baseline_by_run_version_or_alias_and_the_history(cli, client):
    def run(*words):
        return cli.audit(
            UNFAIR.head(1000), *words, tracked=True, model={"train": {"features": ["signal"]}}
        )

    first = run()
    name = first.record["settings"]["name"]
    client.set_registered_model_alias(name, "champion", "1")
    later = [
        run("--baseline", b)
        for b in (first.printed("Run"), f"models:/{name}/1", f"models:/{name}@champion")
    ]
    assert all(paired(ran) for ran in later)
    history = later[-1].record["history"]
    assert [entry["run_id"] for entry in history] == [
        ran.printed("Run") for ran in (first, *later[:2])
    ]
    assert cli("gate", first.printed("Run")).code == 3
    assert cli("gate", "0" * 32).refused("cannot be read")


def gate(cli, table, *words, **settings):
    return cli("gate", cli.audit(table, *words, **settings).folder)


def test_the_gate_passes_a_large_fair_sample_only(cli):
    assert gate(cli, FAIR, groups=["group", "sex"]).code == 0
    twelve = gate(cli, FAIR.head(12))
    assert twelve.code == 3
    assert re.search(
        "Not ruled out: a gap between . and . .group.. The equalized odds gap", twelve.said
    )
    unfair = gate(cli, UNFAIR)
    assert unfair.code == 3
    assert "Warning: similar accuracy hides unequal errors" in unfair.said
    assert gate(cli, FAIR.assign(decision=1)).code == 3
    assert gate(cli, FAIR.assign(label=FAIR.label.where(FAIR.group == "A", 0))).code == 3


def test_without_labels_the_impact_ratio_must_be_cleared(cli):
    assert gate(cli, FAIR, label=None).code == 0
    few = gate(cli, FAIR.head(40), label=None)
    assert re.search("Not ruled out: a gap between . and . .group.. The impact ratio", few.said)


def test_a_policy_chooses_attributes_metrics_and_tolerances(cli):
    groups = ["group", "sex"]
    assert gate(cli, UNFAIR, groups=groups, gate={"attributes": ["sex"]}).code == 0
    assert gate(cli, UNFAIR, gate={"metrics": ["accuracy_equality_diff"]}).code == 0
    slight = cli.audit(SLIGHT).folder
    assert cli("gate", slight).code == 0
    strict = cli.config(SLIGHT, gate={"tolerances": {"equalized_odds_diff": 0.01}})
    failed = cli("gate", slight, "--config", strict)
    assert failed.code == 3
    assert re.search("The equalized odds gap.*? its tolerance is 1(.0)? point", failed.said)
    assert cli("gate", slight, "--config", cli.config(SLIGHT, gates={})).refused("'gate'")


def test_a_regression_inside_the_tolerance_fails(cli):
    baseline = ["--baseline", cli.audit(FAIR).folder]
    assert "Worse than the earlier version" in gate(cli, SLIGHT, *baseline).said
    assert gate(cli, SLIGHT, *baseline, gate={"no_regression": False}).code == 0


def test_a_waiver_covers_its_group_alone_and_is_printed(cli):
    table = FAIR.assign(group=["[C](x)"] * 100 + list(FAIR.group[100:]))
    strict = {"max_not_judged": 0}
    waiver = {"attribute": "group", "group": "[c](x)", "reason": "Pilot, ask @ana"}
    policy = strict | {"waive": [waiver]}
    assert gate(cli, table, groups=["group", "sex"], gate=strict).code == 3
    ran = cli.audit(table, pdf=True, groups=["group", "sex"], gate=policy)
    assert cli("gate", ran.folder, "--summary", "pr.md").code == 0
    assert "Pilot, ask @ana" in " ".join(ran.pages)
    summary = (cli.folder / "pr.md").read_text()
    assert summary.startswith("## Passes with limits: ")
    assert "&#91;c&#93;(x)" in summary
    assert "@ana" not in summary
    assert gate(cli, table.assign(decision=UNFAIR.decision), gate=policy).code == 3


def test_a_newer_or_damaged_record_is_refused(cli):
    ran = cli.audit(FAIR.head(100))
    for change, phrase in (
        ({"format": 4}, "Upgrade faircode-audit"),
        ({"counts": 1}, "damaged at counts"),
    ):
        (ran.folder / "audit.json").write_text(json.dumps(ran.record | change))
        assert cli("gate", ran.folder).refused(phrase)
    assert cli("gate", "nowhere").refused("neither a folder")


def test_labels_for_the_approved_alone_do_not_pass(cli):
    ran = gate(cli, FAIR.assign(label=FAIR.label.where(FAIR.decision == 1)))
    assert (ran.code, "only one decision has labels" in " ".join(ran.out.split())) == (3, True)


def test_the_order_of_groups_does_not_matter_to_a_comparison(cli):
    old = cli.audit(UNFAIR, groups=["group", "sex"])
    new = cli.audit(UNFAIR, "--baseline", old.folder, groups=["sex", "group"])
    assert set(new.table("changes.csv").verdict) == {"no_clear_change"}
    assert new.record["comparison"]["appeared"] == new.record["comparison"]["went"] == []


def test_a_group_that_disappears_is_not_fixed(cli):
    table = FAIR.assign(group=["C"] * 2000 + list(FAIR.group[2000:]))
    ran = gate(cli, table.replace({"group": {"C": None}}), "--baseline", cli.audit(table).folder)
    assert ran.code == 3
    assert "C (group) was in the earlier version’s audit" in ran.said
    assert "2,000 rows have no group" in ran.said


def test_a_finding_that_moves_to_another_group_appears_and_goes(cli):
    def harming(town):
        return FAIR.assign(decision=FAIR.decision.where(FAIR.town != town, FAIR.score >= 0.7) * 1)

    groups = {"town": {"reference": "Århus"}}
    old = cli.audit(harming("Nice"), groups=groups)
    changed = cli.audit(harming("Köln"), "--baseline", old.folder, groups=groups).record[
        "comparison"
    ]
    assert (changed["appeared"][0]["group"], changed["went"][0]["group"]) == ("Köln", "Nice")
