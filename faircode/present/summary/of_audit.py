"""The summary of an audit's decision, as far as its counts and its gate give it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from faircode.comparing.harms import Harm
from faircode.counts import GroupKey
from faircode.present.gap_wording import ceiling_text
from faircode.present.sentences import warning_line
from faircode.present.summary import worse_off
from faircode.present.summary.parts import Line, Section, Summary, with_content
from faircode.present.summary.reasons import Reasons
from faircode.present.summary.still_open import still_open
from faircode.present.view import AuditView
from faircode.tasks import metric_named

_GATE = "The gate, which holds this audit against the fairness policy,"
_ANSWERS = {
    "pass": f"It may ship. {_GATE} has ruled out a gap beyond its tolerance for every group.",
    "pass_with_limits": (
        f"It may ship, if you accept those limits. {_GATE} has ruled out a gap beyond its "
        "tolerance for every other group."
    ),
    "undecided": f"It must not ship yet. {_GATE} cannot rule out a harm.",
    "fail": f"It must not ship. {_GATE} stops it.",
}
_AFTER_A_PASS = {
    "pass": "Read what is still open, and sign. Once the model is in service, monitor it.",
    "pass_with_limits": (
        "Decide whether you accept the limits of this pass, and note that when you sign. Once the "
        "model is in service, monitor it."
    ),
}
_MOST_HARMS_OF_A_GROUP = 3


def audit_summary(view: AuditView) -> Summary:
    gate = view.gate
    # A harm that is flagged only against a third group is hard to read, and seldom the largest.
    harms = [harm for harm in view.results.harms if not harm.flagged_against]
    if all(map(view.reported_only.harm, harms)):
        harms = list(view.results.harms)
    reasons = Reasons(view, harms)
    sections = [
        _who_is_worse_off(view, harms),
        _with_waivers(view, reasons.section()),
        Section("next", "What to do next", list(_next_steps(view)), counted_as="step"),
        still_open(view, reasons),
    ]
    return Summary(
        state=gate.decision,
        headline=gate.summary,
        answer=_ANSWERS[gate.decision],
        warning=warning_line(view.findings, view.naming),
        sections=with_content(sections),
    )


def _who_is_worse_off(view: AuditView, harms: Sequence[Harm]) -> Section:
    lines = _by_group(view, harms)
    listed = {(harm.attribute, harm.group) for harm in harms}
    others = [harm for harm in view.results.harms if (harm.attribute, harm.group) not in listed]
    intro = _on_the_harms(view) if not harms or view.reported_only.is_matched else ""
    further = _by_group(view, others)
    return Section(
        "worse_off", worse_off.HEADING, lines, further=further, counted_as="group", intro=intro
    )


def _by_group(view: AuditView, harms: Sequence[Harm]) -> list[Line]:
    """The groups whose harms count against the model come first, each from the largest."""
    by_group: dict[GroupKey, list[Harm]] = defaultdict(list)
    for harm in sorted(harms, key=view.reported_only.harm):
        by_group[harm.attribute, harm.group].append(harm)
    lines: list[Line] = []
    for own in by_group.values():
        in_words = [_in_words(view, harm) for harm in own[:_MOST_HARMS_OF_A_GROUP]]
        lines.append(worse_off.worse_off(own[0], in_words, view.rules, view.naming))
    return lines


def _in_words(view: AuditView, harm: Harm) -> worse_off.HarmInWords:
    return worse_off.harm_in_words(
        harm,
        view.rules,
        view.naming,
        bands=view.reported_only.bands_for(harm),
        certainty=_certainty(view, harm),
        counts=not view.reported_only.harm(harm),
    )


def _certainty(view: AuditView, harm: Harm) -> str:
    if view.reported_only.harm(harm):
        return "Real, but reported only: the policy does not count it"
    if view.reported_only.is_matched:  # The raw gap's own verdict is not the one that counts.
        return "The group is flagged where like is compared with like"
    if harm.flagged_against:
        other = view.naming.group(harm.attribute, harm.flagged_against)
        reference = view.naming.group(harm.attribute, harm.reference)
        return f"Its gap to {other} is flagged, and this one to {reference} is not"
    if harm.beyond_tolerance and not view.reported_only.is_more_lenient:
        return "Flagged; the gap is surely beyond its tolerance"
    return "Flagged, though the true gap may be within its tolerance"


def _on_the_harms(view: AuditView) -> str:
    gate = view.gate
    if view.results.harms and view.reported_only.is_within_lists:
        return "These are the gaps over all lists together. The policy judges those within a list."
    if view.results.harms:
        return "These are the raw gaps. The policy judges those at equal controls."
    if gate.decision == "pass":
        return "No group is worse off by more than the policy tolerates."
    if gate.decision == "pass_with_limits":
        return "No group is shown to be worse off."
    if gate.decision == "undecided":
        return "No group is shown to be worse off, but that is not ruled out."
    return "No harm to a group can be counted in people. The reasons below say what is wrong."


def _with_waivers(view: AuditView, section: Section) -> Section:
    """They are the limits of a pass, and beside any other decision they follow its reasons."""
    lines = []
    for waiver, reason in view.waivers:
        what = "its lack of data"
        if waiver.metric:
            metric = metric_named(waiver.metric)
            what = f"its lack of data on the {metric.gap_title.lower()}"
            if waiver.ceiling:
                ceiling = ceiling_text(metric, waiver.ceiling, view.rules)
                what = f"its {metric.gap_title.lower()}, up to {ceiling}"
        if waiver.of_class:
            what += f", for “{view.naming.text(waiver.of_class)}”"
        if waiver.until:
            what += f", until {waiver.until}"
        whose = view.naming.whose(waiver.attribute, waiver.group)
        lines.append(Line(f"{what}. The reason given is: {reason}", f"Waived for {whose}:"))
    return replace(section, lines=[*section.lines, *lines])


def _next_steps(view: AuditView) -> Iterator[Line]:
    gate = view.gate
    if gate.passed:
        yield Line(_AFTER_A_PASS[gate.decision])
    yield from (Line(step.message) for step in gate.next_steps)
    conflicts = [note for note in gate.notes if note.code == "conflicting_aims"]
    yield from (Line(note.message) for note in conflicts[:1])
