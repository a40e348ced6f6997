"""Log and register a model that loads without this project and holds nobody's row."""

import io
import json
import pickle
import re
import shutil
import warnings
from hashlib import sha256
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
import pandas as pd
import skops.io
from mlflow import get_registry_uri
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema, TensorSpec
from mlflow.types.schema import AnyType

from faircode.errors import InputError
from faircode.spec import TaskName
from pipeline import portable
from pipeline.decisions.base import NewModel
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.portable.inputs import NUMERIC
from pipeline.portable.predictor import Predictor
from pipeline.portable.rule import DecisionRule
from pipeline.tracking.libraries import as_installed, requirements_of
from pipeline.tracking.loading import NOTE_KEY
from pipeline.tracking.session import Run, store_lock
from pipeline.training.training_note import NOTE_FILE

_REQUIRED = ("mlflow", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy", "skops")
# Where nearest neighbours, support vector machines and Gaussian processes keep training rows.
_STORED_ROWS = {"_fit_X", "support_vectors_", "X_train_", "X_"}


def holds_rows(new: NewModel) -> bool:
    found = False

    class Inspector(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            nonlocal found
            found |= not isinstance(part, type) and bool(
                _STORED_ROWS & getattr(part, "__dict__", {}).keys()
            )
            return NotImplemented

    predictor = new.predictor.model if isinstance(new.predictor, DecisionRule) else new.predictor
    if not isinstance(predictor, Predictor):
        Inspector(io.BytesIO()).dump(predictor)
    return found


def check_name(name: str) -> None:
    """Before the training, which a refusal would waste."""
    is_catalog = str(get_registry_uri()).startswith(("databricks-uc", "uc:"))
    if is_catalog and not re.fullmatch(r"[^\s./]+(\.[^\s./]+){2}", name):
        raise InputError(
            f"Unity Catalog cannot register {name!r}. Set `name` to catalog.schema.model, "
            "without spaces or slashes."
        )


def log_model(
    run: Run, new: NewModel, name: str, base: LoadedModel | None, scratch: Path
) -> tuple[str, str]:
    """Returns the registered name and version."""
    common: dict[str, Any] = {
        "name": "model",
        "signature": _signature(new.inputs, new.note.task),
        "metadata": {NOTE_KEY: new.note.model_dump(exclude={"marks", "earlier"})},
    }
    (folder := scratch / "rule").mkdir()
    (folder / NOTE_FILE).write_text(new.note.model_dump_json(), encoding="utf-8")
    if isinstance(new.predictor, DecisionRule):
        info = _log_rule(new.predictor, base, folder, common)
    else:
        trusted = skops.io.get_untrusted_types(data=skops.io.dumps(new.predictor))
        info = mlflow.sklearn.log_model(
            new.predictor,
            serialization_format="skops",
            skops_trusted_types=trusted,
            pip_requirements=_requirements(trusted),
            extra_files=[str(folder / NOTE_FILE)],
            **common,
        )
    with store_lock():
        try:
            run.client.create_registered_model(name)
        except mlflow.MlflowException as error:
            if not error.error_code.endswith("ALREADY_EXISTS"):
                raise
        made = run.client.create_model_version(name, info.model_uri, run.id, model_id=info.model_id)
    return name, str(made.version)


def _log_rule(rule: DecisionRule, base: LoadedModel | None, folder: Path, common: Any) -> Any:
    trusted = []
    requirements = _requirements([])
    if base:
        shutil.copytree(base.predictor.folder, folder / "base")
        # The cutoffs were chosen with the libraries that are installed here, and the rule's code
        # needs them, so the model's own pins would be both wrong and impossible to install.
        requirements = as_installed([*requirements, *requirements_of(base.predictor.folder)])
    elif rule.model is not None:
        skops.io.dump(rule.model, folder / "model.skops")
        trusted = skops.io.get_untrusted_types(file=folder / "model.skops")
        requirements = _requirements(trusted)
    fields = {key: value for key, value in vars(rule).items() if key not in ("model", "reading")}
    stored = {"rule": fields, "reading": vars(rule.reading), "trusted_types": trusted}
    (folder / "rule.json").write_text(json.dumps(stored), encoding="utf-8")
    code = _portable_code(folder.parent)
    # An input example would be somebody's row.
    warnings.filterwarnings("ignore", message=".*An input example was not provided")
    return mlflow.pyfunc.log_model(
        loader_module=f"{code.name}.rule_loader",
        data_path=str(folder),
        code_paths=[str(code)],
        pip_requirements=requirements,
        **common,
    )


def _portable_code(scratch: Path) -> Path:
    """Named by its content, so that models from different releases can share a process."""
    files = sorted(Path(portable.__file__).parent.glob("*.py"))
    digest = sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    (package := scratch / f"faircode_rule_{digest[:12]}").mkdir()
    for file in files:
        shutil.copy(file, package)
    return package


def _requirements(types: list[str]) -> list[str]:
    """Listed, not inferred: inference takes seconds, and could name PyPI's unrelated faircode."""
    known = {"builtins", "collections", "functools", "numpy", "scipy", "sklearn"}
    modules = {name.partition(".")[0] for name in types} - known
    found = packages_distributions() if modules else {}
    names = {*_REQUIRED, *(name for module in modules for name in found.get(module, ()))}
    return [f"{name}=={version(name)}" for name in sorted(names)]


def _signature(inputs: pd.DataFrame, task: TaskName) -> ModelSignature:
    kinds = {dtype: kind for kind, dtype in NUMERIC.items()}
    kinds |= {"bool": "boolean", "object": "boolean", "str": "string"}

    def spec(name: str, dtype: Any) -> ColSpec:
        kind = "datetime" if dtype.kind == "M" else kinds.get(str(dtype))
        # MLflow lets a column of whole numbers have blanks only where it is optional.
        return ColSpec(kind or AnyType(), name, required=dtype.kind != "i" and kind is not None)

    columns = [spec(str(name), dtype) for name, dtype in inputs.dtypes.items()]
    output = np.dtype({"binary": "int64", "multiclass": "object", "regression": "float64"}[task])
    return ModelSignature(Schema(columns), Schema([TensorSpec(output, (-1,))]))  # type: ignore[arg-type]
