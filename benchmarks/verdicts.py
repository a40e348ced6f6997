"""How often an audit, or a comparison of two, reaches the wrong verdict."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed

import faircode
from benchmarks.coverage import lowest
from benchmarks.results import Figure
from faircode.comparing.changes import Change, gap_changes
from faircode.comparing.group_pairs import pair_groups
from faircode.comparing.same_rows import correlations
from faircode.counting.coded import CodedRows
from faircode.counting.groups import Grouping
from faircode.counts import AttributeCounts, Counts
from faircode.spec import Rules
from faircode.tasks import TASKS, metric_named


def false_alarms(groups: int, size: int | None, tpr: float, fpr: float) -> float:
    """A size of None spreads the groups from 10 to 5,000 rows."""
    random, draws = np.random.default_rng(7), 1000 if groups <= 5 else 200
    sizes = np.geomspace(10, 5000, groups).round().astype(int) if size is None else [size] * groups
    cells, alarms = np.array([tpr, fpr, 1 - tpr, 1 - fpr]) / 2, 0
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
    random, found = np.random.default_rng(8), 0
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
        flagged = np.flatnonzero(pairs.flagged([metric])).tolist()
        found += {"1", other} in [{*pairs.pair_names(index)} for index in flagged]
    return found / draws


def _versions(random: Any, rows: int, redrawn: float, gap: float, shift: float) -> list[Any]:
    """Two versions on the same rows. Group 1's TPR and FPR lie `gap` higher, then `shift` more."""
    group, labels = np.arange(2 * rows) % 2, random.integers(0, 2, 2 * rows)
    chance, draw = 0.2 + 0.4 * labels + gap * group, random.random(2 * rows)
    again = np.where(random.random(2 * rows) < redrawn, random.random(2 * rows), draw)
    old, new = (draw < chance).astype(int), (again < chance + shift * group).astype(int)
    grouping = Grouping(group, ("0", "1"), "g")

    def counts(decisions: Any) -> Counts:
        table = np.bincount(group * 4 + labels * 2 + decisions, minlength=8).reshape(2, 4)
        confusions = [
            faircode.Confusion(tn=tn, fp=fp, fn=fn, tp=tp)
            for tn, fp, fn, tp in (*table, table.sum(0))
        ]
        attribute = AttributeCounts("g", "0", dict(zip("01", confusions, strict=False)))
        return Counts(confusions[2], (attribute,))

    coded = CodedRows(labels, old, (grouping,))
    paired = correlations(replace(coded, decisions=new), old, counts(new), Rules())
    return list(gap_changes(counts(old), counts(new), Rules(), paired, TASKS["binary"].metrics))


def _holds(change: Change, truth: float) -> bool:
    low, high = (
        (-np.inf if change.ci_low is None else change.ci_low),
        (np.inf if change.ci_high is None else change.ci_high),
    )
    return low <= truth <= high


def paired_coverage(
    rows: int, redrawn: float, gap: float, shift: float, draws: int = 1500
) -> float:
    """The lowest coverage of any metric."""
    random = np.random.default_rng(9)
    precision = [(0.6 + lift) / (0.8 + 2 * lift) for lift in (gap, gap + shift)]
    truths = [
        shift,
        shift / 0.4,
        shift,
        shift,
        abs(gap + shift) - gap,
        precision[1] - precision[0],
        0,
        shift / 0.2,
        -shift / 0.4,
        -shift / 0.6,
    ]
    held = [
        [
            np.nan if c.change is None else _holds(c, truth)
            for c, truth in zip(_versions(random, rows, redrawn, gap, shift), truths, strict=True)
        ]
        for _ in range(draws)
    ]
    return float(np.nanmean(np.array(held, dtype=float), axis=0).min())


def wrongly_worse(rows: int, redrawn: float, gap: float, draws: int = 1000) -> float:
    random = np.random.default_rng(10)
    comparisons = (_versions(random, rows, redrawn, gap, 0) for _ in range(draws))
    return sum(any(c.verdict == "worse" for c in changes) for changes in comparisons) / draws


def highest(what: str, measure: Any, cells: list[Any]) -> Figure:
    found = Parallel(-1)(delayed(measure)(*cell) for cell in cells)
    detail = (
        f"mean {np.mean(found):.1%} over {len(cells)} cells; highest at {cells[np.argmax(found)]}"
    )
    return Figure(what, max(found), ".1%", at_most=0.05, detail=detail)


def figures() -> Iterator[Figure]:
    rates = [(0.02, 0.02), (0.9, 0.1), (0.5, 0.5)]
    fair = [(g, n, *r) for g, n, r in product((2, 5, 20, 50), (10, 200, 5000, None), rates)]
    yield highest("False alarms on a fair model, highest cell", false_alarms, fair)
    gaps = list(product((0.1, 0.4), (True, False)))
    yield lowest("An FPR gap of 0.20 is flagged, lowest cell", power, gaps, target=0.95)
    sizes, redrawn = (60, 400, 3000), (0.02, 0.3)
    cells = [
        (n, r, *change)
        for n, r, change in product(sizes, redrawn, [(0, 0), (0.2, -0.1), (0.1, 0.02)])
    ]
    yield lowest("Paired change coverage, lowest cell and metric", paired_coverage, cells)
    same = list(product(sizes, (0.02, 0.3, 1), (0, 0.2)))
    yield highest("An equally fair version is called worse, highest cell", wrongly_worse, same)
