"""How often a fair model passes on the rows that the gate says it needs.

The rows needed are found from one audit, and many new audits of that size are then judged.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from benchmarks import samples
from benchmarks.gate import SEVEN_GROUPS
from benchmarks.grids import in_parallel
from benchmarks.results import Figure
from benchmarks.samples import Sampler, decision
from benchmarks.shuffled import shuffled_audit
from faircode.decision.case import Case, Evidence
from faircode.decision.policy import Policy
from faircode.decision.rows_needed import rows_for_a_fair_model


@dataclass(frozen=True)
class Design:
    """`audit` takes a random generator and `rows`. The first audit has `first_rows`."""

    audit: Callable[..., Evidence]
    policy: Mapping[str, Any] = field(default_factory=dict)
    first_rows: int = 20_000
    draws: int = 300
    # Judging every group of some tables takes too many rows to audit that often.
    judges_all: bool = True


def _fair(sampler: Sampler, model: Any, shares: Sequence[float], **rules: Any) -> Any:
    def audit(random: Any, rows: int) -> Evidence:
        sizes = random.multinomial(rows, np.array(shares) / sum(shares))
        return sampler(random, [model] * len(shares), sizes, **rules)

    return audit


_MODEL, _THREE = (0.2, 0.7, 0.1), (0.7, 0.23, 0.07)
_plain = partial(_fair, samples.plain, favourable="positive")
_quick = partial(Design, draws=1000)
_seven = _plain(_MODEL, SEVEN_GROUPS)
_WAIVER = {"attribute": "group", "group": "2"}
_CEILING = {**_WAIVER, "metric": "equalized_odds_diff", "ceiling": 0.2}
DESIGNS = {
    "Two equal groups": _quick(_plain((0.5, 0.7, 0.3), (1, 1))),
    "Seven groups": _quick(_seven),
    "Against the reference": _quick(_seven, {"against": "reference"}),
    "No group left out": _quick(_seven, {"max_not_judged": 0}),
    "A waiver": _quick(_plain(_MODEL, (0.5, 0.38, 0.12)), {"waive": _WAIVER}),
    "A ceiling": _quick(_plain(_MODEL, (0.5, 0.38, 0.12)), {"waive": _CEILING}),
    "A rare outcome": _quick(_plain((0.02, 0.8, 0.01), _THREE)),
    "Few errors": _quick(_plain((0.5, 0.99, 0.01), _THREE)),
    "Sixty groups": Design(_plain(_MODEL, [1 / rank for rank in range(1, 61)]), first_rows=100_000),
    "Weights": Design(_fair(samples.weighted, _MODEL, _THREE)),
    "Repeated people": Design(_fair(samples.repeated, _MODEL, _THREE)),
    "Missing labels and groups": Design(_fair(samples.gappy, _MODEL, (0.6, 0.4))),
    "At equal controls": _quick(_fair(samples.matched, _MODEL, (0.6, 0.4)), {"controlled": True}),
    "Three classes": Design(_fair(samples.classes, (0.8, 0.7, 0.6), SEVEN_GROUPS)),
    "Normal amounts": Design(_fair(samples.amounts, (20, 1, 0, 1), _THREE), draws=200),
    "Lognormal amounts": Design(_fair(samples.prices, 1, _THREE), draws=200),
    **{
        f"{name}, {attributes} of its attributes": Design(
            partial(shuffled_audit, name=name, attributes=attributes), draws=200, judges_all=False
        )
        for name, attributes in [("HMDA", 1), ("COMPAS", 3), ("LSAC", 1), ("The drug survey", 1)]
    },
}


def at_the_rows_needed(name: str) -> list[Figure]:
    design = DESIGNS[name]
    random = np.random.default_rng([5, *name.encode()])
    first = design.audit(random, rows=design.first_rows)
    needed = rows_for_a_fair_model(Case(first, Policy.from_arguments(**design.policy), first.rules))

    def figure(what: str, rows: int | None, wanted: Sequence[str]) -> Figure:
        audits = (design.audit(random, rows=rows) for _ in range(design.draws))
        share = np.mean([decision(audit, **design.policy).decision in wanted for audit in audits])
        detail = f"{rows:,} rows; {design.draws:,} audits"
        return Figure(f"{name}: {what}", float(share), ".1%", 0.85, 0.95, detail)

    found = [figure("passes", needed.to_pass, ("pass", "pass_with_limits"))]
    if design.judges_all and needed.to_judge_all != needed.to_pass:
        found.append(figure("every group is judged", needed.to_judge_all, ("pass",)))
    return found


def figures() -> Iterator[Figure]:
    for found in in_parallel(at_the_rows_needed, [(name,) for name in DESIGNS]):
        yield from found
