"""An audit as data frames and as text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from textwrap import fill
from typing import Any

import pandas as pd

from faircode.analysis.findings import Finding
from faircode.analysis.gaps import Gap
from faircode.analysis.results import Estimate, Outcome, Results, analyse
from faircode.analysis.scores import ScoreAnalysis, Scores
from faircode.analysis.widest import WidestGap
from faircode.counting.engines import Frame
from faircode.counting.tally import count_rows, margins
from faircode.counts import CountTable
from faircode.errors import InputError
from faircode.margins import Counts
from faircode.measures.metrics import METRICS
from faircode.present.protection import protect
from faircode.present.sentences import outcome_title, worded
from faircode.present.wording import printable
from faircode.spec import AuditSpec, Rules

_PRINTED_ROWS = 42
_COUNTS = ("numerator", "denominator", "n_group", "n_reference")  # blank only where withheld


def as_frame(rows: Sequence[Any], kind: type) -> pd.DataFrame:
    """Result rows as a table whose columns and types do not depend on what is defined."""
    frame = pd.DataFrame([vars(row) for row in rows], columns=[f.name for f in fields(kind)])
    optional: dict[object, str] = {float | None: "float64", int | None: "Int64"}
    types = {f.name: optional[f.type] for f in fields(kind) if f.type in optional}
    whole = (name for name in _COUNTS if name in types and frame[name].notna().all())
    return frame.astype(types | dict.fromkeys(whole, "int64"))


@dataclass(frozen=True, repr=False)
class AuditResult:
    counts: Counts
    rules: Rules
    results: Results
    findings: tuple[Finding, ...]
    scores: Scores | None = None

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

    def despite(self, obstacles: Sequence[Finding]) -> "AuditResult":
        """With findings that the counts cannot show, and that stand in the way of a pass."""
        results = self.results
        if obstacles and results.outcome == "within_tolerance":
            results = replace(results, outcome="inconclusive")
        place = sum(finding.confirmed for finding in self.findings)
        findings = (*self.findings[:place], *worded(obstacles, self.rules), *self.findings[place:])
        return replace(self, results=results, findings=findings)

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
        for attribute in self.counts.attributes:
            if len(attribute.compared) > 1 and not attribute.intersection_of:
                table = self._brief_gaps().xs(attribute.name).droplevel("reference")
                text = table.to_string(float_format="{:.3f}".format, max_rows=_PRINTED_ROWS)
                parts.append(f"{attribute.name}, against {attribute.reference}:\n{text}")
        return printable("\n\n".join(parts))

    def _repr_html_(self) -> str:
        findings = pd.DataFrame({outcome_title(self.outcome, self.findings): self._finding_lines()})
        # The class keeps MathJax from typesetting a name such as $a_b$.
        plain = ["tex2jax_ignore", "mathjax_ignore"]
        with pd.option_context("display.max_colwidth", None):
            return findings.to_html(index=False, classes=plain) + self._brief_gaps().to_html(
                float_format="{:.3f}".format, na_rep="", max_rows=_PRINTED_ROWS, classes=plain
            )


def evaluate(counts: Counts, rules: Rules, metrics: Iterable[str] = METRICS) -> AuditResult:
    """Measure and judge counts, such as those stored in an audit's record."""
    results, findings = analyse(counts, rules, [METRICS[name] for name in metrics])
    return AuditResult(counts, rules, results, worded(findings, rules))


class TableAudit:
    """Of a table whose columns are named by the spec's roles. It is counted on its own engine."""

    def __init__(self, rows: Frame, spec: AuditSpec) -> None:
        if not spec.decision and not (spec.score and spec.threshold is not None):
            raise InputError("Give the decisions, or a score and a threshold.")
        self.spec, self.table = spec, count_rows(rows, spec)
        self.counts = margins(self.table, spec)

    @cached_property
    def result(self) -> AuditResult:
        return self._evaluate(self.table, self.counts)

    @cached_property
    def publishable(self) -> AuditResult:
        """With small groups protected."""
        table, counts = protect(self.table, self.counts, self.spec)
        if counts is self.counts:
            return self.result
        result = self._evaluate(table, counts)
        return replace(result, scores=result.scores and replace(result.scores, above_median={}))

    def _evaluate(self, table: CountTable, counts: Counts) -> AuditResult:
        has_scores = self.spec.score and table.mass.any()
        scores = ScoreAnalysis(table, counts, self.spec).run() if has_scores else None
        return replace(evaluate(counts, self.spec), scores=scores)
