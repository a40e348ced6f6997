"""A mitigated model: the rule by which it decides.

An audit also loads rules that earlier releases logged, each with its own copy of this code. It
finds their parts by the names `chances`, `encoding_model`, `inputs` and `by_position`.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .predictor import Floats, Predictor, estimator_scores
from .reading import Reading

_INVISIBLE = re.compile(
    "[\u00ad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]"
)
_FULL_WIDTH = re.compile("[\uff01-\uffee]+")
_DASHES = re.compile("[\u2010-\u2015\u2212]")


def value_key(value: Any) -> str:
    """One text for all spellings of a value.

    It is a copy of `faircode.values.value_key`, since a served model runs without the project.
    """
    if pd.isna(value):
        return ""
    text = _INVISIBLE.sub("", str(value))
    text = _FULL_WIDTH.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    text = _DASHES.sub("-", text).replace("’", "'")
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if text.endswith(".") and text[-2:-1].isalpha():
        text = text[:-1]
    text = text.casefold()
    # A whole number is the same with or without ".0".
    return re.sub(r"^(-?(?:0|[1-9]\d*))[.,]00?$", r"\1", text)


def _keys(values: "pd.Series[Any]") -> "pd.Series[Any]":
    codes, uniques = pd.factorize(values)
    # A blank has the code -1, which picks the last entry.
    return pd.Series(np.array([*map(value_key, uniques), ""], dtype=object)[codes])


@dataclass
class DecisionRule:
    """Gives each row a chance of a positive decision, and settles it by a repeatable draw.

    With `cutoffs`, `model` gives scores: a Predictor, an estimator, or None where the only
    input is the score. Otherwise `model` is a preparation and estimators, mixed by `weights`.
    """

    inputs: list[str]
    model: Any = None
    weights: list[float] = field(default_factory=list)
    # By group: cutoffs, each with the chance that it applies. None selects nobody.
    cutoffs: dict[str, list[tuple[float | None, float]]] = field(default_factory=dict)
    # A row's group follows from the `value_key` of its cell, or else from the bin of its number.
    # Without a `group_column`, all rows are in the group "".
    group_column: str | None = None
    group_of_key: dict[str, str] = field(default_factory=dict)
    bins: list[float] = field(default_factory=list)
    bin_names: list[str] = field(default_factory=list)
    # Where a Predictor's scores are.
    reading: Reading = field(default_factory=Reading)
    # A row's draw follows from the seed and its ID, or its values if it has no ID. With
    # `by_position`, rows with equal values are told apart by their order.
    id_column: str | None = None
    by_position: bool = False
    seed: int = 0

    @property
    def columns(self) -> list[str]:
        """All that it needs to decide."""
        extra = [name for name in (self.group_column, self.id_column) if name]
        return list(dict.fromkeys([*self.inputs, *extra]))

    @property
    def encoding_model(self) -> Any:
        """The part that first gets the inputs."""
        if isinstance(self.model, Predictor):
            return self.model.estimator
        return self.model[0] if isinstance(self.model, list) else self.model

    def get_raw_model(self) -> "DecisionRule":
        """MLflow's hook for looking inside a pyfunc."""
        return self

    def predict(self, model_input: pd.DataFrame, params: Any = None) -> NDArray[np.int64]:
        return (self._draws(model_input) < self.chances(model_input)).astype(np.int64)

    def scores(self, rows: pd.DataFrame) -> Floats:
        inputs = rows[self.inputs]
        if self.model is None:
            scores: Any = inputs.iloc[:, 0]
        elif isinstance(self.model, Predictor):
            scores = self.model.scores(inputs, self.reading)
        else:
            scores = estimator_scores(self.model, inputs)
        if scores is None or not np.isfinite(np.asarray(scores, dtype=float)).all():
            raise ValueError("Cutoffs need a finite score for every row.")
        return np.asarray(scores, dtype=float)

    def chances(self, rows: pd.DataFrame) -> Floats:
        """Each row's chance of a positive decision."""
        chances = self._chances_by_cutoffs(rows) if self.cutoffs else self._chances_by_vote(rows)
        return chances.round(9)

    def _chances_by_vote(self, rows: pd.DataFrame) -> Floats:
        preparation, *estimators = self.model
        prepared = preparation.transform(rows[self.inputs])
        chances = np.zeros(len(rows))
        for weight, estimator in zip(self.weights, estimators, strict=True):
            chances += weight * estimator.predict(prepared.copy())
        return chances

    def _chances_by_cutoffs(self, rows: pd.DataFrame) -> Floats:
        scores = self.scores(rows)
        groups = self._groups(rows) if self.group_column else np.full(len(rows), "")
        chances = np.zeros(len(rows))
        for group, mixture in self.cutoffs.items():
            members = groups == group
            for cutoff, weight in mixture:
                if cutoff is not None:
                    chances[members] += weight * (scores[members] >= cutoff)
        return chances

    def _groups(self, rows: pd.DataFrame) -> NDArray[Any]:
        keys = _keys(rows[str(self.group_column)])
        groups = keys.map(self.group_of_key).astype(object)
        if self.bins:
            numbers = pd.to_numeric(keys, errors="coerce")
            binned = np.array(self.bin_names, object)[np.searchsorted(self.bins, numbers, "right")]
            groups = groups.fillna(pd.Series(binned).where(numbers.notna()))
        if groups.hasnans:
            raise ValueError(
                f"{self.group_column} holds {keys[groups.isna()].iloc[0]!r}, a group that this "
                f"model has no cutoff for. It knows {sorted(self.cutoffs)}."
            )
        return groups.to_numpy()

    def identities(self, rows: pd.DataFrame) -> pd.DataFrame:
        """What a row's draw depends on: its ID where it has one, or else its values."""
        keys = pd.DataFrame({name: _keys(rows[name]) for name in self.columns})
        has_id = keys[self.id_column] != "" if self.id_column else pd.Series(False, keys.index)
        keys.loc[has_id, keys.columns != self.id_column] = ""
        hashed = pd.util.hash_pandas_object(keys, index=False)
        return pd.DataFrame({"identity": hashed, "has_id": has_id})

    def _draws(self, rows: pd.DataFrame) -> Floats:
        """For each row a number from 0 to 1, which looks random and is the same every time."""
        parts = self.identities(rows).assign(seed=self.seed)
        if self.by_position:
            parts["repeat"] = parts.groupby("identity").cumcount().where(~parts["has_id"], 0)
        mixed = pd.util.hash_array(pd.util.hash_pandas_object(parts, index=False).to_numpy())
        # A float holds the top 53 of the 64 bits exactly.
        return np.asarray((mixed >> np.uint64(11)) / 2.0**53)
