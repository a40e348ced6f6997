"""What the report's section on a search shows. In print it keeps to two pages."""

from dataclasses import dataclass
from typing import Any

from faircode.toolkit.requests import metric_named
from faircode.toolkit.wording import CandidatePoint, lowest_drawn, search_image, series
from pipeline.record.schema import Candidate, Record
from pipeline.record.search import Confirmation, GroupEffect, SearchFacts
from pipeline.record.search_summary import allowed_loss, points, search_lines
from pipeline.record.search_words import LOSS_MEASURES, changes_in_words, standing_in_words

_PRINTED_CANDIDATES = 8
_PRINTED_LISTED = 15
_PRINTED_GROUPS = 6


@dataclass(frozen=True)
class Line:
    """A candidate as its table shows it."""

    number: int
    change: str
    standing: str
    candidate: Candidate


def search_section(record: Record, *, on_screen: bool) -> dict[str, Any] | None:
    search = record.search
    if search is None:
        return None
    described = zip(record.alternatives, changes_in_words(record), strict=True)
    lines = [
        Line(number, change, standing_in_words(own), own)
        for number, (own, change) in enumerate(described, start=1)
    ]
    printed = _most_telling(lines, search)
    groups = _most_moved(search.confirmation)
    return {
        "facts": search,
        "sentences": [str(line) for line in search_lines(record)],
        "measure": LOSS_MEASURES[search.loss_measure],
        "allowed_loss": allowed_loss(search),
        "gap_title": _gap_title(search),
        "chosen": next((line for line in lines if line.candidate.chosen), None),
        "lines": lines if on_screen else printed,
        "with_groups": _numbers(
            [own.number for own in lines if own.candidate.was_fitted_with_groups]
        ),
        "groups": groups if on_screen else groups[:_PRINTED_GROUPS],
        "draft_rows": max(line.candidate.edits.draft_rows or 0 for line in lines),
        "points": points,
        **_picture(record, search, lines, printed),
    }


def _most_telling(lines: list[Line], search: SearchFacts) -> list[Line]:
    """The first and the chosen, then the best of each kind, and then the best of the rest."""

    def merit(line: Line) -> tuple[bool, bool, bool, float]:
        """Affordable gains by their gaps, then costly ones by their cost, and then the others."""
        own = line.candidate
        gains_nothing = own.obstacle not in (None, "too_costly")
        is_costly = own.obstacle == "too_costly"
        rank = -(own.rate(search.loss_measure) or 0) if is_costly else own.gap(search.metric) or 0
        return bool(own.error), gains_nothing, is_costly, rank

    best_of_kind: dict[tuple[object, ...], Line] = {}
    by_merit = sorted(lines, key=merit)
    for line in by_merit:
        edits = line.candidate.edits
        kind = (line.candidate.model, *map(bool, (edits.dropped, edits.coarsened, edits.params)))
        best_of_kind.setdefault(("penalty",) if edits.penalty else kind, line)
    wanted = [lines[0], *(line for line in lines if line.candidate.chosen)]
    wanted += [*best_of_kind.values(), *by_merit]
    most = _PRINTED_LISTED if search.is_listed else _PRINTED_CANDIDATES
    numbers = list(dict.fromkeys(line.number for line in wanted))[:most]
    return [line for line in lines if line.number in numbers]


def _numbers(numbers: list[int]) -> str:
    """Such as "Model 3", "Models 2 and 4", or "Models 13 to 28"."""
    if len(numbers) < 2:
        return f"Model {numbers[0]}" if numbers else ""
    if numbers[-1] - numbers[0] + 1 == len(numbers) > 2:
        return f"Models {numbers[0]} to {numbers[-1]}"
    return f"Models {series([str(number) for number in numbers], len(numbers))}"


def _least_accuracy(lines: list[Line], search: SearchFacts) -> float:
    """What the allowed loss leaves: of the starting model's, or for a list of the best one's."""
    usable = [line for line in lines if not line.candidate.error]
    yardsticks = usable if search.is_listed else lines[:1]
    best = max(line.candidate.rate(search.loss_measure) or 0 for line in yardsticks)
    return max(best - search.max_loss, 0)


def _most_moved(seen: Confirmation | None) -> list[GroupEffect]:
    """Those whose change is clear come first."""

    def order(own: GroupEffect) -> tuple[bool, float]:
        share = own.selected
        return share.ci_low <= 0 <= share.ci_high, -abs(share.change)

    return sorted(seen.groups, key=order) if seen else []


def _gap_title(search: SearchFacts) -> str:
    if search.metric:
        return f"Widest {metric_named(search.metric).title.lower()} gap, points"
    return "Worst gap, % of its tolerance"


def _picture(
    record: Record, search: SearchFacts, lines: list[Line], printed: list[Line]
) -> dict[str, Any]:
    drawn = []
    for line in lines:
        own = line.candidate
        gap, accuracy = own.gap(search.metric), own.rate(search.loss_measure)
        if gap is None or accuracy is None:
            continue
        is_start = line.number == 1 and not search.is_listed
        label = str(line.number) if line in printed else ""
        if own.chosen or is_start:
            label += " chosen" if own.chosen else " start"
        drawn.append(
            CandidatePoint(gap, accuracy, label, is_start, own.chosen, own.was_fitted_with_groups)
        )
    if len(drawn) < 2:
        return {"image": None, "below_the_chart": 0}
    least = _least_accuracy(lines, search)
    tolerance = 1.0
    if search.metric:
        tolerance = record.settings.gate.policy().band(metric_named(search.metric), record.spec)[1]
    title = f"{LOSS_MEASURES[search.loss_measure].capitalize()}, %"
    return {
        "image": search_image(drawn, _gap_title(search), title, tolerance, least),
        "below_the_chart": sum(point.accuracy < lowest_drawn(drawn, least) for point in drawn),
    }
