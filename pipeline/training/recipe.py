"""All that says how one model is to be fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pipeline.config.training_sections import Strategy
from pipeline.training.penalty import Penalty


@dataclass(frozen=True)
class Recipe:
    """A config names the `family` and the `strategy`. A search sets the rest.

    `groups_dropped` are inputs that are a group or give one away, and `dropped` are any others.
    `params` replace those of the estimator. A draft is fitted on only `draft_rows` training rows.
    """

    family: str
    strategy: Strategy
    groups_dropped: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    coarsened: tuple[str, ...] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    penalty: Penalty | None = None
    draft_rows: int | None = None
