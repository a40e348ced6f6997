"""Send a table to the step that fits the config's source of decisions."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import faircode
from faircode import InputError
from pipeline.config.schema import Config
from pipeline.data.table import Table
from pipeline.examine.examination import Examination, examine_columns, model_facts
from pipeline.models.loaded import LoadedModel

log = logging.getLogger(__name__)


# Each source is imported where it is used: scikit-learn takes a second that others need not wait.
def examine(
    table: Table,
    plan: faircode.Plan,
    config: Config,
    model: LoadedModel | None,
    fingerprint: Callable[[], str | None],
    scratch: Path,
) -> Examination:
    if config.model.train:
        from pipeline.examine.trained import examine_trained, train_model

        return examine_trained(train_model(table, plan, config, fingerprint), plan, config)
    if model:
        return _examine_model(table, plan, config, model.for_table(table), fingerprint, scratch)
    if config.mitigation:
        from pipeline.examine.adjusted import examine_adjusted

        return examine_adjusted(table, plan, config, None, fingerprint())
    log.info("Counting decisions")
    if score := config.model.score:
        source = f"Column {score.column}, positive at {score.threshold:g} or more"
    else:
        assert config.model.prediction is not None
        source = f"Decisions in column {config.model.prediction.column}"
    return examine_columns(
        table.frame.to_native(), plan, config.settings, model_facts(source, [], config)
    )


def _examine_model(
    table: Table,
    plan: faircode.Plan,
    config: Config,
    model: LoadedModel,
    fingerprint: Callable[[], str | None],
    scratch: Path,
) -> Examination:
    from pipeline.examine import scored
    from pipeline.examine.adjusted import examine_adjusted

    note, label = model.note, config.label
    if (
        note
        and label
        and {"0", "1"} == {*note.positive} ^ (faircode.binary_keys(label.positive) or {"1"})
    ):
        raise InputError(
            f"{model.description} was trained with the opposite label.positive. Use the same one."
        )
    unseen = scored.unseen_rows(table, plan, note, fingerprint() if note else None)
    table, seen = unseen or (table, 0)
    # A model that was mitigated here already carries its cutoffs.
    if config.mitigation and not (note and model.estimator is None):
        examined = examine_adjusted(table, plan, config, model, fingerprint())
        if unseen and (new := examined.new_model):
            chained = new.note.model_copy(update={"earlier": note})
            examined = replace(examined, new_model=replace(new, note=chained))
    else:
        examined = scored.examine_loaded(table, plan, config, model, scratch)
    notices = [] if unseen else [scored.UNKNOWN_TRAINING]
    return replace(
        examined, unaudited=examined.unaudited | {"rows_training": seen}, notices=notices
    )
