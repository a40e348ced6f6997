"""How much a report shows. The CSV files and the record have everything."""

from dataclasses import dataclass

SUMMARY_PAGES = 2
MOST_PAGES = 40
MONITORING_PAGES = 4


@dataclass(frozen=True, kw_only=True)
class SummaryCapacity:
    """The most of each thing on the first pages, which hold the decision."""

    harmed: int = 5
    grid_lines: int = 16
    names: int = 4
    moved: int = 3
    waivers: int = 4
    type_size: float = 1.06


@dataclass(frozen=True, kw_only=True)
class DetailCapacity:
    """The most of each thing in the other sections. No printed table is longer than a page."""

    attributes: int = 6
    groups: int = 12
    intersections: int = 6
    cells: int = 6
    findings: int = 12
    score_views: int = 4
    changes: int = 24
    not_judged: int = 600  # names in a paragraph
    lines: int = 24  # of any other table or list
    explained: int = 8  # lines of a table that explains
    splits: int = 1  # gaps that are shown by stratum or by input
    trends: int = 7  # groups whose gaps are drawn by period


# A PDF takes the first of each with which it keeps to its pages.
SUMMARY_CAPACITIES = (
    SummaryCapacity(),
    SummaryCapacity(type_size=0.9),
    SummaryCapacity(harmed=3, grid_lines=10, names=2, moved=2, waivers=1, type_size=0.85),
    SummaryCapacity(harmed=2, grid_lines=6, names=1, moved=1, waivers=0, type_size=0.78),
)
DETAIL_CAPACITIES = (
    DetailCapacity(),
    DetailCapacity(
        attributes=4,
        groups=8,
        intersections=3,
        cells=5,
        findings=8,
        score_views=2,
        changes=16,
        not_judged=300,
        lines=16,
        trends=5,
    ),
    DetailCapacity(
        attributes=2,
        groups=6,
        intersections=1,
        cells=4,
        findings=6,
        score_views=1,
        changes=10,
        not_judged=150,
        lines=10,
        trends=3,
    ),
)
ON_SCREEN = DetailCapacity(
    attributes=100,
    groups=1000,
    intersections=60,
    cells=100,
    findings=500,
    score_views=40,
    changes=2000,
    not_judged=100_000,
    lines=2000,
    explained=200,
    splits=12,
    trends=60,
)
