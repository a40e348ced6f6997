"""The sentences of monitoring's findings: one function for each code, which reads its evidence."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from faircode.findings import Finding
from faircode.measures.digits import percent, share
from faircode.measures.metrics import Metric
from faircode.monitoring.blind_spots import BLIND_SPOTS
from faircode.present.gap_wording import gap_figure, gap_suffix, is_worse_off
from faircode.present.naming import Naming
from faircode.present.sentences import finding_kind, paragraphs
from faircode.present.wording import Wording, chosen, refused, series
from faircode.spec import Rules
from faircode.tasks import metric_named


def alarm_title(findings: Iterable[Finding]) -> str:
    """The headline names each kind of reason for the alarm."""
    codes = {finding.code for finding in findings if finding.confirmed}
    if not codes:
        return "No alarm stands. That is not a pass"
    reasons = []
    if codes - {"alarm", *BLIND_SPOTS}:
        reasons.append("the model may not be working")
    if "alarm" in codes:
        reasons.append("a gap between groups is beyond its tolerance")
    if codes & set(BLIND_SPOTS):
        reasons.append("not everything can be watched")
    return f"Alarm: {series(reasons)}"


def finding_text(finding: Finding, rules: Rules, naming: Naming | None = None) -> str:
    """An audit's finding about the model is told with the periods that it is about."""
    sentences = paragraphs(finding, rules, naming)
    if start := (finding.evidence or {}).get("judged_from"):
        sentences.append(f"These figures are for the periods from {start} on.")
    return " ".join(sentences)


def with_messages(findings: Iterable[Finding], rules: Rules) -> tuple[Finding, ...]:
    return tuple(replace(finding, message=finding_text(finding, rules)) for finding in findings)


def _size(w: Wording, key: str) -> str:
    metric, value = metric_named(w["metric"]), w[key]
    if value is None:
        return "without a finite value"
    return gap_figure(metric, abs(value), w.rules) + gap_suffix(metric, w.rules)


def _gap(w: Wording, key: str) -> str:
    """Its size, and who is worse off."""
    metric, value, size = metric_named(w["metric"]), w[key], _size(w, key)
    is_worse = is_worse_off(metric, value, w.rules)
    if metric.is_ratio or not value:
        return size
    if is_worse is None:
        return f"{size} (higher: {w.group if value > 0 else w.reference})"
    return f"{size} (worse off: {w.group if is_worse else w.reference})"


def _subject(w: Wording) -> str:
    metric = metric_named(w["metric"])
    if metric.is_ratio:
        return f"The {metric.title.lower()} of {w.group} to {w.reference}"
    return f"The {metric.gap_title.lower()} between {w.group} and {w.reference}"


def _periods(w: Wording) -> str:
    if w["periods"] == 1:
        return str(w["first"])
    return f"{w['periods']:,} periods from {w['first']} to {w['last']}"


def _rates(w: Wording, metric: Metric) -> str:
    if not metric.is_ratio:
        return w.gap(metric.measure)
    if metric.of != "favourable":
        return w.times(metric)  # It words the ratio as one of harms.
    verb = refused(w.rules) if metric.is_complement(w.rules) else chosen(w.rules)
    ours, theirs = (share(metric.oriented(side, w.rules)) for side in w.pair(metric.measure))
    return (
        f"The model {verb} {ours} in the {w.group} group and {theirs} in the {w.reference} group."
    )


def alarm_history(w: Wording) -> Iterator[str]:
    """Since when a gap has been too large, and what it was before."""
    keeps_side = (w["value"] or 0) * (w["lately"] or 0) > 0
    yield (
        f"{_subject(w)} has averaged {_gap(w, 'value')} since about {w['since']}. In the latest "
        f"periods it is {_size(w, 'lately') if keeps_side else _gap(w, 'lately')}. The data up to "
        f"{w['raised']} were enough for an alarm."
    )
    earlier, limit = f"Before {w['since']}", "its tolerance"
    if "accepted" in (w.finding.evidence or {}):
        limit = "what was accepted"
        yield f"That is clearly beyond the {_size(w, 'accepted')} that the approval accepts."
    yield {
        "always": "It was always there: the first periods show it too.",
        "new": f"It is new. {earlier} it was within {limit}, at {_size(w, 'before')}.",
        "reversed": f"{earlier} it ran the other way, at {_gap(w, 'before')}.",
        "again": "It has come back, after an earlier alarm ended.",
        "unclear": "The earlier periods cannot tell whether it was always there.",
    }[w["origin"]]


@finding_kind("alarm", "A gap is beyond its tolerance")
def _alarm(w: Wording) -> Iterator[str]:
    yield from alarm_history(w)
    metric = metric_named(w["metric"])
    if w.finding.sides(metric.measure):
        yield f"With all rows since {w['since']} counted together: {_rates(w, metric)}"
    yield from alarm_remarks(w)


def alarm_remarks(w: Wording) -> Iterator[str]:
    if w["is_masked"]:
        yield "Their accuracy is similar, and hides this."
    if w["also"]:
        also = [metric_named(name).title.lower() for name in w["also"]]
        yield f"Also in alarm: {series(also, 8)}."
    if w["labelled_share"] is not None:
        yield (
            f"Error rates are those of the labelled rows, {percent(w['labelled_share'])} of the "
            "two groups' rows; the others have no label."
        )


@finding_kind("alarm_ended", "An earlier alarm has ended")
def _ended(w: Wording) -> Iterator[str]:
    limit = "what was accepted" if "accepted" in (w.finding.evidence or {}) else "its tolerance"
    yield (
        f"{_subject(w)} was {_gap(w, 'value')} from about {w['since']}. Its alarm stood from "
        f"{w['raised']} until {w['ended']}, when later periods showed it back within {limit}."
    )


@finding_kind("gap_only_reported", "A gap that raises no alarm")
def _only_reported(w: Wording) -> Iterator[str]:
    yield (
        f"{_subject(w)} has averaged {_gap(w, 'value')} since about {w['since']}, which is beyond "
        f"the tolerance. To have it raise the alarm, name that metric in “gate.metrics” or "
        "“gate.tolerances”."
    )


@finding_kind("base_rate_leap", "The base rate leaps")
def _leap(w: Wording) -> Iterator[str]:
    yield (
        f"In {_periods(w)}, the base rate is {percent(w['value'])}, where it is otherwise "
        f"{percent(w['usual'])}."
    )
    if w["is_judged"]:
        yield "Each stretch is judged by its own labels. Check that their meaning is the same."
    else:
        yield (
            "One of the two labels has all but vanished: perhaps only early outcomes are known. "
            "Error rates there are neither drawn nor judged."
        )


@finding_kind("decisions_leap", "The decisions are far from the usual")
def _decisions_leap(w: Wording) -> Iterator[str]:
    yield (
        f"The selection rate has gone to {percent(w['value'])}, from a usual "
        f"{percent(w['usual'])}, and there are no labels yet to show that the model still works. "
        "Check whether its inputs, its cutoff or the coding of its decisions changed."
    )


@finding_kind("decisions_shift", "The selection rate shifts")
def _decisions_shift(w: Wording) -> Iterator[str]:
    yield (
        f"The selection rate goes from {percent(w['before'])} to {percent(w['after'])}, around "
        f"{w['period']}. Check whether the model’s inputs or its cutoff changed."
    )


@finding_kind("model_collapses", "The model has got much worse")
def _collapses(w: Wording) -> Iterator[str]:
    (true_before, false_before), (true_now, false_now) = w["before"], w["now"]
    yield (
        f"The true positive rate has gone from {percent(true_before)} to {percent(true_now)}, and "
        f"the false positive rate from {percent(false_before)} to {percent(false_now)}, so the "
        "decisions tell the two labels apart less than half as well as they did. Check whether "
        "the model’s inputs or its cutoff changed."
    )


@finding_kind("outcomes_worsen", "The decisions turn out wrong more often")
def _outcomes_worsen(w: Wording) -> Iterator[str]:
    verb = chosen(w.rules) if w["decision"] else refused(w.rules)
    yield (
        f"Labels are known almost only for those whom the model {verb}. Of the labelled rows, "
        f"{percent(w['value'])} now have a positive label, against a usual {percent(w['usual'])}. "
        "Without the others’ labels, nothing shows that the model still works. Check its inputs "
        "and the coding of its decisions or, if labels are still to come, set “labels_take”."
    )


@finding_kind("decisions_stop", "Decisions have stopped coming")
def _decisions_stop(w: Wording) -> Iterator[str]:
    yield (
        f"After {w['period']}, the rows number {w['rows_since']:,} in all, where one period used "
        f"to have about {w['usual']:,}. The dates or “as_of” show that there should be decisions "
        f"until {w['until']} at least, so the present is not watched. Supply them or, if the "
        "model is no longer in use, leave out the later rows and set “as_of” no later than the "
        "last labels were due."
    )


@finding_kind("dates_apart", "A few late dates would end an alarm")
def _dates_apart(w: Wording) -> Iterator[str]:
    yield (
        f"The periods up to {w['period']} raise an alarm. After a break, a few more rows are dated "
        f"up to {w['last']}, and they cannot end it. If their dates are placeholders, correct or "
        "blank them. To see the alarm, leave those rows out."
    )


@finding_kind("labels_stop", "Labels have stopped")
def _labels_stop(w: Wording) -> Iterator[str]:
    whose = f"of {w.group} " if w.group else ""
    yield (
        f"From {w['since']} on, hardly any rows {whose}have a usable label, or only those of one "
        "outcome or decision do, so error rates are no longer watched. Supply the labels or, if "
        "they are still to come, say how long they take in “labels_take”."
    )


@finding_kind("group_unlabelled", "A group has no labels")
def _group_unlabelled(w: Wording) -> Iterator[str]:
    yield (
        f"Of the rows of {w.group}, {percent(w['share'])} have a label, far fewer than in the "
        "other groups. Its error rates cannot be watched until its labels are supplied."
    )


@finding_kind("labels_uneven", "Missing labels could hide a gap")
def _labels_uneven(w: Wording) -> Iterator[str]:
    ours, theirs = map(percent, w["shares"])
    yield (
        f"Lately, {ours} of the rows of {w.group} have a label, and {theirs} of those of "
        f"{w.reference}. They are missing unevenly, so the labelled rows may hide a gap in the "
        f"{metric_named(str(w.finding.metric)).measure.title}. Supply them, or waive the group."
    )


@finding_kind("no_metric_watched", "No metric is watched")
def _no_metric(_: Wording) -> Iterator[str]:
    yield "Every metric in gate.metrics needs labels, and no row has one."


@finding_kind("mostly_undated", "Many rows have no date")
def _mostly_undated(w: Wording) -> Iterator[str]:
    yield (
        f"{percent(w['share'])} of the rows have no date, and they may be the latest ones, "
        "so the periods may not stand for the model's decisions. Supply their dates."
    )


@finding_kind("undated_harm", "The rows without a date raise an alarm")
def _undated_harm(w: Wording) -> Iterator[str]:
    what = "the decisions clearly differ from the dated ones"
    if w["has_gap"]:
        what = "a gap is beyond its tolerance"
    elif w["model_fails"]:
        what = "the model does not work"
    yield (
        f"Among the {w['rows']:,} rows without a date, {what}. They may be the latest ones. "
        "Supply their dates, or audit them."
    )


@finding_kind("mostly_unknown", "Most rows have no known group")
def _mostly_unknown(w: Wording) -> Iterator[str]:
    yield (
        f"Lately, {w.attribute} is unknown in {percent(w['share'])} of the "
        "rows, so the known groups may not stand for the rest. Record it, or waive the group "
        "unknown."
    )


@finding_kind("mostly_withheld", "Too much is withheld")
def _mostly_withheld(w: Wording) -> Iterator[str]:
    yield (
        f"In {w['periods']} of the last {w['of']} periods, withholding the small groups of "
        f"{w.attribute} hides over a tenth of the rows, or leaves no two "
        "groups to compare. Choose longer periods, or “merge” small groups."
    )


@finding_kind("labels_pending", "Labels are not due yet")
def _pending(w: Wording) -> Iterator[str]:
    yield f"In {_periods(w)}, labels may still change, so only selection rates are judged."


@finding_kind("labels_missing", "Some labels are missing")
def _missing(w: Wording) -> Iterator[str]:
    yield (
        f"In {_periods(w)}, some rows have no label. Alarms on error rates go by the labelled "
        "rows. A gap is cleared only if it is seen inside its tolerance whatever the missing "
        "labels are."
    )


@finding_kind("empty_periods", "Some periods have no rows")
def _empty(w: Wording) -> Iterator[str]:
    yield f"There are no decisions in {_periods(w)}."


@finding_kind("undated_rows", "Some rows have no date")
def _undated(w: Wording) -> Iterator[str]:
    yield (
        "Rows without a date, or with a placeholder years from all other dates, are in no period, "
        f"and are left out: {w['rows']:,}."
    )


@finding_kind("withheld_periods", "Some groups are too small to show in a period")
def _withheld(w: Wording) -> Iterator[str]:
    groups = [f"{w.name(name)} ({times:,})" for name, times in w["groups"].items()]
    yield (
        f"To protect a few people, groups are left out of this many periods: {series(groups)}. "
        "A harm there raises no alarm; longer periods would show more."
    )


@finding_kind("group_appears", "A group appears")
def _appears(w: Wording) -> Iterator[str]:
    yield f"{w.group} has no rows before {w['period']}, and then {percent(w['share'])} of them."


@finding_kind("group_vanishes", "A group vanishes")
def _vanishes(w: Wording) -> Iterator[str]:
    had = f"{w.group} had {percent(w['share'])} of the rows"
    if w["is_withheld"]:
        yield f"{had}, and after {w['period']} has too few people to be shown."
    else:
        yield f"{had}, and has {'hardly any' if w['has_rows'] else 'none'} after {w['period']}."
    yield "Check whether it is recorded otherwise, or no longer reaches the model."
    if w.finding.confirmed:
        yield (
            "It is no longer watched. If it has a new name, join the two with “merge”; if it is "
            "gone for good, waive it or leave out its rows."
        )


@finding_kind("share_shifts", "A group’s share shifts")
def _shifts(w: Wording) -> Iterator[str]:
    yield (
        f"{w.group} goes from {percent(w['before'])} of the rows to {percent(w['after'])}, around "
        f"{w['period']}."
    )
