"""The gate: may this model be released?

Each rule looks for reasons against it. A reason either shows a harm, and the model *fails*, or
shows that a harm cannot be ruled out, and the gate is *undecided*. So a gap is not innocent until
flagged: it must be *cleared*, which means that the data show it to be within its limit.

Without any reason the model *passes*. It *passes with limits* if that took a waiver, or if a few
small groups could not be judged; `coverage` says which those may be.

`Evidence` is all that the gate is told of an audit, and a `Case` is that evidence under a policy.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from faircode.decision import rules as rule
from faircode.decision.case import Case, Evidence
from faircode.decision.coverage import Coverage, coverage_of, left_in_doubt
from faircode.decision.equal_score import outcome_differs
from faircode.decision.next_steps import next_steps
from faircode.decision.notes import limits_of_the_pass, notes, policy_statements
from faircode.decision.policy import Policy
from faircode.decision.result import FAILURES, Decision, GateDecision, Reason
from faircode.decision.rows_needed import RowsNeeded, rows_needed
from faircode.errors import leading
from faircode.spec import Rules
from faircode.tasks import task_of

_SHOWN_OF_EACH_KIND = 12


def decide(
    audit: Evidence, policy: Policy, limits: Rules | None = None, *, with_rows_needed: bool = True
) -> GateDecision:
    """Apply a policy to an audit. `limits` replace the tolerances and levels it was made with.

    Finding the rows needed takes a simulation, which a caller that decides often can do without.
    """
    policy.refuse_other_metrics(audit.rules.task)
    if limits:
        task_of(limits).check_new_rules(limits, beside=audit.rules)
    case = Case(audit, policy, limits or audit.rules)
    coverages, reasons = examine(case)

    needs_waivers = False
    if case.policy.waivers and not reasons:
        unwaived = Case(audit, replace(policy, waivers=()), limits or audit.rules)
        unwaived_coverages, unwaived_reasons = examine(unwaived)
        needs_waivers = bool(unwaived_reasons)
        if not needs_waivers:
            coverages = unwaived_coverages

    not_judged = [group for coverage in coverages for group in left_in_doubt(case, coverage)]
    decision = _decision(reasons, has_limits=needs_waivers or bool(not_judged))
    tally = {kind: len(own) for kind, own in reasons.items()}
    needed = RowsNeeded()
    if decision == "undecided" and with_rows_needed:
        needed = rows_needed(case, tally)
    shown = [reason for own in reasons.values() for reason in leading(own, _SHOWN_OF_EACH_KIND)]
    return GateDecision(
        decision=decision,
        tally=tally,
        reasons=[reason.describe() for reason in shown],
        not_judged=not_judged,
        limits=[] if reasons else limits_of_the_pass(case, coverages, needs_waivers=needs_waivers),
        notes=notes(case, passed=not reasons),
        next_steps=next_steps(case, tally, needed),
        rows_needed=needed.to_pass,
        rows_to_judge_all=needed.to_judge_all,
        rules=case.rules,
        policy=policy_statements(case),
    )


def _decision(reasons: dict[str, list[Reason]], *, has_limits: bool) -> Decision:
    if any(kind in FAILURES for kind in reasons):
        return "fail"
    if reasons:
        return "undecided"
    return "pass_with_limits" if has_limits else "pass"


def examine(case: Case) -> tuple[list[Coverage], dict[str, list[Reason]]]:
    """Which groups can be judged, and the reasons against a pass by kind, failures first."""
    coverages = [coverage_of(case, attribute) for attribute in case.attributes.values()]
    found = sorted(_reasons_against(case, coverages), key=lambda own: own.kind not in FAILURES)
    by_kind: dict[str, list[Reason]] = defaultdict(list)
    for reason in found:
        by_kind[reason.kind].append(reason)
    return coverages, by_kind


def _reasons_against(case: Case, coverages: list[Coverage]) -> Iterator[Reason]:
    """Every rule of the gate, in the order in which their reasons are told."""
    # The model must work, and the audit must be sound.
    yield from rule.model_is_weak(case, coverages)
    yield from rule.audit_is_unsound(case)

    # No gap may be shown to be too large, in an attribute or in an intersection.
    for table in case.tables.values():
        yield from rule.accuracy_masks_errors(case, table)
        yield from rule.gap_is_flagged(case, table)
        yield from rule.gap_is_past_ceiling(case, table)
        yield from rule.withheld_gap_is_real(case, table)

    # The groups must be shown to be treated alike, but for a few small ones that show no sign of
    # harm. The cells of an intersection need not be.
    for coverage in coverages:
        tables = case.tables_of(coverage.attribute)
        if coverage.is_enough:
            yield from rule.small_group_differs(case, coverage)
            yield from rule.small_group_lacks_labels(case, coverage)
            for table in tables:
                yield from rule.pair_was_not_compared(case, table)
        else:
            for table in tables:
                yield from rule.gap_is_not_cleared(case, table)
            yield from rule.group_is_too_small(case, coverage.attribute)
            yield from rule.group_has_no_rows(case, coverage.attribute)
        for table in tables:
            yield from rule.unknown_rows_differ(case, table)
            yield from rule.missing_labels_could_hide_gap(case, table)
        yield from outcome_differs(case, coverage.attribute, must_clear=not coverage.is_enough)
        yield from rule.group_is_mostly_unknown(case, coverage.attribute)
    yield from rule.too_much_is_withheld(case)
    yield from rule.intersection_was_skipped(case)

    if case.policy.controlled:
        yield from rule.average_hides_stratum(case)

    # Nothing may be worse than in the baseline, if there is one.
    if case.policy.no_regression:
        yield from rule.group_has_vanished(case)
        yield from rule.gap_has_grown(case)
