"""`make bench-statistics`: the audit's own error rates, by exact sums and seeded simulation."""

import sys
from itertools import chain

from benchmarks import coverage, verdicts
from benchmarks.results import publish

if __name__ == "__main__":
    sys.exit(publish(chain(coverage.figures(), verdicts.figures())))
