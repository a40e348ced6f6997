"""A table with a biased input, and what tests of the search read from a run on it."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from pipeline.record.migration import parse_record
from pipeline.record.search_summary import search_lines

INPUTS = ["biased", "sound", "town"]


def applicants(rows=12_000, seed=0, bias=1.2, rare=0.0):
    """`biased` runs low for group B, and `sound` does not. Both groups have the label as often."""
    random = np.random.default_rng(seed)
    is_b = random.random(rows) < 0.45
    merit = random.normal(size=rows)
    return pd.DataFrame(
        {
            "group": np.where(is_b, "B", "A"),
            "biased": (merit + random.normal(0, 0.4, rows) - bias * is_b).round(3),
            "sound": (merit + random.normal(0, 0.7, rows)).round(3),
            "town": random.choice(["Århus", "Köln", "Nice", "Oslo", "Pisa"], rows),
            "label": (random.logistic(2.5 * merit - rare) > 0).astype(int),
        }
    )


def trained(**settings):
    return {"train": {"features": INPUTS, "stratify": False, **settings}}


def held_out(table, seed=42):
    return train_test_split(table, test_size=0.2, random_state=seed)[1].sort_index()


def candidates(ran):
    return pd.read_csv(ran.folder / "candidates.csv")


def summary(ran):
    record = parse_record((ran.folder / "audit.json").read_bytes(), "")
    return " ".join(map(str, search_lines(record)))
