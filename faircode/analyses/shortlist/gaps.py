"""One attribute's gaps within lists. A shortlist of all rows is one list."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import narwhals as nw

from faircode.analyses.controls.gaps import (
    all_pairs_of,
    matched_gap,
    never_cleared,
    with_verdict_of,
)
from faircode.analyses.stored import ControlledGap, ShortlistGap
from faircode.comparing.group_pairs import REFERENCE_PLACE, GroupPairs
from faircode.count_table import CELL
from faircode.counting.list_parts import list_parts
from faircode.counting.members import with_members
from faircode.counting.ranking import Ranking
from faircode.counting.row_counter import RowCounter
from faircode.counts import UNKNOWN
from faircode.inference.averages import DIGITS, Sides
from faircode.inference.intervals import ScoreIntervals
from faircode.matching.lists import ListMatch, RowRate, match_lists
from faircode.measures.base import Measure
from faircode.measures.metrics import Metric, tested_measures
from faircode.measures.rates import SELECTION_RATE
from faircode.privacy.rounding import Rounding
from faircode.values import BLANK

_MOST_UNMATCHED = 0.5  # of a group's cases, in lists without its reference
_EVERYONE = "everyone"  # a column that is 1 in every row
_FEW_LISTS = 20  # The results of so few could be solved for.


class WithinLists:
    """It makes one pass over the rows, and a second where they name people."""

    def __init__(
        self, pairs: GroupPairs, counter: RowCounter, ranking: Ranking, rounding: Rounding
    ) -> None:
        self._pairs = pairs
        self._spec = spec = counter.spec
        self._rounding = rounding
        attribute = pairs.attribute
        self._unknown = None if attribute.intersection_of else pairs.with_unknown()
        self._names = [*pairs.names, UNKNOWN] if self._unknown else pairs.names
        self._sizes = {} if attribute.intersection_of else ranking.selects
        self._measures: list[Measure] = []
        if spec.list_roles:
            metrics = [metric for metric in pairs.metrics if spec.label or not metric.needs_labels]
            self._measures = tested_measures(metrics)

        rates, columns = _row_rates(self._measures, self._sizes.values())
        groups = [attribute.members.get(name, (name,)) for name in self._names]
        by = spec.roles_of(attribute.parts)
        are_alike = not (spec.list_roles or spec.weight or spec.person)
        rows = counter.coded_frame(by, merged_by="place" if are_alike else None)
        rows = with_members(rows, counter, by, groups).with_columns(**columns)
        most = min(all_pairs_of(attribute), len(pairs.names)) if spec.list_roles else 0
        lists, parts = [_EVERYONE], [rows]
        if spec.list_roles:
            lists = list(spec.list_roles)
            parts = list_parts(rows, lists, int(counter.table().sums["records"].sum()))
        self._matches = match_lists(rows, parts, lists, rates, most)
        self._most = most

    def gaps(self) -> Iterator[ControlledGap]:
        """Those against the reference come first. The other pairs are for the gate."""
        if not self._measures:
            return
        pairs = [(first, REFERENCE_PLACE) for first in range(1, len(self._names))]
        pairs += [(first, second) for first in range(self._most) for second in range(1, first)]
        for pair in pairs:
            for metric in self._pairs.metrics:
                exact = self._gap(metric, pair, is_rounded=False)
                shown = self._gap(metric, pair, is_rounded=True)
                yield exact if shown == exact else with_verdict_of(exact, shown)

    def _gap(self, metric: Metric, pair: tuple[int, int], *, is_rounded: bool) -> ControlledGap:
        group, reference = (self._names[place] for place in pair)
        pairs = self._unknown if self._unknown and group == UNKNOWN else self._pairs
        matched: dict[Measure, Sides | None] = {}
        unmatched = None
        for measure in metric.measures:
            wholes = pairs.estimate(measure, group), pairs.estimate(measure, reference)
            if not (wholes[0] and wholes[1]):
                continue
            match = self._match(measure, pair)
            sides = match.sides if match else None
            if match and is_rounded:
                sides = self._publishable(match, (wholes[0].total, wholes[1].total))
            matched[measure] = sides
            share = 1 - sides[0].total / wholes[0].total if sides else 1
            unmatched = max(unmatched or 0.0, round(share, 3))
        gap = matched_gap(pairs, metric, (group, reference), matched, unmatched, "in the same list")
        if pair[1] == REFERENCE_PLACE and (unmatched or 0) > _MOST_UNMATCHED:
            return never_cleared(gap)
        return gap

    def _match(self, measure: Measure, pair: tuple[int, int]) -> ListMatch | None:
        place = [own.test for own in self._measures].index(measure.test)
        match = self._matches.get((*pair, f"m{place}"))
        if match is None or measure == self._measures[place]:
            return match
        ours, theirs = match.sides  # The other measure of one test is its complement.
        return replace(match, sides=(ours.complement(), theirs.complement()))

    def _publishable(self, match: ListMatch, cases: tuple[int, int]) -> Sides | None:
        """Rounded where a few people are left unmatched, or stand out in one of a few lists."""
        least = self._rounding.least
        left_out = [whole - side.total for whole, side in zip(cases, match.sides, strict=True)]
        stands_out = 1 < match.lists < _FEW_LISTS and match.fewest < least
        if least == 1 or not (any(left_out) or match.lists > 1):
            return match.sides
        if min(side.size for side in match.sides) < 2 * least:
            return None
        if not (stands_out or any(0 < rows < least for rows in left_out)):
            return match.sides
        rounded = []
        for side, whole in zip(match.sides, cases, strict=True):
            [value] = self._rounding.rounded([side.value], least / side.size)
            size = float(f"{side.size:.2g}")
            rounded.append(replace(side, value=value, size=size, total=whole, events=0))
        return rounded[0], rounded[1]

    def by_size(self) -> Iterator[ShortlistGap]:
        """Each group against the reference."""
        pairs, shortlist = self._pairs, self._spec.shortlist
        assert shortlist, "only a shortlist has a ranking"
        reference, *groups = pairs.names
        for first, group in enumerate(groups, start=1):
            cases = [SELECTION_RATE.cases(pairs.groups[name]) for name in (group, reference)]
            for place, size in enumerate(self._sizes):
                match = self._matches.get((first, REFERENCE_PLACE, f"s{place}"))
                sides = match and self._publishable(match, (cases[0], cases[1]))
                if not sides:
                    continue
                low, high = ScoreIntervals(pairs.rules.alpha).difference(*sides)
                yield ShortlistGap(
                    attribute=pairs.attribute.name,
                    group=group,
                    reference=reference,
                    size=size,
                    is_audited=size == shortlist.size,
                    rate=sides[0].value,
                    reference_rate=sides[1].value,
                    value=round(sides[0].value - sides[1].value, DIGITS),
                    ci_low=low,
                    ci_high=high,
                )


def _row_rates(
    measures: Sequence[Measure], sizes: Iterable[nw.Expr]
) -> tuple[dict[str, RowRate], dict[str, nw.Expr]]:
    """The rates of these measures and of selection at these sizes, and the columns they name."""
    columns = {_EVERYONE: nw.lit(1)}

    def column_of(cells: list[float]) -> str:
        if all(cells):
            return _EVERYONE
        name = "cells" + "".join(f"{cell:.0f}" for cell in cells)
        columns[name] = _is_among(cells)
        return name

    rates = {}
    for place, measure in enumerate(measures):
        events, cases = map(column_of, measure.indicators.tolist())
        rates[f"m{place}"] = RowRate(cases, events)
    for place, selects in enumerate(sizes):
        columns[f"size{place}"] = selects.cast(nw.Int32)
        rates[f"s{place}"] = RowRate(_EVERYONE, f"size{place}")
    return rates, columns


def _is_among(cells: list[float]) -> nw.Expr:
    """For rows whose label and decision are coded."""
    is_in = [
        (nw.col("label") == label) & (nw.col("decision") == decision)
        for label in (0, 1, BLANK)
        for decision in (0, 1)
        if cells[CELL[label, decision]]
    ]
    return nw.any_horizontal(is_in, ignore_nulls=True).cast(nw.Int32)
