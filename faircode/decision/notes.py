"""What a reader of the gate's decision must know besides its reasons. A note never fails it."""

from collections.abc import Iterator, Sequence

import numpy as np

from faircode.counts import UNKNOWN
from faircode.decision.case import Case, Table
from faircode.decision.conflict import conflicting_aims
from faircode.decision.coverage import Coverage
from faircode.decision.equal_score import label_limit
from faircode.decision.result import NotJudged, statement
from faircode.decision.waivers import GroupWaiver
from faircode.findings import Statement
from faircode.inference.averages import DIGITS


def limits_of_the_pass(
    case: Case, coverages: Sequence[Coverage], *, needs_waivers: bool
) -> list[Statement]:
    """Why a pass is not a full one."""
    policy = case.policy
    accepted = [waiver for waiver in policy.waivers if waiver.ceiling] if needs_waivers else []
    found = []
    if accepted:
        found.append(statement("gap_waived", **_groups_named_by(accepted)))
    for coverage in coverages:
        attribute = coverage.attribute
        waived = [own for own in coverage.not_judged if own.waived]
        # A group whose gap is accepted has been named already.
        waived = [
            own
            for own in waived
            if not any(waiver.names_group(attribute, own.group) for waiver in accepted)
        ]
        too_small = [own for own in coverage.not_judged if not own.waived]
        for code, groups in (("waived", waived), ("not_judged", too_small)):
            if groups:
                found.append(_naming(code, groups))
    if needs_waivers and all(limit.code == "not_judged" for limit in found):
        # What was excused is no group, as with the rows of unknown group or a vanished one.
        found.append(statement("data_waived", **_groups_named_by(policy.waivers)))
    return found


def _groups_named_by(waivers: Sequence[GroupWaiver]) -> dict[str, list[str]]:
    named = dict.fromkeys((waiver.attribute, waiver.group) for waiver in waivers)
    return {
        "attribute_of_each": [attribute for attribute, _ in named],
        "groups": [group for _, group in named],
    }


def _naming(code: str, groups: Sequence[NotJudged]) -> Statement:
    """For some groups of one attribute, the largest first."""
    names = [own.group for own in sorted(groups, key=lambda own: -own.share)]
    share = round(sum(own.share for own in groups), DIGITS)
    return statement(code, attribute=groups[0].attribute, groups=names, share=share)


def policy_statements(case: Case) -> list[Statement]:
    """What the policy asks, for a reader who never sees the config."""
    policy = case.policy
    gated = [metric for metric in case.metrics if metric.applies_to(case.counts)]
    must_clear = [metric for metric in case.required_metrics if not metric.is_standardised]
    bands = {metric.name: list(policy.band(metric, case.rules)) for metric in must_clear}
    found = [statement(f"against_{policy.against}", attributes=list(case.attributes), bands=bands)]
    # A part whose whole must be cleared is held to the same limit already.
    others = [own for own in gated if own not in must_clear and own.whole not in must_clear]
    if others:
        bands = {metric.name: list(policy.band(metric, case.rules)) for metric in others}
        found.append(statement("not_flagged", bands=bands))
    if policy.gates_equal_score:
        found.append(statement("equal_score_is_gated", limit=label_limit(case)))
    if policy.max_not_judged:
        found.append(statement("may_leave_small_groups", share=policy.max_not_judged))
    else:
        found.append(statement("every_group"))
    if not_gated := _not_gated(case):
        found.append(statement("only_reported", metrics=not_gated))
    if policy.no_regression and (case.audit.changes or case.audit.vanished):
        found.append(statement("no_regression"))
    return found


def _not_gated(case: Case) -> list[str]:
    """The metrics that are reported and not gated, by themselves or as part of another."""
    return [
        metric.name
        for metric in case.available_metrics
        if metric.applies_to(case.counts)
        and metric not in case.metrics
        and not (metric.whole.is_compound and metric.whole in case.metrics)
    ]


def notes(case: Case, *, passed: bool) -> list[Statement]:
    found = [statement("waiver_expired", scope=waiver.scope) for waiver in case.expired]
    if not passed:
        found.extend(conflicting_aims(case))
    found.extend(_flagged_but_not_gated(case))
    found.extend(_rows_without_a_group(case))
    if case.policy.controlled:
        found.append(statement("judged_at_equal_controls", controls=case.audit.controls))
    if case.is_within_lists:
        found.append(statement("judged_within_lists", controls=case.audit.lists))
    if passed:
        found.extend(_not_shown_by_a_pass(case))
    if case.audit.is_of_earlier_method:
        found.append(statement("judged_again"))
    return found


def _flagged_but_not_gated(case: Case) -> Iterator[Statement]:
    """So that a pass never stands beside a flagged gap without saying why."""
    not_gated = _not_gated(case)
    for attribute in case.attributes:
        own = [found for found in case.audit.findings if found.attribute == attribute]
        metrics = [found.metric for found in own if found.confirmed and found.metric in not_gated]
        if metrics:
            names = list(dict.fromkeys(metrics))
            yield statement("flagged_not_gated", attribute=attribute, metrics=names)


def _rows_without_a_group(case: Case) -> Iterator[Statement]:
    rows = case.counts.overall.rows
    for name, attribute in case.attributes.items():
        if UNKNOWN in attribute.groups:
            unknown = attribute.groups[UNKNOWN].rows
            yield statement("unknown_group", attribute=name, unknown=unknown, rows=rows)


def _not_shown_by_a_pass(case: Case) -> Iterator[Statement]:
    if not case.counts.overall.labelled:
        yield statement("no_labels")
    left_out = [a.name for a in case.counts.single if a.name not in case.attributes]
    if case.policy.metrics:
        left_out += _not_gated(case)
    if left_out:
        yield statement("not_gated", names=left_out)
    for table in case.tables.values():
        if table.attribute.intersection_of:
            yield from _withheld_cells(table)
            yield from _pairs_not_cleared(case, table)


def _withheld_cells(table: Table) -> Iterator[Statement]:
    attribute = table.attribute
    if attribute.withheld and not attribute.of_class:
        small, cover = len(attribute.too_small), len(attribute.cover)
        yield statement("cells_withheld", attribute=attribute.name, small=small, cover=cover)


def _pairs_not_cleared(case: Case, table: Table) -> Iterator[Statement]:
    """A pass does not need the cells of an intersection to be cleared."""
    uncleared = {
        metric.name: ~pairs.cleared(metric)
        for metric, pairs in table.pairs.items()
        if metric.applies_to(case.counts)
    }
    metrics = [name for name, mask in uncleared.items() if mask.any()]
    if metrics:
        on_any_metric = np.logical_or.reduce(list(uncleared.values()))
        yield statement(
            "left_open",
            attribute=table.attribute.name,
            of_class=table.attribute.of_class,
            metrics=metrics,
            open=int(on_any_metric.sum()),
            pairs=len(on_any_metric),
        )
