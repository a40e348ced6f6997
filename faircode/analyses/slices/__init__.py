"""Where does the model err most, among the values of one or two columns?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from faircode.analyses.base import Analysis, Found, Logged, Table
from faircode.analyses.slices.search import SliceSearch
from faircode.analyses.stored import Slice
from faircode.count_table import Cell
from faircode.counting.row_counter import RowCounter
from faircode.findings import Finding
from faircode.privacy.disclosure import Disclosure
from faircode.spec import AuditSpec


def _was_searched(found: Found) -> bool:
    """A search that finds nothing is a result too."""
    return isinstance(found.rules, AuditSpec) and bool(found.rules.slices)


class SlicesAnalysis(Analysis):
    name = "slices"
    tables = (Table("slices", Slice, lambda found: found.explanation.slices, _was_searched),)

    def count(self, found: Found, counter: RowCounter, disclosure: Disclosure) -> Found:
        if not (counter.spec.slices and found.counts.overall.labelled):
            return found
        search = SliceSearch(counter, found.counts.overall)
        cells_of: dict[Slice, list[Cell]] = {}
        for candidate in search.strongest:
            measured = search.measured(candidate)
            if measured:
                cells_of[measured] = [search.cell_of(candidate)]
        slices = disclosure.of_cells(cells_of, search.table_with).figures
        explanation = replace(
            found.explanation,
            slices=_worth_listing(slices),
            slices_tried=sum(search.tests.values()),
        )
        return replace(found, explanation=explanation)

    def findings(self, found: Found) -> Iterator[Finding]:
        confirmed = [own for own in found.explanation.slices if own.confirmed]
        if confirmed:
            number = len({own.slice for own in confirmed})
            yield Finding(code="weak_slice", evidence=vars(confirmed[0]) | {"slices": number})

    def logged(self, found: Found) -> Iterator[Logged]:
        if _was_searched(found):
            yield Logged("confirmed_slices", sum(own.confirmed for own in found.explanation.slices))

    def taken_as_stored(self, found: Found) -> str | None:
        return "slices" if found.explanation.slices_tried else None


def _worth_listing(strongest_first: Sequence[Slice]) -> tuple[Slice, ...]:
    """Those that are confirmed, and each rate's strongest even where it may be chance."""
    listed: list[Slice] = []
    for own in strongest_first:
        if own.confirmed or all(other.rate != own.rate for other in listed):
            listed.append(own)
    return tuple(sorted(listed, key=lambda own: own.p_adjusted))
