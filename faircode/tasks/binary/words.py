"""The words of a binary audit."""

from faircode.inference.averages import Average, gap_size
from faircode.measures.base import Measure
from faircode.measures.digits import beside, share
from faircode.measures.metrics import Metric
from faircode.measures.rates import (
    ACCURACY,
    BASE_RATE,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    PRECISION,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
)
from faircode.measures.units import SHARE
from faircode.spec import Rules
from faircode.tasks.binary.layout import BinaryLayout
from faircode.tasks.binary.metrics import EQUALIZED_ODDS, IMPACT_RATIO
from faircode.tasks.words import Subject, Words

# By which decision is the favourable one.
_DECISIONS = {
    "positive": ("selected", "turned down"),
    "negative": ("singled out", "left alone"),
    None: ("classed as positive", "classed as negative"),
}


class DecisionWords(Words):
    """The sentences about rates, which serve a single class as well as a yes-or-no decision."""

    needing_labels = "accuracy, error rates and precision"
    without_labels = (
        "accuracy, error rates, equalized odds and precision could not be checked. "
        "Only selection rates are compared."
    )

    def befell(self, measure: str, rules: Rules) -> str:
        chosen, refused = self.decisions(rules)
        if measure == FALSE_POSITIVE_RATE.name:
            return f"wrongly {chosen}"
        if measure == FALSE_NEGATIVE_RATE.name:
            return f"wrongly {refused}"
        return chosen if rules.favourable == "negative" else refused

    def caption(self, measure: Measure, rules: Rules) -> str:
        chosen, refused = self.decisions(rules)
        captions: dict[Measure, str] = {
            ACCURACY: "right decisions, among all",
            TRUE_POSITIVE_RATE: f"{chosen}, where the label was yes",
            FALSE_POSITIVE_RATE: f"{chosen}, where the label was no",
            FALSE_NEGATIVE_RATE: f"{refused}, where the label was yes",
            SELECTION_RATE: f"{chosen}, among all",
            PRECISION: f"label was yes, among those {chosen}",
        }
        return captions.get(measure, "")

    def basis(self, measure: Measure, rules: Rules) -> str:
        if measure is FALSE_POSITIVE_RATE:
            return f"where {_labels(rules)[1]}"
        if measure in (FALSE_NEGATIVE_RATE, TRUE_POSITIVE_RATE):
            return f"where {_labels(rules)[0]}"
        return "rightly or not" if measure is SELECTION_RATE else self.caption(measure, rules)

    def terms(self, rules: Rules) -> dict[str, str]:
        chosen, refused = self.decisions(rules)
        good, bad = (refused, chosen) if rules.favourable == "negative" else (chosen, refused)
        times = "how many times as often a group is"
        return {
            "points": "percentage points, so that 30% against 20% is a gap of 10 points",
            "base rate": "the share whose label is yes",
            "selection rate": f"the share who are {chosen}",
            "accuracy": "the share of decisions that are right",
            "true positive rate": f"the share {chosen} among those whose label is yes",
            "false positive rate": f"the share {chosen} among those whose label is no",
            "precision": f"the share whose label is yes among those {chosen}",
            "equalized odds": "the larger of the gaps in true and in false positive rates",
            "impact ratio": f"{times} {good} as another, as in the four-fifths rule",
            "adverse decision ratio": f"{times} {bad}",
            "false positive ratio": f"{times} wrongly {chosen}",
            "false negative ratio": f"{times} wrongly {refused}",
            "AUC": "how well scores rank people, from 0.5 for a coin toss to 1",
        }

    def gap(self, about: Subject, measure: Measure) -> str:
        ours, theirs = about.pair(measure)
        chosen, refused = self.decisions(about.rules)
        true, false = _labels(about.rules)
        openings: dict[Measure, str] = {
            SELECTION_RATE: f"The model {chosen}",
            ACCURACY: "The model was right about",
            BASE_RATE: f"Cases where {true} make up",
            TRUE_POSITIVE_RATE: f"Where {true}, the model {chosen}",
            FALSE_POSITIVE_RATE: f"Where {false}, the model wrongly {chosen}",
            PRECISION: f"Among those {chosen}, {true} for",
        }
        opening = openings.get(measure, _plain_opening(measure))
        counts = _both_shares(ours, about.group, theirs, about.reference)
        article = "an" if measure is ACCURACY else "a"
        gap = ours.value - theirs.value
        size = SHARE.gap(gap, about.rules)
        sentence = f"{opening} {counts}: {article} {measure.title} gap of {size}"
        if measure is TRUE_POSITIVE_RATE and abs(gap) > about.rules.small_accuracy_gap:
            lower = about.group if gap < 0 else about.reference
            return f"{sentence}, so the {lower} group was wrongly {refused} more often."
        return f"{sentence}."

    def ratio(self, about: Subject, metric: Metric) -> str:
        """A sentence with a ratio of harms, in which the group that bears more comes first."""
        rate, rules = metric.measure, about.rules
        higher, lower = (metric.oriented(side, rules) for side in about.pair(rate))
        worse_off, better_off = about.group, about.reference
        if higher.value < lower.value:
            higher, lower = lower, higher
            worse_off, better_off = better_off, worse_off
        befell = self.befell(rate.name, rules)
        true, false = _labels(about.rules)
        openings: dict[Measure, str] = {
            SELECTION_RATE: f"The model {befell}",
            FALSE_POSITIVE_RATE: f"Where {false}, the model {befell}",
            FALSE_NEGATIVE_RATE: f"Where {true}, the model {befell}",
        }
        opening = openings.get(rate, _plain_opening(rate))
        sentence = f"{opening} {_both_shares(higher, worse_off, lower, better_off)}"
        if not lower.value:
            return f"{sentence}."
        times = beside(higher.value / lower.value, metric.band(rules), 1)
        return f"{sentence}: {times} times as often."

    def flagged_gap(self, about: Subject, metric: Metric) -> list[str]:
        if metric.is_compound:
            return self.hidden_errors(about)
        if metric.is_ratio:
            return [self.ratio(about, metric)]
        sentence = self.gap(about, metric.measure)
        if metric.measure is SELECTION_RATE:
            return [f"{sentence} {_impact(about)}"]
        return [sentence]

    def errors_differ(self, about: Subject) -> str:
        return "the model makes different kinds of error for them"

    def hidden_errors(self, about: Subject) -> list[str]:
        """The error rates that differ: those that are significant first, then the larger."""
        sizes = _error_gaps(about)
        significant = about.finding.significant_rates
        sentences = []
        for rate in sorted(sizes, key=lambda rate: (rate.name not in significant, -sizes[rate])):
            if sizes[rate] < about.rules.tolerance:
                continue
            sentence = self.gap(about, rate)
            if significant and rate.name not in significant:
                sentence += " That gap alone could be chance."
            sentences.append(sentence)
        return sentences

    def unknown_rows(self, about: Subject) -> str:
        unknown, known = about.pair(SELECTION_RATE)
        chosen, _ = self.decisions(about.rules)
        return (
            f"The model {chosen} {share(unknown)} of those and {share(known)} in the "
            f"{about.reference} group."
        )

    def constant_model(self, about: Subject) -> str:
        chosen, _ = self.decisions(about.rules)
        whom = "all" if about["selected"] in (0, about["rows"]) else "nearly all"
        return (
            f"The model {chosen} {about['selected']:,} of {about['rows']:,} cases. "
            f"It decides alike for {whom}"
        )

    def against_labels(self, about: Subject) -> str:
        chosen, _ = self.decisions(about.rules)
        return (
            f"the model {chosen} {about['among_true']:.1%} of cases with a positive label and "
            f"{about['among_false']:.1%} of those with a negative one."
        )


class BinaryWords(DecisionWords):
    layout = BinaryLayout()
    if_inverted = (
        "the decisions may be inverted. Check which value is `positive` for the label and for the "
        "decision."
    )

    def decisions(self, rules: Rules) -> tuple[str, str]:
        return rules.decisions or _DECISIONS[rules.favourable]

    def label(self, column: str, rules: Rules) -> str:
        if rules.meaning:
            return f"Whether the person {rules.meaning}."
        return f"Column {column}, which says what really happened. Its meaning was not given."

    def what_is_good(self, rules: Rules) -> str:
        chosen, refused = self.decisions(rules)
        worth = "bad" if rules.favourable == "negative" else "good"
        return f"Each person is {chosen} or {refused}. Being {chosen} is {worth} for them."

    def flagged_gap(self, about: Subject, metric: Metric) -> list[str]:
        """A gap in accuracy is told together with that in errors."""
        if metric.measures != (ACCURACY,) or metric.is_ratio:
            return super().flagged_gap(about, metric)
        sizes = _error_gaps(about)
        odds = "undefined"
        if len(sizes) == len(EQUALIZED_ODDS.measures):
            odds = SHARE.gap(max(sizes.values()), about.rules)
        return [f"{self.gap(about, ACCURACY)} Their equalized odds gap is {odds}."]


def _labels(rules: Rules) -> tuple[str, str]:
    """How to say that the label was yes, and that it was no."""
    if rules.of_class:
        return f"the label was “{rules.of_class}”", f"the label was not “{rules.of_class}”"
    if rules.meaning:
        return f"“{rules.meaning}” was true", f"“{rules.meaning}” was false"
    return "the label was yes", "the label was no"


def _plain_opening(rate: Measure) -> str:
    return f"Among {rate.among}, the {rate.title} was"


def _both_shares(first: Average, first_group: str, second: Average, second_group: str) -> str:
    return (
        f"{share(first)} in the {first_group} group and {share(second)} in the {second_group} group"
    )


def _error_gaps(about: Subject) -> dict[Measure, float]:
    """The size of the gap in each error rate that the finding holds."""
    sizes = {}
    for rate in EQUALIZED_ODDS.measures:
        if sides := about.finding.sides(rate):
            sizes[rate] = gap_size(sides)
    return sizes


def _impact(about: Subject) -> str:
    """A sentence with the impact ratio, in which the less favoured group comes first."""
    rules = about.rules
    ours, theirs = (IMPACT_RATIO.oriented(side, rules).value for side in about.pair(SELECTION_RATE))
    (low, worse_off), (high, better_off) = sorted([(ours, about.group), (theirs, about.reference)])
    decision = "the favourable" if rules.favourable else "a positive"
    times = beside(low / high, rules.ratio_band, 2)
    return f"{worse_off} got {decision} decision {times} times as often as {better_off}."


BINARY_WORDS: DecisionWords = BinaryWords()
