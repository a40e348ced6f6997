"""The title and the sentences of each kind of finding, written from its evidence.

A *writer* gives the sentences of one kind, and `finding_kind` registers it under that code.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from faircode.comparing.group_pairs import MOST_UNKNOWN
from faircode.findings import DISPARITIES, Finding
from faircode.measures.digits import percent, share
from faircode.measures.rates import (
    BASE_RATE,
    FALSE_POSITIVE_RATE,
    LABELLED,
    PRECISION,
    TRUE_POSITIVE_RATE,
)
from faircode.present.equal_score import EqualScoreWording
from faircode.present.naming import Naming
from faircode.present.wording import Wording, chosen, series
from faircode.spec import Rules
from faircode.tasks import metric_named

WARNING = "Warning: similar accuracy hides unequal errors"
# From the worst. Earlier releases headed their reports with these.
OUTCOMES: dict[str, str] = {
    "warning": WARNING,
    "flagged": "Flagged: a gap between groups is real, and may exceed the tolerance",
    "inconclusive": "Inconclusive: no gap is confirmed, but some are not ruled out",
    "within_tolerance": "Within tolerance: every gap that was checked is inside it",
}
TITLES: dict[str, str] = {}
_Writer = Callable[[Wording], Iterator[str]]
_WRITERS: dict[str, _Writer] = {}
_SELECTED_SAMPLE = "The error rates describe a selected sample, and may not hold for everyone."


def warning_line(findings: Iterable[Finding], naming: Naming) -> str | None:
    """The masking warning, if it is confirmed. It follows the decision, whatever that is."""
    for finding in findings:
        if finding.confirmed and finding.code == "masked_error_gap":
            return f"{WARNING} between {naming.pair(finding, 'and')}."
    return None


def repeats_warning(summary: str) -> bool:
    """Whether a decision's summary gives the masking warning as its reason."""
    return TITLES["masked_error_gap"].lower() in summary


def could_be_chance(finding: Finding) -> bool:
    return finding.code in DISPARITIES and not finding.confirmed


def chance_line(findings: Iterable[Finding], naming: Naming) -> str | None:
    """All findings that could be chance in one line: each kind, and for whom it was seen."""
    pairs: dict[str, list[str]] = defaultdict(list)
    for finding in filter(could_be_chance, findings):
        pairs[TITLES[finding.code].lower()].append(naming.pair(finding))
    kinds = []
    for kind, seen_for in pairs.items():
        # The shortest name is that of a single attribute's groups, if there is one.
        others = " and others" if len(set(seen_for)) > 1 else ""
        kinds.append(f"{kind}, for {min(seen_for, key=len)}{others}")
    return f"Seen, but could be chance: {'; '.join(kinds)}." if kinds else None


def title(finding: Finding) -> str:
    if finding.code == "flagged_gap" and finding.beyond_tolerance:
        return "A gap is beyond the tolerance"
    return TITLES[finding.code]


def paragraphs(finding: Finding, rules: Rules, naming: Naming | None = None) -> list[str]:
    if finding.evidence is None:
        return [finding.message]
    about = Wording(finding, rules, naming or Naming(rules))
    writer = _withheld_gap if about["withheld"] else _WRITERS[finding.code]
    found = list(writer(about))
    if could_be_chance(finding):
        found.append("With this few cases the gap could be chance; it is not ruled out either.")
    if finding.beyond_tolerance:
        found.append("Even allowing for chance, that is beyond the tolerance.")
    elif finding.confirmed and finding.code in DISPARITIES:
        found.append("The gap is real, but its true size may be inside the tolerance or outside.")
    if finding.code in DISPARITIES and finding.related:
        others = [
            f"{about.name(group)} against {about.name(other)}" for group, other in finding.related
        ]
        found.append(f"Also seen for {series(others, 2)}.")
    return found


def with_attribute(finding: Finding, naming: Naming) -> str:
    """A group's name, such as "no" or "2", may mean nothing without it."""
    if not finding.group:
        return finding.message
    return f"{naming.attribute(finding.attribute)}: {finding.message}"


def worded(findings: Iterable[Finding], rules: Rules) -> tuple[Finding, ...]:
    """The findings, each with its sentences as its message."""
    naming = Naming(rules)
    return tuple(
        replace(finding, message=" ".join(paragraphs(finding, rules, naming)))
        for finding in findings
    )


def finding_kind(code: str, title: str) -> Callable[[_Writer], _Writer]:
    """A decorator that registers the writer of a kind of finding."""
    TITLES[code] = title
    return lambda writer: _WRITERS.setdefault(code, writer)


@finding_kind("masked_error_gap", "Similar accuracy hides unequal errors")
def _masked(about: Wording) -> Iterator[str]:
    similar, rules = about.task.similar, about.rules
    ours, theirs = (similar.unit.rounded(side.value, rules) for side in about.pair(similar))
    what = similar.title.capitalize()
    sides = f"{about.group} ({ours}) and {about.reference} ({theirs})"
    largest = max(abs(end) for end in about["accuracy_interval"])
    if largest <= rules.small_accuracy_gap:
        yield f"{what} is similar for {sides}, but {about.words.errors_differ(about)}."
    else:
        doubt = f"though the true gap could be as much as {similar.unit.gap(largest, rules)}"
        yield f"{what} looks similar for {sides}, {doubt}. But {about.words.errors_differ(about)}."
    yield from about.words.hidden_errors(about)


@finding_kind(
    "recall_parity_hides_fpr_gap", "Similar true positive rates hide unequal false positive rates"
)
def _recall_parity(about: Wording) -> Iterator[str]:
    yield "The true positive rates are similar, but the false positive rates are not."
    for rate in (TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE, PRECISION):
        if about.finding.sides(rate):
            yield about.gap(rate)


@finding_kind("flagged_gap", "A gap is real, and may exceed the tolerance")
def _flagged(about: Wording) -> Iterator[str]:
    yield from about.words.flagged_gap(about, metric_named(str(about.finding.metric)))


def _withheld_gap(about: Wording) -> Iterator[str]:
    metric = metric_named(str(about.finding.metric))
    yield (
        f"{about.group} differs from {about.reference} on {metric.title.lower()}. "
        "The counts that show it are withheld, to protect a small group."
    )


@finding_kind("withheld_groups", "Some groups are too small to show")
def _withheld(about: Wording) -> Iterator[str]:
    yield (
        f"To protect the few people in {about.names(about['groups'])}, their rows are "
        "left out of every table. Nothing is known here of how they were treated."
    )


@finding_kind("withheld_labels", "Some groups have too few labels to show")
def _withheld_labels(about: Wording) -> Iterator[str]:
    yield (
        f"Only a few people in {about.names(about['groups'])} have a label. To protect them, "
        "those labels count as blank in every table. Nothing is known here of the errors in "
        "these groups."
    )


def _metric_titles(names: Iterable[str]) -> str:
    return series([metric_named(name).title.lower() for name in names], 5)


@finding_kind("unknown_groups", "Rows of unknown group could hide a harm")
def _unknown(about: Wording) -> Iterator[str]:
    yield f"The {about.attribute} is unknown in {about['share']:.1%} of the rows."
    if about.finding.sides(about.task.output):  # there are none if those rows weigh nothing
        yield about.words.unknown_rows(about)
    risk = "so a harmed group could be among them"
    if about["flagged"]:
        yield f"Their gap is flagged on {_metric_titles(about['flagged'])}, {risk}."
    elif about["uncleared"]:
        yield f"They are not cleared on {_metric_titles(about['uncleared'])}, {risk}."
    if about["share"] > MOST_UNKNOWN:
        yield "The known groups are under half of the rows, and may not stand for the rest."


@finding_kind("estimated_groups", "The groups are estimated")
def _estimated(about: Wording) -> Iterator[str]:
    yield (
        f"Nobody's {about.attribute} is recorded here. Its gaps are "
        "estimated from probabilities, assuming that those are right, and that within a group they "
        "tell nothing more about a person's decision or label."
    )
    yield (
        "Where they do, as a neighbourhood can, the true gap may be outside the interval. So no "
        "gap is cleared."
    )


@finding_kind("weak_probabilities", "The probabilities say too little")
def _weak_probabilities(about: Wording) -> Iterator[str]:
    groups = [f"{about.name(name)} ({worth:.0%})" for name, worth in about["groups"].items()]
    yield (
        f"They hardly tell some groups from the others, so a row is worth only a small part of one "
        f"whose group is recorded: {series(groups)}. A slight fault in the assumption then moves "
        "these gaps a long way."
    )


@finding_kind("no_labels", "Errors could not be checked")
def _no_labels(about: Wording) -> Iterator[str]:
    yield f"None of the {about['rows']:,} rows has a label, so {about.words.without_labels}"


@finding_kind("blank_labels", "The column of labels is empty")
def _blank_labels(_: Wording) -> Iterator[str]:
    yield (
        "A column of labels was named, but too few rows have a label for any error to be checked. "
        "Fill the labels in, or leave the label out to compare decisions alone."
    )


@finding_kind("selected_labels", "Error rates describe a selected sample")
def _selected_labels(about: Wording) -> Iterator[str]:
    ours, theirs = about.pair(LABELLED)
    if about.finding.group:
        lack = (
            f"{share(ours.complement())} in {about.group} and {share(theirs.complement())} in "
            f"{about.reference} have no label."
        )
    else:
        known = f"{share(ours)} of those {chosen(about.rules)} and {share(theirs)} of the rest"
        lack = f"A label is known for {known}."
    yield f"{lack} {_SELECTED_SAMPLE}"


@finding_kind("small_denominator", "Some groups have too few cases")
def _small(about: Wording) -> Iterator[str]:
    def cases(among: str, rows: int, size: float) -> str:
        return f"{among}: {rows:,}" + ("" if size == rows else f", effectively {size:.1f}")

    groups = [f"{about.name(name)} ({cases(**found)})" for name, found in about["smallest"].items()]
    rates = "Some rates"
    if about.finding.of_class:
        rates += f" for “{about.finding.of_class}”"
    yield f"{rates} rest on fewer than {about.rules.min_denominator} cases in {series(groups)}."
    yield "Gaps in those rates cannot be cleared: too little data is no evidence of fairness."


@finding_kind("not_compared", "Some groups were not compared")
def _not_compared(about: Wording) -> Iterator[str]:
    if limit := about["limit"]:
        yield (
            f"{about.attribute} has more than {limit:,} combinations and was not audited. "
            "Use “merge” or “bins” to make fewer groups."
        )
    else:
        found = (
            f"only the group {about.name(about['groups'][0])}"
            if about["groups"]
            else "no known group"
        )
        yield f"The audited rows hold {found} of {about.attribute}, so nothing was compared."


@finding_kind("base_rates_differ", "Base rates differ")
def _base_rates(about: Wording) -> Iterator[str]:
    yield about.gap(BASE_RATE)
    yield (
        "When base rates differ, equalized odds and predictive parity cannot "
        "both hold for an imperfect, informative classifier, so reviewers must choose which "
        "matters more."
    )


@finding_kind("similar_group_names", "Two group names look alike")
def _similar_names(about: Wording) -> Iterator[str]:
    yield (
        f"{about.group} and {about.reference} are counted as two groups. If they are one, join "
        f"them with “merge” under groups.{about.finding.attribute}."
    )


@finding_kind("several_boxes", "Some people seem to be in several groups")
def _several_boxes(about: Wording) -> Iterator[str]:
    yield (
        f"Some values of {about.attribute} join two others with “{about['sign']}”. Each such "
        "combination is counted as a group of its own, so the single groups lack those people. To "
        f"count a person in every group of theirs, set “separator” under "
        f"groups.{about.finding.attribute}."
    )


def _also(about: Wording) -> Iterator[str]:
    others = [group for group, _ in about.finding.related]
    if others:
        yield f"The same goes for {about.names(others)}."


@finding_kind("differs_at_equal_score", "A score does not mean the same for every group")
def _differs_at_equal_score(about: Wording) -> Iterator[str]:
    wording = EqualScoreWording.of(about.finding.evidence or {}, about.rules, about.naming)
    yield f"{wording.sentence()} {wording.meaning()}"
    others = [group for group, _ in about.finding.related]
    if others:
        yield f"There is such a gap for {about.names(others)} too."


@finding_kind("sign_reverses", "A gap changes sign at equal controls")
def _sign_reverses(about: Wording) -> Iterator[str]:
    metric = metric_named(about["metric"])
    yield (
        f"The {metric.title.lower()} gap of {about.group} against {about.reference} is "
        f"{about.signed('raw')} overall, but {about.signed('value')} at equal controls "
        f"({about.interval()})."
    )
    if about["ci_low"] <= 0 <= about["ci_high"]:
        yield "What remains could be chance."
    yield "The groups are spread differently over the strata, and a control can itself be a proxy."
    yield from _also(about)


@finding_kind("strata_differ", "The average over strata hides a gap")
def _strata_differ(about: Wording) -> Iterator[str]:
    there = "it is beyond the tolerance (its figures are withheld)"
    if about["value"] is not None:
        cases = f"{about['n_group']:,} and {about['n_reference']:,} cases"
        there = f"it is {about.signed('value')} ({about.interval()}; {cases})"
    metric = metric_named(about["metric"])
    yield (
        f"At equal controls, the {metric.title.lower()} gap of {about.group} against "
        f"{about.reference} averages {about.signed('average')}, but where "
        f"{about.conditions('stratum')} {there}."
    )
    yield from _also(about)


@finding_kind("weak_slice", "The model errs more in some slices")
def _weak_slice(about: Wording) -> Iterator[str]:
    yield (
        f"Where {about.conditions('slice')}, the "
        f"{about['rate'].replace('_', ' ')} is {percent(about['value'])} of "
        f"{about['denominator']:,} cases, against {percent(about['rest'])} for the rest."
    )
    if about["slices"] > 1:
        yield f"That is the clearest of {about['slices']} confirmed slices."
