"""A loaded model's decisions, on the rows that it was not fitted on."""

from collections.abc import Callable
from dataclasses import replace

from faircode.analysis.findings import Finding
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.values import binary_keys
from pipeline.config.schema import Config
from pipeline.decisions.base import Decisions
from pipeline.decisions.mitigated import mitigated_decisions
from pipeline.decisions.model import LoadedModel
from pipeline.decisions.recognised import recognise
from pipeline.decisions.scoring import score_table
from pipeline.record.statements import stated
from pipeline.sources.table import Table


def loaded_decisions(
    table: Table,
    spec: AuditSpec,
    config: Config,
    model: LoadedModel,
    fingerprint: Callable[[], str | None],
) -> Decisions:
    note = model.note
    if note and note.task != spec.task:
        raise InputError(
            f"{model.description} was trained with task: {note.task}. Use the same one."
        )
    if (
        note
        and spec.label
        and {*note.positive} ^ (binary_keys(spec.label.positive) or {"1"}) == {"0", "1"}
    ):
        raise InputError(
            f"{model.description} was trained with the opposite label.positive. Use the same one."
        )
    found = recognise(table, spec, config, model, fingerprint() if note else None)
    # A model that was mitigated here already carries its cutoffs.
    if config.mitigation and not (note and not model.classes):
        decisions = mitigated_decisions(found.table, spec, config, model, fingerprint())
    else:
        decisions, _ = score_table(found.table, spec, config, model)
    overlap = Finding(code="training_rows", evidence={"estimated_rows": found.remaining})
    return replace(
        decisions,
        findings=[overlap, *decisions.findings] if found.remaining else decisions.findings,
        notices=[] if found.removed or found.remaining else [stated("unknown_training")],
        unaudited=decisions.unaudited | {"rows_training": found.removed},
    )
