"""No published gap at equal controls can be solved for the results of a few people."""

import numpy as np
import pandas as pd
import pytest

from faircode.auditor import Auditor
from faircode.counting.engines import lazy
from faircode.spec import Attribute, AuditSpec, OutcomeColumn


def audited(table, **rules):
    spec = AuditSpec(
        attributes=(Attribute("group", reference="A"),),
        controls=(Attribute("grade", section="controls"),),
        label=OutcomeColumn("label"),
        decision=OutcomeColumn("decision"),
        **rules,
    )
    return Auditor(lazy(table.rename(columns={"group": "group0", "grade": "control0"})), spec)


def graded(sizes, seed=0):
    """`sizes` has each grade's rows in A and in B."""
    random = np.random.default_rng(seed)
    cells = [(group, grade) for grade in sizes for group in "AB"]
    rows = np.repeat(cells, np.ravel(list(sizes.values())), axis=0)
    table = pd.DataFrame(rows, columns=["group", "grade"])
    return table.assign(
        label=random.integers(0, 2, len(table)) * 1.0, decision=random.integers(0, 2, len(table))
    )


def figures(audit):
    """All that is published at equal controls but the verdicts, which stay as they are."""
    result = audit.publishable
    return result.controlled.drop(columns=["verdict", "note"]).to_csv() + result.strata.to_csv()


@pytest.mark.parametrize(
    ("group", "rare", "unlabelled", "task"),
    [
        ("A", (3, 11), 0, "binary"),  # the average has the reference's few
        ("B", (90, 3), 0, "binary"),  # its variance has the group's
        ("B", (0, 3), 0, "binary"),  # the group's total has those without a match
        ("A", (40, 30), 37, "binary"),
        ("A", (3, 11), 0, "regression"),
    ],
)
def test_a_rare_grades_results_cannot_be_told_from_its_covers(group, rare, unlabelled, task):
    """One person's result is swapped with that of someone in the stratum hidden as cover."""
    alike = 0
    for seed in range(3):
        table = graded({"x": (900, 500), "y": (400, 450), "z": rare}, seed)
        few, cover = (table.query(f"group == '{group}' and grade == '{g}'").index for g in "zy")
        table.loc[few[1 : unlabelled + 1], "label"] = np.nan
        table.loc[[few[0], cover[0]], ["label", "decision"]] = 1
        swapped = table.copy()
        column = "label" if unlabelled else "decision"
        table.loc[few[0], column] = swapped.loc[cover[0], column] = 0
        one, other = (audited(own, task=task) for own in (table, swapped))
        if not seed:
            assert one.result.explanation != other.result.explanation
        alike += figures(one) == figures(other)
    assert alike >= 2  # now and then the swap crosses a point at which a figure is rounded


def test_rounding_keeps_the_verdicts_and_the_exact_gap_inside_the_interval():
    audit = audited(graded({"x": (900, 500), "y": (400, 450), "z": (3, 11)}))
    exact, shown = (r.controlled.dropna(subset="value") for r in (audit.result, audit.publishable))
    assert shown.verdict.tolist() == exact.verdict.tolist()
    assert shown.value.tolist() != exact.value.tolist()
    assert exact.value.between(shown.ci_low, shown.ci_high).all()


@pytest.mark.parametrize(
    "sizes",
    [
        {"x": (900, 500), "y": (400, 450), "z": (5, 11)},
        {f"g{n}": (3, 1 + n % 3) for n in range(300)},
    ],
)
def test_nothing_is_rounded_without_a_small_stratum_or_among_very_many(sizes):
    audit = audited(graded(sizes))
    assert audit.publishable.explanation.controlled == audit.result.explanation.controlled


def test_a_gap_that_rests_on_a_few_matched_people_is_withheld():
    gap = audited(graded({"x": (900, 2), "y": (0, 450)})).publishable.controlled.iloc[0]
    assert pd.isna(gap.value)
    assert gap.note.startswith("withheld")
