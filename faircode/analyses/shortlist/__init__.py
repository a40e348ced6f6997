"""Who makes the shortlist: within the same list, and if it were shorter or longer?"""

from collections.abc import Iterator
from dataclasses import replace

from faircode.analyses.base import Analysis, Found, Logged, Table, parts_of
from faircode.analyses.shortlist.gaps import WithinLists
from faircode.analyses.stored import ControlledGap, Shortlisted, ShortlistGap, against_references
from faircode.comparing.pairing import pair_groups
from faircode.counting.row_counter import RowCounter
from faircode.measures.rates import SELECTION_RATE
from faircode.privacy.disclosure import Disclosure
from faircode.privacy.rounding import Rounding
from faircode.tasks import task_of


def _within_lists(found: Found) -> list[ControlledGap]:
    return against_references(found.explanation.within_lists, found.counts)


class ShortlistAnalysis(Analysis):
    name = "shortlist"
    tables = (
        Table("within_lists", ControlledGap, _within_lists),
        Table("shortlist", ShortlistGap, lambda found: found.explanation.shortlist_sizes),
    )

    def count(self, found: Found, counter: RowCounter, disclosure: Disclosure) -> Found:
        ranking, spec = counter.ranking, counter.spec
        if not (ranking and found.counts.overall.rows):
            return found
        selected = SELECTION_RATE.numerator(found.counts.overall)
        facts = Shortlisted(lists=ranking.lists, places=ranking.places, selected=selected)
        disclosure.of_groups([facts], lambda _: ())

        # The gate reads these gaps by their two-sided intervals, like those at equal controls.
        rules = replace(found.rules, one_sided_clearing=False)
        rounding = Rounding(disclosure.least)
        gaps: list[ControlledGap] = []
        sizes: list[ShortlistGap] = []
        for pairs in pair_groups(found.counts, rules, task_of(spec).metrics):
            attribute = pairs.attribute
            is_wanted = spec.list_roles or not attribute.intersection_of
            if is_wanted and len(pairs.names) > 1 and not attribute.information:
                matched = WithinLists(pairs, counter, ranking, rounding)
                gaps += matched.gaps()
                sizes += matched.by_size()
        explanation = replace(
            found.explanation,
            shortlisted=facts,
            within_lists=tuple(disclosure.coarsened(gaps, by=[rounding])),
            shortlist_sizes=tuple(disclosure.coarsened(sizes, by=[rounding])),
        )
        return replace(found, explanation=explanation)

    def logged(self, found: Found) -> Iterator[Logged]:
        single = {attribute.name for attribute in found.counts.single}
        for gap in _within_lists(found):
            if gap.attribute in single:
                parts = parts_of(gap, ("ci_low", "ci_high"))
                subjects = (gap.attribute, gap.group)
                yield Logged(f"within_lists_{gap.metric}", gap.value, subjects, parts)

    def taken_as_stored(self, found: Found) -> str | None:
        return "the shortlist's gaps by list and by size" if found.explanation.shortlisted else None
