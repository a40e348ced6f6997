"""Rows in memory, and their split into training, validation and test rows."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from faircode.toolkit.basics import BLANK, Codes, Floats, InputError
from faircode.toolkit.requests import AuditSpec, task_of
from faircode.toolkit.rows import CodedRows, Frame, Grouping, code_rows, decided_table, take_rows
from pipeline.tasks import model_task


@dataclass(frozen=True)
class Sample:
    """Some rows: their labels and groups as codes, and their features.

    The features' index has each row's position in the whole table. A step is given only the
    sample that it may see, so it cannot reach the labels of other rows.
    """

    coded: CodedRows
    features: pd.DataFrame

    def __len__(self) -> int:
        return len(self.coded.labels)

    def take(self, positions: Codes) -> "Sample":
        return Sample(take_rows(self.coded, positions), self.features.iloc[positions])

    def labelled(self) -> "Sample":
        return self.take(np.flatnonzero(self.coded.labels != BLANK))

    def grouping(self, attribute: str) -> Grouping:
        return next(own for own in self.coded.groupings if own.attribute == attribute)

    def rows_by_group(self, attribute: str, among: NDArray[np.bool_] | None = None) -> Codes:
        """How many rows each group has, of all these rows or `among` some."""
        grouping = self.grouping(attribute)
        codes = grouping.codes[self._with_group(attribute, among)]
        return np.bincount(codes, minlength=len(grouping.names))

    def people_by_group(self, attribute: str, among: NDArray[np.bool_] | None = None) -> Codes:
        """How many different people each group has, in all these rows or `among` some."""
        grouping = self.grouping(attribute)
        counted = self._with_group(attribute, among)
        return self.people_by_code(grouping.codes, len(grouping.names), counted)

    def people_by_code(self, codes: Codes, count: int, among: NDArray[np.bool_]) -> Codes:
        """How many different people have each of `count` codes, `among` some rows."""
        if self.coded.person is None:
            return np.bincount(codes[among], minlength=count)
        pairs = np.column_stack([codes[among], self.coded.person[among]])
        return np.bincount(np.unique(pairs, axis=0)[:, 0], minlength=count)

    def _with_group(self, attribute: str, among: NDArray[np.bool_] | None) -> NDArray[np.bool_]:
        has_group: NDArray[np.bool_] = self.grouping(attribute).codes != BLANK
        return has_group if among is None else has_group & among

    def table(
        self, decisions: Codes, spec: AuditSpec, scores: Floats | None = None
    ) -> tuple[Frame, AuditSpec]:
        """These rows with their decisions, and the spec that audits them."""
        labels = model_task(spec.task).targets(self.coded)
        return decided_table(self.coded, spec, labels, decisions, scores)

    def split_fingerprint(self) -> str:
        """A hash of all that `split` looks at. Tables that share it are split alike."""
        digest = hashlib.sha256(self.coded.labels.astype(np.int8).tobytes())
        if self.coded.person is not None:
            digest.update(self.coded.person.astype("<i8").tobytes())
        return digest.hexdigest()


def read_coded(frame: Frame, spec: AuditSpec) -> CodedRows:
    """Bring a table's labels, decisions and groups into memory, as codes."""
    return code_rows(frame, spec, task_of(spec).rows)


def split(sample: Sample, share: float, seed: int, *, stratify: bool) -> tuple[Sample, Sample]:
    """The rest, and a held-out share, both in file order. A person's rows stay on one side."""
    rows = np.arange(len(sample))
    labels = sample.coded.labels
    try:
        if sample.coded.person is None:
            strata = _strata(labels) if stratify else None
            rest, held_out = train_test_split(
                rows, test_size=share, random_state=seed, stratify=strata
            )
        else:
            splitter = GroupShuffleSplit(1, test_size=share, random_state=seed)
            rest, held_out = next(splitter.split(rows, groups=sample.coded.person))
    except ValueError as error:
        _, rows_by_label = np.unique(labels, return_counts=True)
        raise InputError(
            f"{len(sample):,} rows, with {rows_by_label.min():,} of the rarest label, are too few "
            f"to hold out {share:.0%}. Use more rows of each label."
        ) from error
    return sample.take(np.sort(rest)), sample.take(np.sort(held_out))


def _strata(labels: Codes) -> Codes:
    """A lone unlabelled row cannot form a stratum, so it joins the first label."""
    if (labels == BLANK).sum() == 1:
        return np.maximum(labels, 0)
    return labels


def capped(sample: Sample, most: int | None, seed: int) -> Sample:
    """At most this many rows, drawn at random and left in order."""
    if most is None or len(sample) <= most:
        return sample
    drawn = np.random.default_rng(seed).choice(len(sample), most, replace=False)
    return sample.take(np.sort(drawn))
