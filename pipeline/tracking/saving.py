"""Log and register a model that was trained or mitigated here.

The logged model loads without this project, and holds nobody's row.
"""

import io
import json
import re
import shutil
import warnings
from hashlib import sha256
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import cloudpickle
import mlflow
import numpy as np
import skops.io
from mlflow import get_registry_uri
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema, TensorSpec
from mlflow.types.schema import AnyType

from faircode.toolkit.basics import InputError
from pipeline import portable
from pipeline.decisions.base import NewModel
from pipeline.decisions.loaded_model import LoadedModel
from pipeline.portable.predictor import Predictor
from pipeline.portable.rule import DecisionRule
from pipeline.tasks import model_task
from pipeline.tracking.libraries import as_installed, requirements_of
from pipeline.tracking.loading import MLFLOW_TYPES, NOTE_KEY
from pipeline.tracking.session import Run, store_lock
from pipeline.training.training_note import NOTE_FILE

_REQUIRED = ("mlflow", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy", "skops")
# These are part of Python, or of the packages above.
_COVERED_MODULES = {"builtins", "collections", "functools", "numpy", "scipy", "sklearn"}
# A feature has the type object only where it holds booleans with blanks.
_MLFLOW_TYPES = MLFLOW_TYPES | {"object": "boolean", "str": "string"}
# Where nearest neighbours, support vector machines and Gaussian processes keep training rows.
_STORED_ROWS = {"_fit_X", "support_vectors_", "X_train_", "X_"}


class _RowFinder(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickling visits every part of a model, however deeply it is nested.

    A refitted model may hold its owner's functions, which the standard pickler refuses.
    """

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.found = False

    def reducer_override(self, part: Any) -> Any:
        if not isinstance(part, type) and _STORED_ROWS & getattr(part, "__dict__", {}).keys():
            self.found = True
        return super().reducer_override(part)


def holds_rows(new: NewModel) -> bool:
    """Whether a model that was trained here keeps some of its training rows."""
    model = new.predictor.model if isinstance(new.predictor, DecisionRule) else new.predictor
    if isinstance(model, Predictor):  # the user's own model, which is only copied
        return False
    finder = _RowFinder()
    finder.dump(model)
    return finder.found


def check_name(name: str) -> None:
    """Refuse a name that the registry would refuse, before any time is spent on training."""
    is_catalog = str(get_registry_uri()).startswith(("databricks-uc", "uc:"))
    if is_catalog and not re.fullmatch(r"[^\s./]+(\.[^\s./]+){2}", name):
        raise InputError(
            f"Unity Catalog cannot register {name!r}. Set `name` to catalog.schema.model, "
            "without spaces or slashes."
        )


def log_model(
    run: Run, new: NewModel, name: str, base: LoadedModel | None, scratch: Path
) -> tuple[str, str]:
    """Returns the registered name and version. `base` is the loaded model that it was made from."""
    options: dict[str, Any] = {
        "name": "model",
        "signature": _signature(new),
        "metadata": {NOTE_KEY: new.note.model_dump(exclude={"marks", "earlier"})},
    }
    folder = scratch / "rule"
    folder.mkdir()
    (folder / NOTE_FILE).write_text(new.note.model_dump_json(), encoding="utf-8")
    if isinstance(new.predictor, DecisionRule):
        logged = _log_rule(new.predictor, base, folder, options)
    elif base and new.is_refitted:
        logged = _log_refitted(new.predictor, base, folder / NOTE_FILE, options)
    else:
        logged = _log_estimator(new.predictor, folder / NOTE_FILE, options)
    return name, _register(run, name, logged)


def _register(run: Run, name: str, logged: Any) -> str:
    """Returns the new version."""
    with store_lock():
        try:
            run.client.create_registered_model(name)
        except mlflow.MlflowException as error:
            if not error.error_code.endswith("ALREADY_EXISTS"):
                raise
        made = run.client.create_model_version(
            name, logged.model_uri, run.id, model_id=logged.model_id
        )
    return str(made.version)


def _log_estimator(estimator: Any, note_file: Path, options: dict[str, Any]) -> Any:
    trusted = skops.io.get_untrusted_types(data=skops.io.dumps(estimator))
    return mlflow.sklearn.log_model(
        estimator,
        serialization_format="skops",
        skops_trusted_types=trusted,
        pip_requirements=_requirements(trusted),
        extra_files=[str(note_file)],
        **options,
    )


def _log_refitted(
    estimator: Any, base: LoadedModel, note_file: Path, options: dict[str, Any]
) -> Any:
    """It may hold the user's own functions, which skops cannot save, and need the user's code."""
    folder = base.predictor.folder
    code = base.predictor.pyfunc.metadata.flavors["python_function"].get("code")
    needed = [*_requirements([]), "cloudpickle", *requirements_of(folder)]
    return mlflow.sklearn.log_model(
        estimator,
        serialization_format="cloudpickle",
        code_paths=[str(path) for path in (folder / code).iterdir()] if code else None,
        pip_requirements=as_installed(needed),
        extra_files=[str(note_file)],
        **options,
    )


def _log_rule(
    rule: DecisionRule, base: LoadedModel | None, folder: Path, options: dict[str, Any]
) -> Any:
    """Fills the folder that `pipeline.portable.rule_loader` reads, and logs it."""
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
    code = _copy_portable_code(folder.parent)
    # An input example would be somebody's row.
    warnings.filterwarnings("ignore", message=".*An input example was not provided")
    return mlflow.pyfunc.log_model(
        loader_module=f"{code.name}.rule_loader",
        data_path=str(folder),
        code_paths=[str(code)],
        pip_requirements=requirements,
        **options,
    )


def _copy_portable_code(scratch: Path) -> Path:
    """The copy is named by its content, so that models of several releases can share a process."""
    files = sorted(Path(portable.__file__).parent.glob("*.py"))
    digest = sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    package = scratch / f"faircode_rule_{digest[:12]}"
    package.mkdir()
    for file in files:
        shutil.copy(file, package)
    return package


def _requirements(types: list[str]) -> list[str]:
    """The pins for a model that holds objects of these types.

    MLflow could infer them, but that takes seconds, and could name PyPI's unrelated faircode.
    """
    packages = set(_REQUIRED)
    modules = {name.partition(".")[0] for name in types} - _COVERED_MODULES
    if modules:
        packages_of = packages_distributions()
        for module in modules:
            packages.update(packages_of.get(module, ()))
    return [f"{name}=={version(name)}" for name in sorted(packages)]


def _signature(new: NewModel) -> ModelSignature:
    columns = [_column_spec(str(name), dtype) for name, dtype in new.inputs.dtypes.items()]
    output = TensorSpec(np.dtype(model_task(new.note.task).output_type), (-1,))
    return ModelSignature(Schema(columns), Schema([output]))  # type: ignore[arg-type]


def _column_spec(name: str, dtype: Any) -> ColSpec:
    kind = "datetime" if dtype.kind == "M" else _MLFLOW_TYPES.get(str(dtype))
    if kind is None:
        return ColSpec(AnyType(), name, required=False)
    # MLflow lets a column of whole numbers have blanks only where it is optional.
    return ColSpec(kind, name, required=dtype.kind != "i")
