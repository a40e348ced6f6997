"""The finding that leads the report, and the picture of its two groups on page one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from faircode.comparing.results import Estimate, Results
from faircode.counts import Counts, TableKey, table_of
from faircode.findings import DISPARITIES, MODEL_FINDINGS, WEAK_MODEL, Finding
from faircode.inference.averages import DIGITS
from faircode.measures.base import Measure
from faircode.present.charts import ACCENT, MUTED, estimate_chart
from faircode.present.reported_only import ReportedOnly
from faircode.present.sentences import paragraphs
from faircode.present.svg import Image, draw_bare
from faircode.present.tables import Tables
from faircode.present.wording import shortened, with_class
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of

_BAR = (170, 16)


@dataclass(frozen=True)
class Panel:
    """One measure for both groups. It is `stressed` where its gap is significant."""

    rate: str
    caption: str
    sides: list[tuple[Estimate, Image]]
    gap: float | None
    stressed: bool


class Lead:
    """Without a finding about two groups, it pictures the two that are furthest apart."""

    def __init__(
        self,
        counts: Counts,
        rules: Rules,
        results: Results,
        findings: Sequence[Finding],
        tables: Tables,
        reported_only: ReportedOnly,
    ) -> None:
        self._counts = counts
        self._rules = rules
        self._results = results
        self._task = task_of(rules)
        self.finding = _leading_finding(findings, reported_only)
        self._table, self.groups = self._two_groups()
        self._rates = [tables.rates(self._table, group) for group in self.groups]
        self.panels = [self._panel(measure) for measure in self._pictured()]

    @property
    def heading(self) -> str:
        attribute, of_class = self._table
        return with_class(str(attribute), of_class)

    @property
    def comes_first(self) -> bool:
        """Whether it stands before the list of harms, as it does if it shows the largest."""
        if not self._results.harms:
            return True
        largest = self._results.harms[0]
        return table_of(largest) == self._table and largest.group in self.groups

    @property
    def compound_gap(self) -> float | None:
        """The gap on a metric of several measures, if the picture shows all of them."""
        metric = self._task.hidden_errors
        names = [measure.name for measure in metric.measures]
        gaps = [panel.gap for panel in self.panels if panel.rate in names and panel.gap is not None]
        return max(gaps) if metric.is_compound and len(gaps) == len(names) else None

    @property
    def paragraphs(self) -> list[str]:
        """The finding's sentences, without those whose figures the picture shows."""
        finding = self.finding
        if finding is None:
            return []
        sentences = paragraphs(replace(finding, related=()), self._rules, shortened)
        if not (finding.code in DISPARITIES and self.panels and finding.evidence):
            return sentences
        opening, verdict = sentences[0], sentences[-1]
        if finding.code == "flagged_gap" and not metric_named(str(finding.metric)).is_ratio:
            return [verdict]
        return [opening, verdict]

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
        if not self.groups or is_withheld:
            return []
        table = next(table for table in self._counts.tables if table.key == self._table)
        measures = self._task.words.layout.pictured(
            metric_named(finding.metric).measure if finding and finding.metric else None,
            labelled=self._counts.overall.labelled > 0,
            one_decision_labelled=any(table.groups[name].never_labelled for name in self.groups),
        )
        return [measure for measure in measures if measure.name in self._rates[0]]

    def _panel(self, measure: Measure) -> Panel:
        first, second = (rates[measure.name] for rates in self._rates)
        gap = None
        if first.value is not None and second.value is not None:
            gap = round(abs(first.value - second.value), DIGITS)
        stressed = self.finding is not None and measure.name in self.finding.significant_rates
        axis = measure.unit.pair_axis(self._ends(measure), self._shared_width())
        sides = []
        for estimate in (first, second):
            chart = estimate_chart(measure, [estimate], axis, ACCENT if stressed else MUTED)
            sides.append((estimate, draw_bare(chart, *_BAR)))
        caption = self._task.words.caption(measure, self._rules)
        return Panel(measure.name, caption, sides, gap, stressed)

    def _ends(self, measure: Measure) -> list[float]:
        """Of both groups' intervals."""
        estimates = [rates[measure.name] for rates in self._rates if measure.name in rates]
        return [end or 0 for own in estimates for end in (own.ci_low, own.ci_high)] or [0]

    def _shared_width(self) -> float:
        """Wide enough for each measure, so that their gaps can be drawn to one scale."""
        every_ends = map(self._ends, self._task.words.layout.plotted)
        return max(2 * self._rules.tolerance, *(max(ends) - min(ends) for ends in every_ends))


def _leading_finding(findings: Sequence[Finding], reported_only: ReportedOnly) -> Finding | None:
    """The warning, a confirmed gap that the policy counts, or a fault of the model."""
    confirmed = [own for own in findings if own.confirmed and not reported_only.finding(own)]
    ranked = [finding for finding in confirmed if finding.code == "masked_error_gap"]
    ranked += confirmed
    ranked += [finding for finding in findings if finding.code in (*WEAK_MODEL, *MODEL_FINDINGS)]
    return ranked[0] if ranked else None
