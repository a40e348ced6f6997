"""Random audits of known models, and the gate's decision on them.

A *sampler* takes a random generator, each group's model and each group's rows, and gives an audit.
The groups are named by their places, and group "0" is the reference.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

import faircode
from faircode.analyses.stored import Explanation
from faircode.counts import AttributeCounts, Counts
from faircode.decision.case import Evidence
from faircode.decision.gate import decide
from faircode.decision.policy import Policy
from faircode.group_counts import Confusion
from faircode.spec import Rules
from faircode.tasks import task_of

Rates = tuple[float, float, float]  # the base rate, and the true and false positive rate
Sampler = Callable[..., Evidence]
_REFERENCE = {"group": 0}


def decision(audit: Evidence, **policy: Any) -> faircode.GateDecision:
    """That of `result.gate(**policy)`, without its sentences and the rows needed."""
    return decide(audit, Policy.from_arguments(**policy), with_rows_needed=False)


def evidence_of(result: faircode.AuditResult) -> Evidence:
    return _evidence(result.counts, result.rules, result.findings, result.explanation)


def _evidence(counts: Counts, rules: Rules, findings: Any, explanation: Explanation) -> Evidence:
    metrics = [metric.name for metric in task_of(rules).metrics]
    return Evidence(
        rules=rules, counts=counts, findings=findings, explanation=explanation, metrics=metrics
    )


def plain(random: Any, models: Sequence[Rates], sizes: Sequence[int], **rules: Any) -> Evidence:
    """Drawn as counts, which is quick."""
    chances = [
        [base * tpr, (1 - base) * fpr, base * (1 - tpr), (1 - base) * (1 - fpr)]
        for base, tpr, fpr in models
    ]
    drawn = random.multinomial(sizes, chances)
    groups = {str(place): _confusion(*cells) for place, cells in enumerate(drawn)}
    counts = Counts(_confusion(*drawn.sum(axis=0)), (AttributeCounts("group", "0", groups),))
    return _evidence(counts, Rules(**rules), (), Explanation())


def _confusion(tp: int, fp: int, fn: int, tn: int) -> Confusion:
    return Confusion(tp=tp, fp=fp, fn=fn, tn=tn)


def _rows(random: Any, models: Sequence[Rates], sizes: Sequence[int]) -> pd.DataFrame:
    group = np.repeat(np.arange(len(models)), sizes)
    base, tpr, fpr = np.array(models)[group].T
    label = random.random(len(group)) < base
    selected = random.random(len(group)) < np.where(label, tpr, fpr)
    return pd.DataFrame({"group": group, "label": label, "decision": selected})


def _audited(rows: pd.DataFrame, **options: Any) -> Evidence:
    result = faircode.audit(
        "label", "decision", ["group"], data=rows, reference=_REFERENCE, **options
    )
    return evidence_of(result)


def weighted(random: Any, models: Sequence[Rates], sizes: Sequence[int], **rules: Any) -> Evidence:
    rows = _rows(random, models, sizes)
    rows["weight"] = random.lognormal(0, 0.7, len(rows))
    return _audited(rows, weight="weight", **rules)


def repeated(random: Any, models: Sequence[Rates], sizes: Sequence[int], **rules: Any) -> Evidence:
    """A person has 2.5 rows on average, which all agree."""
    people = _rows(random, models, random.binomial(sizes, 0.4)).reset_index(names="person")
    rows = people.loc[people.index.repeat(random.geometric(0.4, len(people)))]
    return _audited(rows, person="person", **rules)


def gappy(random: Any, models: Sequence[Rates], sizes: Sequence[int], **rules: Any) -> Evidence:
    """Half of the labels are missing, and 6% of the groups."""
    rows = _rows(random, models, sizes).astype(float)
    rows.loc[random.random(len(rows)) < 0.5, "label"] = np.nan
    rows.loc[random.random(len(rows)) < 0.06, "group"] = np.nan
    return _audited(rows, **rules)


def matched(random: Any, models: Sequence[Rates], sizes: Sequence[int], **rules: Any) -> Evidence:
    """With a control, whose two values the reference has the other way round than the others."""
    rows = _rows(random, models, sizes)
    rows["branch"] = (random.random(len(rows)) < 0.85) == (rows.group == 0)
    return _audited(rows, controls=["branch"], **rules)


def classes(
    random: Any, models: Sequence[Sequence[float]], sizes: Sequence[int], **rules: Any
) -> Evidence:
    """A model is the recall of three classes, which have 50, 30 and 20% of the rows."""
    recalls = np.array(models)[..., None]
    chances = np.where(np.eye(3), recalls, (1 - recalls) / 2) * np.array([[0.5], [0.3], [0.2]])
    keys = [range(len(models)), range(3), range(3)]
    rows = pd.MultiIndex.from_product(keys, names=["group", "label", "decision"]).to_frame(False)
    rows["count"] = random.multinomial(sizes, chances.reshape(len(models), -1)).ravel()
    return _audited(rows, count="count", task="multiclass", **rules)


def amounts(
    random: Any, models: Sequence[Sequence[float]], sizes: Sequence[int], **rules: Any
) -> Evidence:
    """A model is its predictions' mean and deviation, and then those of the label less them."""
    group = np.repeat(np.arange(len(models)), sizes)
    mean, deviation, shortfall, noise = np.array(models)[group].T
    prediction = random.normal(mean, deviation)
    label = random.normal(prediction + shortfall, noise)
    rows = pd.DataFrame({"group": group, "label": label, "decision": prediction})
    return _audited(rows, task="regression", **rules)


def prices(random: Any, models: Sequence[float], sizes: Sequence[int], **rules: Any) -> Evidence:
    """Lognormal amounts. A model is the mean of its labels over that of its predictions."""
    group = np.repeat(np.arange(len(models)), sizes)
    prediction = random.lognormal(0, 0.6, len(group))
    label = prediction * random.lognormal(-0.125, 0.5, len(group)) * np.array(models)[group]
    rows = pd.DataFrame({"group": group, "label": label, "decision": prediction})
    return _audited(rows, task="regression", **rules)
