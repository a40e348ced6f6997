"""Which flagged gaps are *reported only*: real, but no reason for the gate's decision.

A report must not make those look like reasons. This goes by the decision and its policy as they
were stored, and judges nothing again.
"""

from collections.abc import Sequence

from faircode.comparing.gaps import Gap
from faircode.comparing.harms import Harm
from faircode.counts import Counts, table_of
from faircode.decision.policy import Policy
from faircode.decision.result import GateDecision
from faircode.decision.waivers import GroupWaiver
from faircode.findings import Finding
from faircode.present.gap_wording import Bands, is_favoured, tolerances_passed
from faircode.present.tables import Tables
from faircode.tasks import measure_named, metric_named, task_of

_GAP_FAILURES = ("masked_error_gap", "flagged", "past_ceiling")


class ReportedOnly:
    """A flagged gap that the policy counts fails the model. So where no gap fails it, all are
    reported only. Otherwise, those are that the policy leaves out.
    """

    def __init__(
        self, gate: GateDecision, counts: Counts, tables: Tables, waivers: Sequence[GroupWaiver]
    ) -> None:
        self.is_everything = not any(kind in gate.tally for kind in _GAP_FAILURES)
        notes = {own.code for own in gate.notes}
        self.is_within_lists = "judged_within_lists" in notes
        # Whether the policy judges the gaps between matched cases, and not the raw ones.
        self.is_matched = self.is_within_lists or "judged_at_equal_controls" in notes
        self._counts = {table.key: table for table in counts.tables}
        self._waivers = Policy(waivers=waivers)
        self._named_by_a_reason = {
            (reason.attribute, side)
            for reason in gate.reasons
            if reason.code in _GAP_FAILURES
            for side in (reason.group, reason.reference)
        }
        self._rules = gate.rules
        self._task = task_of(gate.rules)
        self._tables = tables

        policy = {statement.code: statement.evidence or {} for statement in gate.policy}
        self._is_against_reference = "against_reference" in policy
        self._metrics_left_out = policy.get("only_reported", {}).get("metrics", [])
        self.attributes = [attribute.name for attribute in counts.single]  # the gated ones
        self._attributes_left_out = []
        self._audit_bands = {metric: metric.band(gate.rules) for metric in self._task.metrics}
        self._bands: Bands = self._audit_bands
        if scope := policy.get("against_all") or policy.get("against_reference"):
            bands = scope["bands"] | policy.get("not_flagged", {}).get("bands", {})
            self._bands = {metric_named(name): band for name, band in bands.items()}
            self.attributes = scope["attributes"]
            self._attributes_left_out = [
                attribute.name
                for attribute in counts.attributes
                if any(part not in scope["attributes"] for part in attribute.parts)
            ]

    @property
    def is_more_lenient(self) -> bool:
        """Whether the policy tolerates more of some gap than the audit did."""
        return any(band[1] > self._audit_bands[own][1] for own, band in self._bands.items())

    def bands_for(self, harm: Harm) -> Bands:
        """The tolerances that a harm is beyond: the policy's, or else those of the audit."""
        return self._audit_bands if self.harm(harm) else self._bands

    def harm(self, harm: Harm) -> bool:
        if self.is_everything or harm.attribute in self._attributes_left_out:
            return True
        table, measure = self._counts[table_of(harm)], measure_named(harm.rate)
        if self._is_against_reference and (
            harm.flagged_against or harm.reference != table.reference
        ):
            return True
        is_waived = any(
            self._waivers.accepts_gap(table, side, measure) for side in (harm.group, harm.reference)
        )
        if is_waived or self.is_matched:
            # Its own figures cannot tell whether it counts.
            return (harm.attribute, harm.group) not in self._named_by_a_reason
        if harm.sides is None or harm.flagged_against:
            return not any(
                part.test == measure.test for own in self._bands for part in own.measures
            )
        return not any(tolerances_passed(harm, self._rules, self._bands))

    def metric(self, name: str) -> bool:
        return name in self._metrics_left_out

    def gap(self, gap: Gap) -> bool:
        if gap.verdict != "flagged":
            return False
        if self.is_everything or gap.attribute in self._attributes_left_out:
            return True
        if self.metric(gap.metric):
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
        gaps = self._tables.gaps(table_of(gap), gap.group)
        parts = [gaps[part.name] for part in self._task.parts_of(metric_named(gap.metric))]
        return all(part.value == 0 or is_favoured(part, self._rules) for part in parts)
