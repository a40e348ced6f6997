"""Group fairness statistics for classifiers and regressions, computed from counts."""

from faircode.api import accuracy_equality_and_equalized_odds, audit, audit_counts, monitor
from faircode.decision.result import GateDecision
from faircode.decision.rows_needed import RowsNeeded
from faircode.errors import InputError
from faircode.findings import Finding
from faircode.group_counts import Confusion
from faircode.monitor_result import MonitorResult
from faircode.planning import rows_needed
from faircode.result import AuditResult

__all__ = [
    "AuditResult",
    "Confusion",
    "Finding",
    "GateDecision",
    "InputError",
    "MonitorResult",
    "RowsNeeded",
    "accuracy_equality_and_equalized_odds",
    "audit",
    "audit_counts",
    "monitor",
    "rows_needed",
]
