"""Refuse values that pass for a class, but are a mark for a blank or a class spelt otherwise."""

import re
from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np

from faircode.errors import InputError, listing
from faircode.values import Column, Floats, binary_key

_BLANK_MARKS = {
    "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "nil", "none", "missing", "unknown",
    "not available", "not applicable", "not known", "not recorded", "not stated", "no data",
    "(blank)", "?", "-", "--", ".", "\\n", "-9", "-99", "-999", "-9999", "99", "999", "9999",
}  # fmt: skip
_ENDINGS = ("d", "ed", "s", "es", "al", "ral", "red", "ing")
_FEWEST_ROWS, _NOTICEABLE = 5, 0.01


def refuse_stray_classes(
    labels: Column, decisions: Column, rows: Floats | None, declared: Collection[str]
) -> None:
    """The two columns have the same names, and each of their entries stands for `rows` rows.

    A class whose key is `declared`, because a setting names it, is never taken for a blank.
    """
    names = labels.names
    size = len(names) + 1
    # By true and then by given class. The last row and column are for blanks.
    places = labels.codes % size * size + decisions.codes % size
    table = np.bincount(places, rows, size * size).astype(float).reshape(size, size)
    labelled = table[:-1, :-1]
    true = labelled.sum(axis=1)
    given = table.sum(axis=0)[:-1]
    if not (true.any() and given.any()):
        return
    _refuse_blank_marks(names, labelled, given, _BLANK_MARKS - {*declared})
    _refuse_other_spellings(names, true, given)
    _refuse_different_names(names, labelled, given)


def _refuse_different_names(names: Sequence[str], labelled: Floats, given: Floats) -> None:
    """Labels and decisions that name the classes in two ways, such as 1 to 3 and 0 to 2."""
    true = labelled.sum(axis=1)
    is_shared = (true > 0) & (given > 0)
    shares_too_few = is_shared.sum() < min(np.count_nonzero(true), np.count_nonzero(given), 2)
    # A rare class may lack labels, or decisions, by chance.
    many = max(_FEWEST_ROWS, _NOTICEABLE * true.sum())
    is_never_true = (true == 0) & (labelled.sum(axis=0) >= many)
    is_never_given = (given == 0) & (true > 0)
    is_zero_only_given = (true == 0) & (given > 0) & (np.array(names) == "0")
    if shares_too_few or (is_never_given.any() and (is_never_true | is_zero_only_given).any()):
        raise InputError(
            f"The decisions hold {listing(_among(names, given))}, and the labels "
            f"{listing(_among(names, true))}. Write the classes alike in both."
        )


def _among(names: Sequence[str], rows: Floats) -> list[str]:
    return [name for name, count in zip(names, rows, strict=True) if count]


def _refuse_blank_marks(
    names: Sequence[str], labelled: Floats, given: Floats, marks: Collection[str]
) -> None:
    """A real class of such a name is in both columns, and is sometimes mistaken."""
    for place, name in enumerate(names):
        if binary_key(name) not in marks:
            continue
        true = labelled[place].sum()
        right = labelled[place, place]
        others_are_mistaken = labelled.sum() > np.trace(labelled)
        is_always_in_both = true == right == labelled[:, place].sum() and others_are_mistaken
        if true and (not given[place] or (is_always_in_both and right >= _FEWEST_ROWS)):
            how = "always matched by the decision" if right else "never a decision"
            raise InputError(
                f"The labels hold {name!r} in {true:,.0f} rows. It is {how}, so it looks like a "
                "mark for a blank and not a class. Leave those labels blank, or in a config list "
                "it under label.unknown."
            )
        if not true and given[place]:
            raise InputError(
                f"The decisions hold {name!r} in {given[place]:,.0f} rows. It is never a label, so "
                "it looks like a mark for a blank. Every audited row needs a decision: fill it "
                "in, or leave those rows out."
            )


def _refuse_other_spellings(names: Sequence[str], true: Floats, given: Floats) -> None:
    """Names that look alike are two classes only if both are among the labels and the decisions."""
    is_in_both = (true > 0) & (given > 0)
    for one, other in combinations(range(len(names)), 2):
        if not (is_in_both[one] and is_in_both[other]) and _look_alike(names[one], names[other]):
            raise InputError(
                f"The labels and decisions hold {names[one]!r} and {names[other]!r}, which look "
                "like one class. Write the classes alike in both."
            )


def _look_alike(first: str, second: str) -> bool:
    squeezed = (re.sub(r"[ _.!]|(?<=\w)-(?=\w)", "", name.casefold()) for name in (first, second))
    short, long = sorted(squeezed, key=len)
    if len(short) < 3 or not short.isalpha():
        return False
    stems = (short, short.removesuffix("e"))
    return short == long or any(long == stem + ending for stem in stems for ending in _ENDINGS)
