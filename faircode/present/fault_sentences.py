"""The sentences of findings about a model that does not work, so that parity means nothing."""

from collections.abc import Iterator

from faircode.present.sentences import finding_kind
from faircode.present.wording import Wording, chosen, figure
from faircode.tasks import task_of

_OTHER_SIDE = {"labels": "predictions", "predictions": "labels"}


@finding_kind("constant_decision", "The model decides alike for all, or nearly")
def _constant(w: Wording) -> Iterator[str]:
    if w["selected"] is None:
        yield f"All {w['rows']:,} predictions are the same, so parity between groups means nothing."
        return
    whom = "all" if w["selected"] in (0, w["rows"]) else "nearly all"
    yield (
        f"The model {chosen(w.rules)} {w['selected']:,} of {w['rows']:,} cases. "
        f"It decides alike for {whom}, so parity between groups means nothing."
    )


def _by_label(w: Wording) -> str:
    """How the decisions follow the labels, to stand after a word such as "In"."""
    if w["rows"] is not None:
        return f"all {w['rows']:,} predictions are the same."
    if w["correlation"] is not None:
        return f"the predictions' correlation with the labels is {w['correlation']:z.2f}."
    return (
        f"the model {chosen(w.rules)} {w['among_true']:.1%} of cases with a positive label and "
        f"{w['among_false']:.1%} of those with a negative one."
    )


def _as_sentence(text: str) -> str:
    return text[0].upper() + text[1:]


@finding_kind("class_never_given", "The model never gives a common class")
def _never_given(w: Wording) -> Iterator[str]:
    yield (
        f"The label is “{w.name(str(w.finding.of_class))}” in {w['share']:.0%} of the labelled "
        "rows, and the decision never is. If it marks a blank, list it under label.unknown. "
        "Otherwise the model fails all those people, so parity means little."
    )


@finding_kind("uninformative_model", "The model barely tells the labels apart")
def _uninformative(w: Wording) -> Iterator[str]:
    yield f"{_as_sentence(_by_label(w))} That is hardly better than chance, so parity means little."


@finding_kind("useless_for_group", "The model barely works for a group")
def _useless_for_group(w: Wording) -> Iterator[str]:
    if w["slope"]:
        yield (
            f"In the {w.group} group, the predictions are squeezed together: the labels rise "
            f"{figure(w['slope'])} times as far as they do. So they hardly tell these people apart."
        )
    else:
        yield (
            f"In the {w.group} group, {_by_label(w)} That is no better than chance, or hardly, so "
            "the model is not shown to work for these people."
        )
    if others := w["others"]:
        yield f"The same goes for {w.names(others)}."


@finding_kind("worse_than_chance", "The model does worse than chance")
def _inverted(w: Wording) -> Iterator[str]:
    if w["swapped"]:
        a, b = (f"“{w.name(name)}”" for name in w["swapped"])
        yield (
            f"The model gives {a} where the label is {b}, and the reverse, more often than it "
            "gets them right. That is worse than chance: the two classes may be swapped."
        )
        return
    advice = task_of(w.rules).words.if_inverted
    yield f"{_as_sentence(_by_label(w))} That is worse than chance: {advice}"


@finding_kind("other_scale", "The predictions are on another scale than the labels")
def _other_scale(w: Wording) -> Iterator[str]:
    labels, predictions = (
        "{}, give or take {}".format(*map(figure, w[side])) for side in ("labels", "predictions")
    )
    yield f"Most labels are about {labels}, and most predictions about {predictions}."
    if w["logarithms"]:
        yield f"The {w['logarithms']} look like logarithms of the {_OTHER_SIDE[w['logarithms']]}."
    elif w["factor"]:
        example = "percentages beside shares" if w["factor"] == 100 else "units beside thousands"
        yield (
            f"The {_OTHER_SIDE[w['smaller']]} are about {w['factor']:,} times the {w['smaller']}, "
            f"as with {example}."
        )
    yield "Errors this large hide any gap. Give both in the same units, or correct the model."


@finding_kind("extreme_values", "Extreme values would decide the audit")
def _extreme(w: Wording) -> Iterator[str]:
    if w["placeholder"] is not None:
        yield (
            f"Many rows have {w['placeholder']:.10g}, or close to it, as both label and "
            "prediction, far from the other values. That looks like a placeholder. Such rows seem "
            "to be predicted perfectly, and water every gap down, so take them out."
        )
        if w["may_be_real"]:
            yield "If the value is real, give audit.tolerance in the outcome's units."
        return
    yield (
        f"Some {w['what']} lie far from the rest and make up most of their standard deviation, as "
        "a placeholder such as 9999 does. Correct them or, if they are real, give "
        "audit.tolerance in the outcome's units."
    )
