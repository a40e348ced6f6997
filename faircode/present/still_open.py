"""What an audit could not decide, in a few lines."""

from collections import defaultdict
from collections.abc import Iterator

from faircode.comparing.gaps import Gap
from faircode.counts import UNKNOWN, Counts
from faircode.findings import DISPARITIES, EXPLANATIONS
from faircode.present.formats import few
from faircode.present.sentences import TITLES, chance_line
from faircode.present.view import AuditView
from faircode.present.wording import series, shortened, with_class

# The gaps that the data can have, and those of them that were neither flagged nor cleared.
Comparisons = tuple[list[Gap], list[Gap]]
# Findings that another line of the first pages gives already.
_TOLD_ELSEWHERE = ("withheld_groups", "estimated_groups")


def still_open(
    view: AuditView, comparisons: Comparisons, min_group_size: int, most_names: int
) -> Iterator[str]:
    if view.counts.overall.rows and not view.labelled:
        yield f"The data has no labels, so {view.words.needing_labels} could not be checked."
    yield from _unsettled_gaps(view, comparisons, most_names)
    if line := chance_line(view.findings):
        yield line
    yield from _caveats(view)
    yield from _missing_groups(view.counts, min_group_size, most_names)


def _unsettled_gaps(view: AuditView, comparisons: Comparisons, most_names: int) -> Iterator[str]:
    gaps, unsettled = comparisons
    if not unsettled:
        return
    single = {attribute.name for attribute in view.counts.single}
    groups = [
        f"{shortened(gap.group, 24)} ({shortened(with_class(gap.attribute, gap.of_class), 24)})"
        for gap in unsettled
        if gap.attribute in single
    ]
    whom = list(dict.fromkeys(groups))
    if any(gap.attribute not in single for gap in unsettled):
        whom.append("combinations of attributes")
    meaning = "That is no evidence of fairness."
    if view.gate.passed:
        meaning = "The policy does not need those cleared, and they are no evidence of fairness."
    yield (
        f"Of {len(gaps):,} comparisons, {len(unsettled):,} could be neither flagged nor "
        f"cleared, for {few(whom, most_names)}. {meaning}"
    )


def _caveats(view: AuditView) -> Iterator[str]:
    """One line, with each kind's title and the attributes that it was found for."""
    single = {attribute.name for attribute in view.counts.single}
    attributes: dict[str, list[str]] = defaultdict(list)
    for finding in view.findings:
        is_told = finding.code in DISPARITIES or finding is view.lead.finding
        is_minor = finding.code in EXPLANATIONS or finding.attribute not in (None, *single)
        if is_told or is_minor or finding.code in _TOLD_ELSEWHERE:
            continue
        attributes[TITLES[finding.code]].append(view.finding_attribute(finding))

    sentences = []
    for title, names in attributes.items():
        named = [name for name in dict.fromkeys(names) if name]
        sentences.append(f"{title}: {few(named, 2)}." if named else f"{title}.")
    if sentences:
        yield " ".join(sentences)


def _missing_groups(counts: Counts, min_group_size: int, most_names: int) -> Iterator[str]:
    """Those that are too small to show, that have no rows, or that are not known."""
    small: list[str] = []
    empty: list[str] = []
    unknown: list[str] = []
    for attribute in counts.single:
        small += attribute.too_small
        empty += [name for name, group in attribute.groups.items() if not group.rows]
        if UNKNOWN in attribute.groups:
            rows = attribute.groups[UNKNOWN].rows
            unknown.append(f"{shortened(attribute.name)} in {rows:,} rows")
    if small:
        yield (
            f"With fewer than {min_group_size} people, {few(small, most_names)} "
            "cannot be shown. Their rows are left out of every table."
        )
    if empty:
        yield f"No audited row belongs to {few(empty, most_names)}."
    if unknown:
        yield f"The group is unknown for {series(unknown, most_names)}."
