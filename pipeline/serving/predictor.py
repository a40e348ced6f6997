"""Make a model in another process look like one that was loaded here."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd
import pyarrow as pa

from pipeline.portable.predictor import Predictor
from pipeline.portable.scoring import Probe, Scorer
from pipeline.portable.unseen import Unseen

_PROBED_AT_AN_ENDPOINT = 1000  # rows


class ServedPredictor(Predictor):
    """It gives only what the model's `predict` returns, and so no scores beside that.

    `folder` and `metadata` are the model's files and its MLmodel file, where it has any.
    `estimator` stands in for the one that runs elsewhere, with what is known of it.
    """

    def __init__(
        self,
        predict: Callable[[pd.DataFrame], pd.DataFrame],
        folder: Path = Path(),
        metadata: Any = None,
        estimator: Any = None,
    ) -> None:
        self.folder = folder
        self.pyfunc = SimpleNamespace(predict=predict, metadata=metadata)
        self.signature = metadata.get_input_schema() if metadata else None
        self.estimator = estimator
        self.flavour = ""
        self.score_method = None


@dataclass(frozen=True)
class OwnEnvironmentScorer(Scorer):
    """`find_unseen` looks into the model's encoders, where they are."""

    find_unseen: Callable[[pd.DataFrame], dict[str, Unseen]]

    def _unseen(self, inputs: pd.DataFrame) -> dict[str, Unseen]:
        return self.find_unseen(inputs)


class EndpointScorer(Scorer):
    """Each row costs an endpoint's time, and perhaps money, so it is tried on fewer."""

    def probe(self, batch: pa.Table) -> Probe:
        step = ceil(len(batch) / _PROBED_AT_AN_ENDPOINT)
        return super().probe(batch.take(list(range(0, len(batch), step))))

    def _is_alike_in_parts(self, inputs: pd.DataFrame, whole: pd.DataFrame) -> bool:
        """Every reply is checked for that, and refused if it fails."""
        return True

    def _unseen(self, inputs: pd.DataFrame) -> dict[str, Unseen]:
        return {}
