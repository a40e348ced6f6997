"""A pyfunc model's decisions and scores."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .encoders import booster_categories
from .inputs import ModelError

Floats = NDArray[np.float64]
_FEW_ROWS, _ASK_ONE_IN, _CLOSE = 1_000, 50, 1e-4
_BY_PROBABILITY = (
    "sklearn.LogisticRegression",
    "sklearn.RandomForestClassifier",
    "sklearn.ExtraTreesClassifier",
    "sklearn.GradientBoostingClassifier",
    "sklearn.HistGradientBoostingClassifier",
    "sklearn.MLPClassifier",
    "lightgbm.LGBMClassifier",
    "xgboost.XGBClassifier",
)


@dataclass(frozen=True)
class Reading:
    """Where the positive class is.

    The output is the sum of `columns` of what the model returns, or with `complement` one minus
    that. `classes` are the positive ones' places in the estimator's own probabilities. With
    `choices`, one for each column, the output is that of the largest.
    """

    columns: Sequence[str] = ()
    complement: bool = False
    classes: Sequence[int] = ()
    choices: Sequence[str] = ()


def estimator_scores(estimator: Any, inputs: Any, classes: Sequence[int] = (1,)) -> Floats | None:
    """Scores for the classes at these places, where the estimator offers any."""
    if hasattr(estimator, "predict_proba"):
        chances = np.asarray(estimator.predict_proba(inputs), dtype=float)
        return np.asarray(chances[:, list(classes)].sum(axis=1))
    if hasattr(estimator, "decision_function") and len(estimator.classes_) == 2:
        return np.asarray(estimator.decision_function(inputs) * (2 * classes[0] - 1), dtype=float)
    return None


def _takes_likelier_class(estimator: Any) -> bool:
    """Whether its library defines `predict` as the larger of two probabilities."""

    def name(step: Any) -> str:
        return f"{type(step).__module__.partition('.')[0]}.{type(step).__name__}"

    while name(estimator) == "sklearn.Pipeline":
        estimator = estimator[-1]
    return name(estimator) in _BY_PROBABILITY and len(estimator.classes_) == 2


class Predictor:
    """Pickles as the model's folder, which each executor loads for itself."""

    def __init__(self, folder: Path, loaded: Any = None) -> None:
        import mlflow

        self.folder = folder
        self.pyfunc = loaded or mlflow.pyfunc.load_model(str(folder), suppress_warnings=True)
        self.signature = self.pyfunc.metadata.get_input_schema()
        self.estimator: Any = None
        with suppress(NotImplementedError):
            self.estimator = self.pyfunc.get_raw_model()

    def __getstate__(self) -> bytes:
        with TemporaryDirectory() as scratch:
            return Path(shutil.make_archive(f"{scratch}/model", "zip", self.folder)).read_bytes()

    def __setstate__(self, archive: bytes) -> None:
        self._unpacked = TemporaryDirectory()
        (file := Path(self._unpacked.name, "model.zip")).write_bytes(archive)
        shutil.unpack_archive(file, file.with_suffix(""))
        Predictor.__init__(self, file.with_suffix(""))

    def prepared(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """Boosters take categories in pandas' own type, which no file or signature can hold."""
        if categories := booster_categories(self.estimator, inputs):
            self.pyfunc.metadata.signature = None  # its types are applied; it would refuse these
            return inputs.astype(dict.fromkeys(categories, "category"))
        if self.signature and self.signature.is_tensor_spec() and len(self.signature.inputs) == 1:
            return inputs.astype(self.signature.inputs[0].type)
        return inputs

    def returned(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """What the model returns, as a table whose unnamed columns are "0", "1" and so on."""
        rows = len(inputs)
        # MLflow would take a boolean column that is blank throughout the batch for numbers.
        if blank := [str(n) for n, v in inputs.items() if v.dtype == object and not v.count()]:
            inputs = pd.concat([inputs, inputs[:1].assign(**dict.fromkeys(blank, True))])
        try:
            result = self.pyfunc.predict(self.prepared(inputs.reset_index(drop=True)))
            table = pd.DataFrame(result.to_numpy() if isinstance(result, pd.Series) else result)
        except Exception as error:  # the model's code is the user's, and may raise anything
            raise _failure(error) from error
        if len(table) != len(inputs):
            raise ModelError(f"it returned {len(table):,} results for {len(inputs):,} rows.")
        return table[:rows].rename(columns=str).reset_index(drop=True).infer_objects()

    def output(
        self, inputs: pd.DataFrame, reading: Reading, scores: Floats | None = None
    ) -> "pd.Series[Any]":
        """Where `scores` settle the class, only a sample and the close cases are asked again."""
        if scores is not None and len(scores) > _FEW_ROWS and _takes_likelier_class(self.estimator):
            asked = ~(np.abs(scores - 0.5) > _CLOSE) | (np.arange(len(scores)) % _ASK_ONE_IN == 0)
            answers, sides = self.output(inputs[asked], reading), (scores > 0.5).astype(int)
            seen, first = np.unique(sides[asked], return_index=True)
            if len(seen) == 2:
                implied: pd.Series[Any] = answers.iloc[first[sides]].reset_index(drop=True)
                if implied[asked].reset_index(drop=True).equals(answers):
                    return implied
        table = self.returned(inputs)[list(reading.columns)]
        if reading.choices:
            chosen = np.array(reading.choices, object)[table.to_numpy(float).argmax(axis=1)]
            return pd.Series(chosen).where(table.notna().all(axis=1))
        output = table.sum(axis=1, skipna=False) if reading.columns[1:] else table.iloc[:, 0]
        return 1 - output if reading.complement else output

    def scores(self, inputs: pd.DataFrame, reading: Reading) -> Floats | None:
        if not reading.classes:
            return None
        try:
            return estimator_scores(self.estimator, self.prepared(inputs), reading.classes)
        except Exception as error:
            raise _failure(error) from error


def _failure(error: Exception) -> ModelError:
    # MLflow puts rows of the input before its reason.
    reason = str(error).rpartition("Error: ")[2][:400] or type(error).__name__
    return ModelError(" ".join(reason.split()))
