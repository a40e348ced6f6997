"""Send a table to the step that fits the config's source of decisions."""

import logging
from collections.abc import Callable

from faircode.spec import AuditSpec
from pipeline.config.schema import Config
from pipeline.decisions.base import Decisions
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.record.schema import ModelFacts
from pipeline.sources.table import Table

log = logging.getLogger(__name__)


# Each source is imported where it is used: scikit-learn takes a second that others need not wait.
def decide(
    table: Table,
    spec: AuditSpec,
    config: Config,
    model: LoadedModel | None,
    fingerprint: Callable[[], str | None],
) -> Decisions:
    if config.model.train:
        from pipeline.decisions.trained import train_model, trained_decisions

        return trained_decisions(train_model(table, spec, config, fingerprint), spec, config)
    if model:
        from pipeline.decisions.loaded import loaded_decisions

        with model.explained():
            return loaded_decisions(table, spec, config, model.for_table(table), fingerprint)
    if config.mitigation:
        from pipeline.decisions.mitigated import mitigated_decisions

        return mitigated_decisions(table, spec, config, None, fingerprint())
    log.info("Counting decisions")
    if spec.decision:
        what = "Predictions" if spec.task == "regression" else "Decisions"
        source = f"{what} in column {spec.decision.column}"
    else:
        source = f"Column {spec.score}, positive at {spec.threshold:g} or more"
    return Decisions(table.frame, spec, ModelFacts(description=source))
