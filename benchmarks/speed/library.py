"""Times the library beside other libraries that do the same work, and as its input grows."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from fairlearn import metrics
from scipy.special import expit
from sklearn.metrics import accuracy_score, precision_score, roc_auc_score

import faircode
from benchmarks.results import Figure
from benchmarks.timing import DATA, command, growth, ratio, seconds

# A script that prints the median time of the fastest of three kinds of search.
PYSUBGROUP = """\
import sys, time, pandas as pd, pysubgroup as ps
table = pd.read_csv(sys.argv[1])
target, times = ps.BinaryTarget("wrong", True), []
for search in (ps.Apriori(), ps.BeamSearch(), ps.DFS(ps.BitSetRepresentation)) * 3:
    start = time.perf_counter()
    cells = [ps.EqualitySelector(c, v) for c in table.columns[:16] for v in table[c].unique()]
    search.execute(ps.SubgroupDiscoveryTask(table, target, cells, ps.StandardQF(0.5), depth=2))
    times.append(time.perf_counter() - start)
print(min(sorted(times[n::3])[1] for n in range(3)))
"""


def arrays(rows: int, groups: int = 6) -> tuple[Any, Any, Any]:
    """Labels, decisions and groups."""
    random = np.random.default_rng(0)
    names = np.array([f"group {index}" for index in range(groups)], dtype=object)
    labels = random.integers(0, 2, rows)
    decisions = (random.random(rows) < 0.3 + 0.4 * labels).astype(int)
    return labels, decisions, random.choice(names, rows)


def ours(labels: Any, decisions: Any, groups: Any) -> object:
    result = faircode.audit(labels, decisions, {"team": groups})
    return result.rates, result.gaps


def fairlearn(labels: Any, decisions: Any, groups: Any, resamples: int = 0) -> object:
    rates = [metrics.selection_rate, metrics.true_positive_rate, metrics.false_positive_rate]
    return metrics.MetricFrame(
        metrics={rate.__name__: rate for rate in (*rates, accuracy_score, precision_score)},
        y_true=labels,
        y_pred=decisions,
        sensitive_features=groups,
        **({"n_boot": resamples, "ci_quantiles": [0.025, 0.975]} if resamples else {}),
    ).by_group


def against_fairlearn(_: Path) -> Iterator[Figure]:
    million, tenth = arrays(1_000_000), arrays(100_000)
    large, small = seconds(partial(ours, *million), partial(ours, *tenth), repeats=7)
    peer, once, resampled = seconds(
        partial(fairlearn, *million),
        partial(fairlearn, *tenth),
        partial(fairlearn, *tenth, 5),
        repeats=1,
    )
    scaled = once + (resampled - once) * 1_000 / 5
    yield Figure(
        "1 million rows: Fairlearn's time over ours",
        peer / large,
        ",.0f",
        100,
        detail=f"{peer:.1f} s and {large:.3f} s",
    )
    detail = f"{scaled:,.0f} s (scaled from 5 resamples) and {small:.3f} s"
    yield Figure(
        "100,000 rows: Fairlearn with 1,000 resamples over ours",
        scaled / small,
        ",.0f",
        10_000,
        detail=detail,
    )
    yield growth("rows, in the library", small, large)


def scores(_: Path) -> Iterator[Figure]:
    for rows in (1_000_000, 5_000_000):
        labels, _decisions, groups = arrays(rows)
        score = expit(np.random.default_rng(1).normal(labels - 0.5))
        table = pd.DataFrame({"label": labels, "score": score, "team": groups})

        def peer(table: pd.DataFrame = table) -> object:
            return [roc_auc_score(own["label"], own["score"]) for _, own in table.groupby("team")]

        audit = partial(
            faircode.audit, "label", None, ["team"], data=table, score="score", threshold=0.5
        )
        theirs, own = seconds(peer, audit, repeats=5)
        what = f"{rows:,} scores in pandas: scikit-learn's AUC by group over ours"
        yield Figure(what, theirs / own, ".1f", 3, detail=f"{theirs:.2f} s and {own:.3f} s")


def polars_series(_: Path) -> Iterator[Figure]:
    table = pl.DataFrame(dict(zip(("label", "decision", "team"), arrays(10_000_000), strict=True)))
    apart, together = seconds(
        partial(faircode.audit, table["label"], table["decision"], table["team"]),
        partial(faircode.audit, "label", "decision", ["team"], data=table),
        repeats=7,
    )
    yield ratio("10 million rows as Polars series, over `data=`", apart, together, 1.5)


def slices(folder: Path) -> Iterator[Figure]:
    """pysubgroup needs an older NumPy, so it gets an environment of its own."""
    file = DATA / "acs-employment-ma-by-year.parquet"
    if not file.exists():
        print(f"Slices are not timed: {file.name} is missing.", file=sys.stderr)
        return
    table = pd.read_parquet(file).query("year == 2015")
    table["AGEP"] = np.digitize(table["AGEP"], [16, 25, 35, 45, 55, 65])
    table.assign(wrong=table["employed"] != table["prediction"]).to_csv(
        folder / "t.csv", index=False
    )
    command(sys.executable, "-m", "venv", folder / "peer")()
    python = folder / "peer/bin/python"
    command(python, "-m", "pip", "install", "--no-compile", "pysubgroup==0.9.0")()
    theirs = float(command(python, "-c", PYSUBGROUP, folder / "t.csv")().stdout)
    columns = list(table.columns[:16])
    audit = partial(
        faircode.audit, "employed", "prediction", ["SEX"], data=table, slices=columns, codes=columns
    )
    yield ratio(
        "An audit with slices on ACS 2015, over pysubgroup's fastest search",
        seconds(audit, repeats=7)[0],
        theirs,
        0.5,
    )


def more_of_each(_: Path) -> Iterator[Figure]:
    """How much longer ten times as many groups, attributes and so on take."""
    labels, decisions, groups = arrays(200_000)
    random = np.random.default_rng(2)
    teams = {"team": groups}

    def draw(values: int) -> Any:
        return random.integers(0, values, len(labels))

    audit = partial(faircode.audit, labels, decisions)
    # Each gives the work with n times as many.
    works: dict[str, Callable[[int], Callable[[], object]]] = {
        "groups, from 20": lambda n: partial(audit, {"team": draw(20 * n)}),
        "attributes, from 3, uncrossed": lambda n: partial(
            audit, {f"a{i}": draw(3) for i in range(3 * n)}, intersections=1
        ),
        "strata, from 100": lambda n: partial(
            audit, teams, controls={"c": draw(100 * n)}, codes=["c"]
        ),
        # Every pair of columns is searched. Five columns make 10 pairs, and fifteen make 105.
        "pairs of columns of slices, from 10": lambda n: partial(
            audit, teams, slices={f"s{i}": draw(5) for i in range({1: 5, 10: 15}[n])}
        ),
        "periods, from 100": lambda n: partial(
            faircode.monitor,
            labels,
            decisions,
            teams,
            np.datetime64("2020-01-01") + draw(100 * n),
            by="day",
        ),
        "classes, from 4": lambda n: partial(
            faircode.audit, draw(4 * n), draw(4 * n), teams, task="multiclass"
        ),
    }
    for what, work in works.items():
        yield growth(what, *seconds(work(1), work(10)))


PARTS = (against_fairlearn, scores, polars_series, slices, more_of_each)
