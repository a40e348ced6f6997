"""The functions that users call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from faircode.analysis.results import analyse
from faircode.analysis.scores import ScoreAnalysis
from faircode.counting.arrays import aligned, as_keys, as_numbers, check_columns, named_groups
from faircode.counting.groups import find_group
from faircode.counting.tally import tally, with_reference
from faircode.counting.totals import refuse_named_totals
from faircode.counts import CELLS, AttributeCounts, Confusion, Counts
from faircode.errors import InputError, suggestion
from faircode.measures.metrics import (
    ACCURACY_EQUALITY,
    EQUAL_OPPORTUNITY,
    EQUALIZED_ODDS,
    FALSE_POSITIVE_GAP,
)
from faircode.result import AuditResult
from faircode.settings import Settings
from faircode.spec import MAX_GROUPS, Attribute, Binary, Plan
from faircode.values import spelling


def evaluate(counts: Counts, settings: Settings) -> AuditResult:
    """Measure and judge counts, such as those stored in an audit's record."""
    return AuditResult(counts, settings, *analyse(counts, settings))


def audit_table(data: Any, plan: Plan, settings: Settings) -> AuditResult:
    """Audit a pandas, Polars or Spark frame or a DuckDB relation, on its own engine."""
    if not plan.decision and not (plan.score and plan.threshold is not None):
        raise InputError("Give the decisions, or a score and a threshold.")
    counted = tally(data, plan)
    result = evaluate(counted.counts, settings)
    if not plan.score:
        return result
    return replace(result, scores=ScoreAnalysis(counted, settings, plan.threshold).run())


def audit(y_true: Any, y_pred: Any, groups: Any, **options: Any) -> AuditResult:
    """Audit decisions against labels, for each attribute in `groups` and their intersections.

    Columns are lists, NumPy arrays, or pandas or Polars series; or, with `data`, names of its
    columns. `y_true` may have blanks or be None. `y_pred` may be None where `score` and
    `threshold` decide. `reference`, `bins`, `merge` and `unknown` are keyed by attribute.
    `plan_arrays` lists the options; further ones are the fields of `Settings`.
    """
    return audit_table(*plan_arrays(y_true, y_pred, groups, **options))


def plan_arrays(
    y_true: Any,
    y_pred: Any,
    groups: Any,
    *,
    data: Any = None,
    reference: Mapping[str, Any] | None = None,
    positive: Any = None,
    negative: Any = None,
    bins: Mapping[str, Sequence[float]] | None = None,
    merge: Mapping[str, Mapping[Any, Any]] | None = None,
    unknown: Mapping[str, Any] | None = None,
    score: Any = None,
    threshold: float | None = None,
    weight: Any = None,
    person: Any = None,
    count: Any = None,
    intersections: int = 2,
    **settings: Any,
) -> tuple[Any, Plan, Settings]:
    """The table, plan and settings that the arguments of `audit` stand for."""
    groups = named_groups(groups, by_column_name=data is not None)
    options = _by_attribute(groups, reference=reference, bins=bins, merge=merge, unknown=unknown)
    numeric = {"score": score, "weight": weight, "count": count}
    given = {"y_true": y_true, "y_pred": y_pred, "person": person} | numeric
    columns = {role: values for role, values in given.items() if values is not None}
    columns |= {f"groups.{name}": values for name, values in groups.items()}
    if data is not None:
        check_columns(data, columns)
    if isinstance(data, pd.DataFrame):
        columns, data = {role: data[name] for role, name in columns.items()}, None
    if data is None:
        series = aligned(columns)
        table = {
            role: as_numbers(values, role) if role in numeric else as_keys(values, role)
            for role, values in series.items()
        }
        for name, option in options.items():
            values = series[role := f"groups.{name}"]
            if option["bins"] is not None:
                table[role] = as_numbers(values, role, option["unknown"])
            elif isinstance(values.dtype, pd.CategoricalDtype):
                levels = [spelling(level) for level in values.cat.categories]
                option |= {"levels": levels, "ordered": bool(values.cat.ordered)}
        data, columns = pd.DataFrame(table), {role: role for role in table}

    coding = {"positive": positive, "negative": negative}
    label = None if y_true is None else Binary(columns["y_true"], "y_true", **coding)
    decision = Binary(columns.get("y_pred", ""), "y_pred", **({} if label else coding))
    plan = Plan(
        attributes=tuple(Attribute(columns[f"groups.{n}"], n, **options[n]) for n in groups),
        label=label,
        decision=None if y_pred is None else decision,
        threshold=threshold,
        intersections=intersections,
        score=columns.get("score"),
        weight=columns.get("weight"),
        person=columns.get("person"),
        count=columns.get("count"),
    )
    return data, plan, Settings(**settings)


def _by_attribute(groups: Mapping[str, Any], **options: Any) -> dict[str, dict[str, Any]]:
    for option, values in options.items():
        if values is not None and not isinstance(values, Mapping):
            raise InputError(f'{option} is keyed by attribute, as in {option}={{"race": ...}}.')
        for name in values or {}:
            if name not in groups:
                hint = suggestion(str(name), list(groups))
                raise InputError(f"{option} names {name!r}, which is not in groups. {hint}")
    return {n: {option: (v or {}).get(n) for option, v in options.items()} for n in groups}


def audit_counts(
    counts: Mapping[Any, Confusion],
    *,
    reference: Any = None,
    attribute: str = "group",
    **settings: Any,
) -> AuditResult:
    """Audit one attribute from each group's confusion counts."""
    groups = {spelling(name): confusion for name, confusion in counts.items()}
    if len(groups) < len(counts) or "" in groups:
        raise InputError("Each group needs a name of its own.")
    if len(groups) > MAX_GROUPS:
        raise InputError(f"There are {len(groups):,} groups; the limit is {MAX_GROUPS:,}.")
    refuse_named_totals(attribute, {name: confusion.rows for name, confusion in groups.items()})
    sums: dict[str, Any] = {cell: sum(getattr(c, cell) for c in groups.values()) for cell in CELLS}
    if not any(sums.values()):
        raise InputError("There are no rows to audit.")
    chosen = None if reference is None else find_group(reference, list(groups), attribute)
    table = with_reference(AttributeCounts(attribute, chosen, groups))
    return evaluate(Counts(Confusion(**sums), (table,)), Settings(**settings))


def accuracy_equality_and_equalized_odds(
    y_true: Any,
    y_pred: Any,
    group: Any,
    disadvantaged: Any,
    advantaged: Any,
    *,
    positive: Any = None,
) -> dict[str, float | None]:
    """Four gaps as disadvantaged minus advantaged; None where a denominator is empty."""
    result = audit(
        y_true, y_pred, {"group": group}, reference={"group": advantaged}, positive=positive
    )
    [attribute] = result.counts.attributes
    name = find_group(disadvantaged, list(attribute.compared), "group")
    if name == attribute.reference:
        raise InputError(f"disadvantaged and advantaged are both {name!r}. Name two groups.")
    values = {gap.metric: gap.value for gap in result.results.gaps if gap.group == name}
    return {
        "accuracy_equality_gap": values[ACCURACY_EQUALITY.name],
        "true_positive_rate_gap": values[EQUAL_OPPORTUNITY.name],
        "false_positive_rate_gap": values[FALSE_POSITIVE_GAP.name],
        "equalized_odds_gap": values[EQUALIZED_ODDS.name],
    }
