"""Every finding's title and sentences, derived from its evidence."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from faircode.comparing.group_pairs import MOST_UNKNOWN
from faircode.findings import DISPARITIES, Finding
from faircode.inference.averages import gap_size
from faircode.measures.means import ACTUAL_TO_PREDICTED, MEAN_PREDICTION
from faircode.measures.rates import ACCURACY, BASE_RATE, LABELLED, PRECISION, SELECTION_RATE
from faircode.present.wording import (
    Wording,
    amount,
    beside,
    chosen,
    percent,
    points,
    points_span,
    series,
    share,
    signed_points,
)
from faircode.spec import Rules
from faircode.tasks import metric_named, task_of
from faircode.tasks.binary.metrics import EQUALIZED_ODDS, IMPACT_RATIO

OUTCOMES: dict[str, str] = {
    "warning": "Warning: similar accuracy hides unequal errors",
    "flagged": "Flagged: a gap between groups is real, and may exceed the tolerance",
    "inconclusive": "Inconclusive: no gap is confirmed, but some are not ruled out",
    "within_tolerance": "Within tolerance: every gap that was checked is inside it",
}
TITLES: dict[str, str] = {}
_Writer = Callable[[Wording], Iterator[str]]
_WRITERS: dict[str, _Writer] = {}
_SELECTED_SAMPLE = "The error rates describe a selected sample, and may not hold for everyone."


def outcome_title(outcome: str, findings: Iterable[Finding]) -> str:
    if outcome == "flagged" and any(finding.beyond_tolerance for finding in findings):
        return "Flagged: a gap between groups is beyond the tolerance"
    return OUTCOMES[outcome]


def title(finding: Finding) -> str:
    if finding.code == "flagged_gap" and finding.beyond_tolerance:
        return "A gap is beyond the tolerance"
    return TITLES[finding.code]


def paragraphs(finding: Finding, rules: Rules, name: Callable[[str], str] = str) -> list[str]:
    """`name` may shorten the groups' names."""
    if finding.evidence is None:
        return [finding.message]
    wording = Wording(finding, rules, name)
    found = list((_withheld_gap if wording["withheld"] else _WRITERS[finding.code])(wording))
    if finding.code in DISPARITIES and not finding.confirmed:
        found.append("With this few cases the gap could be chance; it is not ruled out either.")
    if finding.beyond_tolerance:
        found.append("Even allowing for chance, that is beyond the tolerance.")
    elif finding.confirmed and finding.code in DISPARITIES:
        found.append("The gap is real, but its true size may be inside the tolerance or outside.")
    if finding.code in DISPARITIES and finding.related:
        others = [f"{name(a)} against {name(b)}" for a, b in finding.related]
        found.append(f"Also seen for {series(others, 2)}.")
    return found


def with_attribute(finding: Finding) -> str:
    """A group's name, such as "no" or "2", may mean nothing without it."""
    return f"{finding.attribute}: {finding.message}" if finding.group else finding.message


def worded(findings: Iterable[Finding], rules: Rules) -> tuple[Finding, ...]:
    return tuple(replace(f, message=" ".join(paragraphs(f, rules))) for f in findings)


def finding_kind(code: str, title: str) -> Callable[[_Writer], _Writer]:
    TITLES[code] = title
    return lambda writer: _WRITERS.setdefault(code, writer)


@finding_kind("masked_error_gap", "Similar accuracy hides unequal errors")
def _masked(w: Wording) -> Iterator[str]:
    similar, errors = task_of(w.rules).similar, task_of(w.rules).hidden_errors
    a, b = (
        f"{p.value:.1%}" if p.error is None else amount(p.value, w.rules) for p in w.pair(similar)
    )
    what, sides = similar.title.capitalize(), f"{w.group} ({a}) and {w.reference} ({b})"
    if (most := max(map(abs, w["accuracy_interval"]))) <= w.rules.small_accuracy_gap:
        yield f"{what} is similar for {sides}, but the errors are not."
    else:
        doubt = f"though its true gap could be {points(most, w.rules)}"
        yield f"{what} looks similar for {sides}, {doubt}. The errors are not similar."
    yield from _errors(w) if errors is EQUALIZED_ODDS else map(w.gap, errors.measures)


def _errors(w: Wording) -> Iterator[str]:
    """The error rates that differ: those that are significant first, then the larger."""
    sizes = {r: gap_size(pair) for r in EQUALIZED_ODDS.measures if (pair := w.finding.sides(r))}
    proven = w.finding.significant_rates
    for rate in sorted(sizes, key=lambda rate: (rate.name not in proven, -sizes[rate])):
        if sizes[rate] >= w.rules.tolerance:
            doubt = " That gap alone could be chance." if proven and rate.name not in proven else ""
            yield w.gap(rate) + doubt


@finding_kind("recall_parity_hides_fpr_gap", "Similar recall hides unequal false positives")
def _recall_parity(w: Wording) -> Iterator[str]:
    yield "Recall is similar, but false positives are not."
    yield from (
        w.gap(rate) for rate in (*EQUALIZED_ODDS.measures, PRECISION) if w.finding.sides(rate)
    )


@finding_kind("flagged_gap", "A gap is real, and may exceed the tolerance")
def _flagged(w: Wording) -> Iterator[str]:
    rate, *others = (metric := metric_named(str(w.finding.metric))).measures
    if others:
        yield from _errors(w)
    elif rate is ACTUAL_TO_PREDICTED:
        yield w.actual_to_predicted()
    elif metric.is_ratio:
        yield w.times(metric)
    elif rate is SELECTION_RATE:
        favoured = (IMPACT_RATIO.oriented(p, w.rules).value for p in w.pair(rate))
        (low, worse), (high, better) = sorted(zip(favoured, (w.group, w.reference), strict=True))
        times = f"{beside(low / high, w.rules.ratio_band, 2)} times as often as {better}"
        decision = "the favourable" if w.rules.favourable else "a positive"
        yield f"{w.gap(rate)} {worse} got {decision} decision {times}."
    elif rate is ACCURACY and w.rules.task == "binary":
        a, b = map(w.finding.sides, EQUALIZED_ODDS.measures)
        odds = points(max(gap_size(a), gap_size(b)), w.rules) if a and b else "undefined"
        yield f"{w.gap(rate)} Their equalized-odds gap is {odds}."
    else:
        yield w.gap(rate)


def _withheld_gap(w: Wording) -> Iterator[str]:
    metric = metric_named(str(w.finding.metric))
    yield (
        f"{w.group} differs from {w.reference} on {metric.title.lower()}. "
        "The counts that show it are withheld, to protect a small group."
    )


@finding_kind("withheld_groups", "Some groups are too small to show")
def _withheld(w: Wording) -> Iterator[str]:
    yield (
        f"To protect the few people in {series(list(map(w.name, w['groups'])))}, their rows are "
        "left out of every table. Nothing is known here of how they were treated."
    )


@finding_kind("withheld_labels", "Some groups have too few labels to show")
def _withheld_labels(w: Wording) -> Iterator[str]:
    yield (
        f"Only a few people in {w.names(w['groups'])} have a label. To protect them, those labels "
        "count as blank in every table. Nothing is known here of the errors in these groups."
    )


@finding_kind("unknown_groups", "Rows of unknown group could hide a harm")
def _unknown(w: Wording) -> Iterator[str]:
    if w.finding.sides(MEAN_PREDICTION):
        those = w.gap(MEAN_PREDICTION)
    else:
        a, b = w.pair(SELECTION_RATE)
        shares = f"{share(a)} of those and {share(b)} in the {w.reference} group"
        those = f"The model {chosen(w.rules)} {shares}."
    yield f"{w.finding.attribute} is unknown in {w['share']:.1%} of the rows. {those}"
    if titles := [metric_named(name).title.lower() for name in w["flagged"] or ()]:
        yield f"Their gap is flagged on {series(titles, 5)}, so a harmed group could be among them."
    elif titles := [metric_named(name).title.lower() for name in w["uncleared"]]:
        yield f"They are not cleared on {series(titles, 5)}, so a harmed group could be among them."
    if w["share"] > MOST_UNKNOWN:
        yield "The known groups are under half of the rows, and may not stand for the rest."


@finding_kind("estimated_groups", "The groups are estimated")
def _estimated(w: Wording) -> Iterator[str]:
    yield (
        f"Nobody's {w.name(str(w.finding.attribute))} is recorded here. Its gaps are estimated "
        "from probabilities, assuming that those are right, and that within a group they tell "
        "nothing more about a person's decision or label."
    )
    yield (
        "Where they do, as a neighbourhood can, the true gap may be outside the interval. So no "
        "gap is cleared."
    )


@finding_kind("weak_probabilities", "The probabilities say too little")
def _weak_probabilities(w: Wording) -> Iterator[str]:
    groups = [f"{w.name(name)} ({worth:.0%})" for name, worth in w["groups"].items()]
    yield (
        f"They hardly tell some groups from the others, so a row is worth only a small part of one "
        f"whose group is recorded: {series(groups)}. A slight fault in the assumption then moves "
        "these gaps a long way."
    )


@finding_kind("no_labels", "Errors could not be checked")
def _no_labels(w: Wording) -> Iterator[str]:
    if w.rules.task == "regression":
        yield f"None of the {w['rows']:,} rows has a label, so only predictions are compared."
        return
    yield (
        f"None of the {w['rows']:,} rows has a label, so accuracy, error rates, equalized odds "
        "and precision could not be checked. Only selection rates are compared."
    )


@finding_kind("blank_labels", "The column of labels is empty")
def _blank_labels(_: Wording) -> Iterator[str]:
    yield (
        "A column of labels was named, but too few rows have a label for any error to be checked. "
        "Fill the labels in, or leave the label out to compare decisions alone."
    )


@finding_kind("selected_labels", "Error rates describe a selected sample")
def _selected_labels(w: Wording) -> Iterator[str]:
    a, b = w.pair(LABELLED)
    if w.finding.group:
        a, b = a.complement(), b.complement()
        lack = f"{share(a)} in {w.group} and {share(b)} in {w.reference} have no label."
    else:
        known = f"{share(a)} of those {chosen(w.rules)} and {share(b)} of the rest"
        lack = f"A label is known for {known}."
    yield f"{lack} {_SELECTED_SAMPLE}"


@finding_kind("small_denominator", "Some groups have too few cases")
def _small(w: Wording) -> Iterator[str]:
    def cases(among: str, rows: int, size: float) -> str:
        return f"{among}: {rows:,}" + ("" if size == rows else f", effectively {size:.1f}")

    groups = [f"{w.name(name)} ({cases(**found)})" for name, found in w["smallest"].items()]
    of = f" for “{w.name(w.finding.of_class)}”" if w.finding.of_class else ""
    yield f"Some rates{of} rest on fewer than {w.rules.min_denominator} cases in {series(groups)}."
    yield "Gaps in those rates cannot be cleared: too little data is no evidence of fairness."


@finding_kind("not_compared", "Some groups were not compared")
def _not_compared(w: Wording) -> Iterator[str]:
    if limit := w["limit"]:
        yield (
            f"{w.finding.attribute} has more than {limit:,} combinations and was not audited. "
            "Use `merge` or `bins` to make fewer groups."
        )
    else:
        found = f"only the group {w['groups'][0]}" if w["groups"] else "no known group"
        yield f"The audited rows hold {found} of {w.finding.attribute}, so nothing was compared."


@finding_kind("base_rates_differ", "Base rates differ")
def _base_rates(w: Wording) -> Iterator[str]:
    yield w.gap(BASE_RATE)
    yield (
        "When base rates differ, equalized odds and predictive parity cannot "
        "both hold for an imperfect, informative classifier, so reviewers must choose which "
        "matters more."
    )


@finding_kind("similar_group_names", "Two group names look alike")
def _similar_names(w: Wording) -> Iterator[str]:
    yield (
        f"{w.group} and {w.reference} are counted as two groups. If they are one, join them with "
        f"`merge` under groups.{w.finding.attribute}."
    )


def _also(w: Wording) -> Iterator[str]:
    if others := [w.name(group) for group, _ in w.finding.related]:
        yield f"The same goes for {series(others)}."


@finding_kind("sign_reverses", "A gap changes sign at equal controls")
def _sign_reverses(w: Wording) -> Iterator[str]:
    span = points_span(w["ci_low"], w["ci_high"], w.rules)
    raw, value = (signed_points(w[key], w.rules) for key in ("raw", "value"))
    yield (
        f"The {metric_named(w['metric']).title.lower()} gap of {w.group} against {w.reference} is "
        f"{raw} overall, but {value} at equal controls ({span})."
    )
    if w["ci_low"] <= 0 <= w["ci_high"]:
        yield "What remains could be chance."
    yield "The groups are spread differently over the strata, and a control can itself be a proxy."
    yield from _also(w)


@finding_kind("strata_differ", "The average over strata hides a gap")
def _strata_differ(w: Wording) -> Iterator[str]:
    there = "it is beyond the tolerance (its figures are withheld)"
    if w["value"] is not None:
        span, cases = (
            points_span(w["ci_low"], w["ci_high"], w.rules),
            (w["n_group"], w["n_reference"]),
        )
        there = "it is {} ({}; {:,} and {:,} cases)".format(
            signed_points(w["value"], w.rules), span, *cases
        )
    metric = metric_named(w["metric"])
    yield (
        f"At equal controls, the {metric.title.lower()} gap of {w.group} against "
        f"{w.reference} averages {signed_points(w['average'], w.rules)}, but where "
        f"{w.conditions('stratum')} {there}."
    )
    yield from _also(w)


@finding_kind("weak_slice", "The model errs more in some slices")
def _weak_slice(w: Wording) -> Iterator[str]:
    yield (
        f"Where {w.conditions('slice')}, the "
        f"{w['rate'].replace('_', ' ')} is {percent(w['value'])} of {w['denominator']:,} cases, "
        f"against {percent(w['rest'])} for the rest."
    )
    if w["slices"] > 1:
        yield f"That is the clearest of {w['slices']} confirmed slices."
