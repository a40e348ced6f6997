"""Error rates for a regression's ratio of actual to predicted, and for its correlation."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import faircode
from benchmarks.grids import highest, in_parallel, lowest
from benchmarks.results import Figure

METRICS = {"actual_to_predicted_ratio": 1, "correlation_diff": 0}  # with the value of a fair model
SHAPES = ("normal", "lognormal", "counts")


def claims(random: Any, rows: int, excess: float = 1) -> pd.DataFrame:
    """Counts with a mean of 0.2. B's are `excess` times what is predicted."""
    group = random.choice(["A", "B"], rows)
    expected = random.gamma(4, 0.05, rows)
    label = random.poisson(expected * np.where(group == "B", excess, 1))
    return pd.DataFrame({"group": group, "label": label, "decision": expected})


def fair(random: Any, shape: str, rows: int) -> pd.DataFrame:
    """B has `rows` rows, and A has 3,000 that are drawn alike."""
    size = 3_000 + rows
    known = random.normal(0, 0.8, size)
    unknown = random.normal(0, 0.6, size)
    table = claims(random, size)
    if shape == "normal":
        table = table.assign(label=5 + known + unknown, decision=5 + known)
    elif shape == "lognormal":
        table = table.assign(label=np.exp(known + unknown), decision=np.exp(known + 0.18))
    return table.assign(group=np.where(np.arange(size) < rows, "B", "A"))


def audit(table: pd.DataFrame) -> faircode.AuditResult:
    return faircode.audit(
        "label", "decision", ["group"], data=table, task="regression", reference={"group": "A"}
    )


def of_fair_models(shape: str, rows: int, draws: int = 300) -> dict[str, float]:
    """The coverage of each of METRICS where it is defined, and the share that is `flagged`."""
    random = np.random.default_rng(rows)
    results = [audit(fair(random, shape, rows)) for _ in range(draws)]
    outcomes = [result.outcome for result in results]
    found = {"flagged": float(np.isin(outcomes, ["flagged", "warning"]).mean())}
    gaps = pd.concat(result.gaps for result in results)
    for metric, true in METRICS.items():
        own = gaps[gaps.metric == metric].dropna(subset="value")
        holds = (own.ci_low <= true) & (true <= own.ci_high.fillna(np.inf))
        found[metric] = float(holds.mean())
    return found


def useless_passes(shape: str, rows: int, draws: int = 100) -> float:
    """B's predictions are shuffled."""
    random = np.random.default_rng(rows)
    passed = []
    for _ in range(draws):
        table = fair(random, shape, rows)
        table.loc[: rows - 1, "decision"] = random.permutation(table.decision[:rows])
        passed.append(audit(table).outcome == "within_tolerance")
    return float(np.mean(passed))


def excess_flagged(rows: int, draws: int = 100) -> float:
    random = np.random.default_rng(rows)
    outcomes = [audit(claims(random, rows, excess=1.3)).outcome for _ in range(draws)]
    return outcomes.count("flagged") / draws


def figures() -> Iterator[Figure]:
    designs = [*product(SHAPES, (50, 300, 3_000))]
    measured = in_parallel(of_fair_models, designs)
    found = dict(zip(designs, measured, strict=True))

    def look_up(name: str, shape: str, rows: int) -> float:
        return float(found[shape, rows][name])

    for metric in METRICS:
        yield lowest(metric, partial(look_up, metric), designs)
    yield highest("A fair regression is flagged", partial(look_up, "flagged"), designs)
    yield highest("A regression that is useless for one group passes", useless_passes, designs)
    yield lowest("Claims 30% above their prediction are flagged", excess_flagged, [(100_000,)], 0.9)
