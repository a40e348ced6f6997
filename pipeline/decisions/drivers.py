"""Split each confirmed gap over the inputs of the model that decided.

An input's part of a gap is called a driver. `faircode.analyses.contrasts` picks the gaps and their
rows, and `pipeline.portable.swaps` questions the model. This module joins the two, and limits how
often the model is asked.
"""

import logging
from collections.abc import Callable
from functools import cache
from math import ceil

import pyarrow as pa

from faircode.toolkit.auditing import Contrast, Parts, TableSampler, find_contrasts
from faircode.toolkit.results import AuditResult, Driver, Statement
from faircode.toolkit.rows import Frame, RowCounter
from pipeline.portable.inputs import Reader
from pipeline.portable.swaps import Decide, Swaps
from pipeline.record.statements import stated
from pipeline.sources.table import BATCH_ROWS, Table
from pipeline.training.sample import Sample

log = logging.getLogger(__name__)

# The model's predictions for all gaps together: the number to aim for, and the limit.
_PREDICTIONS = 200_000
_MOST_PREDICTIONS = 800_000
# The pairs of rows for one gap.
_FEWEST_PAIRS = 200
_MOST_PAIRS = 2_000
_MOST_GAPS = 60

# Gives each input's part of one gap, or nothing if a side has no rows.
Splitter = Callable[[Contrast, Swaps, RowCounter], Parts]


def drivers(
    split: Splitter, inputs: int, result: AuditResult, counter: RowCounter
) -> tuple[list[Driver], list[Statement]]:
    """The drivers of a model with this many `inputs`, and a notice if some gaps were not split."""
    contrasts = find_contrasts(result.counts, result.rules, result.findings)
    gaps, pairs = _affordable(len(contrasts), inputs)
    if gaps:
        log.info("Splitting the confirmed gaps over the model's inputs")
    found: list[Driver] = []
    done = 0
    for contrast in contrasts[:gaps]:
        swaps = Swaps(contrast.rates, contrast.sizes, pairs, result.rules.seed)
        try:
            parts = split(contrast, swaps, counter)
        except ValueError as error:  # the model may refuse a mix of two rows' values
            log.warning("The gaps were not split over the inputs: %s", error)
            break
        if parts:
            found.extend(contrast.drivers(parts, result.rules.alpha))
            done += 1
    notices = []
    if done < len(contrasts):
        notices.append(stated("gaps_not_split", split=done, gaps=len(contrasts)))
    return found, notices


def _affordable(gaps: int, inputs: int) -> tuple[int, int]:
    """How many of the gaps are split, and with how many pairs of rows each."""
    predictions_a_pair = 2 * inputs
    gaps = min(gaps, _MOST_GAPS, _MOST_PREDICTIONS // (_FEWEST_PAIRS * predictions_a_pair))
    pairs = _PREDICTIONS // (predictions_a_pair * max(1, gaps))
    return gaps, min(max(pairs, _FEWEST_PAIRS), _MOST_PAIRS)


def sample_splitter(rows: Sample, columns: list[str], decide: Decide) -> Splitter:
    """For a model that was fitted here, whose rows are in memory."""

    def split(contrast: Contrast, swaps: Swaps, _: RowCounter) -> Parts:
        positions, sides, weights = contrast.draw_from_memory(rows.coded, swaps.seed)
        return swaps.parts(decide, rows.features[columns].iloc[positions], sides, weights)

    return split


def table_splitter(
    table: Table,
    rows: int,
    reader: Reader,
    make_swapper: Callable[[Swaps, RowCounter], Callable[[pa.Table], Parts]],
) -> Splitter:
    """For a loaded model. The swapper that questions it runs where the table's rows are."""

    @cache
    def pool() -> Frame:
        return table.sample(BATCH_ROWS).in_memory().frame

    sampler = TableSampler(
        frame=table.frame,
        columns=list(dict.fromkeys(source.column for source in reader.inputs)),
        thin=table.engine.sample,
        pool=pool,
        pool_one_in=ceil(rows / BATCH_ROWS),
    )

    def split(contrast: Contrast, swaps: Swaps, counter: RowCounter) -> Parts:
        drawn = sampler.draw(contrast, counter)
        found = table.engine.summarise(drawn, make_swapper(swaps, counter), at_once=True)
        return found[0] if found else {}

    return split
