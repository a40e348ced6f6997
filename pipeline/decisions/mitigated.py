"""Give a loaded model or a score column per-group cutoffs, and apply them to other rows."""

import logging
from dataclasses import replace
from typing import Any

from faircode.counting.coded import code_rows
from faircode.errors import InputError
from faircode.spec import AuditSpec
from faircode.tasks import task_of
from pipeline.config.schema import Config
from pipeline.decisions import held_out
from pipeline.decisions.base import Decisions, NewModel, model_facts
from pipeline.decisions.drivers import on_sample
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.decisions.scoring import score_table
from pipeline.sources.model_inputs import read_inputs
from pipeline.sources.table import Table
from pipeline.training.features import feature_frame
from pipeline.training.sample import split

log = logging.getLogger(__name__)


def mitigated_decisions(
    table: Table, spec: AuditSpec, config: Config, model: LoadedModel | None, sha256: str | None
) -> Decisions:
    table = table.in_memory()
    frame = feature_frame(table, held_out.rule_columns(table, config), config)
    if model:
        plain, reading = score_table(table, spec, config, model)
        if not plain.spec.score:
            raise InputError(f"mitigation moves cutoffs, but {model.description} gives no scores.")
        inputs, base = read_inputs(table, model.inputs, config), model.description
        scorer: dict[str, Any] = {"model": model.predictor, "reading": reading}
    else:
        inputs = feature_frame(table, [table.spelt(str(spec.score))], config)
        plain, scorer, base = Decisions(table.frame, spec), {}, f"Column {inputs.columns[0]}"
    everyone = held_out.read_sample(table, spec, frame.assign(**dict(inputs.items())))  # type: ignore[arg-type]

    share = config.mitigation_settings.test_size
    validation, test = split(everyone, share, spec.seed, stratify=False)
    log.info("Choosing cutoffs on %s rows", f"{len(validation):,}")
    mitigator = held_out.mitigator(everyone, table, config)
    unchanged = code_rows(plain.rows, plain.spec.unexplained(), task_of(plain.spec).rows).decisions
    before = unchanged[validation.features.index]
    rule, borrowing = mitigator.post_process(validation, before, inputs=list(inputs), **scorer)

    note = held_out.training_note(everyone, test, rule.columns, config, sha256, share, spec.seed)
    note.mitigation = config.mitigation_settings.model_dump()
    if model and model.note:
        note.earlier, note.unseen = model.note, model.note.unseen
    decisions, scores = rule.predict(test.features), rule.scores(test.features)
    return replace(
        held_out.decided(test, decisions, replace(spec, threshold=None), scores),
        model=model_facts(f"{base}, with cutoffs for each group", rule.columns, spec),
        findings=plain.findings,
        unaudited={"rows_validation": len(validation)},
        proxies=plain.proxies,
        split=on_sample(test, rule.columns, rule.chances) if plain.split else None,
        mitigation=held_out.describe(rule, borrowing, test, config),
        unmitigated=replace(
            held_out.decided(test, unchanged[test.features.index], spec.unexplained()),
            check=plain.check,
        ),
        new_model=NewModel(rule, everyone.features[rule.columns].iloc[:0], note),
    )
