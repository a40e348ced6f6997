"""The charts that `plot()` draws for one attribute."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal, get_args

from faircode.analyses.base import Found
from faircode.comparing.results import Results
from faircode.counts import AttributeCounts, Counts, table_of
from faircode.errors import InputError, listing
from faircode.measures.units import AMOUNT
from faircode.present.charts import (
    Chart,
    Line,
    confusion_chart,
    estimate_chart,
    gap_axis,
    gap_chart,
    score_charts,
    spread_chart,
)
from faircode.present.naming import Naming
from faircode.present.wording import printable, shortened
from faircode.spec import Rules
from faircode.tasks import task_of

MOST_GROUPS = 40
Pictures = dict[str, tuple[tuple[float, ...], ...]]  # as in `AttributeCounts`
Name = Callable[[str], str]  # gives a group's name as it is to be shown
PlotKind = Literal["rates", "gaps", "scores", "spread"]
_NEEDS = {
    "scores": "`score=`, and groups with enough of both labels",
    "spread": "several classes with labels, or a regression",
}


def plot_panels(
    found: Found, kind: PlotKind, attribute: str | None
) -> list[tuple[str, list[Chart]]]:
    """A title and its charts for each table of this attribute, or of every single one."""
    known = [own.name for own in found.counts.attributes]
    for given, choices in ((kind, get_args(PlotKind)), (attribute, known)):
        if given is not None and given not in choices:
            raise InputError(f"plot() has no {given!r}. Choose from {listing(choices)}.")
    names = [attribute] if attribute else [own.name for own in found.counts.single]
    naming = Naming(found.rules)
    panels = []
    for table in found.counts.tables:
        charts = list(_charts(found, kind, table)) if table.name in names else []
        if charts:
            title = naming.attribute(table.name, table.of_class)
            if kind == "gaps":
                title += f", against {naming.group(table.name, table.reference)}"
            if kind != "spread":  # those have their names
                name = partial(naming.group, table.name)
                charts = [_with_groups_named(chart, name) for chart in charts]
            panels.append((title, charts))
    if not panels:
        raise InputError(
            f"There are no {kind} to plot. That needs {_NEEDS.get(kind, 'two groups')}."
        )
    return panels


def _with_groups_named(chart: Chart, name: Name) -> Chart:
    marks = [
        replace(mark, label=name(mark.label)) if isinstance(mark, Line) else mark
        for mark in chart.marks
    ]
    rows = replace(chart.y, names=[name(group) for group in chart.y.names])
    return replace(chart, y=rows, marks=marks)


def _charts(found: Found, kind: PlotKind, table: AttributeCounts) -> Iterable[Chart]:
    if kind == "rates":
        return rate_panels(found.results, table, found.rules)
    if kind == "gaps":
        return gap_panels(found.results, table, found.counts, found.rules)
    if kind == "spread":
        return picture_panels(table, found.counts, found.rules)
    return score_charts(found.scores, table.name) if found.scores else ()


def _largest_groups(attribute: AttributeCounts) -> set[str]:
    groups = attribute.compared
    return set(sorted(groups, key=lambda name: -groups[name].rows)[:MOST_GROUPS])


def rate_panels(results: Results, attribute: AttributeCounts, rules: Rules) -> Iterator[Chart]:
    drawn = _largest_groups(attribute)
    own = [row for row in results.rates if table_of(row) == attribute.key and row.group in drawn]
    for measure in task_of(rules).words.layout.plotted:
        estimates = [row for row in own if row.rate == measure.name]
        ends = [end for row in estimates for end in (row.ci_low, row.ci_high) if end is not None]
        if ends:
            axis = measure.unit.value_axis(measure.title.capitalize(), ends)
            yield estimate_chart(measure, estimates, axis)


def gap_panels(
    results: Results, attribute: AttributeCounts, counts: Counts, rules: Rules
) -> Iterator[Chart]:
    drawn = _largest_groups(attribute)
    own = [gap for gap in results.gaps if table_of(gap) == attribute.key and gap.group in drawn]
    for metric in task_of(rules).metrics:
        gaps = [gap for gap in own if gap.metric == metric.name]
        if gaps and metric.applies_to(counts):
            band = None if metric.is_standardised else metric.band(rules)
            yield gap_chart(gaps, gap_axis(gaps, metric, rules), band, rules)


def picture_panels(attribute: AttributeCounts, counts: Counts, rules: Rules) -> list[Chart]:
    """Each group's confusion, or the spread of its predictions."""
    drawn = _largest_groups(attribute)
    pictures = {name: own for name, own in attribute.pictures.items() if name in drawn}
    if not pictures:
        return []
    charts_of = _PICTURES[task_of(rules).words.layout.group_picture]
    return charts_of(pictures, counts, partial(Naming(rules).group, attribute.name))


def _confusions(pictures: Pictures, counts: Counts, name: Name) -> list[Chart]:
    charts = []
    for group, rows in pictures.items():
        chart = confusion_chart(counts.classes, rows)
        title = f"Given class: {shortened(printable(name(group)), 24)}"
        charts.append(replace(chart, x=replace(chart.x, title=title)))
    return charts


def _spreads(pictures: Pictures, _: Counts, name: Name) -> list[Chart]:
    quantiles = {name(group): rows[0] for group, rows in pictures.items()}
    values = [value for own in quantiles.values() for value in own]
    return [spread_chart(quantiles, AMOUNT.value_axis("Prediction", values))]


_PICTURES = {"confusion": _confusions, "spread": _spreads}
