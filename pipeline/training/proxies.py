"""Screen a model's inputs for proxies: inputs from which a person's group can be told.

A small model learns the group from each input, and another from all together. They learn on half
of the rows, and their AUC is measured on the other half. Labels play no part.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from faircode.toolkit.auditing import measured_auc
from faircode.toolkit.basics import Codes, Floats, value_key
from faircode.toolkit.requests import AuditSpec
from pipeline.record.schema import Proxy
from pipeline.training.preparation import make_preparation
from pipeline.training.sample import Sample, capped, split

SCREENED_ROWS = 10_000
GIVES_AWAY = 0.99  # the AUC from which an input is as good as the group itself
_MOST_GROUPS = 12
_LEAST_LEAF = 25


@dataclass(frozen=True)
class _Encoded:
    """One or more inputs as numbers, in the half that is learnt from and in the other."""

    seen: Floats
    unseen: Floats


def screen_proxies(rows: Sample, codes: Collection[str], spec: AuditSpec) -> list[Proxy]:
    """`codes` are the columns whose numbers name categories."""
    rows = capped(rows, SCREENED_ROWS, spec.seed)
    rows = replace(rows, features=_as_numbers_and_text(rows.features))
    if rows.features.columns.empty or len(rows) < 4 * spec.min_denominator:
        return []
    seen, unseen = split(rows, 0.5, spec.seed, stratify=False)
    inputs = {}
    for name in rows.features.columns:
        preparation = make_preparation(seen.features[[name]], codes, "onehot").fit(seen.features)
        inputs[name] = _Encoded(
            preparation.transform(seen.features), preparation.transform(unseen.features)
        )
    proxies = []
    for attribute in spec.attributes:
        proxies.extend(_Screen(attribute.name, seen, unseen, spec).run(inputs))
    return proxies


def _as_numbers_and_text(inputs: pd.DataFrame) -> pd.DataFrame:
    """Times are left out, and infinite numbers become blanks."""
    usable = inputs.select_dtypes(exclude=["datetime", "datetimetz", "timedelta"])
    features = usable.astype("str")
    for name in usable.select_dtypes("number").columns:
        features[name] = usable[name].astype(float).replace([np.inf, -np.inf], np.nan)
    return features


class _Screen:
    """The screen for one attribute."""

    def __init__(self, attribute: str, seen: Sample, unseen: Sample, spec: AuditSpec) -> None:
        self.attribute = attribute
        self.spec = spec
        self.names = seen.grouping(attribute).names
        self.seen_groups = seen.grouping(attribute).codes
        self.unseen_groups = unseen.grouping(attribute).codes
        self.screened = _largest_groups(attribute, seen, unseen, spec)

    def run(self, inputs: dict[str, _Encoded]) -> list[Proxy]:
        own_key = value_key(self.attribute)
        others = {name: values for name, values in inputs.items() if value_key(name) != own_key}
        if len(self.screened) < 2 or not others:
            return []
        proxies = [
            self._measure(name, values, DecisionTreeClassifier(max_leaf_nodes=16))
            for name, values in others.items()
        ]
        together = _Encoded(
            np.hstack([values.seen for values in others.values()]),
            np.hstack([values.unseen for values in others.values()]),
        )
        forest = RandomForestClassifier(25, max_features=0.5, max_samples=0.5)
        return [*proxies, self._measure(None, together, forest)]

    def _measure(self, feature: str | None, values: _Encoded, model: Any) -> Proxy:
        """How well the model picks out the group that it picks out best."""
        alpha = self.spec.alpha
        learnt = np.isin(self.seen_groups, self.screened)
        model.set_params(min_samples_leaf=_LEAST_LEAF, random_state=self.spec.seed)
        model.fit(values.seen[learnt], self.seen_groups[learnt])

        # The group is chosen on the seen rows, so the reported figure is not the best of many.
        chances = model.predict_proba(values.seen[learnt])
        areas = [
            measured_auc(chances[:, place], self.seen_groups[learnt] == code, alpha).value
            for place, code in enumerate(self.screened)
        ]
        best = int(np.argmax(np.round(areas, 9)))
        group = self.screened[best]

        judged = np.isin(self.unseen_groups, self.screened)
        chances = model.predict_proba(values.unseen[judged])
        auc = measured_auc(chances[:, best], self.unseen_groups[judged] == group, alpha)
        return Proxy(attribute=self.attribute, feature=feature, group=self.names[group], auc=auc)


def _largest_groups(attribute: str, seen: Sample, unseen: Sample, spec: AuditSpec) -> Codes:
    """The codes of the largest groups that have enough rows and people in both halves."""
    rows = np.minimum(seen.rows_by_group(attribute), unseen.rows_by_group(attribute))
    # An input may be a score or an earlier decision, which a few people's AUC would give away.
    people = np.minimum(seen.people_by_group(attribute), unseen.people_by_group(attribute))
    rows[people < spec.min_group_size] = 0
    largest = np.argsort(-rows, kind="stable")[:_MOST_GROUPS]
    return np.sort(largest[rows[largest] >= spec.min_denominator])
