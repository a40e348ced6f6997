"""The tables that New York City's Local Law 144 asks of a bias audit, in unweighted people."""

from dataclasses import dataclass, replace

from faircode.toolkit.results import (
    SELECTION_RATE,
    UNKNOWN,
    AttributeCounts,
    Counts,
    GroupCounts,
    Scores,
)
from pipeline.config.schema import Settings

SMALL_SHARE = 0.02  # The law lets a smaller category be left out of the impact ratios.


@dataclass(frozen=True)
class Category:
    """A line of a table. Its `impact_ratio` is its rate over the highest rate."""

    name: str
    applicants: int
    selected: int
    rate: float | None
    impact_ratio: float | None
    excluded: bool


@dataclass(frozen=True)
class LawTable:
    """With `by_score`, the selected are those who score above the `median`.

    `unknown` is the number of people in no category. With `counts_rows`, a person who has several
    rows counts once for each.
    """

    attribute: str
    by_score: bool
    categories: list[Category]
    unknown: int
    median: float | None = None
    counts_rows: bool = False


def law_tables(config: Settings, whole: Counts, scores: Scores | None) -> list[LawTable]:
    """The law asks for every category, however small."""
    law = config.report.local_law_144
    if law is None:
        return []
    names = [config.attribute(law.sex), config.attribute(law.race)]
    singles = [own for name in names for own in whole.attributes if own.name == name]
    crossed = [own for own in whole.attributes if set(own.intersection_of) == set(names)]
    attributes = singles + crossed
    least = SMALL_SHARE * whole.overall.heads if law.exclude_small else 0

    tables = []
    for attribute in attributes:
        selected = {name: _favoured(group, config) for name, group in attribute.groups.items()}
        tables.append(_table(attribute, selected, least))
    if scores and scores.above_median:
        for attribute in attributes:
            table = _table(attribute, scores.above_median[attribute.name], least)
            tables.append(replace(table, by_score=True, median=scores.median))
    return tables


def _favoured(group: GroupCounts, config: Settings) -> int:
    """The people with any favourable decision."""
    if group.moments and group.moments.people:
        _, positive, negative = group.moments.people
    else:
        positive = SELECTION_RATE.numerator(group)
        negative = group.rows - positive
    return positive if config.favourable == "positive" else negative


def _table(attribute: AttributeCounts, selected: dict[str, int], least: float) -> LawTable:
    """A category with fewer people than `least` keeps its rate, and gets no impact ratio."""
    sizes = {name: group.heads for name, group in attribute.groups.items()}
    unknown = sizes.pop(UNKNOWN, 0)
    rates = {name: selected[name] / size for name, size in sizes.items() if size}
    included = {name: rate for name, rate in rates.items() if sizes[name] >= least}
    highest = max(included.values(), default=0)
    categories = [
        Category(
            name=name,
            applicants=size,
            selected=selected[name],
            rate=rates.get(name),
            impact_ratio=included[name] / highest if name in included and highest else None,
            excluded=name in rates and name not in included,
        )
        for name, size in sizes.items()
    ]
    return LawTable(attribute.name, by_score=False, categories=categories, unknown=unknown)
