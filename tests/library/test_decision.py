"""The gate on what the library has, without a record or a config."""

import pandas as pd
import pytest

import faircode
from faircode.decision.case import Evidence
from faircode.decision.gate import decide
from faircode.decision.policy import Policy
from faircode.decision.waivers import GroupWaiver
from faircode.errors import InputError
from faircode.present.gate_sentences import in_words

PARITY = "demographic_parity_diff"


def evidence(**selected):
    """Each group has 10,000 rows, of which this many are selected."""
    lines = [(group, 1, count) for group, count in selected.items()]
    lines += [(group, 0, 10_000 - count) for group, count in selected.items()]
    table = pd.DataFrame(lines, columns=["group", "decision", "count"])
    result = faircode.audit(
        None, "decision", ["group"], data=table, count="count", reference={"group": "A"}
    )
    return Evidence(
        rules=result.rules,
        counts=result.counts,
        findings=result.findings,
        explanation=result.explanation,
        metrics=[PARITY],
    )


def test_a_pass_says_what_it_leaves_open():
    decision = decide(evidence(A=5_000, B=5_050), Policy())
    assert decision.passed
    assert [note.code for note in decision.notes] == ["no_labels"]


def test_reasons_are_data_until_they_are_worded():
    decision = decide(evidence(A=5_000, B=3_000), Policy())
    [reason] = decision.reasons
    assert (reason.code, reason.group, reason.metric, reason.message) == (
        "flagged",
        "B",
        PARITY,
        "",
    )
    assert reason.evidence["value"] == pytest.approx(-0.2)
    assert in_words(decision).reasons[0].message.startswith(f"Flagged: {PARITY} of B against A")


@pytest.mark.parametrize(("ceiling", "passed"), [(None, True), (0.25, True), (0.15, False)])
def test_a_waiver_holds_up_to_its_ceiling_in_any_spelling(ceiling, passed):
    policy = Policy(waivers=[GroupWaiver("Group", "b", PARITY, ceiling)])
    assert decide(evidence(A=5_000, B=3_000), policy).passed == passed


def test_a_misspelt_attribute_does_not_switch_the_gate_off():
    with pytest.raises(InputError, match="Did you mean 'group'"):
        decide(evidence(A=5_000, B=3_000), Policy(attributes=["gruop"]))
