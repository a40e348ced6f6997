"""Keeps the verdicts of hidden cells, so that protecting a few people never hides a harm.

A cell that is hidden as cover may be large and badly treated. Its counts are not published, but
its verdicts and a rough number of people harmed are.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from faircode.comparing.disparities import disparities, masked_pairs
from faircode.comparing.group_pairs import GroupPairs
from faircode.comparing.harms import Harm
from faircode.comparing.pair_arrays import Mask
from faircode.comparing.pairing import pair_groups
from faircode.counts import AttributeCounts, Counts, KeptHarm, KeptVerdict, TableKey, table_of
from faircode.findings import Finding
from faircode.measures.metrics import Metric
from faircode.spec import AuditSpec
from faircode.tasks import task_of

# The code of the finding that a pair of groups has earned, by table, metric and pair.
_Earned = Mapping[tuple[TableKey, str | None, frozenset[str | None]], str]


def with_kept_verdicts(published: Counts, unhidden: Counts, spec: AuditSpec) -> Counts:
    """The published counts, with the verdicts that only the `unhidden` ones show."""
    metrics = task_of(spec).metrics
    shown = pair_groups(published, spec, metrics)
    full = [
        _comparable(own, every, spec.min_group_size)
        for own, every in zip(shown, pair_groups(unhidden, spec, metrics), strict=True)
    ]
    findings, harms = disparities(full)
    earned = _earned(findings)
    return published.with_tables(
        replace(
            own.attribute,
            kept_verdicts=tuple(_kept_verdicts(own, every, earned)),
            kept_harms=tuple(_kept_harms(own.attribute, harms, spec.min_group_size)),
        )
        for own, every in zip(shown, full, strict=True)
    )


def with_alarms_of(published: Counts, with_all_rows: Counts) -> Counts:
    """Leaving a few rows out can cost a larger group its flag. That flag is taken over.

    No other verdict is, as it would depend on those few rows.
    """
    tables = []
    for own, every in zip(published.tables, with_all_rows.tables, strict=True):
        verdicts = {(kept.group, kept.reference, kept.metric): kept for kept in own.kept_verdicts}
        for kept in filter(_is_alarming, every.kept_verdicts):
            key = (kept.group, kept.reference, kept.metric)
            if key not in verdicts or not _is_alarming(verdicts[key]):
                verdicts[key] = kept
        tables.append(replace(own, kept_verdicts=tuple(verdicts.values())))
    return published.with_tables(tables)


def _is_alarming(kept: KeptVerdict) -> bool:
    return kept.verdict == "flagged" or kept.is_masked


def _comparable(shown: GroupPairs, every: GroupPairs, least: int) -> GroupPairs:
    """All groups that are not small, against the published reference, by the milder correction."""
    corrections = [pairs.judge.correction for pairs in (shown, every) if pairs.judge.correction]
    judge = replace(shown.judge, correction=min(corrections, default=0))
    large = {name: counts for name, counts in every.groups.items() if counts.heads >= least}
    attribute = replace(every.attribute, reference=shown.attribute.reference, groups=large)
    return GroupPairs(attribute, judge, shown.metrics, whole=every.whole)


def _earned(findings: Sequence[Finding]) -> _Earned:
    earned: dict[tuple[TableKey, str | None, frozenset[str | None]], str] = {}
    for finding in findings:
        if finding.confirmed:
            for pair in ((finding.group, finding.reference), *finding.related):
                earned.setdefault(
                    (table_of(finding), finding.metric, frozenset(pair)), finding.code
                )
    return earned


def _kept_verdicts(shown: GroupPairs, every: GroupPairs, earned: _Earned) -> Iterator[KeptVerdict]:
    """Those of a hidden cell against the reference, and whatever else the shown pairs miss."""
    places = shown.places(every.names)
    is_cover = np.isin(every.names, shown.attribute.cover)
    is_hidden = is_cover[every.group] | is_cover[every.against]
    is_against_reference = every.against == 0

    def missing_from(published: Mask) -> Mask:
        return ~shown.square(published)[places[every.group], places[every.against]]

    lost_warnings = masked_pairs(every)[0] & missing_from(masked_pairs(shown)[0])
    for metric in every.metrics:
        flagged = every.flagged([metric])
        masked = lost_warnings & (metric is task_of(every.rules).hidden_errors)
        differs = np.zeros_like(flagged)
        for measure in metric.measures:
            differs |= every.significant(measure, is_hidden & (every.sizes(measure) > 0))
        lost_flags = flagged & missing_from(shown.flagged([metric]))
        is_kept = lost_flags | masked | differs | (is_hidden & is_against_reference)
        # A part earns the finding of its whole, unless that is flagged itself.
        earns = flagged & ~every.flagged([metric.whole]) if metric.part_of else flagged | masked
        for index in np.flatnonzero(is_kept).tolist():
            group, reference = every.pair_names(index)
            gap = every.gap(metric, group, reference)
            code = _code_of(earned, table_of(gap), metric, frozenset((group, reference)))
            yield KeptVerdict(
                group,
                reference,
                metric.name,
                verdict="flagged" if flagged[index] else gap.verdict,
                beyond_tolerance=bool(gap.beyond_tolerance),
                finding=code if earns[index] else None,
                differs=bool(differs[index]),
                is_masked=bool(masked[index]),
            )


def _code_of(
    earned: _Earned, table: TableKey, metric: Metric, pair: frozenset[str | None]
) -> str | None:
    return earned.get((table, metric.name, pair)) or earned.get((table, metric.whole.name, pair))


def _kept_harms(table: AttributeCounts, harms: Sequence[Harm], least: int) -> Iterator[KeptHarm]:
    """With the number of people rounded to one digit, and to a power of ten above `least`."""
    for harm in harms:
        is_hidden = harm.group in table.cover or harm.reference in table.cover
        if table_of(harm) == table.key and is_hidden:
            step = 10 ** max(len(str(harm.people)) - 1, len(str(least)))
            people = max(step, round(harm.people / step) * step)
            yield KeptHarm(harm.group, harm.reference, harm.rate, people)
