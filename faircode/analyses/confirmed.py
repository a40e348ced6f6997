"""The confirmed gaps, for the analyses that look into them."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import TypeVar

from faircode.comparing.group_pairs import GroupPairs, pair_groups
from faircode.counts import Counts, table_of
from faircode.findings import Finding
from faircode.measures.base import Measure
from faircode.spec import Rules
from faircode.tasks import task_of

AnyMeasure = TypeVar("AnyMeasure", bound=Measure)


def confirmed_gaps(
    counts: Counts, rules: Rules, findings: Sequence[Finding], rates: Sequence[AnyMeasure]
) -> Iterator[tuple[GroupPairs, AnyMeasure, int]]:
    """Each flagged gap on these rates that a finding tells of, the largest harms first."""
    estimated = {attribute.name for attribute in counts.single if attribute.information}
    confirmed = [f for f in findings if f.confirmed and f.attribute not in estimated]
    attributes = pair_groups(counts, rules, task_of(rules).metrics) if confirmed else []
    named = {pairs.attribute.key: pairs for pairs in attributes}
    told = [(table_of(f), f.group, f.reference) for f in confirmed]
    told += [(table_of(f), *pair) for f in confirmed for pair in f.related]
    flags = cache(lambda name, rate: named[name].flagged_on(rate))
    places = ((a, named[a].index(str(one), str(other))) for a, one, other in told)
    for (name, index), rate in product(dict.fromkeys(places), rates):
        if index is not None and flags(name, rate)[index]:
            yield named[name], rate, index
