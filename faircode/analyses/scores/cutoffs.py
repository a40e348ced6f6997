"""What other cutoffs would do, each shared by all groups."""

from collections.abc import Iterator, Mapping
from math import comb

import numpy as np
from scipy.special import expit, logit

from faircode.inference.averages import DIGITS
from faircode.inference.intervals import Limits, difference, ratio_lows, share_limits
from faircode.spec import Rules
from faircode.values import Codes, Floats

_STEPS = np.array([-2, -1.2, -0.5, 0, 0.5, 1.2, 2])  # from the audited selection rate, in log odds

_MOST_CHOICES = 1_000
# A row for each group, a column for each cutoff; and each group's effective size.
Curves = tuple[Floats, Floats]


def nearby(selected: Floats, audited: float) -> Iterator[Codes]:
    """For each cutoff that is wanted, the positions that could serve, the closest first.

    `selected` has the rising shares that each position selects. None selects everyone.
    """
    usable = np.flatnonzero((selected > 0) & (selected < 1 - 1e-12))
    for wanted in expit(logit(np.clip(audited, 0.005, 0.995)) + _STEPS):
        order = np.argsort(np.abs(selected[usable] - wanted), kind="stable")
        yield usable[order[:_MOST_CHOICES]]


def _ends(curves: Curves, alpha: float) -> tuple[Limits, Limits]:
    """At each cutoff, the lowest group and the highest, with the limits that any group reaches."""
    values, sizes = curves
    every = share_limits(values, sizes[:, None], alpha / comb(len(sizes), 2))
    columns = np.arange(values.shape[1])

    def side(picked: Codes, low: Floats, high: Floats) -> Limits:
        return Limits(values[picked, columns], low, high, sizes[picked])

    tied = values.round(DIGITS)
    lowest, highest = tied.argmin(axis=0), tied.argmax(axis=0)
    return (
        side(lowest, every.low.min(axis=0), every.high[lowest, columns]),
        side(highest, every.low[highest, columns], every.high.max(axis=0)),
    )


def impact_ratios(selection: Curves, rules: Rules) -> Mapping[str, Floats]:
    values, sizes = selection
    if len(sizes) < 2:
        return {}
    least, most = _ends(
        (1 - values if rules.favourable == "negative" else values, sizes), rules.alpha
    )
    low, inverse = ratio_lows(least, most)
    ratio = np.divide(least.value, most.value, out=np.ones_like(low), where=most.value > 0)
    return {
        "impact_ratio": ratio,
        "impact_ratio_low": low,
        "impact_ratio_high": 1 / inverse.clip(1),
    }


def error_gaps(errors: list[Curves], rules: Rules) -> Mapping[str, Floats]:
    if any(len(sizes) < 2 for _, sizes in errors):
        return {}
    ends = [_ends(curves, rules.alpha / len(errors)) for curves in errors]
    parts = [(most.value - least.value, *difference(most, least)) for least, most in ends]
    gap, low, high = np.max(parts, axis=0).clip(0, 1)
    return {"error_gap": gap, "error_gap_low": low, "error_gap_high": high}
