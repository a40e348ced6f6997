"""Which charts a plot of one attribute holds."""

from collections.abc import Iterator

from faircode.analysis.results import Results
from faircode.margins import AttributeCounts, Counts
from faircode.measures.metrics import METRICS
from faircode.measures.rates import FALSE_POSITIVE_RATE, SELECTION_RATE, TRUE_POSITIVE_RATE
from faircode.present.charts import Chart, gap_axis, gap_chart, rate_chart
from faircode.spec import Rules

MOST_GROUPS = 40


def _drawn(attribute: AttributeCounts) -> set[str]:
    groups = attribute.compared
    return set(sorted(groups, key=lambda name: -groups[name].rows)[:MOST_GROUPS])


def rate_panels(results: Results, attribute: AttributeCounts) -> Iterator[Chart]:
    drawn = _drawn(attribute)
    own = [r for r in results.rates if r.attribute == attribute.name and r.group in drawn]
    for rate in (SELECTION_RATE, TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE):
        rates = [r for r in own if r.rate == rate.name]
        if any(r.value is not None for r in rates):
            yield rate_chart(rates)


def gap_panels(
    results: Results, attribute: AttributeCounts, counts: Counts, rules: Rules
) -> Iterator[Chart]:
    drawn = _drawn(attribute)
    own = [g for g in results.gaps if g.attribute == attribute.name and g.group in drawn]
    for metric in (metric for metric in METRICS.values() if metric.applies_to(counts)):
        if gaps := [gap for gap in own if gap.metric == metric.name]:
            yield gap_chart(gaps, gap_axis(gaps, metric, rules), metric.band(rules))
