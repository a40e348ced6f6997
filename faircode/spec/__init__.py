"""What to audit, and by which rules. A config, a library call and a script all build this.

A spec checks here what is wrong for any task. `Task.check` refuses what its task cannot do.
"""

from faircode.spec.audit import AuditSpec
from faircode.spec.columns import DURATION, Advice, Attribute, OutcomeColumn, Period, PeriodLength
from faircode.spec.limits import (
    MAX_BOXES,
    MAX_CLASSES,
    MAX_COMBINATIONS,
    MAX_CONTROLS,
    MAX_GROUPS,
    MAX_NUMBERS,
    MAX_OUTCOMES,
    MAX_PERIOD_CELLS,
    MAX_PERIODS,
    MAX_PROBABILITIES,
    MAX_SLICES,
    MAX_STRATA,
    MAX_TABLES,
)
from faircode.spec.rules import (
    DEVIATIONS,
    TWO_TOLERANCES,
    Favourable,
    IntervalMethod,
    Rules,
    TaskName,
)

__all__ = [
    "DEVIATIONS",
    "DURATION",
    "MAX_BOXES",
    "MAX_CLASSES",
    "MAX_COMBINATIONS",
    "MAX_CONTROLS",
    "MAX_GROUPS",
    "MAX_NUMBERS",
    "MAX_OUTCOMES",
    "MAX_PERIODS",
    "MAX_PERIOD_CELLS",
    "MAX_PROBABILITIES",
    "MAX_SLICES",
    "MAX_STRATA",
    "MAX_TABLES",
    "TWO_TOLERANCES",
    "Advice",
    "Attribute",
    "AuditSpec",
    "Favourable",
    "IntervalMethod",
    "OutcomeColumn",
    "Period",
    "PeriodLength",
    "Rules",
    "TaskName",
]
