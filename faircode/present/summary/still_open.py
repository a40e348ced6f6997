"""What an audit could not decide, or leaves aside, in a few lines."""

from collections import defaultdict
from collections.abc import Iterator

from faircode.counts import UNKNOWN
from faircode.findings import DISPARITIES, EXPLANATIONS
from faircode.present.formats import few
from faircode.present.sentences import TITLES, chance_line
from faircode.present.summary.parts import Line, Section
from faircode.present.summary.reasons import Reasons
from faircode.present.view import AuditView
from faircode.present.wording import series

_MOST_NAMES = 6
# The gate's notes that other lines give.
_GIVEN_OTHERWISE = ("unknown_group", "no_labels", "conflicting_aims")
# Those that only a full account needs, by the decision. Beside a pass, each is one of its limits.
_DETAILS = {
    "undecided": ("left_open", "cells_withheld"),
    "fail": ("left_open", "cells_withheld", "flagged_not_gated"),
}
# Findings that another line gives already.
_TOLD_ELSEWHERE = ("several_boxes", "withheld_groups", "estimated_groups", "small_denominator")


def still_open(view: AuditView, reasons: Reasons) -> Section:
    details = _DETAILS.get(view.gate.decision, ())
    lines, further = reasons.beside_a_failure()
    miscounted = [own for own in view.findings if own.code == "several_boxes"]
    lines = [*(Line(view.finding_text(own)) for own in miscounted), *lines]
    for note in view.gate.notes:
        if note.code in details:
            further.append(Line(note.message))
        elif note.code not in _GIVEN_OTHERWISE:
            lines.append(Line(note.message))
    lines += map(Line, _of_the_audit(view, reasons))
    return Section("open", "What is still open", lines, further=further)


def _of_the_audit(view: AuditView, reasons: Reasons) -> Iterator[str]:
    if view.counts.overall.rows and not view.labelled:
        yield f"The data has no labels, so {view.words.needing_labels} could not be checked."
    yield from _unsettled_gaps(view, reasons)
    yield from _missing_groups(view)
    yield from _caveats(view)
    if line := chance_line(view.findings, view.naming):
        yield line
    if view.labelled:
        yield "The audit takes the label as given. It cannot tell whether the label is biased."


def _unsettled_gaps(view: AuditView, reasons: Reasons) -> Iterator[str]:
    """A group that is shown to be worse off is not named again as one that might be."""
    single = {attribute.name for attribute in view.counts.single}
    unsettled = [
        gap
        for gap in view.results.gaps
        if gap.verdict in ("inconclusive", "undefined") and view.applies(gap.metric)
    ]
    groups = dict.fromkeys((gap.attribute, gap.group) for gap in unsettled)
    if view.gate.passed:
        groups |= dict.fromkeys((own.attribute, own.group) for own in view.gate.not_judged)
    whom = [
        view.naming.whose(*group)
        for group in groups
        if group[0] in single and group not in reasons.worse_off
    ]
    places = [series(whom, _MOST_NAMES)] if whom else []
    if any(attribute not in single for attribute, _ in groups):
        places.append("combinations of groups")
    if not places:
        return
    meaning = "That is no evidence of fairness."
    if view.gate.passed:
        meaning = "The policy does not need those settled, and they are no evidence of fairness."
    yield f"The data do not settle some gaps of {', and of '.join(places)}. {meaning}"


def _caveats(view: AuditView) -> Iterator[str]:
    """One line, with each kind's title and the attributes that it was found for."""
    single = {attribute.name for attribute in view.counts.single}
    reasons = {reason.code for reason in view.gate.reasons}
    attributes: dict[str, list[str]] = defaultdict(list)
    for finding in view.findings:
        is_told = finding.code in (*DISPARITIES, *_TOLD_ELSEWHERE, *reasons)
        is_minor = finding.code in EXPLANATIONS or finding.attribute not in (None, *single)
        if not (is_told or is_minor):
            attributes[TITLES[finding.code]].append(view.naming.attribute(finding.attribute))

    sentences = []
    for title, names in attributes.items():
        named = [name for name in dict.fromkeys(names) if name]
        sentences.append(f"{title} ({few(named, 3)})." if named else f"{title}.")
    if sentences:
        yield " ".join(sentences)


def _missing_groups(view: AuditView) -> Iterator[str]:
    """Those that are too small to show, that have no rows, or that are not known."""
    naming = view.naming
    small: list[str] = []
    empty: list[str] = []
    unknown: list[str] = []
    for attribute in view.counts.single:
        name = attribute.name
        small += [naming.whose(name, group) for group in attribute.too_small]
        empty += [
            naming.whose(name, group) for group, own in attribute.groups.items() if not own.rows
        ]
        if attribute.overlap:
            yield (
                f"A person counts in each of their groups of {naming.attribute(name)}, so those "
                "groups’ figures do not add up."
            )
        if UNKNOWN in attribute.groups:
            unknown.append(
                f"{attribute.groups[UNKNOWN].rows:,} rows have no {naming.attribute(name)}"
            )
    if small:
        yield (
            f"To protect their few people, {series(small, _MOST_NAMES)} cannot be shown. Their "
            "rows are left out of every table."
        )
    if empty:
        yield f"No audited row belongs to {series(empty, _MOST_NAMES)}."
    if unknown:
        yield f"The group is not always known: {series(unknown, _MOST_NAMES)}."
