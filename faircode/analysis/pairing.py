"""How closely two versions' rates move together when they decided on the same rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from faircode.analysis.results import EVERYONE
from faircode.counting.coded import Coded
from faircode.counts import CELL, crossed
from faircode.margins import CELLS, Counts
from faircode.measures.metrics import metrics_of
from faircode.values import Codes, Column, Floats

Correlations = dict[str, dict[str, dict[str, float]]]


def correlations(rows: Coded, old_decisions: Codes, counts: Counts) -> Correlations:
    """By attribute, group and rate: the correlation of the old and the new estimate."""
    single = {grouping.attribute: grouping for grouping in rows.groupings}
    everyone = Column(np.zeros_like(rows.labels), (EVERYONE,))
    result = {EVERYONE: _by_group(rows, old_decisions, everyone)}
    for a in counts.attributes:
        key = crossed([single[name] for name in a.parts], len(rows.labels))
        found = _by_group(rows, old_decisions, key)
        result[a.name] = {name: found[name] for name in a.compared}
    return result


class _Cases(NamedTuple):
    """Rows, or sets of like rows. `spread` is their squared weights over their squared weight."""

    groups: Codes
    old: Codes
    new: Codes
    weight: Floats
    spread: Floats | float = 1.0


def _cases(rows: Coded, old_decisions: Codes, key: Column) -> _Cases:
    old, new = (CELL.astype(np.int8)[rows.labels, d] for d in (old_decisions, rows.decisions))
    if rows.person is not None:
        return _Cases(
            key.codes + 1, old, new, np.ones(len(old)) if rows.weight is None else rows.weight
        )
    shape = len(key.names) + 1, len(CELLS), len(CELLS)
    places = np.ravel_multi_index((key.codes + 1, old, new), shape)
    weight = np.bincount(places, rows.weight).astype(float)
    squares = weight if rows.weight is None else np.bincount(places, rows.weight**2)
    filled = np.flatnonzero(weight)
    groups, before, after = np.unravel_index(filled, shape)
    return _Cases(groups, before, after, weight[filled], squares[filled] / weight[filled] ** 2)


def _by_group(rows: Coded, old_decisions: Codes, key: Column) -> dict[str, dict[str, float]]:
    names, size = key.names, len(key.names) + 1
    cases = _cases(rows, old_decisions, key)
    units, unit_groups = np.arange(len(cases.groups)), cases.groups
    if rows.person is not None:
        units, distinct = pd.factorize(rows.person * size + cases.groups)
        unit_groups = distinct % size

    def total(values: Floats) -> Floats:
        return np.bincount(unit_groups, values, size).astype(float)

    def product(a: Floats, b: Floats) -> Floats:
        return total(a * b * cases.spread)

    result: dict[str, dict[str, float]] = {name: {} for name in names}
    for rate in dict.fromkeys(rate for metric in metrics_of("binary") for rate in metric.rates):
        residuals, shares = [], []
        for cells in (cases.old, cases.new):
            events, counted = (
                np.bincount(units, cases.weight * part[cells]).astype(float)
                for part in rate.indicators
            )
            mass = np.where(total(counted) > 0, total(counted), np.inf)[unit_groups]
            residuals.append((events - total(events)[unit_groups] / mass * counted) / mass)
            shares.append(counted / mass)
        # As if one more person changed decision each way (Bonett and Price, 2012), so that a few
        # changes, or none, never read as certainty.
        shared = product(*residuals)
        kept = shared - np.clip(shared, 0, np.prod([product(s, s) for s in shares], axis=0))
        scale = np.sqrt(np.prod([product(r, r) for r in residuals], axis=0))
        rho = np.divide(kept, scale, out=np.zeros(size), where=scale > 0)
        for name, value in zip(names, rho[1:].round(9).tolist(), strict=True):
            result[name][rate.name] = value
    return result
