"""What sentences and the report say differently for each task."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Words:
    # What to check where a model does worse than chance.
    if_inverted: str
