"""The words of a multiclass audit. Those for a single class come with that class's rules."""

from faircode.tasks.binary.words import DecisionWords
from faircode.tasks.multiclass.layout import MulticlassLayout


class MulticlassWords(DecisionWords):
    layout = MulticlassLayout()
    if_inverted = (
        "the classes may be swapped. Check that the labels and the decisions name them alike."
    )


MULTICLASS_WORDS = MulticlassWords()
