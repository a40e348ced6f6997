"""Findings about what the data can and cannot show. None of them is a confirmed disparity."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from faircode.analysis.disparities import Finding, ranked
from faircode.analysis.gaps import Judge, gap_size
from faircode.analysis.pairs import Comparison
from faircode.counts import UNKNOWN, Counts
from faircode.measures.metrics import TESTED_RATES
from faircode.measures.rates import (
    BASE_RATE,
    LABELLED,
    LABELLED_IF_NOT_SELECTED,
    LABELLED_IF_SELECTED,
    SELECTION_RATE,
)
from faircode.present.sentences import Wording, series, share
from faircode.settings import Settings
from faircode.spec import MAX_GROUPS

_SELECTED_SAMPLE = "The error rates describe a selected sample, and may not hold for everyone."


def caveats(
    counts: Counts, comparisons: Sequence[Comparison], settings: Settings
) -> Iterator[Finding]:
    yield from _constant_decision(counts, settings)
    yield from _missing_labels(counts, settings)
    for comparison in comparisons:
        yield from _small_denominators(comparison, has_labels=counts.overall.labelled > 0)
        if not comparison.attribute.intersection_of:
            yield from _groups_not_compared(comparison)
            yield from _labels_by_group(comparison)
            yield from _base_rates(comparison)
            yield from _similar_names(comparison)
    for name in counts.skipped_intersections:
        message = (
            f"{name} has more than {MAX_GROUPS:,} combinations and was not audited. "
            "Use `merge` or `bins` to make fewer groups."
        )
        yield Finding(code="not_compared", attribute=name, message=message)


def _constant_decision(counts: Counts, settings: Settings) -> Iterator[Finding]:
    selected, rows = SELECTION_RATE.counts(counts.overall)
    if selected in (0, rows):
        message = (
            f"The model {Wording(settings).chosen} {selected:,} of {rows:,} cases. "
            "It decides alike for all, so parity between groups means nothing."
        )
        yield Finding(code="constant_decision", message=message)


def _missing_labels(counts: Counts, settings: Settings) -> Iterator[Finding]:
    overall, chosen = counts.overall, Wording(settings).chosen
    if not overall.labelled:
        message = (
            f"None of the {overall.rows:,} rows has a label, so accuracy, error rates, equalized "
            "odds and precision could not be checked. Only selection rates are compared."
        )
        yield Finding(code="no_labels", message=message)
    a, b = LABELLED_IF_SELECTED.of(overall), LABELLED_IF_NOT_SELECTED.of(overall)
    if a and b:
        differs = Judge(settings, correction=1).is_significant((a, b))
        if differs or gap_size((a, b)) >= settings.tolerance:
            message = (
                f"A label is known for {share(a)} of those {chosen} and {share(b)} of the rest. "
                f"{_SELECTED_SAMPLE}"
            )
            yield Finding(code="selected_labels", message=message)


def _about_pair(comparison: Comparison, index: int, code: str, message: str) -> Finding:
    group, reference = comparison.pair_names(index)
    attribute = comparison.attribute.name
    return Finding(
        code=code, attribute=attribute, group=group, reference=reference, message=message
    )


def _labels_by_group(comparison: Comparison) -> Iterator[Finding]:
    sizes = comparison.sizes(LABELLED)
    differing = (sizes >= comparison.settings.tolerance) | comparison.significant(
        LABELLED, sizes > 0
    )
    if differing.any():
        lead = ranked(comparison, [LABELLED], differing)[0]
        (group, reference), (a, b) = comparison.pair_names(lead), comparison.pair(LABELLED, lead)
        message = (
            f"{share(a.complement())} in {group} and {share(b.complement())} in {reference} "
            f"have no label. {_SELECTED_SAMPLE}"
        )
        yield _about_pair(comparison, lead, "selected_labels", message)


def _base_rates(comparison: Comparison) -> Iterator[Finding]:
    differing = comparison.significant(BASE_RATE, comparison.sizes(BASE_RATE) > 0)
    if differing.any():
        lead = ranked(comparison, [BASE_RATE], differing)[0]
        names, pair = comparison.pair_names(lead), comparison.pair(BASE_RATE, lead)
        message = (
            f"{Wording(comparison.settings).gap(BASE_RATE, names, pair)} When base rates differ, "
            "equalized odds and predictive parity cannot both hold for an imperfect, informative "
            "classifier, so reviewers must choose which matters more."
        )
        yield _about_pair(comparison, lead, "base_rates_differ", message)


def _small_denominators(comparison: Comparison, *, has_labels: bool) -> Iterator[Finding]:
    least = comparison.settings.min_denominator
    small: dict[str, tuple[float, str]] = {}
    for name in comparison.names:
        sizes = []
        for rate in TESTED_RATES if has_labels else (SELECTION_RATE,):
            p = rate.of(comparison.groups[name])
            size, total = (p.size, p.total) if p else (0, 0)
            effective = "" if size == total else f", effectively {size:.1f}"
            sizes.append((size, f"{name} ({rate.among}: {total:,}{effective})"))
        if (smallest := min(sizes, key=lambda entry: entry[0]))[0] < least:
            small[name] = smallest
    if small and len(comparison.names) > 1:
        reference = comparison.names[0]
        names = sorted(small, key=lambda name: (name == reference, small[name][0]))
        yield Finding(
            code="small_denominator",
            attribute=comparison.attribute.name,
            group=names[0],
            reference=reference,
            message=(
                f"Some rates rest on fewer than {least} cases in "
                f"{series([small[name][1] for name in names])}. Gaps in those rates cannot be "
                "cleared: too little data is no evidence of fairness."
            ),
            related=tuple((name, reference) for name in names[1:]),
        )


def _groups_not_compared(comparison: Comparison) -> Iterator[Finding]:
    attribute = comparison.attribute
    if len(comparison.names) < 2:
        found = f"only the group {comparison.names[0]}" if comparison.names else "no known group"
        message = f"The audited rows hold {found} of {attribute.name}, so nothing was compared."
        yield Finding(code="not_compared", attribute=attribute.name, message=message)


def _similar_names(comparison: Comparison) -> Iterator[Finding]:
    def squeezed(name: str) -> str:
        return re.sub(r"[ _/-]|(?<=[^\W\d])\.", "", name.casefold())

    names = sorted((n for n in comparison.attribute.groups if n != UNKNOWN), key=squeezed)
    for short, long in pairwise(names):
        cut_mid_word = (
            len(short) >= 5
            and long.casefold().startswith(short.casefold())
            and long[len(short) - 1 : len(short) + 1].isalpha()
        )
        if cut_mid_word or (squeezed(short) == squeezed(long) and squeezed(short).isalpha()):
            attribute = comparison.attribute.name
            message = (
                f"{short} and {long} are counted as two groups. If they are one, join them with "
                f"`merge` under groups.{attribute}."
            )
            yield Finding(
                code="similar_group_names",
                attribute=attribute,
                group=short,
                reference=long,
                message=message,
            )
