"""The words of a regression audit."""

from faircode.tasks.words import Words

REGRESSION_WORDS = Words(
    if_inverted="the predictions may be inverted. Check their sign and their scale."
)
