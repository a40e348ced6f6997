"""The findings and the groups that one of two audits has, and the other lacks."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from faircode.counts import Counts, GroupKey, Membership, TableKey, table_of
from faircode.findings import Finding
from faircode.tasks import metric_named
from faircode.values import value_key

# A group's name and its reference's. A finding about no groups has two Nones.
_Names = tuple[str | None, str | None]
# What a finding says, and of which two groups. It is equal in two audits where they say the same.
_Claim = tuple[Hashable, frozenset[Membership | None]]
Memberships = dict[tuple[TableKey, str | None], Membership]


def memberships(counts: Counts) -> Memberships:
    """By table and name, what each group stands for. That holds from one audit to another."""
    return {
        (table.key, name): table.membership(name)
        for table in counts.tables
        for name in (*table.groups, *table.withheld)
    }


def only_in(
    findings: Sequence[Finding],
    counts: Counts,
    other_findings: Sequence[Finding],
    other_counts: Counts,
) -> Iterator[Finding]:
    """One audit's findings, cut down to the pairs of groups that the other lacks them for."""
    other_members = memberships(other_counts)
    known: set[_Claim] = set()
    for finding in other_findings:
        known.update(*_claims(finding, other_members).values())

    members = memberships(counts)
    for finding in findings:
        claims = _claims(finding, members)
        pairs = [pair for pair in claims if known.isdisjoint(claims[pair])]
        if pairs:
            yield _about(finding, pairs)


def _claims(finding: Finding, members: Memberships) -> dict[_Names, set[_Claim]]:
    """For each pair of groups that the finding names."""
    kinds: list[Hashable]
    if finding.confirmed:
        # A gap that stays confirmed is still there, whichever finding now tells of it.
        kinds = [measure.test for measure in metric_named(str(finding.metric)).measures]
    else:
        kinds = [(finding.code, finding.metric)]

    claims: dict[_Names, set[_Claim]] = {}
    for pair in ((finding.group, finding.reference), *finding.related):
        groups = frozenset(members.get((table_of(finding), name)) for name in pair)
        claims[pair] = {(kind, groups) for kind in kinds}
    return claims


def _about(finding: Finding, pairs: Sequence[_Names]) -> Finding:
    (group, reference), *others = pairs
    if (group, reference) != (finding.group, finding.reference):
        finding = finding.without_evidence()  # which was about its leading pair
    related = tuple((str(name), str(other)) for name, other in others)
    return replace(finding, group=group, reference=reference, related=related)


def vanished_groups(old: Counts, new: Counts) -> Iterator[GroupKey]:
    """Groups that had rows in the old audit and have none now, which is no improvement."""
    new_attributes = {value_key(attribute.name): attribute for attribute in new.single}
    for attribute in old.attributes:
        current = new_attributes.get(value_key(attribute.name))
        if current is None:
            continue
        present = {value_key(name) for name in (*current.compared, *current.too_small)}
        for name in attribute.compared:
            if value_key(name) not in present:
                yield current.name, name
