"""Which of a model's outputs stands for the positive class: read or asked for, never guessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

from faircode.errors import InputError, listing, suggestion
from faircode.group_counts import Confusion, GroupCounts, as_confusion
from faircode.values import binary_keys, spellings
from pipeline.config.schema import Config
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.portable.predictor import Reading
from pipeline.portable.results import matrix_of

_ZERO_ONE = {"0", "1"}
_NUMBERS = ("float", "int", "uint")
_CLEAR = 3  # standard errors


@dataclass(frozen=True)
class Outputs:
    """The columns that a model returned for a sample, with their types.

    `are_shares` says that each row's numbers add up to one whole, as probabilities do.
    """

    types: Mapping[str, str]
    are_shares: bool
    in_unit_range: Sequence[str]

    @property
    def names(self) -> list[str]:
        return list(self.types)

    @property
    def are_numbers(self) -> bool:
        return self.numbers == self.names

    @property
    def are_unnamed(self) -> bool:
        return self.names == [str(place) for place in range(len(self.names))]

    @property
    def numbers(self) -> list[str]:
        return [name for name, dtype in self.types.items() if dtype.startswith(_NUMBERS)]

    @property
    def possible_logits(self) -> list[str]:
        """The columns of numbers that are no probabilities."""
        if self.are_shares:
            return []
        return [name for name in self.numbers if name not in self.in_unit_range]

    def is_whole(self, name: str) -> bool:
        return not self.types[name].startswith("float")

    @property
    def answer(self) -> str | None:
        """The model's own answer: `prediction`, or the only column that is no part of a matrix."""
        if "prediction" in self.types:
            return "prediction"
        single = [name for name in self.names if not matrix_of(name)]
        return single[0] if len(single) == 1 else None


@dataclass(frozen=True)
class Classes:
    """`labels` are the keys of the label's values, and empty where there is no label."""

    model: LoadedModel
    config: Config
    labels: set[str]
    outputs: Outputs

    @property
    def positives(self) -> set[str]:
        """As the model would write them."""
        label = self.config.label.positive if self.config.label and not self.model.note else []
        return binary_keys(self.config.model.positive or label) or {"1"}

    @property
    def _is_told(self) -> bool:
        return bool(self.config.model.output or self.config.model.positive or self.model.note)

    @property
    def is_by_class(self) -> bool:
        """Whether there is a column for each class, and none was picked out."""
        return not self.config.model.output and self.outputs.answer is None

    def reading(self) -> Reading:
        """Of a binary decision, or of its score."""
        if self.is_by_class:
            return self._by_class()
        column = self._column()
        # One logit says nothing without the others, so a cutoff of 0 is for its lead.
        if self.config.model.threshold == 0 and column in self.outputs.possible_logits:
            rivals = self._rivals([column])
            if rivals:
                return Reading([column], rivals=rivals)
        return Reading([column], classes=self._own(), score_columns=self._matrix_scores(column))

    def whole_reading(self) -> Reading:
        """Of an amount, or of one class among several."""
        model, names, task = self.model, self.outputs.names, self.config.task
        if task == "regression" and model.classes:
            raise InputError(
                f"{model.description} is a classifier, so task: regression does not fit."
            )
        if not self.is_by_class:
            return Reading([self._column()])
        if task != "multiclass" or not self.outputs.are_numbers:
            raise InputError(
                f"{model.description} returns the columns {listing(names)}. Name the one to audit "
                "in model.output."
            )
        choices = self._column_classes()
        keys = binary_keys(choices)
        if not (keys <= self.labels or self.labels <= keys):
            raise InputError(
                f"{model.description} has an output for each of {listing(choices)}, and the "
                f"labels are {listing(sorted(self.labels))}. Write the classes alike in both."
            )
        return Reading(names, choices=spellings(choices))

    def _column(self) -> str:
        column = str(self.config.model.output or self.outputs.answer)
        if column not in self.outputs.names:
            hint = suggestion(column, self.outputs.names)
            raise InputError(
                f"model.output: {self.model.description} returns no {column!r}. {hint}"
            )
        return column

    def _column_classes(self) -> Sequence[object]:
        """The estimator's classes where they fit its unnamed columns, or else the names."""
        names, classes = self.outputs.names, self.model.classes
        return classes if self.outputs.are_unnamed and len(classes) == len(names) else names

    def _by_class(self) -> Reading:
        outputs, names, classes = self.outputs, self.outputs.names, self._column_classes()
        has_classes = len(self.model.classes) == len(names)
        places = self._places(classes) if outputs.are_numbers else []
        if outputs.are_unnamed and not has_classes and not self._numbers_are_classes(names):
            places = []
        if not places:
            known = f" for the classes {listing(classes)}" if has_classes else ""
            advice = "Name it in model.output."
            if len(outputs.possible_logits) > 1 and not has_classes:
                advice = f"{self.advice_on_logits} Otherwise name the one to audit in model.output."
            raise InputError(
                f"{self.model.description} returns the columns {listing(names)}{known}, and does "
                f"not say which is for {self._positive}. {advice}"
            )
        columns = [names[place] for place in places]
        if outputs.are_shares:
            return Reading(columns)
        rivals = self._rivals(columns)
        if rivals and self.config.model.threshold:
            raise InputError(
                f"{self.model.description} returns a score for each class, and they are no "
                "probabilities. Leave out model.threshold, and the largest decides. To cut one "
                f"score alone, set model.output: {columns[0]}."
            )
        return Reading(columns, rivals=rivals)

    def _rivals(self, columns: Sequence[str]) -> list[str]:
        """The other classes' columns, where these are one class's scores."""
        outputs, column = self.outputs, columns[0]
        others = [name for name in outputs.numbers if name not in columns]
        if outputs.are_unnamed and outputs.are_numbers:
            return others
        if matrix_of(column):
            return [name for name in others if matrix_of(name) == matrix_of(column)]
        classes = self.labels | binary_keys(self.config.model.negative)
        rivals = [name for name in others if binary_keys([name]) <= classes]
        # Any other named column may be a class's logit, or something else, such as an amount.
        alike = [name for name in others if outputs.is_whole(name) == outputs.is_whole(column)]
        doubtful = [name for name in alike if name in outputs.possible_logits]
        if doubtful and not rivals and column in outputs.possible_logits:
            raise InputError(
                f"{self.model.description} returns {listing(doubtful)} beside {column!r}, and one "
                f"logit says nothing without the others. {self.advice_on_logits} If {column!r} is "
                "a score by itself, name it in model.output, with a model.threshold other than 0, "
                "such as 0.000001."
            )
        return rivals

    @property
    def advice_on_logits(self) -> str:
        if self.outputs.answer:
            return (
                "If its columns are logits, leave out model.output and model.threshold: "
                f"{self.outputs.answer!r} then decides."
            )
        return (
            "If its columns are logits, one for each class, name them in model.positive and "
            "model.negative, without model.output and model.threshold: the largest then decides."
        )

    def _matrix_scores(self, column: str) -> list[str]:
        """The positive classes' columns in a matrix beside the decision, where that is clear."""
        parts = [name for name in self.outputs.names if matrix_of(name)]
        if matrix_of(column) or len(set(map(matrix_of, parts))) != 1 or self.config.model.positive:
            return []
        classes = [name.partition("[")[2].removesuffix("]") for name in parts]
        if binary_keys(classes) != (self.labels or _ZERO_ONE):
            return []
        if not set(parts) <= set(self.outputs.in_unit_range):
            return []
        return [parts[place] for place in self._places(classes)]

    def _places(self, classes: Sequence[object]) -> list[int]:
        places = [p for p, value in enumerate(classes) if binary_keys([value]) <= self.positives]
        return places if len(places) < len(classes) else []

    def _own(self) -> list[int]:
        """The positive classes among the estimator's. 0/1 for other labels waits for `check`."""
        classes = self.model.classes
        if self.config.model.output and len(classes) != 2:
            return []
        if binary_keys(classes) == _ZERO_ONE and not self.positives & _ZERO_ONE:
            return [1]
        return self._places(classes)

    def _numbers_are_classes(self, places: Sequence[str]) -> bool:
        """Whether the column at place 1 is for the class 1, as it is where classes count from 0."""
        counted = self.labels <= set(places) > self.positives and "0" not in self.positives
        return self._is_told or not self.labels or counted

    @property
    def _positive(self) -> str:
        return listing(self.config.label.positive if self.config.label else []) or "the class 1"

    def is_inverted(self, reading: Reading) -> bool:
        """For an output that is a score: whether low values mean the positive class."""
        stated, output = binary_keys(self.config.model.positive), self.config.model.output
        if output and output != "0" and stated == {"0"}:
            raise InputError(
                f"model.output says that high values of {output!r} are positive, and "
                "model.positive: 0 that low ones are. Leave one out."
            )
        if output or self.is_by_class:
            return False
        if len(self.model.classes) == 2 and (places := self._places(self.model.classes)):
            return places == [0]
        if stated in ({"0"}, {"1"}):
            return stated == {"0"}
        if not stated and self.positives == {"1"} and self.labels <= _ZERO_ONE:
            return False
        raise InputError(
            f"{self.model.description} returns scores without saying which class they are for. "
            f"If high values mean {self._positive}, set model.output: {reading.columns[0]}. If low "
            "ones do, set model.positive: 0."
        )

    def check(self, overall: GroupCounts, *, returns_zero_one: bool, unnamed_scores: bool) -> None:
        """Where only convention says that 1 is the positive class, the labels must not object."""
        if self._is_told or not self.labels:
            return
        lead = _lead_over_chance(as_confusion(overall))
        encodes = returns_zero_one or binary_keys(self.model.classes) == _ZERO_ONE
        if encodes and not self.labels <= _ZERO_ONE and lead < _CLEAR:
            raise InputError(
                f"{self.model.description} has the classes 0 and 1 where the label has other "
                f"values, and the data does not show that 1 means {self._positive}. Set "
                "model.positive to the one that does: 1 or 0."
            )
        if unnamed_scores and lead < -_CLEAR:
            raise InputError(
                f"{self.model.description} does not say which class its scores are for, and taken "
                f"for {self._positive} they do worse than chance. Set model.positive: 0 if they "
                "are for the other class, or model.positive: 1 if they are not."
            )


def _lead_over_chance(c: Confusion) -> float:
    """By how many standard errors the decisions agree with the labels."""
    margins = (c.tp + c.fn) * (c.fp + c.tn) * (c.tp + c.fp) * (c.fn + c.tn)
    return (c.tp * c.tn - c.fp * c.fn) * sqrt(c.labelled / margins) if margins else 0.0
