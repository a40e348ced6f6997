"""The confirmed gaps, for the analyses that look into them."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import TypeVar

from faircode.comparing.group_pairs import GroupPairs
from faircode.comparing.pairing import pair_groups
from faircode.counts import Counts, table_of
from faircode.findings import Finding
from faircode.measures.base import Measure
from faircode.spec import Rules
from faircode.tasks import task_of

AnyMeasure = TypeVar("AnyMeasure", bound=Measure)


def confirmed_gaps(
    counts: Counts, rules: Rules, findings: Sequence[Finding], measures: Sequence[AnyMeasure]
) -> Iterator[tuple[GroupPairs, AnyMeasure, int]]:
    """Each flagged gap on these measures that a finding tells of, the largest harms first.

    A gap is given as its table's pairs of groups, its measure, and the index of its pair.
    """
    estimated = {attribute.name for attribute in counts.single if attribute.information}
    confirmed = [own for own in findings if own.confirmed and own.attribute not in estimated]
    if not confirmed:
        return
    tables = pair_groups(counts, rules, task_of(rules).metrics)
    pairs_of = {pairs.attribute.key: pairs for pairs in tables}
    flagged_on = cache(lambda table, measure: pairs_of[table].flagged_on(measure))

    # Each finding's leading pair comes before any of the related ones.
    named = [(table_of(own), own.group, own.reference) for own in confirmed]
    named += [(table_of(own), *pair) for own in confirmed for pair in own.related]
    places = [(table, pairs_of[table].index(str(one), str(other))) for table, one, other in named]
    for (table, index), measure in product(dict.fromkeys(places), measures):
        if index is not None and flagged_on(table, measure)[index]:
            yield pairs_of[table], measure, index
