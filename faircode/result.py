"""An audit as data frames and as text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from faircode.analyses.base import Found, Logged
from faircode.analyses.every import analyses_of, every_table
from faircode.analyses.stored import (
    Explanation,
)
from faircode.comparing.results import Estimate, Outcome
from faircode.comparing.widest import WidestGap
from faircode.decision.case import Evidence
from faircode.decision.gate import decide
from faircode.decision.policy import Against, Policy
from faircode.decision.result import GateDecision
from faircode.errors import InputError, suggestion
from faircode.findings import Finding
from faircode.frames import as_frame
from faircode.present.gate_sentences import in_words
from faircode.present.notebook import as_html, as_text
from faircode.present.panels import PlotKind, plot_panels
from faircode.present.sentences import worded
from faircode.tasks import task_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class AuditResult(Found):
    """What `faircode.audit` returns. `logged_gate` is set where it was logged with a policy."""

    logged_gate: GateDecision | None = None

    def gate(
        self,
        *,
        attributes: Sequence[str] = (),
        metrics: Sequence[str] = (),
        tolerances: Mapping[str, float] | None = None,
        against: Against = Policy.against,
        max_not_judged: float = Policy.max_not_judged,
        controlled: bool = False,
        waive: Sequence[Mapping[str, Any]] | Mapping[str, Any] = (),
    ) -> GateDecision:
        """The decision: it passes, passes with limits, is undecided, or fails.

        The arguments are those of a config's `gate`. Without any, the result of `log_audit` gives
        the decision that was logged.
        """
        policy = Policy.from_arguments(
            attributes=attributes,
            metrics=metrics,
            tolerances=tolerances,
            waive=waive,
            against=against,
            max_not_judged=max_not_judged,
            controlled=controlled,
        )
        if self.logged_gate is not None and policy == Policy():
            return self.logged_gate
        policy.refuse_unused()
        audit = Evidence(
            rules=self.rules,
            counts=self.counts,
            findings=self.findings,
            explanation=self.explanation,
            metrics=[metric.name for metric in task_of(self.rules).metrics],
        )
        return in_words(decide(audit, policy))

    @property
    def outcome(self) -> Outcome:
        return self.results.outcome

    def table(self, name: str) -> pd.DataFrame:
        """Any analysis's table, such as "gaps" or "slices"."""
        tables = every_table()
        if name not in tables:
            raise InputError(f"There is no table {name!r}. {suggestion(name, list(tables))}")
        return tables[name].frame(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        """By name: those that have rows, or whose lack of rows is a result."""
        frames = {}
        for analysis in analyses_of(self.rules):
            for table in analysis.tables:
                frame = table.frame(self)
                if len(frame) or table.is_expected(self):
                    frames[table.name] = frame
        return frames

    def logged(self) -> Iterator[Logged]:
        """The figures to log with a run."""
        for analysis in analyses_of(self.rules):
            yield from analysis.logged(self)

    def taken_as_stored(self) -> list[str]:
        """The kinds of figure that cannot be worked out again from the counts."""
        kinds = (analysis.taken_as_stored(self) for analysis in analyses_of(self.rules))
        return [kind for kind in kinds if kind]

    @property
    def overall(self) -> pd.DataFrame:
        return as_frame(self.results.overall, Estimate)

    @property
    def widest(self) -> pd.DataFrame:
        return as_frame(self.results.widest, WidestGap)

    @property
    def rates(self) -> pd.DataFrame:
        return self.table("rates")

    @property
    def gaps(self) -> pd.DataFrame:
        return self.table("gaps")

    @property
    def controlled(self) -> pd.DataFrame:
        return self.table("controlled")

    @property
    def within_lists(self) -> pd.DataFrame:
        return self.table("within_lists")

    @property
    def shortlist(self) -> pd.DataFrame:
        return self.table("shortlist")

    @property
    def at_equal_score(self) -> pd.DataFrame:
        return self.table("at_equal_score")

    @property
    def strata(self) -> pd.DataFrame:
        return self.table("strata")

    @property
    def slices(self) -> pd.DataFrame:
        return self.table("slices")

    @property
    def drivers(self) -> pd.DataFrame:
        return self.table("drivers")

    @property
    def relabellings(self) -> pd.DataFrame:
        return self.table("relabellings")

    @property
    def bounds(self) -> pd.DataFrame:
        return self.table("bounds")

    @property
    def cutoffs(self) -> pd.DataFrame:
        return self.table("cutoffs")

    @property
    def by_group(self) -> pd.DataFrame:
        """A column for each rate, and a row for each group, under its attribute if several."""
        rates = self.rates
        if "class" in rates:
            rates["rate"] += ("/" + rates["class"]).fillna("")
        keys = rates[["attribute", "group"]].drop_duplicates()
        table = rates.pivot(index=["attribute", "group"], columns="rate", values="value")
        table = table.loc[pd.MultiIndex.from_frame(keys), rates["rate"].unique()]
        attributes = self.counts.attributes
        if len(attributes) == 1:
            table = table.droplevel("attribute").rename_axis(attributes[0].name)
        return pd.DataFrame(table).rename_axis(columns=None)

    def plot(
        self,
        kind: PlotKind = "rates",
        attribute: str | None = None,
    ) -> "Figure":
        """With intervals, for each single attribute or for the one that is named."""
        from faircode.present.figures import figure

        return figure(plot_panels(self, kind, attribute))

    def despite(self, obstacles: Sequence[Finding]) -> "AuditResult":
        """With findings that the counts cannot show, and that stand in the way of a pass."""
        result = self._with_findings(obstacles)
        if obstacles and self.outcome == "within_tolerance":
            return replace(result, results=replace(self.results, outcome="inconclusive"))
        return result

    def explained(self, explanation: Explanation) -> "AuditResult":
        """With what the analyses counted, and the findings that follow from it."""
        result = replace(self, explanation=explanation)
        findings: list[Finding] = []
        for analysis in analyses_of(self.rules):
            findings += analysis.findings(result)
        return result._with_findings(findings)

    def _with_findings(self, more: Sequence[Finding]) -> "AuditResult":
        """They follow the confirmed findings, and come before the caveats."""
        place = sum(finding.confirmed for finding in self.findings)
        findings = (*self.findings[:place], *worded(more, self.rules), *self.findings[place:])
        return replace(self, findings=findings)

    def __repr__(self) -> str:
        return as_text(self, self.gate())

    def _repr_html_(self) -> str:
        return as_html(self, self.gate())
