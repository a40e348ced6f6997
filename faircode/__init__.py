"""Group fairness statistics for binary classifiers, computed from counts."""

from faircode.analysis.changes import Change, accuracy_change, changes
from faircode.analysis.disparities import Finding
from faircode.analysis.gaps import Gap
from faircode.analysis.pairing import Correlations, correlations
from faircode.analysis.pairs import WidestGap, flagged_gaps
from faircode.analysis.results import Estimate, Results
from faircode.analysis.scores import GroupScores, Measured, Scores, SweepPoint
from faircode.api import (
    accuracy_equality_and_equalized_odds,
    audit,
    audit_counts,
    audit_table,
    evaluate,
    plan_arrays,
)
from faircode.counting.binary import binary_keys
from faircode.counting.coded import Coded, code_rows
from faircode.counting.groups import Grouping
from faircode.counting.queries import Frame, fetch
from faircode.counts import UNKNOWN, AttributeCounts, Confusion, Counts, Membership, Moments
from faircode.errors import InputError, listing, suggestion
from faircode.inference.auc import auc_with_interval
from faircode.measures.metrics import METRICS, Metric, checked_metrics
from faircode.measures.rates import RATES, Rate
from faircode.result import OUTCOMES, AuditResult, as_frame, printable
from faircode.settings import Settings
from faircode.spec import Attribute, Binary, Plan
from faircode.values import BLANK, Codes, Floats, spelling, value_key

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
