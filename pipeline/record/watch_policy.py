"""What a config's `gate` means for monitoring, and which of its settings only `run` uses."""

from faircode.decision.policy import Policy
from faircode.findings import Statement
from faircode.monitoring.history import History
from pipeline.config.schema import Settings
from pipeline.config.sections import Waiver


def watch_policy(settings: Settings, history: History) -> Policy:
    return settings.gate.policy().for_monitoring(history.groups)


def applied_waivers(settings: Settings, history: History) -> list[Waiver]:
    """A waiver for the reference, or for a group without rows, does not apply."""
    return [own for own in settings.gate.waive if own.waiver().in_monitoring(history.groups)]


def unused_settings(settings: Settings, history: History) -> list[Statement]:
    """One config serves both commands, so these are named and not refused."""
    audit, gate, model = settings.audit, settings.gate, settings.model
    period = settings.data.period
    waits = period and period.labels_take
    is_given = {
        "data.period.labels_take": waits and not settings.label,
        "data.period.as_of": period and period.as_of and not (waits and settings.label),
        "controls": settings.controls,
        "slices": settings.slices,
        "model.prediction.score": model and model.prediction and model.prediction.score,
        "model.drivers": model and model.drivers and "drivers" in model.model_fields_set,
        "audit.intersections": audit.intersections > 1
        and "intersections" in audit.model_fields_set,
        "audit.seed": audit.intervals != "bootstrap" and "seed" in audit.model_fields_set,
        "gate.controlled": gate.controlled,
        "gate.no_regression": "no_regression" in gate.model_fields_set,
        "gate.min_regression": "min_regression" in gate.model_fields_set,
        "report.local_law_144": settings.report.local_law_144,
    }
    names = [name for name, given in is_given.items() if given]
    names += [
        f"gate.waive for {waiver.scope} (which is the reference, or has no rows)"
        for waiver in gate.waive
        if waiver not in applied_waivers(settings, history)
    ]
    if not names:
        return []
    message = f"These settings do not apply to this monitoring: {', '.join(names)}."
    return [Statement(code="unused_settings", evidence={"settings": names}, message=message)]
