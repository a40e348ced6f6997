"""Get a table's decisions from the source that the config names."""

import logging
from collections.abc import Callable

from faircode.toolkit.requests import AuditSpec
from faircode.toolkit.wording import selection_in_words
from pipeline.config.schema import Config
from pipeline.decisions.base import Decisions
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.record.schema import ModelFacts
from pipeline.sources.table import Table
from pipeline.tasks import model_task

log = logging.getLogger(__name__)


def decide(
    table: Table,
    spec: AuditSpec,
    config: Config,
    model: LoadedModel | None,
    fingerprint: Callable[[], str | None],
) -> Decisions:
    """`fingerprint` gives the SHA-256 of the table's file, and may have to wait for it."""
    # The imports are local, since scikit-learn takes a second that a plain column need not wait.
    if config.model.train:
        from pipeline.decisions.trained import train_model, trained_decisions

        return trained_decisions(train_model(table, spec, config), spec, config, fingerprint())
    if model and config.search:
        from pipeline.decisions.searched import searched_decisions

        with model.failures_explained():
            return searched_decisions(table, spec, config, model.for_table(table), fingerprint)
    if model:
        from pipeline.decisions.loaded import loaded_decisions

        with model.failures_explained():
            return loaded_decisions(table, spec, config, model.for_table(table), fingerprint)
    if config.mitigation:
        from pipeline.decisions.mitigated import mitigated_decisions

        return mitigated_decisions(table, spec, config, None, fingerprint())
    log.info("Counting decisions")
    return Decisions(table.frame, spec, ModelFacts(description=_describe_column(spec)))


def _describe_column(spec: AuditSpec) -> str:
    if spec.decision:
        return f"{model_task(spec.task).answers_are_called} in column {spec.decision.column}"
    if spec.shortlist:
        return f"Column {spec.score}, positive for {selection_in_words(spec.shortlist)}"
    return f"Column {spec.score}, positive at {spec.threshold:g} or more"
