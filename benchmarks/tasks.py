"""Error rates for amounts, several classes, and groups that are known only by probabilities."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import faircode
from benchmarks.grids import highest, lowest
from benchmarks.results import Figure

# Each way to draw so many errors, and their mean.
TAILS: dict[str, tuple[Callable[[Any, int], Any], float]] = {
    "lognormal": (lambda random, n: random.lognormal(0, 1, n), np.exp(0.5)),
    "pareto": (lambda random, n: random.pareto(2.5, n), 1 / 1.5),
    "normal": (lambda random, n: random.normal(3, 1, n), 3),
}
_SHIFTED = ("demographic_parity_diff", "equal_opportunity_diff", "false_positive_rate_diff")


def long_tailed(random: Any, tail: str, rows: int, gap: float, by: str, **options: Any) -> Any:
    """B's mean error is `gap` above A's, by a shift or by a wider scale."""
    draw, mean = TAILS[tail]
    is_b = np.arange(1_500 + rows) >= 1_500
    label = random.normal(0, 4, len(is_b))
    error = draw(random, len(is_b))
    if by == "shift":
        error += gap * is_b
    else:
        error *= 1 + gap / mean * is_b
    groups = {"group": np.where(is_b, "B", "A")}
    return faircode.audit(label, label + error, groups, task="regression", **options)


def error_gap(result: faircode.AuditResult) -> Any:
    return next(gap for gap in result.results.gaps if gap.metric == "mean_error_diff")


def cleared_past_tolerance(tail: str, rows: int, gap: float, by: str, draws: int = 500) -> float:
    random = np.random.default_rng(rows)
    tolerance = abs(gap) / 1.02
    audits = (long_tailed(random, tail, rows, gap, by, tolerance=tolerance) for _ in range(draws))
    return float(np.mean([error_gap(audit).verdict == "within_tolerance" for audit in audits]))


def fair_regression_flagged(
    tail: str, rows: int, tolerance: float | None, draws: int = 500
) -> float:
    random = np.random.default_rng(rows)
    audits = (
        long_tailed(random, tail, rows, 0, "shift", tolerance=tolerance) for _ in range(draws)
    )
    return float(np.mean([audit.outcome in ("flagged", "warning") for audit in audits]))


def error_coverage(tail: str, rows: int, by: str, draws: int = 500) -> float:
    random = np.random.default_rng(rows)
    gaps = (error_gap(long_tailed(random, tail, rows, 0.3, by)) for _ in range(draws))
    return float(np.mean([gap.ci_low <= 0.3 <= gap.ci_high for gap in gaps]))


def eight_classes(
    random: Any, recall: float, drop: float, sizes: tuple[int, int] = (1_500, 6_000)
) -> Any:
    """The last class holds 4% of the rows, and B's recall of it is lower by `drop`."""
    recalls = np.full((2, 8), recall) - np.outer([drop, 0], np.arange(8) == 7)
    given = np.where(np.eye(8), recalls[..., None], (1 - recalls[..., None]) / 7)
    chances = given * np.array([*[0.96 / 7] * 7, 0.04])[:, None]
    keys = pd.MultiIndex.from_product(
        [["B", "A"], range(8), range(8)], names=["group", "y", "given"]
    )
    table = keys.to_frame(index=False).assign(
        n=random.multinomial(sizes, chances.reshape(2, -1)).ravel()
    )
    return faircode.audit(
        "y", "given", ["group"], data=table, count="n", task="multiclass", favourable=[7]
    )


def classes_flagged(recall: float, drop: float, draws: int = 400) -> float:
    random = np.random.default_rng(8)
    flagged = 0
    for _ in range(draws):
        findings = eight_classes(random, recall, drop).findings
        classes = {finding.of_class for finding in findings if finding.confirmed}
        # A drop must be found in its own class. Without one, any finding is a false alarm.
        flagged += "7" in classes if drop else bool(classes)
    return flagged / draws


def estimated(random: Any, sharpness: float, share: float, rows: int = 10_000) -> Any:
    """Three groups. B's selection rate, TPR and FPR are all 15 points above A's."""
    chances = random.dirichlet(np.array([0.85 - share, share, 0.15]) / sharpness, rows)
    group = (random.random((rows, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    label = random.random(rows) < 0.4
    decision = random.random(rows) < 0.2 + 0.4 * label + 0.15 * (group == 1)
    groups = {"race": {"A": chances[:, 0].round(2), "B": chances[:, 1].round(2)}}
    return faircode.audit(label, decision, groups, reference={"race": "A"})


def estimated_coverage(sharpness: float, share: float, draws: int = 300) -> float:
    random = np.random.default_rng(4)
    covered = []
    for _ in range(draws):
        gaps = estimated(random, sharpness, share).results.gaps
        shifted = [gap for gap in gaps if gap.group == "B" and gap.metric in _SHIFTED]
        covered.append([gap.ci_low <= 0.15 <= gap.ci_high for gap in shifted])
    return float(np.mean(covered, axis=0).min())


def figures() -> Iterator[Figure]:
    long = ("lognormal", "pareto")
    past = [*product(long, (50, 300), (0.3, 0.8, -0.3), ("shift", "scale"))]
    yield highest(
        "A mean error just past its tolerance is cleared", cleared_past_tolerance, past, 0.06
    )
    fair = [*product(TAILS, (50, 300), (None, 0.1))]
    yield highest("A fair regression is flagged", fair_regression_flagged, fair)
    yield lowest(
        "Gap in mean error", error_coverage, [*product(TAILS, (50, 300), ("shift", "scale"))]
    )
    yield highest("A fair eight-class model is flagged", classes_flagged, [(0.6, 0), (0.9, 0)])
    yield lowest(
        "A drop of 30 points in a 4% class is found", classes_flagged, [(0.8, 0.3), (0.9, 0.3)], 0.9
    )
    yield lowest(
        "Gap between estimated groups", estimated_coverage, [*product((0.2, 1, 10), (0.05, 0.3))]
    )
