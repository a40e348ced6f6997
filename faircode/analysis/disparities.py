"""Findings about pairs of groups. Pairs that show the same thing are merged into one finding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from faircode.analysis.findings import Finding
from faircode.analysis.pairs import Mask, Pairs
from faircode.inference.intervals import ScoreIntervals
from faircode.inference.proportions import gap_size
from faircode.measures.metrics import EQUALIZED_ODDS, METRICS, Metric, tested_rates
from faircode.measures.rates import ACCURACY, FALSE_POSITIVE_RATE, TRUE_POSITIVE_RATE, Rate

_ERROR_RATES = EQUALIZED_ODDS.rates


def _proven(pairs: Pairs, rate: Rate) -> Mask:
    return pairs.significant(rate, pairs.sizes(rate) >= pairs.rules.tolerance)


def masked_pairs(pairs: Pairs) -> tuple[Mask, Mask]:
    """Those whose similar accuracy hides unequal errors: confirmed, and not."""
    odds = np.maximum(*map(pairs.sizes, _ERROR_RATES))
    masked = (pairs.sizes(ACCURACY) <= pairs.rules.small_accuracy_gap) & (
        odds >= pairs.rules.tolerance
    )
    proven = (
        masked & np.logical_or(*(_proven(pairs, rate) for rate in _ERROR_RATES))
        if masked.any()
        else masked
    )
    return proven, masked & ~proven


def disparities(pairs: Pairs) -> Iterator[Finding]:
    rules, fpr_gap = pairs.rules, METRICS["false_positive_rate_diff"]
    similar = pairs.sizes(TRUE_POSITIVE_RATE) <= min(rules.small_accuracy_gap, rules.tolerance)
    hidden = similar & (pairs.sizes(FALSE_POSITIVE_RATE) >= rules.tolerance)
    shown = pairs.significant(FALSE_POSITIVE_RATE, hidden)
    masked = masked_pairs(pairs)
    for code, metric, (confirmed, unconfirmed) in (
        ("masked_error_gap", EQUALIZED_ODDS, masked),
        ("recall_parity_hides_fpr_gap", fpr_gap, (shown, hidden & ~shown)),
    ):
        yield from _merged(pairs, code, [metric], confirmed, confirmed=True)
        yield from _merged(pairs, code, [metric], unconfirmed, confirmed=False)

    # A rate's gap is told once for a pair, by the first metric that flags it.
    told: dict[object, Mask] = defaultdict(lambda: np.zeros_like(shown))
    leads = sorted(
        (m for m in pairs.metrics if not m.part_of), key=lambda m: m is not EQUALIZED_ODDS
    )
    for metric in leads:
        family = [metric, *(m for m in pairs.metrics if m.part_of == metric.name)]
        flags = {rate.test: pairs.flagged(family, rate) for rate in metric.rates}
        new = np.logical_or.reduce([flagged & ~told[test] for test, flagged in flags.items()])
        told |= {test: told[test] | flagged for test, flagged in flags.items()}
        new = new & ~(masked[0] | shown) if metric is EQUALIZED_ODDS else new
        yield from _merged(pairs, "flagged_gap", family, new, confirmed=True)


def _merged(
    pairs: Pairs, code: str, family: Sequence[Metric], among: Mask, *, confirmed: bool
) -> Iterator[Finding]:
    if not among.any():
        return
    metric, judge, rules = family[0], pairs.judge, pairs.rules
    lead, *others = pairs.ranked(metric.rates, among)
    defined = {r: pairs.pair(r, lead) for r in metric.rates if not np.isnan(pairs.sizes(r)[lead])}
    significant = [
        rate
        for rate, pair in defined.items()
        if confirmed
        and (
            not metric.rates[1:]
            or (gap_size(pair) >= rules.tolerance and judge.is_significant(pair))
        )
    ]
    evidence = {}
    if code == "masked_error_gap":
        evidence["accuracy_interval"] = ScoreIntervals(rules.alpha).difference(
            *pairs.pair(ACCURACY, lead)
        )
    yield pairs.finding(
        code,
        lead,
        [*tested_rates(pairs.metrics), *metric.rates],
        evidence=evidence,
        confirmed=confirmed,
        beyond_tolerance=any(
            judge.is_beyond(
                m, (m.oriented(defined[rate][0], rules), m.oriented(defined[rate][1], rules))
            )
            for m in family
            for rate in significant
            if rate in m.rates
        ),
        metric=metric.name,
        related=tuple(map(pairs.pair_names, others)),
        significant_rates=tuple(rate.name for rate in significant),
    )
