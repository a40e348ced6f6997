"""Mitigate a loaded model or a column of scores, by giving each group its own cutoffs.

The cutoffs are chosen on some of the rows, and audited on the others.
"""

import logging
from dataclasses import dataclass, field, replace

import pandas as pd

from faircode.toolkit.basics import InputError
from faircode.toolkit.requests import AuditSpec
from pipeline.config.schema import Config
from pipeline.decisions import held_out
from pipeline.decisions.base import Decisions, NewModel, model_facts
from pipeline.decisions.drivers import sample_splitter
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.decisions.scoring import score_table
from pipeline.portable.predictor import Predictor
from pipeline.portable.reading import Reading
from pipeline.sources.model_inputs import read_inputs
from pipeline.sources.table import Table
from pipeline.training.features import feature_frame
from pipeline.training.sample import read_coded, split

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Original:
    """What is to be mitigated. Without a `predictor`, the only input is the score itself."""

    description: str
    decisions: Decisions
    inputs: pd.DataFrame
    predictor: Predictor | None = None
    reading: Reading = field(default_factory=Reading)


def mitigated_decisions(
    table: Table, spec: AuditSpec, config: Config, model: LoadedModel | None, sha256: str | None
) -> Decisions:
    table = table.in_memory()
    features = feature_frame(table, held_out.rule_columns(table, config), config)
    original = _of_model(table, spec, config, model) if model else _of_column(table, spec, config)
    for name in original.inputs.columns:
        features[name] = original.inputs[name]
    everyone = held_out.read_sample(table, spec, features)

    share = config.mitigation_settings.test_size
    validation, test = split(everyone, share, spec.seed, stratify=False)
    log.info("Choosing cutoffs on %s rows", f"{len(validation):,}")
    mitigator = held_out.mitigator(everyone, len(test), table, spec, config)
    plain = original.decisions
    before = read_coded(plain.rows, plain.spec.unexplained()).decisions
    fitted = mitigator.post_process(
        validation,
        before[validation.features.index],
        inputs=list(original.inputs.columns),
        model=original.predictor,
        reading=original.reading,
    )

    rule = fitted.rule
    note = held_out.training_note(everyone, test, rule.columns, config, sha256, share, spec.seed)
    note.mitigation = config.mitigation_settings.model_dump()
    if model and model.note:
        note.earlier = model.note
        note.unseen = model.note.unseen

    mitigated = held_out.decided(
        test, rule.predict(test.features), replace(spec, threshold=None), rule.scores(test.features)
    )
    unmitigated = held_out.decided(test, before[test.features.index], spec.unexplained())
    description = original.description
    if rule.group_column:
        description += ", with cutoffs for each group"
    return replace(
        mitigated,
        model=model_facts(description, rule.columns, spec),
        findings=plain.findings,
        unaudited={"rows_validation": len(validation)},
        proxies=plain.proxies,
        split=sample_splitter(test, rule.columns, rule.chances) if plain.split else None,
        mitigation=held_out.mitigation_facts(fitted, before[test.features.index], test, config),
        unmitigated=replace(unmitigated, check=plain.check),
        new_model=NewModel(rule, everyone.features[rule.columns].iloc[:0], note),
    )


def _of_model(table: Table, spec: AuditSpec, config: Config, model: LoadedModel) -> _Original:
    decisions, reading = score_table(table, spec, config, model)
    if not decisions.spec.score:
        raise InputError(f"mitigation moves cutoffs, but {model.description} gives no scores.")
    inputs = read_inputs(table, model.inputs, config)
    return _Original(model.description, decisions, inputs, model.predictor, reading)


def _of_column(table: Table, spec: AuditSpec, config: Config) -> _Original:
    column = table.spelt(str(spec.score))
    inputs = feature_frame(table, [column], config)
    return _Original(f"Column {column}", Decisions(table.frame, spec), inputs)
