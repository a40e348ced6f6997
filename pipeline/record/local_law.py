"""The tables that New York City's Local Law 144 asks of a bias audit, in unweighted people."""

from dataclasses import dataclass, replace

from faircode.analyses.stored import Scores
from faircode.counts import UNKNOWN, AttributeCounts, Counts
from faircode.group_counts import GroupCounts
from faircode.measures.rates import SELECTION_RATE
from pipeline.config.schema import Settings

SMALL_SHARE = 0.02


@dataclass(frozen=True)
class Category:
    name: str
    applicants: int
    selected: int
    rate: float | None
    impact_ratio: float | None
    excluded: bool


@dataclass(frozen=True)
class LawTable:
    attribute: str
    by_score: bool
    categories: list[Category]
    unknown: int
    median: float | None = None


def law_tables(config: Settings, whole: Counts, scores: Scores | None) -> list[LawTable]:
    """The law asks for every category, however small."""
    if (law := config.report.local_law_144) is None:
        return []
    names = [config.attribute(law.sex), config.attribute(law.race)]
    attributes = [a for name in names for a in whole.attributes if a.name == name]
    attributes += [a for a in whole.attributes if set(a.intersection_of) == set(names)]
    least = SMALL_SHARE * whole.overall.heads if law.exclude_small else 0

    def favoured(counts: GroupCounts) -> int:
        if counts.moments and counts.moments.people:  # those with any favourable decision
            return counts.moments.people[1 if config.favourable == "positive" else 2]
        positive = SELECTION_RATE.numerator(counts)
        return positive if config.favourable == "positive" else counts.rows - positive

    tables = [
        _table(a, {name: favoured(c) for name, c in a.groups.items()}, least, by_score=False)
        for a in attributes
    ]
    if scores and (above := scores.above_median):
        tables += [
            replace(_table(a, above[a.name], least, by_score=True), median=scores.median)
            for a in attributes
        ]
    return tables


def _table(
    attribute: AttributeCounts, selected: dict[str, int], least: float, *, by_score: bool
) -> LawTable:
    sizes = {name: counts.heads for name, counts in attribute.groups.items()}
    unknown = sizes.pop(UNKNOWN, 0)
    rates = {name: selected[name] / size for name, size in sizes.items() if size}
    included = {name: rate for name, rate in rates.items() if sizes[name] >= least}
    highest = max(included.values(), default=0)
    categories = [
        Category(
            name,
            size,
            selected[name],
            rates.get(name),
            included[name] / highest if name in included and highest else None,
            excluded=name in rates and name not in included,
        )
        for name, size in sizes.items()
    ]
    return LawTable(attribute.name, by_score, categories, unknown)
