"""How much rests on the label: on those that may be wrong, and on those that are missing?"""

from faircode.analyses.base import Analysis, Table
from faircode.analyses.labels.bounds import Bound, bounds
from faircode.analyses.labels.relabelling import Relabelling, relabellings


class LabelsAnalysis(Analysis):
    """It needs only the groups' counts, so its tables are worked out when they are asked for."""

    name = "labels"
    tables = (
        Table(
            "relabellings",
            Relabelling,
            lambda found: relabellings(found.counts, found.rules, found.findings),
        ),
        Table("bounds", Bound, lambda found: bounds(found.counts, found.rules)),
    )
