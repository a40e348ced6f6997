"""Guess what a table's columns are, by their names and first values, for a first config."""

import re
from collections import defaultdict
from functools import cached_property

import pandas as pd

from faircode.toolkit.basics import binary_keys, separator_among
from faircode.toolkit.requests import MAX_NUMBERS, TaskName
from faircode.toolkit.rows import Cells, as_zero_or_one, lazy, survey

_SENSITIVE = re.compile(
    r"(?<![a-z])(race|rac1p|ethnic\w*|sex|gender|agep?|religion|dis|disab\w*|nationality"
    r"|marital\w*)(?![a-z])"
)
_LABEL = re.compile(r"label|outcome|target|actual|truth|y_true|repaid|defaulted")
_PREDICTION = re.compile(r"pred|decision|flagged|selected|approved|hired|_hat$")
_AFFIX = re.compile(r"[\W_]*(?:pred(?:icted|iction)?|hat|actual|true|observed)(?![a-z])[\W_]*")
_DATE = re.compile(r"(?<![a-z])(date|day|month|time|timestamp)(?![a-z])|_(on|at)$")
_SCORE = re.compile(r"score|prob")
_CONTROL = re.compile(r"grade|tier|ltv|dti|loan.to|debt|hist|prior|depart|level|product|credit")
_NO_FACTOR = re.compile(r"^(?!credit).*score|prob|weight|(?<![a-z])(id|count)$|^unnamed")
_GROUP_NAME = re.compile(
    r"white|black|hisp[a-z]*|latin[a-z]*|asian|aian|native|multi[a-z]*|other|(?<![a-z])api(?![a-z])"
)
_IDENTITY = re.compile(
    r"(?<![a-z])(lesbian|gay|queer|straight|(bi|homo|hetero)sexual|cis|trans(gender)?|non.?binary"
    r"|christian|muslim|jewish|hindu|buddhist|sikh|atheist)(?![a-z])"
)


class Columns:
    """A table's columns, sorted by what they may be. One column may be in several lists."""

    def __init__(self, sample: pd.DataFrame) -> None:
        self.values = {str(column): sample[column].dropna().astype(str) for column in sample}
        # Each column's different values, however they are spelt.
        self.keys = {column: binary_keys(texts.unique()) for column, texts in self.values.items()}
        self.numeric = [column for column in self.values if self._is_numeric(column)]
        # Those with few enough values to be categories.
        self.small = [column for column, keys in self.keys.items() if 2 <= len(keys) <= MAX_NUMBERS]
        shares = self.probabilities.values()
        self.groups = [column for column in self.named(_SENSITIVE) if column not in shares]
        boxes = [column for columns in self.boxes.values() for column in columns]
        self.groups = [column for column in self.groups if column not in boxes]
        self.dates = self.named(_DATE)
        self.scores = [
            column
            for column in self.named(_SCORE)
            if column in self.numeric and column not in shares
        ]

    def _is_numeric(self, column: str) -> bool:
        frame = lazy(self.values[column].to_frame("text"))
        return survey(Cells(frame, "text", column)).mostly_numbers

    def _holds_shares(self, column: str) -> bool:
        return bool(pd.to_numeric(self.values[column], errors="coerce").between(0, 1).all())

    def named(self, pattern: re.Pattern[str]) -> list[str]:
        return [column for column in self.values if pattern.search(column.lower())]

    def is_measure(self, column: str) -> bool:
        return column in self.numeric and len(self.keys[column]) > MAX_NUMBERS

    @cached_property
    def probabilities(self) -> dict[str, str]:
        """By group, where several columns of shares are named after groups."""
        found = {}
        for column in self.named(_GROUP_NAME):
            if len(self.keys[column]) > 2 and self._holds_shares(column):
                found[_GROUP_NAME.findall(column.lower())[0].capitalize()] = column
        return found if len(found) > 1 else {}

    def separator(self, column: str) -> str | None:
        """Where the column has values such as `Black; White`."""
        return separator_among(self.values[column].unique())

    @cached_property
    def boxes(self) -> dict[str, list[str]]:
        """By attribute, where several columns of ticks are named after it or after groups."""
        found: dict[str, list[str]] = defaultdict(list)
        for column in self.values:
            attribute = _SENSITIVE.search(column.lower())
            names_a_group = _GROUP_NAME.search(column.lower()) or _IDENTITY.search(column.lower())
            # A column that is only called `disabled` is an attribute of its own.
            is_part = attribute and attribute[0] != column.lower()
            if (is_part or names_a_group) and self._holds_ticks(column):
                found[attribute[0] if attribute else "identity"].append(column)
        return {attribute: columns for attribute, columns in found.items() if len(columns) > 1}

    def _holds_ticks(self, column: str) -> bool:
        frame = lazy(self.values[column].to_frame("text"))
        is_short = 0 < len(self.keys[column]) <= 2
        return is_short and as_zero_or_one(Cells(frame, "text", column)) is not None

    @cached_property
    def task(self) -> TaskName:
        """By the predictions. Fractions beside a label of two values are scores."""
        predictions = self.named(_PREDICTION)
        if len(predictions) != 1 or len(self.keys[predictions[0]]) <= 2:
            return "binary"
        [prediction] = predictions
        labels = self._labels_for(prediction)
        if labels and all(len(self.keys[label]) == 2 for label in labels):
            return "binary"
        if self.is_measure(prediction):
            return "binary" if self._holds_shares(prediction) and not labels else "regression"
        return "multiclass" if prediction in self.small else "binary"

    def _labels_for(self, prediction: str) -> list[str]:
        """Columns named like the prediction, as `price` for `predicted_price`, or like a label."""
        stem = _AFFIX.sub("", prediction.lower())
        others = [column for column in self.values if column != prediction]
        alike = [column for column in others if _AFFIX.sub("", column.lower()) == stem]
        return alike or [column for column in self.named(_LABEL) if column != prediction]

    @property
    def candidates(self) -> list[str]:
        """The columns whose values could be the task's labels or predictions."""
        if self.task == "binary":
            fitting = [column for column, keys in self.keys.items() if len(keys) == 2]
        elif self.task == "regression":
            fitting = self.numeric
        else:
            fitting = self.small
        return [column for column in fitting if column not in self._of_groups]

    @property
    def _of_groups(self) -> set[str]:
        return {*self.groups, *(column for own in self.boxes.values() for column in own)}

    @property
    def labels(self) -> list[str]:
        if self.task == "binary":
            named = self.named(_LABEL)
        else:
            named = self._labels_for(self.predictions[0])
        return [column for column in named if column in self.candidates]

    @property
    def predictions(self) -> list[str]:
        named = self.named(_PREDICTION)
        if self.task == "binary":
            return [column for column in named if column in self.candidates]
        return named

    @property
    def slices(self) -> list[str]:
        taken = {*self._of_groups, *self.labels, *self.probabilities.values()}
        taken |= {*self.named(_LABEL), *self.named(_PREDICTION), *self.named(_NO_FACTOR)}
        free = [column for column in self.values if column not in taken]
        return [column for column in free if column in self.small or self.is_measure(column)]

    @property
    def controls(self) -> list[str]:
        named = [column for column in self.named(_CONTROL) if column in self.slices]
        return named or [column for column in self.slices if column in self.small]
