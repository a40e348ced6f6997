"""How often a harm's interval holds the true number of people, among the harms that are told."""

from collections.abc import Iterator

import numpy as np

import faircode
from benchmarks.grids import lowest
from benchmarks.results import Figure

# The cases of the harmed group, and its false positive rate. The reference's is 20% of 3,000.
DESIGNS = [(60, 0.32), (60, 0.45), (150, 0.30), (150, 0.36), (400, 0.29), (400, 0.33), (3000, 0.4)]
_REFERENCE_CASES, _REFERENCE_RATE = 3_000, 0.2


def harm_coverage(cases: int, rate: float, draws: int = 1_200) -> float:
    random = np.random.default_rng(cases)

    def confusion(negatives: int, chance: float) -> faircode.Confusion:
        wrong = int(random.binomial(negatives, chance))
        found = int(random.binomial(negatives, 0.7))
        return faircode.Confusion(tp=found, fn=negatives - found, fp=wrong, tn=negatives - wrong)

    truth = cases * (rate - _REFERENCE_RATE)
    covered = []
    for _ in range(draws):
        groups = {"A": confusion(_REFERENCE_CASES, _REFERENCE_RATE), "B": confusion(cases, rate)}
        for harm in faircode.audit_counts(groups, favourable="negative").results.harms:
            if (harm.group, harm.rate) == ("B", "false_positive_rate"):
                covered.append((harm.ci_low or 0) <= truth <= (harm.ci_high or 0))
    return float(np.mean(covered))


def figures() -> Iterator[Figure]:
    yield lowest("A harm's count of people, where it is flagged", harm_coverage, DESIGNS)
