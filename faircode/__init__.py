"""Group fairness statistics for binary classifiers, computed from counts."""

from faircode.analysis.findings import Finding
from faircode.api import accuracy_equality_and_equalized_odds, audit, audit_counts
from faircode.errors import InputError
from faircode.margins import Confusion
from faircode.result import AuditResult

__all__ = [
    "AuditResult",
    "Confusion",
    "Finding",
    "InputError",
    "accuracy_equality_and_equalized_odds",
    "audit",
    "audit_counts",
]
