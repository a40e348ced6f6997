"""The units that measures are in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Unit:
    name: str


SHARE = Unit("share")
AMOUNT = Unit("amount")  # in the outcome's own units
NUMBER = Unit("number")
