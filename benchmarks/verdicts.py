"""How often an audit, or a comparison of two, reaches the wrong verdict."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

import faircode
from benchmarks.grids import highest, lowest
from benchmarks.results import Figure
from faircode.comparing.changes import Change, gap_changes
from faircode.comparing.pairing import pair_groups
from faircode.comparing.same_rows import correlations
from faircode.counting.coded import CodedRows
from faircode.counting.groups import Grouping
from faircode.counts import AttributeCounts, Counts
from faircode.spec import Rules
from faircode.tasks import TASKS, metric_named


def false_alarms(groups: int, size: int | None, tpr: float, fpr: float) -> float:
    """A size of None spreads the groups from 10 to 5,000 rows."""
    random = np.random.default_rng(7)
    draws = 1000 if groups <= 5 else 200
    sizes = np.geomspace(10, 5000, groups).round().astype(int) if size is None else [size] * groups
    cells = np.array([tpr, fpr, 1 - tpr, 1 - fpr]) / 2
    alarms = 0
    for _ in range(draws):
        counts = {
            name: faircode.Confusion(tp=tp, fp=fp, fn=fn, tn=tn)
            for name, (tp, fp, fn, tn) in enumerate(random.multinomial(sizes, cells))
        }
        result = faircode.audit_counts(counts)
        flagged = any(gap.verdict == "flagged" for gap in result.results.gaps)
        alarms += flagged or any(finding.confirmed for finding in result.findings)
    return alarms / draws


def power(rate: float, against_reference: bool, draws: int = 1000) -> float:
    """Groups 1 and 0 (the reference) differ by 0.20, or groups 1 and 2 do, either side of it."""
    random = np.random.default_rng(8)
    found = 0
    other = "0" if against_reference else "2"
    fprs = rate + np.array(
        [0, 0.2, 0, 0, 0, 0] if against_reference else [0.1, 0.2, 0, 0.1, 0.1, 0.1]
    )
    metric = metric_named("false_positive_rate_diff")
    for _ in range(draws):
        drawn = zip(random.binomial(400, 0.7, 6), random.binomial(400, fprs), strict=True)
        counts = {
            name: faircode.Confusion(tp=tp, fn=400 - tp, fp=fp, tn=400 - fp)
            for name, (tp, fp) in enumerate(drawn)
        }
        result = faircode.audit_counts(counts, reference=0)
        [pairs] = pair_groups(result.counts, result.rules, TASKS["binary"].metrics)
        found += bool(pairs.flagged([metric])[pairs.index("1", other)])
    return found / draws


def _counts(group: Any, labels: Any, decisions: Any) -> Counts:
    by_group = np.bincount(group * 4 + labels * 2 + decisions, minlength=8).reshape(2, 4)
    first, second, overall = (
        faircode.Confusion(tn=tn, fp=fp, fn=fn, tp=tp)
        for tn, fp, fn, tp in (*by_group, by_group.sum(axis=0))
    )
    return Counts(overall, (AttributeCounts("g", "0", {"0": first, "1": second}),))


def _changes(random: Any, rows: int, redrawn: float, gap: float, shift: float) -> Sequence[Change]:
    """Between two versions on the same rows, of which a share `redrawn` is decided anew.

    Group 1's TPR and FPR lie `gap` higher in the old version, and `shift` more in the new.
    """
    group = np.arange(2 * rows) % 2
    labels = random.integers(0, 2, 2 * rows)
    chance = 0.2 + 0.4 * labels + gap * group
    old_draw = random.random(2 * rows)
    new_draw = np.where(random.random(2 * rows) < redrawn, random.random(2 * rows), old_draw)
    old = (old_draw < chance).astype(int)
    new = (new_draw < chance + shift * group).astype(int)

    old_counts = _counts(group, labels, old)
    new_counts = _counts(group, labels, new)
    coded = CodedRows(labels, new, (Grouping(group, ("0", "1"), "g"),))
    paired = correlations(coded, old, new_counts, Rules())
    return gap_changes(old_counts, new_counts, Rules(), paired, TASKS["binary"].metrics)


def _true_changes(gap: float, shift: float) -> dict[str, float]:
    """By metric. Group 0 has a TPR of 0.6 and an FPR of 0.2, and half of the labels are 1."""

    def precision(lift: float) -> float:
        return (0.6 + lift) / (0.8 + 2 * lift)

    return {
        "demographic_parity_diff": shift,
        "disparate_impact_ratio": shift / 0.4,
        "equal_opportunity_diff": shift,
        "false_positive_rate_diff": shift,
        "equalized_odds_diff": abs(gap + shift) - gap,
        "predictive_parity_diff": precision(gap + shift) - precision(gap),
        "accuracy_equality_diff": 0,
        "false_positive_rate_ratio": shift / 0.2,
        "false_negative_rate_ratio": -shift / 0.4,
        "adverse_rate_ratio": -shift / 0.6,
    }


def _holds(change: Change, truth: float) -> bool:
    low = -np.inf if change.ci_low is None else change.ci_low
    high = np.inf if change.ci_high is None else change.ci_high
    return low <= truth <= high


def paired_coverage(
    rows: int, redrawn: float, gap: float, shift: float, draws: int = 1500
) -> float:
    """The lowest coverage of any metric, over the draws in which it is defined."""
    random = np.random.default_rng(9)
    truths = _true_changes(gap, shift)
    held: dict[str, list[bool]] = {metric: [] for metric in truths}
    for _ in range(draws):
        for change in _changes(random, rows, redrawn, gap, shift):
            if change.change is not None:
                held[change.metric].append(_holds(change, truths[change.metric]))
    return min(float(np.mean(own)) for own in held.values())


def wrongly_worse(rows: int, redrawn: float, gap: float, draws: int = 1000) -> float:
    random = np.random.default_rng(10)
    called_worse = 0
    for _ in range(draws):
        changes = _changes(random, rows, redrawn, gap, shift=0)
        called_worse += any(change.verdict == "worse" for change in changes)
    return called_worse / draws


def figures() -> Iterator[Figure]:
    rates = [(0.02, 0.02), (0.9, 0.1), (0.5, 0.5)]
    fair = [
        (groups, size, tpr, fpr)
        for groups, size, (tpr, fpr) in product((2, 5, 20, 50), (10, 200, 5000, None), rates)
    ]
    yield highest("False alarms on a fair model, highest cell", false_alarms, fair)
    gaps = product((0.1, 0.4), (True, False))
    yield lowest("An FPR gap of 0.20 is flagged, lowest cell", power, gaps, target=0.95)
    sizes = (60, 400, 3000)
    changes = [(0, 0), (0.2, -0.1), (0.1, 0.02)]
    cells = [
        (rows, redrawn, gap, shift)
        for rows, redrawn, (gap, shift) in product(sizes, (0.02, 0.3), changes)
    ]
    yield lowest("Paired change coverage, lowest cell and metric", paired_coverage, cells)
    same = product(sizes, (0.02, 0.3, 1), (0, 0.2))
    yield highest("An equally fair version is called worse, highest cell", wrongly_worse, same)
