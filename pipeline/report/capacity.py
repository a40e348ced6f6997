"""How much a report shows. The CSV files and the record have everything."""

from dataclasses import dataclass, replace

from faircode.toolkit.wording import Summary

SUMMARY_PAGES = 2
MOST_PAGES = 40
MONITORING_PAGES = 4


@dataclass(frozen=True, kw_only=True)
class SummaryCapacity:
    """The most of each thing on the first pages, which hold the decision."""

    harmed: int = 5
    lines: int = 4  # of any other section of page one
    open: int = 9
    grid_lines: int = 16
    longest_name: int = 100
    is_picture_on_page_one: bool = True
    type_size: float = 1.0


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
_LATER_PICTURE = SummaryCapacity(lines=3, is_picture_on_page_one=False, type_size=0.96)
SUMMARY_CAPACITIES = (
    SummaryCapacity(),
    SummaryCapacity(lines=3, type_size=0.92),
    _LATER_PICTURE,
    replace(_LATER_PICTURE, harmed=4, open=6, grid_lines=13, type_size=0.9),
    replace(_LATER_PICTURE, harmed=2, lines=2, open=4, grid_lines=8, type_size=0.85),
    replace(
        _LATER_PICTURE, harmed=1, lines=1, open=2, grid_lines=4, longest_name=40, type_size=0.78
    ),
)
SUMMARY_ON_SCREEN = SummaryCapacity(harmed=8, lines=6, open=20, grid_lines=24)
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


def in_capacity(summary: Summary, most: SummaryCapacity) -> Summary:
    of_section = {
        "worse_off": most.harmed,
        "changes": most.lines + 2,
        "search": 4,
        "open": most.open,
    }
    return summary.cut(most.lines, of_section)
