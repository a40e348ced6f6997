"""The first two pages, which hold the whole decision."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from faircode.comparing.gaps import Gap
from faircode.comparing.harms import Harm
from faircode.comparing.results import Estimate
from faircode.counts import AttributeCounts
from faircode.errors import leading
from faircode.findings import DISPARITIES, MODEL_FINDINGS, WEAK_MODEL
from faircode.measures.base import Measure
from faircode.measures.means import MEAN_ABSOLUTE_ERROR, MEAN_ERROR, MEAN_PREDICTION, MEANS
from faircode.measures.units import NUMBER
from faircode.present.charts import ACCENT, MUTED, Axis, mean_chart, rate_chart
from faircode.present.sentences import paragraphs
from faircode.present.wording import change_sentence, series, shortened
from faircode.tasks import measure_named, metric_named, task_of
from pipeline.record.reasons import reasons_by_kind, subject
from pipeline.record.schema import Record
from pipeline.report.capacity import Front
from faircode.present.svg import Image, draw
from pipeline.report.still_open import still_open
from faircode.present.tables import Tables

_ERROR_RATES = ("true_positive_rate", "false_positive_rate")


@dataclass(frozen=True)
class Panel:
    """One rate for both groups."""

    rate: str
    sides: list[tuple[Estimate, Image]]
    gap: float | None
    stressed: bool


class Summary:
    """`lead` is the finding that is pictured. It comes first only if no other harm is larger."""

    def __init__(self, record: Record, harms: Sequence[Harm], tables: Tables, front: Front) -> None:
        self.front = front
        self._record, self._tables, findings = record, tables, record.findings
        single = {attribute.name for attribute in record.counts.single}
        candidates = (
            *(f for f in findings if f.confirmed and f.code == "masked_error_gap"),
            *(f for f in findings if f.confirmed),
            *(f for f in findings if f.code in (*WEAK_MODEL, *MODEL_FINDINGS)),
            *(f for f in findings if f.code in DISPARITIES and f.attribute in single),
        )
        self.lead = lead = next(iter(candidates), None)
        self.attribute, self.groups = self._pair()
        self.panels = list(self._panels())
        errors = [p.gap for p in self.panels if p.rate in _ERROR_RATES and p.gap is not None]
        self.equalized_odds = max(errors) if len(errors) == 2 else None
        self.paragraphs = (
            paragraphs(replace(lead, related=()), record.spec, shortened) if lead else []
        )
        if lead and lead.code in DISPARITIES and self.panels and lead.evidence:
            is_pictured = lead.code == "flagged_gap" and not metric_named(str(lead.metric)).is_ratio
            self.paragraphs = [*self.paragraphs[: not is_pictured], self.paragraphs[-1]]
        warnings = (f for f in findings if f.confirmed and f.code == "masked_error_gap")
        others = [
            subject(replace(finding, of_class=None)) for finding in warnings if finding is not lead
        ]
        self.other_warnings = series(others, min(2, front.names)) if others else ""
        harmed: dict[tuple[str, str], dict[str, Harm]] = defaultdict(dict)
        for harm in harms:
            harmed[harm.attribute, harm.group][harm.rate] = harm
        room = len(leading(list(harmed), front.harmed))
        self.harms, self.more_harmed = list(harmed.items())[:room], max(0, len(harmed) - room)
        self.picture_first = not harms or (
            harms[0].attribute == self.attribute and harms[0].group in self.groups
        )

    def _pair(self) -> tuple[str | None, tuple[str, ...]]:
        if (lead := self.lead) and lead.group and lead.reference:
            return lead.attribute, (lead.group, lead.reference)
        for metric in ("equalized_odds_diff", "demographic_parity_diff", "mean_prediction_diff"):
            if gaps := [
                gap for gap in self._record.results.widest_reliable if gap.metric == metric
            ]:
                widest = max(gaps, key=lambda gap: gap.value)
                return widest.attribute, (widest.lower, widest.higher)
        return None, ()

    def _panels(self) -> Iterator[Panel]:
        lead, counts = self.lead, self._record.counts
        sides = [self._tables.rates[str(self.attribute), group] for group in self.groups]
        if not sides or (lead and lead.evidence and lead.evidence.get("withheld")):
            return
        names = ["accuracy", *_ERROR_RATES] if counts.overall.labelled else ["selection_rate"]
        if lead and lead.metric and (own := metric_named(lead.metric).measure.name) not in names:
            names = [own, *(_ERROR_RATES[own == "false_negative_rate" :])]
        if any(counts.attribute(self.attribute).groups[g].never_labelled for g in self.groups):
            names = ["selection_rate", "precision"]
        if self._record.spec.task == "regression":
            names = self._amount_names()
        for name in (name for name in names if name in sides[0]):
            a, b = (side[name] for side in sides)
            gap = None if a.value is None or b.value is None else round(abs(a.value - b.value), 12)
            stressed = lead is not None and name in lead.significant_rates
            charts = [rate_chart([side], ACCENT if stressed else MUTED) for side in (a, b)]
            if a.numerator is None and gap is not None:
                charts = [replace(mean_chart([side]), x=self._axis(a, b)) for side in (a, b)]
            bars = (draw(chart, 170, 16, "") for chart in charts)
            yield Panel(name, list(zip((a, b), bars, strict=True)), gap, stressed)

    def _amount_names(self) -> list[str]:
        """Three means, of which the last gives way to another measure that the finding is about."""
        if not self._record.counts.overall.labelled:
            return [MEAN_PREDICTION.name]
        rates: list[Measure] = [MEAN_ABSOLUTE_ERROR, MEAN_ERROR, MEAN_PREDICTION]
        if self.lead and self.lead.metric and metric_named(self.lead.metric).measure not in rates:
            rates = [metric_named(self.lead.metric).measure, *rates[:-1]]
        return [rate.name for rate in rates]

    def _axis(self, a: Estimate, b: Estimate) -> Axis:
        """All means on one scale, so that their gaps can be set side by side."""
        if measure_named(a.rate).unit is NUMBER:
            limits = [end or 0 for side in (a, b) for end in (side.ci_low, side.ci_high)]
            return Axis(min(0, *limits), max(1, *limits) * 1.05)
        means = (self._tables.rates[a.attribute, side.group] for side in (a, b))
        ends = [
            [(own[m.name].ci_low or 0, own[m.name].ci_high or 0) for m in MEANS[1:]]
            for own in means
        ]
        reach = 0.55 * max(np.ptp(ends, axis=(0, 2)).max(), 2 * self._record.spec.tolerance)
        middle = (min(a.ci_low or 0, b.ci_low or 0) + max(a.ci_high or 0, b.ci_high or 0)) / 2
        return Axis(middle - reach, middle + reach)

    @property
    def gate_reasons(self) -> list[tuple[str, str]]:
        gate, place = self._record.gate, self._tables.place
        return list(reasons_by_kind(gate, self.front.names, place)) if gate else []

    @property
    def required(self) -> list[str]:
        """The measures on which a pass cleared every pair."""
        listed, counts = self._record.settings.gate.metrics, self._record.counts
        usual = [
            m.name
            for m in task_of(self._record.spec).metrics
            if m.required and m.applies_to(counts)
        ]
        return [metric_named(name).title.lower() for name in listed or usual]

    @property
    def moved(self) -> list[str]:
        changes = self._record.moved
        return [
            change_sentence(change, self._record.spec, shortened)
            for change in changes[: self.front.moved]
        ]

    @cached_property
    def grid(self) -> tuple[list[tuple[AttributeCounts, list[tuple[str, dict[str, Gap]]]]], int]:
        """The most urgent groups under their attributes, and how many others there are."""
        tables, single = self._tables, self._record.counts.single
        groups = [
            (a, n) for a in single for n in (*a.groups, *a.too_small) if tables.gaps[a.name, n]
        ]
        chosen: dict[str, set[str]] = {}
        for attribute, name in sorted(groups, key=lambda group: tables.urgency(*group)):
            if (
                len(chosen.keys() | {attribute.name}) + sum(map(len, chosen.values()))
                < self.front.grid_lines
            ):
                chosen.setdefault(attribute.name, set()).add(name)
        rows = [
            (
                a,
                [
                    (n, tables.gaps[a.name, n])
                    for owner, n in groups
                    if owner is a and n in chosen[a.name]
                ],
            )
            for a in single
            if a.name in chosen
        ]
        return rows, len(groups) - sum(map(len, chosen.values()))

    @property
    def undecided(self) -> list[str]:
        return list(still_open(self._record, self.lead, self.front.names))
