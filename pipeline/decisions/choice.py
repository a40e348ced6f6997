"""Send a table to the step that fits the config's source of decisions."""

import logging
from collections.abc import Callable
from dataclasses import replace

import faircode
from faircode.errors import InputError
from pipeline.config.schema import Config
from pipeline.decisions.base import Examination, examine_columns, model_facts
from pipeline.decisions.model import LoadedModel
from pipeline.sources.table import Table

UNKNOWN_TRAINING = (
    "The audit cannot tell whether the model was trained on any of these rows. If it was, its "
    "errors on new cases will be larger than those shown."
)
log = logging.getLogger(__name__)


# Each source is imported where it is used: scikit-learn takes a second that others need not wait.
def examine(
    table: Table,
    plan: faircode.Plan,
    config: Config,
    model: LoadedModel | None,
    fingerprint: Callable[[], str | None],
) -> Examination:
    if config.model.train:
        from pipeline.decisions.trained import examine_trained, train_model

        return examine_trained(train_model(table, plan, config, fingerprint), plan, config)
    if model:
        with model.explained():
            return _examine_model(table, plan, config, model.for_table(table), fingerprint)
    if config.mitigation:
        from pipeline.decisions.mitigated import examine_adjusted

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
) -> Examination:
    from pipeline.decisions.mitigated import examine_adjusted
    from pipeline.decisions.recognised import recognise
    from pipeline.decisions.scoring import examine_loaded

    note, label = model.note, config.label
    if (
        note
        and label
        and {"0", "1"} == {*note.positive} ^ (faircode.binary_keys(label.positive) or {"1"})
    ):
        raise InputError(
            f"{model.description} was trained with the opposite label.positive. Use the same one."
        )
    found = recognise(table, plan, config, model, fingerprint() if note else None)
    # A model that was mitigated here already carries its cutoffs.
    if config.mitigation and not (note and not model.classes):
        examined = examine_adjusted(found.table, plan, config, model, fingerprint())
        if note and (new := examined.new_model):
            chained = new.note.model_copy(update={"earlier": note})
            examined = replace(examined, new_model=replace(new, note=chained))
    else:
        examined = examine_loaded(found.table, plan, config, model)
    message = (
        "The model was trained on some of the audited rows, which are mixed in with others. It "
        "does better on those than it will on new cases, which can hide a gap. Audit rows that it "
        "never saw, or its training table with the new rows before or after it."
    )
    obstacles = [faircode.Finding(code="training_rows", message=message)] if found.remaining else []
    return replace(
        examined,
        result=examined.result.despite(obstacles),
        unaudited=examined.unaudited | {"rows_training": found.removed},
        notices=[] if found.removed or found.remaining else [UNKNOWN_TRAINING],
    )
