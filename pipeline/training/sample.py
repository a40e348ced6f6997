"""Rows in memory, and their split into training, validation and test rows."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from faircode.counting.coded import Coded
from faircode.counting.engines import Frame, lazy
from faircode.counting.groups import Grouping
from faircode.errors import InputError
from faircode.spec import Advice, Attribute, AuditSpec, Binary, TaskName
from faircode.values import BLANK, Codes, Floats


@dataclass(frozen=True)
class Sample:
    """A step gets only the Sample that it may see, so it cannot reach other rows' labels."""

    coded: Coded
    features: pd.DataFrame

    def __len__(self) -> int:
        return len(self.coded.labels)

    def take(self, rows: Codes) -> "Sample":
        coded = self.coded
        columns: dict[str, Any] = {
            name: values[rows]
            for name, values in vars(coded).items()
            if isinstance(values, np.ndarray)
        }
        for name in ("groupings", "factors"):
            columns[name] = tuple(replace(g, codes=g.codes[rows]) for g in getattr(coded, name))
        return Sample(replace(coded, **columns), self.features.iloc[rows])

    def labelled(self) -> "Sample":
        return self.take(np.flatnonzero(self.coded.labels != BLANK))

    def targets(self, task: TaskName) -> NDArray[Any]:
        """What a model is to return for these rows; blank where they have no label."""
        labels = self.coded.labels
        if self.coded.outcomes is not None:
            return self.coded.outcomes
        if task == "multiclass":
            return np.array([*self.coded.classes, None], object)[labels]
        return np.where(labels == BLANK, np.nan, labels) if (labels == BLANK).any() else labels

    def grouping(self, attribute: str) -> Grouping:
        return next(g for g in self.coded.groupings if g.attribute == attribute)

    def people_by_group(self, attribute: str, among: NDArray[np.bool_] | None = None) -> Codes:
        """How many different people each group has, in these rows or in some of them."""
        grouping, person = self.grouping(attribute), self.coded.person
        counted = grouping.codes != BLANK if among is None else (grouping.codes != BLANK) & among
        codes = grouping.codes[counted]
        if person is not None:
            codes = np.unique(np.column_stack([codes, person[counted]]), axis=0)[:, 0]
        return np.bincount(codes, minlength=len(grouping.names))

    def table(
        self, decisions: Codes, spec: AuditSpec, scores: Floats | None = None
    ) -> tuple[Frame, AuditSpec]:
        """These rows with their decisions, to be audited. Groups keep their place if empty."""
        coded = self.coded
        columns: dict[str, Any] = {"label": self.targets(spec.task)}
        columns |= {
            "decision": decisions,
            "score": scores,
            "weight": coded.weight,
            "person": coded.person,
        }
        keys = {}
        for (role, given), g in zip(
            spec.keys.items(), (*coded.groupings, *coded.factors), strict=False
        ):
            columns[role] = pd.Categorical.from_codes(g.codes, pd.Index(g.names))
            keys[role] = Attribute(
                g.attribute,
                g.reference,
                codes=True,
                section=given.section,
                order=g.names,
                lists_empty=True,
            )
            if role in coded.continuous:
                keys[role] = replace(coded.continuous[role], **vars(keys[role]))
        spec = replace(
            spec.with_keys(keys),
            label=Binary("label"),
            decision=Binary("decision", advice=Advice("The model's decision")),
            score=None if scores is None else "score",
        )
        return lazy(pd.DataFrame({role: columns[role] for role in spec.roles})), spec

    def split_fingerprint(self) -> str:
        """Equal for tables that any one setting splits alike."""
        person = b"" if self.coded.person is None else self.coded.person.astype("<i8").tobytes()
        return hashlib.sha256(self.coded.labels.astype(np.int8).tobytes() + person).hexdigest()


def split(sample: Sample, share: float, seed: int, *, stratify: bool) -> tuple[Sample, Sample]:
    """The rest, and a held-out share in file order. A person's rows stay on one side."""
    rows, labels, person = np.arange(len(sample)), sample.coded.labels, sample.coded.person
    # A lone unlabelled row cannot form a stratum.
    strata = np.maximum(labels, 0) if (labels == BLANK).sum() == 1 else labels
    try:
        if person is None:
            rest, held_out = train_test_split(
                rows, test_size=share, random_state=seed, stratify=strata if stratify else None
            )
        else:
            splitter = GroupShuffleSplit(1, test_size=share, random_state=seed)
            rest, held_out = next(splitter.split(rows, groups=person))
    except ValueError as error:
        raise InputError(
            f"{len(sample):,} rows, with {np.unique(labels, return_counts=True)[1].min():,} of the "
            f"rarest label, are too few to hold out {share:.0%}. Use more rows of each label."
        ) from error
    return sample.take(np.sort(rest)), sample.take(np.sort(held_out))


def capped(sample: Sample, most: int | None, seed: int) -> Sample:
    if most is None or len(sample) <= most:
        return sample
    return sample.take(np.sort(np.random.default_rng(seed).choice(len(sample), most, False)))
