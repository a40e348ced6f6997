"""The sentences of monitoring's findings."""

from collections.abc import Iterator

from faircode.measures.metrics import METRICS
from faircode.present.sentences import finding_kind
from faircode.present.wording import Wording, beside, percent, series, signed_points

ALARM_TITLES = {
    True: "Alarm: a gap between groups is beyond its tolerance",
    False: "No alarm stands. That is not a pass",
}


def _gap(w: Wording, key: str) -> str:
    metric = METRICS[w["metric"]]
    if w[key] is None:
        return "without a finite value"
    return (
        beside(w[key], metric.band(w.rules), 2)
        if metric.is_ratio
        else signed_points(w[key], w.rules)
    )


def _subject(w: Wording) -> str:
    metric = METRICS[w["metric"]]
    what = metric.title.lower() + " gap" * (not metric.is_ratio)
    return f"The {what} of {w.group} against {w.reference}"


def _periods(w: Wording) -> str:
    if w["periods"] == 1:
        return str(w["first"])
    return f"{w['periods']:,} periods from {w['first']} to {w['last']}"


@finding_kind("alarm", "A gap is beyond its tolerance")
def _alarm(w: Wording) -> Iterator[str]:
    yield (
        f"{_subject(w)} has averaged {_gap(w, 'value')} since about {w['since']}, and lately "
        f"{_gap(w, 'lately')}. The alarm has stood since {w['raised']}."
    )
    yield {
        "always": "It was always there: the first periods show it too.",
        "new": f"It was not always there: until then it was {_gap(w, 'before')}.",
        "reversed": f"Until then it ran the other way, at {_gap(w, 'before')}.",
        "again": "It has come back, after an earlier alarm ended.",
        "unclear": "The earlier periods cannot tell whether it was always there.",
    }[w["origin"]]
    if also := [METRICS[name].title.lower() for name in w["also"]]:
        yield f"Also in alarm: {series(also, 8)}."


@finding_kind("alarm_ended", "An earlier alarm has ended")
def _ended(w: Wording) -> Iterator[str]:
    yield (
        f"{_subject(w)} was {_gap(w, 'value')} from about {w['since']}. Its alarm stood from "
        f"{w['raised']} until {w['ended']}, when later periods cleared it."
    )


@finding_kind("base_rate_leap", "The base rate leaps: a problem with the labels")
def _leap(w: Wording) -> Iterator[str]:
    yield (
        f"In {_periods(w)}, the base rate is {percent(w['value'])}, where it is otherwise "
        f"{percent(w['usual'])}. That points to the labels: perhaps only early outcomes are known, "
        "or their meaning changed."
    )
    yield "Error rates there are neither drawn nor judged."


@finding_kind("labels_pending", "Labels are not due yet")
def _pending(w: Wording) -> Iterator[str]:
    yield f"In {_periods(w)}, labels may still change, so only selection rates are judged."


@finding_kind("labels_missing", "Some labels are missing")
def _missing(w: Wording) -> Iterator[str]:
    yield (
        f"In {_periods(w)}, some rows have no label. Error rates there are given as bounds, which "
        "hold whatever those labels are."
    )


@finding_kind("empty_periods", "Some periods have no rows")
def _empty(w: Wording) -> Iterator[str]:
    yield f"There are no decisions in {_periods(w)}."


@finding_kind("undated_rows", "Some rows have no date")
def _undated(w: Wording) -> Iterator[str]:
    yield f"Rows without a date are in no period, and are left out: {w['rows']:,}."


@finding_kind("withheld_periods", "Some groups are too small to show in a period")
def _withheld(w: Wording) -> Iterator[str]:
    groups = [f"{w.name(name)} ({times:,})" for name, times in w["groups"].items()]
    yield (
        f"To protect a few people, groups are left out of this many periods: {series(groups)}. "
        "A harm there raises no alarm; longer periods would show more."
    )


@finding_kind("group_appears", "A group appears")
def _appears(w: Wording) -> Iterator[str]:
    yield f"{w.group} has no rows before {w['period']}, and then {percent(w['share'])} of them."


@finding_kind("group_vanishes", "A group vanishes")
def _vanishes(w: Wording) -> Iterator[str]:
    yield (
        f"{w.group} had {percent(w['share'])} of the rows, and has none after {w['period']}. Check "
        "whether it is recorded otherwise, or no longer reaches the model."
    )


@finding_kind("share_shifts", "A group’s share shifts")
def _shifts(w: Wording) -> Iterator[str]:
    yield (
        f"{w.group} goes from {percent(w['before'])} of the rows to {percent(w['after'])}, around "
        f"{w['period']}."
    )
