"""The analyses of an audit. The files, MLflow, the report and `verify` go through this list."""

from faircode.analyses.at_equal_score import EqualScoreAnalysis
from faircode.analyses.base import Analysis, Table
from faircode.analyses.controls import ControlsAnalysis
from faircode.analyses.drivers import DriversAnalysis
from faircode.analyses.gaps import GapsAnalysis
from faircode.analyses.labels import LabelsAnalysis
from faircode.analyses.scores import ScoresAnalysis
from faircode.analyses.shortlist import ShortlistAnalysis
from faircode.analyses.slices import SlicesAnalysis
from faircode.spec import Rules
from faircode.tasks import task_of

ANALYSES: tuple[Analysis, ...] = (
    GapsAnalysis(),
    ScoresAnalysis(),
    ShortlistAnalysis(),
    EqualScoreAnalysis(),
    ControlsAnalysis(),
    SlicesAnalysis(),
    LabelsAnalysis(),
    DriversAnalysis(),
)


def analyses_of(rules: Rules) -> list[Analysis]:
    """Those that the task supports."""
    return [analysis for analysis in ANALYSES if analysis.name in task_of(rules).analyses]


def every_table() -> dict[str, Table]:
    return {table.name: table for analysis in ANALYSES for table in analysis.tables}
