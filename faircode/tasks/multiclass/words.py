"""The words of a multiclass audit. Those for a single class come with that class's rules."""

from faircode.errors import listing
from faircode.spec import Rules
from faircode.tasks.binary.words import DecisionWords
from faircode.tasks.multiclass.layout import MulticlassLayout


class MulticlassWords(DecisionWords):
    layout = MulticlassLayout()
    if_inverted = (
        "the classes may be swapped. Check that the labels and the decisions name them alike."
    )

    def terms(self, rules: Rules) -> dict[str, str]:
        one_class = "each class is set against all others, and a label is yes where it is that one"
        return {"class": one_class} | super().terms(rules)

    def what_is_good(self, rules: Rules) -> str:
        if rules.order:
            return f"Each person gets one of {listing(rules.order, 8)}, best first."
        good = listing(rules.favoured, 4) if rules.favoured else "none above another"
        return f"Each person gets one of {listing(rules.classes, 8)}. Good for them: {good}."


MULTICLASS_WORDS = MulticlassWords()
