"""What can be asked for: the spec, the tasks and the gate's policy."""

from faircode.arguments import read_arguments
from faircode.decision.policy import Against, Policy
from faircode.decision.waivers import GroupWaiver
from faircode.shortlist import Shortlist
from faircode.spec import (
    DEVIATIONS,
    MAX_NUMBERS,
    TWO_TOLERANCES,
    Advice,
    Attribute,
    AuditSpec,
    OutcomeColumn,
    Period,
    PeriodLength,
    Rules,
    TaskName,
)
from faircode.tasks import TASKS, every_metric, measure_named, metric_named, task_of

__all__ = [
    "DEVIATIONS",
    "MAX_NUMBERS",
    "TASKS",
    "TWO_TOLERANCES",
    "Advice",
    "Against",
    "Attribute",
    "AuditSpec",
    "GroupWaiver",
    "OutcomeColumn",
    "Period",
    "PeriodLength",
    "Policy",
    "Rules",
    "Shortlist",
    "TaskName",
    "every_metric",
    "measure_named",
    "metric_named",
    "read_arguments",
    "task_of",
]
