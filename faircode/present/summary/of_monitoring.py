"""The summary of a monitoring run: whether an alarm stands, for whom, and since when."""

from collections.abc import Iterator, Sequence

from faircode.comparing.harms import Harm
from faircode.decision.policy import Policy
from faircode.findings import Finding
from faircode.monitoring.release import ReleaseGap
from faircode.monitoring.status import Status
from faircode.present.gap_wording import gap_figure, gap_suffix
from faircode.present.naming import Naming
from faircode.present.sentences import title
from faircode.present.summary import worse_off
from faircode.present.summary.parts import Line, Section, Summary, with_content
from faircode.present.trend_sentences import alarm_history, alarm_remarks, alarm_title, finding_text
from faircode.present.wording import Wording
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of

_IN_ALARM = (
    "The model should not stay in service unless the cause is mended, or accepted on record. An "
    "alarm is evidence that has built up over the periods, and is very unlikely to be chance."
)
_QUIET = (
    "Nothing here says that the model must leave service. Monitoring watches for harm, and only "
    "an audit can pass a model."
)
_AFTER_A_NEW_GAP = "Find what changed when the gap began, in the model, its inputs or the people."
_AFTER_A_GAP = (
    "Audit the latest periods to see what is behind the gap, and correct or replace the model."
)


def monitoring_summary(
    findings: Sequence[Finding],
    statuses: Sequence[Status],
    rules: Rules,
    policy: Policy,
    release: Sequence[ReleaseGap] = (),
    *,
    as_stored: bool = False,
) -> Summary:
    """With `as_stored`, the findings are an earlier release's, and keep their words."""
    naming = Naming(rules)
    gaps = [own for own in findings if own.code == "alarm" and not as_stored]
    others = [own for own in findings if own.code != "alarm" or as_stored]

    def lines(of: Sequence[Finding]) -> list[Line]:
        found = []
        for finding in of:
            where = f" ({naming.attribute(finding.attribute)})" if finding.attribute else ""
            text = finding.message if as_stored else finding_text(finding, rules, naming)
            found.append(Line(text, f"{title(finding)}{where}."))
        return found

    faults = lines([own for own in others if own.confirmed])
    harmed = [line for own in gaps if (line := _worse_off(own, rules, policy, naming))]
    changes = [_history(own, rules, release, naming) for own in gaps]
    intro = (
        "" if gaps or as_stored else "No group is shown to be worse off by more than the tolerance."
    )
    steps = []
    if any((own.evidence or {})["origin"] != "always" for own in gaps):
        steps.append(_AFTER_A_NEW_GAP)
    if gaps:
        steps.append(_AFTER_A_GAP)
    if faults:
        steps.append("Deal with each reason for the alarm, and monitor again.")
    remarks = [*_not_cleared(statuses), *lines([own for own in others if not own.confirmed])]
    sections = [
        Section("worse_off", worse_off.HEADING, harmed, counted_as="gap", intro=intro),
        Section("reasons", "Why the alarm stands", faults, counted_as="reason"),
        Section("changes", "What changed", changes, counted_as="gap"),
        Section("next", "What to do next", [Line(step) for step in steps or ["Keep monitoring."]]),
        Section("open", "What is still open", remarks),
    ]
    in_alarm = any(finding.confirmed for finding in findings)
    return Summary(
        state="alarm" if in_alarm else "no_alarm",
        headline=f"{alarm_title(findings)}.",
        answer=_IN_ALARM if in_alarm else _QUIET,
        sections=with_content(sections),
    )


def _worse_off(alarm: Finding, rules: Rules, policy: Policy, naming: Naming) -> Line | None:
    """By all rows since the gap began. There is none where those rows give no rates."""
    harm = _as_harm(alarm, rules)
    if harm is None:
        return None
    metric, facts = metric_named(str(alarm.metric)), alarm.evidence or {}
    in_words = worse_off.harm_in_words(
        harm,
        rules,
        naming,
        bands={metric: policy.band(metric, rules)},
        certainty=f"In alarm, with all rows since {facts['since']} counted",
        counts=True,
    )
    return worse_off.worse_off(harm, [in_words], rules, naming)


def _as_harm(alarm: Finding, rules: Rules) -> Harm | None:
    task, measure = task_of(rules), metric_named(str(alarm.metric)).measure
    sides = alarm.sides(measure)
    if sides is None:
        return None
    named = list(zip((str(alarm.group), str(alarm.reference)), sides, strict=True))
    named.sort(key=lambda side: side[1].value, reverse=task.worse_side(measure, rules) != "lower")
    (group, worse), (other, better) = named
    # A gap in true positive rates is told as the harm that it is: a false negative.
    for burden in task.burdens(rules):
        if burden.measure.test == measure.test:
            if burden.counts_the_rest or burden.measure is not measure:
                worse, better = worse.complement(), better.complement()
            measure = burden.measure
            break
    return Harm(
        attribute=str(alarm.attribute),
        group=group,
        reference=other,
        rate=measure.name,
        people=abs(measure.people_affected(worse, better)),
        sides=(worse, better),
    )


def _history(alarm: Finding, rules: Rules, release: Sequence[ReleaseGap], naming: Naming) -> Line:
    about = Wording(alarm, rules, naming)
    sentences = list(alarm_history(about))
    metric = metric_named(str(alarm.metric))
    for gap in release:
        if (gap.attribute, gap.group, gap.metric) == (alarm.attribute, alarm.group, alarm.metric):
            size = gap_figure(metric, abs(gap.value), rules) + gap_suffix(metric, rules)
            sentences.append(f"In the release audit it was {size}.")
    sentences += alarm_remarks(about)
    return Line(" ".join(sentences))


def _not_cleared(statuses: Sequence[Status]) -> Iterator[Line]:
    uncleared = sum(status.is_uncleared for status in statuses)
    if uncleared:
        yield Line(
            f"The data cannot yet clear {uncleared:,} of the {len(statuses):,} gaps that are "
            "watched. That is no evidence of fairness."
        )
