"""Group fairness statistics for binary classifiers, computed from counts."""

from faircode._auc import auc_with_interval
from faircode._audit import (
    accuracy_equality_and_equalized_odds,
    audit,
    audit_counts,
    audit_table,
    evaluate,
    plan_arrays,
)
from faircode._audit_result import OUTCOMES, AuditResult, as_frame, printable
from faircode._binary import binary_keys
from faircode._changes import Change, accuracy_change, changes
from faircode._coded import Coded, code_rows
from faircode._comparison import WidestGap, flagged_gaps
from faircode._counts import UNKNOWN, AttributeCounts, Confusion, Counts, Membership, Moments
from faircode._disparities import Finding
from faircode._errors import InputError, listing, suggestion
from faircode._gaps import Gap
from faircode._groups import Grouping
from faircode._metrics import METRICS, Metric, checked_metrics
from faircode._pairing import Correlations, correlations
from faircode._plan import Attribute, Binary, Plan
from faircode._queries import Frame, fetch
from faircode._rates import RATES, Rate
from faircode._results import Estimate, Results
from faircode._scores import GroupScores, Measured, Scores, SweepPoint
from faircode._settings import Settings
from faircode._values import BLANK, Codes, Floats, spelling, value_key

__all__ = [
    "BLANK",
    "METRICS",
    "OUTCOMES",
    "RATES",
    "UNKNOWN",
    "Attribute",
    "AttributeCounts",
    "AuditResult",
    "Binary",
    "Change",
    "Coded",
    "Codes",
    "Confusion",
    "Correlations",
    "Counts",
    "Estimate",
    "Finding",
    "Floats",
    "Frame",
    "Gap",
    "GroupScores",
    "Grouping",
    "InputError",
    "Measured",
    "Membership",
    "Metric",
    "Moments",
    "Plan",
    "Rate",
    "Results",
    "Scores",
    "Settings",
    "SweepPoint",
    "WidestGap",
    "accuracy_change",
    "accuracy_equality_and_equalized_odds",
    "as_frame",
    "auc_with_interval",
    "audit",
    "audit_counts",
    "audit_table",
    "binary_keys",
    "changes",
    "checked_metrics",
    "code_rows",
    "correlations",
    "evaluate",
    "fetch",
    "flagged_gaps",
    "listing",
    "plan_arrays",
    "printable",
    "spelling",
    "suggestion",
    "value_key",
]
