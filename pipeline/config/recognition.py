"""What a table's columns seem to be, going by their names and their first values."""

import re
from functools import cached_property

import pandas as pd

from faircode.counting.engines import lazy
from faircode.counting.numbers import Cells, survey
from faircode.spec import MAX_NUMBERS, TaskName
from faircode.values import binary_keys

_SENSITIVE = re.compile(
    r"(?<![a-z])(race|rac1p|ethnic\w*|sex|gender|agep?|religion|disab\w*|nationality|marital\w*)"
    r"(?![a-z])"
)
LABEL = re.compile(r"label|outcome|target|actual|truth|y_true")
PREDICTION = re.compile(r"pred|decision|flagged|selected|approved|hired|_hat$")
_AFFIX = re.compile(r"[\W_]*(?:pred(?:icted|iction)?|hat|actual|true|observed)(?![a-z])[\W_]*")
_SCORE = re.compile(r"score|prob")
_CONTROL = re.compile(r"grade|tier|ltv|dti|loan.to|debt|hist|prior|depart|level|product|credit")
_NO_FACTOR = re.compile(r"^(?!credit).*score|prob|weight|(?<![a-z])(id|count)$|^unnamed")
_GROUP_NAME = re.compile(
    r"white|black|hisp[a-z]*|latin[a-z]*|asian|aian|native|multi[a-z]*|other|(?<![a-z])api(?![a-z])"
)


class Columns:
    def __init__(self, sample: pd.DataFrame) -> None:
        self.values = {str(column): sample[column].dropna().astype(str) for column in sample}
        self.keys = {column: binary_keys(texts.unique()) for column, texts in self.values.items()}
        cells = {c: Cells(lazy(v.to_frame("text")), "text", c) for c, v in self.values.items()}
        self.numeric = [column for column in self.values if survey(cells[column]).mostly_numbers]
        self.small = [column for column, keys in self.keys.items() if 2 <= len(keys) <= MAX_NUMBERS]
        self.groups = [c for c in self.named(_SENSITIVE) if c not in self.probabilities.values()]
        self.scores = [
            c
            for c in self.named(_SCORE)
            if c in self.numeric and c not in self.probabilities.values()
        ]

    def named(self, pattern: re.Pattern[str]) -> list[str]:
        return [column for column in self.values if pattern.search(column.lower())]

    def is_measure(self, column: str) -> bool:
        return column in self.numeric and len(self.keys[column]) > MAX_NUMBERS

    @cached_property
    def probabilities(self) -> dict[str, str]:
        """By group, where several columns of shares are named after groups."""
        found = {}
        for column in self.named(_GROUP_NAME):
            shares = pd.to_numeric(self.values[column], errors="coerce")
            if len(self.keys[column]) > 2 and shares.between(0, 1).all():
                found[_GROUP_NAME.findall(column.lower())[0].capitalize()] = column
        return found if len(found) > 1 else {}

    @cached_property
    def task(self) -> TaskName:
        """By the predictions. Fractions beside a label of two values are scores."""
        predictions = self.named(PREDICTION)
        if len(predictions) != 1 or len(self.keys[predictions[0]]) <= 2:
            return "binary"
        labels = self._labels_for(predictions[0])
        if labels and all(len(self.keys[label]) == 2 for label in labels):
            return "binary"
        if self.is_measure(predictions[0]):
            is_share = (
                pd.to_numeric(self.values[predictions[0]], errors="coerce").between(0, 1).all()
            )
            return "binary" if is_share and not labels else "regression"
        return "multiclass" if predictions[0] in self.small else "binary"

    def _labels_for(self, prediction: str) -> list[str]:
        stem = _AFFIX.sub("", prediction.lower())
        alike = [c for c in self.values if c != prediction and _AFFIX.sub("", c.lower()) == stem]
        return alike or [column for column in self.named(LABEL) if column != prediction]

    @property
    def candidates(self) -> list[str]:
        """For the label and the predictions."""
        if self.task == "binary":
            return [c for c, keys in self.keys.items() if len(keys) == 2 and c not in self.groups]
        return [
            c
            for c in (self.numeric if self.task == "regression" else self.small)
            if c not in self.groups
        ]

    @property
    def labels(self) -> list[str]:
        named = (
            self.named(LABEL) if self.task == "binary" else self._labels_for(self.predictions[0])
        )
        return [column for column in named if column in self.candidates]

    @property
    def predictions(self) -> list[str]:
        return [c for c in self.named(PREDICTION) if c in self.candidates or self.task != "binary"]

    @property
    def slices(self) -> list[str]:
        taken = {*self.groups, *self.labels, *self.probabilities.values()}
        taken |= {*self.named(LABEL), *self.named(PREDICTION), *self.named(_NO_FACTOR)}
        return [
            c for c in self.values if (c in self.small or self.is_measure(c)) and c not in taken
        ]

    @property
    def controls(self) -> list[str]:
        named = [column for column in self.named(_CONTROL) if column in self.slices]
        return named or [column for column in self.slices if column in self.small]
