"""Error rates by exact sums and seeded simulation. Arguments choose among the parts."""

import sys
from importlib import import_module

from benchmarks.results import publish

PARTS = (
    "coverage",
    "designs",
    "verdicts",
    "gate",
    "explaining",
    "monitoring",
    "tasks",
    "regression",
)

if __name__ == "__main__":
    modules = (import_module(f"benchmarks.{part}") for part in sys.argv[1:] or PARTS)
    sys.exit(publish(figure for module in modules for figure in module.figures()))
