"""What examining a table yields, whichever source the decisions came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import pandas as pd

import faircode
from faircode.values import value_key
from pipeline.config.schema import Config
from pipeline.record.schema import Candidate, ModelFacts, Proxy, Remedy
from pipeline.training.memory import TrainingNote

MAX_PAIRED_ROWS = 5_000_000


@dataclass(frozen=True)
class NewModel:
    """A model made in this run. `inputs` is empty, and gives the signature its names and types."""

    predictor: Any
    inputs: pd.DataFrame
    note: TrainingNote


@dataclass(frozen=True)
class Examination:
    """`rows` holds the audited rows' codes for pairing; `unaudited` counts the others by use."""

    result: faircode.AuditResult
    model: ModelFacts
    rows: faircode.Coded | None = None
    unaudited: dict[str, int] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    proxies: list[Proxy] = field(default_factory=list)
    remedy: Remedy | None = None
    alternatives: list[tuple[Candidate, faircode.AuditResult | None]] = field(default_factory=list)
    new_model: NewModel | None = None


def model_facts(description: str, inputs: Sequence[str], config: Config) -> ModelFacts:
    keys = {value_key(name) for name in inputs}
    groups = [name for name in config.groups if value_key(name) in keys]
    return ModelFacts(description=description, inputs=list(inputs), group_inputs=groups)


def examine_columns(
    frame: Any, plan: faircode.Plan, settings: faircode.Settings, model: ModelFacts
) -> Examination:
    """Audit decisions that a table holds, on its engine. Rows never leave a Spark cluster."""
    result = faircode.audit_table(frame, plan, settings)
    on_cluster = nw.from_native(frame).implementation.is_spark_like()
    if on_cluster or plan.count or result.counts.overall.rows > MAX_PAIRED_ROWS:
        return Examination(result, model)
    return Examination(result, model, faircode.code_rows(frame, plan))
