import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, precision_score, recall_score

import faircode
from benchmarks.tasks import eight_classes
from tests.support import findings, one, people

TIERS = np.array(["approve", "refer", "decline"])


def tiers(rows=3000, seed=0, gap=0.0):
    table, random = people(rows, seed), np.random.default_rng(seed + 1)
    risk = random.normal(size=rows)
    seen = risk + random.normal(0, 0.4, rows) + gap * (table.group == "B")
    label, decision = (TIERS[np.digitize(level, [-0.4, 0.6])] for level in (risk, seen))
    return table.assign(label=label, decision=decision, signal=seen)


def audit(table, data=None, **options):
    options = {"task": "multiclass", "reference": {"group": "A"}} | options
    return faircode.audit(
        "label", "decision", ["group"], data=table if data is None else data, **options
    )


def test_the_drug_survey_matches_scikit_learn(real_data):
    table = pd.read_csv(real_data / "drug-multiclass.csv")
    result = faircode.audit(
        "use",
        "predicted_use",
        ["gender"],
        data=table,
        task="multiclass",
        reference={"gender": "Male"},
    )
    assert one(result.gaps, metric="accuracy_equality_diff").value == pytest.approx(
        511 / 942 - 678 / 943
    )
    recalls = result.gaps.query("metric == 'equal_opportunity_diff'").set_index("class").value
    assert recalls[["never", "past"]].tolist() == pytest.approx([0.0619, -0.0193], abs=1e-4)
    women, classes = table.query("gender == 'Female'"), list(result.counts.classes)
    for rate, score in (("true_positive_rate", recall_score), ("precision", precision_score)):
        found = result.by_group.loc["Female", [f"{rate}/{name}" for name in classes]]
        assert found.tolist() == pytest.approx(
            score(women.use, women.predicted_use, average=None, zero_division=np.nan), nan_ok=True
        )
    assert np.array_equal(
        result.counts.attributes[0].pictures["Female"],
        confusion_matrix(women.use, women.predicted_use),
    )


@pytest.mark.parametrize("options", [{}, {"weight": "score", "person": "years"}])
def test_each_cut_and_class_is_the_binary_audit_of_it(options):
    table = tiers(gap=0.3).assign(label=lambda t: t.label.mask(t.index % 17 == 0))
    gaps = audit(table, duckdb.from_df(table), order=list(TIERS), **options).gaps
    for name, classes, side in (
        ("refer or better", TIERS[:2], "positive"),
        ("decline", TIERS[2:], "negative"),
    ):
        yes_no = table.assign(
            label=table.label.isin(classes).where(table.label.notna()),
            decision=table.decision.isin(classes),
        )
        binary = audit(yes_no, task="binary", favourable=side, **options).gaps.query(
            "metric != 'accuracy_equality_diff'"
        )
        own, columns = gaps[gaps["class"] == name], ["value", "ci_low", "ci_high", "p_value"]
        assert own[columns].to_numpy() == pytest.approx(binary[columns].to_numpy())
        assert (own.p_adjusted.to_numpy() >= binary.p_adjusted.to_numpy()).all()


def test_similar_accuracy_hides_one_small_classes_errors():
    result = eight_classes(np.random.default_rng(0), 0.9, 0.4)
    [warning] = (f for f in findings(result, "masked_error_gap") if f.confirmed)
    assert (result.outcome, warning.attribute, warning.of_class) == ("warning", "group", "7")
    assert one(result.gaps, metric="accuracy_equality_diff").verdict == "within_tolerance"
    assert result.results.harms[0].of_class == "7"


def test_a_fair_model_passes_and_one_that_guesses_does_not():
    table = tiers(40_000)
    assert (result := audit(table, favourable=["approve"])).outcome == "within_tolerance"
    assert len(result.plot("spread").axes) == 2
    guessing = audit(table.assign(decision=table.decision[::-1].to_numpy()))
    assert guessing.outcome == "inconclusive"
    assert findings(guessing, "uninformative_model")


def test_spellings_of_a_class_are_one_class():
    table = tiers()
    pd.testing.assert_frame_equal(
        audit(table.assign(decision=table.decision.str.upper() + " ")).gaps, audit(table).gaps
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"decision": lambda t: t.years % 3}, {}, "Write the classes alike"),
        (
            {"decision": lambda t: t.years % 3, "label": lambda t: t.years % 3 + 1},
            {},
            "Write the classes alike",
        ),
        ({"decision": lambda t: t.score}, {}, "task: regression"),
        ({}, {"order": ["approve", "decline"]}, "order lacks 'refer'"),
        ({}, {"favourable": "aprove"}, "Did you mean 'approve'"),
        ({}, {"controls": ["town"]}, "does not take controls"),
    ],
)
def test_classes_that_do_not_fit_get_a_message(change, options, message):
    with pytest.raises(faircode.InputError, match=message):
        audit(tiers().assign(**change), **options)
