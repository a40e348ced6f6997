"""What it means to accept an audit that does not pass, and whether a later one shows more.

Each pair of groups that fails gets a ceiling on each of its gaps. Every other reason against the
pass is a *concern*, which is accepted by its kind and its subjects. A pair that is only in doubt
gets no ceiling, so a harm that more rows bring to light is not accepted.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from faircode.comparing.gaps import Gap
from faircode.comparing.group_pairs import GroupPairs
from faircode.counts import AttributeCounts
from faircode.decision.accepted_gaps import AcceptedGap, AcceptedGaps
from faircode.decision.case import Case, Evidence
from faircode.decision.gate import examine
from faircode.decision.policy import Policy
from faircode.decision.result import FAILURES, Reason, statement
from faircode.errors import InputError
from faircode.findings import MODEL_FINDINGS, WEAK_MODEL, Statement
from faircode.inference.averages import DIGITS
from faircode.measures.metrics import Metric
from faircode.spec import Rules
from faircode.tasks import metric_named
from faircode.values import value_key

# The model is broken, or the audit did not measure the size of its gaps.
NEVER_ACCEPTED = (*WEAK_MODEL, *MODEL_FINDINGS, "blank_labels", "not_compared")
MOST_PAIRS = 5_000
# A smaller sample leaves other groups in doubt, which shows nothing new.
_LACK_OF_ROWS = ("inconclusive", "open_at_equal_score", "too_small")
# These stand for infinite ones, which JSON cannot hold.
_LARGEST_RATIO, _LARGEST_SIZE = 1_000.0, 1e300


@dataclass(frozen=True)
class Concern:
    """`size` is 0 where the reason has none."""

    kind: str
    subjects: tuple[str, ...]
    size: float = 0


@dataclass(frozen=True)
class Acceptance:
    """`gaps` are the raw ones. A policy that judges at equal controls has `controlled_gaps` too."""

    gaps: tuple[AcceptedGap, ...] = ()
    controlled_gaps: tuple[AcceptedGap, ...] = ()
    concerns: tuple[Concern, ...] = ()

    def __add__(self, other: "Acceptance") -> "Acceptance":
        return Acceptance(
            self.gaps + other.gaps,
            self.controlled_gaps + other.controlled_gaps,
            self.concerns + other.concerns,
        )


def acceptance_of(audit: Evidence, policy: Policy) -> Acceptance:
    """All that stands in the way of this audit's pass, but for what is `NEVER_ACCEPTED`."""
    case = Case(audit, policy, audit.rules)
    reasons = [reason for reason in _reasons(case) if reason.kind not in NEVER_ACCEPTED]
    concerns = {_concern(reason) for reason in reasons if not _is_failing_gap(reason)}
    if reasons:
        for attribute in case.attributes:
            concerns |= {Concern(kind, (value_key(attribute),)) for kind in _LACK_OF_ROWS}
    gaps = _gaps_of(case, reasons)
    ordered = tuple(sorted(concerns | set(_as_signs_of_harm(gaps)), key=repr))
    if not policy.controlled:
        return Acceptance(gaps, (), ordered)
    raw = Case(audit, replace(policy, controlled=False), audit.rules)
    return Acceptance(_gaps_of(raw, _reasons(raw)), gaps, ordered)


def first_not_accepted(
    audit: Evidence,
    policy: Policy,
    acceptance: Acceptance,
    limits: Rules | None = None,
    *,
    only_failures: bool = False,
) -> Statement | None:
    """A reason against this audit's pass that the acceptance does not cover, if there is one."""
    case = Case(audit, policy, limits or audit.rules)
    ceilings = AcceptedGaps(acceptance.controlled_gaps if policy.controlled else acceptance.gaps)
    sizes: dict[tuple[str, tuple[str, ...]], float] = {}
    for accepted in sorted(acceptance.concerns, key=lambda own: own.size):
        sizes[accepted.kind, accepted.subjects] = accepted.size
    for reason in _reasons(case):
        if _is_failing_gap(reason):
            if found := _first_past_ceiling(case, reason, ceilings):
                return found
        elif reason.kind in FAILURES or not only_failures:
            concern = _concern(reason)
            if concern.size > sizes.get((concern.kind, concern.subjects), -1):
                return reason.describe()
    return None


def _reasons(case: Case) -> list[Reason]:
    _, by_kind = examine(case)
    return [reason for own in by_kind.values() for reason in own]


def _is_failing_gap(reason: Reason) -> bool:
    return reason.kind in FAILURES and bool(reason.gaps)


def _concern(reason: Reason) -> Concern:
    about = reason.describe()
    if reason.kind in _LACK_OF_ROWS:
        return Concern(reason.kind, (value_key(about.attribute),))
    facts = about.evidence or {}
    subjects = [about.attribute, about.of_class, about.group]
    size = 0.0
    if reason.kind == "signs_of_harm":
        difference = facts["own"] - facts["others"]
        return _sign_of_harm(subjects, facts["measure"], difference)
    if reason.kind == "unequal_at_equal_score":
        size = abs(facts["value"])
        subjects += [facts["outcome"], "higher" if facts["value"] > 0 else "lower"]
    elif reason.kind in ("in_stratum", "worse"):
        value = facts.get("new", facts.get("value"))
        size = metric_named(str(about.metric)).size(value) if value is not None else 0
        subjects += [about.metric, facts.get("stratum")]
    return Concern(reason.kind, _keys(subjects), round(min(size, _LARGEST_SIZE), DIGITS))


def _keys(subjects: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(value_key(subject) for subject in subjects if subject)


def _sign_of_harm(subjects: Iterable[str | None], measure: str, difference: float) -> Concern:
    keys = _keys([*subjects, measure, "higher" if difference > 0 else "lower"])
    return Concern("signs_of_harm", keys, round(abs(difference), DIGITS))


def _as_signs_of_harm(gaps: Iterable[AcceptedGap]) -> Iterator[Concern]:
    """Where another sample is too small to judge a group, its accepted gap shows as a sign."""
    for gap in gaps:
        metric = metric_named(gap.metric)
        if gap.is_reference and metric.is_difference and len(gap.attributes) == 1:
            subjects = [*gap.attributes, gap.of_class, *gap.group]
            # A sign has no interval of its own, so it gets the ceiling's margin once more.
            most = gap.ceiling + (0 if gap.is_tolerated else gap.ceiling - gap.size)
            difference = most if gap.is_higher else -most
            yield _sign_of_harm(subjects, metric.measure.name, difference)


class _Size(NamedTuple):
    """A gap and its interval without their sign, or a ratio turned to lie above 1."""

    is_higher: bool
    value: float
    least: float
    most: float

    def narrowed(self, metric: Metric, tolerance: float) -> "_Size":
        """With its ends at most a tolerance below it, and half of one above.

        A small audit has a wide interval, which must not excuse a gap of any size.
        """
        if metric.is_ratio:
            lowest, highest = self.value / tolerance, self.value * sqrt(tolerance)
        else:
            lowest, highest = self.value - tolerance, self.value + tolerance / 2
        most = max(self.value, min(self.most, highest))
        return self._replace(least=max(self.least, lowest), most=most)


def _size_of(gap: Gap, metric: Metric) -> _Size | None:
    if gap.value is None:
        return None
    parity = 1 if metric.is_ratio else 0
    low = -inf if gap.ci_low is None else gap.ci_low
    high = inf if gap.ci_high is None else gap.ci_high
    if gap.value >= parity:
        return _Size(True, gap.value, low, high)
    if not metric.is_ratio:
        return _Size(False, -gap.value, -high, -low)
    value, least, most = (1 / max(own, 1 / _LARGEST_RATIO) for own in (gap.value, high, low))
    return _Size(False, value, least, most)


def _parts(case: Case, metrics: Iterable[Metric]) -> list[Metric]:
    """Each has one measure, in that measure's own unit."""
    wholes = [metric.whole if metric.is_standardised else metric for metric in metrics]
    return list(dict.fromkeys(part for whole in wholes for part in case.task.parts_of(whole)))


def _cell(table: AttributeCounts, group: str) -> tuple[str, ...]:
    return table.members.get(group, (group,))


def _band(case: Case, pairs: GroupPairs, metric: Metric) -> tuple[float, float]:
    return case.policy.band(metric, case.task.rules_for(case.rules, pairs.attribute.of_class))


def _gaps_of(case: Case, reasons: Iterable[Reason]) -> tuple[AcceptedGap, ...]:
    failing = {}
    for reason in filter(_is_failing_gap, reasons):
        for _, pairs, indexes in reason.gaps:
            for index in indexes.tolist():
                names = pairs.pair_names(index)
                failing[pairs.attribute.key, names] = pairs, index
                # Of several classes, what one gains another loses. So they are accepted together.
                for table in case.tables_of(pairs.attribute):
                    of_class = next(iter(table.pairs.values()))
                    if (own_index := of_class.index(*names)) is not None:
                        failing.setdefault((table.attribute.key, names), (of_class, own_index))
        if len(failing) > MOST_PAIRS:
            raise InputError(
                f"Over {MOST_PAIRS:,} pairs of groups fail, which is too many to accept. Make "
                "fewer groups with `merge` or `bins`, or lower audit.intersections."
            )
    return tuple(gap for pair in failing.values() for gap in _gaps_of_pair(case, *pair))


def _gaps_of_pair(case: Case, pairs: GroupPairs, index: int) -> Iterator[AcceptedGap]:
    """Another sample would give another figure, so a ceiling is the far end of an interval."""
    table = pairs.attribute
    for metric in _parts(case, [own for own in case.metrics if own in pairs.metrics]):
        gap = pairs.gap_at(metric, index)
        size = _size_of(gap, metric)
        if size is None:
            continue
        tolerance = _band(case, pairs, metric)[1]
        ceiling = size.narrowed(metric, tolerance).most
        group, other = pairs.pair_names(index)
        yield AcceptedGap(
            attributes=table.parts,
            group=_cell(table, group),
            other=_cell(table, other),
            metric=metric.name,
            is_higher=size.is_higher == (gap.group == group),
            is_reference=other == table.reference,
            size=size.value,
            ceiling=max(ceiling, tolerance),
            is_tolerated=ceiling <= tolerance,
            of_class=table.of_class,
        )


def _first_past_ceiling(case: Case, reason: Reason, ceilings: AcceptedGaps) -> Statement | None:
    """A failing gap that has no ceiling, or whose whole interval lies beyond its ceiling."""
    for failing, pairs, indexes in reason.gaps:
        table = pairs.attribute
        for metric in _parts(case, [failing]):
            band = _band(case, pairs, metric)
            # Of a compound gap, one part may fail while the other is only in doubt.
            if failing.is_compound and reason.kind != "past_ceiling":
                is_flagged = pairs.flagged([failing], metric.measure)[indexes]
            else:
                is_flagged = np.ones(len(indexes), dtype=bool)
            for index in indexes[is_flagged].tolist():
                gap = pairs.gap_at(metric, index)
                size = _size_of(gap, metric)
                if size is None and not failing.is_compound:
                    return reason.describe()
                if size is None or size.value <= band[1]:
                    continue
                if not table.intersection_of:  # among many small cells, some always lie far out
                    size = size.narrowed(metric, band[1])
                names = (gap.group, gap.reference)
                upper, lower = (
                    _cell(table, name) for name in (names if size.is_higher else names[::-1])
                )
                ceiling = ceilings.ceiling(metric.name, table.parts, upper, lower, table.of_class)
                if ceiling is None or size.least > ceiling:
                    return statement("flagged", **vars(gap), band=band, also=[])
    return None
