"""Gaps that clearly moved one way as a difference, and the other way as a ratio.

Rates of 40% and 20% that fall to 9% and 3% are closer in points, but further apart as a ratio.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import log

from faircode.comparing.changes import Change
from faircode.comparing.finding_changes import memberships
from faircode.comparing.results import Results
from faircode.counts import Counts, Membership, table_of
from faircode.tasks import metric_named


@dataclass(frozen=True, kw_only=True)
class RatioNote:
    attribute: str
    group: str
    reference: str
    rate: str  # the measure's title
    old_points: float
    new_points: float
    old_ratio: float
    new_ratio: float


def ratio_notes(
    changes: Iterable[Change],
    old_counts: Counts,
    old_results: Results,
    new_counts: Counts,
    new_results: Results,
) -> Iterator[RatioNote]:
    old_values = _values(old_counts, old_results)
    new_values = _values(new_counts, new_results)
    members = memberships(new_counts)
    for change in changes:
        metric = metric_named(change.metric)
        if change.verdict not in ("better", "worse") or metric.is_ratio or metric.is_compound:
            continue
        measure = metric.measure
        ours = members[table_of(change), change.group], measure.name
        theirs = members[table_of(change), change.reference], measure.name
        old_ratio = measure.times_as_large(old_values[ours], old_values[theirs])
        new_ratio = measure.times_as_large(new_values[ours], new_values[theirs])
        if old_ratio is None or new_ratio is None:
            continue
        ratio_widened = abs(log(new_ratio)) > abs(log(old_ratio))
        difference_narrowed = change.verdict == "better"
        if ratio_widened == difference_narrowed:
            yield RatioNote(
                attribute=change.attribute,
                group=change.group,
                reference=change.reference,
                rate=measure.title,
                old_points=abs(old_values[ours] - old_values[theirs]) * 100,
                new_points=abs(new_values[ours] - new_values[theirs]) * 100,
                old_ratio=old_ratio,
                new_ratio=new_ratio,
            )


def _values(counts: Counts, results: Results) -> dict[tuple[Membership | None, str], float]:
    """By group and the measure's name. An undefined value counts as 0, which has no ratio."""
    members = memberships(counts)
    return {
        (members.get((table_of(row), row.group)), row.rate): row.value or 0 for row in results.rates
    }
