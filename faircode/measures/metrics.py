"""Each metric, declared once, for the statistics, the gate, the MLflow keys and the report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf, log
from typing import Literal

from faircode.counts import Confusion, Counts
from faircode.inference.averages import DIGITS, Average, Sides, side_by_side
from faircode.measures.rates import (
    ACCURACY,
    ACTUAL_TO_PREDICTED,
    CORRELATION,
    FALSE_NEGATIVE_RATE,
    FALSE_POSITIVE_RATE,
    MEAN_ABSOLUTE_ERROR,
    MEAN_ERROR,
    MEAN_PREDICTION,
    PRECISION,
    SELECTION_RATE,
    TRUE_POSITIVE_RATE,
    Mean,
    Rate,
    Undefined,
)
from faircode.spec import Rules, TaskName

Estimator = Callable[[Rate, str], Average | Undefined]  # a rate, in the group of this name


@dataclass(frozen=True)
class Metric:
    """A group minus, or over, its reference. With two rates it is the larger of their gaps.

    `limit` names the rule that bounds it. `of` turns the selection rate into that of the
    favourable or the adverse decision. A metric that is `part_of` another shares that one's
    findings. A ratio is also cleared where the rates differ by no more than `negligible`.
    A pass needs every pair of groups cleared on each metric that is `required`. One that
    `is_standardised` is its whole, with its verdict, in the pair's pooled standard deviations.
    """

    name: str
    title: str
    rates: tuple[Rate, ...]
    is_ratio: bool = False
    limit: str = "tolerance"
    of: Literal["events", "favourable", "adverse"] = "events"
    part_of: str | None = None
    negligible: float = 0
    required: bool = False
    is_standardised: bool = False

    @property
    def needs_labels(self) -> bool:
        return any(rate.needs_labels for rate in self.rates)

    @property
    def task(self) -> TaskName:
        """Several classes have the metrics of two."""
        return "regression" if isinstance(self.rates[0], Mean) else "binary"

    def applies_to(self, counts: Counts) -> bool:
        if self.rates[0] is ACTUAL_TO_PREDICTED and (not counts.shape or counts.shape.is_signed):
            return False
        return bool(counts.overall.labelled) or not self.needs_labels

    def band(self, rules: Rules) -> tuple[float, float]:
        limit = getattr(rules, self.limit)
        low, high = sorted((limit, round(1 / limit, DIGITS) if self.is_ratio else -limit))
        return low, high

    def is_complement(self, rules: Rules) -> bool:
        return self.of == ("favourable" if rules.favourable == "negative" else "adverse")

    def oriented(self, p: Average, rules: Rules) -> Average:
        return p.complement() if self.is_complement(rules) else p

    def under(self, rules: Rules, limits: Mapping[str, float]) -> Rules:
        """With its own limit among those by metric. A part has its whole's, unless it has one."""
        whole = METRICS[self.part_of or self.name]
        inherited = limits.get(whole.name) if self.limit == whole.limit else None
        limit = limits.get(self.name, inherited)
        return rules if limit is None else replace(rules, **{self.limit: limit})  # type: ignore[arg-type]

    def size(self, value: float) -> float:
        """How far a value is from parity; for a ratio, on the log scale."""
        return abs(value) if not self.is_ratio else abs(log(value)) if value else inf

    def estimate(self, sides: Mapping[str, Confusion], rules: Rules) -> list[Sides] | Undefined:
        """For a group and then its reference: their two values of each rate."""
        return self.paired(list(sides), lambda rate, name: rate.estimate(sides[name]), rules)

    def paired(
        self, sides: Sequence[str], estimate: Estimator, rules: Rules
    ) -> list[Sides] | Undefined:
        pairs = []
        for rate in self.rates:
            found = []
            for name in sides:
                if not (p := estimate(rate, name)):
                    return Undefined(rate, f"{p.reason} in {name}")
                found.append(self.oriented(p, rules))
            a, b = side_by_side(*found)
            if self.is_ratio and not b.value:
                where = sides[1] if a.value else "either group"
                reason = f"no finite ratio: no {self._events(rules)} in {where}"
                return Undefined(rate, reason, (a, b))
            pairs.append((a, b))
        return pairs

    def _events(self, rules: Rules) -> str:
        if self.rates[0] is ACTUAL_TO_PREDICTED:
            return "labels above 0"
        if self.of == "events":
            return f"{self.rates[0].title.removesuffix(' rate')}s"
        neutral = "positive" if self.of == "favourable" else "negative"
        return f"{self.of if rules.favourable else neutral} decisions"


_ODDS, _PARITY, _PREDICTION = (
    "equalized_odds_diff",
    "demographic_parity_diff",
    "mean_prediction_diff",
)

_rare_harm = partial(Metric, is_ratio=True, limit="max_error_ratio", negligible=0.01, required=True)

METRICS = {
    metric.name: metric
    for metric in (
        Metric(_PARITY, "Selection rate", (SELECTION_RATE,)),
        Metric(
            "disparate_impact_ratio", "Impact ratio", (SELECTION_RATE,),
            is_ratio=True, limit="min_ratio", of="favourable", part_of=_PARITY, required=True,
        ),
        Metric(
            "equal_opportunity_diff", "True positive rate", (TRUE_POSITIVE_RATE,), part_of=_ODDS
        ),
        Metric(
            "false_positive_rate_diff", "False positive rate", (FALSE_POSITIVE_RATE,), part_of=_ODDS
        ),
        Metric(_ODDS, "Equalized odds", (TRUE_POSITIVE_RATE, FALSE_POSITIVE_RATE), required=True),
        Metric("predictive_parity_diff", "Precision", (PRECISION,)),
        Metric("accuracy_equality_diff", "Accuracy", (ACCURACY,)),
        _rare_harm("false_positive_rate_ratio", "False positive ratio", (FALSE_POSITIVE_RATE,)),
        _rare_harm("false_negative_rate_ratio", "False negative ratio", (FALSE_NEGATIVE_RATE,)),
        _rare_harm("adverse_rate_ratio", "Adverse decision ratio", (SELECTION_RATE,), of="adverse"),
        Metric(
            _PREDICTION, "Mean prediction", (MEAN_PREDICTION,),
            limit="prediction_tolerance", required=True,
        ),
        Metric(
            "standardized_mean_diff", "Standardised prediction", (MEAN_PREDICTION,),
            limit="prediction_tolerance", part_of=_PREDICTION, is_standardised=True,
        ),
        Metric("mean_error_diff", "Mean error", (MEAN_ERROR,), required=True),
        Metric(
            "mean_absolute_error_diff", "Mean absolute error", (MEAN_ABSOLUTE_ERROR,), required=True
        ),
        Metric(
            "actual_to_predicted_ratio", "Actual-to-predicted ratio", (ACTUAL_TO_PREDICTED,),
            is_ratio=True, limit="min_ratio", required=True,
        ),
        Metric(
            "correlation_diff", "Correlation", (CORRELATION,),
            limit="correlation_tolerance", required=True,
        ),
    )
}  # fmt: skip
EQUALIZED_ODDS, IMPACT_RATIO = METRICS[_ODDS], METRICS["disparate_impact_ratio"]

# The differences that an explanation splits over strata or inputs.
PRIMARY = [
    METRICS[name]
    for name in (
        _PARITY, "equal_opportunity_diff", "false_positive_rate_diff",
        _PREDICTION, "mean_error_diff",
    )
]  # fmt: skip


def tested_rates(metrics: Iterable[Metric]) -> list[Rate]:
    """One rate for each test that the metrics need."""
    rates: dict[object, Rate] = {}
    for rate in (rate for metric in metrics for rate in metric.rates):
        rates.setdefault(rate.test, rate)
    return list(rates.values())


def tolerated_difference(rate: Rate, rules: Rules) -> float:
    """How far apart two groups' values of this rate may be."""
    for metric in METRICS.values():
        if metric.rates[0].test == rate.test and not metric.is_ratio:
            return metric.band(rules)[1]
    return 1 - rules.min_ratio
