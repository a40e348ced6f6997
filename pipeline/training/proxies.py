"""How well the model's inputs give away each attribute. Labels play no part."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from faircode.analyses.stored import Measured
from faircode.inference.auc import auc_with_interval
from faircode.spec import AuditSpec
from faircode.values import Codes, Floats, value_key
from pipeline.record.schema import Proxy
from pipeline.training.estimators import make_preparation
from pipeline.training.sample import Sample, capped, split

SCREENED_ROWS = 10_000
_MOST_GROUPS = 12


def screen_proxies(rows: Sample, codes: Collection[str], spec: AuditSpec) -> list[Proxy]:
    least, seed = spec.min_denominator, spec.seed
    if rows.features.columns.empty or len(rows) < 4 * least:
        return []
    seen, unseen = split(capped(rows, SCREENED_ROWS, seed), 0.5, seed, stratify=False)
    prepared: dict[str | None, tuple[Floats, Floats]] = {}
    for name in rows.features.columns:
        preparation = make_preparation(seen.features[[name]], codes, "onehot").fit(seen.features)
        prepared[name] = (
            preparation.transform(seen.features),
            preparation.transform(unseen.features),
        )
    return [
        proxy
        for attribute in spec.attributes
        for proxy in _screen(attribute.name, prepared, seen, unseen, spec)
    ]


def _screen(
    attribute: str,
    prepared: dict[str | None, tuple[Floats, Floats]],
    seen: Sample,
    unseen: Sample,
    spec: AuditSpec,
) -> Iterator[Proxy]:
    grouping, truth = seen.grouping(attribute), unseen.grouping(attribute).codes
    sizes = np.minimum(
        *(np.bincount(c + 1, None, len(grouping.names) + 1)[1:] for c in (grouping.codes, truth))
    )
    # An input may be a score or an earlier decision, which a few people's AUC would give away.
    people = np.minimum(seen.people_by_group(attribute), unseen.people_by_group(attribute))
    sizes[people < spec.min_group_size] = 0
    largest = np.argsort(-sizes, kind="stable")[:_MOST_GROUPS]
    groups = np.sort(largest[sizes[largest] >= spec.min_denominator])
    others = {n: x for n, x in prepared.items() if value_key(n) != value_key(attribute)}
    if len(groups) < 2 or not others:
        return
    together = tuple(np.hstack(side) for side in zip(*others.values(), strict=True))
    fitting, judging = np.isin(grouping.codes, groups), np.isin(truth, groups)
    for feature, (fit_on, judge_on) in [*others.items(), (None, together)]:
        model: Any = DecisionTreeClassifier(max_leaf_nodes=16)
        if feature is None:
            model = RandomForestClassifier(25, max_features=0.5, max_samples=0.5)
        model.set_params(min_samples_leaf=25, random_state=spec.seed)
        model.fit(fit_on[fitting], grouping.codes[fitting])
        # The group is picked on the fitting rows, so the held-out figure is not the best of many.
        fitted = model.predict_proba(fit_on[fitting])
        areas = [
            _auc(fitted[:, place], grouping.codes[fitting] == code, spec).value
            for place, code in enumerate(groups)
        ]
        best = int(np.argmax(np.round(areas, 9)))
        chances = model.predict_proba(judge_on[judging])[:, best]
        auc = _auc(chances, truth[judging] == groups[best], spec)
        yield Proxy(
            attribute=attribute, feature=feature, group=grouping.names[groups[best]], auc=auc
        )


def _auc(scores: Floats, members: Codes, spec: AuditSpec) -> Measured:
    _, place = np.unique(-scores, return_inverse=True)
    yes, no = (np.bincount(place, members == side).astype(float) for side in (True, False))
    sizes = float(yes.sum()), float(no.sum())
    area, interval = auc_with_interval(yes, no, sizes, spec.alpha)
    return Measured(area, *interval, len(scores))
