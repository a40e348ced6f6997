"""The sentences of findings about a model that does not work, so that parity means nothing."""

from collections.abc import Iterator

from faircode.measures.digits import figure
from faircode.present.sentences import finding_kind
from faircode.present.wording import Wording

_OTHER_SIDE = {"labels": "predictions", "predictions": "labels"}


@finding_kind("constant_decision", "The model decides alike for all, or nearly")
def _constant(about: Wording) -> Iterator[str]:
    yield f"{about.words.constant_model(about)}, so parity between groups means nothing."


def _sentence_on_labels(about: Wording) -> str:
    text = about.words.against_labels(about)
    return text[0].upper() + text[1:]


@finding_kind("class_never_given", "The model never gives a common class")
def _never_given(about: Wording) -> Iterator[str]:
    yield (
        f"The label is “{about.naming.text(about.finding.of_class)}” in {about['share']:.0%} of "
        "the labelled rows, and the decision never is. If it marks a blank, list it under "
        "label.unknown. Otherwise the model fails all those people, so parity means little."
    )


@finding_kind("uninformative_model", "The model barely tells the labels apart")
def _uninformative(about: Wording) -> Iterator[str]:
    verdict = "That is hardly better than chance, so parity means little."
    yield f"{_sentence_on_labels(about)} {verdict}"


@finding_kind("useless_for_group", "The model barely works for a group")
def _useless_for_group(about: Wording) -> Iterator[str]:
    if about["slope"]:
        yield (
            f"In the {about.group} group, the predictions are squeezed together: the labels rise "
            f"{figure(about['slope'])} times as far as they do. So they hardly tell these "
            "people apart."
        )
    else:
        yield (
            f"In the {about.group} group, {about.words.against_labels(about)} That is no better "
            "than chance, or hardly, so the model is not shown to work for these people."
        )
    if others := about["others"]:
        yield f"The same goes for {about.names(others)}."


@finding_kind("worse_than_chance", "The model does worse than chance")
def _inverted(about: Wording) -> Iterator[str]:
    if about["swapped"]:
        one, other = (f"“{about.naming.text(name)}”" for name in about["swapped"])
        yield (
            f"The model gives {one} where the label is {other}, and the reverse, more often than "
            "it gets them right. That is worse than chance: the two classes may be swapped."
        )
        return
    yield f"{_sentence_on_labels(about)} That is worse than chance: {about.words.if_inverted}"


def _typical(mean: float, deviation: float) -> str:
    return f"{figure(mean)}, give or take {figure(deviation)}"


@finding_kind("other_scale", "The predictions are on another scale than the labels")
def _other_scale(about: Wording) -> Iterator[str]:
    labels = _typical(*about["labels"])
    predictions = _typical(*about["predictions"])
    yield f"Most labels are about {labels}, and most predictions about {predictions}."
    if about["logarithms"]:
        side = about["logarithms"]
        yield f"The {side} look like logarithms of the {_OTHER_SIDE[side]}."
    elif about["factor"]:
        side, factor = about["smaller"], about["factor"]
        example = "percentages beside shares" if factor == 100 else "units beside thousands"
        yield f"The {_OTHER_SIDE[side]} are about {factor:,} times the {side}, as with {example}."
    yield "Errors this large hide any gap. Give both in the same units, or correct the model."


@finding_kind("extreme_values", "Extreme values would decide the audit")
def _extreme(about: Wording) -> Iterator[str]:
    if about["placeholder"] is not None:
        yield (
            f"Many rows have {about['placeholder']:.10g}, or close to it, as both label and "
            "prediction, far from the other values. That looks like a placeholder. Such rows seem "
            "to be predicted perfectly, and water every gap down, so take them out."
        )
        if about["may_be_real"]:
            yield "If the value is real, give audit.tolerance in the outcome's units."
        return
    yield (
        f"Some {about['what']} lie far from the rest and make up most of their standard "
        "deviation, as a placeholder such as 9999 does. Correct them or, if they are real, "
        "give audit.tolerance in the outcome's units."
    )
