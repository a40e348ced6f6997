"""What the analyses add to an audit's record: figures that the groups' counts cannot give.

`Explanation` has a field for each kind. A new one is a tuple of rows, and is empty by default so
that old records open.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf

from faircode.comparing.gaps import Gap
from faircode.counts import UNKNOWN, Counts, Verdict
from faircode.measures.base import Side

TOO_FEW_MATCHED = "too few cases have a match"
TOO_MANY_BLANK = "too many cases have a blank control"
NEVER_CLEARED = (TOO_FEW_MATCHED, TOO_MANY_BLANK)
ROUNDED = "rounded, so that it gives no small cell away"
WITHHELD = "withheld: it would give a small cell away"


@dataclass(frozen=True, kw_only=True)
class ControlledGap(Gap):
    """A row of controlled.csv: `value` is at the group's own mix. The counts are of all cases."""

    raw: float | None = None
    raw_ci_low: float | None = None
    raw_ci_high: float | None = None
    unmatched_share: float | None = None


@dataclass(frozen=True, kw_only=True)
class StratumGap(Gap):
    """A row of strata.csv. With `is_hidden`, the average over the strata hides its gap."""

    stratum: str
    is_hidden: bool = False


@dataclass(frozen=True, kw_only=True)
class Slice:
    """A row of slices.csv. The interval and `p_adjusted` allow for every cell that was searched."""

    slice: str
    rate: str
    numerator: int
    denominator: int
    value: float
    rest: float
    ci_low: float
    ci_high: float
    p_adjusted: float
    confirmed: bool


@dataclass(frozen=True, kw_only=True)
class Driver:
    """A row of drivers.csv: one input's part of a gap."""

    attribute: str
    group: str
    reference: str
    metric: str
    feature: str
    contribution: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True, kw_only=True)
class Cutoff:
    """A row of cutoffs.csv. The ratio and the gap are between the groups furthest apart.

    The error gap is equalized odds'. Its interval and the ratio's allow for picking those groups.
    """

    attribute: str
    threshold: float
    is_audited: bool
    selection_rate: float
    recall: float | None = None
    impact_ratio: float | None = None
    impact_ratio_low: float | None = None
    impact_ratio_high: float | None = None
    error_gap: float | None = None
    error_gap_low: float | None = None
    error_gap_high: float | None = None


@dataclass(frozen=True, kw_only=True)
class Shortlisted:
    """More are `selected` than there are `places` where people tie at the cut."""

    lists: int
    places: int
    selected: int


@dataclass(frozen=True, kw_only=True)
class ShortlistGap:
    """A row of shortlist.csv: the gap in selection if the shortlist had this `size`.

    The size is a number of places, or a share. With lists, all figures are those within them.
    """

    attribute: str
    group: str
    reference: str
    size: float
    is_audited: bool
    rate: float
    reference_rate: float
    value: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True, kw_only=True)
class EqualScoreGap:
    """A row of at_equal_score.csv: how far the group's outcome lies above its reference's.

    It is taken at the group's own mix of scores. An outcome that `is_share` is yes or no.
    """

    attribute: str
    group: str
    reference: str
    outcome: str
    value: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_adjusted: float | None = None
    n_group: int
    n_reference: int
    unmatched_share: float | None = None
    tolerance: float
    verdict: Verdict = "undefined"
    note: str = ""
    is_label: bool
    is_share: bool

    def verdict_at(self, limit: float, alpha: float, side: Side | None = None) -> Verdict:
        """With `side`, only a gap to that side counts."""
        if self.value is None or self.ci_low is None or self.ci_high is None:
            return "undefined"
        lowest = -inf if side == "higher" else -limit
        highest = inf if side == "lower" else limit
        if not lowest <= self.value <= highest and (self.p_adjusted or 0) < alpha:
            return "flagged"
        is_inside = lowest <= self.ci_low and self.ci_high <= highest
        return "within_tolerance" if is_inside and not self.note else "inconclusive"


@dataclass(frozen=True)
class Measured:
    value: float
    ci_low: float
    ci_high: float
    denominator: int


@dataclass(frozen=True)
class CalibrationBin:
    mean_score: float
    observed: Measured


@dataclass(frozen=True, kw_only=True)
class GroupScores:
    """Curves are left out for a group below `min_denominator`, where they would trace people."""

    attribute: str
    group: str
    positives: int
    negatives: int
    auc: Measured | None = None
    matched_fpr: Measured | None = None
    matched_precision: Measured | None = None
    roc: tuple[tuple[float, float], ...] = ()
    calibration: tuple[CalibrationBin, ...] = ()
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class SweepPoint:
    """One shared cutoff. Gaps are the widest among groups that reach `min_denominator`."""

    attribute: str
    threshold: float
    selection_rate: float
    accuracy: float | None
    tpr_gap: float | None
    fpr_gap: float | None


@dataclass(frozen=True, kw_only=True)
class Scores:
    """With the spec's `exact_median`, `above_median` counts people by attribute and group."""

    lowest: float
    highest: float
    threshold: float | None
    matched_recall: float
    groups: tuple[GroupScores, ...]
    sweep: tuple[SweepPoint, ...]
    median: float | None
    above_median: dict[str, dict[str, int]]
    cutoffs: tuple[Cutoff, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """What needs more than the stored counts. `slices_tried` counts the cells and rates tested."""

    controlled: tuple[ControlledGap, ...] = ()
    strata: tuple[StratumGap, ...] = ()
    slices: tuple[Slice, ...] = ()
    slices_tried: int = 0
    drivers: tuple[Driver, ...] = ()
    shortlisted: Shortlisted | None = None
    within_lists: tuple[ControlledGap, ...] = ()
    shortlist_sizes: tuple[ShortlistGap, ...] = ()
    at_equal_score: tuple[EqualScoreGap, ...] = ()

    def against_references(self, counts: Counts) -> list[ControlledGap]:
        return against_references(self.controlled, counts)

    def figures(self) -> Iterator[object]:
        """All that it holds, but for the number of tests, which tells of nobody."""
        for name, stored in vars(self).items():
            if isinstance(stored, tuple):
                yield from stored
            elif stored is not None and name != "slices_tried":
                yield stored


def against_references(gaps: Sequence[ControlledGap], counts: Counts) -> list[ControlledGap]:
    """The other pairs, and the rows of unknown group, are kept for the gate."""
    references = {(attribute.name, attribute.reference) for attribute in counts.attributes}
    own = (gap for gap in gaps if (gap.attribute, gap.reference) in references)
    return [gap for gap in own if gap.group != UNKNOWN]
