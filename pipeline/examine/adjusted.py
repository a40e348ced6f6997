"""Give a loaded model or a score column per-group cutoffs, and audit them on other rows."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

import faircode
from faircode import InputError, fetch
from pipeline.config.schema import Config
from pipeline.data.table import Table
from pipeline.examine import held_out
from pipeline.examine.examination import Examination, NewModel, model_facts
from pipeline.examine.scored import score_threshold, with_inputs
from pipeline.models.features import code_columns, feature_frame
from pipeline.models.loaded import LoadedModel
from pipeline.models.proxies import screen_proxies
from pipeline.models.sample import split

log = logging.getLogger(__name__)


def examine_adjusted(
    table: Table, plan: faircode.Plan, config: Config, model: LoadedModel | None, sha256: str | None
) -> Examination:
    table = table.in_memory()
    frame = feature_frame(table, held_out.rule_columns(table, config), config)
    if model:
        inputs = model.typed(fetch(with_inputs(table, model).frame))
        outputs = model.outputs(inputs.head(1000), config)
        threshold = score_threshold(model, outputs, config)
        if threshold is None and "score" not in outputs:
            raise InputError(f"mitigation moves cutoffs, but {model.description} gives no scores.")
        positive = model.positive_class(config) if "score" in outputs else None
        scorer: dict[str, Any] = {
            "model": model.pyfunc,
            "output": config.model.output,
            "positive_class": positive,
        }
        if threshold is None:
            threshold = 0.5 if hasattr(model.estimator, "predict_proba") else 0.0
        base = model.description
    else:
        assert config.model.score is not None
        inputs = feature_frame(table, [table.spelt(config.model.score.column)], config)
        scorer, threshold, base = {}, config.model.score.threshold, f"Column {inputs.columns[0]}"
    everyone = held_out.read_sample(table, plan, frame.assign(**dict(inputs.items())))  # type: ignore[arg-type]

    share, seed = config.remedy.test_size, config.audit.seed
    validation, test = split(everyone, share, seed, stratify=False)
    log.info("Choosing cutoffs on %s rows", f"{len(validation):,}")
    mitigator = held_out.mitigator(everyone, table, config)
    rule, borrowing = mitigator.post_process(validation, inputs=list(inputs), **scorer)

    decisions, scores = rule.predict(test.features), rule.scores(test.features)
    result = test.audit(decisions, replace(plan, threshold=None), config.settings, scores)
    unchanged = (scores >= threshold).astype(np.int64) if model else test.coded.decisions
    before = test.audit(unchanged, plan, config.settings)
    note = held_out.training_note(everyone, config, sha256, share, seed)
    screened = replace(everyone, features=inputs if model else inputs[[]])
    return Examination(
        result,
        model_facts(f"{base}, with cutoffs for each group", rule.columns, config),
        held_out.with_decisions(test, decisions),
        unaudited={"rows_validation": len(validation)},
        proxies=screen_proxies(screened, code_columns(table, config), config),
        remedy=held_out.describe_remedy(rule, borrowing, test, before, result, config),
        new_model=NewModel(rule, everyone.features[rule.columns].iloc[:0], note),
    )
