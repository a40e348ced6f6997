"""The words of a regression audit."""

from faircode.measures.base import Measure
from faircode.measures.digits import beside
from faircode.measures.means import (
    ACTUAL_TO_PREDICTED,
    CORRELATION,
    MEAN_ABSOLUTE_ERROR,
    MEAN_ERROR,
    MEAN_PREDICTION,
)
from faircode.measures.metrics import Metric
from faircode.spec import Rules
from faircode.tasks.regression.layout import RegressionLayout
from faircode.tasks.words import Subject, Words

_CAPTIONS: dict[Measure, str] = {
    MEAN_ABSOLUTE_ERROR: "how far off, either way",
    MEAN_ERROR: "prediction less label",
    ACTUAL_TO_PREDICTED: "labels over predictions, in total",
    CORRELATION: "how well predictions follow labels",
}
# For measures whose titles alone would leave a sentence unclear.
_LONG_TITLES: dict[Measure, str] = {
    MEAN_ERROR: "mean error (prediction less label)",
    CORRELATION: "correlation of predictions with labels",
}


class RegressionWords(Words):
    layout = RegressionLayout()
    score_is_called = "prediction"
    if_inverted = "the predictions may be inverted. Check their sign and their scale."
    needing_labels = "errors"
    without_labels = "only predictions are compared."

    def befell(self, measure: str, rules: Rules) -> str:
        is_higher_good = rules.favourable == "higher"
        if measure == MEAN_PREDICTION.name:
            return "given lower predictions" if is_higher_good else "given higher predictions"
        if measure in (MEAN_ERROR.name, ACTUAL_TO_PREDICTED.name):
            return "predicted too low" if is_higher_good else "predicted too high"
        return "predicted less well"

    def caption(self, measure: Measure, rules: Rules) -> str:
        return _CAPTIONS.get(measure, "")

    def basis(self, measure: Measure, rules: Rules) -> str:
        return f"{measure.title}, rightly or not" if measure is MEAN_PREDICTION else measure.title

    def terms(self, rules: Rules) -> dict[str, str]:
        terms = {
            "accuracy": "here, how small the errors are on average",
            "mean prediction": "the average of the model’s predictions",
            "standardised prediction": "the mean prediction, in standard deviations",
            "mean error": "the average of prediction less label; above 0, predictions run high",
            "mean absolute error": "how far predictions are off on average, either way",
            "actual to predicted": "the sum of the labels over that of the predictions",
            "correlation": "how well predictions follow labels, from 0 for not at all to 1",
        }
        if rules.deviations:
            terms["tolerance"] = (
                "the largest gap that the policy accepts; for amounts it is "
                f"{rules.deviations:g} standard deviations, a measure of how widely they vary"
            )
        return terms

    def what_is_good(self, rules: Rules) -> str:
        unit = f" in {rules.unit}" if rules.unit else ""
        return f"Each person gets an amount{unit}. A {rules.favourable} one is good for them."

    def gap(self, about: Subject, measure: Measure) -> str:
        ours, theirs = about.pair(measure)
        unit, rules = measure.unit, about.rules
        return (
            f"The {_LONG_TITLES.get(measure, measure.title)} is "
            f"{unit.named_value(ours.value, rules)} over {ours.total:,} cases in the {about.group} "
            f"group and {unit.value(theirs.value, rules)} over {theirs.total:,} cases in the "
            f"{about.reference} group: a gap of {unit.gap(ours.value - theirs.value, rules)}."
        )

    def flagged_gap(self, about: Subject, metric: Metric) -> list[str]:
        if metric.measure is ACTUAL_TO_PREDICTED:
            return [_actual_to_predicted(about)]
        return [self.gap(about, measure) for measure in metric.measures]

    def errors_differ(self, about: Subject) -> str:
        ours, theirs = (side.value for side in about.pair(MEAN_ERROR))
        is_ours_flattered = (ours > theirs) == (about.rules.favourable == "higher")
        favoured, other = about.group, about.reference
        if not is_ours_flattered:
            favoured, other = other, favoured
        return (
            f"the errors lean different ways. On average, the predictions are "
            f"{_against_the_label(ours, about.rules)} for {about.group}, and "
            f"{_against_the_label(theirs, about.rules)} for {about.reference}. So the errors "
            f"favour {favoured} and go against {other}. Who gets the better predictions is a "
            "separate question"
        )

    def hidden_errors(self, about: Subject) -> list[str]:
        return [self.gap(about, MEAN_ERROR)]

    def unknown_rows(self, about: Subject) -> str:
        return self.gap(about, MEAN_PREDICTION)

    def constant_model(self, about: Subject) -> str:
        return f"All {about['rows']:,} predictions are the same"

    def against_labels(self, about: Subject) -> str:
        if about["correlation"] is None:
            return f"all {about['rows']:,} predictions are the same."
        return f"the predictions' correlation with the labels is {about['correlation']:z.2f}."


def _against_the_label(error: float, rules: Rules) -> str:
    return f"{MEAN_ERROR.unit.gap(error, rules)} too {'high' if error > 0 else 'low'}"


def _actual_to_predicted(about: Subject) -> str:
    ours, theirs = about.pair(ACTUAL_TO_PREDICTED)
    sentence = (
        f"The labels add up to {ours.value:.2f} times the predictions in the {about.group} group "
        f"({ours.total:,} cases), and to {theirs.value:.2f} times in the {about.reference} group "
        f"({theirs.total:,} cases)"
    )
    if not theirs.value:
        return f"{sentence}."
    ratio = beside(ours.value / theirs.value, about.rules.ratio_band, 2)
    return f"{sentence}: a ratio of {ratio}."


REGRESSION_WORDS = RegressionWords()
