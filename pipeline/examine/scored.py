"""Audit a loaded model: score the table in batches, then count its decisions like any column."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import narwhals as nw
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import faircode
from faircode import Frame, InputError, fetch
from pipeline.config.schema import Config
from pipeline.data.engines import connect, read_parquet
from pipeline.data.table import Table
from pipeline.examine import held_out
from pipeline.examine.examination import Examination, examine_columns, model_facts
from pipeline.models.features import code_columns
from pipeline.models.loaded import LoadedModel, TrainingNote, is_fractional
from pipeline.models.proxies import SCREENED_ROWS, screen_proxies
from pipeline.models.sample import Sample, split
from pipeline.record import Proxy
from pipeline.tracking.loading import spark_udf

BATCH_ROWS = 100_000
_PROBE_ROWS = 1000
UNKNOWN_TRAINING = (
    "The audit cannot tell whether the model was trained on any of these rows. If it was, its "
    "errors on new cases will be larger than those shown."
)
log = logging.getLogger(__name__)


def with_inputs(table: Table, model: LoadedModel) -> Table:
    return replace(table, frame=table.frame.with_columns(**model.input_columns(table)))


def unseen_rows(
    table: Table, plan: faircode.Plan, note: TrainingNote | None, sha256: str | None
) -> tuple[Table, int] | None:
    """For a model fitted here on this table: its test rows, and how many rows those leave."""
    if note is None:
        return None
    table, seen = unseen_rows(table, plan, note.earlier, sha256) or (table, 0)
    if plan.label and not plan.count and table.row_count() == note.rows:
        table = table.in_memory()
        everyone = held_out.read_sample(table, plan, pd.DataFrame(index=range(note.rows)))
        if everyone.split_fingerprint() == note.split_fingerprint:
            _, test = split(everyone, note.test_size, note.seed, stratify=note.stratify)
            rows = table.frame.to_native().iloc[test.features.index].reset_index(drop=True)
            return replace(table, frame=nw.from_native(rows).lazy()), seen + note.rows - len(test)
    if sha256 and sha256 == note.data_sha256:
        raise InputError(
            "The model was trained on this file with another data.keep, data.person or label, so "
            "its held-out rows cannot be found. Use the settings that trained it, or other data."
        )
    return None


def score_threshold(model: LoadedModel, outputs: pd.DataFrame, config: Config) -> float | None:
    """The cutoff to apply, or None where the model's own decisions stand."""
    output, positive = outputs["output"], config.label.positive if config.label else []
    unnamed = is_fractional(output) and "score" not in outputs and not config.model.output
    if unnamed and faircode.binary_keys(positive) - {"1"}:
        raise InputError(
            f"{model.description} returns scores without saying which class they are for. In "
            f"model.output, name the column whose high values mean {positive[0]!r}: 0 for the "
            "first or only one, 1 for the second."
        )
    if config.model.threshold is not None:
        if "score" not in outputs and not pd.api.types.is_numeric_dtype(output):
            raise InputError(f"model.threshold needs scores, and {model.description} gives none.")
        return config.model.threshold
    if not is_fractional(output):
        return None
    if not output.dropna().between(0, 1).all():
        raise InputError(f"{model.description} returns scores. Give a cutoff in model.threshold.")
    return 0.5


def examine_loaded(
    table: Table,
    plan: faircode.Plan,
    config: Config,
    model: LoadedModel,
    scratch: Path,
) -> Examination:
    table = with_inputs(table, model)
    on_spark = table.frame.implementation.is_spark_like()
    if not table.row_count(most=1):
        raise InputError("There are no rows to audit.")
    if on_spark:
        probe = _spark_probe(table, model, config)
    else:
        probe = model.outputs(model.typed(fetch(table.frame.head(_PROBE_ROWS))), config)
    threshold = score_threshold(model, probe, config)
    cutoff = "" if threshold is None else f", positive at a score of {threshold:g} or more"
    facts = model_facts(model.description + cutoff, list(model.inputs), config)
    decided = faircode.Binary(
        "output",
        f"The output of {model.description} (see model.positive and model.threshold)",
        ["1"] if model.note else config.model.positive,
    )
    plan = replace(
        plan,
        decision=decided if threshold is None else None,
        score="score" if "score" in probe else None if threshold is None else "output",
        threshold=threshold,
    )
    if on_spark:
        scored = _scored_on_spark(table.frame, model, "string" if threshold is None else "double")
        return examine_columns(scored, plan, config.settings, facts)
    with connect(scratch) as connection:
        file = scratch / "scored.parquet"
        sample = _score_to_file(table, model, config, file, as_text=plan.score != "output")
        examined = examine_columns(read_parquet(connection, [file]), plan, config.settings, facts)
    return replace(examined, proxies=_proxies(sample, table, plan, model, config))


def _spark_probe(table: Table, model: LoadedModel, config: Config) -> pd.DataFrame:
    """The different outputs on the first rows. No input leaves the cluster."""
    if config.model.output or (config.model.threshold is not None and model.estimator is not None):
        raise InputError(
            "On Spark only the first column of a model's `predict` is used, so model.output does "
            "not apply, and model.threshold needs `predict` to give scores."
        )
    scored = nw.from_native(_scored_on_spark(table.frame.head(_PROBE_ROWS), model, "string"))
    outputs = fetch(scored.select("output").unique())
    numbers = outputs.apply(pd.to_numeric, errors="coerce")
    return numbers if numbers["output"].notna().all() else outputs


def _scored_on_spark(frame: Frame, model: LoadedModel, result_type: str) -> Any:
    from pyspark.sql.functions import struct

    native, columns = frame.to_native(), []
    for index, (name, kind) in enumerate(model.inputs.items()):
        column = native[f"in{index}"]
        columns.append(
            (column.cast(kind.replace("datetime", "timestamp")) if kind else column).alias(name)
        )
    udf = spark_udf(model, native.sparkSession, result_type)
    return native.withColumn("output", udf(struct(*columns)))


def _score_to_file(
    table: Table, model: LoadedModel, config: Config, file: Path, *, as_text: bool
) -> pd.DataFrame:
    """Write the table with the model's outputs, and return evenly spaced rows of it."""
    total, native = table.row_count(), table.frame.to_native()
    if isinstance(native, duckdb.DuckDBPyRelation):
        batches = native.to_arrow_reader(BATCH_ROWS)
    else:
        batches = pa.Table.from_pandas(native, preserve_index=False).to_reader(BATCH_ROWS)
    inputs = [f"in{index}" for index in range(len(model.inputs))]
    writer, done = None, 0
    sample: list[pd.DataFrame] = []
    for batch in batches:
        rows = batch.to_pandas()
        outputs = model.outputs(model.typed(rows), config)
        scored = batch.drop_columns(inputs)
        for name, values in outputs.items():
            text = as_text and name == "output"
            scored = scored.append_column(name, pa.array(values.astype("str") if text else values))
        writer = writer or pq.ParquetWriter(file, scored.schema)
        writer.write_batch(scored.cast(writer.schema))
        sample.append(rows.iloc[:: -(-total // SCREENED_ROWS)].copy())
        log.info("Scored %s of %s rows", f"{(done := done + len(batch)):,}", f"{total:,}")
    if writer:
        writer.close()
    return pd.concat(sample, ignore_index=True)


def _proxies(
    rows: pd.DataFrame, table: Table, plan: faircode.Plan, model: LoadedModel, config: Config
) -> list[Proxy]:
    if plan.count:
        return []
    attributes = tuple(replace(attribute, reference=None) for attribute in plan.attributes)
    coded = faircode.code_rows(rows, faircode.Plan(attributes=attributes, person=plan.person))
    inputs = model.typed(rows).select_dtypes(exclude=["datetime", "datetimetz"])
    finite = inputs.replace([float("inf"), -float("inf")], float("nan"))
    return screen_proxies(Sample(coded, finite), code_columns(table, config), config)
