"""The inputs of a command: a config file, with the data and the model that it names."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from faircode.toolkit.requests import AuditSpec
from pipeline.config.loading import load_config
from pipeline.config.schema import Config, Settings
from pipeline.config.spec import audit_spec
from pipeline.decisions.base import Decisions
from pipeline.decisions.choice import decide
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.sources.engines import open_table
from pipeline.sources.planning import prepare, wanted_columns
from pipeline.sources.source import Source, locate
from pipeline.sources.table import Table
from pipeline.support.background import started
from pipeline.workflow.inputs import Inputs, Origin, Version
from pipeline.workflow.job import AnyAnalysed, Purpose
from pipeline.workflow.opening import open_model
from pipeline.workflow.request import Request
from pipeline.workflow.steps import Finished, carry_out

log = logging.getLogger(__name__)


def run_request(request: Request, purpose: Purpose[AnyAnalysed]) -> Finished[AnyAnalysed]:
    with TemporaryDirectory() as scratch, ExitStack() as running:
        return carry_out(FileInputs(request, Path(scratch), running), purpose, request.options)


class FileInputs(Inputs):
    """`scratch` is a temporary folder, for downloads and for copies of the data.

    `running` ends a served model's process with the request.
    """

    nothing_to_replace = (
        "--replace retires a registered version's audits, so it needs tracking and a model "
        "such as models:/name/3."
    )

    def __init__(self, request: Request, scratch: Path, running: ExitStack | None = None) -> None:
        self.request = request
        self.scratch = scratch
        self.running = running or ExitStack()

    @cached_property
    def config(self) -> Config:
        request = self.request
        return load_config(
            request.config, data=request.data, model=request.model, changes=request.changes
        )

    @cached_property
    def spec(self) -> AuditSpec:
        return audit_spec(self.config)

    @cached_property
    def source(self) -> Source:
        return locate(self.config.data, self.request.data_folder, self.scratch)

    @cached_property
    def model(self) -> LoadedModel | None:
        return open_model(self.config, self.request.model_folder, self.scratch, self.running)

    @property
    def version(self) -> Version | None:
        return self.model.version if self.model else None

    @property
    def folder(self) -> Path:
        return self.request.config.parent

    @property
    def files(self) -> list[Path]:
        return [self.request.config, *self.source.files]

    def command(self, name: str, shareable: Settings) -> str:
        return self.request.command(name, self.config, shareable)

    @contextmanager
    def decisions(self, spec: AuditSpec) -> Iterator[tuple[Decisions, Origin]]:
        model = self.model
        fingerprint = self._start_fingerprint()
        with reading(self.config, spec, self.source, model, self.scratch) as table:
            decisions = decide(table, spec, self.config, model, fingerprint)
            yield (
                decisions,
                Origin(table.name, fingerprint, table.rows_left_out, self.source.secret),
            )

    def _start_fingerprint(self) -> Callable[[], str | None]:
        """Hash the data on another thread. The function that is returned waits for the hash."""
        hashing = started(self.source.fingerprint)
        # Counting fills every core and importing only one, so the import goes beside a long hash.
        if self.request.options.with_report and not wait([hashing], timeout=0.05).done:
            import_module("pipeline.report.render")
        return hashing.result


@contextmanager
def reading(
    config: Config, spec: AuditSpec, source: Source, model: LoadedModel | None, scratch: Path
) -> Iterator[Table]:
    """The rows that the config keeps, with the columns that the audit and the model need."""
    log.info("Reading %s", source.name)
    if model:
        wanted = wanted_columns(config, spec, list(model.inputs), model.optional)
    else:
        wanted = wanted_columns(config, spec)
    with open_table(source, config.data, wanted, scratch) as table:
        yield prepare(table, config, spec)
