"""The sentences of findings that come from a loaded model itself, and not from the counts."""

from collections.abc import Iterator

from faircode.errors import listing
from faircode.present.sentences import finding_kind
from faircode.present.wording import Wording


@finding_kind("unseen_values", "The model never saw many of an input’s values")
def _unseen(about: Wording) -> Iterator[str]:
    named = [value for value in about["examples"] if value is not None]
    examples = []
    if named:
        examples.append(listing(named))
    if None in about["examples"]:
        examples.append("a blank")
    such_as = f", such as {' or '.join(examples)}" if examples else ""
    yield (
        f"In {about['share']:.0%} of the rows, {about.naming.column(about['input'])} has a value "
        f"that the model never saw in training{such_as}. The model cannot use it there, so this "
        "may not be how it decides in service. Write the values as they were in training."
    )


@finding_kind("training_rows", "The model was trained on some of these rows")
def _training_rows(_: Wording) -> Iterator[str]:
    yield (
        "The model seems to have been trained on some of the audited rows, and those cannot be "
        "told from the others. It does better on them than it will on new cases, which can hide a "
        "gap. Audit rows that it never saw, or the table that it was trained on."
    )


@finding_kind("other_library", "The model was saved with another version of its library")
def _other_library(about: Wording) -> Iterator[str]:
    yield (
        f"The model was saved with {about['library']} {about['saved']}, and this audit ran it with "
        f"{about['installed']}. One version can misread another’s model without any error, so "
        "these may not be the decisions that it makes in service. To run it with the versions that "
        "its logged requirements pin, set model.env_manager: uv. Or fit it again with this version."
    )
