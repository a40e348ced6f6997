"""Error rates by exact sums and seeded simulation. Arguments choose among the parts."""

import sys
from collections.abc import Iterator, Sequence
from importlib import import_module

from benchmarks.results import Figure, publish

PARTS = (
    "coverage",
    "designs",
    "verdicts",
    "harms",
    "clearing",
    "gate",
    "shuffled",
    "rows_needed",
    "explaining",
    "shortlists",
    "monitoring",
    "tasks",
    "regression",
    "search_on_noise",
)


def figures(parts: Sequence[str]) -> Iterator[Figure]:
    for part in parts:
        yield from import_module(f"benchmarks.{part}").figures()


if __name__ == "__main__":
    sys.exit(publish(figures(sys.argv[1:] or PARTS)))
