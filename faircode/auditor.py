"""Runs an audit: counts the rows, judges the counts, and then runs each further analysis."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from faircode.analyses.base import Found
from faircode.analyses.drivers import add_drivers
from faircode.analyses.every import analyses_of
from faircode.analyses.scores import ScoresAnalysis
from faircode.analyses.stored import Driver, Scores
from faircode.comparing.results import compare_groups
from faircode.counting.engines import Frame
from faircode.counting.margins import margins
from faircode.counting.row_counter import RowCounter
from faircode.counts import Counts
from faircode.present.sentences import worded
from faircode.privacy.disclosure import Disclosure
from faircode.privacy.groups import protect
from faircode.privacy.shortlists import refuse_distorted
from faircode.result import AuditResult
from faircode.spec import AuditSpec, Rules
from faircode.tasks import metric_named, task_of


def evaluate(counts: Counts, rules: Rules, metrics: Iterable[str] = ()) -> AuditResult:
    """Measure and judge counts, on the metrics of these names or else on the task's."""
    task = task_of(rules)
    rules = task.completed(rules, counts)
    named = [metric_named(name) for name in metrics]
    results, findings = compare_groups(counts, rules, named or task.metrics)
    return AuditResult(counts, rules, results, worded(findings, rules))


class Auditor:
    """Audits a table whose columns are named by the spec's roles, on the table's own engine.

    `result` shows everything, for the person who holds the rows anyway. `publishable` protects
    small groups, and is what goes into files, runs and reports.
    """

    def __init__(self, rows: Frame, spec: AuditSpec) -> None:
        self.spec = spec
        self.counter = RowCounter(rows, spec, task_of(spec).rows)
        self.counts = margins(self.counter, spec)

    @cached_property
    def result(self) -> AuditResult:
        return _with_analyses(self._judged, self.counter, self._showing_all)

    @cached_property
    def publishable(self) -> AuditResult:
        counter, counts = self.protected
        if counter.ranking:
            refuse_distorted(counter.ranking, self.counts.overall.rows - counts.overall.rows)
        judged = evaluate(counts, self.spec) if self._hides_anyone else self._judged
        return _with_analyses(judged, counter, self._disclosure)

    @cached_property
    def protected(self) -> tuple[RowCounter, Counts]:
        """The rows and the counts, without what would give a few people away."""
        return protect(self.counter, self.counts, self.spec)

    @cached_property
    def every_score(self) -> Scores | None:
        """The figures of the scores with nobody hidden, for the tables of Local Law 144."""
        return ScoresAnalysis().count(self._judged, self.counter, self._showing_all).scores

    def with_drivers(self, published: AuditResult, drivers: Iterable[Driver]) -> AuditResult:
        """With each input's part of the confirmed gaps, which it takes the model to find."""
        explanation = add_drivers(published.explanation, drivers, self._disclosure)
        return replace(published, explanation=explanation)

    @property
    def _hides_anyone(self) -> bool:
        _, counts = self.protected
        return counts is not self.counts

    @cached_property
    def _judged(self) -> AuditResult:
        return evaluate(self.counts, self.spec)

    @cached_property
    def _showing_all(self) -> Disclosure:
        return Disclosure(self.counter, self.counts, least=1, hides_anyone=False)

    @cached_property
    def _disclosure(self) -> Disclosure:
        counter, counts = self.protected
        return Disclosure(
            counter, counts, self.spec.min_group_size, hides_anyone=self._hides_anyone
        )


def _with_analyses(judged: AuditResult, counter: RowCounter, disclosure: Disclosure) -> AuditResult:
    found: Found = judged
    for analysis in analyses_of(judged.rules):
        found = analysis.count(found, counter, disclosure)
    disclosure.check(found.explanation.figures())
    if found.scores:
        disclosure.check([found.scores])
    # Only these two are taken over, so an analysis has no other place to put a figure.
    return replace(judged, scores=found.scores).explained(found.explanation)
