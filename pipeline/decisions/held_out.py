"""Steps shared by the sources that fit something, and so audit held-out rows in memory."""

from dataclasses import replace

import numpy as np
import pandas as pd

import faircode
from faircode.values import Codes
from pipeline.config.schema import Config
from pipeline.portable.rule import DecisionRule
from pipeline.portable.scoring import row_hashes
from pipeline.record.schema import Remedy, headline
from pipeline.sources.table import Table
from pipeline.training.memory import TrainingNote, make_marks
from pipeline.training.mitigation import Mitigator
from pipeline.training.sample import Sample


def read_sample(table: Table, plan: faircode.Plan, features: pd.DataFrame) -> Sample:
    return Sample(faircode.code_rows(table.frame.to_native(), plan), features)


def rule_columns(table: Table, config: Config) -> list[str]:
    """The group column that mitigation works on, then the ID for its draws if there is one."""
    names = [config.attribute(config.remedy.attribute), config.remedy.id or config.data.person]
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
        rows=len(everyone),
        split_fingerprint=everyone.split_fingerprint(),
        test_size=test_size,
        seed=seed,
        stratify=config.model.train.stratify if config.model.train else False,
        positive=sorted(faircode.binary_keys(config.label.positive if config.label else []) or "1"),
    )


def describe_remedy(
    rule: DecisionRule,
    borrowing: list[str],
    test: Sample,
    before: faircode.AuditResult,
    after: faircode.AuditResult,
    config: Config,
) -> Remedy:
    chances, attribute = rule.chances(test.features), config.attribute(config.remedy.attribute)
    return Remedy(
        method="post_processing" if rule.cutoffs else "in_processing",
        attribute=attribute,
        cutoffs=rule.cutoffs,
        borrowing=borrowing,
        randomised_share=float(((chances > 0) & (chances < 1)).mean()),
        changed_share=float(np.minimum(chances, 1 - chances).mean()),
        draw="position" if rule.by_position else "id" if rule.id_column else "inputs",
        before=headline(before.results, attribute),
        after=headline(after.results, attribute),
    )


def with_decisions(rows: Sample, decisions: Codes) -> faircode.Coded:
    return replace(rows.coded, decisions=decisions.astype(np.int64))
