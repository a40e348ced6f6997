"""An audit at a glance, for a notebook and for a run's page."""

from collections.abc import Sequence

from faircode.comparing.results import Estimate, Results
from faircode.counts import Counts
from faircode.errors import leading
from faircode.measures.means import MEANS
from faircode.measures.rates import (
    ACCURACY,
    FALSE_POSITIVE_RATE,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
)
from faircode.present.wording import percent, shortened

_RATES = (SELECTION_RATE, TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE, ACCURACY, *MEANS)


def rate_text(rate: Estimate) -> str:
    if rate.value is None or rate.ci_low is None or rate.ci_high is None:
        return "withheld" if rate.denominator is None else "undefined"
    if rate.numerator is None:
        return f"{rate.value:.4g} ({rate.ci_low:.4g} to {rate.ci_high:.4g}) of {rate.denominator:,}"
    low, high = (percent(end)[:-1] for end in (rate.ci_low, rate.ci_high))
    return f"{percent(rate.value)} ({low}–{high}) of {rate.denominator:,}"


def first(lines: Sequence[str], most: int, kind: str) -> list[str]:
    more = len(lines) - len(shown := leading(lines, most))
    return [*shown, *[f"There are {more:,} further {kind}."] * bool(more)]


def rates_table(counts: Counts, results: Results, most: int) -> tuple[list[list[str]], int]:
    """A header and a row for each of the most telling groups, and how many are left out."""
    found = {(r.attribute, r.group, r.rate, r.of_class): r for r in results.rates}
    measured = {(rate, of_class) for _, _, rate, of_class in found}
    by_class = TRUE_POSITIVE_RATE if counts.overall.labelled else SELECTION_RATE
    columns = [(rate, None) for rate in _RATES] + [(by_class, name) for name in counts.classes[:3]]
    rates = [
        (rate.name, name)
        for rate, name in columns
        if (rate.name, name) in measured and (counts.overall.labelled or not rate.needs_labels)
    ]
    sizes = {
        (a.name, name): c.rows for a in counts.single for name, c in a.groups.items() if c.rows
    }
    harmed = [(h.attribute, name) for h in results.harms for name in (h.group, h.reference)]
    ranked = dict.fromkeys([*filter(sizes.get, harmed), *sorted(sizes, key=lambda g: -sizes[g])])
    shown = set(leading(list(ranked), most))
    rows = [
        [
            f"{shortened(group, 36)} ({shortened(attribute, 24)})",
            *(rate_text(found[attribute, group, *rate]) for rate in rates),
        ]
        for attribute, group in sizes
        if (attribute, group) in shown
    ]
    header = [
        "Group",
        *(
            rate.replace("_", " ").capitalize() + (f": {shortened(name, 20)}" if name else "")
            for rate, name in rates
        ),
    ]
    return [header, *rows], len(sizes) - len(rows)
