"""What the gate's rules look at: an audit, and its pairs of groups under a policy's limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime

from faircode.analyses.stored import Explanation
from faircode.comparing.changes import Change
from faircode.comparing.group_pairs import REFERENCE_PLACE, GroupPairs
from faircode.comparing.pairing import pair_groups
from faircode.comparing.results import METHOD
from faircode.counts import AttributeCounts, Counts, GroupKey, TableKey
from faircode.decision.against_reference import AgainstReference
from faircode.decision.controlled import ControlledPairs
from faircode.decision.policy import AT_EQUAL_SCORE, Policy
from faircode.errors import InputError
from faircode.findings import Finding
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.spec import AuditSpec, Rules
from faircode.tasks import metric_named, task_of


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that the gate needs of an audit.

    `metrics` names those that the audit reported, and `method` is the version of the statistics
    that made it. If it was compared with a baseline, `changes` has how its gaps moved, and
    `vanished` the groups that only the baseline had.
    """

    rules: Rules
    counts: Counts
    findings: Sequence[Finding]
    explanation: Explanation
    metrics: Sequence[str]
    method: int = METHOD
    changes: Sequence[Change] = ()
    vanished: Sequence[GroupKey] = ()
    # The rows that were left out of the counts to protect small groups.
    rows_withheld: int = 0
    # The day on which it is judged, by which a waiver may have expired.
    today: date = field(default_factory=lambda: datetime.now(UTC).date())

    @property
    def is_of_earlier_method(self) -> bool:
        return self.method != METHOD

    @property
    def rows(self) -> int:
        """All that were audited, with the withheld ones."""
        return self.counts.overall.rows + self.rows_withheld

    @property
    def share_withheld(self) -> float:
        """Of all rows, or of all weight if that is more."""
        return max(self.rows_withheld / max(1, self.rows), self.counts.weight_withheld)

    @property
    def min_group_size(self) -> int:
        """Bare counts are never protected."""
        return self.rules.min_group_size if isinstance(self.rules, AuditSpec) else 1

    @property
    def controls(self) -> list[str]:
        """Their names. An audit of bare counts has none."""
        if not isinstance(self.rules, AuditSpec):
            return []
        return [control.name for control in self.rules.controls]

    @property
    def lists(self) -> list[str]:
        """The columns that name the lists of a shortlist, if it has any."""
        return list(self.rules.list_roles.values()) if isinstance(self.rules, AuditSpec) else []


@dataclass(frozen=True)
class Table:
    """The groups of one attribute or intersection; with several classes, for one of them.

    `pairs` has, for each gated metric, every two of those groups under that metric's limit.
    """

    attribute: AttributeCounts
    pairs: dict[Metric, GroupPairs] = field(default_factory=dict)


class Case:
    """An audit before the gate. What the policy includes is called *gated*."""

    def __init__(self, audit: Evidence, policy: Policy, rules: Rules) -> None:
        self.audit = audit
        self.counts = audit.counts
        self.expired = [waiver for waiver in policy.waivers if waiver.has_expired(audit.today)]
        self.policy = policy.on(audit.today).for_audit(audit.counts, audit.vanished)
        self.task = task_of(rules)
        # People on lists are compared within them, unless the policy asks for equal controls.
        self.is_within_lists = bool(audit.lists) and not policy.controlled
        # Whether it judges the gaps between matched cases, and not the raw ones.
        self.is_matched = self.is_within_lists or policy.controlled
        # An earlier release's audit is judged by today's rules.
        rules = replace(rules, one_sided_clearing=True)
        self.rules = self.task.completed(rules, audit.counts)
        # The gated attributes, by name.
        self.attributes = {
            attribute.name: attribute
            for attribute in self.counts.single
            if self.policy.includes(attribute.name)
        }
        # The metrics that a policy could gate. An earlier method's audit is judged by today's.
        self.available_metrics = [
            metric
            for metric in self.task.metrics
            if metric.name in audit.metrics or audit.is_of_earlier_method
        ]
        self.metrics = self._gated_metrics()
        self.required_metrics = self._required_metrics()
        self.tables = self._gated_tables()
        self._at_equal_controls: dict[GroupPairs, ControlledPairs] = {}

    def tables_of(self, attribute: AttributeCounts) -> list[Table]:
        """Its one table, or with several classes also one for each of them."""
        return [table for table in self.tables.values() if table.attribute.name == attribute.name]

    def required_pairs(self, table: Table) -> dict[Metric, GroupPairs]:
        return {m: table.pairs[m] for m in self.required_metrics if m in table.pairs}

    def _gated_metrics(self) -> list[Metric]:
        """A compound metric comes first, so that a reason names it and not one of its parts."""
        chosen = [metric_named(name) for name in self.policy.metrics if name != AT_EQUAL_SCORE]
        chosen = chosen or [own for own in self.available_metrics if self.policy.gates(own)]
        return sorted(chosen, key=lambda metric: not metric.is_compound)

    def _required_metrics(self) -> list[Metric]:
        """Those on which a gap must be cleared. On the others it must only not be flagged."""
        if self.policy.metrics:
            return self.metrics
        return [m for m in self.metrics if m.required and m.applies_to(self.counts)]

    def _gated_tables(self) -> dict[TableKey, Table]:
        tables: dict[TableKey, Table] = {}
        for rules, metrics in self._metrics_by_rules():
            gated = [
                pairs
                for pairs in pair_groups(self.counts, rules, self.available_metrics)
                if all(part in self.attributes for part in pairs.attribute.parts)
            ]
            for metric in metrics:
                for pairs in gated:
                    if metric in pairs.metrics:
                        table = tables.setdefault(pairs.attribute.key, Table(pairs.attribute))
                        table.pairs[metric] = self._as_judged(pairs)
        return tables

    def _metrics_by_rules(self) -> list[tuple[Rules, list[Metric]]]:
        """Metrics with the same limits share their pairs, so that each test is made once."""
        found: list[tuple[Rules, list[Metric]]] = []
        for metric in self.metrics:
            own = self.policy.rules_for(metric, self.rules)
            for rules, metrics in found:
                if rules == own:
                    metrics.append(metric)
                    break
            else:
                found.append((own, [metric]))
        return found

    def _as_judged(self, pairs: GroupPairs) -> GroupPairs:
        if self.is_matched:
            pairs = self._controlled(pairs)
        return AgainstReference(pairs) if self.policy.against == "reference" else pairs

    def _controlled(self, pairs: GroupPairs) -> ControlledPairs:
        audit = self.audit
        if self.is_within_lists:
            if self.rules.alpha != audit.rules.alpha:
                raise InputError("For another confidence within lists, audit again.")
            return ControlledPairs(pairs, audit.explanation.within_lists, audit.rules)
        if not audit.controls or self.rules.alpha != audit.rules.alpha:
            raise InputError(
                "gate.controlled needs an audit with `controls`, at the same confidence. Audit "
                "again with this config."
            )
        return ControlledPairs(pairs, audit.explanation.controlled, audit.rules)

    def at_equal_controls(
        self, pairs: GroupPairs, measure: Measure, group: str
    ) -> tuple[float, float] | None:
        """The group's difference to its reference at equal controls, and its p-value."""
        index = pairs.index(group, pairs.names[REFERENCE_PLACE])
        if index is None or group == pairs.names[REFERENCE_PLACE]:
            return None
        if pairs not in self._at_equal_controls:
            self._at_equal_controls[pairs] = self._controlled(pairs)
        return self._at_equal_controls[pairs].difference_at(measure, index, sure_only=True)


def unknown_against_reference(by_metric: Mapping[Metric, GroupPairs]) -> dict[Metric, GroupPairs]:
    """For each metric, the one pair of the rows of unknown group. It is empty without such rows."""
    found = {metric: pairs.with_unknown() for metric, pairs in by_metric.items()}
    return {metric: pairs for metric, pairs in found.items() if pairs is not None}
