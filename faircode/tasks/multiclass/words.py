"""The words of a multiclass audit."""

from faircode.tasks.words import Words

MULTICLASS_WORDS = Words(
    if_inverted=(
        "the classes may be swapped. Check that the labels and the decisions name them alike."
    )
)
