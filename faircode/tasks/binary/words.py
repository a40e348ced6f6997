"""The words of a binary audit."""

from faircode.tasks.words import Words

BINARY_WORDS = Words(
    if_inverted=(
        "the decisions may be inverted. Check which value is `positive` for the label and for the "
        "decision."
    )
)
