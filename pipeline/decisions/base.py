"""What every source of decisions returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from faircode.toolkit.basics import value_key
from faircode.toolkit.requests import AuditSpec
from faircode.toolkit.results import Finding, GroupCounts, Statement
from faircode.toolkit.rows import CodedRows, Frame
from pipeline.record.schema import Candidate, MitigationFacts, ModelFacts, Proxy
from pipeline.record.search import SearchFacts
from pipeline.training.training_note import TrainingNote

if TYPE_CHECKING:
    from pipeline.decisions.drivers import Splitter


@dataclass(frozen=True)
class NewModel:
    """A model that was trained or mitigated in this run, and is still to be logged.

    `inputs` has no rows. It gives the model's signature its names and types. A model that
    `is_refitted` is made of the parts of a loaded one.
    """

    predictor: Any
    inputs: pd.DataFrame
    note: TrainingNote
    is_refitted: bool = False


@dataclass(frozen=True)
class Decisions:
    """Rows to be audited by `spec`, and what is known of how they were decided."""

    rows: Frame
    spec: AuditSpec
    model: ModelFacts = field(default_factory=lambda: ModelFacts(description=""))
    # The same rows, where they are already in memory.
    coded: CodedRows | None = None
    # Raises an error if the counts of all rows show that the model was misread.
    check: Callable[[GroupCounts], None] | None = None
    # What the counts cannot show. Findings stand in the way of a pass, and notices do not.
    findings: Sequence[Finding] = ()
    notices: Sequence[Statement] = ()
    # How many other rows the table had, by their use, such as "rows_training".
    unaudited: dict[str, int] = field(default_factory=dict)
    # How well the model's inputs give away each attribute.
    proxies: Sequence[Proxy] = ()
    # Splits a gap over the model's inputs, where the model can be asked about made-up rows.
    split: "Splitter | None" = None
    # How the model was mitigated, and its decisions on the same rows before that.
    mitigation: MitigationFacts | None = None
    unmitigated: "Decisions | None" = None
    # What a search found, and each candidate with its decisions if those are to be audited too.
    search: SearchFacts | None = None
    alternatives: Sequence[tuple[Candidate, "Decisions | None"]] = ()
    new_model: NewModel | None = None

    @property
    def replaces_the_model(self) -> bool:
        """Whether another model made these decisions than the one that was loaded."""
        return bool(self.mitigation or (self.search and self.search.found))


def model_facts(description: str, inputs: Sequence[str], spec: AuditSpec) -> ModelFacts:
    """What the record says of a model, including which of its inputs are protected groups."""
    keys = {value_key(name) for name in inputs}
    groups = [name for name in spec.group_columns if value_key(name) in keys]
    return ModelFacts(description=description, inputs=list(inputs), group_inputs=groups)
