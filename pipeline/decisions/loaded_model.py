"""An MLflow model that has been loaded for an audit, with what is known of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from faircode.toolkit.basics import InputError
from faircode.toolkit.results import Statement
from pipeline.portable.inputs import ModelError, Reader
from pipeline.portable.predictor import Predictor
from pipeline.portable.scoring import Scorer
from pipeline.sources.table import Table
from pipeline.training.training_note import TrainingNote


@dataclass(frozen=True)
class LoadedModel:
    predictor: Predictor
    description: str
    # Each input's type in the signature, or None where it has none.
    inputs: dict[str, str | None]
    # Only a model that was trained or mitigated here has a note.
    note: TrainingNote | None = None
    # Its name and version in the registry.
    version: tuple[str, str] | None = None
    # The inputs that a table may lack.
    optional: tuple[str, ...] = ()
    # Whether a row's decision depends on its position, so that all rows must be scored at once.
    draws_by_position: bool = False
    # The versions of the libraries that it was saved with.
    libraries: dict[str, str] = field(default_factory=dict)
    # The installed versions that differ from those, of the libraries that work out its answers.
    other_libraries: dict[str, str] = field(default_factory=dict)
    # Added to the error if it fails on the table.
    advice_on_failure: str = ""
    # For a model that runs in another process: how it is tried, and what a reader should know.
    make_scorer: Callable[[Reader, Predictor], Scorer] = Scorer
    notices: tuple[Statement, ...] = ()

    @property
    def classes(self) -> list[object]:
        return list(getattr(self.predictor.estimator, "classes_", ()))

    @property
    def is_mitigated(self) -> bool:
        """Whether it was mitigated here. A classifier that was only trained here has classes."""
        return self.note is not None and not self.classes

    def for_table(self, table: Table) -> "LoadedModel":
        """Without the optional inputs that the table lacks."""
        inputs = {name: kind for name, kind in self.inputs.items() if table.has(name)}
        return replace(self, inputs=inputs)

    @contextmanager
    def failures_explained(self) -> Iterator[None]:
        """Turn a failure of the model into an error that names it."""
        try:
            yield
        except ModelError as error:
            message = f"{self.description} could not score the table: {error}"
            if self.advice_on_failure:
                message = f"{message.rstrip('.')}. {self.advice_on_failure}"
            raise InputError(message) from error
