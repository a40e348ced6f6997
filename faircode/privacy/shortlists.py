"""A published shortlist is made without the people who are withheld, and must stay true to life."""

from faircode.counting.ranking import Ranking
from faircode.errors import InputError

_MOST_PASSED_ON = 0.05  # of the places


def refuse_distorted(ranking: Ranking, withheld: int) -> None:
    """It goes by the places that they could have had, as those that they had must not be told."""
    if ranking.places and withheld > max(1, _MOST_PASSED_ON * ranking.places):
        raise InputError(
            f"{withheld:,} people are in groups too small to publish, and the shortlist has only "
            f"{ranking.places:,} places. Leaving them out could change who is on it. Join those "
            "groups to others with `merge`, or set `min_group_size` to 1 if they may be shown."
        )
