"""Sets two groups against each other list by list, as Mantel and Haenszel do.

Lists can be millions, so the engine does the matching, and only sums over all lists come back.
In a list, a pair of groups with m and n cases has the weight w = mn / (m + n). The first group's
rate there, times w, is called x, and the second's y. A name such as `xy` spells a product.
"""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from faircode.counting.engines import Frame, fetch
from faircode.inference.averages import DIGITS, Average, Sides, shrunk_share
from faircode.values import BLANK

_WEIGHTED = ("squares", "rows")
_OF_A_PERSON = ("aa", "ab", "bb")
_PAIR = ("first", "second")
_RATES_AT_ONCE = 3


class RowRate(NamedTuple):
    """The columns that say which rows are a rate's cases, and which of those its events."""

    cases: str
    events: str


@dataclass(frozen=True)
class ListMatch:
    """A pair's two rates over the `lists` that hold both. `fewest` is the least cases in one."""

    sides: Sides
    lists: int
    fewest: int


def match_lists(
    rows: Frame,
    parts: Iterable[Frame],
    lists: list[str],
    rates: Mapping[str, RowRate],
    all_pairs_of: int,
) -> dict[tuple[int, int, str], ListMatch]:
    """By the numbers of two groups, and the rate's name.

    The rows' column `member` numbers their group. Each is set against group 0, and the first
    `all_pairs_of` groups against each other. They may have `weight`, `count` and `person`.
    The `parts` are the same rows, divided between lists.
    """
    meetings = (_meetings(part, lists, rates, all_pairs_of) for part in parts)
    sums = _added([_over_lists(met, rates) for met in meetings])
    if "person" in rows.collect_schema():
        met = _meetings(rows, lists, rates, all_pairs_of)
        # This takes a line for each person and pair. With all rates at once, too few fit in memory.
        names = list(rates)
        for start in range(0, len(names), _RATES_AT_ONCE):
            some = {name: rates[name] for name in names[start : start + _RATES_AT_ONCE]}
            sums = sums.merge(_over_people(rows, met, lists, some), "left", on=list(_PAIR))
    found = {}
    for line in sums.astype(float).fillna(0).to_dict("records"):
        for name, rate in rates.items():
            own = _starting(line, f"of_{rate.cases}_") | _starting(line, f"{name}_")
            if own["w"] > 0:
                found[int(line["first"]), int(line["second"]), name] = _match(own)
    return found


def _added(parts: list[pd.DataFrame]) -> pd.DataFrame:
    lines = pd.concat(parts).astype(float).copy()  # in one block, of which pandas does not warn
    by_pair = lines.groupby(list(_PAIR))
    sums = by_pair.sum()
    fewest = [name for name in sums.columns if name.endswith("_fewest")]
    sums[fewest] = by_pair[fewest].min()
    return sums.reset_index()


def _starting(line: Mapping[Any, float], start: str) -> dict[str, float]:
    return {key.removeprefix(start): line[key] for key in line if key.startswith(start)}


def _cases(rates: Mapping[str, RowRate]) -> list[str]:
    """Many rates have the same cases, whose sums are then made once."""
    return list(dict.fromkeys(rate.cases for rate in rates.values()))


def _meetings(
    rows: Frame, lists: list[str], rates: Mapping[str, RowRate], all_pairs_of: int
) -> Frame:
    """A line for each group in each list, beside each other group that it is set against there.

    Only weighted cases have their `squares` and `rows` beside their sum.
    """
    schema = rows.collect_schema()
    count = nw.col("count") if "count" in schema else 1
    mass = nw.col("weight") * count if "weight" in schema else count
    columns = {f"{name}_sum": nw.col(name) * mass for rate in rates.values() for name in rate}
    if "weight" in schema:
        for name in _cases(rates):
            columns[f"{name}_squares"] = nw.col(name) * mass * nw.col("weight")
            columns[f"{name}_rows"] = nw.col(name) * count
    each = rows.select(*lists, "member", **columns).with_columns(nw.col(*columns).cast(nw.Float64))
    each = each.group_by(*lists, "member").agg(nw.col(*columns).sum())
    others = each.rename({name: f"other_{name}" for name in ("member", *columns)})
    ours, theirs = nw.col("member"), nw.col("other_member")
    met = each.join(others, on=lists).filter(ours != theirs)
    met = met.with_columns(
        first=nw.max_horizontal(ours, theirs), second=nw.min_horizontal(ours, theirs)
    )
    is_among_first = (nw.col("second") != BLANK) & (nw.col("first") < all_pairs_of)
    met = met.filter((nw.col("second") == 0) | is_among_first)
    # Each side's cases count by the other side's share of the list.
    shares = {}
    for name in _cases(rates):
        own, other = _both(name)
        shares[f"{name}_factor"] = _over(other, own + other)
        shares[f"other_{name}_factor"] = _over(own, own + other)
    return met.with_columns(**shares)


def _over(top: nw.Expr, bottom: nw.Expr) -> nw.Expr:
    return nw.when(bottom > 0).then(top / bottom).otherwise(0.0)


def _both(name: str, part: str = "sum") -> tuple[nw.Expr, nw.Expr]:
    """Of the two groups that meet."""
    return nw.col(f"{name}_{part}"), nw.col(f"other_{name}_{part}")


def _over_lists(met: Frame, rates: Mapping[str, RowRate]) -> pd.DataFrame:
    schema = met.collect_schema()
    columns: dict[str, nw.Expr] = {}
    fewest = {}
    for name in _cases(rates):
        cases, factors = _both(name), _both(name, "factor")
        is_weighted = f"{name}_rows" in schema
        squares, rows = (_both(name, part) if is_weighted else cases for part in _WEIGHTED)
        w = cases[0] * factors[0]
        parts = {"w": w, "ww": w * w, "lists": (w > 0).cast(nw.Float64)}
        for side in (0, 1):
            parts[f"squares{side}"] = squares[side] * factors[side] * factors[side]
            parts[f"rows{side}"] = rows[side] * parts["lists"]
        columns |= {f"of_{name}_{part}": column for part, column in parts.items()}
        fewest[f"of_{name}_fewest"] = nw.when(w > 0).then(nw.min_horizontal(*rows))
    for name, rate in rates.items():
        events, factors = _both(rate.events), _both(rate.cases, "factor")
        x, y, w = events[0] * factors[0], events[1] * factors[1], columns[f"of_{rate.cases}_w"]
        parts = {"x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y, "xw": x * w, "yw": y * w}
        columns |= {f"{name}_{part}": column for part, column in parts.items()}
    once = met.filter(nw.col("member") == nw.col("first"))
    by_pair = once.select(*_PAIR, **columns, **fewest).group_by(*_PAIR)
    # pandas warns of any table with over 100 columns of sums, though this one has few rows.
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        return fetch(by_pair.agg(nw.col(*columns).sum(), nw.col(*fewest).min()))


def _over_people(
    rows: Frame, met: Frame, lists: list[str], rates: Mapping[str, RowRate]
) -> pd.DataFrame:
    """The products of different rows of one person. A row's part of the error is a - b * gap."""
    named = rows.filter(~nw.col("person").is_null()).join(met, on=[*lists, "member"])
    sign = nw.when(nw.col("member") == nw.col("first")).then(1.0).otherwise(-1.0)
    of_a_row: dict[str, nw.Expr] = {}
    of_a_person = {}
    for name, rate in rates.items():
        is_case, is_event = nw.col(rate.cases), nw.col(rate.events)
        factor = nw.col(f"{rate.cases}_factor")
        events, cases = (nw.sum_horizontal(*_both(own)) for own in (rate.events, rate.cases))
        weight = nw.col("weight") * factor if "weight" in rows.collect_schema() else factor
        parts = {
            "a": sign * weight * (is_event - is_case * _over(events, cases)),
            "b": weight * is_case * factor,
        }
        of_a_row |= {f"{name}_{part}": column for part, column in parts.items()}
        for product in _OF_A_PERSON:
            with_itself = f"{name}_own_{product}"
            of_a_row[with_itself] = parts[product[0]] * parts[product[1]]
            of_sums = nw.col(f"{name}_{product[0]}") * nw.col(f"{name}_{product[1]}")
            of_a_person[f"{name}_{product}"] = of_sums - nw.col(with_itself)
    people = named.select("person", *_PAIR, **of_a_row).group_by("person", *_PAIR)
    by_pair = people.agg(nw.col(*of_a_row).sum()).select(*_PAIR, **of_a_person).group_by(*_PAIR)
    return fetch(by_pair.agg(nw.col(*of_a_person).sum()))


def _match(sums: Mapping[str, float]) -> ListMatch:
    sides = []
    for side, events in enumerate("xy"):
        value = round(min(1.0, sums[events] / sums["w"]), DIGITS)
        rows = round(sums[f"rows{side}"])
        size = sums["w"] ** 2 / sums[f"squares{side}"]  # Kish's
        sides.append(Average(round(value * rows), rows, value, size))
    inflation = _inflation(sums, (sides[0], sides[1]))
    ours, theirs = (side.at_size(round(side.size / inflation, 6)) for side in sides)
    return ListMatch((ours, theirs), round(sums["lists"]), round(sums["fewest"]))


def _inflation(sums: Mapping[str, float], sides: Sides) -> float:
    """How many times larger the variance is than that of independent rows.

    It is clustered by list, and by person too (Cameron, Gelbach and Miller, 2011). Few lists tell
    little of it, so it is never taken to be smaller. It holds for the difference and both ratios.
    """
    rates = np.array([side.value for side in sides])
    shares = np.array([shrunk_share(side) for side in sides])
    independent = shares * (1 - shares) / [side.size for side in sides]

    products = np.array([[sums["xx"], sums["xy"]], [sums["xy"], sums["yy"]]])
    with_weights = np.outer(rates, [sums["xw"], sums["yw"]])
    products += np.outer(rates, rates) * sums["ww"] - with_weights - with_weights.T
    by_list = products / sums["w"] ** 2 * sums["lists"] / max(1, sums["lists"] - 1)
    ours, theirs = shares
    contrasts = np.array([(1, -1), (theirs, -ours), (1 - theirs, ours - 1)])
    inflation = max(own @ by_list @ own / (own**2 @ independent) for own in contrasts)

    gap = rates[0] - rates[1]
    aa, ab, bb = (sums.get(product, 0) for product in _OF_A_PERSON)
    by_person = max(0, aa - 2 * gap * ab + gap**2 * bb) / sums["w"] ** 2
    return float(max(1, inflation) + by_person / independent.sum())
