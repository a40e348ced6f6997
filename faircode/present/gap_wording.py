"""One gap in words: which side is worse off, how large it is, and what is tolerated."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from faircode.comparing.changes import Change
from faircode.comparing.gaps import Gap
from faircode.comparing.harms import Harm
from faircode.inference.averages import DIGITS
from faircode.measures.base import Measure
from faircode.measures.digits import beside, figure, with_minus
from faircode.measures.metrics import Metric
from faircode.present.naming import Naming
from faircode.spec import Rules
from faircode.tasks import measure_named, metric_named, task_of

Bands = Mapping[Metric, Sequence[float]]  # each metric's lowest and highest tolerated value


def is_worse_off(
    metric: Metric, value: float | None, rules: Rules, of_class: str | None = None, note: str = ""
) -> bool | None:
    """Whether a gap is to the group's disadvantage, and not its reference's. None if unknown."""
    task = task_of(rules)
    rules = task.rules_for(rules, of_class)
    parity = 1 if metric.is_ratio else 0
    measure = metric.part_named_in(note)
    worse = task.worse_side(measure, rules) if measure else None
    if value is None or value == parity or worse is None:
        return None
    is_higher = (value > parity) != metric.is_complement(rules)
    return is_higher == (worse == "higher")


def is_favoured(gap: Gap, rules: Rules) -> bool:
    """Whether its group is known to be better off than its reference."""
    return is_worse_off(metric_named(gap.metric), gap.value, rules, gap.of_class, gap.note) is False


def tolerances_passed(harm: Harm, rules: Rules, bands: Bands) -> Iterator[tuple[Metric, float]]:
    """Each of these metrics whose tolerance the harm's gap is seen to be beyond, with its value."""
    if harm.sides is None:
        return
    task = task_of(rules)
    rules, measure = task.rules_for(rules, harm.of_class), measure_named(harm.rate)
    values = [side.value for side in harm.sides]
    if any(own.measure is measure and own.counts_the_rest for own in task.burdens(rules)):
        values = [1 - value for value in values]
    for metric, (lowest, highest) in bands.items():
        for part in metric.measures:
            if part.test == measure.test and not metric.is_standardised:
                ours, theirs = (value if part is measure else 1 - value for value in values)
                value = metric.between(ours, theirs, rules)
                if not lowest <= round(value, DIGITS) <= highest:
                    yield metric, value


def interval_name(rules: Rules) -> str:
    return f"{rules.confidence * 100:g}% interval"


def tolerance_text(metric: Metric, band: Sequence[float], rules: Rules) -> str:
    lowest, highest = band
    if metric.is_ratio:
        return f"{lowest:.3g} to {highest:.3g}"
    unit = metric.measure.unit
    return unit.limit(highest) + unit.gap_suffix(rules)


def gap_figure(metric: Metric, value: float, rules: Rules, band: Sequence[float] = ()) -> str:
    """Without its unit, and with digits enough to tell it from the tolerance."""
    limits = [abs(end) for end in band or metric.band(rules)]
    if metric.is_ratio:
        return beside(value, limits, 2)
    if metric.is_standardised:
        return with_minus(f"{value:z.2f}")
    return metric.measure.unit.gap_figure(value, rules, limits)


def gap_suffix(metric: Metric, rules: Rules) -> str:
    if metric.is_standardised:
        return " standard deviations"
    return "" if metric.is_ratio else metric.measure.unit.gap_suffix(rules)


def gap_with_interval(
    metric: Metric, figures: Sequence[float | None], rules: Rules, band: Sequence[float] = ()
) -> str:
    """From a value and the ends of its interval. A difference is given by its size."""
    value, low, high = figures
    assert value is not None, "an undefined gap has no figure"
    if value < 0:
        value, low, high = -value, high and -high, low and -low
    text = gap_figure(metric, value, rules, band) + gap_suffix(metric, rules)
    if low is None or high is None:
        return text
    low_text, high_text = (gap_figure(metric, end, rules, band) for end in (low, high))
    return f"{text} ({interval_name(rules)} {low_text} to {high_text})"


def ceiling_text(metric: Metric, ceiling: float, rules: Rules) -> str:
    """The largest gap that a waiver accepts."""
    if metric.is_ratio:
        return figure(ceiling)
    return tolerance_text(metric, (-ceiling, ceiling), rules)


def turned_upright(change: Change) -> Change:
    """With its two groups in the order in which the old gap is above zero."""
    if change.old is None or change.new is None or change.old >= 0:
        return change
    return replace(
        change,
        group=change.reference,
        reference=change.group,
        old=-change.old,
        new=-change.new,
        change=change.old - change.new,
        ci_low=change.ci_high and -change.ci_high,
        ci_high=change.ci_low and -change.ci_low,
    )


def change_verb(change: Change) -> str:
    """A verdict is on the size of a gap, whichever side is worse off."""
    verbs = {"better": "narrowed", "worse": "widened"}
    if metric_named(change.metric).is_ratio:
        verbs = {"better": "nearer to 1", "worse": "further from 1"}
    return verbs.get(change.verdict, change.verdict.replace("_", " "))


def overall_clause(measure: Measure, change: Change, rules: Rules) -> str:
    unit = measure.unit
    old, new = (unit.value(value or 0, rules) for value in (change.old, change.new))
    interval = unit.gap_interval(change.ci_low or 0, change.ci_high or 0, rules)
    moved = f"{unit.signed_gap(change.change or 0, rules)}, interval {interval}"
    return f"the {measure.title} went from {old} to {new} ({moved})"


def change_sentence(change: Change, rules: Rules, naming: Naming) -> str:
    """How a gap has moved since an earlier version, and who is the worse off now."""
    metric = metric_named(change.metric)
    old, new = change.old or 0, change.new or 0
    group, reference = (
        naming.group(change.attribute, own) for own in (change.group, change.reference)
    )
    what = metric.gap_title.lower()
    if change.of_class:
        what += f" for “{naming.text(change.of_class)}”"
    before, after = (gap_figure(metric, abs(value), rules) for value in (old, new))
    sizes = f"from {before} to {after}{gap_suffix(metric, rules)}"
    attribute = naming.attribute(change.attribute)
    if metric.is_ratio:
        way = "nearer to" if metric.size(new) < metric.size(old) else "further from"
        moved = f"The {what} of {group} to {reference} ({attribute}) moved {way} 1, {sizes}."
    else:
        verb = "narrowed" if abs(new) < abs(old) else "widened"
        moved = f"The {what} between {group} and {reference} ({attribute}) {verb} {sizes}"
        if old * new > 0 or metric.is_compound:
            figures = (change.change, change.ci_low, change.ci_high)
            moved += f", by {gap_with_interval(metric, figures, rules)}"
        moved += "."

    was_worse, is_worse = (is_worse_off(metric, own, rules, change.of_class) for own in (old, new))
    if is_worse is None:
        return moved
    worse_off = group if is_worse else reference
    if was_worse is None or was_worse == is_worse:
        return f"{moved} Worse off: {worse_off}."
    return f"{moved} It has changed sides. Now worse off: {worse_off}."
