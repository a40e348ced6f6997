"""The kinds of model that can be audited. Each holds what differs from the others."""

from faircode.measures.base import Measure
from faircode.measures.metrics import Metric
from faircode.spec import Rules, TaskName
from faircode.tasks.base import Task
from faircode.tasks.binary import BinaryTask
from faircode.tasks.multiclass import MulticlassTask
from faircode.tasks.regression import RegressionTask

TASKS: dict[TaskName, Task] = {
    "binary": BinaryTask(),
    "multiclass": MulticlassTask(),
    "regression": RegressionTask(),
}
_METRICS = {metric.name: metric for task in TASKS.values() for metric in task.metrics}
_MEASURES = {measure.name: measure for task in TASKS.values() for measure in task.measures(None)}


def task_of(rules: Rules) -> Task:
    return TASKS[rules.task]


def every_metric() -> dict[str, Metric]:
    """By name, for where a name is all that is known. Otherwise ask the task."""
    return _METRICS


def metric_named(name: str) -> Metric:
    return _METRICS[name]


def measure_named(name: str) -> Measure:
    return _MEASURES[name]
