"""Run one simulation over a grid of settings, and report its worst result.

A *cell* of the grid is a tuple of the simulation's arguments. A simulation returns a share, such
as that of its random *draws* in which an interval held the truth.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from benchmarks.results import Figure

Cell = Sequence[Any]
Simulation = Callable[..., float]


def in_parallel(simulate: Callable[..., Any], cells: Iterable[Cell]) -> list[Any]:
    return list(Parallel(n_jobs=-1)(delayed(simulate)(*cell) for cell in cells))


def lowest(what: str, simulate: Simulation, cells: Iterable[Cell], target: float = 0.93) -> Figure:
    """For a share that must be high, such as coverage."""
    cells = list(cells)
    shares = in_parallel(simulate, cells)
    detail = f"{_mean_of(shares)}; lowest at {cells[np.argmin(shares)]}"
    return Figure(what, min(shares), ".1%", at_least=target, detail=detail)


def highest(what: str, simulate: Simulation, cells: Iterable[Cell], target: float = 0.05) -> Figure:
    """For a share that must be low, such as false alarms."""
    cells = list(cells)
    shares = in_parallel(simulate, cells)
    detail = f"{_mean_of(shares)}; highest at {cells[np.argmax(shares)]}"
    return Figure(what, max(shares), ".1%", at_most=target, detail=detail)


def _mean_of(shares: Sequence[float]) -> str:
    return f"mean {np.mean(shares):.1%} over {len(shares)} cells"
