"""What the gate stops although no gap between known groups is flagged, and how it says so."""

import numpy as np

from tests.promises.subjects import BINARY, REGRESSION
from tests.support import people

WAIVER = {"attribute": "group", "group": "Brook", "reason": "Reviewed"}


def reasons(ran):
    return set(ran.record["gate"]["tally"])


def test_a_model_that_is_useless_for_one_group_cannot_be_waived(cli):
    """It is so weak that every gap is cleared."""

    def shuffled_in_b(merit, is_b, random):
        return np.where(is_b, random.permutation(merit), merit)

    table = BINARY.table(shuffled_in_b, rows=60_000, noise=3.5)
    table = table[(table.group == "Avon") | (table.index % 2 == 0)]
    assert reasons(cli.audit(table, audit={"tolerance": 0.12})) == {"useless_for_group"}
    assert reasons(cli.audit(table, audit={"tolerance": 0.12}, gate={"waive": [WAIVER]})) == {
        "useless_for_group"
    }


def test_labels_that_are_missing_where_the_harm_is_do_not_pass(cli):
    table = BINARY.table(rows=40_000)
    assert reasons(cli.audit(table.assign(label=table.label.mask(table.index % 4 == 0)))) == set()
    # A fifth of Brook's decisions are turned round, and just those rows lack a label.
    is_turned = (table.group == "Brook") & (table.index % 5 == 0)
    table.loc[is_turned, "decision"] = 1 - table.decision
    assert "flagged" in reasons(cli.audit(table))
    ran = cli.audit(table.assign(label=table.label.mask(is_turned)))
    assert reasons(ran) == {"missing_labels"}
    assert "lack labels to different degrees" in " ".join(cli("gate", ran.folder).out.split())


def test_a_reason_names_the_reference_that_is_worse_off(cli):
    ran = cli.audit(people(4000, gap=0.8), pdf=True)
    assert ran.record["results"]["harms"][0]["group"] == "A"
    assert "Who is worse off: - A (group):" in ran.said
    assert "B (group):" not in ran.said


def test_a_policy_file_cannot_set_a_rule_that_would_be_ignored(cli):
    folder = cli.audit(REGRESSION.table(rows=500), **REGRESSION.options).folder
    for policy, phrase in (
        ("audit: {small_accuracy_gap: 0.5}", "small_accuracy_gap would have no effect"),
        ("audit: {tolerance: 3, deviations: 0.1}", "Give only one"),
        ("gate: {metrics: mean_error_diff, tolerances: {correlation_diff: 0.1}}", "leaves out"),
    ):
        (cli.folder / "policy.yaml").write_text(policy)
        assert cli("gate", folder, "--config", "policy.yaml").refused(phrase)
