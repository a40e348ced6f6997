"""What a search found, what that costs and whom it helps, in a few plain sentences."""

from dataclasses import replace

from faircode.toolkit.requests import task_of
from faircode.toolkit.results import percent, with_minus
from faircode.toolkit.wording import WARNING, Line, Naming, Section, series
from pipeline.record.schema import Candidate, GateResult, Record
from pipeline.record.search import LOADED, Confirmation, GroupEffect, SearchFacts
from pipeline.record.search_words import LOSS_MEASURES, changes_in_words

_DECIDED = {
    "pass": "passes",
    "pass_with_limits": "passes with limits",
    "undecided": "is undecided",
    "fail": "fails",
}
_PASSING = ("pass", "pass_with_limits")
_STOPPED = {"time_limit": " before its time ran out", "interrupted": " before it was stopped"}
_MOST_HELPED = 2


def search_lines(record: Record) -> list[Line]:
    """Up to four for the summary, and none where there was no search."""
    search = record.search
    if search is None:
        return []
    if search.is_listed:
        return [Line(text) for text in _of_a_list(record, search)]
    seen = search.confirmation
    if seen is None:
        return [Line(text) for text in _of_nothing_better(record, search)]
    return [
        *starting_model_lines(record),
        Line(f"{_what_was_found(record, search)} {_about_the_chosen(record, seen)}"),
        Line(_gain_and_cost(record, search, seen)),
        Line(_whom_it_helps(record, seen)),
    ]


def starting_model_lines(record: Record) -> list[Line]:
    """Its decision on the test rows, with its warning if it has one."""
    start = record.alternatives[0]
    if start.decision is None:
        return []
    model = "starting model"
    if start.model == LOADED:
        model += " (the loaded one, refitted)"
    decided = _DECIDED[start.decision]
    gap = start.masked_gap
    if gap is None:
        return [Line(f"The {model} {decided}.")]
    groups = series([Naming(record.spec).group(gap.attribute, name) for name in gap.groups])
    figures = (
        f"Between {groups} its accuracy gap is only {points(gap.accuracy)} points, but its "
        f"equalized odds gap is {points(gap.equalized_odds)} points."
    )
    return [Line(figures, f"{WARNING} in the {model}, which {decided}.")]


def with_step_after_search(section: Section, record: Record, gate: GateResult) -> Section:
    """The gate advises a search, and does not know that this audit ends one."""
    search = record.search
    if section.name != "next" or search is None or search.is_listed:
        return section
    further = "No model that was tried fell short on “max_loss” alone. Give the model better inputs"
    if search.stopped:
        further = "Let the search finish, or give the model better inputs"
    elif any(own.obstacle == "too_costly" for own in record.alternatives):
        further = "Search with a larger “max_loss”, or give the model better inputs"
    step = Line(
        f"{further}. To accept the gap instead, record a waiver with a reason and a “ceiling”, the "
        "largest gap that you accept, or run “approve --accept” on a registered version."
    )
    outdated = {own.message for own in gate.next_steps if own.code == "reduce_the_gap"}
    return replace(section, lines=[step if own.text in outdated else own for own in section.lines])


def points(share: float) -> str:
    return with_minus(f"{share * 100:z.1f}")


def allowed_loss(search: SearchFacts) -> str:
    unit = "point" if search.max_loss == 0.01 else "points"
    return f"{search.max_loss * 100:g} {unit} of {LOSS_MEASURES[search.loss_measure]}"


def _chosen_change(record: Record) -> str:
    [change] = [
        change
        for own, change in zip(record.alternatives, changes_in_words(record), strict=True)
        if own.chosen
    ]
    return change[:1].lower() + change[1:]


def _tried(record: Record, search: SearchFacts) -> str:
    others = len(record.alternatives) - 1
    models = "other model" if others == 1 else "other models"
    return f"tried {others or 'no'} {models}{_STOPPED[search.stopped] if search.stopped else ''}"


def _of_a_list(record: Record, search: SearchFacts) -> list[str]:
    stopped = " that were fitted before the run was stopped" if search.stopped else ""
    return [
        f"Of {len(record.alternatives)} listed models{stopped}, this report audits the least "
        f"discriminatory: {_chosen_change(record)}.",
        f"It was chosen on other rows, among those within {allowed_loss(search)} of the best.",
    ]


def _of_nothing_better(record: Record, search: SearchFacts) -> list[str]:
    why = (
        f"a search {_tried(record, search)}, and none was clearly less discriminatory for a loss "
        f"of at most {allowed_loss(search)}"
    )
    if search.is_rate_too_extreme:
        why = (
            "the starting model decides alike for nearly all, so give it a cutoff in "
            "“model.threshold”, or if it is trained here in “model.top_share”"
        )
    elif record.alternatives[0].share_of_limit is None:
        why = "the rows were too few to measure a gap, so the search tried no other model"
    audited = "starting" if record.is_of_new_model else "loaded"
    return [
        f"Nothing better was found: {why}.",
        *_cheapest_gain(record, search),
        f"This report audits the {audited} model, and no new model was registered.",
    ]


def _cheapest_gain(record: Record, search: SearchFacts) -> list[str]:
    """The trade-off that a larger allowed loss would buy, if there is one."""
    start = record.alternatives[0]

    def loss(own: Candidate) -> float:
        return (start.rate(search.loss_measure) or 0) - (own.rate(search.loss_measure) or 0)

    costly = [own for own in record.alternatives if own.obstacle == "too_costly"]
    if not costly:
        return []
    best = min(costly, key=loss)
    passing = "passes" if best.validation_decision in _PASSING else "does not pass"
    return [
        f"On the validation rows, the cheapest clear gain takes the worst gap from "
        f"{start.share_of_limit:.0%} to {best.share_of_limit:.0%} of its tolerance and {passing}, "
        f"for {points(loss(best))} points and a margin for chance."
    ]


def _what_was_found(record: Record, search: SearchFacts) -> str:
    found = f"A search {_tried(record, search)}, and this report audits the best"
    change = _chosen_change(record)
    if record.gate is None:
        return f"{found} ({change})."
    if record.gate.passed:
        return f"{found} ({change}), which {_DECIDED[record.gate.decision]}."
    return f"{found} trade-off ({change}), which does not pass."


def _about_the_chosen(record: Record, seen: Confirmation) -> str:
    """Whoever signs must know of any part that the groups play in it, and whether it is a draft."""
    [chosen] = [own for own in record.alternatives if own.chosen]
    doubts = []
    if chosen.was_fitted_with_groups:
        doubts.append("used the groups while fitting")
    if any(own.is_harder for own in seen.leaning or ()):
        doubts.append("leans harder on inputs that hint at a group")
    text = "It needs no group to decide"
    text += f", but it {' and '.join(doubts)}." if doubts else "."
    if rows := chosen.edits.draft_rows:
        text += f" As a draft, it was fitted on only {rows:,} of the training rows."
    return text


def _gain_and_cost(record: Record, search: SearchFacts, seen: Confirmation) -> str:
    changes = []
    if seen.shares_of_limit:
        old, new = seen.shares_of_limit
        changes.append(f"its worst gap takes up {new:.0%} of the tolerance instead of {old:.0%}")
    if quality := seen.rates.get(search.loss_measure):
        measure = LOSS_MEASURES[search.loss_measure]
        changes.append(f"its {measure} is {percent(quality.new)} instead of {percent(quality.old)}")
    sentences = [f"On the test rows, {', and '.join(changes)}."] if changes else []
    if quality and -quality.change > search.max_loss:
        sentences.append(
            "That loss is larger than was allowed, which it was not on the validation rows."
        )
    loaded = seen.against_loaded
    if loaded and -loaded.change > search.max_loss:
        sentences.append(f"The model as it was loaded has {percent(loaded.old)}.")
    if not seen.is_confirmed:
        sentences.append("The test rows do not confirm a gain.")
    return " ".join(sentences)


def _whom_it_helps(record: Record, seen: Confirmation) -> str:
    naming = Naming(record.spec)
    selected, _ = task_of(record.spec).words.decisions(record.spec)
    by_change = sorted(seen.groups, key=lambda own: -abs(own.selected.change))
    more = [own for own in by_change if own.selected.ci_low > 0]
    fewer = [own for own in by_change if own.selected.ci_high < 0]
    helped, others = (fewer, more) if record.spec.favourable == "negative" else (more, fewer)

    def whose(groups: list[GroupEffect]) -> str:
        return series([naming.whose(own.attribute, own.group) for own in groups])

    def moves(groups: list[GroupEffect]) -> str:
        shares = [own.selected for own in groups]
        return series([f"from {percent(own.old)} to {percent(own.new)}" for own in shares])

    helped, others = helped[:_MOST_HELPED], others[:1]
    text = f"No group’s share who are {selected} clearly changes in its favour"
    if helped:
        text = f"It helps {whose(helped)}: the share who are {selected} goes {moves(helped)}"
    if others:
        text += f", while that of {whose(others)} goes {moves(others)}"
    return f"{text}."
