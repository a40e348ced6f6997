"""Search from a loaded model: refit it on the table's rows, and look for a better one like it."""

import logging
from collections.abc import Callable

import numpy as np

from faircode.toolkit.requests import AuditSpec
from pipeline.config.schema import Config
from pipeline.config.training_sections import Train
from pipeline.decisions import held_out
from pipeline.decisions.base import Decisions
from pipeline.decisions.loaded import check_settings, loaded_decisions
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.decisions.scoring import score_table
from pipeline.decisions.trained import Trained, split_three_ways, trained_decisions, with_search
from pipeline.search.searching import search
from pipeline.sources.model_inputs import read_inputs
from pipeline.sources.table import Table
from pipeline.tasks import model_task
from pipeline.training.features import code_columns
from pipeline.training.proxies import ProxyScreen
from pipeline.training.refitting import check_refittable, original_of
from pipeline.training.sample import read_coded
from pipeline.training.trainer import Trainer

log = logging.getLogger(__name__)


def searched_decisions(
    table: Table,
    spec: AuditSpec,
    config: Config,
    model: LoadedModel,
    fingerprint: Callable[[], str | None],
) -> Decisions:
    """Those of the chosen model. If nothing better is found, the loaded one is audited as usual."""
    assert config.search is not None
    check_refittable(model.predictor, model.description)
    if model.note:
        check_settings(model, model.note, spec, config)
    table = table.in_memory()
    served, _ = score_table(table, spec, config, model)
    as_loaded = read_coded(served.rows, served.spec.unexplained()).decisions
    everyone = held_out.read_sample(table, spec, read_inputs(table, model.inputs, config))

    share = config.search.test_size
    train = Train(test_size=share, validation_size=share, stratify=False, seed=spec.seed)
    training, validation, test = split_three_ways(everyone, train, with_validation=True)
    assert validation is not None
    original = original_of(model.predictor, model.description, everyone.features)
    selected = as_loaded[validation.features.index]
    codes = code_columns(table, config) + original.categorical
    trainer = Trainer(
        train,
        {"baseline": original.columns},
        codes,
        None,
        training,
        validation,
        model_task(spec.task),
        ProxyScreen(training, codes, spec),
        top_share=float(np.average(selected, weights=validation.coded.weight)),
        original=original,
    )
    searched = search(trainer, spec, config, test, as_loaded)
    trained = Trained(searched.audited, searched, trainer, everyone, test)
    if searched.facts.found:
        return trained_decisions(trained, spec, config, fingerprint())
    decisions = loaded_decisions(table, spec, config, model, fingerprint)
    return with_search(decisions, trained, spec, config)
