"""What the workflow's steps hand to each other, and what they need of a purpose.

A purpose is what is made of the decisions: a release audit (`release.py`), or monitoring
(`monitoring.py`).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Self, TypeVar

from faircode.toolkit.requests import AuditSpec
from pipeline.config.schema import Settings
from pipeline.decisions.base import Decisions, NewModel
from pipeline.outputs.folder import OutputFolder
from pipeline.outputs.stored import Stored
from pipeline.record.monitoring import AnyRecord
from pipeline.record.schema import Branding, Record
from pipeline.review.following import Followed
from pipeline.workflow.inputs import Inputs, Origin, Version
from pipeline.workflow.options import Options

if TYPE_CHECKING:
    from pipeline.tracking.audits import Beginning
    from pipeline.tracking.session import Run


@dataclass(frozen=True)
class Job:
    """Inputs that are open, and have passed the checks before the work."""

    inputs: Inputs
    options: Options
    run: "Run | None"
    beginning: "Beginning | None"  # what is being logged and looked up meanwhile
    settings: Settings  # the config without its secrets, as it is published
    command: str
    spec: AuditSpec
    branding: Branding
    baseline: Stored[Record] | None
    output: OutputFolder
    audits_to_retire: set[str]  # their run ids
    followed: Followed = field(
        default_factory=Followed
    )  # what monitoring takes from a registered version


@dataclass(frozen=True)
class Analysed(ABC):
    """What is ready to be published."""

    record: AnyRecord
    sealed_decisions: bytes | None  # lets a later audit compare row by row
    new_model: NewModel | None  # trained or mitigated here, and yet to be registered

    def of_version(self, version: Version | None) -> Self:
        """This is the one way in which a record comes to name its registered version."""
        if version is None:
            return self
        provenance = self.record.provenance
        model = provenance.model.model_copy(update={"registered": version})
        provenance = provenance.model_copy(update={"model": model})
        return replace(self, record=self.record.model_copy(update={"provenance": provenance}))

    def log_figures(self, run: "Run") -> None:  # noqa: B027 - monitoring logs all in `log`
        """Log what takes long and points to no file. The files may not be written yet."""

    @abstractmethod
    def log(self, run: "Run", job: Job) -> None:
        """Log the rest to MLflow. The settings, the figures and the files are there already."""


AnyAnalysed = TypeVar("AnyAnalysed", bound=Analysed, covariant=True)


class Purpose(ABC, Generic[AnyAnalysed]):
    command: str  # the command that serves this purpose
    noun: str  # what messages call its result
    tables: tuple[str, ...]  # the CSV files that it is sure to write
    folder_suffix = ""  # follows the config's name in the name of a new output folder
    # A verdict on a release is put on the registered version, and set beside earlier verdicts.
    gives_verdict: bool

    @abstractmethod
    def spec(self, inputs: Inputs, options: Options) -> AuditSpec:
        """What to count. Settings and options that do not suit this purpose are refused."""

    @abstractmethod
    def open_baseline(self, reference: str, spec: AuditSpec) -> Stored[Record]:
        """The earlier audit to set the results against."""

    @abstractmethod
    def check_folder(self, folder: Path) -> None:
        """Refuse an output folder whose earlier results this purpose must not replace."""

    def completed(self, job: Job) -> Job:
        """With whatever else this purpose looks up before the work."""
        return job

    @abstractmethod
    def analyse(self, job: Job, decisions: Decisions, origin: Origin) -> AnyAnalysed:
        """Count the decisions, judge the counts, and put both in a record."""
