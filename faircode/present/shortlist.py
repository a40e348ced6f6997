"""How a shortlist is described, and how its gaps are shown as it grows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from faircode.analyses.stored import Shortlisted, ShortlistGap
from faircode.measures.axis import Axis
from faircode.present.charts import INK, RULE, SERIES, Chart, Dot, Line, Mark
from faircode.present.svg import Image, draw
from faircode.present.wording import series
from faircode.shortlist import Shortlist

_CHART = (420, 150)


def size_in_words(size: float) -> str:
    """A share is below 1, and a number of places is not."""
    return f"top {size:,.0f}" if size >= 1 else f"top {size * 100:.4g}%"


def selection_in_words(shortlist: Shortlist) -> str:
    """Such as "the top 3 within each requisition"."""
    words = f"the {size_in_words(shortlist.size)}"
    if shortlist.within:
        words += f" within each {series(shortlist.within)}"
    return f"{words}, lowest first" if shortlist.ascending else words


def places_in_words(facts: Shortlisted) -> str:
    lists = f" on {facts.lists:,} lists" if facts.lists > 1 else ""
    if facts.selected <= facts.places:
        return f"There are {facts.places:,} places{lists}, and nobody ties at the cut."
    return (
        f"There are {facts.places:,} places{lists}. Everyone who ties at the cut counts as "
        f"selected, which makes {facts.selected:,}."
    )


@dataclass(frozen=True)
class SizesTable:
    """One attribute's gaps, by group from the largest, and then by size."""

    attribute: str
    reference: str
    sizes: list[float]
    audited: float
    groups: dict[str, dict[float, ShortlistGap]]

    @property
    def headings(self) -> list[str]:
        return [size_in_words(size).capitalize() for size in self.sizes]

    @property
    def image(self) -> Image:
        drawn = list(self.groups.items())[: len(SERIES)]
        values = [gap.value for _, gaps in drawn for gap in gaps.values()]
        reach = 1.1 * max(0.05, *map(abs, values))
        ends = (-0.3, len(self.sizes) - 0.7)
        audited = self.sizes.index(self.audited)
        marks: list[Mark] = [
            Line([(end, 0) for end in ends], RULE, 0.8),
            Line([(audited, -reach), (audited, reach)], INK, 0.6),
        ]
        for (group, gaps), (colour, dash) in zip(drawn, SERIES, strict=False):
            points = [(self.sizes.index(size), gap.value) for size, gap in gaps.items()]
            marks += [Line(points, colour, 1.3, dash, group), *(Dot(at, colour) for at in points)]
        x = Axis(*ends, "Size of the shortlist", names=self.headings)
        y = Axis(-reach, reach, "Gap, points", 100)
        return draw(Chart("The selection rate gap at each size", x, y, marks), *_CHART)


def sizes_tables(gaps: Sequence[ShortlistGap]) -> list[SizesTable]:
    by_attribute: dict[str, list[ShortlistGap]] = defaultdict(list)
    for gap in gaps:
        by_attribute[gap.attribute].append(gap)
    tables = []
    for attribute, own in by_attribute.items():
        groups: dict[str, dict[float, ShortlistGap]] = defaultdict(dict)
        for gap in own:
            groups[gap.group][gap.size] = gap
        sizes = sorted({gap.size for gap in own})
        audited = next((gap.size for gap in own if gap.is_audited), None)
        if audited:
            tables.append(SizesTable(attribute, own[0].reference, sizes, audited, dict(groups)))
    return tables
