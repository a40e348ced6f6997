"""A loaded model's decisions, on the rows that it was not fitted on."""

import logging
from collections.abc import Callable
from dataclasses import replace

from faircode.toolkit.basics import InputError, binary_keys
from faircode.toolkit.requests import AuditSpec, task_of
from faircode.toolkit.results import Finding
from pipeline.config.schema import Config
from pipeline.decisions.base import Decisions
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.decisions.mitigated import mitigated_decisions
from pipeline.decisions.scoring import score_table
from pipeline.decisions.training_rows import without_training_rows
from pipeline.record.statements import stated
from pipeline.sources.table import Table
from pipeline.training.training_note import TrainingNote

log = logging.getLogger(__name__)


def loaded_decisions(
    table: Table,
    spec: AuditSpec,
    config: Config,
    model: LoadedModel,
    fingerprint: Callable[[], str | None],
) -> Decisions:
    sha256 = None
    if model.note:
        check_settings(model, model.note, spec, config)
        sha256 = fingerprint()
    sifted = without_training_rows(table, spec, config, model, sha256)
    if config.mitigation and not model.is_mitigated:
        decisions = mitigated_decisions(sifted.table, spec, config, model, fingerprint())
    else:
        decisions, _ = score_table(sifted.table, spec, config, model)

    findings = _other_library_findings(model)
    if sifted.remaining:
        evidence = {"estimated_rows": sifted.remaining}
        findings.append(Finding(code="training_rows", evidence=evidence))
    notices = list(model.notices)
    lacks_scores = task_of(spec).supports("scores") and not decisions.spec.score
    if config.model.is_served and lacks_scores:
        notices.append(stated("no_scores_returned"))
    if not (sifted.removed or sifted.remaining):
        notices.append(stated("unknown_training"))
    return replace(
        decisions,
        model=decisions.model.model_copy(update={"libraries": model.libraries}),
        findings=[*findings, *decisions.findings],
        notices=notices,
        unaudited=decisions.unaudited | {"rows_training": sifted.removed},
    )


def _other_library_findings(model: LoadedModel) -> list[Finding]:
    findings = []
    for name, installed in model.other_libraries.items():
        evidence = {"library": name, "saved": model.libraries[name], "installed": installed}
        findings.append(Finding(code="other_library", evidence=evidence))
    return findings


def check_settings(model: LoadedModel, note: TrainingNote, spec: AuditSpec, config: Config) -> None:
    """A model that was fitted here knows its task, its classes and its mitigation."""
    if note.task != spec.task:
        raise InputError(
            f"{model.description} was trained with task: {note.task}. Use the same one."
        )
    if spec.label:
        positive = binary_keys(spec.label.positive) or {"1"}
        if positive.symmetric_difference(note.positive) == {"0", "1"}:
            raise InputError(
                f"{model.description} was trained with the opposite label.positive. Use the same "
                "one."
            )
    if "0" in binary_keys(config.model.positive):
        raise InputError(
            f"model.positive has no effect: {model.description} was fitted here, and returns 1 "
            "for a positive decision. Leave it out."
        )
    if config.mitigation and model.is_mitigated:
        # The config that made a model may also audit it.
        if note.mitigation and not config.mitigation.could_have_made(note.mitigation):
            raise InputError(
                f"mitigation has no effect: {model.description} is already mitigated, with other "
                "settings. Leave the section out, or mitigate the model that it was made from."
            )
        log.warning("%s is already mitigated, so it is audited as it is.", model.description)
