"""The work done on each batch of rows for a loaded model."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from .encoders import BLANKS, needs_every_category, unseen_values
from .inputs import ModelError, Reader
from .predictor import Predictor, Reading
from .swaps import Swaps

_QUOTABLE_ROWS = 30  # a value that fewer rows hold may point to a person
_ROUNDING = 0.03  # by which a row's probabilities may miss their sum


@dataclass(frozen=True)
class Scorer:
    reader: Reader
    predictor: Predictor

    def probe(self, batch: pa.Table) -> dict[str, Any]:
        """What kind of columns the model returns, and whether a row's result needs its batch."""
        inputs = self.reader(batch)
        whole, rows = self.predictor.returned(inputs), len(inputs)
        # A sorted file's batches differ from the whole at either end, or at both.
        cuts = sorted({0, rows // 3, rows // 3 + rows // 50, rows})
        try:
            parts = pd.concat(
                (self.predictor.returned(inputs[a:b]) for a, b in pairwise(cuts)), ignore_index=True
            )
            pd.testing.assert_frame_equal(parts, whole, check_dtype=False)
            alike = True
        except (AssertionError, ModelError):
            alike = False
        return {
            "types": {name: str(dtype).lower() for name, dtype in whole.dtypes.items()},
            "are_shares": _are_shares(whole),
            "in_unit_range": _in_unit_range(whole),
            "batch_matters": not alike or needs_every_category(self.predictor.estimator, inputs),
            "unseen": unseen_shares(self.predictor.estimator, inputs),
        }

    def score(self, batch: pa.Table, reading: Reading, schema: pa.Schema) -> pa.Table:
        return self.results(self.reader(batch), reading, schema)

    def results(self, inputs: pd.DataFrame, reading: Reading, schema: pa.Schema) -> pa.Table:
        if "score" in schema.names:
            output, scores = self.predictor.output_and_scores(inputs, reading)
        else:
            output = self.predictor.output(inputs, reading)
        try:
            columns = [output.astype("str" if schema[0].type == pa.string() else float)]
        except ValueError as error:
            raise ModelError("it returns numbers for some rows and text for others.") from error
        if "score" in schema.names:
            columns.append(pd.Series(scores))
        return pa.table([pa.array(column) for column in columns], schema.names).cast(schema)


def _are_shares(returned: pd.DataFrame) -> bool:
    """Whether each row's numbers divide one whole, as probabilities and percentages do."""
    numbers = returned.select_dtypes("number").dropna()
    totals = numbers.sum(axis=1)
    has_one_total = totals.max() - totals.min() <= _ROUNDING * totals.max()
    return bool((numbers >= 0).all(axis=None) and has_one_total)


def _in_unit_range(returned: pd.DataFrame) -> list[str]:
    numbers = returned.select_dtypes("number")
    return [str(name) for name, values in numbers.items() if values.dropna().between(0, 1).all()]


@dataclass(frozen=True)
class Swapper:
    """Decides by the last of the schema's columns: `threshold` cuts it, or it is in `positives`."""

    scorer: Scorer
    reading: Reading
    schema: pa.Schema
    threshold: float | None
    positives: list[Any]
    swaps: Swaps

    def __call__(self, batch: pa.Table) -> dict[str, tuple[float, float]]:
        sides, weights = (np.asarray(batch[name]) for name in ("side", "mass"))
        return self.swaps.parts(self._decide, self.scorer.reader(batch), sides, weights)

    def _decide(self, inputs: pd.DataFrame) -> Any:
        # A mitigated model's draw depends on every value, so its chances stand in for it.
        if chances := getattr(self.scorer.predictor.estimator, "chances", None):
            return chances(inputs)
        values = self.scorer.results(inputs, self.reading, self.schema).columns[-1].to_pandas()
        is_yes = values.isin(self.positives) if self.threshold is None else values >= self.threshold
        return is_yes.to_numpy(float)


def unseen_shares(estimator: Any, inputs: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """By input: the shares of rows with a value, or a blank, that an encoder never saw."""
    found = {}
    # Not every model can be taken apart, and its steps may raise anything.
    with suppress(Exception):
        for name, values in unseen_values(estimator, inputs):
            is_blank = values.isna() | values.isin(BLANKS)
            common = values.value_counts(dropna=False).loc[lambda rows: rows >= _QUOTABLE_ROWS]
            found[name] = {
                "values": float((~is_blank).sum() / len(inputs)),
                "blanks": float(is_blank.sum() / len(inputs)),
                "examples": [None if pd.isna(v) else str(v)[:60] for v in common.index[:3]],
            }
    return found


def row_hashes(inputs: pd.DataFrame) -> NDArray[np.uint64]:
    """Equal for a row in any order of columns, and however a file's format has stored it."""

    def plain(values: "pd.Series[Any]") -> "pd.Series[Any]":
        if values.dtype.kind in "iuf":
            return values.astype("float64").astype("float32").fillna(np.inf) + 0
        text = values.astype("str").str.strip().str.lower()
        return text.where(~text.isin(BLANKS)).fillna("")

    table = pd.DataFrame({name: plain(inputs[name]) for name in sorted(inputs.columns)})
    return pd.util.hash_array(pd.util.hash_pandas_object(table, index=False).to_numpy())


@dataclass(frozen=True)
class Hasher:
    reader: Reader

    def __call__(self, batch: pa.Table) -> pa.Table:
        return pa.table({"hash": row_hashes(self.reader(batch)).view(np.int64)})
