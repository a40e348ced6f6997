"""How much a report shows. The CSV files and the record have everything."""

from dataclasses import dataclass

FRONT_PAGES, MOST_PAGES, MONITORING_PAGES = 2, 40, 4


@dataclass(frozen=True)
class Front:
    """The most of each thing on the pages that hold the decision."""

    harmed: int = 5
    grid_lines: int = 16
    names: int = 4
    moved: int = 3
    waivers: int = 4
    type_size: float = 1.06


@dataclass(frozen=True)
class Room:
    """The same for the rest. No printed table is longer than a page."""

    attributes: int = 6
    groups: int = 12
    intersections: int = 6
    cells: int = 6
    findings: int = 12
    score_views: int = 4
    changes: int = 24
    lines: int = 24  # of any other table or list
    explained: int = 8  # lines of a table that explains
    splits: int = 1  # gaps that are shown by stratum or by input
    trends: int = 7  # groups whose gaps are drawn by period


# A PDF takes the first of each with which it keeps to its pages.
FRONTS = (Front(), Front(type_size=0.9), Front(3, 10, 2, 2, 1, 0.85), Front(2, 6, 1, 1, 0, 0.78))
ROOMS = (Room(), Room(4, 8, 3, 5, 8, 2, 16, 16, trends=5), Room(2, 6, 1, 4, 6, 1, 10, 10, trends=3))
ON_SCREEN = Room(100, 1000, 60, 100, 500, 40, 2000, 2000, 200, 12, 60)
