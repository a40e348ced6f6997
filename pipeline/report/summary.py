"""Page one: the pair of groups that matters most, and what else a reviewer must know."""

from collections.abc import Iterator
from dataclasses import dataclass

from faircode.analysis.findings import DISPARITIES, MODEL_FINDINGS, Finding
from faircode.analysis.results import Estimate
from faircode.margins import UNKNOWN
from faircode.measures.metrics import METRICS
from faircode.measures.rates import TRUE_POSITIVE_RATE
from faircode.present.sentences import paragraphs
from pipeline.record.schema import Record
from pipeline.report import charts, formats
from pipeline.report.drawing import Image

METRIC_TITLES = {name: metric.title for name, metric in METRICS.items()}
_VOIDING = ("constant_decision", *MODEL_FINDINGS)
_ERROR_RATES = ("true_positive_rate", "false_positive_rate")


@dataclass(frozen=True)
class Panel:
    """One rate for both groups."""

    rate: str
    sides: list[tuple[Estimate, Image]]
    gap: float | None
    stressed: bool


@dataclass(frozen=True)
class Summary:
    lead: Finding | None
    paragraphs: list[str]
    attribute: str | None
    groups: tuple[str, ...]
    panels: list[Panel]
    equalized_odds: float | None
    affected: list[str]
    others: list[tuple[str, bool, list[str]]]
    undecided: list[str]

    @property
    def length(self) -> int:
        """About how many characters it fills; a long one needs smaller type to stay on one page."""
        text = sum(len(line) for line in (*self.paragraphs, *self.affected, *self.undecided))
        return text + 100 * len(self.others)

    def figures(self) -> str:
        """The text whose figures page one must print. Stored reports are verified against it."""
        rates = [
            f"{formats.percent(rate.value)} {rate.numerator:,} of {rate.denominator:,}"
            for panel in self.panels
            for rate, _ in panel.sides
            if rate.value is not None
        ]
        gaps = [*(panel.gap for panel in self.panels), self.equalized_odds]
        sizes = [f"{formats.points(gap)} points" for gap in gaps if gap is not None]
        return " ; ".join([self.lead.message if self.lead else "", *rates, *sizes, *self.affected])


def summarise(record: Record) -> Summary:
    lead = next((f for f in record.findings if f.confirmed), None)
    lead = lead or next((f for f in record.findings if f.code in _VOIDING), None)
    lead = lead or next((f for f in record.findings if f.code in DISPARITIES), None)
    attribute, groups = _pair(record, lead)
    panels = list(_panels(record, lead, attribute, groups))
    errors = [panel.gap for panel in panels if panel.rate in _ERROR_RATES and panel.gap is not None]
    return Summary(
        lead=lead,
        paragraphs=paragraphs(lead, record.spec, formats.shortened) if lead else [],
        attribute=attribute,
        groups=groups,
        panels=panels,
        equalized_odds=max(errors) if len(errors) == 2 else None,
        affected=list(_affected(record, panels)) if lead and lead.confirmed else [],
        others=_others(record, lead),
        undecided=list(_undecided(record)),
    )


def _pair(record: Record, lead: Finding | None) -> tuple[str | None, tuple[str, ...]]:
    if lead and lead.group and lead.reference:
        return lead.attribute, (lead.group, lead.reference)
    for metric in ("equalized_odds_diff", "demographic_parity_diff"):
        if gaps := [gap for gap in record.results.widest_reliable if gap.metric == metric]:
            worst = max(gaps, key=lambda gap: gap.value)
            return worst.attribute, (worst.lower, worst.higher)
    return None, ()


def _panels(
    record: Record, lead: Finding | None, attribute: str | None, groups: tuple[str, ...]
) -> Iterator[Panel]:
    if not groups:
        return
    rates = {(r.group, r.rate): r for r in record.results.rates if r.attribute == attribute}
    names = ["accuracy", *_ERROR_RATES] if record.counts.overall.labelled else ["selection_rate"]
    if lead and lead.metric and (own := METRICS[lead.metric].rates[0].name) not in names:
        names = [own, *_ERROR_RATES]
    if any(
        TRUE_POSITIVE_RATE.is_forced(record.counts.attribute(attribute).groups[g]) for g in groups
    ):
        names = ["selection_rate", "precision"]
    for name in names:
        a, b = (rates[group, name] for group in groups)
        gap = None if a.value is None or b.value is None else round(abs(a.value - b.value), 12)
        stressed = lead is not None and name in lead.significant_rates
        yield Panel(
            name, [(r, charts.rate_bar(r, stressed=stressed)) for r in (a, b)], gap, stressed
        )


def _affected(record: Record, panels: list[Panel]) -> Iterator[str]:
    good = record.spec.favourable == "positive"
    # What befell the group that has more of it, and whether that is the one with the higher rate.
    harms = {
        "true_positive_rate": ("wrongly turned down" if good else "missed", False),
        "false_positive_rate": ("wrongly selected" if good else "wrongly flagged", True),
        "selection_rate": ("turned down" if good else "flagged", not good),
    }
    for panel in panels:
        if panel.stressed and panel.gap and panel.rate in harms:
            harm, higher = harms[panel.rate]
            sides = (rate for rate, _ in panel.sides)
            worse, better = sorted(sides, key=lambda rate: rate.value or 0, reverse=higher)
            yield (
                f"In the {formats.shortened(worse.group)} group, about "
                f"{round(panel.gap * worse.denominator):,} more cases were {harm} than at the "
                f"{formats.shortened(better.group)} group’s rate."
            )


def _others(record: Record, lead: Finding | None) -> list[tuple[str, bool, list[str]]]:
    """Each kind of finding once, with the attributes that show it."""
    kinds: dict[tuple[str, bool], list[str]] = {}
    for finding in record.findings:
        if finding is not lead and finding.code not in ("small_denominator", "no_labels"):
            attributes = kinds.setdefault((finding.code, finding.confirmed), [])
            name = finding.attribute
            if finding.code == "flagged_gap":
                name = f"{METRIC_TITLES[str(finding.metric)].lower()} by {name}"
            if name and name not in attributes:
                attributes.append(name)
    return [(code, confirmed, attributes) for (code, confirmed), attributes in kinds.items()]


def _undecided(record: Record) -> Iterator[str]:
    labelled = record.counts.overall.labelled
    if not labelled:
        yield (
            "The data has no labels, so accuracy, error rates, equalized odds and precision could "
            "not be checked."
        )
    gaps = [gap for gap in record.results.gaps if METRICS[gap.metric].applies_to(record.counts)]
    if open_gaps := [gap for gap in gaps if gap.verdict in ("inconclusive", "undefined")]:
        groups = list(dict.fromkeys(gap.group for gap in open_gaps))
        yield (
            f"Of {len(gaps):,} comparisons, {len(open_gaps):,} could be neither flagged nor "
            f"cleared, for {formats.few(groups)}. That is no evidence of fairness."
        )
    small = [f for f in record.findings if f.code == "small_denominator"]
    if names := [str(name) for f in small for name in (f.group, *(g for g, _ in f.related))]:
        least = record.spec.min_denominator
        yield f"Some rates rest on fewer than {least} cases: {formats.few(names)}."
    if record.comparison and (gone := [group for _, group in record.comparison.vanished]):
        yield f"The baseline had rows for {formats.few(gone)}, and this audit has none."
    yield from map(str, record.notices)
    single = record.counts.single
    if empty := [name for a in single for name, c in a.groups.items() if not c.rows]:
        yield f"No audited row belongs to {formats.few(empty)}."
    if unknown := [a for a in single if UNKNOWN in a.groups]:
        counts = [f"{a.name} in {a.groups[UNKNOWN].rows:,}" for a in unknown]
        yield f"Rows whose group is unknown join no comparison: {formats.few(counts)}."
