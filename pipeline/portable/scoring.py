"""The work that a loaded model does on a batch of rows, wherever the batch is."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa

from .categories import needs_every_category
from .inputs import ModelError, Reader
from .predictor import Predictor
from .reading import Reading
from .swaps import Swaps
from .unseen import Unseen, unseen_shares

_ROUNDING = 0.03  # by which a row's probabilities may miss their sum


class Probe(TypedDict):
    """What trying the model on a sample shows. It travels from Spark's executors as JSON."""

    types: dict[str, str]  # of the columns that it returns
    are_shares: bool
    in_unit_range: list[str]
    batch_matters: bool  # whether a row's result depends on the other rows in its batch
    unseen: dict[str, Unseen]


@dataclass(frozen=True)
class Scorer:
    reader: Reader
    predictor: Predictor

    def probe(self, batch: pa.Table) -> Probe:
        inputs = self.reader(batch)
        returned = self.predictor.returned(inputs)
        estimator = self.predictor.estimator
        is_alike = self._is_alike_in_parts(inputs, returned)
        return Probe(
            types={str(name): str(dtype).lower() for name, dtype in returned.dtypes.items()},
            are_shares=_are_shares(returned),
            in_unit_range=_in_unit_range(returned),
            batch_matters=not is_alike or needs_every_category(estimator, inputs),
            unseen=self._unseen(inputs),
        )

    def _unseen(self, inputs: pd.DataFrame) -> dict[str, Unseen]:
        return unseen_shares(self.predictor.estimator, inputs)

    def _is_alike_in_parts(self, inputs: pd.DataFrame, whole: pd.DataFrame) -> bool:
        """Whether the model returns the same when it is given the rows in three batches."""
        rows = len(inputs)
        # A sorted file's batches differ from the whole at either end, or at both.
        cuts = sorted({0, rows // 3, rows // 3 + rows // 50, rows})
        try:
            parts = [self.predictor.returned(inputs[start:end]) for start, end in pairwise(cuts)]
            joined = pd.concat(parts, ignore_index=True)
            pd.testing.assert_frame_equal(joined, whole, check_dtype=False)
        except (AssertionError, ModelError):
            return False
        return True

    def score(self, batch: pa.Table, reading: Reading, schema: pa.Schema) -> pa.Table:
        return self.results(self.reader(batch), reading, schema)

    def results(self, inputs: pd.DataFrame, reading: Reading, schema: pa.Schema) -> pa.Table:
        """The column "output", and "score" too if the schema has it."""
        scores = None
        if "score" in schema.names:
            output, scores = self.predictor.output_and_scores(inputs, reading)
        else:
            output = self.predictor.output(inputs, reading)
        is_text = schema.field("output").type == pa.string()
        try:
            output = output.astype("str" if is_text else float)
        except ValueError as error:
            raise ModelError("it returns numbers for some rows and text for others.") from error
        columns = {"output": pa.array(output)}
        if scores is not None:
            columns["score"] = pa.array(pd.Series(scores))
        return pa.table(columns).cast(schema)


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
    """Splits a gap over the model's inputs, given a batch with the rows of its two sides.

    The last of the schema's columns decides. It is positive from `threshold` up or, without one,
    where its value is among `positives`.
    """

    scorer: Scorer
    reading: Reading
    schema: pa.Schema
    threshold: float | None
    positives: list[Any]
    swaps: Swaps

    def __call__(self, batch: pa.Table) -> dict[str, tuple[float, float]]:
        inputs = self.scorer.reader(batch)
        sides = np.asarray(batch["side"])
        weights = np.asarray(batch["mass"])
        return self.swaps.parts(self._decide, inputs, sides, weights)

    def _decide(self, inputs: pd.DataFrame) -> Any:
        estimator = self.scorer.predictor.estimator
        # A mitigated model's draw depends on every value, so its chances stand in for it.
        if getattr(estimator, "chances", None):
            return estimator.chances(inputs)
        values = self.scorer.results(inputs, self.reading, self.schema).columns[-1].to_pandas()
        if self.threshold is None:
            return values.isin(self.positives).to_numpy(float)
        return (values >= self.threshold).to_numpy(float)
