"""How closely two versions' rates move together when they decided on the same rows."""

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


def _by_group(rows: Coded, old_decisions: Codes, key: Column) -> dict[str, dict[str, float]]:
    names, groups, size = key.names, key.codes + 1, len(key.names) + 1
    weight = np.ones(len(groups)) if rows.weight is None else rows.weight
    units, unit_groups = np.arange(len(groups)), groups
    if rows.person is not None:
        units, distinct = pd.factorize(rows.person * size + groups)
        unit_groups = distinct % size

    def total(values: Floats) -> Floats:
        return np.bincount(unit_groups, values, size).astype(float)

    result: dict[str, dict[str, float]] = {name: {} for name in names}
    for rate in dict.fromkeys(rate for metric in metrics_of("binary") for rate in metric.rates):
        residuals, shares = [], []
        for decisions in (old_decisions, rows.decisions):
            cells = CELL[rows.labels, decisions]
            events, counted = (
                np.bincount(units, weight * np.isin(CELLS, part)[cells]).astype(float)
                for part in (rate.events, rate.out_of)
            )
            mass = np.where(total(counted) > 0, total(counted), np.inf)[unit_groups]
            residuals.append((events - total(events)[unit_groups] / mass * counted) / mass)
            shares.append(counted / mass)
        # As if one more person changed decision each way (Bonett and Price, 2012), so that a few
        # changes, or none, never read as certainty.
        shared = total(residuals[0] * residuals[1])
        kept = shared - np.clip(shared, 0, total(shares[0] ** 2) * total(shares[1] ** 2))
        scale = np.sqrt(total(residuals[0] ** 2) * total(residuals[1] ** 2))
        rho = np.divide(kept, scale, out=np.zeros(size), where=scale > 0)
        for name, value in zip(names, rho[1:].round(9).tolist(), strict=True):
            result[name][rate.name] = value
    return result
