"""Ask an MLflow model for its decisions and scores.

The decisions are always those of pyfunc, MLflow's common interface, since that is what is served.
Scores may come from the estimator within the model.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .categories import with_categories
from .inputs import ModelError, own_copy
from .reading import Reading
from .results import as_table

Floats = NDArray[np.float64]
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
    if method is None:
        return None
    return _of_classes(getattr(estimator, method)(inputs), [1])


def _of_classes(scores: Any, places: Sequence[int]) -> Floats:
    """The score of the classes at these positions, together."""
    values = np.asarray(scores, dtype=float)
    if values.ndim == 1:  # a margin, which is positive for the second class
        return values if places[0] == 1 else -values
    return np.asarray(values[:, list(places)].sum(axis=1))


class Predictor:
    """The model in a folder, unless it is given already `loaded`.

    It pickles as that folder, which each of Spark's executors then loads for itself.
    """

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
            archive = shutil.make_archive(f"{scratch}/model", "zip", self.folder)
            return Path(archive).read_bytes()

    def __setstate__(self, archive: bytes) -> None:
        # The folder is deleted once nothing refers to it.
        self._unpacked = TemporaryDirectory()
        file = Path(self._unpacked.name, "model.zip")
        folder = Path(self._unpacked.name, "model")
        file.write_bytes(archive)
        shutil.unpack_archive(file, folder)
        Predictor.__init__(self, folder)

    def returned(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """What pyfunc's `predict` returns."""
        return self._ask(self.pyfunc, inputs)

    def output(self, inputs: pd.DataFrame, reading: Reading) -> "pd.Series[Any]":
        return reading.output(self.returned(inputs))

    def gives_scores(self, reading: Reading) -> bool:
        """Whether it has scores beside its output."""
        return bool(reading.score_columns or (reading.classes and self.score_method))

    def output_and_scores(
        self, inputs: pd.DataFrame, reading: Reading
    ) -> tuple["pd.Series[Any]", Floats]:
        if reading.score_columns:
            returned = self.returned(inputs)
            scores = returned[list(reading.score_columns)].sum(axis=1, skipna=False)
            return reading.output(returned), scores.to_numpy(float)
        own = self._estimators_scores(inputs)
        if self._takes_likelier_class(own) and _has_no_tie_or_blank(own):
            # Asking pyfunc for the decisions could only repeat the work.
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
            passed = {name: value for name, value in (params or {}).items() if name in taken}
            return method(data, **passed)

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
        has_two_classes = scores.ndim == 2 and scores.shape[1] == 2
        return has_two_classes and _library_class(step) in _BY_PROBABILITY

    def _ask(self, pyfunc: Any, inputs: pd.DataFrame) -> pd.DataFrame:
        rows = len(inputs)
        if self.signature:
            inputs = _with_no_blank_column(inputs)
        inputs = inputs.reset_index(drop=True)
        try:
            data, is_converted = self._as_taken(own_copy(inputs))
            if is_converted:
                pyfunc = _without_input_types(pyfunc)
            return as_table(pyfunc.predict(data), inputs.index)[:rows]
        except ModelError:
            raise
        except Exception as error:  # the model's code is the user's, and may raise anything
            raise _failure(error) from error

    def _as_taken(self, inputs: pd.DataFrame) -> tuple[Any, bool]:
        """The inputs as the model takes them, and whether its signature would refuse that."""
        categorical = with_categories(self.estimator, inputs)
        if categorical is not None:
            return categorical, True
        if self.flavour == "mlflow.onnx":
            return _onnx_tensors(self.estimator, inputs), True
        if self.signature and self.signature.is_tensor_spec() and len(self.signature.inputs) == 1:
            return inputs.astype(self.signature.inputs[0].type), False
        return inputs, False


def _with_no_blank_column(inputs: pd.DataFrame) -> pd.DataFrame:
    """MLflow takes a boolean column that is all blank for numbers, so one more row fills it in."""
    blank = [
        str(name)
        for name, values in inputs.items()
        if values.dtype == object and not values.count()
    ]
    if not blank:
        return inputs
    return pd.concat([inputs, inputs[:1].assign(**dict.fromkeys(blank, True))])


def _has_no_tie_or_blank(probabilities: Floats) -> bool:
    return bool((np.abs(probabilities[:, 1] - probabilities[:, 0]) > 0).all())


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
    wanted = session.get_inputs()
    tensors = {}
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
