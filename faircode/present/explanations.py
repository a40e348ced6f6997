"""What the report shows of the analyses that explain a gap: controls, inputs, labels, cutoffs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from faircode.analyses.labels.bounds import Bound, bounds
from faircode.analyses.labels.relabelling import Relabelling, relabellings
from faircode.analyses.stored import (
    ROUNDED,
    WITHHELD,
    ControlledGap,
    Cutoff,
    Driver,
    Explanation,
    Scores,
    StratumGap,
    against_references,
)
from faircode.comparing.gaps import Gap
from faircode.counts import Counts, TableKey, table_of
from faircode.errors import leading
from faircode.findings import Finding
from faircode.measures.axis import Axis
from faircode.present.charts import parts_axis, parts_chart
from faircode.present.equal_score import EqualScoreWording
from faircode.present.gap_wording import interval_name
from faircode.present.naming import Naming
from faircode.present.sentences import paragraphs
from faircode.present.shortlist import SizesTable, sizes_tables
from faircode.present.svg import Image, draw_bare, draw_scale
from faircode.present.tables import Tables, shared_axis
from faircode.present.wording import series
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of

_BAR = (260, 14)
_MOST_SENTENCES = 3


@dataclass(frozen=True)
class Split:
    """A gap split over the model's inputs: the largest parts with their bars, and the others."""

    about: Driver
    gap: float
    parts: list[tuple[Driver, Image]]
    others: list[Driver]
    scale: Image


@dataclass(frozen=True)
class GroupBounds:
    """How far missing labels could move a group's rates, and their gaps. Both are by rate."""

    heading: str
    group: str
    rates: dict[str, Bound]
    gaps: dict[str, Bound]


@dataclass(frozen=True)
class SharedCutoff:
    """One cutoff for everyone. `unknown` names the attributes that have no figures at it."""

    overall: Cutoff
    lowest_ratio: Cutoff | None
    largest_error_gap: Cutoff | None
    unknown: list[str]


@dataclass(frozen=True, kw_only=True)
class BehindTheGaps:
    """A table has at most `most` lines, and at most `most_splits` gaps are shown in parts."""

    counts: Counts
    rules: Rules
    findings: Sequence[Finding]
    tables: Tables
    explanation: Explanation
    scores: Scores | None
    controls: Sequence[str]
    naming: Naming
    most: int
    most_splits: int

    def raw_gap(self, gap: Gap) -> Gap:
        """The same gap without controls."""
        return self.tables.gaps(table_of(gap), gap.group)[gap.metric]

    def _urgency(self, gap: Gap) -> tuple[int, bool, float]:
        """Sorts the most harmed groups first, then flagged gaps, then the largest."""
        raw = self.raw_gap(gap)
        place = self.tables.place(table_of(gap), gap.group)
        return place, raw.verdict != "flagged", -abs(raw.value or 0)

    @cached_property
    def controlled(self) -> list[ControlledGap]:
        return self._primary(self.explanation.controlled)

    @cached_property
    def within_lists(self) -> list[ControlledGap]:
        return self._primary(self.explanation.within_lists)

    def _primary(self, matched: Sequence[ControlledGap]) -> list[ControlledGap]:
        """The primary gaps of single attributes against their references."""
        primary = {metric.name for metric in task_of(self.rules).primary_metrics}
        single = {attribute.name for attribute in self.counts.single}
        gaps = [
            gap
            for gap in against_references(matched, self.counts)
            if gap.attribute in single and gap.metric in primary and gap.raw is not None
        ]
        return sorted(gaps, key=self._urgency)

    @cached_property
    def at_equal_score(self) -> list[EqualScoreWording]:
        """Those that have a figure: the flagged ones first, and then those of larger groups."""
        gaps = [gap for gap in self.explanation.at_equal_score if gap.value is not None]
        gaps.sort(key=lambda gap: (gap.verdict != "flagged", -gap.n_group))
        return [EqualScoreWording(gap, self.rules, self.naming) for gap in gaps]

    @cached_property
    def shortlist_sizes(self) -> list[SizesTable]:
        return sizes_tables(self.explanation.shortlist_sizes)

    @cached_property
    def strata(self) -> list[list[StratumGap]]:
        """The strata of some gaps. A gap whose average hides that of a stratum comes first."""
        by_gap: dict[tuple[str, str, str], list[StratumGap]] = defaultdict(list)
        for stratum in self.explanation.strata:
            by_gap[stratum.attribute, stratum.group, stratum.metric].append(stratum)

        def order(strata: list[StratumGap]) -> tuple[bool, tuple[int, bool, float]]:
            hides_one = any(stratum.is_hidden for stratum in strata)
            return not hides_one, self._urgency(strata[0])

        return sorted(by_gap.values(), key=order)[: self.most_splits]

    def is_rounded(self, gaps: Sequence[Gap]) -> bool:
        return any(gap.note in (ROUNDED, WITHHELD) for gap in gaps)

    def axis(self, gaps: Sequence[Gap]) -> Axis:
        """For these gaps and their raw ones."""
        return shared_axis([*gaps, *map(self.raw_gap, gaps)], self.rules)

    @cached_property
    def splits(self) -> list[Split]:
        """The first group's gaps lead, from the largest."""
        drivers = self.explanation.drivers
        by_gap: dict[tuple[str, ...], list[Driver]] = defaultdict(list)
        for part in drivers:
            by_gap[part.attribute, part.group, part.reference, part.metric].append(part)

        def order(parts: list[Driver]) -> tuple[bool, float]:
            if (parts[0].group, parts[0].reference) != (drivers[0].group, drivers[0].reference):
                return True, 0
            return False, -abs(_total(parts))

        ranked = sorted(by_gap.values(), key=order)
        return [self._split(parts) for parts in ranked[: self.most_splits]]

    def _split(self, parts: list[Driver]) -> Split:
        shown = leading(parts, self.most)
        axis = parts_axis(shown)
        return Split(
            about=parts[0],
            gap=_total(parts),
            parts=[(part, draw_bare(parts_chart([part], axis), *_BAR)) for part in shown],
            others=parts[len(shown) :],
            scale=draw_scale("Scale in points", axis, *_BAR),
        )

    @cached_property
    def relabellings(self) -> list[Relabelling]:
        return relabellings(self.counts, self.rules, self.findings, self.most)

    @cached_property
    def bounds(self) -> list[GroupBounds]:
        """For the most harmed groups, in the order of the tables."""
        by_group: dict[tuple[TableKey, str], list[Bound]] = defaultdict(list)
        for bound in bounds(self.counts, self.rules):
            by_group[table_of(bound), bound.group].append(bound)
        shown = sorted(by_group, key=lambda row: self.tables.place(*row))[: self.most]
        return [_group_bounds(own, self.naming) for row, own in by_group.items() if row in shown]

    @cached_property
    def cutoffs(self) -> list[SharedCutoff]:
        """Each is shown at its worst attributes, so that it never looks like a cure for all."""
        by_threshold: dict[float, list[Cutoff]] = defaultdict(list)
        for cutoff in self.scores.cutoffs if self.scores else ():
            by_threshold[cutoff.threshold].append(cutoff)
        if len(by_threshold) < 2 or self.explanation.shortlisted:  # It has its own sizes.
            return []
        attributes = [attribute.name for attribute in self.counts.single]
        return [_shared_cutoff(by_threshold[own], attributes) for own in sorted(by_threshold)]

    @property
    def sentences(self) -> list[str]:
        """The most telling results, for the first pages."""
        controls = series(self.naming.columns(self.controls), 3) if self.controls else ""
        on_controls = self._on_matched(self.controlled, f"At equal {controls}")
        if on_controls:
            on_controls += (
                " Whether such controls justify a gap is for you to judge: one can itself be a "
                "proxy."
            )
        candidates = [
            self._on_matched(self.within_lists, "Within the same list"),
            on_controls,
            self._opening_of("differs_at_equal_score"),
            self._opening_of("strata_differ"),
            self._on_inputs(),
            self._opening_of("weak_slice"),
        ]
        return [sentence for sentence in candidates if sentence][:_MOST_SENTENCES]

    def _opening_of(self, code: str) -> str | None:
        for finding in self.findings:
            if finding.code == code:
                return paragraphs(finding, self.rules, self.naming)[0]
        return None

    def _on_matched(self, matched: Sequence[ControlledGap], where: str) -> str | None:
        """The first gap, and the same gap of the next group for which it is flagged."""
        gaps = [gap for gap in matched if gap.value is not None]
        if not gaps:
            return None
        first = gaps[0]
        what = metric_named(first.metric).gap_title.lower()
        sentences = [f"{where}, the {what} of {self._when_matched(first)}."]
        for gap in gaps[1:]:
            if gap.metric == first.metric and self.raw_gap(gap).verdict == "flagged":
                sentences.append(f"That of {self._when_matched(gap)}.")
                break
        return " ".join(sentences)

    def _when_matched(self, gap: ControlledGap) -> str:
        unit = metric_named(gap.metric).measure.unit
        raw = unit.signed_gap(gap.raw or 0, self.rules)
        value = unit.signed_gap(gap.value or 0, self.rules)
        interval = unit.gap_interval(gap.ci_low or 0, gap.ci_high or 0, self.rules)
        matched = f"{value} ({interval_name(self.rules)} {interval})"
        beside = "as" if raw == value else f"against {raw}"
        return f"{self.naming.pair(gap)} is {matched}, {beside} over all rows"

    def _on_inputs(self) -> str | None:
        if not self.splits:
            return None
        split = self.splits[0]
        # The product is largest for the part that goes furthest in the gap's own direction.
        part = max((part for part, _ in split.parts), key=lambda own: own.contribution * split.gap)
        metric = metric_named(part.metric)
        unit = metric.measure.unit
        return (
            f"Of the {metric.gap_title.lower()} of "
            f"{self.naming.whose(part.attribute, part.group)}, which is "
            f"{unit.gap(split.gap, self.rules)}, the input {self.naming.column(part.feature)} "
            f"accounts for the most: {unit.gap(part.contribution, self.rules)}."
        )


def _shared_cutoff(rows: Sequence[Cutoff], attributes: Sequence[str]) -> SharedCutoff:
    ratios = [row for row in rows if row.impact_ratio is not None]
    gaps = [row for row in rows if row.error_gap is not None]
    known = {row.attribute for row in (*ratios, *gaps)}
    return SharedCutoff(
        overall=rows[0],
        lowest_ratio=min(ratios, key=lambda row: row.impact_ratio or 0, default=None),
        largest_error_gap=max(gaps, key=lambda row: row.error_gap or 0, default=None),
        unknown=[name for name in attributes if name not in known],
    )


def _total(parts: Sequence[Driver]) -> float:
    return sum(part.contribution for part in parts)


def _group_bounds(own: Sequence[Bound], naming: Naming) -> GroupBounds:
    return GroupBounds(
        heading=naming.attribute(own[0].attribute, own[0].of_class),
        group=naming.group(own[0].attribute, own[0].group),
        rates={bound.rate: bound for bound in own if not bound.reference},
        gaps={bound.rate: bound for bound in own if bound.reference},
    )
