"""What the report shows of an explanation."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from faircode.analyses.labels.bounds import Bound, bounds
from faircode.analyses.labels.relabelling import Relabelling, relabellings
from faircode.analyses.stored import ROUNDED, WITHHELD, ControlledGap, Cutoff, Driver, StratumGap
from faircode.errors import leading
from faircode.present.charts import Axis, Chart, gap_axis, parts_axis, parts_chart
from faircode.present.sentences import paragraphs
from faircode.present.wording import points, points_span, series, shortened, signed_points
from faircode.tasks import metric_named, task_of
from faircode.tasks.binary.metrics import EQUALIZED_ODDS
from pipeline.record.schema import Record
from pipeline.report.capacity import Room
from faircode.present.svg import Image, draw
from faircode.present.tables import Tables

_BAR = (260, 14)


@dataclass(frozen=True)
class Split:
    """One gap, its largest parts with their bars, and the sum of the others."""

    about: Driver
    gap: float
    parts: list[tuple[Driver, Image]]
    others: list[Driver]
    scale: Image


class Why:
    def __init__(self, record: Record, tables: Tables, room: Room) -> None:
        self.record, self.found, self.room, self.tables = record, record.explanation, room, tables
        self.most = room.explained

    def _place(self, row: ControlledGap | StratumGap) -> tuple[int, bool, float]:
        raw = self.tables.gaps[row.attribute, row.group][row.metric]
        return (
            self.tables.place(row.attribute, row.group),
            raw.verdict != "flagged",
            -abs(raw.value or 0),
        )

    @cached_property
    def controlled(self) -> list[ControlledGap]:
        """Those of the most harmed groups first."""
        primary, single = (
            {metric.name for metric in task_of(self.record.spec).primary_metrics},
            self.record.settings.groups,
        )
        gaps = self.found.against_references(self.record.counts)
        own = (
            g for g in gaps if g.attribute in single and g.metric in primary and g.raw is not None
        )
        return sorted(own, key=self._place)

    @cached_property
    def strata(self) -> list[list[StratumGap]]:
        """For each gap, those whose average hides one first."""
        figures: dict[object, list[StratumGap]] = defaultdict(list)
        for gap in self.found.strata:
            figures[gap.attribute, gap.group, gap.metric].append(gap)
        ranked = sorted(
            figures.values(),
            key=lambda own: (not any(g.is_hidden for g in own), self._place(own[0])),
        )
        return ranked[: self.room.splits]

    def is_rounded(self, gaps: list[ControlledGap] | list[StratumGap]) -> bool:
        return any(gap.note in (ROUNDED, WITHHELD) for gap in gaps)

    def axis(self, gaps: list[ControlledGap] | list[StratumGap]) -> Axis:
        raw = [self.tables.gaps[gap.attribute, gap.group][gap.metric] for gap in gaps]
        return gap_axis([*gaps, *raw], EQUALIZED_ODDS, self.record.spec)

    @cached_property
    def splits(self) -> list[Split]:
        gaps: dict[object, list[Driver]] = defaultdict(list)
        for part in self.found.drivers:
            gaps[part.attribute, part.group, part.reference, part.metric].append(part)

        def split(parts: list[Driver]) -> Split:
            shown = leading(parts, self.most)
            axis = parts_axis(shown)
            bars = [(part, draw(parts_chart([part], axis), *_BAR, "")) for part in shown]
            scale = draw(Chart("Scale in points", axis, axis, ()), *_BAR, "x")
            return Split(
                parts[0], sum(p.contribution for p in parts), bars, parts[len(shown) :], scale
            )

        # The first group's largest gap leads.
        first = next(iter(self.found.drivers), None)
        ranked = sorted(
            gaps.values(),
            key=lambda own: (
                1
                if first and (own[0].group, own[0].reference) != (first.group, first.reference)
                else -abs(sum(p.contribution for p in own))
            ),
        )
        return [split(parts) for parts in ranked[: self.room.splits]]

    @cached_property
    def relabellings(self) -> list[Relabelling]:
        record = self.record
        return relabellings(record.counts, record.spec, record.findings, self.most)

    @cached_property
    def bounds(self) -> dict[tuple[str, str], dict[tuple[str, bool], Bound]]:
        """By group, then by rate and whether it is a gap."""
        found: dict[tuple[str, str], dict[tuple[str, bool], Bound]] = defaultdict(dict)
        for bound in bounds(self.record.counts, self.record.spec):
            found[bound.attribute + f": {bound.of_class}" * bool(bound.of_class), bound.group][
                bound.rate, bool(bound.reference)
            ] = bound
        shown = sorted(found, key=lambda group: self.tables.place(*group))[: self.most]
        return {group: own for group, own in found.items() if group in shown}

    @cached_property
    def cutoffs(self) -> dict[str, list[Cutoff]]:
        """For the attributes of the largest harms, which a cutoff might lessen."""
        record, found = self.record, defaultdict(list)
        for cutoff in record.scores.cutoffs if record.scores else ():
            found[cutoff.attribute].append(cutoff)
        flagged = dict.fromkeys(str(f.attribute) for f in record.findings if f.confirmed)
        names = [name for name in flagged | found if found.get(name, ())[1:]]
        return {name: found[name] for name in names[: self.room.splits]}

    @property
    def sentences(self) -> list[str]:
        """At most two, for the first pages."""
        return list(self._sentences())[:2]

    def _sentences(self) -> Iterator[str]:
        spec, told = self.record.spec, {f.code: f for f in reversed(self.record.findings)}
        if gap := next((gap for gap in self.controlled if gap.value is not None), None):
            span = points_span(gap.ci_low, gap.ci_high, spec)
            controls = series([shortened(name, 24) for name in self.record.settings.controls], 3)
            raw, value = (signed_points(figure or 0, spec) for figure in (gap.raw, gap.value))
            course = f"stays at {raw}" if raw == value else f"goes from {raw} to {value}"
            yield (
                f"At equal {controls}, the {metric_named(gap.metric).title.lower()} gap of "
                f"{shortened(gap.group)} {course} ({span}); a control can itself be a proxy."
            )
        if "strata_differ" in told:
            yield paragraphs(told["strata_differ"], spec, shortened)[0]
        for split in self.splits[:1]:
            part = max((part for part, _ in split.parts), key=lambda p: p.contribution * split.gap)
            yield (
                f"Of {shortened(part.group)}’s {metric_named(part.metric).title.lower()} gap of "
                f"{points(split.gap, spec)}, the input {shortened(part.feature)} accounts for the "
                f"most: {points(part.contribution, spec)}."
            )
        if "weak_slice" in told:
            yield paragraphs(told["weak_slice"], spec, shortened)[0]
