"""Numbers as people write them give the result of plain ones, or a message that names the cause."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import faircode
from faircode import InputError
from faircode.counting.engines import fetch, lazy
from faircode.counting.numbers import Cells, as_number

ENGINES = [lambda table: table, pl.from_pandas, duckdb.from_df]


def read(texts, engine=ENGINES[0], role="score", unknown=(), **options):
    frame = lazy(engine(pd.DataFrame({role: pd.Series(texts, dtype="str")})))
    numbers = as_number(Cells(frame, role, "x", **options), unknown)
    return fetch(frame.select(number=numbers))["number"].to_numpy(float, na_value=np.nan)


@pytest.mark.parametrize(
    "written",
    [
        {"($1,030.84)": -1030.84, "$(5.00)": -5, "1030.84-": -1030.84, "-$5": -5, "$ -": 0},
        {"$-5": -5, "USD 7": 7, "+3": 3, "−2": -2, "1e-3": 0.001, "NA": np.nan, None: np.nan},
        {"¥1,254": 1254, "987円": 987, "￥\uff11\uff0c\uff12\uff15\uff14": 1254},
        {"₹1,23,456.50": 123456.5, "Rs. 987": 987},
        {"CHF 5": 5, "CHF 1’254.50": 1254.5, "Fr. 5.-": 5, "5.– CHF": 5},
        {"1\u2009254,5\u00a0€": 1254.5, "1.254 €": 1254, "987,- €": 987, "\u200b12\u200e": 12},
        {"(12.5%)": -0.125, "85 %": 0.85, "0": 0},
        {"1.254": 1.254, "0.5": 0.5, "987": 987},
        {"1.333": 1.333, "1": 1, "2.667": 2.667},
        {"1.254.000": 1254000, "1.254": 1254, "987": 987},
    ],
)
def test_numbers_are_read_alike_on_every_engine(written):
    for engine in ENGINES:
        np.testing.assert_array_equal(read(list(written), engine), list(written.values()))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["1.254 €", "987 €"], "'1.254 €', whose mark could be for decimals or thousands"),
        (["45.000 €", "52.000 €"], "decimals or thousands"),
        (["1.254 €", "987.5"], "decimals or thousands"),
        (["1.254", "987"], "decimals or thousands"),
        (["1.254", "1,254"], "decimals or thousands"),
        (["$1,254.00", "-", "$0.00"], "may mean zero or blank"),
        (["(5)", "–"], "may mean zero or blank"),
        (["$5", "6", "€7"], "different currencies"),
        (["USD 5", "CAD 7"], "different currencies"),
        (["12 34", "5"], "not a number"),
        (["(-5)", "5"], "not a number"),
        (["5 mil", "5"], "not a number"),
    ],
)
def test_what_could_mean_two_things_is_refused(texts, message):
    for engine in ENGINES:
        with pytest.raises(InputError, match=message):
            read(texts, engine)


def test_the_advice_in_those_messages_works():
    assert list(read(["1.254 €", "987 €"], decimal=",")) == [1254, 987]
    assert list(read(["1.254", "987"], decimal=".")) == [1.254, 987]
    np.testing.assert_array_equal(read(["$5", "-"], unknown=["-"]), [5, np.nan])


def test_a_dash_among_plain_labels_is_blank_only_beside_real_zeros():
    np.testing.assert_array_equal(read(["5.5", "-"]), [5.5, np.nan])
    np.testing.assert_array_equal(read(["5.5", "-", "0"], role="label"), [5.5, np.nan, 0])
    with pytest.raises(InputError, match="zero or blank"):
        faircode.audit(["5.5", "-", "7"], [5, 1, 6], {"g": list("aab")}, task="regression")


@pytest.mark.parametrize("role", ["y_true", "y_pred", "weight", "count", "groups", "controls"])
def test_every_numeric_role_reads_money_and_doubts_a_dot(role):
    amounts = np.random.default_rng(0).integers(500, 3000, 200)

    def audit(column):
        given = {"y_true": amounts + 5, "y_pred": amounts - 9, "groups": {"g": ["a", "b"] * 100}}
        given[role] = {"pay": column} if role in ("groups", "controls") else column
        bins = {"pay": [1500]} if role in ("groups", "controls") else None
        return faircode.audit(**given, bins=bins, task="regression").results

    assert audit([f"CHF {n:,}".replace(",", "\u2009") for n in amounts]) == audit(amounts)
    with pytest.raises(InputError, match="decimals or thousands"):
        audit([f"{n:,}".replace(",", ".") for n in amounts])
