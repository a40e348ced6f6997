"""What the promises are checked on: each task, each analysis, and monitoring."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from faircode.values import as_list

TIERS = np.array(["decline", "refer", "approve"])
ROWS = 6_000


@dataclass(frozen=True)
class Subject:
    """Labels and decisions are both read off a normal `merit`, by `scale`.

    `options` are those of the library, and name columns of `table`. `other_scale` writes the
    decisions in other terms than the labels, and `placeholder` is what people type for a blank.
    """

    name: str
    scale: Callable[[np.ndarray], np.ndarray]
    other_scale: Callable[[pd.Series], pd.Series]
    placeholder: object
    options: dict = field(default_factory=dict)
    is_monitoring: bool = False
    can_pass: bool = True

    def table(self, seen=lambda merit, is_b, random: merit, rows=ROWS, noise=0.5):
        """`seen` gives the merit that the model goes by. By default the model is sound and fair."""
        random = np.random.default_rng(rows)
        is_b, merit = random.random(rows) < 0.4, random.normal(size=rows)
        seen_merit = seen(merit, is_b, random)
        chance_of_b = np.clip(0.15 + 0.7 * is_b + random.normal(0, 0.1, rows), 0, 1).round(2)
        table = pd.DataFrame(
            {
                "group": np.where(is_b, "Brook", "Avon"),
                "sex": random.choice(["Female", "Male"], rows, p=[0.55, 0.45]),
                "label": self.scale((merit + random.normal(0, noise, rows)) / np.hypot(1, noise)),
                "decision": self.scale(seen_merit),
                "score": seen_merit.round(2),
                "grade": random.choice([*"PQR"], rows),
                "town": random.choice(["Århus", "Köln", "Nice"], rows),
                "person": np.arange(rows) - (np.arange(rows) % 10 == 9),
                "weight": random.integers(2, 5, rows) / 2,
                "p_avon": (1 - chance_of_b).round(2),
                "p_brook": chance_of_b,
                "month": random.choice([f"2026-0{month}" for month in (1, 2, 3)], rows),
                "requisition": random.integers(0, rows // 40, rows),
                "visits": (5 + merit + random.normal(0, 1, rows)).round(1),
            }
        )
        if self.is_shortlist:
            table["decision"] = table.score
        if "separator" in self.options:
            table["group"] = table.group.mask(random.random(rows) < 0.4, table.group + "; Dale")
        # MLflow goes through every cell that an evaluator gets, so unused columns cost time.
        return table[[name for name in table if name in self.columns]]

    @property
    def is_shortlist(self):
        """Then the column `decision` has the scores that are ranked."""
        return "top_share" in self.options

    @property
    def columns(self):
        named = {"group", "sex", "label", "decision", *self.options.get("estimated", {}).values()}
        for option in ("score", "weight", "person", "controls", "slices", "within", "outcomes"):
            named.update(as_list(self.options.get(option)))
        return named | {"month"} if self.is_monitoring else named

    def with_options(self, name, **options):
        return replace(self, name=name, options=self.options | options)


BINARY = Subject(
    "binary",
    scale=lambda merit: (merit > 0).astype(int),
    other_scale=lambda decisions: decisions + 1,
    placeholder=-1,
    options={"favourable": "positive"},
)
MULTICLASS = Subject(
    "multiclass",
    scale=lambda merit: TIERS[np.digitize(merit, [-0.45, 0.45])],
    other_scale=lambda decisions: decisions.replace({"decline": "rejected"}),
    placeholder="NA",
    options={"task": "multiclass", "favourable": ["approve"]},
)
REGRESSION = Subject(
    "regression",
    scale=lambda merit: (50 + 10 * merit).round(2),
    other_scale=np.log,
    placeholder=9999,
    options={"task": "regression", "favourable": "higher"},
)
MONITORING = replace(BINARY, name="monitoring", is_monitoring=True)

TASKS = [BINARY, MULTICLASS, REGRESSION, MONITORING]
ANALYSES = [
    BINARY.with_options("explained", score="score", controls=["grade"], slices=["town"]),
    BINARY.with_options("weighted", weight="weight", person="person"),
    REGRESSION.with_options("weighted-regression", weight="weight", person="person"),
    REGRESSION.with_options("controlled-regression", controls=["grade"]),
    BINARY.with_options("shortlist", score="decision", top_share=0.5),
    BINARY.with_options("within-lists", score="decision", top_share=0.5, within="requisition"),
    BINARY.with_options("several-groups", separator={"group": ";"}),
    BINARY.with_options("further-outcomes", score="score", outcomes=["visits"]),
    MULTICLASS.with_options("ordered", favourable=None, order=[*TIERS[::-1].tolist()]),
    replace(
        BINARY.with_options("estimated", estimated={"Avon": "p_avon", "Brook": "p_brook"}),
        can_pass=False,
    ),
]
SUBJECTS = TASKS + ANALYSES
