"""Which gaps are split over a model's inputs, and on which rows.

A contrast is one confirmed gap between two groups of a single attribute. Its two sides are the
group and its reference. Whoever holds the model works out each input's part of the gap on a few
thousand rows of each side. This module picks those rows, and turns the parts into `Driver` rows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, sqrt

import narwhals as nw
import numpy as np
from scipy.special import ndtri

from faircode.analyses.confirmed import confirmed_gaps
from faircode.analyses.stored import Driver
from faircode.counting.coded import CodedRows
from faircode.counting.engines import Frame, is_on_cluster, row_count
from faircode.counting.row_counter import RowCounter
from faircode.counts import Counts
from faircode.findings import Finding
from faircode.measures.base import Measure
from faircode.measures.rates import FALSE_POSITIVE_RATE, TRUE_POSITIVE_RATE
from faircode.spec import Rules
from faircode.tasks import task_of
from faircode.values import Codes, Floats

UNEXPLAINED = "(unexplained)"
_ROWS_A_SIDE = 4_000
# These rates are taken among the rows with one label.
_LABEL_OF_RATE: dict[Measure, int] = {TRUE_POSITIVE_RATE: 1, FALSE_POSITIVE_RATE: 0}

# For each input, its part of a gap and that part's variance.
Parts = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Contrast:
    """Each pair has the group first, and then its reference.

    With a `label`, only the rows with that label count. `rows` are the numbers of rows that
    count, `rates` the audited rates, and `sizes` their effective sample sizes.
    """

    attribute: str
    metric: str
    label: int | None
    groups: tuple[str, str]
    rows: tuple[int, int]
    rates: tuple[float, float]
    sizes: tuple[float, float]

    def drivers(self, parts: Parts, alpha: float) -> list[Driver]:
        """The parts with their intervals, the largest first. They add up to the gap."""
        rest = self.rates[0] - self.rates[1] - sum(part for part, _ in parts.values())
        if abs(rest) > 1e-9:
            parts = {**parts, UNEXPLAINED: (rest, 0)}
        found = []
        for feature in sorted(parts, key=lambda name: -abs(parts[name][0])):
            part, variance = parts[feature]
            margin = -float(ndtri(alpha / 2)) * sqrt(variance)
            driver = Driver(
                attribute=self.attribute,
                group=self.groups[0],
                reference=self.groups[1],
                metric=self.metric,
                feature=feature,
                contribution=_rounded(part),
                ci_low=_rounded(part - margin),
                ci_high=_rounded(part + margin),
            )
            found.append(driver)
        return found

    def draw_from_memory(self, coded: CodedRows, seed: int) -> tuple[Codes, Codes, Floats]:
        """The positions of the drawn rows, with each one's side (0 or 1) and weight."""
        grouping = next(g for g in coded.groupings if g.attribute == self.attribute)
        random = np.random.default_rng(seed)
        drawn = []
        for group in self.groups:
            counts = np.isin(grouping.codes, grouping.codes_of(group))
            if self.label is not None:
                counts &= coded.labels == self.label
            drawn.append(random.permutation(np.flatnonzero(counts))[:_ROWS_A_SIDE])
        positions = np.concatenate(drawn)
        sides = np.repeat([0, 1], [len(side) for side in drawn])
        weights = np.ones(len(positions)) if coded.weight is None else coded.weight[positions]
        return positions, sides, weights


def _rounded(value: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return round(value, 14) + 0.0


def find_contrasts(counts: Counts, rules: Rules, findings: Sequence[Finding]) -> list[Contrast]:
    """The confirmed gaps on the primary metrics, the largest harms first."""
    metric_of_rate = {metric.measure: metric.name for metric in task_of(rules).primary_metrics}
    contrasts = []
    for pairs, rate, index in confirmed_gaps(counts, rules, findings, list(metric_of_rate)):
        if pairs.attribute.intersection_of:
            continue
        group, reference = pairs.sides(rate, index)
        contrast = Contrast(
            attribute=pairs.attribute.name,
            metric=metric_of_rate[rate],
            label=_LABEL_OF_RATE.get(rate),
            groups=pairs.pair_names(index),
            rows=(group.total, reference.total),
            rates=(group.value, reference.value),
            sizes=(group.size, reference.size),
        )
        contrasts.append(contrast)
    return contrasts


@dataclass(frozen=True)
class TableSampler:
    """Draws a contrast's rows from a table of any size, on the table's own engine.

    `thin(frame, n)` keeps about one row in n. `pool()` gives one row in `pool_one_in` of the table,
    from memory. Groups that are large enough are drawn from that, which saves a pass for each.
    """

    frame: Frame
    columns: Sequence[str]
    thin: Callable[[Frame, int], Frame]
    pool: Callable[[], Frame]
    pool_one_in: int

    def draw(self, contrast: Contrast, counter: RowCounter) -> Frame:
        """The `columns` of the drawn rows, with each one's "side" (0 or 1) and "mass"."""
        return nw.concat([self._draw_side(contrast, side, counter) for side in (0, 1)])

    def _draw_side(self, contrast: Contrast, side: int, counter: RowCounter) -> Frame:
        spec = counter.spec
        frame = self.frame
        rows = contrast.rows[side]
        if not spec.count and self._pool_has_enough(rows):
            frame = self.pool()
            rows //= self.pool_one_in

        [role] = spec.roles_of([contrast.attribute])
        conditions = [
            counter.is_coded(role, counter.codebook.codes_of(role, contrast.groups[side]))
        ]
        if contrast.label is not None:
            conditions.append(counter.is_coded("label", [contrast.label]))
        mass = nw.lit(1.0, nw.Float64)
        if spec.weight:
            mass = mass * nw.col("weight").cast(nw.Float64)
        if spec.count:
            mass = mass * nw.col("count").cast(nw.Float64)
        own = frame.filter(*conditions).select(*self.columns, side=nw.lit(side), mass=mass)

        if spec.count:
            # The audit counted cases, and each row of this table stands for many.
            rows = row_count(own)
        return self.thin(own, max(1, ceil(rows / _ROWS_A_SIDE)))

    def _pool_has_enough(self, rows: int) -> bool:
        """A small table needs no pool, and rows never leave a cluster."""
        if self.pool_one_in <= 1 or is_on_cluster(self.frame):
            return False
        return rows >= self.pool_one_in * _ROWS_A_SIDE
