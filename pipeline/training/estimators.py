"""Make the estimator that a config names, by its family or by its import path."""

from importlib import import_module
from typing import Any

from faircode.toolkit.basics import InputError, suggestion
from pipeline.config.training_sections import Train
from pipeline.tasks.base import ModelTask
from pipeline.tasks.families import Family


def make_estimator(name: str, train: Train, task: ModelTask) -> Any:
    family = task.families.get(name) or Family(path=name)
    estimator_class = _imported(family.path)
    try:
        estimator = estimator_class(**{**family.defaults, **train.params})
    except TypeError as error:
        hint = _suggest_parameter(estimator_class, list(train.params))
        raise InputError(f"model.train.params do not fit {name}: {error}. {hint}") from error
    parameters = estimator.get_params()
    if "random_state" in parameters and parameters["random_state"] is None:
        estimator.set_params(random_state=train.seed)
    return estimator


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
