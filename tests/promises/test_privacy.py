"""Nothing that is published gives the labels or decisions of a few people who can be picked out.

Each check changes those, and compares every output.
"""

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.published
GROUPS = ("group", "sex")


def table_of(subject):
    return subject.table(lambda merit, is_b, random: merit - 0.4 * is_b, rows=1500)


def assert_hidden(ask, first, second):
    one, other = ask(first, GROUPS), ask(second, GROUPS)
    assert (one.refusal, other.refusal) == (None, None)
    assert one.published == other.published


def with_values(table, subject, rows, merits, columns):
    table = table.copy()
    for column in columns:
        table.loc[rows, column] = subject.scale(np.array(merits, float))
    return table


def test_a_small_group(subject, ask):
    table = table_of(subject)
    table.loc[:2, "group"] = "Few"
    columns = ["label", "decision", *subject.options.get("outcomes", [])]
    tables = (with_values(table, subject, [0], [m], columns) for m in (-3, 30))
    assert_hidden(ask, *tables)


@pytest.mark.parametrize("group", ["Six", None])
def test_the_few_of_a_group_who_have_a_label(subject, ask, group):
    table = table_of(subject)
    table.loc[:39, "group"] = group
    table["label"] = table.label.mask((table.index >= 2) & (table.index < 40))
    assert_hidden(ask, *(with_values(table, subject, [0], [m], ["label"]) for m in (-3, 30)))


@pytest.mark.parametrize("people", [2, 30], ids=["small", "few-labelled"])
def test_a_cell(subject, ask, people):
    """Two labelled women of Cam count in the totals of Cam and of women, as larger groups' people
    do. So their labels are changed together with others', which keeps those totals.
    Those others' cells are hidden as cover but keep their verdicts, which a label can tip. So
    here the figures and stored sums are compared, and not the verdicts.
    """
    if subject.is_monitoring:
        pytest.skip("monitoring publishes no cells")
    if subject.options.keys() & {"weight", "score", "controls", "estimated"}:
        pytest.skip("other columns tell the four rows apart, so some totals would move")
    table = table_of(subject)
    table.loc[: people + 199, ["group", "sex"]] = "Cam", "Male"
    table.loc[: people - 1, "sex"] = "Female"
    table["label"] = table.label.mask((table.index >= 2) & (table.index < people))
    cam_woman, cam_man = 0, people
    brook_woman, brook_man = (
        table.index[(table.group == "Brook") & (table.sex == sex)][0] for sex in ("Female", "Male")
    )
    corners = [cam_woman, cam_man, brook_woman, brook_man]
    table = with_values(table, subject, corners, [1, 1, 1, 1], ["decision"])
    swapped = ([2, -2, -2, 2], [-2, 2, 2, -2])
    one, other = (ask(with_values(table, subject, corners, m, ["label"]), GROUPS) for m in swapped)
    assert stored_sums(one) == stored_sums(other)
    for name in ("rates", "gaps"):
        figures = (answer.tables[name].select_dtypes("number") for answer in (one, other))
        pd.testing.assert_frame_equal(*figures)


def stored_sums(answer):
    counts = answer.published["record"]["counts"]
    return [
        (table["groups"], table["pictures"]) for table in counts["attributes"] + counts["by_class"]
    ]
