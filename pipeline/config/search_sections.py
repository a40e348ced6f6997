"""The section `search`: how `run` looks for a less discriminatory model.

Records store these settings, so a change needs a migration.
"""

# pydantic copies each default, but ruff cannot see from here that these are its models.
# ruff: noqa: RUF012

from typing import Annotated, Literal

from pydantic import Field

from pipeline.config.fields import AnyCase, Names, OneOrMore, Section, Share

# The ways in which a candidate can differ from the starting model.
Kind = Literal["drop", "coarsen", "parameters", "family", "penalty"]


class Search(Section):
    max_loss: Annotated[float, Field(ge=0, lt=1)] = 0.01
    """The most accuracy that a candidate may lose against the starting model. 0.01 is one point."""
    without: Annotated[list[Annotated[Kind, AnyCase]], OneOrMore] = []
    """Kinds of candidate to rule out."""
    keep: Names = []
    """Inputs that must be neither dropped nor coarsened. A group cannot be kept."""
    max_seconds: Annotated[float, Field(gt=0)] | None = None
    """No further candidate is tried after this time. The starting model is always fitted, and the
    audit follows."""
    test_size: Annotated[Share, Field(lt=0.5)] = 0.2
    """For a loaded model, the share of the rows that is audited. As many again make the choice."""
