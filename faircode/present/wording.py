"""The phrases that sentences about groups are made of."""

from collections.abc import Sequence
from functools import partial

from faircode.findings import Finding
from faircode.measures.base import Measure
from faircode.measures.digits import beside, percent, share
from faircode.measures.metrics import Metric
from faircode.present.naming import Naming, shortened
from faircode.spec import Rules
from faircode.tasks import task_of
from faircode.tasks.words import Subject

__all__ = [
    "Wording",
    "beside",
    "chosen",
    "percent",
    "printable",
    "refused",
    "series",
    "share",
    "shortened",
    "signed_points",
]


def series(items: Sequence[str], limit: int = 4, total: int = 0) -> str:
    """A list in a sentence, such as "a, b and 3 others". `total` counts items not given, too."""
    total = max(total, len(items))
    # "And 1 other" would save nothing, so one item over the limit is named if it is known.
    can_name_all = total <= limit or total == len(items) == limit + 1
    if not can_name_all:
        shown = min(limit, len(items), total - 2)
        items = [*items[:shown], f"{total - shown:,} others"]
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} and {items[-1]}"


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def chosen(rules: Rules) -> str:
    """What a positive decision does to a person."""
    return task_of(rules).words.decisions(rules)[0]


def refused(rules: Rules) -> str:
    """What a negative decision does to a person."""
    return task_of(rules).words.decisions(rules)[1]


def signed_points(gap: float, rules: Rules) -> str:
    """A gap in the unit of the model's output, with its sign."""
    return task_of(rules).output.unit.signed_gap(gap, rules)


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


class Wording(Subject):
    """A finding that is being put into words, with its task's words and unit at hand."""

    def __init__(self, finding: Finding, rules: Rules, naming: Naming) -> None:
        self.task = task_of(rules)
        self.naming = naming
        rules = self.task.rules_for(rules, finding.of_class)
        super().__init__(finding, rules, partial(naming.group, finding.attribute))
        self.attribute = naming.attribute(finding.attribute)
        self.words = self.task.words
        self.unit = self.task.output.unit

    def names(self, groups: Sequence[str]) -> str:
        return series([self.name(group) for group in groups])

    def conditions(self, key: str) -> str:
        """The stratum or slice under this key."""
        return self.naming.conditions(self[key])

    def signed(self, key: str) -> str:
        """The gap under this key."""
        return self.unit.signed_gap(self[key], self.rules)

    def interval(self) -> str:
        """The interval of the gap that the evidence is about."""
        return self.unit.gap_interval(self["ci_low"] or 0, self["ci_high"] or 0, self.rules)

    def gap(self, measure: Measure) -> str:
        return self.words.gap(self, measure)

    def times(self, metric: Metric) -> str:
        """The sentence for a metric that is a ratio."""
        return " ".join(self.words.flagged_gap(self, metric))
