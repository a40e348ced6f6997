"""A pyfunc model's decisions and scores."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .encoders import with_categories
from .inputs import ModelError, own_copy
from .results import as_table

Floats = NDArray[np.float64]
_LOG_OF_NOTHING = 745.0  # minus the logarithm of the smallest float
# Each one's library defines `predict` as the class with the larger of two probabilities.
_BY_PROBABILITY = (
    "sklearn.LogisticRegression",
    "sklearn.RandomForestClassifier",
    "sklearn.ExtraTreesClassifier",
    "sklearn.GradientBoostingClassifier",
    "sklearn.HistGradientBoostingClassifier",
    "lightgbm.LGBMClassifier",
)
_ONNX_TYPES = {"float": "float32", "double": "float64", "string": "object"}


@dataclass(frozen=True)
class Reading:
    """Where the positive class is.

    The output is the sum of `columns` of what the model returns, or with `complement` one minus
    that. With `rivals`, the other classes' logits, it is the lead of the largest of `columns` over
    the largest of those. With `choices`, one for each column, it is that of the largest.

    A decision's score is the sum of `score_columns`, or of the estimator's own probabilities at
    the places in `classes`.
    """

    columns: Sequence[str] = ()
    complement: bool = False
    classes: Sequence[int] = ()
    choices: Sequence[str] = ()
    rivals: Sequence[str] = ()
    score_columns: Sequence[str] = ()

    def output(self, returned: pd.DataFrame) -> "pd.Series[Any]":
        table = returned[list(self.columns)]
        if self.choices:
            chosen = np.array(self.choices, object)[table.to_numpy(float).argmax(axis=1)]
            return pd.Series(chosen).where(table.notna().all(axis=1))
        if self.rivals:
            return _largest(table) - _largest(returned[list(self.rivals)])
        output = table.sum(axis=1, skipna=False) if self.columns[1:] else table.iloc[:, 0]
        return 1 - output if self.complement else output


def _largest(logits: pd.DataFrame) -> "pd.Series[float]":
    largest = logits.astype(float).max(axis=1, skipna=False)
    return largest.replace([-np.inf, np.inf], [-_LOG_OF_NOTHING, _LOG_OF_NOTHING])


def score_method(estimator: Any) -> str | None:
    """The name of its method that gives scores."""
    if hasattr(estimator, "predict_proba"):
        return "predict_proba"
    if hasattr(estimator, "decision_function") and len(getattr(estimator, "classes_", ())) == 2:
        return "decision_function"
    return None


def estimator_scores(estimator: Any, inputs: Any) -> Floats | None:
    """Scores for the second class, where the estimator offers any."""
    method = score_method(estimator)
    return None if method is None else _of_classes(getattr(estimator, method)(inputs), [1])


def _of_classes(scores: Any, places: Sequence[int]) -> Floats:
    values = np.asarray(scores, dtype=float)
    if values.ndim == 1:  # a margin, which is positive for the second class
        return values if places[0] == 1 else -values
    return np.asarray(values[:, list(places)].sum(axis=1))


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
        # MLflow's own flavours hand the inputs straight to their estimator. Other code may not.
        is_plain = type(self.pyfunc) is mlflow.pyfunc.PyFuncModel
        self.flavour = (self.pyfunc.loader_module or "") if is_plain else ""
        is_direct = self.flavour.startswith("mlflow.")
        self.score_method = score_method(self.estimator) if is_direct else None

    def __getstate__(self) -> bytes:
        with TemporaryDirectory() as scratch:
            return Path(shutil.make_archive(f"{scratch}/model", "zip", self.folder)).read_bytes()

    def __setstate__(self, archive: bytes) -> None:
        self._unpacked = TemporaryDirectory()
        (file := Path(self._unpacked.name, "model.zip")).write_bytes(archive)
        shutil.unpack_archive(file, file.with_suffix(""))
        Predictor.__init__(self, file.with_suffix(""))

    def returned(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """What pyfunc's `predict` returns."""
        return self._ask(self.pyfunc, inputs)

    def output(self, inputs: pd.DataFrame, reading: Reading) -> "pd.Series[Any]":
        return reading.output(self.returned(inputs))

    def gives_scores(self, reading: Reading) -> bool:
        """Beside its output."""
        return bool(reading.score_columns or (reading.classes and self.score_method))

    def output_and_scores(
        self, inputs: pd.DataFrame, reading: Reading
    ) -> tuple["pd.Series[Any]", Floats]:
        if reading.score_columns:
            returned = self.returned(inputs)
            scores = returned[list(reading.score_columns)].sum(axis=1, skipna=False)
            return reading.output(returned), scores.to_numpy(float)
        own = self._estimators_scores(inputs)
        # Unless there is a tie, or a blank, a second call could only repeat the work.
        if self._takes_likelier_class(own) and (np.abs(own[:, 1] - own[:, 0]) > 0).all():
            output = pd.Series(self.estimator.classes_[own.argmax(axis=1)]).infer_objects()
        else:
            output = self.output(inputs, reading)
        return output, _of_classes(own, reading.classes)

    def scores(self, inputs: pd.DataFrame, reading: Reading) -> Floats:
        """Those beside its output, or else the output itself."""
        if not self.gives_scores(reading):
            return self.output(inputs, reading).to_numpy(float)
        if reading.score_columns:
            return self.output_and_scores(inputs, reading)[1]
        return _of_classes(self._estimators_scores(inputs), reading.classes)

    def _estimators_scores(self, inputs: pd.DataFrame) -> Floats:
        """Through pyfunc, so that the signature's types and default parameters apply to them."""
        from mlflow.pyfunc import PyFuncModel

        method = getattr(self.estimator, str(self.score_method))
        # Of the flavours that have scores, only this one passes parameters on.
        taken = signature(method).parameters if self.flavour == "mlflow.xgboost" else ()

        def predict(data: Any, params: dict[str, Any] | None = None) -> Any:
            return method(data, **{key: v for key, v in (params or {}).items() if key in taken})

        pyfunc = PyFuncModel(self.pyfunc.metadata, SimpleNamespace(predict=predict))
        scores = self._ask(pyfunc, inputs).to_numpy(float)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _takes_likelier_class(self, scores: Floats) -> bool:
        """Whether only library code lies between these probabilities and pyfunc's answer."""
        called = self.pyfunc.metadata.flavors["python_function"].get("predict_fn", "predict")
        if self.flavour not in ("mlflow.sklearn", "mlflow.lightgbm") or called != "predict":
            return False
        step = self.estimator
        while _library_class(step) == "sklearn.Pipeline":
            step = step[-1]
        return _library_class(step) in _BY_PROBABILITY and scores.shape[1:] == (2,)

    def _ask(self, pyfunc: Any, inputs: pd.DataFrame) -> pd.DataFrame:
        rows = len(inputs)
        # MLflow would take a boolean column that is blank throughout the batch for numbers.
        blank = [str(n) for n, v in inputs.items() if v.dtype == object and not v.count()]
        if blank and self.signature:
            inputs = pd.concat([inputs, inputs[:1].assign(**dict.fromkeys(blank, True))])
        inputs = inputs.reset_index(drop=True)
        try:
            data, is_converted = self._as_taken(own_copy(inputs))
            result = (_without_input_types(pyfunc) if is_converted else pyfunc).predict(data)
            return as_table(result, inputs.index)[:rows]
        except ModelError:
            raise
        except Exception as error:  # the model's code is the user's, and may raise anything
            raise _failure(error) from error

    def _as_taken(self, inputs: pd.DataFrame) -> tuple[Any, bool]:
        """The inputs as the model takes them, and whether its signature would refuse that."""
        if (categorical := with_categories(self.estimator, inputs)) is not None:
            return categorical, True
        if self.flavour == "mlflow.onnx":
            return _onnx_tensors(self.estimator, inputs), True
        if self.signature and self.signature.is_tensor_spec() and len(self.signature.inputs) == 1:
            return inputs.astype(self.signature.inputs[0].type), False
        return inputs, False


def _library_class(step: Any) -> str | None:
    """Such as sklearn.Pipeline. A subclass has another name, and a patched object has none."""
    if {"predict", "predict_proba"} & vars(step).keys():
        return None
    return f"{type(step).__module__.partition('.')[0]}.{type(step).__name__}"


def _without_input_types(pyfunc: Any) -> Any:
    """The reader has applied those types already. The signature's default parameters stay."""
    from mlflow.models import ModelSignature

    params = pyfunc.metadata.get_params_schema()
    untyped = copy(pyfunc)
    untyped._model_meta = copy(pyfunc.metadata)
    untyped.metadata.signature = ModelSignature(params=params) if params else None
    return untyped


def _onnx_tensors(session: Any, inputs: pd.DataFrame) -> dict[str, NDArray[Any]]:
    """Given a frame instead, MLflow flattens each output, and then fails on a matrix."""
    wanted, tensors = session.get_inputs(), {}
    for tensor in wanted:
        kind = tensor.type.removeprefix("tensor(").removesuffix(")")
        columns = inputs if len(wanted) == 1 else inputs[[tensor.name]]
        values = columns.to_numpy(_ONNX_TYPES.get(kind, kind))
        if values.dtype.kind in "iu" and not np.array_equal(values, columns):
            raise ModelError(f"it takes {tensor.name!r} as {kind}, which not all values fit.")
        tensors[tensor.name] = values.ravel() if len(tensor.shape) == 1 else values
    return tensors


def _failure(error: Exception) -> ModelError:
    # MLflow puts rows of the input before its reason.
    reason = str(error).rpartition("Error: ")[2][:400] or type(error).__name__
    return ModelError(" ".join(reason.split()))
