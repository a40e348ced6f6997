"""Counts that can be published: without the labels and decisions of small groups."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from faircode.comparing.disparities import disparities, masked_pairs
from faircode.comparing.group_pairs import GroupPairs, Mask, pair_groups
from faircode.comparing.harms import Harm
from faircode.count_table import Cell, CountTable, Roles, changed
from faircode.counting.margins import margins, with_reference
from faircode.counting.row_counter import RowCounter
from faircode.counts import UNKNOWN, AttributeCounts, Counts, KeptHarm, KeptVerdict, table_of
from faircode.group_counts import Confusion
from faircode.privacy.suppression import Exposed, hidden_cells
from faircode.spec import AuditSpec
from faircode.tasks import task_of


def cell_of(counter: RowCounter, attribute: AttributeCounts, name: str) -> Cell:
    by = counter.spec.roles_of(attribute.parts)
    return counter.table(by).cell(by, attribute.members.get(name, [name] * len(by)))


@dataclass(frozen=True)
class _Hidden:
    """Cells with too few people, those with too few labelled ones, and the cover of either."""

    small: set[Cell]
    few_labels: set[Cell]
    cover: set[Cell]
    blanked: Sequence[Cell]  # those whose labels count as blank


def protect(counter: RowCounter, whole: Counts, spec: AuditSpec) -> tuple[RowCounter, Counts]:
    """The counter less what had to be left out, and its margins less the hidden cells."""
    cell = partial(cell_of, counter)
    recorded = [attribute for attribute in whole.attributes if not attribute.information]
    references = {cell(a, a.reference) for a in recorded if a.reference}
    kept, hidden = _hide(counter, [spec.roles_of(a.parts) for a in recorded], references)
    if kept is counter and not (hidden.small or hidden.few_labels or hidden.cover):
        return counter, whole

    unreferenced = tuple(replace(attribute, reference=None) for attribute in spec.attributes)
    rest = whole if kept is counter else margins(kept, replace(spec, attributes=unreferenced))
    tables = zip(_like(rest, whole).tables, rest.tables, strict=True)
    counts = rest.with_tables(_published(full, left, hidden, cell) for full, left in tables)
    rules = task_of(spec).completed(spec, counts)

    def without_few_labels(full: AttributeCounts, shown: AttributeCounts) -> AttributeCounts:
        few = [name for name in shown.cover if cell(full, name) in hidden.few_labels]
        return replace(
            full, groups={**full.groups, **{n: full.groups[n].without_labels() for n in few}}
        )

    def judged_by(unhidden: Counts) -> Counts:
        """No verdict may rest on a few people's labels, though it shows none of their counts."""
        tables = map(without_few_labels, unhidden.tables, counts.tables)
        return _with_verdicts(counts, unhidden.with_tables(tables), rules)

    if rest.overall.rows == whole.overall.rows:
        return kept, judged_by(rest)
    if hidden.blanked:
        whole = margins(counter.without_labels(hidden.blanked), spec)
    return kept, _with_lost_flags(judged_by(rest), judged_by(_like(rest, whole)))


def _like(rest: Counts, whole: Counts) -> Counts:
    """The whole counts, with the same classes as the rest: withheld rows may have had others."""
    before = {attribute.key: attribute for attribute in whole.tables}
    return replace(whole, by_class=tuple(before.get(left.key, left) for left in rest.by_class))


def _with_lost_flags(kept: Counts, whole: Counts) -> Counts:
    """Leaving rows out must not cost a larger group its flag. Nothing else depends on them."""
    tables = []
    for own, every in zip(kept.tables, whole.tables, strict=True):
        verdicts = {(v.group, v.reference, v.metric): v for v in own.kept_verdicts}
        for found in every.kept_verdicts:
            known = verdicts.get(key := (found.group, found.reference, found.metric))
            if _is_alarming(found) and not (known and _is_alarming(known)):
                verdicts[key] = found
        tables.append(replace(own, kept_verdicts=tuple(verdicts.values())))
    return kept.with_tables(tables)


def _is_alarming(kept: KeptVerdict) -> bool:
    return kept.verdict == "flagged" or kept.is_masked


def _hide(
    counter: RowCounter, needs: Sequence[Roles], first: set[Cell]
) -> tuple[RowCounter, _Hidden]:
    """What hiding cannot protect is left out: a small cell's rows, or a few people's labels."""
    least = counter.spec.min_group_size
    blanked: list[Cell] = []
    while True:
        counter.hold(needs)
        try:
            small, cover = hidden_cells(counter.table, needs, least, first)
        except Exposed as exposed:
            counter = counter.without(exposed.cells)
            continue
        if not counter.table().is_partly_labelled:
            return counter, _Hidden(small, set(), cover, blanked)
        labelled = changed(counter.table, CountTable.labelled)
        try:
            few_labels, their_cover = hidden_cells(labelled, needs, least, first)
        except Exposed as exposed:
            counter = counter.without_labels(exposed.cells)
            blanked += exposed.cells
            continue
        return counter, _Hidden(small, few_labels - small, (cover | their_cover) - small, blanked)


def _published(
    full: AttributeCounts,
    left: AttributeCounts,
    hidden: _Hidden,
    cell: Callable[[AttributeCounts, str], Cell],
) -> AttributeCounts:
    """`full` counts all rows, and `left` those that were kept."""
    if full.information:
        reference = full.reference if full.reference in left.groups else left.reference
        return replace(left, reference=reference)
    named = [name for name, counts in full.groups.items() if counts.rows]
    if full.intersection_of and UNKNOWN in named:
        named.remove(UNKNOWN)
    gone = {name for name in named if not left.groups.get(name, Confusion()).rows}
    too_small = tuple(name for name in named if name in gone or cell(full, name) in hidden.small)
    covering = hidden.cover | hidden.few_labels
    cover = tuple(name for name in named if name not in gone and cell(full, name) in covering)
    dropped = {*too_small, *cover}
    if full.intersection_of and dropped:
        dropped.add(UNKNOWN)  # those rows are its remainder, which would help a subtraction
    groups = {name: counts for name, counts in left.groups.items() if name not in dropped}
    few_labels = tuple(
        name
        for name in named
        if name in groups and full.groups[name].labelled and not groups[name].labelled
    )
    shown = with_reference(full.name, groups)
    reference = full.reference if full.reference in shown.compared else shown.reference
    if reference is None and cover:
        reference = full.reference if full.reference in cover else cover[0]
    return replace(
        full,
        reference=reference,
        groups=groups,
        pictures=left.pictures,
        too_small=too_small,
        cover=cover,
        few_labels=few_labels,
    )


def _with_verdicts(counts: Counts, whole: Counts, spec: AuditSpec) -> Counts:
    """Add the verdicts that only the `whole` counts show, such as those of the hidden cells."""
    metrics = task_of(spec).metrics
    shown, full = pair_groups(counts, spec, metrics), []
    for own, every in zip(shown, pair_groups(whole, spec, metrics), strict=True):
        least = min(filter(None, (own.judge.correction, every.judge.correction)), default=0)
        large = {n: c for n, c in every.groups.items() if c.heads >= spec.min_group_size}
        attribute = replace(every.attribute, reference=own.attribute.reference, groups=large)
        full.append(
            GroupPairs(
                attribute, replace(own.judge, correction=least), own.metrics, whole=every.whole
            )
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


def _kept_verdicts(
    own: GroupPairs, every: GroupPairs, earned: Mapping[Any, str]
) -> Iterator[KeptVerdict]:
    places, is_cover = own.places(every.names), np.isin(every.names, own.attribute.cover)
    hidden = is_cover[every.group] | is_cover[every.against]

    def unseen(found: Mask, published: Mask) -> Mask:
        return found & ~own.square(published)[places[every.group], places[every.against]]

    warned = unseen(masked_pairs(every)[0], masked_pairs(own)[0])
    for metric in every.metrics:
        flagged = every.flagged([metric])
        masked = warned & (metric is task_of(every.rules).hidden_errors)
        differs = np.logical_or.reduce(
            [every.significant(rate, hidden & (every.sizes(rate) > 0)) for rate in metric.measures]
        )
        wanted = unseen(flagged, own.flagged([metric])) | masked | differs
        # A part earns the finding of its whole, unless that is flagged itself.
        lead = metric.whole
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
