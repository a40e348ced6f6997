"""Selecting the best few, and not all who reach a fixed score."""

from dataclasses import dataclass
from math import floor

from faircode.errors import InputError
from faircode.values import is_number

MOST_LIST_COLUMNS = 4
# Half a place is rounded up, also where floats make 14.499999999999998 of 0.29 * 50.
HALF = 0.5 + 1e-7
# The gaps are also given for shortlists of these multiples of the audited size.
_OTHER_SIZES = (0.25, 0.5, 0.75, 1.5, 2, 3, 4)


@dataclass(frozen=True)
class Shortlist:
    """The `top` so many, or the `top_share`, of all rows or of each list.

    The rows of one *list* agree in the columns `within`. With `ascending`, the lowest score is the
    best, as with ranks. Everyone who ties with the last to be selected is selected too.
    """

    top: int | None = None
    top_share: float | None = None
    within: tuple[str, ...] = ()
    ascending: bool = False

    def __post_init__(self) -> None:
        top, share = self.top, self.top_share
        if top is None and share is None:
            raise InputError("`within` and `ascending` go with `top` or `top_share`.")
        if top is not None and share is not None:
            raise InputError("Give only one of `top` and `top_share`.")
        if top is not None and not (is_number(top) and top >= 1 and float(top).is_integer()):
            raise InputError(f"top is {top!r}. Use a whole number, or `top_share` for a share.")
        if share is not None and not (is_number(share) and 0 < share < 1):
            raise InputError(f"top_share is {share!r}. Use a share between 0 and 1, such as 0.2.")
        if len(self.within) > MOST_LIST_COLUMNS:
            raise InputError(f"within names over {MOST_LIST_COLUMNS} columns.")

    @property
    def size(self) -> float:
        """A number of places, or a share."""
        return self.top or self.top_share or 0

    @property
    def sizes(self) -> list[float]:
        """Its own size among some smaller and larger ones."""
        others = [self.size * times for times in _OTHER_SIZES]
        if self.top:
            return sorted({self.top, *(max(1, round(size)) for size in others)})
        return sorted({self.size, *(float(f"{size:.2g}") for size in others if size < 0.99)})

    def places(self, size: float, candidates: float) -> int:
        """How many a shortlist of this size takes from so many candidates, ties aside."""
        wanted = size if self.top else max(1, floor(size * candidates + HALF))
        return int(min(wanted, candidates))
