"""All that a report needs of the library, behind two objects.

`View` has what follows from the rules alone: words, formats and images. `AuditView` adds one
audit's tables and findings.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from faircode.analyses.base import Found
from faircode.analyses.stored import Explanation, Scores
from faircode.comparing.changes import Change, overall_change
from faircode.comparing.gaps import Gap
from faircode.comparing.results import Estimate, Results
from faircode.comparing.same_rows import Correlations
from faircode.counts import AttributeCounts, Counts
from faircode.decision.result import GateDecision
from faircode.decision.waivers import GroupWaiver
from faircode.findings import Finding
from faircode.inference.averages import Average
from faircode.measures.axis import Axis
from faircode.measures.base import Measure
from faircode.measures.rates import TRUE_POSITIVE_RATE
from faircode.names import LONGEST_NAME
from faircode.present.columns import Columns
from faircode.present.explanations import BehindTheGaps
from faircode.present.formats import Formats, format_of
from faircode.present.further_tables import FurtherTable, further_tables
from faircode.present.gap_wording import is_favoured, overall_clause
from faircode.present.images import Images
from faircode.present.lead import Lead
from faircode.present.naming import Naming
from faircode.present.reported_only import ReportedOnly
from faircode.present.sentences import paragraphs, title
from faircode.present.svg import FONTS, swatch
from faircode.present.tables import Tables, shared_axis
from faircode.spec import Rules
from faircode.tasks import every_metric, metric_named, task_of

# Findings whose general explanation need not be given twice.
_EXPLAINED_ONCE = ("base_rates_differ", "small_denominator")


class View:
    fonts = FONTS
    swatch = staticmethod(swatch)
    finding_title = staticmethod(title)

    def __init__(self, rules: Rules, longest_name: int = LONGEST_NAME) -> None:
        self.rules = rules
        self.task = task_of(rules)
        self.words = self.task.words
        self.layout = self.words.layout
        self.unit = self.task.output.unit
        self.images = Images(rules)
        self.naming = Naming(rules, longest_name)
        metrics = every_metric().values()
        self.metric_titles = {metric.name: metric.title for metric in metrics}
        self.metric_formats = {metric.name: format_of(metric) for metric in metrics}
        self.ratios = [metric.name for metric in metrics if metric.is_ratio]

    def formats(self, tolerances: Mapping[str, float]) -> Formats:
        return Formats(self.rules, tolerances)

    def finding_attribute(self, finding: Finding) -> str:
        """With the class, where the finding is about a group's figures for one."""
        return self.naming.attribute(finding.attribute, finding.of_class if finding.group else None)

    def is_favoured(self, gap: Gap) -> bool:
        return is_favoured(gap, self.rules)

    def shared_axis(self, changes: Sequence[Change]) -> Axis:
        return shared_axis(changes, self.rules)

    def contrasts(self, finding: Finding) -> Iterator[tuple[str, str, Average, Average]]:
        """The measures that a finding about a gap rests on: each one's title, name and values."""
        metric = metric_named(str(finding.metric))
        rules = self.task.rules_for(self.rules, finding.of_class)
        alike: dict[str, list[Measure]] = {
            "masked_error_gap": [self.task.similar],
            "recall_parity_hides_fpr_gap": [TRUE_POSITIVE_RATE],
        }
        for measure in (*alike.get(finding.code, []), *metric.measures):
            sides = finding.sides(measure)
            if not sides:
                continue
            ours, theirs = (metric.oriented(side, rules) for side in sides)
            what = measure.title
            if metric.of == "adverse":
                what = self.words.befell(measure.name, rules)
            yield what, measure.name, ours, theirs


class AuditView(View):
    """`metrics` names those that the audit computed, and each waiver comes with its reason."""

    def __init__(
        self,
        counts: Counts,
        rules: Rules,
        results: Results,
        findings: Sequence[Finding],
        metrics: Sequence[str],
        gate: GateDecision,
        waivers: Sequence[tuple[GroupWaiver, str]] = (),
        longest_name: int = LONGEST_NAME,
    ) -> None:
        super().__init__(rules, longest_name)
        self.waivers = waivers
        self.counts = counts
        self.results = results
        self.findings = findings
        self.labelled = counts.overall.labelled > 0
        self.tables = Tables(counts, rules, results, findings)
        self.columns = Columns(self.task, counts, results, [metric_named(name) for name in metrics])
        self.gate = gate
        self.reported_only = ReportedOnly(gate, counts, self.tables, [own for own, _ in waivers])

    @cached_property
    def lead(self) -> Lead:
        findings = [own for own in self.findings if not self.reported_only.finding(own)]
        return Lead(self.counts, self.rules, self.results, findings, self.tables, self.naming)

    @property
    def single(self) -> list[AttributeCounts]:
        """The counts for the detailed tables of single attributes."""
        return [table for table in self.layout.detailed(self.counts) if not table.intersection_of]

    @property
    def intersections(self) -> list[AttributeCounts]:
        return [table for table in self.layout.detailed(self.counts) if table.intersection_of]

    @cached_property
    def _overall(self) -> dict[tuple[str, str | None], Estimate]:
        return {(estimate.rate, estimate.of_class): estimate for estimate in self.results.overall}

    def overall(self, measure: str, of_class: str | None = None) -> Estimate:
        """A measure of all rows together."""
        return self._overall[measure, of_class]

    @property
    def clears_one_sided(self) -> bool:
        """Whether each end of a gap is cleared by a one-sided limit of its own."""
        return self.rules.one_sided_clearing and self.task.output.has_sound_ends

    @staticmethod
    def further_tables(found: Found) -> list[FurtherTable]:
        return further_tables(found)

    def overall_changes(self, old: Counts, paired: Correlations | None) -> list[str]:
        """A clause for each main measure of all rows, on how it moved since those counts."""
        measures = dict.fromkeys((self.task.similar, *self.layout.plotted))
        clauses = []
        for measure in measures:
            change = None
            if measure in self.task.measures(None):
                change = overall_change(measure, old, self.counts, self.rules, paired)
            if change:
                clauses.append(overall_clause(measure, change, self.rules))
        return clauses

    def applies(self, metric: str) -> bool:
        return metric_named(metric).applies_to(self.counts)

    def finding_text(self, finding: Finding) -> str:
        """Without an explanation that the first finding of its kind has given."""
        opening, *rest = paragraphs(finding, self.rules, self.naming)
        first = next((other for other in self.findings if other.code == finding.code), finding)
        if first is not finding and finding.code in _EXPLAINED_ONCE:
            said = paragraphs(first, self.rules, self.naming)
            rest = [sentence for sentence in rest if sentence not in said]
        return " ".join([opening, *rest])

    def behind_the_gaps(
        self,
        explanation: Explanation,
        scores: Scores | None,
        controls: Sequence[str],
        *,
        most_lines: int,
        most_splits: int,
    ) -> BehindTheGaps:
        return BehindTheGaps(
            counts=self.counts,
            rules=self.rules,
            findings=self.findings,
            tables=self.tables,
            explanation=explanation,
            scores=scores,
            controls=controls,
            naming=self.naming,
            most=most_lines,
            most_splits=most_splits,
        )
