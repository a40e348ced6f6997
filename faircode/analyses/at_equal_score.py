"""Does a score mean the same for everyone: is the outcome alike in all groups at equal score?"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
from scipy.special import stdtr, stdtrit

from faircode.analyses.base import Analysis, Found, Logged, Table, parts_of
from faircode.analyses.stored import TOO_FEW_MATCHED, EqualScoreGap
from faircode.count_table import BIN, CountTable
from faircode.counting.row_counter import RowCounter
from faircode.counting.sums import WeightedSums, line_sums, outcome_sums
from faircode.counts import AttributeCounts
from faircode.errors import InputError
from faircode.findings import Finding
from faircode.matching.equal_score import ScoreSteps, at_equal_score
from faircode.privacy.disclosure import Disclosure
from faircode.privacy.rounding import Rounding
from faircode.spec import DEVIATIONS, Rules
from faircode.tasks import task_of
from faircode.tasks.regression.shape import usual_deviation

_MOST_UNMATCHED = 0.10  # of a group's cases, for its gap to be cleared
_STEPS_AN_ERROR = 20  # A figure is rounded to about this part of its standard error.


@dataclass(frozen=True)
class _Outcome:
    """`sums` are by line, and `variance` is that of all rows."""

    name: str
    sums: WeightedSums
    variance: float
    tolerance: float
    is_label: bool
    is_share: bool


class EqualScoreAnalysis(Analysis):
    name = "at_equal_score"
    tables = (Table(name, EqualScoreGap, lambda found: found.explanation.at_equal_score),)

    def count(self, found: Found, counter: RowCounter, disclosure: Disclosure) -> Found:
        spec = counter.spec
        has_outcomes = found.counts.overall.labelled or spec.outcomes
        if not (task_of(spec).ranks_rows(spec) and has_outcomes and found.counts.overall.rows):
            return found
        attributes = [own for own in found.counts.single if own.reference and not own.information]
        pairs = sum(len(attribute.compared) - 1 for attribute in attributes)
        rounding = Rounding(disclosure.least)
        tolerances = {
            role: _tolerance(role, counter, found.rules, disclosure.least)
            for role in spec.outcome_roles
        }
        gaps: list[EqualScoreGap] = []
        for attribute in attributes:
            [role] = spec.roles_of(attribute.parts)
            table = counter.table((role, BIN))
            outcomes = list(_outcomes(table, counter, found, tolerances))
            judge = _Judge(found.rules, pairs * len(outcomes), rounding)
            steps, repeats = ScoreSteps(table, role), _repeats(table, role, attribute)
            for outcome in outcomes:
                gaps += judge.gaps(attribute, outcome, steps, repeats)
        allowed = tuple(disclosure.coarsened(gaps, by=[rounding]))
        return replace(found, explanation=replace(found.explanation, at_equal_score=allowed))

    def findings(self, found: Found) -> Iterator[Finding]:
        """One for each attribute and outcome, about the gap that touches the most people."""
        flagged: dict[tuple[str, str], list[EqualScoreGap]] = defaultdict(list)
        for gap in found.explanation.at_equal_score:
            if gap.verdict == "flagged":
                flagged[gap.attribute, gap.outcome].append(gap)
        for gaps in flagged.values():
            lead, *others = sorted(gaps, key=lambda gap: -abs(gap.value or 0) * gap.n_group)
            yield Finding(
                code="differs_at_equal_score",
                attribute=lead.attribute,
                group=lead.group,
                reference=lead.reference,
                related=tuple((gap.group, gap.reference) for gap in others),
                evidence=dict(vars(lead)),
            )

    def logged(self, found: Found) -> Iterator[Logged]:
        for gap in found.explanation.at_equal_score:
            subjects = (gap.attribute, gap.group, None if gap.is_label else gap.outcome)
            yield Logged(self.name, gap.value, subjects, parts_of(gap, ("ci_low", "ci_high")))

    def taken_as_stored(self, found: Found) -> str | None:
        return "outcomes at equal score" if found.explanation.at_equal_score else None


def _variance(sums: WeightedSums) -> float:
    return float(sums.added(np.zeros(len(sums.w), np.int64), 1).variance[0])


def _tolerance(role: str, counter: RowCounter, rules: Rules, least: int) -> float:
    """A further outcome's. Far values, such as a placeholder of 9999, do not widen it."""
    everyone = counter.table([BIN])
    sums, is_share = outcome_sums(everyone, role)
    known = sums.rows.sum()
    if is_share:
        if 0 < known < everyone.sums["rows"].sum() and np.allclose(sums.wy, sums.w, 1e-9, 0):
            raise InputError(
                f"outcomes: column {counter.spec.outcome_roles[role]!r} is yes or blank, and "
                "never no. Blanks are left out, so write 0 or no where a blank means that."
            )
        return task_of(rules).share_tolerance(rules) / 2
    if known < 2 * least:  # No gap is given, and the deviation would tell of these few.
        return 0.0
    deviation = usual_deviation(counter.coded_frame(()), role, sqrt(_variance(sums)))
    return float(f"{DEVIATIONS / 2 * deviation:.2g}")


def _outcomes(
    table: CountTable, counter: RowCounter, found: Found, tolerances: Mapping[str, float]
) -> Iterator[_Outcome]:
    spec, labels = counter.spec, task_of(found.rules).labels
    everyone = counter.table([BIN])
    if spec.label and found.counts.overall.labelled:
        yield _Outcome(
            spec.label.column,
            line_sums(table, labels),
            _variance(line_sums(everyone, labels)),
            found.rules.equal_score_tolerance,
            is_label=True,
            is_share=labels.counts_people,
        )
    for role, name in spec.outcome_roles.items():
        sums, is_share = outcome_sums(table, role)
        variance = _variance(outcome_sums(everyone, role)[0])
        yield _Outcome(name, sums, variance, tolerances[role], is_label=False, is_share=is_share)


@dataclass(frozen=True)
class _Judge:
    """`tests` counts all the gaps of an audit, which share one risk of a false flag."""

    rules: Rules
    tests: int
    rounding: Rounding

    def gaps(
        self,
        attribute: AttributeCounts,
        outcome: _Outcome,
        steps: ScoreSteps,
        repeats_of: Mapping[str, float],
    ) -> Iterator[EqualScoreGap]:
        reference = str(attribute.reference)
        theirs = steps.of_group(outcome.sums, reference)
        for group in attribute.compared:
            if group == reference:
                continue
            ours = steps.of_group(outcome.sums, group)
            gap = EqualScoreGap(
                attribute=attribute.name,
                group=group,
                reference=reference,
                outcome=outcome.name,
                n_group=int(ours.rows.sum()),
                n_reference=int(theirs.rows.sum()),
                tolerance=outcome.tolerance,
                is_label=outcome.is_label,
                is_share=outcome.is_share,
            )
            repeats = max(repeats_of[group], repeats_of[reference])
            match = at_equal_score(ours, theirs, steps.position, outcome.variance)
            fewest = max(self.rules.min_denominator / 2, 2 * self.rounding.least)
            if match is None or match.size / repeats < fewest:
                yield replace(gap, note="too few cases have equal scores")
                continue
            error, size = sqrt(match.variance * repeats), match.size / repeats
            gap = self._with_figures(gap, match.gap, error, size, sqrt(outcome.variance))
            if size < self.rules.min_denominator or match.unmatched > _MOST_UNMATCHED:
                gap = replace(gap, note=TOO_FEW_MATCHED)
            gap = replace(gap, unmatched_share=round(match.unmatched, 2) + 0.0)
            yield replace(gap, verdict=gap.verdict_at(gap.tolerance, self.rules.alpha))

    def _with_figures(
        self, gap: EqualScoreGap, value: float, error: float, size: float, deviation: float
    ) -> EqualScoreGap:
        # The last digits depend on the order in which an engine adds.
        error = float(f"{error:.6g}") or 1e-12
        value = round(value / error, 5) * error
        reach = -float(stdtrit(size - 1, self.rules.alpha / 2)) * error
        step = max(error / _STEPS_AN_ERROR, self.rounding.least * deviation / size / 2)
        value, low, high = self.rounding.rounded([value, value - reach, value + reach], step)
        p_value = 2 * float(stdtr(size - 1, -abs(value) / error))
        p_adjusted = float(f"{min(1.0, p_value * self.tests):.2g}")
        return replace(gap, value=value, ci_low=low, ci_high=high, p_adjusted=p_adjusted)


def _repeats(table: CountTable, role: str, attribute: AttributeCounts) -> dict[str, float]:
    """By group: how many times a variance grows at most, because one person's rows may agree."""
    lines = table.keys[role].members()
    found = {}
    for name, counts in attribute.compared.items():
        by_row = table.spread[lines[name]].sum()
        by_person = np.sum(counts.moments.products) if counts.moments else by_row
        found[name] = round(float(by_person / by_row), 6) if by_row else 1.0
    return found
