"""What the workflow needs to know of the place that decisions come from.

`from_files.py` reads them as a config says. `in_script.py` and `evaluation.py` are handed them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from faircode.toolkit.requests import AuditSpec
from pipeline.config.schema import Settings
from pipeline.decisions.base import Decisions
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.record.schema import LabelFacts

Version = tuple[str, str]  # a registered model's name, and the number of one of its versions


@dataclass(frozen=True)
class Origin:
    """What a record says of the data.

    `sha256` waits for the hash of the data's files, which is worked out while the rows are
    counted. `secret` gives another digest, which only a holder of those files can work out.
    """

    name: str
    sha256: Callable[[], str | None] = lambda: None
    rows_left_out: int = 0
    secret: Callable[[], bytes | None] = lambda: None
    version: str | None = None
    labels: LabelFacts | None = None


class Inputs(ABC):
    """Nothing is read before the workflow asks, so that it can make its cheap checks first."""

    # The message for `replace` where there is no registered version.
    nothing_to_replace = "replace retires a registered version's audits. Name one in `model`."

    @property
    @abstractmethod
    def config(self) -> Settings:
        """As the user gave it, so it may hold passwords."""

    @property
    @abstractmethod
    def spec(self) -> AuditSpec:
        """What the config asks to audit."""

    @property
    @abstractmethod
    def version(self) -> Version | None:
        """The registered version that makes the decisions, if there is one."""

    @property
    def model(self) -> LoadedModel | None:
        """The model that was loaded for a config."""
        return None

    @property
    def folder(self) -> Path:
        """Where the config's relative paths start."""
        return Path()

    @property
    def files(self) -> list[Path]:
        """The files that are read, which no output may replace."""
        return []

    @abstractmethod
    def command(self, name: str, shareable: Settings) -> str:
        """How to repeat the work, without secrets. `name` is the command that does such work."""

    @abstractmethod
    def decisions(self, spec: AuditSpec) -> AbstractContextManager[tuple[Decisions, Origin]]:
        """Their rows can be counted until the context ends."""
