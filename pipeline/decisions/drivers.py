"""Split each confirmed gap of a single attribute over the inputs of the model that decided."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from math import ceil, prod, sqrt

import narwhals as nw
import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from faircode.analyses.confirmed import confirmed_gaps
from faircode.analyses.stored import Driver
from faircode.counting.engines import Frame, is_on_cluster, row_count
from faircode.counting.row_counter import RowCounter
from faircode.findings import Statement
from faircode.measures.base import Measure
from faircode.measures.rates import FALSE_POSITIVE_RATE, TRUE_POSITIVE_RATE
from faircode.result import AuditResult
from faircode.tasks import task_of
from pipeline.portable.inputs import Reader
from pipeline.portable.swaps import Decide, Swaps
from pipeline.record.statements import stated
from pipeline.sources.table import BATCH_ROWS, Table
from pipeline.training.sample import Sample

UNEXPLAINED = "(unexplained)"
_SIDE_ROWS = 4_000
_PREDICTIONS, _MOST_PREDICTIONS = 200_000, 800_000  # for all gaps together
_FEWEST_PAIRS, _MOST_PAIRS, _MOST_GAPS = 200, 2_000, 60
_AMONG_LABEL: dict[Measure, int] = {TRUE_POSITIVE_RATE: 1, FALSE_POSITIVE_RATE: 0}
log = logging.getLogger(__name__)

Parts = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Contrast:
    """Two groups of an attribute, or their rows with one label. `rows` counts each side's."""

    attribute: str
    groups: tuple[str, str]
    label: int | None
    rows: tuple[int, int]
    swaps: Swaps


Splitter = Callable[[Contrast, RowCounter], Parts]


def on_sample(rows: Sample, columns: list[str], decide: Decide) -> Splitter:
    def split(contrast: Contrast, _: RowCounter) -> Parts:
        grouping, coded = rows.grouping(contrast.attribute), rows.coded
        among = True if contrast.label is None else coded.labels == contrast.label
        random = np.random.default_rng(contrast.swaps.seed)
        members = (
            np.flatnonzero((grouping.codes == grouping.code(g)) & among) for g in contrast.groups
        )
        ours, theirs = (random.permutation(side)[:_SIDE_ROWS] for side in members)
        drawn, sides = np.append(ours, theirs), np.repeat([0, 1], [len(ours), len(theirs)])
        weights = np.ones(len(drawn)) if coded.weight is None else coded.weight[drawn]
        return contrast.swaps.parts(decide, rows.features[columns].iloc[drawn], sides, weights)

    return split


def on_table(
    table: Table,
    size: int,
    reader: Reader,
    work: Callable[[Swaps, RowCounter], Callable[[pa.Table], Parts]],
) -> Splitter:
    """The work is done where the rows are."""
    one_in = ceil(size / BATCH_ROWS)

    @cache
    def pool() -> Frame:
        """One sample serves all large groups, and spares each a pass."""
        return table.sample(BATCH_ROWS).in_memory().frame

    def split(contrast: Contrast, counter: RowCounter) -> Parts:
        spec, inputs = counter.spec, dict.fromkeys(source.column for source in reader.inputs)
        [role] = spec.roles_of([contrast.attribute])
        factors = (nw.col(r).cast(nw.Float64) for r in ("weight", "count") if getattr(spec, r))
        mass = prod(factors, start=nw.lit(1.0, nw.Float64))
        is_wanted = [counter.has("label", contrast.label)] if contrast.label is not None else []

        def drawn(side: int) -> Frame:
            is_own = counter.has(role, counter.codebook.keys[role].code(contrast.groups[side]))
            rows, frame = contrast.rows[side], table.frame
            if (
                not spec.count
                and not is_on_cluster(frame)
                and rows >= one_in * _SIDE_ROWS > _SIDE_ROWS
            ):
                rows, frame = rows // one_in, pool()
            own = frame.filter(is_own, *is_wanted).select(*inputs, side=nw.lit(side), mass=mass)
            rows = row_count(own) if spec.count else rows
            return table.engine.sample(own, max(1, ceil(rows / _SIDE_ROWS)))

        both = nw.concat([drawn(0), drawn(1)])
        found = table.engine.summarise(both, work(contrast.swaps, counter), at_once=True)
        return found[0] if found else {}

    return split


def drivers(
    split: Splitter, inputs: int, result: AuditResult, counter: RowCounter
) -> tuple[list[Driver], list[Statement]]:
    """With a notice where some gaps could not be split."""
    metrics = {metric.measure: metric.name for metric in task_of(result.rules).primary_metrics}
    gaps = [
        gap
        for gap in confirmed_gaps(result.counts, result.rules, result.findings, list(metrics))
        if not gap[0].attribute.intersection_of
    ]
    chosen = gaps[: min(_MOST_GAPS, _MOST_PREDICTIONS // (2 * _FEWEST_PAIRS * inputs))]
    drawn = int(
        np.clip(_PREDICTIONS / (2 * inputs * max(1, len(chosen))), _FEWEST_PAIRS, _MOST_PAIRS)
    )
    found: list[Driver] = []
    done = 0
    if chosen:
        log.info("Splitting the confirmed gaps over the model's inputs")
    for pairs, rate, index in chosen:
        (a, b), names = pairs.sides(rate, index), pairs.pair_names(index)
        swaps = Swaps((a.value, b.value), (a.size, b.size), drawn, result.rules.seed)
        contrast = Contrast(
            pairs.attribute.name, names, _AMONG_LABEL.get(rate), (a.total, b.total), swaps
        )
        try:
            parts = split(contrast, counter)
        except ValueError as error:  # the model may refuse a mix of two rows' values
            log.warning("The gaps were not split over the inputs: %s", error)
            break
        found += _rows(contrast, metrics[rate], parts, result.rules.alpha) if parts else ()
        done += bool(parts)
    return found, [stated("gaps_not_split", split=done, gaps=len(gaps))] * (done < len(gaps))


def _rows(contrast: Contrast, metric: str, parts: Parts, alpha: float) -> Iterator[Driver]:
    ours, theirs = contrast.swaps.rates
    if abs(rest := ours - theirs - sum(part for part, _ in parts.values())) > 1e-9:
        parts = parts | {UNEXPLAINED: (rest, 0)}
    for feature, (part, variance) in sorted(parts.items(), key=lambda item: -abs(item[1][0])):
        reach = -float(ndtri(alpha / 2)) * sqrt(variance)
        yield Driver(
            attribute=contrast.attribute,
            group=contrast.groups[0],
            reference=contrast.groups[1],
            metric=metric,
            feature=feature,
            contribution=round(part, 14) + 0.0,
            ci_low=round(part - reach, 14) + 0.0,
            ci_high=round(part + reach, 14) + 0.0,
        )
