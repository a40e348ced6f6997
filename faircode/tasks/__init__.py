"""The kinds of model that can be audited. Each holds what differs from the others."""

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


def task_of(rules: Rules) -> Task:
    return TASKS[rules.task]
