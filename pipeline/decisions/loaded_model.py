"""Someone's MLflow model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from faircode.errors import InputError
from pipeline.portable.inputs import ModelError
from pipeline.portable.predictor import Predictor
from pipeline.sources.table import Table
from pipeline.training.training_note import TrainingNote


@dataclass(frozen=True)
class LoadedModel:
    """`inputs` maps each column to its type in the signature, or to None where there is none.

    `libraries` are the versions that it was saved with. `other_libraries` are the installed
    versions of those that work out its answers here, where they differ.
    """

    predictor: Predictor
    description: str
    inputs: dict[str, str | None]
    note: TrainingNote | None = None
    version: tuple[str, str] | None = None
    optional: tuple[str, ...] = ()
    draws_by_position: bool = False
    libraries: dict[str, str] = field(default_factory=dict)
    other_libraries: dict[str, str] = field(default_factory=dict)

    @property
    def classes(self) -> list[object]:
        return list(getattr(self.predictor.estimator, "classes_", ()))

    @property
    def is_mitigated(self) -> bool:
        """Here. A model that was only trained here is an estimator, which has classes."""
        return self.note is not None and not self.classes

    def for_table(self, table: Table) -> "LoadedModel":
        """Without the optional inputs that the table lacks."""
        return replace(self, inputs={n: kind for n, kind in self.inputs.items() if table.has(n)})

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            raise InputError(f"{self.description} could not score the table: {error}") from error
