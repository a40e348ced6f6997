"""The gate: may this model be released?

Each rule looks for reasons against it, and the model passes if no rule finds one. A rule finds
either a failure that the data show, or that the data are too few to rule one out. So a gap is not
innocent until flagged: it must be *cleared*, which means that its interval is within its limit.
"""

from collections import defaultdict
from collections.abc import Iterator

from faircode.decision import rules as rule
from faircode.decision.case import Case, Evidence
from faircode.decision.notes import notes
from faircode.decision.policy import Policy
from faircode.decision.result import GateDecision, Reason
from faircode.errors import leading
from faircode.spec import Rules
from faircode.tasks import task_of

_SHOWN_OF_EACH_KIND = 12


def decide(audit: Evidence, policy: Policy, rules: Rules | None = None) -> GateDecision:
    """Apply a policy to an audit. `rules` replace those that the audit was made with."""
    policy.refuse_other_metrics(audit.spec.task)
    if rules:
        task_of(rules).check_new_rules(rules, beside=audit.spec)
    case = Case(audit, policy, rules or audit.spec)

    by_kind: dict[str, list[Reason]] = defaultdict(list)
    for reason in _reasons_against(case):
        by_kind[reason.kind].append(reason)
    shown = [reason for own in by_kind.values() for reason in leading(own, _SHOWN_OF_EACH_KIND)]
    return GateDecision(
        tally={kind: len(own) for kind, own in by_kind.items()},
        reasons=[reason.describe() for reason in shown],
        notes=notes(case, passed=not by_kind),
        rules=case.rules,
    )


def _reasons_against(case: Case) -> Iterator[Reason]:
    """Every rule of the gate, in the order in which their reasons are told."""
    # The model must work, and the audit must be sound.
    yield from rule.model_is_weak(case)
    yield from rule.audit_is_unsound(case)

    # No gap may be shown to be too large, in an attribute or in an intersection.
    for table in case.tables.values():
        yield from rule.accuracy_masks_errors(case, table)
        yield from rule.gap_is_flagged(case, table)
        yield from rule.gap_is_past_ceiling(case, table)
        yield from rule.withheld_gap_is_real(case, table)

    # Every group must be shown to be treated alike. The cells of an intersection need not be.
    for attribute in case.attributes.values():
        for table in case.tables_of(attribute):
            yield from rule.gap_is_not_cleared(case, table)
            yield from rule.unknown_rows_differ(case, table)
            yield from rule.missing_labels_could_hide_gap(case, table)
        yield from rule.group_is_too_small(case, attribute)
        yield from rule.group_has_no_rows(case, attribute)
        yield from rule.group_is_mostly_unknown(case, attribute)
    yield from rule.intersection_was_skipped(case)

    if case.policy.controlled:
        yield from rule.average_hides_stratum(case)

    # Nothing may be worse than in the baseline, if there is one.
    if case.policy.no_regression:
        yield from rule.group_has_vanished(case)
        yield from rule.gap_has_grown(case)
