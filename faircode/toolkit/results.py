"""What an audit finds, as the types that a record stores."""

from faircode.analyses.every import every_table
from faircode.analyses.stored import Driver, Explanation, Measured, Scores
from faircode.comparing.changes import Change
from faircode.comparing.gaps import Gap
from faircode.comparing.results import METHOD, Estimate, Results
from faircode.counts import UNKNOWN, AttributeCounts, Counts
from faircode.decision.acceptance import Acceptance
from faircode.decision.accepted_gaps import AcceptedGap, AcceptedGaps
from faircode.decision.gated_gaps import GatedGap, SeenGap
from faircode.decision.result import Decision, GateDecision, NotJudged
from faircode.decision.targets import Bound, Targets
from faircode.findings import DISPARITIES, WEAK_MODEL, Finding, Statement
from faircode.frames import as_frame
from faircode.group_counts import GroupCounts, as_confusion
from faircode.measures.digits import beside, percent, with_minus
from faircode.measures.rates import SELECTION_RATE, Rate
from faircode.monitoring.alarms import Alarm
from faircode.monitoring.history import History
from faircode.monitoring.release import ReleaseGap
from faircode.monitoring.status import Status
from faircode.monitoring.timeline import LABELLED_COLUMNS, PERIODS_FILE, Timeline
from faircode.monitoring.widest import widest_by_period
from faircode.names import LONGEST_NAME, ColumnName, check_named_columns, read_names
from faircode.result import AuditResult

__all__ = [
    "DISPARITIES",
    "LABELLED_COLUMNS",
    "LONGEST_NAME",
    "METHOD",
    "PERIODS_FILE",
    "SELECTION_RATE",
    "UNKNOWN",
    "WEAK_MODEL",
    "Acceptance",
    "AcceptedGap",
    "AcceptedGaps",
    "Alarm",
    "AttributeCounts",
    "AuditResult",
    "Bound",
    "Change",
    "ColumnName",
    "Counts",
    "Decision",
    "Driver",
    "Estimate",
    "Explanation",
    "Finding",
    "Gap",
    "GateDecision",
    "GatedGap",
    "GroupCounts",
    "History",
    "Measured",
    "NotJudged",
    "Rate",
    "ReleaseGap",
    "Results",
    "Scores",
    "SeenGap",
    "Statement",
    "Status",
    "Targets",
    "Timeline",
    "as_confusion",
    "as_frame",
    "beside",
    "check_named_columns",
    "every_table",
    "percent",
    "read_names",
    "widest_by_period",
    "with_minus",
]
