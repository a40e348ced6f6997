"""Coverage and error rates of controls, slices, drivers and the two checks on labels."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri

import faircode
from benchmarks.grids import highest, lowest
from benchmarks.results import Figure
from faircode.analyses.labels.bounds import extremes, gap_extremes
from faircode.analyses.labels.relabelling import fewest_relabellings
from faircode.measures.rates import TRUE_POSITIVE_RATE
from pipeline.portable.swaps import Swaps


def controlled_coverage(strata: int, rows: int, strength: float, design: str, draws: int) -> float:
    """Of the true gap at the group's mix, over the strata in which it has a match."""
    random = np.random.default_rng([strata, rows])
    covered = 0
    level = random.normal(size=strata)
    mixes = [np.exp(tilt * level) / np.exp(tilt * level).sum() for tilt in (0.6, -0.3)]
    rates = expit(strength * level - 0.7 + np.array([[0.5], [0]]) * (1 + np.sin(7 * level)))
    side = np.repeat([0, 1], [rows, 1_000])
    for _ in range(draws):
        our_strata = random.choice(strata, rows, p=mixes[0])
        their_strata = random.choice(strata, 1_000, p=mixes[1])
        stratum = np.concatenate([our_strata, their_strata])
        decision = random.random(len(side)) < rates[side, stratum]
        kept = np.arange(len(side))
        options: dict[str, Any] = {}
        if design == "weights":
            options["weight"] = random.lognormal(0, 0.7, len(side))
        if design == "clusters":
            kept = np.repeat(kept, random.geometric(0.4, len(kept)))
            options["person"] = kept
        gap = faircode.audit(
            None, decision[kept], {"side": side[kept]}, reference={"side": 1},
            controls={"stratum": stratum[kept]}, codes=["stratum"], **options,
        ).explanation.controlled[0]  # fmt: skip
        matched = np.unique(stratum[side == 1])
        truth = np.average((rates[0] - rates[1])[matched], weights=mixes[0][matched])
        covered += (gap.ci_low or 0) <= truth <= (gap.ci_high or 0)
    return covered / draws


class Lending(NamedTuple):
    """Approval follows the sum of some normal measures, in which B is `lead` deviations better.

    A share `approved` of A is approved. `noise` blurs the rule, and with 0 it is a sharp cutoff.
    The controls are the measures, or with `skewed` their exponentials.
    """

    rows: int
    controls: int = 1
    noise: float = 0.3
    approved: float = 0.2
    lead: float = 0.8
    skewed: bool = False
    share: float = 0.3  # of the rows that are B's

    def table(self, random: Any, ratio: float) -> pd.DataFrame:
        """B's bar is so much higher that it gets `ratio` of the approvals that A's would give."""
        is_b = random.random(self.rows) < self.share
        root = np.sqrt(self.controls)
        measures = random.normal(size=(self.rows, self.controls)) + self.lead / root * is_b[:, None]
        merit = measures.sum(axis=1) / root
        spread = np.hypot(1, self.noise)
        bar = -ndtri(self.approved) * spread
        bar_of_b = self.lead - ndtri(ratio * ndtr((self.lead - bar) / spread)) * spread
        seen = merit + random.normal(0, self.noise, self.rows)
        table = pd.DataFrame(np.exp(2 * measures) if self.skewed else measures).add_prefix("x")
        return table.assign(
            group=np.where(is_b, "B", "A"),
            sex=random.choice(["F", "M"], self.rows),
            region=random.choice([*"NESW"], self.rows, p=[0.6, 0.25, 0.1, 0.05]),
            merit=merit,
            decision=seen > np.where(is_b, bar_of_b, bar),
        )

    def audit(self, table: pd.DataFrame, groups: Any = ("group",), **options: Any) -> Any:
        controls = [f"x{n}" for n in range(self.controls)]
        return faircode.audit(
            None, "decision", list(groups), data=table, controls=controls,
            reference={"group": "A"}, **options,
        )  # fmt: skip


def gap_on(result: Any, metric: str) -> Any:
    return next(gap for gap in result.explanation.controlled if gap.metric == metric)


def fails_at_equal_controls(result: Any) -> bool:
    """Whether any pair is flagged, or any stratum is said to be hidden."""
    found = result.explanation
    is_flagged = any(gap.verdict == "flagged" for gap in found.controlled)
    return is_flagged or any(gap.is_hidden for gap in found.strata)


def harm_passes(design: Lending, draws: int, ratio: float = 0.79) -> float:
    random = np.random.default_rng(design.rows)
    results = (design.audit(design.table(random, ratio)) for _ in range(draws))
    verdicts = [gap_on(result, "disparate_impact_ratio").verdict for result in results]
    return verdicts.count("within_tolerance") / draws


def fair_rule_fails(design: Lending, draws: int, groups: Any = ("group",)) -> float:
    random = np.random.default_rng(design.rows)
    results = (design.audit(design.table(random, 1), groups) for _ in range(draws))
    return sum(map(fails_at_equal_controls, results)) / draws


def priced(design: Lending, random: Any, deviations: float) -> Any:
    """A price that rises steeply with merit. B's is higher by so many deviations within groups."""
    table = design.table(random, 1)
    price = np.exp(0.7 * table["merit"]) + random.normal(0, design.noise, design.rows)
    deviation = (price - price.groupby(table["group"]).transform("mean")).std()
    price += deviations * deviation * (table["group"] == "B")
    return design.audit(table.assign(decision=price), task="regression")


def wrong_price_verdict(design: Lending, draws: int, deviations: float) -> float:
    """A fair price fails, or one just past the tolerance of 0.2 deviations is cleared."""
    random = np.random.default_rng(design.rows)
    results = [priced(design, random, deviations) for _ in range(draws)]
    if not deviations:
        return sum(map(fails_at_equal_controls, results)) / draws
    verdicts = [gap_on(result, "mean_prediction_diff").verdict for result in results]
    return verdicts.count("within_tolerance") / draws


def requisitions(random: Any, applicants: int, share: float, attributes: int = 1) -> Any:
    """300 requisitions, in each of which 20 applicants are chosen at random."""
    rows = 300 * applicants
    groups = {f"group{n}": random.random(rows) < share for n in range(attributes)}
    requisition, rank = np.divmod(np.arange(rows), applicants)
    return faircode.audit(
        None, rank < 20, groups, controls={"requisition": requisition}, codes=["requisition"],
        intersections=1,
    )  # fmt: skip


def strata_differ_in_noise(applicants: int, share: float, attributes: int, draws: int) -> float:
    random = np.random.default_rng(applicants)
    results = (requisitions(random, applicants, share, attributes) for _ in range(draws))
    differ = [any(gap.is_hidden for gap in result.explanation.strata) for result in results]
    return sum(differ) / draws


def continuous_figures() -> Iterator[Figure]:
    kinds: list[dict[str, Any]] = [
        {}, {"noise": 0}, {"noise": 0, "approved": 0.02}, {"skewed": True, "noise": 1},
        {"lead": -0.8, "approved": 0.5}, {"lead": 2}, {"controls": 2, "noise": 0}, {"controls": 3},
    ]  # fmt: skip
    sizes = ((2_000, 200), (50_000, 100), (1_000_000, 10))
    cells = [(Lending(rows, **kind), draws) for rows, draws in sizes for kind in kinds]
    yield highest("A ratio of 0.79 at equal continuous controls is cleared", harm_passes, cells)
    crossed = [(Lending(rows), 100, ("group", "sex", "region")) for rows in (2_000, 50_000)]
    yield highest(
        "A fair rule fails at equal continuous controls", fair_rule_fails, cells + crossed
    )
    prices = [
        (Lending(rows, controls, skewed=True), draws, deviations)
        for (rows, draws), controls, deviations in product(sizes[:2], (1, 3), (0, 0.21, -0.21))
    ]
    yield highest("A regression's verdict at equal controls is wrong", wrong_price_verdict, prices)
    lists = [*product((60, 100, 200), (0.15, 0.5), (1, 3), [200])]
    yield highest("Strata differ among 300 random requisitions", strata_differ_in_noise, lists)


def slice_table(random: Any, rise: float = 0) -> pd.DataFrame:
    """Twelve columns of four values make 1,104 cells. The FPR rises where c3 is 1 and c7 is 2."""
    table = pd.DataFrame(random.integers(0, 4, (16_000, 12))).add_prefix("c")
    label = np.arange(16_000) % 2
    planted = (table["c3"] == 1) & (table["c7"] == 2) & (label == 0)
    return table.assign(
        label=label, decision=label ^ (random.random(16_000) < 0.15 + rise * planted)
    )


def confirmed_slices(table: pd.DataFrame, **options: Any) -> list[str]:
    columns = [f"c{n}" for n in range(1, 12)]
    result = faircode.audit("label", "decision", ["c0"], data=table, slices=columns, **options)
    return [found.slice for found in result.explanation.slices if found.confirmed]


def confirmed_in_noise(design: str, draws: int = 400) -> float:
    random = np.random.default_rng(3)
    confirmed = 0
    for _ in range(draws):
        table = slice_table(random).assign(weight=random.lognormal(0, 0.7, 16_000)).reset_index()
        if design == "clusters":
            table = table.loc[np.repeat(table.index, random.geometric(0.5, len(table)))]
        options = {"weights": {"weight": "weight"}, "clusters": {"person": "index"}}
        confirmed += bool(confirmed_slices(table, **options.get(design, {})))
    return confirmed / draws


def planted_found(seed: int, draws: int = 300) -> float:
    random = np.random.default_rng(seed)
    tables = (slice_table(random, rise=0.1) for _ in range(draws))
    return sum("c3=1 & c7=2" in confirmed_slices(table) for table in tables) / draws


def known_model(random: Any, rows: int) -> tuple[pd.DataFrame, Any, dict[str, float]]:
    """It selects where a + b > 0. The group's a is lower and its b higher; c only reveals it."""
    side = np.repeat([0, 1], [rows, 2_000])
    shifts = {"a": -0.6, "b": 0.2, "c": 3.0}
    inputs = pd.DataFrame(
        {name: random.normal(shift * (side == 0)) for name, shift in shifts.items()}
    )
    # The selection rates with neither input shifted, with one, and with both. An input's true part
    # is its mean effect over the two orders in which they can be shifted.
    neither, only_a, only_b, both = ndtr(np.array([0, -0.6, 0.2, -0.4]) / np.sqrt(2))
    true_parts = {
        "a": (only_a - neither + both - only_b) / 2,
        "b": (only_b - neither + both - only_a) / 2,
        "c": 0,
    }
    return inputs, side, true_parts


def _is_within_limits(truth: float, estimate: float, variance: float) -> bool:
    return bool(abs(estimate - truth) <= 1.96 * variance**0.5)


def driver_coverage(rows: int, draws: int) -> float:
    random = np.random.default_rng(rows)
    covered = []

    def decide(inputs: pd.DataFrame) -> Any:
        return (inputs["a"] + inputs["b"] > 0).to_numpy(float)

    for seed in range(draws):
        inputs, side, truth = known_model(random, rows)
        ours, theirs = (decide(inputs[side == own]).mean() for own in (0, 1))
        swaps = Swaps((ours, theirs), (rows, 2_000), 2_000, seed)
        parts = swaps.parts(decide, inputs, side, np.ones(len(side)))
        covered.append([_is_within_limits(truth[name], *parts[name][:2]) for name in ("a", "b")])
    return float(np.mean(covered, axis=0).min())


def _confusion(label: Any, decision: Any, known: Any = True) -> faircode.Confusion:
    cells = np.bincount(np.where(known, 2 * label + decision, 4 + decision), minlength=6)
    names = ("tn", "fp", "fn", "tp", "unlabelled_not_selected", "unlabelled_selected")
    return faircode.Confusion(**dict(zip(names, cells, strict=True)))


def label_figures(draws: int) -> Iterator[Figure]:
    random = np.random.default_rng(5)
    covered = []
    overstated = []
    for _ in range(draws):
        label = (random.random((2, 1_500)) < 0.4).astype(int)
        decision = (random.random(label.shape) < 0.2 + 0.5 * label).astype(int)
        # The group's missed positives are the likeliest to lack a label, or to have a wrong one.
        missed = (label == 1) & (decision == 0) & (np.arange(2) == 0)[:, None]
        known = random.random(label.shape) > 0.03 + 0.5 * missed
        ends = [
            extremes(TRUE_POSITIVE_RATE, _confusion(*side), 0.05)
            for side in zip(label, decision, known, strict=True)
        ]
        gap = gap_extremes(*ends)
        covered.append(gap["ci_low"] <= 0 <= gap["ci_high"])
        wrong = missed & (random.random(label.shape) < 0.6)
        ours, theirs = (_confusion(*side) for side in zip(label - wrong, decision, strict=True))
        needed = fewest_relabellings(TRUE_POSITIVE_RATE, ours, theirs, 0.05) or 0
        overstated.append(needed > wrong.sum())
    yield Figure("Bounds with missing labels cover the gap", float(np.mean(covered)), at_least=0.93)
    yield Figure(
        "More wrong labels are needed than were planted", float(np.mean(overstated)), at_most=0.05
    )


def figures() -> Iterator[Figure]:
    designs: list[Any] = [*product((5, 50, 400), (100, 300), (0.5, 3), ["plain"])]
    designs += product((5, 400), [200], [2], ("weights", "clusters"))
    yield lowest("Gap at equal controls", controlled_coverage, [(*own, 600) for own in designs])
    yield from continuous_figures()
    noise = [("plain",), ("weights",), ("clusters",)]
    yield highest("A slice is confirmed in noise", confirmed_in_noise, noise)
    yield lowest("A rise of 10 points in one cell is found", planted_found, [(1,), (2,)], 0.9)
    yield lowest("An input's part of a gap", driver_coverage, [(100, 300), (2_000, 300)])
    yield from label_figures(1_000)
