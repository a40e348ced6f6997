"""What a team can do after a failure or an undecided result. Each kind of reason has one step."""

from collections.abc import Mapping

from faircode.decision.case import Case
from faircode.decision.result import FAILURES, statement
from faircode.decision.rows_needed import RowsNeeded
from faircode.findings import WEAK_MODEL, Statement

_STEP_FOR = {
    **dict.fromkeys(WEAK_MODEL, "mend_the_model"),
    "masked_error_gap": "reduce_the_gap",
    "flagged": "reduce_the_gap",
    "in_stratum": "reduce_the_gap",
    "past_ceiling": "reduce_the_gap",
    "unequal_at_equal_score": "mend_the_scores",
    "open_at_equal_score": "audit_more_rows",
    "worse": "keep_the_baseline",
    "signs_of_harm": "look_at_small_groups",
    "inconclusive": "audit_more_rows",
    "too_small": "audit_more_rows",
    "no_rows": "find_the_missing_groups",
    "vanished": "find_the_missing_groups",
    "not_compared": "find_the_missing_groups",
    "mostly_unknown": "record_the_groups",
    "estimated": "record_the_groups",
    "missing_labels": "fill_in_labels",
    "lacks_labels": "fill_in_labels",
    "blank_labels": "fill_in_labels",
    "withheld_rows": "withhold_less",
    "withheld_cells": "withhold_less",
    "unjudged": "audit_with_the_limit",
    "not_audited": "merge_groups",
    "unseen_values": "mend_the_inputs",
    "training_rows": "audit_unseen_rows",
    "other_library": "match_the_library",
}


def next_steps(case: Case, tally: Mapping[str, int], needed: RowsNeeded) -> list[Statement]:
    """After a failure, more data would change nothing, so only the failures get a step."""
    kinds = [kind for kind in tally if kind in FAILURES] or list(tally)
    if not case.counts.overall.labelled and any(own.needs_labels for own in case.required_metrics):
        # The policy asks for a metric that no number of unlabelled rows could give.
        kinds = ["blank_labels" if kind == "inconclusive" else kind for kind in kinds]
    codes = dict.fromkeys(_STEP_FOR[kind] for kind in kinds)
    # The step for more rows comes last, with their number if it is known.
    steps = [statement(code) for code in codes if code != "audit_more_rows"]
    lacks_rows = "audit_more_rows" in codes
    if needed.to_pass:
        code = "audit_rows_needed"
        if needed.to_pass <= case.audit.rows:
            code = "rows_would_usually_do" if lacks_rows else "rows_for_a_fair_model"
        steps.append(
            statement(
                code,
                rows=case.audit.rows,
                rows_needed=needed.to_pass,
                rows_to_judge_all=needed.to_judge_all,
            )
        )
    elif lacks_rows:
        steps.append(statement("audit_more_rows"))
    return steps
