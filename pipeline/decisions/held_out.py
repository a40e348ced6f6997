"""Steps that training and mitigation share.

Both fit something on a part of the rows, in memory, and audit it on the rest: the held-out rows.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from faircode.toolkit.basics import Codes, Floats, binary_keys
from faircode.toolkit.requests import AuditSpec, task_of
from pipeline.config.schema import Config
from pipeline.decisions.base import Decisions
from pipeline.portable.hashes import row_hashes
from pipeline.portable.rule import DecisionRule
from pipeline.record.schema import MitigationFacts
from pipeline.sources.table import Table
from pipeline.training.mitigation import Mitigated, Mitigator
from pipeline.training.sample import Sample, read_coded
from pipeline.training.training_note import TrainingNote, make_marks


def read_sample(table: Table, spec: AuditSpec, features: pd.DataFrame) -> Sample:
    return Sample(read_coded(table.frame, spec), features)


def rule_columns(table: Table, config: Config) -> list[str]:
    """The group column that mitigation works on, then the ID for its draws if there is one."""
    settings = config.mitigation_settings
    names = [config.attribute(settings.attribute), settings.id or config.data.person]
    return [table.spelt(name) for name in names if name]


def mitigator(
    everyone: Sample, rows_audited: int, table: Table, spec: AuditSpec, config: Config
) -> Mitigator:
    return Mitigator.of(everyone, config, spec, rule_columns(table, config), rows_audited)


def training_note(
    everyone: Sample,
    test: Sample,
    inputs: list[str],
    config: Config,
    sha256: str | None,
    test_size: float,
    seed: int,
) -> TrainingNote:
    """What the new model keeps, so that a later audit can leave out the rows it was fitted on."""
    hashes = row_hashes(everyone.features[inputs])
    positive = binary_keys(config.label.positive if config.label else []) or {"1"}
    return TrainingNote(
        marks=make_marks(inputs, hashes, everyone.coded, test.features.index),
        data_sha256=sha256,
        task=config.task,
        rows=len(everyone),
        split_fingerprint=everyone.split_fingerprint(),
        test_size=test_size,
        seed=seed,
        stratify=config.model.train.stratify if config.model.train else False,
        positive=sorted(positive),
    )


def mitigation_facts(
    mitigated: Mitigated, before: Codes, test: Sample, config: Config
) -> MitigationFacts:
    """What the report says of the rule, with how much of it is left to chance.

    `before` are the decisions on the test rows without mitigation.
    """
    rule = mitigated.rule
    chances = rule.chances(test.features)
    return MitigationFacts(
        method="post_processing" if rule.cutoffs else "in_processing",
        attribute=config.attribute(config.mitigation_settings.attribute),
        cutoffs=rule.cutoffs if rule.group_column else {},
        borrowing=mitigated.borrowing,
        aim=mitigated.aim,
        altered_share=float(np.mean(rule.predict(test.features) != before)),
        randomised_share=float(((chances > 0) & (chances < 1)).mean()),
        changed_share=float(np.minimum(chances, 1 - chances).mean()),
        draw=_draw_depends_on(rule),
    )


def _draw_depends_on(rule: DecisionRule) -> Literal["id", "inputs", "position"]:
    if rule.by_position:
        return "position"
    return "id" if rule.id_column else "inputs"


def decided(
    rows: Sample, decisions: Codes, spec: AuditSpec, scores: Floats | None = None
) -> Decisions:
    """These rows with a decision for each, ready to be audited."""
    frame, frame_spec = rows.table(decisions, spec, scores)
    coded = None
    if task_of(spec).can_pair(spec):
        coded = replace(rows.coded, decisions=decisions.astype(np.int64))
    return Decisions(frame, frame_spec, coded=coded)
