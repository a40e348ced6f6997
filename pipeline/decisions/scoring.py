"""Score a table in batches, so that a loaded model's decisions are a column like any other."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from faircode.counting.coded import code_rows
from faircode.counting.engines import Frame, fetch, first_values, is_on_cluster
from faircode.counting.row_counter import RowCounter
from faircode.errors import InputError, listing
from faircode.findings import Finding
from faircode.spec import Advice, AuditSpec, Binary
from faircode.tasks import task_of
from faircode.values import binary_keys
from pipeline.config.schema import Config
from pipeline.decisions.base import Decisions, model_facts
from pipeline.decisions.classes import Classes, Outputs
from pipeline.decisions.drivers import on_table
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.portable.inputs import Reader
from pipeline.portable.predictor import Reading
from pipeline.portable.scoring import Scorer, Swapper
from pipeline.portable.swaps import Swaps
from pipeline.record.schema import Proxy
from pipeline.sources.model_inputs import columns_of, input_reader
from pipeline.sources.table import Table
from pipeline.training.features import code_columns
from pipeline.training.proxies import SCREENED_ROWS, screen_proxies
from pipeline.training.sample import Sample

_MOST_UNSEEN = 0.05
log = logging.getLogger(__name__)


def score_table(
    table: Table, spec: AuditSpec, config: Config, model: LoadedModel
) -> tuple[Decisions, Reading]:
    rows = table.row_count()
    if not rows:
        raise InputError("There are no rows to audit.")
    table, reader = input_reader(table, model.inputs, config)
    scorer, sample = Scorer(reader, model.predictor), table.sample(SCREENED_ROWS)
    [probe] = table.engine.summarise(columns_of(sample, reader), scorer.probe, at_once=True)
    outputs = Outputs(probe["types"], probe["are_shares"], probe["in_unit_range"])
    classes = Classes(model, config, _label_keys(table, config), outputs)
    reading = classes.reading() if spec.task == "binary" else classes.whole_reading()
    schema = pa.schema({"output": _output_type(reading, outputs)})
    if model.predictor.gives_scores(reading):
        schema = schema.append(pa.field("score", pa.float64()))
    scored = table.engine.extend(
        table.frame,
        partial(scorer.score, reading=reading, schema=schema),
        schema,
        kept=spec.roles,
        at_once=probe["batch_matters"] or model.draws_by_position,
        progress=lambda done: log.info("Scored %s of %s rows", f"{done:,}", f"{rows:,}"),
    )
    advice = Advice(f"The output of {model.description}")
    decisions = Decisions(
        scored.with_columns(decision=nw.col("output")),
        replace(spec, decision=Binary("output", advice=advice)),
        model_facts(model.description, list(model.inputs), spec),
        findings=list(_unseen(probe["unseen"], model)),
        proxies=_proxies(sample, reader, spec, config),
    )
    if spec.task != "binary":
        return decisions, reading

    span = None if schema.field("output").type == pa.string() else _span(scored)
    has_scores = "score" in schema.names
    if span and _is_score(span, reading, classes, has_scores=has_scores):
        reading, cutoff = _as_score(span, reading, classes)
        score = 1 - nw.col("output") if reading.complement else nw.col("output")
        scored = scored.with_columns(score=score)
        spec = replace(spec, score="score", threshold=cutoff)
        needed = pa.schema([schema.field("output")])
        names_classes = classes.is_by_class and set(outputs.names) != {"0", "1"}
        is_unnamed = not model.classes and not names_classes
        check = partial(classes.check, returns_zero_one=False, unnamed_scores=is_unnamed)
    else:
        threshold = config.model.threshold
        if threshold is not None and not has_scores:
            raise InputError(f"model.threshold needs scores, and {model.description} gives none.")
        scored = scored.with_columns(decision=nw.col("output"))
        decision = _decision(model, config) if threshold is None else None
        spec = replace(
            spec, decision=decision, score="score" if has_scores else None, threshold=threshold
        )
        needed = pa.schema([schema.field("output")]) if threshold is None else schema
        is_zero_one = bool(span and span.in_unit_range and span.has_zero)
        check = partial(classes.check, returns_zero_one=is_zero_one, unnamed_scores=False)

    def swapper(swaps: Swaps, counter: RowCounter) -> Swapper:
        positives = counter.codebook.values("decision", 1)
        return Swapper(scorer, reading, needed, spec.threshold, positives, swaps)

    # Where a row's result depends on its batch, a row of mixed values has none.
    can_split = hasattr(model.predictor.estimator, "chances") or not probe["batch_matters"]
    split = on_table(table, rows, reader, swapper) if can_split and config.model.drivers else None
    description = model.description + _cutoff_in_words(reading, spec.threshold)
    facts = model_facts(description, list(model.inputs), spec)
    return replace(
        decisions, rows=scored, spec=spec, model=facts, check=check, split=split
    ), reading


def _output_type(reading: Reading, outputs: Outputs) -> pa.DataType:
    kind = outputs.types[reading.columns[0]]
    if reading.choices or not kind.startswith(("float", "int", "uint", "bool")):
        return pa.string()
    return pa.float32() if kind == "float32" and not reading.rivals else pa.float64()


def _is_score(span: "_Span", reading: Reading, classes: Classes, *, has_scores: bool) -> bool:
    """Whether an output in numbers is a score, and not a class."""
    if span.fractional or classes.is_by_class or reading.rivals:
        return True
    section = classes.config.model
    if section.threshold is None or has_scores:
        return False
    others = [name for name in classes.outputs.names if name not in reading.columns]
    if others and not section.output:
        raise InputError(
            f"model.threshold needs scores. Name one of {listing(others)} in model.output."
        )
    return True


def _as_score(span: "_Span", reading: Reading, classes: Classes) -> tuple[Reading, float]:
    """The reading by which high scores are positive, and their cutoff."""
    model, threshold = classes.model, classes.config.model.threshold
    reading = replace(reading, classes=(), score_columns=())
    if reading.rivals:
        return reading, 0.0
    if threshold is None and not span.in_unit_range:
        message = f"{model.description} returns scores. Give a cutoff in model.threshold."
        if len(classes.outputs.possible_logits) > 1:
            message += f" {classes.advice_on_logits}"
        raise InputError(message)
    if classes.is_inverted(reading):
        if not span.in_unit_range:
            raise InputError(
                f"{model.description} returns scores that are no probabilities, so high "
                f"ones must mean the positive class. Set model.output: {reading.columns[0]}."
            )
        reading = replace(reading, complement=True)
    return reading, 0.5 if threshold is None else threshold


def _cutoff_in_words(reading: Reading, threshold: float | None) -> str:
    if reading.rivals:
        return ", positive where that class has the largest score"
    return "" if threshold is None else f", positive at a score of {threshold:g} or more"


@dataclass(frozen=True)
class _Span:
    fractional: bool
    in_unit_range: bool
    has_zero: bool


def _span(scored: Frame) -> _Span:
    output = nw.col("output")
    rest = (output - output.floor()).max()
    ends = scored.select(low=output.min(), high=output.max(), rest=rest)
    low, high, fraction = fetch(ends).iloc[0]
    return _Span(bool(fraction > 0), bool(low >= 0 and high <= 1), bool(low == 0))


def _decision(model: LoadedModel, config: Config) -> Binary:
    otherwise = "give a cutoff for its scores in model.threshold"
    advice = Advice(f"The output of {model.description}", "model.", otherwise)
    positive = ["1"] if model.note else config.model.positive
    return Binary("output", positive, config.model.negative, advice=advice)


def _label_keys(table: Table, config: Config) -> set[str]:
    if not config.label:
        return set()
    values = first_values(table.frame.select(table.column(config.label.column)), 1000)
    return binary_keys(values.iloc[:, 0]) - binary_keys(config.label.unknown) - {""}


def _unseen(shares: Mapping[str, Any], model: LoadedModel) -> Iterator[Finding]:
    for name, found in shares.items():
        # A model trained here takes blanks as they come, and leaves out rare values on purpose.
        share = found["values"] + (0 if model.note else found["blanks"])
        if share - (model.note.unseen.get(name, 0) if model.note else 0) > _MOST_UNSEEN:
            evidence = {"input": name, "share": share, "examples": found["examples"]}
            yield Finding(code="unseen_values", evidence=evidence)


def _proxies(sample: Table, reader: Reader, spec: AuditSpec, config: Config) -> list[Proxy]:
    if spec.count or spec.estimated or is_on_cluster(sample.frame):
        return []
    table = sample.in_memory()
    attributes = tuple(replace(attribute, reference=None) for attribute in spec.attributes)
    groups = AuditSpec(attributes=attributes, person=spec.person, intersections=1)
    inputs = reader(table.engine.collect(columns_of(table, reader)))
    usable = inputs.select_dtypes(exclude=["datetime", "datetimetz", "timedelta"])
    numbers = usable.select_dtypes("number").astype(float).replace([np.inf, -np.inf], np.nan)
    features = usable.astype("str").assign(**dict(numbers.items()))  # type: ignore[arg-type]
    rows = Sample(code_rows(table.frame, groups, task_of(groups).rows), features)
    return screen_proxies(rows, code_columns(table, config), spec)
