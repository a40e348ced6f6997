"""What the analyses add to an audit's record: figures that the groups' counts cannot give.

`Explanation` has a field for each kind. A new one is a tuple of rows, and is empty by default so
that old records open.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from faircode.comparing.gaps import Gap
from faircode.counts import UNKNOWN, Counts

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

    def against_references(self, counts: Counts) -> list[ControlledGap]:
        """The other pairs, and the rows of unknown group, are kept for the gate."""
        references = {(attribute.name, attribute.reference) for attribute in counts.attributes}
        own = (gap for gap in self.controlled if (gap.attribute, gap.reference) in references)
        return [gap for gap in own if gap.group != UNKNOWN]

    def figures(self) -> Iterator[object]:
        """All that it holds, but for the number of tests, which tells of nobody."""
        for name, stored in vars(self).items():
            if isinstance(stored, tuple):
                yield from stored
            elif name != "slices_tried":
                yield stored
