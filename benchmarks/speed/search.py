"""What a search finds on real data, and its time beside Fairlearn's exponentiated gradient."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from fairlearn.reductions import DemographicParity, ExponentiatedGradient

from benchmarks.results import Figure
from benchmarks.searches import Outcome, run_search
from benchmarks.timing import DATA, ratio
from faircode.values import Floats
from pipeline.training.sample import Sample

_HMDA_INPUTS = [
    "term_360",
    "conforming",
    "debt_to_income_ratio_missing",
    "loan_amount_std",
    "loan_to_value_ratio_std",
    "no_intro_rate_period_std",
    "intro_rate_period_std",
    "property_value_std",
    "income_std",
    "debt_to_income_ratio_std",
]


def _is_there(file: Path) -> bool:
    if not file.exists():
        print(f"No search is measured on {file.name}: it is missing.", file=sys.stderr)
    return file.exists()


def _boosting(features: list[str], categorical: list[str]) -> dict[str, Any]:
    return {"family": "gradient_boosting", "features": features, "categorical": categorical}


def _passes(what: str, outcome: Outcome, at_least: int | None = None) -> Figure:
    passes = outcome.decision in ("pass", "pass_with_limits")
    detail = f"{outcome.decision}; {len(outcome.entries) - 1} candidates in {outcome.seconds:.0f} s"
    return Figure(f"{what}: the audited model passes", passes, "d", at_least, detail=detail)


def _trade_off(what: str, outcome: Outcome, most_lost: float | None = None) -> Iterator[Figure]:
    """On the test rows."""
    seen = outcome.confirmation
    yield Figure(f"{what}: a gain is confirmed", bool(seen and seen.is_confirmed), "d", at_least=1)
    if not (seen and seen.shares_of_limit and seen.aucs):
        return
    old, new = seen.shares_of_limit
    yield Figure(f"{what}: worst gap over its tolerance", new, ".2f", detail=f"from {old:.2f}")
    for name in ("accuracy", "balanced_accuracy", "true_positive_rate"):
        rate = seen.rates[name]
        yield Figure(
            f"{what}: points of {name.replace('_', ' ')} lost",
            -100 * rate.change,
            ".2f",
            at_most=most_lost if name == "accuracy" else None,
            detail=f"{rate.old:.1%} to {rate.new:.1%}",
        )
    yield Figure(f"{what}: AUC", seen.aucs[1], detail=f"from {seen.aucs[0]:.3f}")


def income(folder: Path) -> Iterator[Figure]:
    file = DATA / "acs-income.parquet"
    if not _is_there(file):
        return
    codes = ["COW", "MAR", "RELP"]
    outcome = run_search(
        file,
        folder,
        label={"column": "PINCP"},
        groups={"SEX": {"merge": {"Men": [1], "Women": [2]}}},
        model={"train": _boosting(["AGEP", "SCHL", "OCCP", "POBP", "WKHP", *codes], codes)},
    )
    what = "ACS income by sex"
    yield _passes(what, outcome, at_least=1)
    yield from _trade_off(what, outcome, most_lost=1)
    yield Figure(f"{what}: candidates", len(outcome.entries) - 1, "d", at_least=20)
    yield from _beside_fairlearn(outcome)


def _beside_fairlearn(outcome: Outcome) -> Iterator[Figure]:
    """Fairlearn gets the same rows and estimator, and the chosen model's gap as its bound.

    Its inputs are encoded beforehand. Its figures are the means over its random draws.
    """
    trainer, test, chosen = outcome.trained.trainer, outcome.trained.test, outcome.trained.fitted
    training = trainer.training
    start = outcome.entries[0].fitted
    assert start is not None
    encode = start.plain[:-1].transform
    inputs = encode(training.features)
    ours_in_training = chosen.decide(training).astype(float)
    bound = np.abs(_rates_by_sex(training, ours_in_training) - ours_in_training.mean()).max()
    mixture = ExponentiatedGradient(
        trainer.estimator(start.recipe), DemographicParity(difference_bound=bound)
    )
    began = time.perf_counter()
    mixture.fit(inputs, training.coded.labels, sensitive_features=training.grouping("SEX").codes)
    seconds = time.perf_counter() - began
    yield ratio("The whole search over one fit of Fairlearn's", outcome.seconds, seconds, 0.5)

    test_inputs = encode(test.features)
    theirs = np.zeros(len(test))
    for place, weight in mixture.weights_[mixture.weights_ > 0].items():
        theirs += weight * mixture.predictors_[place].predict(test_inputs)
    ours = chosen.decide(test).astype(float)
    ratios = [_impact_ratio(test, own) for own in (ours, theirs)]
    accuracies = [1 - np.abs(test.coded.labels - own).mean() for own in (ours, theirs)]
    yield Figure(
        "Its impact ratio less Fairlearn's",
        ratios[0] - ratios[1],
        at_least=-0.01,
        at_most=0.01,
        detail=f"{ratios[0]:.3f} against {ratios[1]:.3f}",
    )
    yield Figure(
        "Points of accuracy below Fairlearn's",
        100 * (accuracies[1] - accuracies[0]),
        ".2f",
        at_most=0.2,
        detail=f"{accuracies[0]:.2%} against {accuracies[1]:.2%}",
    )


def _rates_by_sex(rows: Sample, chances: Floats) -> Floats:
    sex = rows.grouping("SEX").codes
    return np.asarray(np.bincount(sex, chances) / np.bincount(sex))


def _impact_ratio(rows: Sample, chances: Floats) -> float:
    rates = _rates_by_sex(rows, chances)
    return float(rates.min() / rates.max())


def mortgages(folder: Path) -> Iterator[Figure]:
    file = DATA / "hmda-scored.parquet"
    if not _is_there(file):
        return
    outcome = run_search(
        file,
        folder,
        label={"column": "high_priced"},
        favourable="negative",
        groups=["race", "ethnicity"],
        model={"train": _boosting(_HMDA_INPUTS, []), "top_share": 0.2},
    )
    what = "HMDA by race and ethnicity"
    yield _passes(what, outcome)
    yield from _trade_off(what, outcome)


def employment(folder: Path) -> Iterator[Figure]:
    """The search was not tuned on this table."""
    file = DATA / "acs-employment-ma-by-year.parquet"
    if not _is_there(file):
        return
    codes = ["MAR", "RELP", "ESP", "CIT", "MIG", "MIL", "ANC", "NATIVITY"]
    outcome = run_search(
        file,
        folder,
        data={"path": str(file), "keep": {"year": [2017]}},
        label={"column": "employed"},
        groups={"DIS": {"merge": {"With a disability": [1], "Without": [2]}}},
        model={"train": _boosting(["AGEP", "SCHL", "DEAR", "DEYE", "DREM", *codes], codes)},
    )
    what = "ACS employment by disability"
    yield _passes(what, outcome)
    yield from _trade_off(what, outcome)


PARTS = (income, mortgages, employment)
