"""The first two pages, which hold the whole decision."""

from collections import defaultdict
from typing import Any

from faircode.toolkit.basics import leading
from faircode.toolkit.wording import WARNING, AuditView, repeats_warning, series, still_open
from pipeline.record.reasons import advice, reasons_by_kind, subject
from pipeline.record.schema import GateResult, Record
from pipeline.report.capacity import SummaryCapacity


class Summary:
    """`lead` is the finding that is pictured, with a panel for each measure of its two `groups`."""

    def __init__(
        self, record: Record, gate: GateResult, view: AuditView, most: SummaryCapacity
    ) -> None:
        self._record = record
        self._gate = gate
        self._view = view
        self.most = most
        self.front = most  # its name in teams' copies of templates
        self.grid = view.tables.grid(most.grid_lines)

        self.lead = view.lead.finding
        self.paragraphs = view.lead.paragraphs
        self.attribute = view.lead.heading
        self.groups = view.lead.groups
        self.panels = view.lead.panels
        self.equalized_odds = view.lead.compound_gap
        self.picture_first = view.lead.comes_first

        by_group: dict[object, dict[str, Any]] = defaultdict(dict)
        for harm in view.results.harms:
            by_group[harm.attribute, harm.of_class, harm.group][harm.rate] = harm
        # For each of the most harmed groups, its harms by measure, from the largest.
        self.harms = leading(list(by_group.values()), most.harmed)
        self.more_harmed = len(by_group) - len(self.harms)

    @property
    def warning(self) -> str | None:
        """The title of the masking warning, if that is confirmed."""
        return WARNING if self.lead and self.lead.code == "masked_error_gap" else None

    @property
    def needs_warning_banner(self) -> bool:
        """The warning has a banner of its own, unless the decision's banner gives it."""
        return bool(self.warning) and not repeats_warning(self._gate.summary)

    @property
    def has_reported_only(self) -> bool:
        return any(map(self._view.reported_only.gap, self._record.results.gaps))

    @property
    def advice(self) -> list[str]:
        return advice(self._gate, most_conflicts=1)

    @property
    def other_warnings(self) -> str:
        """Whom the warning is confirmed for, besides the pictured groups."""
        others = [
            subject(finding)
            for finding in self._record.findings
            if finding.confirmed and finding.code == "masked_error_gap" and finding is not self.lead
        ]
        return series(others, min(2, self.most.names)) if others else ""

    @property
    def gate_reasons(self) -> list[tuple[str, str]]:
        """Each kind of reason, and whom it is about."""

        def place(attribute: str | None, group: str | None) -> int:
            return self._view.tables.place((attribute, None), group)

        return list(reasons_by_kind(self._gate, self.most.names, place))

    @property
    def required(self) -> list[str]:
        """The titles of the metrics on which a pass of release 0.2.0 cleared every pair."""
        names = self._record.settings.gate.metrics or self._view.required_metrics
        return [self._view.metric_titles[name].lower() for name in names]

    @property
    def moved(self) -> list[str]:
        """A sentence for each of the clearest changes since the baseline."""
        return [self._view.change_text(change) for change in self._record.moved[: self.most.moved]]

    @property
    def undecided(self) -> list[str]:
        record = self._record
        lines = still_open(
            self._view, record.comparisons, record.spec.min_group_size, self.most.names
        )
        return [*lines, *map(str, record.notices)]
