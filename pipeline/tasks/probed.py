"""What is known of a loaded model once it has been tried on a sample of the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from faircode.toolkit.basics import InputError, listing, suggestion
from pipeline.config.model_sections import Model
from pipeline.portable.results import matrix_of

_NUMBER_TYPES = ("float", "int", "uint")


@dataclass(frozen=True)
class Outputs:
    """The columns that the model returned, with their types.

    `are_shares` says that each row's numbers add up to one whole, as probabilities do.
    `in_unit_range` names the columns whose numbers all lie between 0 and 1.
    """

    types: Mapping[str, str]
    are_shares: bool
    in_unit_range: Sequence[str]

    @property
    def names(self) -> list[str]:
        return list(self.types)

    @property
    def numbers(self) -> list[str]:
        """The columns that hold numbers."""
        return [name for name, dtype in self.types.items() if dtype.startswith(_NUMBER_TYPES)]

    @property
    def are_numbers(self) -> bool:
        return self.numbers == self.names

    @property
    def are_unnamed(self) -> bool:
        """Whether they are only numbered, as an array's columns are."""
        return self.names == [str(place) for place in range(len(self.names))]

    @property
    def possible_logits(self) -> list[str]:
        """The columns of numbers that are no probabilities."""
        if self.are_shares:
            return []
        return [name for name in self.numbers if name not in self.in_unit_range]

    def is_float(self, name: str) -> bool:
        return self.types[name].startswith("float")

    @property
    def answer(self) -> str | None:
        """The model's own answer: `prediction`, or the only column that is no part of a matrix."""
        if "prediction" in self.types:
            return "prediction"
        single = [name for name in self.names if not matrix_of(name)]
        return single[0] if len(single) == 1 else None


@dataclass(frozen=True)
class ProbedModel:
    """The model's outputs, with all else that tells what they mean."""

    description: str
    outputs: Outputs
    # Its estimator's `classes_`, or empty if it shows none.
    classes: Sequence[object]
    # Whether this project trained or mitigated it.
    is_fitted_here: bool
    # The config's section `model`.
    settings: Model
    # The label's values in the table, as `binary_keys` spells them. Empty without a label.
    labels: set[str]
    # The config's `label.positive`.
    positive_labels: Sequence[str]

    @property
    def has_no_chosen_column(self) -> bool:
        """Whether it returns several columns, and neither it nor the config picks one out."""
        return not self.settings.output and self.outputs.answer is None

    @property
    def column_classes(self) -> Sequence[object]:
        """The class of each column: the estimator's where they fit, or else the column's name."""
        if self.outputs.are_unnamed and len(self.classes) == len(self.outputs.names):
            return self.classes
        return self.outputs.names

    def chosen_column(self) -> str:
        """The one column to audit, which the config names or which is the model's own answer."""
        names = self.outputs.names
        if self.has_no_chosen_column:
            raise InputError(
                f"{self.description} returns the columns {listing(names)}. Name the one to audit "
                "in model.output."
            )
        column = str(self.settings.output or self.outputs.answer)
        if column not in names:
            raise InputError(
                f"model.output: {self.description} returns no {column!r}. "
                f"{suggestion(column, names)}"
            )
        return column
