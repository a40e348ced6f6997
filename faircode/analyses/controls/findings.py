"""What a reader must be told of the controls: a gap changes sign, or an average hides one."""

from collections.abc import Iterator, Sequence

from faircode.analyses.base import Found
from faircode.analyses.stored import ControlledGap
from faircode.comparing.gaps import Gap
from faircode.findings import Finding
from faircode.tasks import metric_named


def control_findings(found: Found) -> Iterator[Finding]:
    """At most one of each kind for an attribute."""
    controlled = found.explanation.against_references(found.counts)
    for attribute in found.counts.single:
        averages = {
            (gap.group, gap.metric): gap
            for gap in controlled
            if gap.attribute == attribute.name and metric_named(gap.metric).is_primary
        }
        reversing = [gap for gap in averages.values() if _reverses(gap)]
        if reversing:
            largest = max(reversing, key=lambda gap: abs(gap.raw or 0) * (gap.n_group or 0))
            yield _finding("sign_reverses", largest, reversing)

        strata = [gap for gap in found.explanation.strata if gap.attribute == attribute.name]
        hidden = [gap for gap in strata if gap.is_hidden]
        # An average that is withheld hides nothing from the reader.
        hidden = [gap for gap in hidden if averages[gap.group, gap.metric].value is not None]
        if hidden:
            clearest = min(hidden, key=lambda gap: (gap.value is None, gap.p_value or 0))
            average = averages[clearest.group, clearest.metric].value
            yield _finding("strata_differ", clearest, hidden, average=average)


def _reverses(gap: ControlledGap) -> bool:
    """Whether the raw gap is clearly on one side of 0, and the controlled one on the other."""
    is_clear = (gap.raw_ci_low or 0) > 0 or (gap.raw_ci_high or 0) < 0
    return is_clear and (gap.raw or 0) * (gap.value or 0) < 0


def _finding(code: str, lead: Gap, alike: Sequence[Gap], **evidence: object) -> Finding:
    """About the `lead`, naming the other groups that show the same."""
    others = [(gap.group, gap.reference) for gap in alike if gap.group != lead.group]
    return Finding(
        code=code,
        attribute=lead.attribute,
        group=lead.group,
        reference=lead.reference,
        related=tuple(dict.fromkeys(others)),
        evidence=vars(lead) | evidence,
    )
