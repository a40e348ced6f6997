"""The functions that users call."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from inspect import signature
from typing import Any

from narwhals.typing import IntoDataFrame, IntoFrame, IntoSeries
from numpy.typing import ArrayLike

from faircode.arguments import read_arguments, read_rules
from faircode.auditor import Auditor, evaluate
from faircode.counting.groups import find_group
from faircode.counting.margins import with_reference
from faircode.counting.row_counter import RowCounter
from faircode.counting.totals import refuse_named_totals
from faircode.counts import Counts
from faircode.decision.policy import Policy
from faircode.errors import InputError, suggestion
from faircode.group_counts import CELLS, Confusion
from faircode.monitor_result import MonitorResult
from faircode.monitoring.history import history
from faircode.names import check_named_columns
from faircode.privacy.periods import show_every_group
from faircode.result import AuditResult
from faircode.spec import (
    MAX_GROUPS,
    AuditSpec,
    Favourable,
    IntervalMethod,
    PeriodLength,
    Rules,
    TaskName,
)
from faircode.tasks import task_of
from faircode.values import spelling

Values = ArrayLike | str  # a column, or with `data` its name
Columns = Mapping[str, Values | Mapping[str, Any]] | Sequence[str] | IntoDataFrame | IntoSeries


def audit(
    y_true: Values | None,
    y_pred: Values | None,
    groups: Columns,
    *,
    data: IntoFrame | None = None,
    task: TaskName = "binary",
    controls: Columns | None = None,
    slices: Columns | None = None,
    reference: Mapping[str, object] | None = None,
    positive: object = None,
    negative: object = None,
    bins: Mapping[str, Sequence[float]] | None = None,
    merge: Mapping[str, Mapping[Any, object]] | None = None,
    unknown: Mapping[str, object] | None = None,
    separator: Mapping[str, str] | None = None,
    codes: Sequence[str] = (),
    score: Values | None = None,
    threshold: float | None = None,
    top: int | None = None,
    top_share: float | None = None,
    within: Values | Sequence[str] | None = None,
    ascending: bool = False,
    outcomes: Columns | None = None,
    weight: Values | None = None,
    person: Values | None = None,
    count: Values | None = None,
    favourable: Favourable | Sequence[object] | None = None,
    order: Sequence[object] | None = None,
    meaning: str | None = None,
    decisions: tuple[str, str] | None = None,
    names: Mapping[str, Any] | None = None,
    unit: str | None = None,
    confidence: float = Rules.confidence,
    tolerance: float | None = None,
    deviations: float | None = None,
    min_ratio: float = Rules.min_ratio,
    max_error_ratio: float = Rules.max_error_ratio,
    small_accuracy_gap: float = Rules.small_accuracy_gap,
    min_denominator: int = Rules.min_denominator,
    intersections: int = Rules.intersections,
    intervals: IntervalMethod = Rules.intervals,
    resamples: int = Rules.resamples,
    seed: int = Rules.seed,
) -> AuditResult:
    """Audit decisions against labels, for each attribute in `groups` and their intersections.

    Parameters
    ----------
    y_true, y_pred
        Labels and decisions, as lists, NumPy arrays, or pandas or Polars series. `y_true` may
        have blanks or be None. `y_pred` may be None where `score` and `threshold` decide.
    groups
        Each attribute's column by its name, a data frame of them, or one named series. An
        attribute that was never recorded is a mapping of each group's column of probabilities.
        One with a 0/1 column for each group is `{"columns": ...}`, which holds those columns.
    data
        A pandas, Polars or Spark frame or a DuckDB relation, on whose engine the rows are
        counted. Every column is then given by its name.
    task
        Two classes, several, or amounts such as prices.
    controls, slices
        Given like `groups`: legitimate factors to hold equal, and columns in which to search for
        the worst error rates. Many different numbers are cut at quantiles.
    reference, bins, merge, unknown
        By name: the group to compare against (the largest), rising edges that cut numbers,
        `{name: [values]}` to join, and values that mean blank.
    separator
        By name: the sign between the groups of a person who has several, as in "Black; White".
    codes
        The controls and slices whose numbers name categories.
    positive, negative
        The label's value or values for yes and no. Not needed for 0/1 and true/false.
    score, threshold
        Scores for AUC, calibration and other cutoffs; a score at the threshold is positive.
    top, top_share, within, ascending
        In the place of `threshold`: select so many of the highest scores, or such a share, of all
        rows or within each list. With `ascending`, as for ranks, the lowest are the best.
    outcomes
        Given like `groups`: further outcomes to compare at equal score, as the label is.
    weight, person, count
        Survey weights; who each row is about; how many people each row stands for.
    favourable, meaning
        Which decision is good for the person, and what a positive label says of them. Without
        `favourable` the words are neutral, and the impact ratio is that of positive decisions.
        With several classes it lists the good ones; for amounts it is "higher" or "lower".
    order
        All classes, best first, instead of `favourable`. Each cut is then audited too.
    decisions
        Your words for a positive and a negative decision, such as ("approved", "declined").
    names, unit
        What sentences and charts call a column and its groups, such as
        `{"SEX": {"name": "sex", "groups": {2: "Women"}}}`, and the unit of a regression's amounts.
    confidence, tolerance, min_ratio
        The intervals' level, the largest tolerated gap (0.10), and the lowest impact ratio.
    deviations
        For amounts, the tolerance in standard deviations (0.2), unless `tolerance` is in units.
    max_error_ratio
        How many times as often one group may bear an error, or the adverse decision.
    small_accuracy_gap, min_denominator
        The largest gap that counts as similar, and the fewest cases on which one is cleared.
    intersections
        Cross up to this many attributes.
    intervals, resamples, seed
        Score intervals, or a seeded percentile bootstrap.

    Returns
    -------
    AuditResult
        `outcome`; the data frames `by_group`, `rates`, `gaps`, `overall` and `widest`; `findings`;
        `plot()`; `scores` where they were given; and the `counts` that all come from. Why there
        is a gap: `at_equal_score`, `within_lists`, `shortlist`, `controlled`,
        `strata`, `slices`, `relabellings`, `bounds` and `cutoffs`.

    Raises
    ------
    InputError
        For input that cannot be audited, with the cause and the way out.

    References
    ----------
    Hardt, Price and Srebro (2016) for equalized odds; Newcombe (1998) and Donner and Zou (2012)
    for the intervals.

    Examples
    --------
    >>> audit([1, 0, 1, 0], [1, 0, 0, 0], {"sex": ["f", "f", "m", "m"]}).outcome
    'inconclusive'
    """
    rows, spec = read_arguments(locals())
    check_named_columns(spec.names, [*spec.sorting_columns, *spec.plain_columns.values()])
    return Auditor(rows, spec).result


def monitor(
    y_true: Values | None,
    y_pred: Values | None,
    groups: Columns,
    period: Values,
    *,
    by: PeriodLength | None = None,
    day_first: bool | None = None,
    labels_take: str | None = None,
    as_of: str | None = None,
    format: str | None = None,
    gate: Mapping[str, Any] | None = None,
    **options: Any,
) -> MonitorResult:
    """Follow each gap period by period, with alarms that allow for looking every time.

    Parameters
    ----------
    y_true, y_pred, groups, options
        As for `audit`. Options that monitoring has no use for are refused: `controls`, `slices`,
        `codes`, `outcomes` and `intersections`, a shortlist, and a `score` beside `y_pred`.
    period, by
        Each decision's date, and the period's length: day, week, month, quarter or year.
    day_first
        For dates such as 03/04/2026, where no day above 12 shows the order.
    format
        How the dates are written, where they do not show it.
    labels_take, as_of
        How long labels take, such as "90 days", and the date up to which they are known (the
        last decision's). Until then a period's labels are not used.
    gate
        The policy, as the arguments of `AuditResult.gate`: `attributes`, `metrics`, `tolerances`,
        `against` and `waive`. The others are about a release, and are refused.

    Returns
    -------
    MonitorResult
        `alarm`; the data frames `periods`, `alarms` and `status`; `findings`; and `plot()`.
        `alarm` is true where a gap is beyond its tolerance, the model no longer works, or the
        data no longer allow it to be watched.
    """
    dating = {
        "period": period,
        "by": by,
        "day_first": day_first,
        "labels_take": labels_take,
        "as_of": as_of,
        "format": format,
    }
    known = signature(audit).parameters.keys() - {"controls", "slices", "codes", "outcomes"}
    refuse_unknown_arguments("monitor", options, known)
    if period is None:
        raise InputError("period is None. Give each decision's date.")
    call = signature(audit).bind(y_true, y_pred, groups, **options)
    call.apply_defaults()
    rows, spec = read_arguments(call.arguments | dating)
    _refuse_unused_in_monitoring(spec, options)
    policy = _monitoring_policy({} if gate is None else gate, spec)
    counter = RowCounter(rows, spec, task_of(spec).rows)
    result = MonitorResult(history(counter, show_every_group), spec, policy)
    for waiver in policy.on(result.today).waivers:
        if not waiver.in_monitoring(result.counts.groups):
            raise InputError(
                f"gate.waive for {waiver.scope} cannot apply: it names the reference, a class, or "
                "a group without rows."
            )
    return result


def _monitoring_policy(gate: Mapping[str, Any], spec: AuditSpec) -> Policy:
    if not isinstance(gate, Mapping):
        raise InputError('`gate` is a dict, such as {"against": "reference"}.')
    refuse_unknown_arguments("gate", gate, signature(AuditResult.gate).parameters.keys() - {"self"})
    for name in ("max_not_judged", "controlled"):
        if name in gate:
            raise InputError(f"gate.{name} is for a release audit. In monitor(), leave it out.")
    policy = Policy.from_arguments(**gate)
    policy.refuse_other_metrics(spec.task)
    policy.refuse_unused()
    return policy


def refuse_unknown_arguments(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = suggestion(name, sorted(known))
            raise TypeError(f"{function}() has no argument {name!r}. {hint}")


def _refuse_unused_in_monitoring(spec: AuditSpec, options: Mapping[str, Any]) -> None:
    check_named_columns(spec.names, spec.sorting_columns)
    if options.get("intersections", 1) > 1:
        raise InputError(
            "monitor() does not cross attributes. Leave out `intersections`; to follow a crossing, "
            "give it as a column in groups."
        )
    if spec.score and spec.decision:
        raise InputError("monitor() follows decisions, so beside y_pred it takes no `score`.")
    if "seed" in options and spec.intervals != "bootstrap":
        raise InputError('In monitor(), `seed` needs intervals="bootstrap". Leave it out.')
    for name in ("labels_take", "as_of"):
        if getattr(spec.period, name) and not spec.label:
            raise InputError(f"`{name}` says when labels are known, and y_true is None.")
    if spec.period and spec.period.as_of and not spec.period.labels_take:
        raise InputError("`as_of` tells which labels are due, so it needs `labels_take`.")


def audit_counts(
    counts: Mapping[Any, Confusion],
    *,
    reference: Any = None,
    attribute: str = "group",
    **rules: Any,
) -> AuditResult:
    """Audit one attribute from each group's confusion counts, by the rules that `audit` takes."""
    known = {rule.name for rule in fields(Rules)} & signature(audit).parameters.keys()
    refuse_unknown_arguments("audit_counts", rules, known - {"task", "order", "deviations", "unit"})
    groups = {spelling(name): confusion for name, confusion in counts.items()}
    if len(groups) < len(counts) or "" in groups:
        raise InputError("Each group needs a name of its own.")
    if len(groups) > MAX_GROUPS:
        raise InputError(f"There are {len(groups):,} groups; the limit is {MAX_GROUPS:,}.")
    refuse_named_totals(attribute, {name: confusion.rows for name, confusion in groups.items()})
    sums: dict[str, Any] = {cell: sum(getattr(c, cell) for c in groups.values()) for cell in CELLS}
    if not any(sums.values()):
        raise InputError("There are no rows to audit.")
    margin = with_reference(attribute, groups, reference)
    given = Rules(**read_rules(rules))
    task_of(given).check_new_rules(given)
    return evaluate(Counts(Confusion(**sums), (margin,)), given)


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
        "accuracy_equality_gap": values["accuracy_equality_diff"],
        "true_positive_rate_gap": values["equal_opportunity_diff"],
        "false_positive_rate_gap": values["false_positive_rate_diff"],
        "equalized_odds_gap": values["equalized_odds_diff"],
    }
