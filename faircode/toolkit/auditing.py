"""Running an audit or its monitoring, and judging, comparing or recomputing one."""

from faircode import recomputing
from faircode.analyses.contrasts import Contrast, Parts, TableSampler, find_contrasts
from faircode.auditor import Auditor
from faircode.candidates import HeadToHead, Paired, Trial, gate_targets, measured_auc
from faircode.comparing.comparable import check_comparable, differing_settings
from faircode.comparing.same_rows import Correlations, correlations
from faircode.decision.acceptance import NEVER_ACCEPTED, acceptance_of, first_not_accepted
from faircode.decision.case import Evidence
from faircode.decision.gate import decide
from faircode.monitor_result import MonitorResult, publishable_history
from faircode.monitoring.judgement import OBSTACLES
from faircode.recomputing import harms_again
from faircode.tasks.regression.from_means import completed_from_means
from faircode.two_audits import PublishedAudit, compare_audits

__all__ = [
    "NEVER_ACCEPTED",
    "OBSTACLES",
    "Auditor",
    "Contrast",
    "Correlations",
    "Evidence",
    "HeadToHead",
    "MonitorResult",
    "Paired",
    "Parts",
    "PublishedAudit",
    "TableSampler",
    "Trial",
    "acceptance_of",
    "check_comparable",
    "compare_audits",
    "completed_from_means",
    "correlations",
    "decide",
    "differing_settings",
    "find_contrasts",
    "first_not_accepted",
    "gate_targets",
    "harms_again",
    "measured_auc",
    "publishable_history",
    "recomputing",
]
