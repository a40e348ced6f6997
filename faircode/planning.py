"""How many rows an audit will need, before there is any data.

The expected figures are turned into the counts of a vast audit in which all groups are alike. The
gate then answers as it does for a real one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from faircode.analyses.stored import Explanation
from faircode.api import refuse_unknown_arguments
from faircode.arguments import read_rules
from faircode.counting.margins import with_reference
from faircode.counts import UNKNOWN, Counts
from faircode.decision.case import Case, Evidence
from faircode.decision.policy import Against, Policy
from faircode.decision.rows_needed import RowsNeeded, rows_for_a_fair_model
from faircode.decision.rules import group_is_mostly_unknown
from faircode.errors import InputError, suggestion
from faircode.present.sentences import worded
from faircode.spec import MAX_GROUPS, Rules, TaskName
from faircode.tasks import task_of
from faircode.values import shares_by_name

_VAST = 10**12  # rows, so that rounding them changes no share
_RULES = (
    "favourable",
    "order",
    "confidence",
    "tolerance",
    "deviations",
    "min_ratio",
    "max_error_ratio",
    "min_denominator",
)


def rows_needed(
    groups: Mapping[str, Mapping[Any, float]],
    *,
    task: TaskName = "binary",
    reference: Mapping[str, object] | None = None,
    attributes: Sequence[str] = (),
    metrics: Sequence[str] = (),
    tolerances: Mapping[str, float] | None = None,
    against: Against = Policy.against,
    max_not_judged: float = Policy.max_not_judged,
    waive: Sequence[Mapping[str, Any]] | Mapping[str, Any] = (),
    **figures_and_rules: Any,
) -> RowsNeeded:
    """The rows in all that give a fair model a 90% chance to pass, and to have every group judged.

    Parameters
    ----------
    groups
        Each attribute's groups with their shares or numbers of people, as in
        `{"sex": {"f": 0.4, "m": 0.6}}`. The group None stands for the rows without one.
    base_rate, true_positive_rate, false_positive_rate
        For yes-or-no decisions: the rates that are expected over all rows.
    confusion
        For several classes: `{true class: {given class: rows or share}}`.
    selection_rate
        In place of those, for an audit without labels. For several classes, `{class: share}`.
    label_deviation, correlation, prediction_deviation, mean_label
        For a regression: the labels' standard deviation, and their correlation with the
        predictions. Those vary as a calibrated model's do, unless their deviation is given; without
        labels, give it alone. Give the labels' mean if they cannot be negative, as their ratio to
        the predictions is then gated too.
    task, reference, favourable, order, confidence, min_denominator
        As for `audit`.
    tolerance, deviations, min_ratio, max_error_ratio
        The limits, as for `audit`.
    attributes, metrics, tolerances, against, max_not_judged, waive
        The policy, as for `AuditResult.gate`.

    Returns
    -------
    RowsNeeded
        `to_pass`, with limits or without, and `to_judge_all`. Each is None where 100 million rows
        would not do. Each row is taken to be another person, and to have no weight.

    Examples
    --------
    >>> needed = rows_needed({"sex": {"f": 0.5, "m": 0.5}}, selection_rate=0.5)
    >>> 500 < needed.to_pass < 1_500
    True
    """
    expected = task_of(Rules(task=task)).expected_figures
    refuse_unknown_arguments("rows_needed", figures_and_rules, [*expected, *_RULES])
    given = {name: value for name, value in figures_and_rules.items() if value is not None}
    figures = {name: given.pop(name) for name in expected if name in given}
    rules = Rules(**read_rules(given | {"task": task}))
    task_of(rules).check_new_rules(rules)
    policy = Policy.from_arguments(
        attributes=attributes,
        metrics=metrics,
        tolerances=tolerances,
        against=against,
        max_not_judged=max_not_judged,
        waive=waive,
    )
    policy.refuse_unused()
    policy.refuse_other_metrics(task)

    counts = _expected_counts(_shares(groups), reference or {}, figures, rules)
    evidence = Evidence(
        rules=rules,
        counts=counts,
        findings=(),
        explanation=Explanation(),
        metrics=[metric.name for metric in task_of(rules).metrics],
    )
    case = Case(evidence, policy, rules)
    _refuse_what_never_passes(case)
    return rows_for_a_fair_model(case)


def _shares(groups: Any) -> dict[str, dict[str, float]]:
    """Each attribute's shares, which add up to 1."""
    if not (isinstance(groups, Mapping) and groups):
        raise InputError('groups must give shares by attribute, as in {"sex": {"f": 1, "m": 1}}.')
    found = {}
    for attribute, given in groups.items():
        shares = shares_by_name(given, f"groups.{attribute}")
        if "" in shares:
            shares[UNKNOWN] = shares.pop("")
        known = sum(share > 0 for name, share in shares.items() if name != UNKNOWN)
        if not 2 <= known <= MAX_GROUPS:
            raise InputError(f"groups.{attribute} needs 2 to {MAX_GROUPS:,} groups with people.")
        total = sum(shares.values())
        found[str(attribute)] = {name: share / total for name, share in shares.items()}
    return found


def _expected_counts(
    shares: Mapping[str, Mapping[str, float]],
    references: Any,
    figures: Mapping[str, Any],
    rules: Rules,
) -> Counts:
    if not isinstance(references, Mapping):
        raise InputError('reference is keyed by attribute, as in reference={"race": ...}.')
    for name in references:
        if name not in shares:
            hint = suggestion(str(name), list(shares))
            raise InputError(f"reference names {name!r}, which is not in groups. {hint}")

    task = task_of(rules)
    everyone = task.expected_counts(figures, rules, _VAST)
    attributes, by_class = [], []
    for attribute, of_groups in shares.items():
        groups = {
            name: task.expected_counts(figures, rules, round(share * _VAST))
            for name, share in of_groups.items()
        }
        overall = {name: counts.overall for name, counts in groups.items()}
        table = with_reference(attribute, overall, references.get(attribute))
        attributes.append(table)
        for of_class in everyone.class_totals:
            in_class = {name: counts.total(of_class) for name, counts in groups.items()}
            by_class.append(replace(table, groups=in_class, of_class=of_class))
    return replace(everyone, attributes=tuple(attributes), by_class=tuple(by_class))


def _refuse_what_never_passes(case: Case) -> None:
    faults = list(case.task.faults(case.counts, case.rules, None))
    if faults:
        message = worded(faults, case.rules)[0].message
        raise InputError(f"A model with these figures fails on any number of rows. {message}")
    for metric in case.required_metrics:
        if not metric.applies_to(case.counts):
            raise InputError(f"metrics names {metric.name}, which these figures do not give.")
    for attribute in case.attributes.values():
        if any(group_is_mostly_unknown(case, attribute)):
            raise InputError(
                f"groups.{attribute.name} is unknown for most rows, which no number of rows "
                "makes up for. To plan regardless, waive the group unknown."
            )
