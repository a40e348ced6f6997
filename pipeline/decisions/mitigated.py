"""Give a loaded model or a score column per-group cutoffs, and audit them on other rows."""

import logging
from dataclasses import replace
from typing import Any

import faircode
from faircode.errors import InputError
from pipeline.config.schema import Config
from pipeline.decisions import held_out
from pipeline.decisions.base import Examination, NewModel, model_facts
from pipeline.decisions.model import LoadedModel
from pipeline.decisions.scoring import proxies_of, score_table
from pipeline.sources.model_inputs import read_inputs
from pipeline.sources.table import Table
from pipeline.training.features import feature_frame
from pipeline.training.sample import split

log = logging.getLogger(__name__)


def examine_adjusted(
    table: Table, plan: faircode.Plan, config: Config, model: LoadedModel | None, sha256: str | None
) -> Examination:
    table = table.in_memory()
    frame, scored = feature_frame(table, held_out.rule_columns(table, config), config), None
    if model:
        scored = score_table(table, plan, config, model)
        if not scored.plan.score:
            raise InputError(f"mitigation moves cutoffs, but {model.description} gives no scores.")
        inputs = read_inputs(table, model.inputs, config)
        scorer: dict[str, Any] = {"model": model.predictor, "reading": scored.reading}
        unchanged = faircode.code_rows(scored.table.frame.to_native(), scored.plan).decisions
        base = model.description
    else:
        assert config.model.score is not None
        inputs = feature_frame(table, [table.spelt(config.model.score.column)], config)
        unchanged = faircode.code_rows(table.frame.to_native(), plan).decisions
        scorer, base = {}, f"Column {inputs.columns[0]}"
    everyone = held_out.read_sample(table, plan, frame.assign(**dict(inputs.items())))  # type: ignore[arg-type]

    share, seed = config.remedy.test_size, config.audit.seed
    validation, test = split(everyone, share, seed, stratify=False)
    log.info("Choosing cutoffs on %s rows", f"{len(validation):,}")
    mitigator = held_out.mitigator(everyone, table, config)
    rule, borrowing = mitigator.post_process(validation, inputs=list(inputs), **scorer)

    decisions, scores = rule.predict(test.features), rule.scores(test.features)
    result = test.audit(decisions, replace(plan, threshold=None), config.settings, scores)
    before = test.audit(unchanged[test.features.index], plan, config.settings)
    if scored:
        scored.check(before)
    note = held_out.training_note(everyone, test, rule.columns, config, sha256, share, seed)
    return Examination(
        result.despite(scored.findings if scored else []),
        model_facts(f"{base}, with cutoffs for each group", rule.columns, config),
        held_out.with_decisions(test, decisions),
        unaudited={"rows_validation": len(validation)},
        proxies=proxies_of(scored, plan, config) if scored else [],
        remedy=held_out.describe_remedy(rule, borrowing, test, before, result, config),
        new_model=NewModel(rule, everyone.features[rule.columns].iloc[:0], note),
    )
