"""Make the estimator that a config names, by its family or by its import path."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from sklearn.pipeline import Pipeline

from faircode.toolkit.basics import InputError, suggestion
from pipeline.tasks.base import ModelTask
from pipeline.tasks.families import Family


def make_estimator(name: str, params: Mapping[str, Any], task: ModelTask) -> Any:
    family = task.families.get(name) or Family(path=name)
    estimator_class = _imported(family.path)
    try:
        return estimator_class(**{**family.defaults, **params})
    except TypeError as error:
        hint = _suggest_parameter(estimator_class, list(params))
        raise InputError(f"model.train.params do not fit {name}: {error}. {hint}") from error


def seeded(estimator: Any, seed: int) -> Any:
    """Each part of it that has no seed gets this one."""
    for name, value in estimator.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: seed})
    return estimator


def last_step(estimator: Any) -> tuple[str, Any]:
    """The estimator at the end of any nested pipelines, after the prefix of its parameters."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


@contextmanager
def on_one_core(estimator: Any, *, when: bool) -> Iterator[None]:
    """LightGBM and XGBoost take all cores by default, and crawl where those are busy."""
    if not when or type(estimator).__module__.partition(".")[0] not in ("lightgbm", "xgboost"):
        yield
        return
    own = estimator.n_jobs
    estimator.set_params(n_jobs=1)
    yield
    estimator.set_params(n_jobs=own)


def _suggest_parameter(estimator_class: type, given: list[str]) -> str:
    if not hasattr(estimator_class, "_get_param_names"):
        return ""
    known = list(estimator_class._get_param_names())
    unknown = [name for name in given if name not in known]
    return suggestion(unknown[0], known) if unknown and known else ""


def _imported(path: str) -> type:
    module, _, name = path.rpartition(".")
    try:
        found = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f"model.train.estimator {path!r} cannot be imported ({error}). Install its package, "
            "and give the whole path, such as sklearn.tree.DecisionTreeClassifier."
        ) from error
    methods = ("fit", "predict", "get_params")
    if not (isinstance(found, type) and all(hasattr(found, method) for method in methods)):
        raise InputError(f"model.train.estimator {path!r} is not a scikit-learn estimator class.")
    return found
