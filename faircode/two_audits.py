"""What changed between two audits, as far as that may be published with the new one."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from faircode.comparing.changes import Change, accuracy_change, gap_changes
from faircode.comparing.comparable import check_comparable
from faircode.comparing.finding_changes import only_in, vanished_groups
from faircode.comparing.ratio_notes import RatioNote, ratio_notes
from faircode.comparing.results import Results
from faircode.comparing.same_rows import Correlations
from faircode.counts import Counts, GroupKey
from faircode.errors import InputError
from faircode.findings import Finding
from faircode.privacy.baselines import Published, as_printed, can_stand_beside
from faircode.tasks import metric_named


@dataclass(frozen=True)
class PublishedAudit(Published):
    """Published counts, with what was concluded from them."""

    results: Results
    findings: tuple[Finding, ...]


@dataclass(frozen=True, kw_only=True)
class AuditChanges:
    """`appeared` and `went` are findings, and `vanished` are groups.

    Where the old counts could give a few people away, they are left out, with all that would
    show them: `accuracy`, `ratio_notes` and the evidence in `went`. The changes are then rounded.
    """

    baseline_counts: Counts | None
    changes: tuple[Change, ...]
    accuracy: Change | None
    ratio_notes: list[RatioNote]
    appeared: list[Finding]
    went: list[Finding]
    vanished: list[GroupKey]


def compare_audits(
    old: PublishedAudit, new: PublishedAudit, metrics: Iterable[str], paired: Correlations | None
) -> AuditChanges:
    """On the metrics of these names. `paired` is for audits that had the same rows."""
    check_comparable(old.spec, new.spec)
    changes = gap_changes(old.counts, new.counts, new.spec, paired, map(metric_named, metrics))
    if changes and all(change.verdict == "undefined" for change in changes):
        raise InputError(
            "The two audits share no pair of groups. Give the groups the same names in both."
        )
    found = AuditChanges(
        baseline_counts=old.counts,
        changes=changes,
        accuracy=accuracy_change(old.counts, new.counts, new.spec, paired),
        ratio_notes=list(ratio_notes(changes, old.counts, old.results, new.counts, new.results)),
        appeared=list(only_in(new.findings, new.counts, old.findings, old.counts)),
        went=list(only_in(old.findings, old.counts, new.findings, new.counts)),
        vanished=list(vanished_groups(old.counts, new.counts)),
    )
    return found if can_stand_beside(old, new) else _without_the_old_counts(found)


def _without_the_old_counts(found: AuditChanges) -> AuditChanges:
    return replace(
        found,
        baseline_counts=None,
        changes=tuple(as_printed(change) for change in found.changes),
        accuracy=None,
        ratio_notes=[],
        went=[finding.without_evidence() for finding in found.went],
    )
