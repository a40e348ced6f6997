"""Who is worse off: on what, by how much, and how surely."""

from collections.abc import Sequence
from dataclasses import dataclass

from faircode.comparing.gaps import interval_method
from faircode.comparing.harms import Harm
from faircode.inference.averages import Sides, side_by_side
from faircode.present.gap_wording import (
    Bands,
    gap_figure,
    interval_name,
    tolerance_text,
    tolerances_passed,
)
from faircode.present.naming import Naming
from faircode.present.summary.parts import Line
from faircode.present.wording import sentence_case
from faircode.spec import Rules
from faircode.tasks import measure_named, task_of

HEADING = "Who is worse off"
# A count is only given where its interval starts at this part of it. Others average far too high.
_FIRM_COUNT = 2 / 3


@dataclass(frozen=True, kw_only=True)
class HarmInWords:
    """One way in which a group is worse off, in pieces that fit a table or a sentence."""

    what: str
    basis: str
    own: str = ""  # with the three that follow, empty where the figures are withheld
    other: str = ""
    gap: str = ""
    gap_interval: str = ""
    reference: str
    people: str
    is_a_count: bool  # of those who bear the gap, and not of the whole group
    people_remark: str = ""  # such as its interval
    certainty: str
    tolerance: str
    counts: bool  # whether it is held against the model

    def sentences(self, rules: Rules) -> str:
        if not self.gap:
            figures = f"{self.people} than at the rate of {self.reference}; the rates are withheld."
        else:
            people = f"{self.people} ({self.people_remark})" if self.people_remark else self.people
            figures = (
                f"{self.own}, against {self.other} for {self.reference}. That is a gap of "
                f"{self.gap} ({interval_name(rules)} {self.gap_interval}), for {people}."
            )
        certainty = f"{self.certainty} ({self.tolerance})" if self.tolerance else self.certainty
        return f"{self.what} ({self.basis}): {figures} {certainty}."


@dataclass(frozen=True, kw_only=True)
class WorseOff(Line):
    """A group, with its harms from the largest."""

    group: str
    attribute: str
    harms: Sequence[HarmInWords]


def worse_off(
    harm: Harm, in_words: Sequence[HarmInWords], rules: Rules, naming: Naming
) -> WorseOff:
    """`harm` is any of the group's."""
    return WorseOff(
        text="",
        lead=f"{naming.whose(harm.attribute, harm.group)}:",
        details=[own.sentences(rules) for own in in_words],
        group=naming.group(harm.attribute, harm.group),
        attribute=naming.attribute(harm.attribute),
        harms=in_words,
    )


def harm_in_words(
    harm: Harm, rules: Rules, naming: Naming, *, bands: Bands, certainty: str, counts: bool
) -> HarmInWords:
    task = task_of(rules)
    rules, measure = task.rules_for(rules, harm.of_class), measure_named(harm.rate)
    if measure in (burden.measure for burden in task.burdens(rules)):
        what = task.words.befell(harm.rate, rules)
    else:
        what = f"{task.worse_side(measure, rules) or 'different'} {measure.title}"
    figures = _figures(harm, harm.sides, rules) if harm.sides else {"people": _people(harm, rules)}
    return HarmInWords(
        what=sentence_case(what),
        basis=task.words.basis(measure, rules),
        reference=naming.group(harm.attribute, harm.reference),
        is_a_count=measure.counts_people,
        certainty=certainty,
        tolerance="; ".join(_tolerances(harm, rules, bands)),
        counts=counts,
        **figures,
    )


def _people(harm: Harm, rules: Rules, count: str = "") -> str:
    people = "cases" if getattr(rules, "person", None) else "people"
    if not measure_named(harm.rate).counts_people:
        return f"{'' if harm.sides else 'about '}{harm.people:,} {people}"
    return f"{count or f'about {harm.people:,}'} more {people}"


def _figures(harm: Harm, sides: Sides, rules: Rules) -> dict[str, str]:
    measure = measure_named(harm.rate)
    unit, (worse, better) = measure.unit, sides
    higher, lower = sorted(sides, key=lambda side: -side.value)
    low, high = interval_method(rules).difference(*side_by_side(higher, lower))
    figures = {
        "own": unit.named_value(worse.value, rules),
        "other": unit.named_value(better.value, rules),
        "gap": unit.gap(higher.value - lower.value, rules),
        "gap_interval": unit.gap_interval(low, high, rules),
        "people": _people(harm, rules),
    }
    if not measure.counts_people:
        return figures | {"people_remark": "the whole group, on average"}
    figures["own"] += f" of {'about ' if worse.weighted else ''}{worse.total:,}"
    fewest, most = harm.ci_low, harm.ci_high
    if fewest is None or most is None:
        fewest, most = (round(max(0, end) * worse.total) for end in (low, high))
    if fewest >= _FIRM_COUNT * harm.people:
        figures["people_remark"] = f"{fewest:,} to {most:,}"
    else:
        count = f"{fewest:,} to {most:,}" if fewest else f"up to {most:,}"
        figures["people"] = _people(harm, rules, count)
    return figures


def _tolerances(harm: Harm, rules: Rules, bands: Bands) -> list[str]:
    """That of the gap itself, if it is passed, and that of the first ratio."""
    found: dict[bool, str] = {}
    for metric, value in tolerances_passed(harm, rules, bands):
        lowest, highest = band = bands[metric]
        text = f"tolerance {tolerance_text(metric, band, rules)}"
        if metric.is_ratio:
            figure = gap_figure(metric, value, rules, band) if value < float("inf") else "infinite"
            limit = f"at least {lowest:.3g}" if value < 1 else f"at most {highest:.3g}"
            text = f"{metric.title.lower()} seen at {figure}, should be {limit}"
        found.setdefault(metric.is_ratio, text)
    return [found[is_ratio] for is_ratio in sorted(found)]
