"""Screen a model's inputs for proxies: inputs from which a person's group can be told.

A small model learns the group from each input, and another from all together. They learn on half
of the rows, and their AUC is measured on the other half. Labels play no part.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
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
    """Screens every feature of these rows, for a model that shares them with no other."""
    return ProxyScreen(rows, codes, spec).of(rows.features.columns)


class ProxyScreen:
    """Models that are trained on the same rows share one, which screens each input only once.

    `codes` are the columns whose numbers name categories.
    """

    def __init__(self, rows: Sample, codes: Collection[str], spec: AuditSpec) -> None:
        rows = capped(rows, SCREENED_ROWS, spec.seed)
        self._rows = replace(rows, features=_as_numbers_and_text(rows.features))
        self._codes = codes
        self._spec = spec
        self._encoded: dict[str, _Encoded] = {}

    def of(self, inputs: Iterable[str]) -> list[Proxy]:
        usable = [name for name in inputs if name in self._rows.features]
        if not usable or len(self._rows) < 4 * self._spec.min_denominator:
            return []
        encoded = {name: self._as_numbers(name) for name in usable}
        return [proxy for screen in self._screens for proxy in screen.run(encoded)]

    @cached_property
    def _halves(self) -> tuple[Sample, Sample]:
        return split(self._rows, 0.5, self._spec.seed, stratify=False)

    @cached_property
    def _screens(self) -> list["_Screen"]:
        return [_Screen(own.name, *self._halves, self._spec) for own in self._spec.attributes]

    def _as_numbers(self, name: str) -> _Encoded:
        if name not in self._encoded:
            seen, unseen = (half.features[[name]] for half in self._halves)
            preparation = make_preparation(seen, self._codes, "onehot")
            self._encoded[name] = _Encoded(
                preparation.fit_transform(seen), preparation.transform(unseen)
            )
        return self._encoded[name]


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
        self._known: dict[str, Proxy] = {}

    def run(self, inputs: dict[str, _Encoded]) -> list[Proxy]:
        own_key = value_key(self.attribute)
        others = {name: values for name, values in inputs.items() if value_key(name) != own_key}
        if len(self.screened) < 2 or not others:
            return []
        for name, values in others.items():
            if name not in self._known:
                tree = DecisionTreeClassifier(max_leaf_nodes=16)
                self._known[name] = self._measure(name, values, tree)
        proxies = [self._known[name] for name in others]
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
