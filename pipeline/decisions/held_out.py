"""Steps shared by the sources that fit something, and so decide on held-out rows in memory."""

from dataclasses import replace

import numpy as np
import pandas as pd

from faircode.counting.coded import code_rows
from faircode.spec import AuditSpec
from faircode.tasks import task_of
from faircode.values import Codes, Floats, binary_keys
from pipeline.config.schema import Config
from pipeline.decisions.base import Decisions
from pipeline.portable.rule import DecisionRule
from pipeline.portable.scoring import row_hashes
from pipeline.record.schema import MitigationFacts
from pipeline.sources.table import Table
from pipeline.training.mitigation import Mitigator
from pipeline.training.sample import Sample
from pipeline.training.training_note import TrainingNote, make_marks


def read_sample(table: Table, spec: AuditSpec, features: pd.DataFrame) -> Sample:
    return Sample(code_rows(table.frame, spec, task_of(spec).rows), features)


def rule_columns(table: Table, config: Config) -> list[str]:
    """The group column that mitigation works on, then the ID for its draws if there is one."""
    names = [
        config.attribute(config.mitigation_settings.attribute),
        config.mitigation_settings.id or config.data.person,
    ]
    return [table.spelt(name) for name in names if name]


def mitigator(everyone: Sample, table: Table, config: Config) -> Mitigator:
    group, *identifier = rule_columns(table, config)
    return Mitigator.of(everyone, config, group, identifier[0] if identifier else None)


def training_note(
    everyone: Sample,
    test: Sample,
    inputs: list[str],
    config: Config,
    sha256: str | None,
    test_size: float,
    seed: int,
) -> TrainingNote:
    hashes = row_hashes(everyone.features[inputs])
    return TrainingNote(
        marks=make_marks(inputs, hashes, everyone.coded, test.features.index),
        data_sha256=sha256,
        task=config.task,
        rows=len(everyone),
        split_fingerprint=everyone.split_fingerprint(),
        test_size=test_size,
        seed=seed,
        stratify=config.model.train.stratify if config.model.train else False,
        positive=sorted(binary_keys(config.label.positive if config.label else []) or "1"),
    )


def describe(
    rule: DecisionRule, borrowing: list[str], test: Sample, config: Config
) -> MitigationFacts:
    chances, attribute = (
        rule.chances(test.features),
        config.attribute(config.mitigation_settings.attribute),
    )
    return MitigationFacts(
        method="post_processing" if rule.cutoffs else "in_processing",
        attribute=attribute,
        cutoffs=rule.cutoffs,
        borrowing=borrowing,
        randomised_share=float(((chances > 0) & (chances < 1)).mean()),
        changed_share=float(np.minimum(chances, 1 - chances).mean()),
        draw="position" if rule.by_position else "id" if rule.id_column else "inputs",
    )


def decided(
    rows: Sample, decisions: Codes, spec: AuditSpec, scores: Floats | None = None
) -> Decisions:
    coded = (
        replace(rows.coded, decisions=decisions.astype(np.int64))
        if task_of(spec).can_pair(spec)
        else None
    )
    return Decisions(*rows.table(decisions, spec, scores), coded=coded)
