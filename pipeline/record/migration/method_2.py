"""How monitoring of method 2 watched the periods, which its record does not say."""

from dataclasses import replace

from faircode.toolkit.results import LABELLED_COLUMNS
from pipeline.record.monitoring import EarlierWatch, Monitoring

_RATES = (
    "labelled_share",
    "base_rate",
    "selection_rate",
    "accuracy",
    "true_positive_rate",
    "false_positive_rate",
    "false_negative_rate",
    "true_negative_rate",
    "precision",
    "negative_predictive_value",
)
_CAVEAT = (
    "An earlier release made this record. It watched each group against its reference only, went "
    "by the bounds where labels were missing, and did not check that the model still works. Its "
    "alarms and statuses are shown as stored."
)


def with_its_way_of_watching(record: Monitoring) -> Monitoring:
    """It always gave score intervals, and applied nothing of `gate` but the tolerances."""
    watch = EarlierWatch(
        spec=replace(record.spec, intervals="score"),
        tolerances=record.settings.gate.tolerances,
        reported=[*_RATES, *record.metrics],
        missing_columns=list(LABELLED_COLUMNS),
        caveat=_CAVEAT,
    )
    return record.model_copy(update={"earlier_watch": watch})
