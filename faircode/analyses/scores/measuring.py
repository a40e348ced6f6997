"""Gathers all the figures of an audit's scores."""

from math import inf, nextafter

import numpy as np

from faircode.analyses.scores.bins import ScoreBins, ScoredGroup
from faircode.analyses.scores.calibration import Calibration
from faircode.analyses.scores.cutoffs import OtherCutoffs
from faircode.analyses.scores.ranking import group_scores
from faircode.analyses.stored import Cutoff, GroupScores, Scores, SweepPoint
from faircode.count_table import BIN
from faircode.counting.row_counter import RowCounter
from faircode.counts import Counts
from faircode.measures.rates import TRUE_POSITIVE_RATE
from faircode.privacy.spacing import Spacing


def measure_scores(counter: RowCounter, counts: Counts, least: int) -> tuple[Scores, list[Spacing]]:
    """The figures, and the spacings that kept their cutoffs at least `least` people apart.

    A cutoff that is published bars its close neighbours, so the more useful figures come first.
    """
    bins = ScoreBins(counter, least)
    attributes = [attribute for attribute in counts.single if not attribute.information]
    scored = {attribute.name: bins.groups_of(attribute) for attribute in attributes}
    of_groups = [spacing for groups in scored.values() for spacing in _spacings(groups)]
    calibration = Calibration(bins, of_groups)
    of_everyone = bins.spacing(bins.everyone)
    of_everyone.publish(calibration.edges)
    recall = _matched_recall(counts)

    by_group: list[GroupScores] = []
    sweep: list[SweepPoint] = []
    cutoffs: list[Cutoff] = []
    for attribute in attributes:
        groups = scored[attribute.name]
        bands = calibration.of(attribute, groups)
        spacings = [of_everyone, *_spacings(groups)]
        others = OtherCutoffs(bins, attribute.name, list(groups.values()), spacings)
        cutoffs += others.near_the_audited(counts.overall)
        sweep += others.sweep()
        for name, group in groups.items():
            subject = (attribute.name, name)
            by_group.append(group_scores(bins, subject, group, recall, bands.get(name, ())))

    median = _median(bins)
    scores = Scores(
        lowest=float(bins.low[-1]),
        highest=float(bins.high[0]),
        threshold=counter.spec.threshold,
        matched_recall=recall,
        groups=tuple(by_group),
        sweep=tuple(sweep),
        median=median,
        above_median={} if median is None else _people_above(median, counter, counts),
        cutoffs=tuple(cutoffs),
    )
    return scores, [of_everyone, *of_groups]


def _spacings(groups: dict[str, ScoredGroup]) -> list[Spacing]:
    return [group.spacing for group in groups.values() if group.spacing]


def _matched_recall(counts: Counts) -> float:
    """The recall at which groups are compared: the audited one, unless that is all or nothing."""
    recall = TRUE_POSITIVE_RATE.estimate(counts.overall)
    return recall.value if recall and 0 < recall.value < 1 else 0.5


def _median(bins: ScoreBins) -> float | None:
    """It is None where the bins do not give it exactly."""
    if bins.spec.person and not bins.spec.exact_median:
        return None
    running = bins.rows.cumsum()
    middle = np.searchsorted(running, [(running[-1] + 1) // 2, running[-1] // 2 + 1])
    if (bins.low < bins.high)[middle].any():
        return None
    return float(bins.low[middle].mean())


def _people_above(median: float, counter: RowCounter, counts: Counts) -> dict[str, dict[str, int]]:
    """By attribute and group, if the spec asks for them."""
    spec = counter.spec
    if not spec.exact_median:
        return {}
    recorded = [attribute for attribute in counts.attributes if not attribute.information]
    keys = [(*spec.roles_of(attribute.parts), BIN) for attribute in recorded]
    above = {}
    for attribute, table in zip(recorded, counter.tables(keys), strict=True):
        by = spec.roles_of(attribute.parts)
        halves = table.banded([nextafter(median, inf)]).margin([*by, "band"])
        # Each group has its lower half, and then its upper one.
        upper = [half.heads for half in halves.values()][1::2]
        above[attribute.name] = dict(zip(table.key(by).names, upper, strict=False))
    return above
