"""An audit as data frames and as text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Literal

import pandas as pd

from faircode.analyses.base import Found, Logged
from faircode.analyses.every import analyses_of, every_table
from faircode.analyses.stored import (
    Explanation,
)
from faircode.comparing.results import Estimate, Outcome
from faircode.comparing.widest import WidestGap
from faircode.counts import AttributeCounts
from faircode.errors import InputError, listing, suggestion
from faircode.findings import Finding
from faircode.frames import as_frame
from faircode.present.charts import Chart, score_charts
from faircode.present.overview import first, rates_table
from faircode.present.panels import gap_panels, picture_panels, rate_panels
from faircode.present.sentences import outcome_title, title, with_attribute, worded
from faircode.present.wording import harm_sentence, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PRINTED_ROWS, _NOTEBOOK_ROWS = 42, 10


@dataclass(frozen=True, repr=False)
class AuditResult(Found):
    """What `faircode.audit` returns."""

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
            "rates": lambda a: rate_panels(self.results, a, self.rules),
            "gaps": lambda a: gap_panels(self.results, a, self.counts, self.rules),
            "scores": lambda a: score_charts(scores, a.name) if scores else (),
            "spread": lambda a: picture_panels(a, self.counts, self.rules),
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
        (header, *rows), more = rates_table(self.counts, self.results, self.rules, _NOTEBOOK_ROWS)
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
