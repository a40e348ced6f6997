"""What nobody can see makes no group, class or person of its own."""

# ruff: noqa: RUF001 - characters that look like others are the subject

import duckdb
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import faircode
from faircode.values import value_key
from pipeline.portable import rule
from tests.support import people
from tests.totals_support import AMOUNTS_WITH_TOTALS, COUNTS_WITH_TOTALS, counted

ENGINES = [lambda table: table, pl.from_pandas, duckdb.from_df]
WIDE = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def sizes(names, **options):
    result = faircode.audit(None, [1] * len(names), {"g": names}, **options)
    return {name: group.rows for name, group in result.counts.attributes[0].groups.items()}


def test_a_group_is_one_under_its_clean_name():
    hidden = ["Female\u200b"] * 3 + [
        "\ufeffFe\u00admale",
        "Fe\u200dmale",
        "Ｆｅｍａｌｅ",
        "female.",
    ]
    assert sizes([*hidden, "Female", "Female", "\u200b"]) == {"Female": 9, "(unknown)": 1}
    assert sizes(["25–34", "25-34", "25-34", "d’Or", "d'Or"]) == {"25-34": 3, "d'Or": 2}
    assert sizes(["ｶﾞｲ", "ガイ", "ガイ"], reference={"g": "ｶﾞｲ"}) == {"ガイ": 3}


def test_names_that_differ_stay_apart_and_are_shown_as_written():
    england, wales = (
        "\U0001f3f4" + "".join(chr(0xE0000 + ord(c)) for c in code) + "\U000e007f"
        for code in ("gbeng", "gbwls")
    )
    names = [
        "m2",
        "m²",
        "1",
        "①",
        "Ⅱ",
        "II",
        england,
        wales,
        "其他（请说明）",
        "👩\u200d🔬",
        "क्\u200dष",
    ]
    assert sizes(names) == dict.fromkeys(names, 1)
    persian = "کرد\u200cها"
    assert sizes([persian, persian, persian.replace("\u200c", "")]) == {persian: 3}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_labels_classes_and_people_too(engine, task):
    clean = people(120).assign(person=lambda t: [f"José-{n // 3}" for n in t.index])
    clean = clean[["label", "decision", "group", "person"]].astype("str")
    respelt = clean.copy()
    respelt[1::3] = clean[1::3].map(lambda text: text.translate(WIDE))
    respelt[2::3] = clean[2::3].map(lambda text: "\u200e" + text.replace("é-", "e\u0301–"))
    found, expected = (
        faircode.audit("label", "decision", ["group"], person="person", task=task, data=table)
        for table in (engine(respelt), clean)
    )
    assert found.counts == expected.counts
    assert found.counts.overall.heads == 40


@given(st.text("aE1.0, -–’ß²\u200b\u200c\u0301\u3000Ａ．１ｶﾞ", max_size=5))
def test_a_served_model_knows_a_group_by_the_same_key(text):
    assert rule.value_key(text) == value_key(text)


@pytest.mark.parametrize("engine", ENGINES)
def test_totals_in_a_data_frame_are_refused(engine):
    def audit(table, **options):
        return faircode.audit("label", "decision", ["group"], data=engine(table), **options)

    assert audit(counted("town"), count="count").counts.overall.rows == 3000
    for kind in ("rollup", "named", "of one town"):
        with pytest.raises(faircode.InputError, match="like totals"):
            audit(COUNTS_WITH_TOTALS[kind], count="count")
    for kind in ("blank", "of each group in each town"):
        with pytest.raises(faircode.InputError, match="total"):
            audit(AMOUNTS_WITH_TOTALS[kind], task="regression")


def test_an_unused_column_may_hold_anything():
    table = counted("town").assign(tags=lambda t: [[1], "x", None] * (len(t) // 3))
    table[7] = pd.period_range("2020", periods=len(table), freq="M")
    result = faircode.audit("label", "decision", ["group"], data=table, count="count")
    assert result.counts.overall.rows == 3000
