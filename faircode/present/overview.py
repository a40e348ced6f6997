"""An audit at a glance, for a notebook and for a run's page."""

from collections.abc import Sequence

from faircode.analysis.results import Estimate, Results
from faircode.errors import leading
from faircode.margins import Counts
from faircode.measures.rates import (
    ACCURACY,
    FALSE_POSITIVE_RATE,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
)
from faircode.present.wording import percent, shortened

_RATES = (SELECTION_RATE, TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE, ACCURACY)


def rate_text(rate: Estimate) -> str:
    if rate.value is None or rate.ci_low is None or rate.ci_high is None:
        return "withheld" if rate.denominator is None else "undefined"
    low, high = (percent(end)[:-1] for end in (rate.ci_low, rate.ci_high))
    return f"{percent(rate.value)} ({low}–{high}) of {rate.denominator:,}"


def first(lines: Sequence[str], most: int, kind: str) -> list[str]:
    if len(lines) <= most + 1:
        return list(lines)
    return [*lines[:most], f"There are {len(lines) - most:,} further {kind}."]


def rates_table(counts: Counts, results: Results, most: int) -> tuple[list[list[str]], int]:
    """A header and a row for each of the most telling groups, and how many are left out."""
    rates = [rate for rate in _RATES if counts.overall.labelled or not rate.needs_labels]
    sizes = {
        (a.name, name): c.rows for a in counts.single for name, c in a.groups.items() if c.rows
    }
    harmed = [(h.attribute, name) for h in results.harms for name in (h.group, h.reference)]
    ranked = dict.fromkeys([*filter(sizes.get, harmed), *sorted(sizes, key=lambda g: -sizes[g])])
    shown = set(leading(list(ranked), most))
    found = {(r.attribute, r.group, r.rate): r for r in results.rates}
    rows = [
        [
            f"{shortened(group, 36)} ({shortened(attribute, 24)})",
            *(rate_text(found[attribute, group, rate.name]) for rate in rates),
        ]
        for attribute, group in sizes
        if (attribute, group) in shown
    ]
    header = ["Group", *(rate.name.replace("_", " ").capitalize() for rate in rates)]
    return [header, *rows], len(sizes) - len(rows)
