"""Findings about pairs of groups. Pairs that show the same thing are merged into one finding."""

from collections.abc import Iterator

import numpy as np

from faircode.analysis.findings import Finding
from faircode.analysis.pairs import Mask, Pairs
from faircode.measures.metrics import EQUALIZED_ODDS, METRICS, Metric, tested_rates
from faircode.measures.rates import ACCURACY, FALSE_POSITIVE_RATE, TRUE_POSITIVE_RATE

_ERROR_RATES = EQUALIZED_ODDS.rates


def disparities(pairs: Pairs) -> Iterator[Finding]:
    rules, sizes = pairs.rules, pairs.sizes
    large = {rate: sizes(rate) >= rules.tolerance for rate in _ERROR_RATES}
    proven = {rate: pairs.significant(rate, large[rate]) for rate in _ERROR_RATES}

    def merged(code: str, metric: Metric, among: Mask, *, confirmed: bool) -> Iterator[Finding]:
        if among.any():
            lead, *others = pairs.ranked(metric.rates, among)
            significant = (r.name for r in metric.rates if r not in proven or proven[r][lead])
            yield pairs.finding(
                code,
                lead,
                tested_rates(pairs.metrics),
                confirmed=confirmed,
                metric=metric.name,
                related=tuple(map(pairs.pair_names, others)),
                significant_rates=tuple(significant) if confirmed else (),
            )

    odds = np.maximum(sizes(TRUE_POSITIVE_RATE), sizes(FALSE_POSITIVE_RATE))
    masked = (sizes(ACCURACY) <= rules.small_accuracy_gap) & (odds >= rules.tolerance)
    similar_recall = sizes(TRUE_POSITIVE_RATE) <= min(rules.small_accuracy_gap, rules.tolerance)
    hidden = similar_recall & large[FALSE_POSITIVE_RATE]
    warned = np.zeros_like(masked)
    for code, metric, among in (
        ("masked_error_gap", EQUALIZED_ODDS, masked),
        ("recall_parity_hides_fpr_gap", METRICS["false_positive_rate_diff"], hidden),
    ):
        shown = np.logical_or.reduce([proven[rate] for rate in metric.rates])
        warned |= among & shown
        yield from merged(code, metric, among & shown, confirmed=True)
        yield from merged(code, metric, among & ~shown, confirmed=False)
    for metric in sorted(pairs.metrics, key=lambda metric: metric is not EQUALIZED_ODDS):
        if not metric.part_of:
            among = pairs.flagged(m for m in pairs.metrics if metric.name in (m.name, m.part_of))
            among = among & ~warned if metric is EQUALIZED_ODDS else among
            yield from merged("flagged_gap", metric, among, confirmed=True)
