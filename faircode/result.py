"""An audit as data frames and as text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from faircode.analyses.controls import ControlledGap, StratumGap
from faircode.analyses.cutoffs import Cutoff
from faircode.analyses.explanation import (
    Driver,
    Explanation,
    Screen,
    explain,
    explaining_findings,
    relabellings,
)
from faircode.analyses.labels import Bound, Relabelling, bounds
from faircode.analyses.scores import ScoreAnalysis, Scores
from faircode.analyses.slices import Slice
from faircode.comparing.gaps import Gap
from faircode.comparing.results import Estimate, Outcome, Results, analyse
from faircode.comparing.widest import WidestGap
from faircode.counting.engines import Frame
from faircode.counting.margins import margins
from faircode.counting.row_counter import RowCounter
from faircode.counts import AttributeCounts, Counts
from faircode.errors import InputError, listing
from faircode.findings import Finding
from faircode.present.charts import Chart, score_charts
from faircode.present.overview import first, rates_table
from faircode.present.panels import gap_panels, picture_panels, rate_panels
from faircode.present.sentences import outcome_title, title, with_attribute, worded
from faircode.present.wording import harm_sentence, printable
from faircode.privacy.groups import protect
from faircode.privacy.screening import Protecting
from faircode.spec import AuditSpec, Rules
from faircode.tasks import metric_named, task_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PRINTED_ROWS, _NOTEBOOK_ROWS = 42, 10
_COUNTS = ("numerator", "denominator", "n_group", "n_reference")  # blank only where withheld


def as_frame(rows: Sequence[Any], kind: type) -> pd.DataFrame:
    """Result rows as a table whose columns and types do not depend on what is defined."""
    frame = pd.DataFrame([vars(row) for row in rows], columns=[f.name for f in fields(kind)])
    optional: dict[object, str] = {float | None: "float64", int | None: "Int64"}
    types = {f.name: optional[f.type] for f in fields(kind) if f.type in optional}
    whole = (name for name in _COUNTS if name in types and frame[name].notna().all())
    frame = frame.astype(types | dict.fromkeys(whole, "int64"))
    if "of_class" in frame and (classes := frame.pop("of_class")).notna().any():
        frame["class"] = classes
    return frame


@dataclass(frozen=True, repr=False)
class AuditResult:
    counts: Counts
    rules: Rules
    results: Results
    findings: tuple[Finding, ...]
    scores: Scores | None = None
    explanation: Explanation = field(default_factory=Explanation)

    @property
    def outcome(self) -> Outcome:
        return self.results.outcome

    @property
    def rates(self) -> pd.DataFrame:
        return as_frame(self.results.rates, Estimate)

    @property
    def overall(self) -> pd.DataFrame:
        return as_frame(self.results.overall, Estimate)

    @property
    def gaps(self) -> pd.DataFrame:
        return as_frame(self.results.gaps, Gap)

    @property
    def widest(self) -> pd.DataFrame:
        return as_frame(self.results.widest, WidestGap)

    @property
    def controlled(self) -> pd.DataFrame:
        return as_frame(self.explanation.against_references(self.counts), ControlledGap)

    @property
    def strata(self) -> pd.DataFrame:
        return as_frame(self.explanation.strata, StratumGap)

    @property
    def slices(self) -> pd.DataFrame:
        return as_frame(self.explanation.slices, Slice)

    @property
    def drivers(self) -> pd.DataFrame:
        return as_frame(self.explanation.drivers, Driver)

    @property
    def relabellings(self) -> pd.DataFrame:
        return as_frame(relabellings(self.counts, self.rules, self.findings), Relabelling)

    @property
    def bounds(self) -> pd.DataFrame:
        return as_frame(list(bounds(self.counts, self.rules)), Bound)

    @property
    def cutoffs(self) -> pd.DataFrame:
        return as_frame(self.scores.cutoffs if self.scores else (), Cutoff)

    @property
    def by_group(self) -> pd.DataFrame:
        """A column for each rate, and a row for each group, under its attribute if several."""
        rates = self.rates
        if "class" in rates:
            rates["rate"] += ("/" + rates["class"]).fillna("")
        keys = rates[["attribute", "group"]].drop_duplicates()
        table = rates.pivot(index=["attribute", "group"], columns="rate", values="value")
        table = table.loc[pd.MultiIndex.from_frame(keys), rates["rate"].unique()]
        only, *others = self.counts.attributes
        table = table if others else table.droplevel("attribute").rename_axis(only.name)
        return pd.DataFrame(table).rename_axis(columns=None)

    def plot(
        self,
        kind: Literal["rates", "gaps", "scores", "spread"] = "rates",
        attribute: str | None = None,
    ) -> "Figure":
        """With intervals, for each single attribute or for the one that is named."""
        from faircode.present.figures import figure

        scores, known = self.scores, {a.name: a for a in self.counts.attributes}
        kinds: dict[str, Callable[[AttributeCounts], Iterable[Chart]]] = {
            "rates": lambda a: rate_panels(self.results, a),
            "gaps": lambda a: gap_panels(self.results, a, self.counts, self.rules),
            "scores": lambda a: score_charts(scores, a.name) if scores else (),
            "spread": lambda a: picture_panels(a, self.counts),
        }
        for given, choices in ((kind, kinds), (attribute, known)):
            if given is not None and given not in choices:
                raise InputError(f"plot() has no {given!r}. Choose from {listing(choices)}.")
        named = [attribute] if attribute else [a.name for a in self.counts.single]
        panels = [
            (
                a.name
                + f": {a.of_class}" * bool(a.of_class)
                + f", against {a.reference}" * (kind == "gaps"),
                charts,
            )
            for a in self.counts.tables
            if a.name in named and (charts := list(kinds[kind](a)))
        ]
        if not panels:
            needs = {
                "scores": "`score=`, and groups with enough of both labels",
                "spread": "several classes with labels, or a regression",
            }
            raise InputError(
                f"There are no {kind} to plot. That needs {needs.get(kind, 'two groups')}."
            )
        return figure(panels)

    def despite(self, obstacles: Sequence[Finding]) -> "AuditResult":
        """With findings that the counts cannot show, and that stand in the way of a pass."""
        results = self.results
        if obstacles and results.outcome == "within_tolerance":
            results = replace(results, outcome="inconclusive")
        place = sum(finding.confirmed for finding in self.findings)
        findings = (*self.findings[:place], *worded(obstacles, self.rules), *self.findings[place:])
        return replace(self, results=results, findings=findings)

    def explained(self, explanation: Explanation) -> "AuditResult":
        found = worded(explaining_findings(explanation, self.counts), self.rules)
        place = sum(finding.confirmed for finding in self.findings)
        findings = (*self.findings[:place], *found, *self.findings[place:])
        return replace(self, explanation=explanation, findings=findings)

    def _brief_gaps(self) -> pd.DataFrame:
        brief = self.gaps.drop(columns=["p_value", "note", "more_cases", "beyond_tolerance"])
        return brief.set_index(["attribute", "group", "reference", "metric"])

    def _finding_lines(self) -> list[str]:
        return [f"{f.code}{' (confirmed)' * f.confirmed}: {f.message}" for f in self.findings]

    def __repr__(self) -> str:
        parts = [
            f"{outcome_title(self.outcome, self.findings)} ({self.counts.overall.rows:,} rows)"
        ]
        parts += [fill(line, 100, subsequent_indent="  ") for line in self._finding_lines()]
        digits = "{:.4g}" if self.rules.task == "regression" else "{:.3f}"
        for attribute in self.counts.attributes:
            if len(attribute.compared) > 1 and not attribute.intersection_of:
                table = self._brief_gaps().xs(attribute.name).droplevel("reference")
                text = table.to_string(float_format=digits.format, max_rows=_PRINTED_ROWS)
                parts.append(f"{attribute.name}, against {attribute.reference}:\n{text}")
        return printable("\n\n".join(parts))

    def _repr_html_(self) -> str:
        harms = [harm_sentence(harm, self.rules) for harm in self.results.harms]
        findings = [f"{title(f)}. {with_attribute(f)}" for f in self.findings]
        lines = first(harms, 3, "harms, in .results.harms") + first(
            findings, 2, "findings, in .findings"
        )
        (header, *rows), more = rates_table(self.counts, self.results, _NOTEBOOK_ROWS)
        with pd.option_context("display.max_colwidth", None):
            table = pd.DataFrame(rows, columns=header).to_html(index=False, border=0)
        # The classes keep MathJax from typesetting a name such as $a_b$.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{outcome_title(self.outcome, self.findings)}</b> "
            f"({self.counts.overall.rows:,} rows)</p>"
            f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>{table}"
            f"{f'<p>.by_group has the other {more:,} groups.</p>' * bool(more)}</div>"
        )


def evaluate(counts: Counts, rules: Rules, metrics: Iterable[str] = ()) -> AuditResult:
    """Measure and judge counts, such as those stored in an audit's record."""
    rules, named = task_of(rules).completed(rules, counts), [metric_named(name) for name in metrics]
    results, findings = analyse(counts, rules, named or task_of(rules).metrics)
    return AuditResult(counts, rules, results, worded(findings, rules))


class TableAudit:
    """Of a table whose columns are named by the spec's roles. It is counted on its own engine."""

    def __init__(self, rows: Frame, spec: AuditSpec) -> None:
        self.spec, self.counter = spec, RowCounter(rows, spec)
        self.counts = margins(self.counter, spec)

    @cached_property
    def unexplained(self) -> AuditResult:
        return self._with_scores(self._judged, self.counter, least=1)

    @cached_property
    def result(self) -> AuditResult:
        return self.unexplained.explained(explain(self.counter, self.counts, Screen()))

    @cached_property
    def _judged(self) -> AuditResult:
        return evaluate(self.counts, self.spec)

    @cached_property
    def protected(self) -> tuple[RowCounter, Counts]:
        return protect(self.counter, self.counts, self.spec)

    @cached_property
    def publishable(self) -> AuditResult:
        """With small groups protected."""
        counter, counts = self.protected
        result = self._judged if counts is self.counts else evaluate(counts, self.spec)
        result = self._with_scores(result, counter, self.spec.min_group_size)
        if result.scores and counts is not self.counts:
            result = replace(result, scores=replace(result.scores, above_median={}))
        return result.explained(explain(counter, counts, Protecting(counter, counts)))

    def _with_scores(self, result: AuditResult, counter: RowCounter, least: int) -> AuditResult:
        if not (self.spec.score and counter.table().mass.any()):
            return result
        return replace(result, scores=ScoreAnalysis(counter, result.counts, self.spec, least).run())
