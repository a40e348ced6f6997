"""Which charts a plot of one attribute holds."""

from collections.abc import Iterator
from dataclasses import replace

from faircode.comparing.results import Results
from faircode.counts import AttributeCounts, Counts, table_of
from faircode.measures.means import MEANS, Mean
from faircode.measures.rates import FALSE_POSITIVE_RATE, SELECTION_RATE, TRUE_POSITIVE_RATE
from faircode.present.charts import (
    Chart,
    amount_axis,
    confusion_chart,
    gap_axis,
    gap_chart,
    mean_chart,
    rate_chart,
    spread_chart,
)
from faircode.present.wording import printable, shortened
from faircode.spec import Rules
from faircode.tasks import every_metric

MOST_GROUPS = 40


def _drawn(attribute: AttributeCounts) -> set[str]:
    groups = attribute.compared
    return set(sorted(groups, key=lambda name: -groups[name].rows)[:MOST_GROUPS])


def rate_panels(results: Results, attribute: AttributeCounts) -> Iterator[Chart]:
    drawn = _drawn(attribute)
    own = [r for r in results.rates if table_of(r) == attribute.key and r.group in drawn]
    for rate in (SELECTION_RATE, TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE, *MEANS[1:]):
        rates = [r for r in own if r.rate == rate.name]
        if any(r.value is not None for r in rates):
            yield mean_chart(rates) if isinstance(rate, Mean) else rate_chart(rates)


def gap_panels(
    results: Results, attribute: AttributeCounts, counts: Counts, rules: Rules
) -> Iterator[Chart]:
    drawn = _drawn(attribute)
    own = [g for g in results.gaps if table_of(g) == attribute.key and g.group in drawn]
    for metric in (metric for metric in every_metric().values() if metric.applies_to(counts)):
        if gaps := [gap for gap in own if gap.metric == metric.name]:
            band = None if metric.is_standardised else metric.band(rules)
            yield gap_chart(gaps, gap_axis(gaps, metric, rules), band)


def picture_panels(attribute: AttributeCounts, counts: Counts) -> Iterator[Chart]:
    """Each group's confusion, or the spread of its predictions."""
    drawn = _drawn(attribute)
    pictures = {name: own for name, own in attribute.pictures.items() if name in drawn}
    if counts.classes:
        for name, rows in pictures.items():
            chart = confusion_chart(counts.classes, rows)
            yield replace(
                chart, x=replace(chart.x, title=f"Given class: {shortened(printable(name), 24)}")
            )
    elif pictures:
        x = amount_axis([value for (own,) in pictures.values() for value in own], "Prediction")
        yield spread_chart({name: own for name, (own,) in pictures.items()}, x)
