"""Every setting either has an effect or is refused."""

import numpy as np

from pipeline.config.sections import Audit, Gate
from tests.promises.interfaces import command, library
from tests.promises.subjects import ANALYSES

BOOTSTRAP = {"intervals": "bootstrap", "resamples": 200}
# For each setting: a value far from its default, and what it is tried beside.
RULES = {
    "confidence": (0.6, {}),
    "tolerance": (0.001, {}),
    "deviations": (0.001, {}),
    "min_ratio": (0.999, {}),
    "max_error_ratio": (1.001, {}),
    "small_accuracy_gap": (0.0, {}),
    "min_denominator": (10**6, {}),
    "intervals": ("bootstrap", {}),
    "resamples": (100, {}),
    "seed": (7, BOOTSTRAP),
    "intersections": (1, {}),
    "min_group_size": (2000, {}),
}
POLICIES = {
    "attributes": ["sex"],
    "metrics": ["accuracy_equality_diff"],
    "tolerances": {"equalized_odds_diff": 0.9},
    "controlled": True,
    "against": "reference",
    "max_not_judged": 0,
    "waive": [{"attribute": "group", "group": "Brook", "reason": "Reviewed"}],
}
AGAINST_A_BASELINE = {"no_regression", "min_regression"}  # test_gate_policy.py has their effects


def test_every_setting_is_declared():
    assert RULES.keys() == Audit.model_fields.keys()
    assert POLICIES.keys() | AGAINST_A_BASELINE == Gate.model_fields.keys()


def masked(subject):
    """Accuracy is similar, and the errors are not."""
    return subject.table(lambda merit, is_b, random: merit + np.where(is_b, -0.3, 0.3), rows=3000)


def results(answer):
    tables = {name: table.to_csv() for name, table in answer.tables.items()}
    gate = answer.published.get("record", {}).get("gate")
    notices = answer.published.get("record", {}).get("notices")
    return answer.passes, answer.findings, tables, gate, notices


def test_each_has_an_effect_or_is_refused(subject, interface, ask):
    settings = {name: ({name: value}, beside) for name, (value, beside) in RULES.items()}
    settings |= {f"gate.{name}": ({"gate": {name: value}}, {}) for name, value in POLICIES.items()}
    if subject.is_monitoring:  # it crosses no attributes, so 1 is what it does anyway
        settings["intersections"] = {"intersections": 3}, {}
        # Brook's gaps are in alarm, which only a ceiling changes, or their being in its favour.
        ceiling = POLICIES["waive"][0] | {"metric": "equalized_odds_diff", "ceiling": 0.9}
        settings["gate.waive"] = {"gate": {"waive": [ceiling]}}, {}
        settings["gate.against"] = {"gate": {"against": "reference"}}, {"favourable": "negative"}
    if interface is library:  # which publishes nothing and has no gate
        names = [name for name in RULES if name != "min_group_size"]
    elif interface is command:
        names = list(settings)
    else:  # it passes the library's options on, so only its own and a sample are tried
        names = ["min_group_size", "gate.metrics", "small_accuracy_gap"]
    if subject in ANALYSES:
        names = ["confidence", "intervals"]
    table, groups = masked(subject), ("group", "sex")
    usual = results(ask(table, groups))
    ignored = []
    for name in names:
        changed, beside = settings[name]
        answer = ask(table, groups, **beside, **changed)
        if answer.refusal is None:
            before = results(ask(table, groups, **beside)) if beside else usual
            if results(answer) == before:
                ignored.append(name)
    assert ignored == []


def test_two_tolerances_are_refused(subject, ask):
    assert ask(masked(subject), tolerance=0.3, deviations=0.1).refusal
