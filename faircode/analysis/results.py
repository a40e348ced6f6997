"""From counts to everything that an audit concludes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

from faircode.analysis.caveats import caveats
from faircode.analysis.disparities import Disparities, Finding
from faircode.analysis.gaps import DIGITS, Gap, interval_method
from faircode.analysis.pairs import Comparison, WidestGap, compare
from faircode.counts import UNKNOWN, Confusion, Counts
from faircode.measures.metrics import METRICS, checked_metrics
from faircode.measures.rates import RATES
from faircode.settings import Settings

Outcome = Literal["warning", "flagged", "inconclusive", "within_tolerance"]
EVERYONE = "(everyone)"

_DIFFERENCES = [metric for metric in METRICS if metric.kind == "difference"]
# Findings that explain the data without standing in the way of a pass.
_EXPLANATORY = {"base_rates_differ", "similar_group_names", "no_labels"}


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A row of rates.csv. With weights, `value` is weighted and the counts remain rows."""

    attribute: str
    group: str
    rate: str
    numerator: int
    denominator: int
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    effective_n: float | None = None
    note: str = ""


@dataclass(frozen=True)
class Results:
    """`worst` is `widest` for single attributes without the noise of tiny groups."""

    outcome: Outcome
    overall: tuple[Estimate, ...]
    rates: tuple[Estimate, ...]
    gaps: tuple[Gap, ...]
    widest: tuple[WidestGap, ...]
    worst: tuple[WidestGap, ...]
    corrections: dict[str, int]


def analyse(counts: Counts, settings: Settings) -> tuple[Results, tuple[Finding, ...]]:
    comparisons = compare(counts.attributes, settings)
    gaps = tuple(gap for comparison in comparisons for gap in comparison.gaps())
    widest = tuple(gap for c in comparisons for metric in _DIFFERENCES if (gap := c.widest(metric)))
    disparities = [finding for c in comparisons for finding in Disparities(c).findings()]
    disparities.sort(key=lambda f: (not f.confirmed, f.code != "masked_error_gap"))
    findings = (*disparities, *caveats(counts, comparisons, settings))
    results = Results(
        outcome=_outcome(counts, gaps, widest, findings, settings),
        overall=tuple(_estimates(EVERYONE, EVERYONE, counts.overall, settings)),
        rates=tuple(
            estimate
            for attribute in counts.attributes
            for group, confusion in attribute.groups.items()
            for estimate in _estimates(attribute.name, group, confusion, settings)
        ),
        gaps=gaps,
        widest=widest,
        worst=tuple(_worst([c for c in comparisons if not c.attribute.intersection_of])),
        corrections={c.attribute.name: c.judge.correction for c in comparisons},
    )
    return results, findings


def _estimates(
    attribute: str, group: str, confusion: Confusion, settings: Settings
) -> Iterator[Estimate]:
    method = interval_method(settings)
    for rate in RATES:
        numerator, denominator = rate.counts(confusion)
        p = rate.of(confusion)
        low, high = method.rate(p) if p else (None, None)
        yield Estimate(
            attribute=attribute,
            group=group,
            rate=rate.name,
            numerator=numerator,
            denominator=denominator,
            value=p.value if p else None,
            ci_low=low,
            ci_high=high,
            effective_n=float(p.size) if p else None,
            note="" if p else f"no {rate.among}{' with weight' if denominator else ''}",
        )


def _worst(comparisons: Sequence[Comparison]) -> Iterator[WidestGap]:
    # Noise in tiny groups would top every ranking, so they count only where nothing else does.
    for comparison, metric in product(comparisons, _DIFFERENCES):
        if gap := comparison.widest(metric, solid_only=True) or comparison.widest(metric):
            yield gap


def _outcome(
    counts: Counts,
    gaps: Sequence[Gap],
    widest: Sequence[WidestGap],
    findings: Sequence[Finding],
    settings: Settings,
) -> Outcome:
    confirmed = {finding.code for finding in findings if finding.confirmed}
    if confirmed:
        return "warning" if "masked_error_gap" in confirmed else "flagged"
    checked = checked_metrics(counts)
    single = [attribute for attribute in counts.attributes if not attribute.intersection_of]
    cleared = (
        all(gap.verdict == "within_tolerance" for gap in gaps if gap.metric in checked)
        and all(round(gap.value, DIGITS) <= settings.tolerance for gap in widest)
        and all(finding.code in _EXPLANATORY for finding in findings)
        and all(c.rows or name == UNKNOWN for a in single for name, c in a.groups.items())
    )
    return "within_tolerance" if cleared else "inconclusive"
