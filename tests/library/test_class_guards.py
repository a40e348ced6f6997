"""Classes that are mixed up, misspelt, or no classes at all."""

import numpy as np
import pandas as pd
import pytest

import faircode
from tests.library.test_classes import audit, tiers
from tests.support import findings


@pytest.mark.parametrize("pair", [("never", "past"), ("never", "last_year"), ("past", "last_year")])
def test_any_two_swapped_classes_of_the_drug_survey_are_worse_than_chance(real_data, pair):
    table = pd.read_csv(real_data / "drug-multiclass.csv")
    table = table.rename(columns={"use": "label", "predicted_use": "decision", "gender": "group"})
    assert not findings(audit(table, reference=None), "worse_than_chance")
    swapped = table.decision.replace(dict(zip(pair, pair[::-1], strict=True)))
    assert findings(audit(table.assign(decision=swapped), reference=None), "worse_than_chance")


def test_classes_that_are_shifted_without_a_stray_value_are_worse_than_chance():
    table = tiers()
    turned = table.decision.map({"approve": "refer", "refer": "decline", "decline": "approve"})
    assert findings(audit(table.assign(decision=turned)), "worse_than_chance")


def numbered(column, first):
    return column.map({"approve": first, "refer": first + 1, "decline": first + 2})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": lambda t: t.label.mask(t.index % 5 == 0, "NA")}, "'NA' in 600 rows.*blank"),
        ({"decision": lambda t: t.decision.mask(t.index == 7, "null")}, "'null' in 1 row"),
        ({"decision": lambda t: t.decision.replace("decline", "declined")}, "look like one class"),
        ({"label": lambda t: t.label.mask(t.index == 7, "Re-fer.")}, "look like one class"),
        ({"decision": lambda t: t.decision.replace("decline", "reject")}, "classes alike"),
        (
            {
                "label": lambda t: numbered(t.label, 0),
                "decision": lambda t: numbered(t.decision, 1),
            },
            "classes alike",
        ),
    ],
)
def test_a_value_that_is_no_class_is_named(change, message):
    with pytest.raises(faircode.InputError, match=message):
        audit(tiers().assign(**change))


@pytest.mark.parametrize(
    "names",
    [("EU", "NA", "APAC"), ("none", "mild", "severe"), ("A", "AA", "AAA"), ("B", "B-", "B+")],
)
def test_real_classes_of_such_names_are_audited(names):
    table = tiers().replace(dict(zip(("approve", "refer", "decline"), names, strict=True)))
    assert set(audit(table).counts.classes) == set(names)


def test_a_class_may_be_only_given_or_only_true():
    table = tiers()
    for column in ("label", "decision"):
        assert len(audit(table.replace({column: {"refer": "approve"}})).counts.classes) == 3


@pytest.mark.parametrize("worst", ["absent", "distinction or pass or merit"])
def test_names_of_classes_are_never_parsed(worst):
    names = np.array([worst, "fail", "pass or merit", "distinction"])
    random = np.random.default_rng(0)
    merit, is_b = random.normal(size=8000), random.random(8000) < 0.4
    seen = merit + random.normal(0, 0.3, 8000) - 0.6 * is_b
    label, decision = (names[np.digitize(level, [-1, 0, 1])] for level in (merit, seen))
    table = pd.DataFrame({"label": label, "decision": decision, "group": np.where(is_b, "B", "A")})
    result = audit(table, favourable=["pass or merit", "distinction"])
    [together] = result.counts.class_totals.keys() - set(names)
    assert result.counts.class_totals[together].tp == ((merit > 0) & (seen > 0)).sum()
    assert {harm.group for harm in result.results.harms if harm.of_class == together} == {"B"}


def test_a_common_label_that_is_never_given_stands_in_the_way():
    table = tiers(20_000).assign(label=lambda t: t.label.mask(t.index % 5 == 0, "-1"))
    [found] = findings(result := audit(table), "class_never_given")
    assert (found.of_class, result.outcome) == ("-1", "inconclusive")
