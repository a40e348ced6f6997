"""The finding that leads the report, and the picture of its two groups on page one."""

from collections.abc import Sequence
from dataclasses import dataclass

from faircode.comparing.results import Estimate, Results
from faircode.counts import Counts, TableKey, table_of
from faircode.findings import Finding
from faircode.inference.averages import DIGITS
from faircode.measures.base import Measure
from faircode.present.charts import ACCENT, FAVOURED, MUTED, estimate_chart
from faircode.present.naming import Naming
from faircode.present.sentences import paragraphs
from faircode.present.svg import Image, draw_bare, draw_scale
from faircode.present.tables import Tables
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of

_BAR = (170, 16)


@dataclass(frozen=True)
class Panel:
    """One measure for both groups. It is `stressed` where its gap is significant."""

    rate: str
    title: str
    caption: str
    sides: list[tuple[Estimate, Image]]
    scale: Image
    gap: float | None
    stressed: bool

    @property
    def label(self) -> str:
        """For a cell that stands without its column's heading."""
        return f"{self.title}: {self.caption}" if self.caption else self.title


class Lead:
    """`findings` are those that count. Without a gap among them, it pictures the widest one."""

    def __init__(
        self,
        counts: Counts,
        rules: Rules,
        results: Results,
        findings: Sequence[Finding],
        tables: Tables,
        naming: Naming,
    ) -> None:
        self._counts = counts
        self._rules = rules
        self._results = results
        self._task = task_of(rules)
        self.finding = _leading_finding(findings)
        self._naming = naming
        self._warnings = [
            own for own in findings if own.confirmed and own.code == "masked_error_gap"
        ]
        self._table, self._groups = self._two_groups()
        self.groups = [naming.group(self._table[0], group) for group in self._groups]
        self._rates = [tables.rates(self._table, group) for group in self._groups]
        self._gaps = tables.gaps(self._table, self._groups[0]) if self._groups else {}
        self.panels = [self._panel(measure) for measure in self._pictured()]

    @property
    def heading(self) -> str:
        return self._naming.attribute(*self._table)

    @property
    def compound_gap(self) -> float | None:
        """The gap on a metric of several measures, if the picture shows all of them."""
        metric = self._task.hidden_errors
        names = [measure.name for measure in metric.measures]
        gaps = [panel.gap for panel in self.panels if panel.rate in names and panel.gap is not None]
        return max(gaps) if metric.is_compound and len(gaps) == len(names) else None

    @property
    def has_other_groups(self) -> bool:
        return any(len(own.groups) > 2 for own in self._counts.tables if own.key == self._table)

    @property
    def is_warning(self) -> bool:
        return self.finding is not None and self.finding.code == "masked_error_gap"

    @property
    def other_warnings(self) -> str:
        """Whom the warning is confirmed for, besides the pictured groups."""
        others = [
            self._naming.pair(own, "and") for own in self._warnings if own is not self.finding
        ]
        return "; ".join(others[:2]) + (", and others" if len(others) > 2 else "")

    @property
    def opening(self) -> str:
        """What is alike in the two groups, where that hides their gap."""
        if self.finding is None or (self.finding.code == "flagged_gap" and self.panels):
            return ""
        return paragraphs(self.finding, self._rules, self._naming)[0]

    def _two_groups(self) -> tuple[TableKey, tuple[str, ...]]:
        finding = self.finding
        if finding and finding.group and finding.reference:
            return table_of(finding), (finding.group, finding.reference)
        for metric in self._task.words.layout.headline:
            gaps = [gap for gap in self._results.widest_reliable if gap.metric == metric]
            if gaps:
                widest = max(gaps, key=lambda gap: gap.value)
                return table_of(widest), (widest.lower, widest.higher)
        return (None, None), ()

    def _pictured(self) -> list[Measure]:
        finding = self.finding
        is_withheld = finding and finding.evidence and finding.evidence.get("withheld")
        if not self._groups or is_withheld:
            return []
        table = next(table for table in self._counts.tables if table.key == self._table)
        measures = self._task.words.layout.pictured(
            metric_named(finding.metric).measure if finding and finding.metric else None,
            labelled=self._counts.overall.labelled > 0,
            one_decision_labelled=any(table.groups[name].never_labelled for name in self._groups),
        )
        return [measure for measure in measures if measure.name in self._rates[0]]

    def _panel(self, measure: Measure) -> Panel:
        first, second = (rates[measure.name] for rates in self._rates)
        gap = None
        if first.value is not None and second.value is not None:
            gap = round(abs(first.value - second.value), DIGITS)
        stressed = self._is_flagged(measure)
        axis = measure.unit.pair_axis(self._ends(measure), self._shared_width())
        sides = []
        for estimate, other in ((first, second), (second, first)):
            colour = self._colour(measure, estimate, other) if stressed else MUTED
            chart = estimate_chart(measure, [estimate], axis, colour)
            sides.append((estimate, draw_bare(chart, *_BAR)))
        rules = self._task.rules_for(self._rules, self._table[1])
        caption = self._task.words.caption(measure, rules)
        scale = draw_scale(f"Scale of the {measure.title}", axis, _BAR[0], 12)
        title = measure.title.capitalize() + measure.unit.in_a_heading(rules)
        return Panel(measure.name, title, caption, sides, scale, gap, stressed)

    def _is_flagged(self, measure: Measure) -> bool:
        if self.finding is None:
            return False
        if measure.name in self.finding.significant_rates:
            return True
        return any(
            gap.verdict == "flagged" and gap.reference == self.finding.reference
            for name, gap in self._gaps.items()
            if metric_named(name).measures == (measure,) and metric_named(name).is_gated
        )

    def _colour(self, measure: Measure, own: Estimate, other: Estimate) -> str:
        rules = self._task.rules_for(self._rules, self._table[1])
        ours, theirs = own.value or 0, other.value or 0
        worse = self._task.worse_side(measure, rules)
        if worse and (ours > theirs) != (worse == "higher"):
            return FAVOURED
        for burden in self._task.burdens(rules):
            # To be predicted rightly is no harm, though the other group is flattered.
            is_nearer = abs(ours - burden.origin) < abs(theirs - burden.origin)
            if burden.measure is measure and burden.is_ideal and is_nearer:
                return MUTED
        return ACCENT

    def _ends(self, measure: Measure) -> list[float]:
        """Of both groups' intervals."""
        estimates = [rates[measure.name] for rates in self._rates if measure.name in rates]
        return [end or 0 for own in estimates for end in (own.ci_low, own.ci_high)] or [0]

    def _shared_width(self) -> float:
        """Wide enough for each measure, so that their gaps can be drawn to one scale."""
        every_ends = map(self._ends, self._task.words.layout.plotted)
        return max(2 * self._rules.tolerance, *(max(ends) - min(ends) for ends in every_ends))


def _leading_finding(findings: Sequence[Finding]) -> Finding | None:
    """The warning, or else the first confirmed gap."""
    confirmed = [finding for finding in findings if finding.confirmed]
    warnings = [finding for finding in confirmed if finding.code == "masked_error_gap"]
    return next(iter(warnings + confirmed), None)
