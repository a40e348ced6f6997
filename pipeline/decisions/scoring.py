"""Score a table in batches, so that a loaded model's decisions are a column like any other."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from faircode.analysis.findings import Finding
from faircode.counting.coded import code_rows
from faircode.counting.engines import Frame, fetch, first_values, is_on_cluster
from faircode.counting.tally import Tally
from faircode.errors import InputError, listing
from faircode.spec import Advice, AuditSpec, Binary
from faircode.values import binary_keys
from pipeline.config.schema import Config
from pipeline.decisions.base import Decisions, model_facts
from pipeline.decisions.classes import Classes
from pipeline.decisions.drivers import on_table
from pipeline.decisions.model import LoadedModel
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
    if not (rows := table.row_count()):
        raise InputError("There are no rows to audit.")
    table, reader = input_reader(table, model.inputs, config)
    scorer, engine, sample = (
        Scorer(reader, model.predictor),
        table.engine,
        table.sample(SCREENED_ROWS),
    )
    [probe] = engine.summarise(columns_of(sample, reader), scorer.probe, at_once=True)
    classes, types = Classes(model, config, _label_keys(table, config)), probe["types"]
    reading = classes.reading(types) if spec.task == "binary" else classes.whole_reading(types)
    kind, estimator = (
        "str" if reading.choices else types[reading.columns[0]],
        model.predictor.estimator,
    )
    is_number = kind.startswith(("float", "int", "uint", "bool"))
    added = {
        "output": pa.float32() if kind == "float32" else pa.float64() if is_number else pa.string()
    }
    has_scores = hasattr(estimator, "predict_proba") or (
        hasattr(estimator, "decision_function") and len(model.classes) == 2
    )
    schema = pa.schema(added | ({"score": pa.float64()} if reading.classes and has_scores else {}))
    scored = engine.extend(
        table.frame,
        partial(scorer.score, reading=reading, schema=schema),
        schema,
        kept=spec.roles,
        at_once=probe["batch_matters"] or model.draws_by_position,
        progress=lambda done: log.info("Scored %s of %s rows", f"{done:,}", f"{rows:,}"),
    )
    output, threshold = nw.col("output"), config.model.threshold
    decisions = Decisions(
        scored.with_columns(decision=output),
        replace(
            spec, decision=Binary("output", advice=Advice(f"The output of {model.description}"))
        ),
        model_facts(model.description, list(model.inputs), spec),
        findings=list(_unseen(probe["unseen"], model)),
        proxies=_proxies(sample, reader, spec, config),
    )
    if spec.task != "binary":
        return decisions, reading
    span = _span(scored) if is_number else None
    is_probability = (
        len(types) > 1 and not config.model.output and reading.columns != ["prediction"]
    )
    is_score = span is not None and (
        span.fractional or is_probability or (threshold is not None and "score" not in schema.names)
    )
    if (
        is_score
        and span
        and not span.fractional
        and types.keys() > {"prediction"}
        and not config.model.output
    ):
        others = listing(types.keys() - {"prediction"})
        raise InputError(f"model.threshold needs scores. Name one of {others} in model.output.")
    if span and is_score:
        if threshold is None and not span.in_unit_range:
            raise InputError(
                f"{model.description} returns scores. Give a cutoff in model.threshold."
            )
        if classes.is_inverted(reading, types):
            if not span.in_unit_range:
                raise InputError(
                    f"{model.description} returns scores that are no probabilities, so high "
                    f"ones must mean the positive class. Set model.output: {reading.columns[0]}."
                )
            scored, reading = (
                scored.with_columns(output=1 - output),
                replace(reading, complement=True),
            )
        reading = replace(reading, classes=())
        scored = scored.with_columns(score=output)
        spec = replace(spec, score="score", threshold=0.5 if threshold is None else threshold)
    elif threshold is not None and "score" not in schema.names:
        raise InputError(f"model.threshold needs scores, and {model.description} gives none.")
    else:
        decision = _decision(model, config) if threshold is None else None
        scored = scored.with_columns(decision=output)
        score = "score" if "score" in schema.names else None
        spec = replace(spec, decision=decision, score=score, threshold=threshold)
    cutoff = (
        "" if spec.threshold is None else f", positive at a score of {spec.threshold:g} or more"
    )
    names_classes = is_probability and set(types) != {"0", "1"}
    check = partial(
        classes.check,
        returns_zero_one=not is_score and bool(span and span.in_unit_range and span.has_zero),
        unnamed_scores=is_score and not model.classes and not names_classes,
    )

    def swapper(swaps: Swaps, tally: Tally) -> Swapper:
        positives = tally.codebook.values("decision", 1)
        by_score = spec.threshold is not None and not is_score
        needed = schema if by_score else pa.schema(added)
        return Swapper(scorer, reading, needed, spec.threshold, positives, swaps)

    # Where a row's result depends on its batch, a row of mixed values has none.
    can_split = hasattr(estimator, "chances") or not probe["batch_matters"]
    return replace(
        decisions,
        rows=scored,
        spec=spec,
        model=model_facts(model.description + cutoff, list(model.inputs), spec),
        check=check,
        split=on_table(table, rows, reader, swapper)
        if can_split and config.model.drivers
        else None,
    ), reading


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
    rows = Sample(code_rows(table.frame, groups), features)
    return screen_proxies(rows, code_columns(table, config), spec)
