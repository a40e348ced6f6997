"""What a search found, what that costs and whom it helps, in a few plain sentences."""

from faircode.toolkit.requests import task_of
from faircode.toolkit.results import percent, with_minus
from faircode.toolkit.wording import Naming, series
from pipeline.record.schema import Candidate, Record
from pipeline.record.search import Confirmation, GroupEffect, SearchFacts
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


def search_sentences(record: Record) -> list[str]:
    """Two or three for the summary, and none where there was no search. They are plain text."""
    search = record.search
    if search is None:
        return []
    if search.is_listed:
        return _of_a_list(record, search)
    if search.confirmation is None:
        return _of_nothing_better(record, search)
    return [
        _what_was_found(record, search),
        _gain_and_cost(record, search, search.confirmation),
        _whom_it_helps(record, search.confirmation),
    ]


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
    found = f"search {_tried(record, search)}, and this report audits the best"
    if record.gate and not record.gate.passed:
        found += f" trade-off ({_chosen_change(record)}), which does not pass."
    else:
        found += f" ({_chosen_change(record)}), which needs no group to decide."
    start = record.alternatives[0]
    if start.decision is None:
        return f"A {found}"
    text = f"The starting model {_DECIDED[start.decision]}"
    if start.masked_gap:
        attribute, *groups = start.masked_gap
        group, reference = (Naming(record.spec).group(attribute, name) for name in groups)
        text += f", as similar accuracy hides unequal errors for {group} against {reference}"
    return f"{text}; a {found}"


def _gain_and_cost(record: Record, search: SearchFacts, seen: Confirmation) -> str:
    text = "On the test rows"
    if gap := seen.worst_gap:
        groups = series([Naming(record.spec).group(gap.attribute, name) for name in gap.groups])
        old, new = gap.difference.old, gap.difference.new
        turned = " the other way" if old * new < 0 and points(abs(new)) != "0.0" else ""
        text += (
            f" the worst gap, in {gap.rate.replace('_', ' ')} between {groups}, went from "
            f"{points(abs(old))} to {points(abs(new))} points{turned}, and"
        )
    if quality := seen.rates.get(search.loss_measure):
        text += (
            f" {LOSS_MEASURES[search.loss_measure]} went from {percent(quality.old)} to "
            f"{percent(quality.new)}"
        )
        if -quality.change > search.max_loss:
            text += ", which is a larger loss than was allowed"
    loaded = seen.against_loaded
    if loaded and -loaded.change > search.max_loss:
        text += f" (the model as it was loaded has {percent(loaded.old)})"
    text = text.removesuffix(", and")
    return f"{text}." if seen.is_confirmed else f"{text}; these rows do not confirm a gain."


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
