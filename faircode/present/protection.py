"""Counts that can be published: without the labels and decisions of small groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from faircode.analysis.disparities import disparities, masked_pairs
from faircode.analysis.harms import Harm
from faircode.analysis.pairs import Mask, Pairs, pair_up
from faircode.counting.attributes import margins, with_reference
from faircode.counting.tally import Tally
from faircode.counts import Cell, Tables
from faircode.margins import (
    UNKNOWN,
    AttributeCounts,
    Confusion,
    Counts,
    KeptHarm,
    KeptVerdict,
    table_of,
)
from faircode.measures.metrics import METRICS, masking, metrics_of
from faircode.measures.scale import in_units
from faircode.present.suppression import Exposed, hidden_cells
from faircode.spec import AuditSpec


def cell_of(tables: Tables, spec: AuditSpec, attribute: AttributeCounts, name: str) -> Cell:
    by = spec.roles_of(attribute.parts)
    return tables(by).cell(by, attribute.members.get(name, [name] * len(by)))


def protect(tally: Tally, whole: Counts, spec: AuditSpec) -> tuple[Tally, Counts]:
    """The tally less the rows that had to be left out, and its margins less the hidden cells."""
    recorded = [attribute for attribute in whole.attributes if not attribute.information]
    needs = [spec.roles_of(attribute.parts) for attribute in recorded]
    cell = partial(cell_of, tally.table, spec)
    references = {cell(a, a.reference) for a in recorded if a.reference}
    kept = tally
    while True:
        try:
            kept.hold(needs)
            small, cover = hidden_cells(kept.table, needs, spec.min_group_size, references)
            break
        except Exposed as exposed:
            kept = kept.without(exposed.cells)
    if kept is tally and not (small or cover):
        return tally, whole

    def published(full: AttributeCounts, left: AttributeCounts) -> AttributeCounts:
        if full.information:
            return replace(
                left, reference=full.reference if full.reference in left.groups else left.reference
            )
        named = [
            n
            for n, c in full.groups.items()
            if c.rows and not (full.intersection_of and n == UNKNOWN)
        ]
        gone = {name for name in named if not left.groups.get(name, Confusion()).rows}
        too_small = tuple(name for name in named if name in gone or cell(full, name) in small)
        hidden = tuple(name for name in named if cell(full, name) in cover)
        # The unknown rows of an intersection are its remainder, which would help a subtraction.
        dropped = {
            *too_small,
            *hidden,
            *[UNKNOWN] * bool(full.intersection_of and (too_small or hidden)),
        }
        groups = {name: c for name, c in left.groups.items() if name not in dropped}
        shown = with_reference(full.name, groups)
        reference = full.reference if full.reference in shown.compared else shown.reference
        if reference is None and hidden:
            reference = full.reference if full.reference in hidden else hidden[0]
        return replace(
            full,
            reference=reference,
            groups=groups,
            pictures=left.pictures,
            too_small=too_small,
            cover=hidden,
        )

    unreferenced = tuple(replace(attribute, reference=None) for attribute in spec.attributes)
    rest = whole if kept is tally else margins(kept, replace(spec, attributes=unreferenced))
    tables_before = {attribute.key: attribute for attribute in whole.tables}
    same_sets = (tables_before.get(left.key, left) for left in rest.by_class)
    whole = replace(whole, by_class=tuple(same_sets))
    counts = rest.with_tables(map(published, whole.tables, rest.tables))
    return kept, _with_verdicts(counts, whole, in_units(spec, counts))


def _with_verdicts(counts: Counts, whole: Counts, spec: AuditSpec) -> Counts:
    """Cover keeps its verdicts, and no larger group's flag is lost."""
    metrics = metrics_of(spec.task)
    shown, full = pair_up(counts, spec, metrics), []
    for own, every in zip(shown, pair_up(whole, spec, metrics), strict=True):
        least = min(filter(None, (own.judge.correction, every.judge.correction)), default=0)
        large = {n: c for n, c in every.groups.items() if c.heads >= spec.min_group_size}
        attribute = replace(every.attribute, reference=own.attribute.reference, groups=large)
        full.append(
            Pairs(attribute, replace(own.judge, correction=least), own.metrics, whole=every.whole)
        )
    findings, harms = disparities(full)
    earned = {
        (table_of(f), f.metric, frozenset(pair)): f.code
        for f in reversed(findings)
        for pair in ((f.group, f.reference), *f.related)
        if f.confirmed
    }
    attributes = (
        replace(
            own.attribute,
            kept_verdicts=tuple(_kept_verdicts(own, every, earned)),
            kept_harms=tuple(_kept_harms(own.attribute, harms, spec.min_group_size)),
        )
        for own, every in zip(shown, full, strict=True)
    )
    return counts.with_tables(attributes)


def _kept_verdicts(own: Pairs, every: Pairs, earned: Mapping[Any, str]) -> Iterator[KeptVerdict]:
    places, is_cover = own.places(every.names), np.isin(every.names, own.attribute.cover)
    hidden = is_cover[every.group] | is_cover[every.against]

    def unseen(found: Mask, published: Mask) -> Mask:
        return found & ~own.square(published)[places[every.group], places[every.against]]

    warned = unseen(masked_pairs(every)[0], masked_pairs(own)[0])
    for metric in every.metrics:
        flagged, masked = every.flagged([metric]), warned & (metric is masking(every.rules.task)[1])
        differs = np.logical_or.reduce(
            [every.significant(rate, hidden & (every.sizes(rate) > 0)) for rate in metric.rates]
        )
        wanted = unseen(flagged, own.flagged([metric])) | masked | differs
        # A part earns the finding of its whole, unless that is flagged itself.
        lead = METRICS[metric.part_of or metric.name]
        tells = flagged & ~every.flagged([lead]) if metric.part_of else flagged | masked
        for index in np.flatnonzero(wanted | ((every.against == 0) & hidden)).tolist():
            gap = every.gap(metric, *(names := every.pair_names(index)))
            keys = ((table_of(gap), m.name, frozenset(names)) for m in (metric, lead))
            yield KeptVerdict(
                *names,
                metric.name,
                "flagged" if flagged[index] else gap.verdict,
                bool(gap.beyond_tolerance),
                next(filter(None, map(earned.get, keys)), None) if tells[index] else None,
                bool(differs[index]),
                bool(masked[index]),
            )


def _kept_harms(
    attribute: AttributeCounts, harms: Sequence[Harm], least: int
) -> Iterator[KeptHarm]:
    for harm in harms:
        if table_of(harm) == attribute.key and {harm.group, harm.reference} & {*attribute.cover}:
            step = 10 ** max(len(str(harm.people)) - 1, len(str(least)))
            people = max(step, round(harm.people / step) * step)
            yield KeptHarm(harm.group, harm.reference, harm.rate, people)
