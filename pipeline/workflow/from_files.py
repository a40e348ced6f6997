"""The inputs of a command: a config file, with the data and the model that it names."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from faircode.toolkit.requests import AuditSpec, task_of
from pipeline.config.loading import load_config
from pipeline.config.schema import Config, Settings
from pipeline.config.spec import audit_spec
from pipeline.decisions.base import Decisions
from pipeline.decisions.choice import decide
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.record.schema import LabelFacts
from pipeline.record.statements import stated
from pipeline.sources.columns import Wanted
from pipeline.sources.engines import Engines, open_engines
from pipeline.sources.labels import (
    label_location,
    wanted_of_cases,
    wanted_of_labels,
    with_labels,
    with_matches_counted,
)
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
        data, label, request = self.config.data, self.config.label, self.request
        source = locate(data, request.data_folder, self.scratch)
        if not (label and label.key):
            return source
        folder = request.label_folder if label.path else request.data_folder
        labels = locate(label_location(data, label), folder, self.scratch, "label")
        return replace(source, labels=labels)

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
        labels = self.source.labels
        return [self.request.config, *self.source.files, *(labels.files if labels else ())]

    def command(self, name: str, shareable: Settings) -> str:
        return self.request.command(name, self.config, shareable)

    @contextmanager
    def decisions(self, spec: AuditSpec) -> Iterator[tuple[Decisions, Origin]]:
        model = self.model
        fingerprint = started(self.source.fingerprint).result  # hashed while the rows are counted
        with reading(self.config, spec, self.source, model, self.scratch) as table:
            decisions = decide(table, spec, self.config, model, fingerprint)
            labels = self._label_facts(table)
            if labels and labels.unmatched:
                facts = labels.model_dump(include={"name", "cases", "unmatched"})
                notices = [*decisions.notices, stated("unmatched_cases", **facts)]
                decisions = replace(decisions, notices=notices)
            source = self.source
            yield (
                decisions,
                Origin(
                    table.name,
                    fingerprint,
                    table.rows_left_out,
                    source.secret,
                    source.version,
                    labels,
                ),
            )

    def _label_facts(self, table: Table) -> LabelFacts | None:
        source = self.source.labels
        if not (source and table.matches):
            return None
        return LabelFacts(
            **asdict(table.matches), sha256=source.fingerprint(), version=source.version
        )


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
    with open_engines(scratch) as engines:
        # Ranking sorts every row. People who recur link the lists, and may need more than that.
        if config.model.score and config.model.score.within and not config.data.person:
            engines.limit_memory()
        if source.labels:
            table = _labelled(engines, config, spec, source, wanted)
            yield with_matches_counted(prepare(table, config, spec))
        else:
            table = engines.open(source, config.data, wanted, in_place=not wanted.verbatim)
            yield prepare(table, config, spec)


def _labelled(
    engines: Engines, config: Config, spec: AuditSpec, source: Source, wanted: Wanted
) -> Table:
    """Two tables of one database are joined there."""
    label = config.label
    assert label
    assert source.labels
    in_place = source.labels.address == source.address and not wanted.verbatim
    cases = engines.open(source, config.data, wanted_of_cases(wanted, label), in_place=in_place)
    log.info("Reading %s", source.labels.name)
    location = label_location(config.data, label)
    labels = engines.open(source.labels, location, wanted_of_labels(label), in_place=in_place)
    are_amounts = "label" in task_of(spec).rows.number_roles
    return with_labels(cases, labels, label, wanted, are_amounts=are_amounts)
