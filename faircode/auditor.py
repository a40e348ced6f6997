"""Runs an audit."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from faircode.analyses.controls.stratum_cells import Protecting
from faircode.analyses.explanation import Screen, explain
from faircode.analyses.scores.measuring import ScoreAnalysis
from faircode.comparing.results import analyse
from faircode.counting.engines import Frame
from faircode.counting.margins import margins
from faircode.counting.row_counter import RowCounter
from faircode.counts import Counts
from faircode.present.sentences import worded
from faircode.privacy.groups import protect
from faircode.result import AuditResult
from faircode.spec import AuditSpec, Rules
from faircode.tasks import metric_named, task_of


def evaluate(counts: Counts, rules: Rules, metrics: Iterable[str] = ()) -> AuditResult:
    """Measure and judge counts, such as those stored in an audit's record."""
    rules, named = task_of(rules).completed(rules, counts), [metric_named(name) for name in metrics]
    results, findings = analyse(counts, rules, named or task_of(rules).metrics)
    return AuditResult(counts, rules, results, worded(findings, rules))


class Auditor:
    """Of a table whose columns are named by the spec's roles. It is counted on its own engine."""

    def __init__(self, rows: Frame, spec: AuditSpec) -> None:
        self.spec, self.counter = spec, RowCounter(rows, spec, task_of(spec).rows)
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
