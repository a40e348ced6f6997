"""How often monitoring raises an alarm that it should not, and how surely one that it should."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import faircode
from benchmarks.grids import highest, in_parallel
from benchmarks.results import Figure

MONTHS = pd.period_range("2016-01", periods=120, freq="M").astype(str).to_numpy()
SEASON = 0.08 * np.sin(np.arange(120) * np.pi / 6)


def simulated(random: Any, sizes: tuple[int, int], gaps: Any, level: float = 0.5) -> pd.DataFrame:
    """As counts. `gaps` is added to B's rate of positive decisions: by month, and then by label."""
    keys = pd.MultiIndex.from_product(
        [MONTHS, ["B", "A"], [0, 1], [0, 1]], names=["month", "group", "label", "decision"]
    )
    # The axes are the month, the group and the label.
    by_label = np.array([-0.15, 0.15])
    only_in_b = np.array([[1], [0]])
    gaps_by_group = np.broadcast_to(gaps, (120, 2))[:, None] * only_in_b
    rates = level + SEASON[:, None, None] + by_label + gaps_by_group
    chances = np.stack([1 - rates, rates], axis=-1).reshape(120, 2, 4) / 2
    return keys.to_frame(index=False).assign(count=random.multinomial(sizes, chances).ravel())


def monitored(table: pd.DataFrame, **options: Any) -> faircode.MonitorResult:
    options = {"count": "count", "reference": {"group": "A"}} | options
    label = "label" if table.label.notna().any() else None
    return faircode.monitor(label, "decision", ["group"], "month", data=table, **options)


def ever_alarms(table: pd.DataFrame, every: int, **options: Any) -> bool:
    """A gap's alarm is remembered. The others speak of the present, so it is asked as it grows."""
    months = np.unique(table.month)
    for last in months[::-every]:
        result = monitored(table[table.month <= last], **options)
        if result.alarm or result.judgement.alarms:
            return True
    return False


def false_alarms(
    sizes: tuple[int, int], gap: float, draws: int = 400, against: str = "all"
) -> float:
    """The selection rate, TPR and FPR gaps are all at the tolerance; ratios are inside theirs."""
    random = np.random.default_rng(sizes)
    tables = (simulated(random, sizes, gap, level=0.55) for _ in range(draws))
    options = {"min_ratio": 0.75, "favourable": "positive", "gate": {"against": against}}
    return float(np.mean([ever_alarms(table, len(MONTHS), **options) for table in tables]))


def delay(
    jump: tuple[float, float], sizes: tuple[int, int] = (300, 1_000), draws: int = 200
) -> float:
    """The median number of periods, counting the first, until the alarm."""
    random = np.random.default_rng(1)
    jump_at = 80
    gaps = (np.arange(120) >= jump_at)[:, None] * np.array(jump)
    delays = []
    for _ in range(draws):
        alarms = monitored(simulated(random, sizes, gaps)).judgement.alarms
        raised = [int(np.searchsorted(MONTHS, alarm.raised)) for alarm in alarms]
        delays.append(min(raised, default=len(MONTHS)) - jump_at + 1)
    return float(np.median(delays))


@dataclass(frozen=True)
class Design:
    """Each figure is a number, or an array that broadcasts to months by groups A, B, C and so on.

    `tpr` and `fpr` are the chances of a positive decision, and `labelled` that of having a label.
    """

    rows: Any = (2_000, 400)
    base_rate: Any = 0.3
    tpr: Any = 0.7
    fpr: Any = 0.2
    labelled: Any = 1.0
    months: int = 24
    options: dict[str, Any] = field(default_factory=dict)

    def draw(self, random: Any) -> pd.DataFrame:
        """As counts. The number of rows varies by chance too."""
        shape = self.months, np.shape(self.rows)[-1]
        rows, base, tpr, fpr, labelled = (
            np.broadcast_to(figure, shape)
            for figure in (self.rows, self.base_rate, self.tpr, self.fpr, self.labelled)
        )
        tn = (1 - base) * (1 - fpr)
        fp = (1 - base) * fpr
        fn = base * (1 - tpr)
        tp = base * tpr
        chances = [cell * labelled for cell in (tn, fp, fn, tp)]
        chances += [(tn + fn) * (1 - labelled), (fp + tp) * (1 - labelled)]
        keys = pd.MultiIndex.from_product(
            [MONTHS[: self.months], [*"ABCDEFGH"][: shape[1]], [0, 1, None], [0, 1]],
            names=["month", "group", "label", "decision"],
        )
        counts = random.poisson(rows[..., None] * np.stack(chances, axis=-1))
        return keys.to_frame(index=False).assign(count=counts.ravel()).query("count > 0")

    def share(self, holds: Callable[[faircode.MonitorResult], Any], draws: int) -> float:
        """Of so many histories, those whose result this is true of."""
        random = np.random.default_rng(0)
        results = (monitored(self.draw(random), **self.options) for _ in range(draws))
        return float(np.mean([holds(result) for result in results]))


def lately(before: Any, after: Any, last: int = 4, months: int = 24) -> Any:
    """A figure that changes for the last few months."""
    return np.where(np.arange(months)[:, None] >= months - last, after, before)


WAITING = {"labels_take": "6 months"}
# Steady at a half for a year, and then falling by 28% a month.
_SLIDE = 0.5 * 0.72 ** np.arange(-11, 13).clip(0)[:, None]
MUST_ALARM = {
    "A TPR gap of 25 points at a base rate of 5%, with 2% of labels missing": Design(
        rows=(2_000, 1_000), base_rate=0.05, tpr=(0.75, 0.5), fpr=0.1, labelled=0.98
    ),
    "The base rate falls from 20% to 5% after three months; a gap of 30 points from month 19": (
        Design(
            rows=(2_000, 1_000),
            base_rate=lately(0.2, 0.05, 33, 36),
            tpr=lately(0.75, (0.75, 0.45), 18, 36),
            fpr=0.1,
            months=36,
        )
    ),
    "Inverted for four months": Design(tpr=lately(0.7, 0.3), fpr=lately(0.2, 0.8)),
    "Inverted for four months, whose labels are not due": Design(
        tpr=lately(0.7, 0.3), fpr=lately(0.2, 0.8), options=WAITING
    ),
    "Inverted from the start": Design(tpr=0.3, fpr=0.8),
    "Everyone refused for four months": Design(tpr=lately(0.7, 0), fpr=lately(0.2, 0)),
    "Everyone refused for four months, without labels": Design(
        tpr=lately(0.7, 0), fpr=lately(0.2, 0), labelled=0
    ),
    "Everyone approved from the start, without labels": Design(tpr=1, fpr=1, labelled=0),
    "Random for four months": Design(tpr=lately(0.7, 0.35), fpr=lately(0.2, 0.35)),
    "Recall falls from 80% to 13%": Design(tpr=lately(0.8, 0.13), fpr=lately(0.15, 0.005)),
    "Nine in ten are approved, up from a third": Design(
        tpr=lately(0.8, 0.99), fpr=lately(0.15, 0.85)
    ),
    "Approvals slide from 50% to 1% over a year, without labels": Design(
        tpr=_SLIDE, fpr=_SLIDE, labelled=0
    ),
    "The feed drops to 0.2% of its rows for four months": Design(
        rows=lately((2_000, 400), (4, 0.8))
    ),
    "Random from the start": Design(tpr=0.35, fpr=0.35),
    "Useless for one group for six months, with every gap within tolerance": Design(
        rows=(4_000, 1_500),
        tpr=lately(0.54, (0.54, 0.45), 6),
        fpr=lately(0.36, (0.36, 0.45), 6),
    ),
    "Useless for one group from the start, likewise": Design(tpr=(0.54, 0.45), fpr=(0.36, 0.45)),
    "A is renamed as a gap of 48 points begins": Design(
        rows=lately((2_000, 400, 0), (0, 400, 2_000)),
        tpr=lately(0.7, (0.7, 0.22, 0.7)),
        fpr=lately(0.55, (0.55, 0.07, 0.55)),
    ),
    "A group of 40 a month vanishes for two months": Design(
        rows=lately((2_000, 400, 40), (2_000, 400, 0), 2)
    ),
    "Labels stop for four months": Design(labelled=lately(1, 0)),
    "One group's labels stop for four months": Design(labelled=lately(1, (1, 0))),
    "Two groups 7 points either side of the reference": Design(
        rows=(2_000, 1_000, 1_000), tpr=(0.75, 0.82, 0.68), fpr=(0.45, 0.52, 0.38)
    ),
}

_SEASONS = np.sin(np.arange(120) * np.pi / 6)[:, None]
MUST_STAY_QUIET = {
    "2,400 rows a month": Design(months=120),
    "15 rows a month in each group": Design(rows=(15, 15), months=120),
    "groups of 1,000 down to 1 a month": Design(rows=(1_000, 200, 30, 8, 3, 1), months=120),
    "seasons in every rate and in volume": Design(
        rows=(2_000, 400) * (1 + _SEASONS * (0.5, -0.7)),
        base_rate=0.3 + 0.1 * _SEASONS,
        tpr=0.7 + 0.12 * _SEASONS,
        fpr=0.25 + 0.12 * _SEASONS,
        months=120,
        options=WAITING,
    ),
    "a last month that has only begun": Design(
        rows=lately((2_000, 400, 40), (200, 40, 4), 1, 120),
        labelled=lately(1, 0, 1, 120),
        months=120,
    ),
    "a modest model, with a lead of 20 points": Design(
        rows=(200, 40), tpr=0.6, fpr=0.4, months=120
    ),
    "rare decisions, with labels pending": Design(
        base_rate=0.01, tpr=0.4, fpr=0.003, months=120, options=WAITING
    ),
    "strong seasons, without labels": Design(
        base_rate=0.3 + 0.25 * _SEASONS, tpr=0.8, fpr=0.15, labelled=0, months=120
    ),
    "half of the labels missing": Design(rows=(3_000, 1_000, 20), labelled=0.5, months=120),
}


def steady_alarms(name: str, draws: int = 100, every: int = 7) -> float:
    design = MUST_STAY_QUIET[name]
    random = np.random.default_rng(2)
    tables = (design.draw(random) for _ in range(draws))
    return float(np.mean([ever_alarms(table, every, **design.options) for table in tables]))


def cleared(
    gap: float, last: int, draws: int = 400, rows: tuple[int, int] = (2_000, 400)
) -> pd.Series:
    """How often each of the three gaps is cleared, where B falls behind for the last months."""
    behind = lately(0, (0, gap), last)
    design = Design(rows=rows, base_rate=0.5, tpr=0.75 - behind, fpr=0.35 - behind)
    random = np.random.default_rng(3)
    status = pd.concat(monitored(design.draw(random)).status for _ in range(draws))
    shares = (status.state == "cleared").groupby(status.metric).mean()
    return shares[["demographic_parity_diff", "equal_opportunity_diff", "false_positive_rate_diff"]]


def cleared_past_the_limit(rows: tuple[int, int], last: int = 24, draws: int = 1_000) -> float:
    """The mean of the three gaps, each of which is a tenth of a point past its tolerance."""
    return float(cleared(0.101, last, draws, rows).mean())


def alarm_share(design: Design) -> float:
    return design.share(lambda result: result.alarm, draws=100)


def figures() -> Iterator[Figure]:
    designs = product([(15, 15), (30, 30), (300, 1_000), (50_000, 50_000)], (0.1, -0.1))
    yield highest("A history at its tolerance ever alarms", false_alarms, list(designs))
    yield highest(
        "A history at its tolerance ever alarms, against the reference only",
        false_alarms,
        [(sizes, -0.1, 400, "reference") for sizes in [(30, 30), (300, 1_000), (50_000, 50_000)]],
    )
    seen = "Periods until a jump of 20 points is seen"
    yield Figure(f"{seen}, in 300 against 1,000 rows", delay((0.2, 0.2)), ".0f", at_most=5)
    alone = f"{seen} in the FPR alone, in"
    yield Figure(
        f"{alone} 300 against 1,000 negatives", delay((0.2, 0), (600, 2_000)), ".0f", at_most=5
    )
    yield Figure(f"{alone} 150 against 500 negatives", delay((0.2, 0)), ".0f")
    yield highest(
        "A sound, fair model ever alarms", steady_alarms, [(name,) for name in MUST_STAY_QUIET]
    )
    shares = in_parallel(alarm_share, [(design,) for design in MUST_ALARM.values()])
    for name, share in zip(MUST_ALARM, shares, strict=True):
        yield Figure(f"Alarms: {name}", share, ".0%", at_least=0.95)
    for last in (3, 1):
        what = f"Cleared, with a gap of 15 points in the last {last} of 24 months"
        yield Figure(what, cleared(0.15, last).max(), ".1%", at_most=0.05)
    sizes = [((600, 200),), ((2_000, 400),), ((20_000, 5_000),)]
    yield highest("Cleared, with a lasting gap of 10.1 points", cleared_past_the_limit, sizes)
    # Earlier periods help to clear a gap, so one that is new and barely too large often is cleared.
    new_gap = cleared_past_the_limit((2_000, 400), last=1, draws=400)
    yield Figure("Cleared, with a gap of 10.1 points in the last month alone", new_gap, ".0%")
    yield Figure("Cleared, without a gap", cleared(0, 1).min(), ".0%", at_least=0.8)
