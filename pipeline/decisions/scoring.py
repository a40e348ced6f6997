"""Let a loaded model score a table, so that its decisions are a column like any other.

The model is first tried on a sample, which shows what it returns. It then scores all rows in
batches, on whichever engine holds them. What its outputs mean is left to the task.
"""

import logging
from functools import partial

import pyarrow as pa

from faircode.toolkit.basics import InputError, binary_keys
from faircode.toolkit.requests import AuditSpec
from faircode.toolkit.rows import RowCounter, first_values, is_on_cluster
from pipeline.config.schema import Config
from pipeline.decisions.base import Decisions, model_facts
from pipeline.decisions.drivers import Splitter, table_splitter
from pipeline.decisions.input_checks import input_proxies, unseen_value_findings
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.portable.reading import Reading
from pipeline.portable.scoring import Probe, Scorer, Swapper
from pipeline.portable.swaps import Swaps
from pipeline.sources.model_inputs import columns_of, input_reader
from pipeline.sources.table import Table
from pipeline.tasks import model_task
from pipeline.tasks.probed import Outputs, ProbedModel
from pipeline.tasks.scored import ScoredRows
from pipeline.training.proxies import SCREENED_ROWS

log = logging.getLogger(__name__)
_MOST_LABEL_VALUES = 1000


def score_table(
    table: Table, spec: AuditSpec, config: Config, model: LoadedModel
) -> tuple[Decisions, Reading]:
    """The model's decisions, and how they were read from what it returns."""
    rows = table.row_count()
    if not rows:
        raise InputError("There are no rows to audit.")
    task = model_task(spec.task)
    if config.model.is_served and is_on_cluster(table.frame):
        table = table.in_memory()  # only this process can reach the model
    table, reader = input_reader(table, model.inputs, config)
    scorer = model.make_scorer(reader, model.predictor)

    sample = table.sample(SCREENED_ROWS)
    [probe] = table.engine.summarise(columns_of(sample, reader), scorer.probe, at_once=True)
    probed = _probed(model, probe, table, config)
    reading = task.reading(probed)

    schema = _result_schema(model, reading, probed.outputs)
    frame = table.engine.extend(
        table.frame,
        partial(scorer.score, reading=reading, schema=schema),
        schema,
        kept=spec.roles,
        at_once=probe["batch_matters"] or model.draws_by_position,
        progress=lambda done: log.info("Scored %s of %s rows", f"{done:,}", f"{rows:,}"),
    )
    proxies = input_proxies(sample, reader, spec, config)
    scored = task.interpret(ScoredRows(frame, spec, reading, "score" in schema.names), probed)

    split = None
    if task.can_split_gaps and config.model.drivers and _answers_for_any_row(model, probe):
        split = _splitter(table, rows, scorer, scored, schema)
    decisions = Decisions(
        scored.rows,
        scored.spec,
        model_facts(model.description + scored.cutoff_in_words, list(model.inputs), spec),
        check=scored.check,
        findings=unseen_value_findings(probe["unseen"], model),
        proxies=proxies,
        split=split,
    )
    return decisions, scored.reading


def _probed(model: LoadedModel, probe: Probe, table: Table, config: Config) -> ProbedModel:
    return ProbedModel(
        description=model.description,
        outputs=Outputs(probe["types"], probe["are_shares"], probe["in_unit_range"]),
        classes=model.classes,
        is_fitted_here=model.note is not None,
        settings=config.model,
        labels=_label_keys(table, config),
        positive_labels=config.label.positive if config.label else [],
    )


def _label_keys(table: Table, config: Config) -> set[str]:
    if not config.label:
        return set()
    column = table.frame.select(table.column(config.label.column))
    values = first_values(column, _MOST_LABEL_VALUES).iloc[:, 0]
    return binary_keys(values) - binary_keys(config.label.unknown) - {""}


def _result_schema(model: LoadedModel, reading: Reading, outputs: Outputs) -> pa.Schema:
    """The columns that scoring adds to the table."""
    schema = pa.schema({"output": _output_type(reading, outputs)})
    if model.predictor.gives_scores(reading):
        return schema.append(pa.field("score", pa.float64()))
    return schema


def _output_type(reading: Reading, outputs: Outputs) -> pa.DataType:
    returned = outputs.types[reading.columns[0]]
    if reading.choices or not returned.startswith(("float", "int", "uint", "bool")):
        return pa.string()
    if returned == "float32" and not reading.rivals:
        return pa.float32()
    return pa.float64()


def _answers_for_any_row(model: LoadedModel, probe: Probe) -> bool:
    """Where a row's result depends on its batch, a made-up row has none.

    A mitigated model is the exception: it can give a row's chance without the draw.
    """
    return hasattr(model.predictor.estimator, "chances") or not probe["batch_matters"]


def _splitter(
    table: Table, rows: int, scorer: Scorer, scored: ScoredRows, schema: pa.Schema
) -> Splitter:
    # Scores may cost a second call of the model, so they are only asked for where they decide.
    if scored.deciding_column == "output":
        schema = pa.schema([schema.field("output")])

    def make_swapper(swaps: Swaps, counter: RowCounter) -> Swapper:
        positives = counter.codebook.values("decision", 1)
        return Swapper(scorer, scored.reading, schema, scored.spec.threshold, positives, swaps)

    return table_splitter(table, rows, scorer.reader, make_swapper)
