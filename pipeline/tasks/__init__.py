"""All that differs between tasks in training a model and in reading a loaded one.

A task is a kind of prediction: binary, multiclass or regression. `faircode.tasks` says how each
is audited. Code outside this package looks its task up here, and never asks which one it got.
"""

from pipeline.tasks.base import ModelTask
from pipeline.tasks.binary import BinaryModels
from pipeline.tasks.multiclass import MulticlassModels
from pipeline.tasks.regression import RegressionModels

_TASKS: dict[str, ModelTask] = {
    "binary": BinaryModels(),
    "multiclass": MulticlassModels(),
    "regression": RegressionModels(),
}


def model_task(name: str) -> ModelTask:
    """`name` is the value of the setting `task`."""
    return _TASKS[name]
