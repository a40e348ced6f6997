"""The inputs that are most worth changing: the drivers of the worst gaps, and the proxies."""

import logging
from collections.abc import Sequence
from itertools import chain, zip_longest

import numpy as np

from faircode.toolkit.basics import BLANK
from faircode.toolkit.results import UNKNOWN, GatedGap
from pipeline.portable.swaps import Swaps
from pipeline.record.schema import Proxy
from pipeline.search.entries import Judge
from pipeline.training.trainer import Fitted

log = logging.getLogger(__name__)
_PROXY_AUC = 0.55  # which an input must clearly be above
_LEAST_PART = 0.05  # of a gap, for a driver
_MOST_GAPS = 3
_ROWS_A_SIDE = 1_000
_PREDICTIONS = 10_000  # for each gap


def strongest_proxies(screened: Sequence[Proxy]) -> list[Proxy]:
    """Each input that is a proxy, with the attribute that it tells best. The strongest is first."""
    found: dict[str, Proxy] = {}
    for proxy in sorted(screened, key=lambda proxy: -proxy.auc.value):
        if proxy.feature and proxy.auc.ci_low > _PROXY_AUC:
            found.setdefault(proxy.feature, proxy)
    return list(found.values())


def find_leads(drivers: Sequence[str], screened: Sequence[Proxy]) -> list[str]:
    """A driver and a proxy in turn."""
    proxies = [proxy.feature for proxy in strongest_proxies(screened)]
    in_turn = chain.from_iterable(zip_longest(drivers, proxies))
    return [name for name in dict.fromkeys(in_turn) if name]


def find_drivers(start: Fitted, judge: Judge) -> list[str]:
    """The inputs that make most of each attribute's worst gap, the largest part first."""
    worst: dict[str, GatedGap] = {}
    sizes: dict[str, float] = {}
    for seen in judge.of_start.gaps:
        worst.setdefault(seen.gap.attribute, seen.gap)
        sizes.setdefault(seen.gap.attribute, seen.share.value)
    weights: dict[str, float] = {}
    for gap in list(worst.values())[:_MOST_GAPS]:
        try:
            parts = _parts(start, judge, gap)
        except ValueError as error:  # the model may refuse a mix of two rows' values
            log.warning("The gaps were not split over the inputs: %s", error)
            break
        for name, part in parts.items():
            if part >= _LEAST_PART:
                weights[name] = weights.get(name, 0) + part * sizes[gap.attribute]
    return sorted(weights, key=lambda name: -weights[name])


def _parts(start: Fitted, judge: Judge, gap: GatedGap) -> dict[str, float]:
    """Each input's share of the gap, on a sample of the validation rows that it is about."""
    rows = judge.rows
    seed = judge.trainer.train.seed
    random = np.random.default_rng(seed)
    grouping = rows.grouping(gap.attribute)
    is_case = np.isin(rows.coded.labels, gap.labels)
    sides = []
    for name in gap.groups:
        code = BLANK if name == UNKNOWN else grouping.names.index(name)
        sides.append(random.permutation(np.flatnonzero(is_case & (grouping.codes == code))))
    upper, lower = (side[:_ROWS_A_SIDE] for side in sides)
    decisions = judge.start.decisions
    rates = (float(decisions[sides[0]].mean()), float(decisions[sides[1]].mean()))
    if rates[0] == rates[1]:
        return {}
    pairs = max(100, _PREDICTIONS // (2 * len(start.inputs)))
    parts = Swaps(rates, (len(upper), len(lower)), pairs, seed).parts(
        start.chances,
        rows.features[start.inputs].iloc[np.append(upper, lower)],
        sides=np.repeat([0, 1], [len(upper), len(lower)]),
        weights=np.ones(len(upper) + len(lower)),
    )
    return {name: part / (rates[0] - rates[1]) for name, (part, _) in parts.items()}
