"""Which of a model's outputs stands for the positive class: read or asked for, never guessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import sqrt

from faircode.errors import InputError, listing, suggestion
from faircode.margins import Confusion
from faircode.values import binary_keys, spellings
from pipeline.config.schema import Config
from pipeline.decisions.model import LoadedModel
from pipeline.portable.predictor import Reading

_ZERO_ONE = {"0", "1"}
_CLEAR = 3  # standard errors


@dataclass(frozen=True)
class Classes:
    """`labels` are the keys of the label's values, and empty where there is no label."""

    model: LoadedModel
    config: Config
    labels: set[str]

    @property
    def positives(self) -> set[str]:
        """As the model would write them."""
        label = self.config.label.positive if self.config.label and not self.model.note else []
        return binary_keys(self.config.model.positive or label) or {"1"}

    @property
    def _is_told(self) -> bool:
        return bool(self.config.model.output or self.config.model.positive or self.model.note)

    def reading(self, types: Mapping[str, str]) -> Reading:
        """`types` are those of the columns that the model returns."""
        names, output = list(types), self.config.model.output
        if output and output not in names:
            hint = suggestion(output, names)
            raise InputError(
                f"model.output: {self.model.description} returns no {output!r}. {hint}"
            )
        if output or "prediction" in names or len(names) == 1:
            return Reading(
                [output or (names[0] if len(names) == 1 else "prediction")], classes=self._own()
            )
        keys: Sequence[object] = names
        if is_unnamed := names == [str(place) for place in range(len(names))]:
            keys = self.model.classes if len(self.model.classes) == len(names) else names
        places = self._places(keys) if all(map(_is_number, types.values())) else []
        if places and not (is_unnamed and keys is names and not self._numbers_are_classes(names)):
            return Reading([names[place] for place in places])
        known = "" if keys is names else f" for the classes {listing(keys)}"
        raise InputError(
            f"{self.model.description} returns the columns {listing(names)}{known}, and does not "
            f"say which is for {self._positive}. Name it in model.output."
        )

    def whole_reading(self, types: Mapping[str, str]) -> Reading:
        """Of an amount, or of one class among several."""
        model, names, task = self.model, list(types), self.config.task
        if task == "regression" and model.classes:
            raise InputError(
                f"{model.description} is a classifier, so task: regression does not fit."
            )
        if self.config.model.output or "prediction" in names or len(names) == 1:
            return replace(self.reading(types), classes=())
        choices: Sequence[object] = names
        if names == [str(place) for place in range(len(names))] and len(model.classes) == len(
            names
        ):
            choices = model.classes
        if task == "multiclass" and all(map(_is_number, types.values())):
            keys = binary_keys(choices)
            if not (keys <= self.labels or self.labels <= keys):
                raise InputError(
                    f"{model.description} has an output for each of {listing(choices)}, and the "
                    f"labels are {listing(sorted(self.labels))}. Write the classes alike in both."
                )
            return Reading(names, choices=spellings(choices))
        raise InputError(
            f"{model.description} returns the columns {listing(names)}. Name the one to audit in "
            "model.output."
        )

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

    def is_inverted(self, reading: Reading, types: Mapping[str, str]) -> bool:
        """For an output that is a score: whether low values mean the positive class."""
        stated = binary_keys(self.config.model.positive)
        if (len(types) > 1 and reading.columns != ["prediction"]) or self.config.model.output:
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

    def check(self, overall: Confusion, *, returns_zero_one: bool, unnamed_scores: bool) -> None:
        """Where only convention says that 1 is the positive class, the labels must not object."""
        if self._is_told or not self.labels:
            return
        lead = _lead_over_chance(overall)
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


def _is_number(dtype: str) -> bool:
    return dtype.startswith(("float", "int", "uint"))


def _lead_over_chance(c: Confusion) -> float:
    """By how many standard errors the decisions agree with the labels."""
    margins = (c.tp + c.fn) * (c.fp + c.tn) * (c.tp + c.fp) * (c.fn + c.tn)
    return (c.tp * c.tn - c.fp * c.fn) * sqrt(c.labelled / margins) if margins else 0.0
