"""Outcomes at equal score, in words and figures."""

from collections.abc import Mapping
from dataclasses import fields
from math import floor, log10
from typing import Any

from faircode.analyses.stored import EqualScoreGap
from faircode.measures.digits import with_minus
from faircode.measures.units import SHARE
from faircode.present.gap_wording import interval_name
from faircode.present.naming import Naming
from faircode.spec import Rules
from faircode.tasks import task_of


class EqualScoreWording:
    """For one gap, whose outcome may be in other units than the model's."""

    def __init__(self, gap: EqualScoreGap, rules: Rules, naming: Naming) -> None:
        self.gap = gap
        self._rules = rules
        self._naming = naming
        self._task = task_of(rules)

    @classmethod
    def of(cls, facts: Mapping[str, Any], rules: Rules, naming: Naming) -> "EqualScoreWording":
        """From a statement's subjects and evidence."""
        gap = EqualScoreGap(**{own.name: facts[own.name] for own in fields(EqualScoreGap)})
        return cls(gap, rules, naming)

    @property
    def outcome(self) -> str:
        if self.gap.is_label:
            return "the label"
        return self._naming.column(self.gap.outcome)

    def figure(self, value: float) -> str:
        """Without its unit. An amount has the digits that its tolerance has."""
        if self.gap.is_share:
            return SHARE.gap_figure(value, self._rules, [self.gap.tolerance])
        decimals = max(0, 1 - floor(log10(self.gap.tolerance or 1)))
        return with_minus(f"{value:z,.{decimals}f}")

    def with_unit(self, value: float) -> str:
        if self.gap.is_share:
            return self.figure(value) + SHARE.gap_suffix(self._rules)
        suffix = self._task.output.unit.gap_suffix(self._rules) if self.gap.is_label else ""
        return self.figure(value) + suffix

    @property
    def signed(self) -> str:
        value = self.gap.value or 0
        return ("+" if value > 0 else "") + self.with_unit(value)

    @property
    def interval(self) -> str:
        return f"{self.figure(self.gap.ci_low or 0)} to {self.figure(self.gap.ci_high or 0)}"

    def sentence(self) -> str:
        gap, rules, naming = self.gap, self._rules, self._naming
        score = self._task.words.score_is_called
        group, reference = (naming.group(gap.attribute, own) for own in (gap.group, gap.reference))
        attribute = naming.attribute(gap.attribute)
        if gap.value is None or gap.ci_low is None or gap.ci_high is None:
            return f"Too few cases of {group} and {reference} ({attribute}) have an equal {score}."
        what = f"the share with {self.outcome}" if gap.is_share else self.outcome
        if gap.is_label and gap.is_share:
            what = f"the chance that a person {rules.meaning or 'has the label yes'}"
        low, high = sorted(end if gap.value >= 0 else -end for end in (gap.ci_low, gap.ci_high))
        return (
            f"At equal {score}, {what} is {self.with_unit(abs(gap.value))} "
            f"{'lower' if gap.value < 0 else 'higher'} for {group} than for {reference} "
            f"({attribute}; {interval_name(rules)} {self.figure(low)} to {self.figure(high)})."
        )

    def meaning(self) -> str:
        """What follows from a gap that is real."""
        gap, score = self.gap, self._task.words.score_is_called
        if not gap.is_label:
            return f"If that is what the {score} stands for, the label that it learnt is biased."
        verb = "overstates" if (gap.value or 0) < 0 else "understates"
        what = "that chance" if gap.is_share else "the label"
        group = self._naming.group(gap.attribute, gap.group)
        return f"So the same {score} {verb} {what} for {group}."
