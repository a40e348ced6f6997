"""Which flagged gaps are *reported only*: real, but no reason for the gate's decision.

A report must not make those look like reasons. This goes by the decision and its policy as they
were stored, and judges nothing again.
"""

from faircode.comparing.gaps import Gap
from faircode.counts import Counts, table_of
from faircode.decision.result import GateDecision
from faircode.findings import Finding
from faircode.present.tables import Tables
from faircode.tasks import metric_named, task_of


class ReportedOnly:
    """A flagged gap that the policy counts fails the model. So beside any other decision, all are
    reported only. Beside a failure, those are that the policy leaves out.
    """

    def __init__(self, gate: GateDecision, counts: Counts, tables: Tables) -> None:
        self.is_everything = gate.decision != "fail"
        self._rules = gate.rules
        self._task = task_of(gate.rules)
        self._tables = tables

        policy = {statement.code: statement.evidence or {} for statement in gate.policy}
        self._is_against_reference = "against_reference" in policy
        self._metrics_left_out = policy.get("only_reported", {}).get("metrics", [])
        self._attributes_left_out = []
        if scope := policy.get("against_all") or policy.get("against_reference"):
            self._attributes_left_out = [
                attribute.name
                for attribute in counts.attributes
                if any(part not in scope["attributes"] for part in attribute.parts)
            ]

    def gap(self, gap: Gap) -> bool:
        if gap.verdict != "flagged":
            return False
        if self.is_everything or gap.attribute in self._attributes_left_out:
            return True
        if gap.metric in self._metrics_left_out:
            return True
        return self._is_against_reference and self._is_in_favour(gap)

    def finding(self, finding: Finding) -> bool:
        """The masking warning is never played down."""
        if not finding.confirmed or finding.code == "masked_error_gap":
            return False
        if self.is_everything or finding.attribute in self._attributes_left_out:
            return True
        # A finding names one metric, and stands for the others on the same measures too.
        tests = {measure.test for measure in metric_named(str(finding.metric)).measures}
        gated = [
            metric.name
            for metric in self._task.metrics
            if metric.name not in self._metrics_left_out
            and any(measure.test in tests for measure in metric.measures)
        ]
        if not gated:
            return True
        return self._is_against_reference and not self._has_gap_that_counts(finding, gated)

    def _has_gap_that_counts(self, finding: Finding, metrics: list[str]) -> bool:
        for pair in [(finding.group, finding.reference), *finding.related]:
            for group in pair:
                for gap in self._tables.gaps(table_of(finding), str(group)).values():
                    if gap.metric in metrics and gap.verdict == "flagged" and not self.gap(gap):
                        return True
        return False

    def _is_in_favour(self, gap: Gap) -> bool:
        """Whether the group is known to be no worse off than its reference on each measure."""
        rules = self._task.rules_for(self._rules, gap.of_class)
        sides = [self._tables.rates(table_of(gap), name) for name in (gap.group, gap.reference)]
        for measure in metric_named(gap.metric).measures:
            worse = self._task.worse_side(measure, rules)
            if worse is None or any(measure.name not in rates for rates in sides):
                return False
            ours, theirs = (rates[measure.name].value for rates in sides)
            if ours is None or theirs is None:
                return False
            if ours != theirs and (ours > theirs) == (worse == "higher"):
                return False
        return True
