"""What every source of decisions returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from faircode.counting.coded import Coded
from faircode.counting.engines import Frame
from faircode.findings import Finding, Statement
from faircode.group_counts import GroupCounts
from faircode.spec import AuditSpec
from faircode.values import value_key
from pipeline.record.schema import Candidate, MitigationFacts, ModelFacts, Proxy
from pipeline.training.training_note import TrainingNote

if TYPE_CHECKING:
    from pipeline.decisions.drivers import Splitter


@dataclass(frozen=True)
class NewModel:
    """A model made in this run. `inputs` is empty, and gives the signature its names and types."""

    predictor: Any
    inputs: pd.DataFrame
    note: TrainingNote


@dataclass(frozen=True)
class Decisions:
    """Rows to be audited by `spec`, and what is known of how they were decided.

    `check` may object to the counts. `findings` stand in the way of a pass. `unaudited` counts
    the other rows by their use. `coded` is set where the rows are already in memory, and
    `split` where the model can be asked about other rows.
    """

    rows: Frame
    spec: AuditSpec
    model: ModelFacts = field(default_factory=lambda: ModelFacts(description=""))
    coded: Coded | None = None
    check: Callable[[GroupCounts], None] | None = None
    findings: Sequence[Finding] = ()
    notices: Sequence[Statement] = ()
    unaudited: dict[str, int] = field(default_factory=dict)
    proxies: Sequence[Proxy] = ()
    split: "Splitter | None" = None
    mitigation: MitigationFacts | None = None
    unmitigated: "Decisions | None" = None
    alternatives: Sequence[tuple[Candidate, "Decisions | None"]] = ()
    new_model: NewModel | None = None


def model_facts(description: str, inputs: Sequence[str], spec: AuditSpec) -> ModelFacts:
    keys = {value_key(name) for name in inputs}
    named = (*(a.name for a in spec.attributes), *spec.probabilities.values())
    groups = [name for name in named if value_key(name) in keys]
    return ModelFacts(description=description, inputs=list(inputs), group_inputs=groups)
