"""Which of a config's settings and waivers apply to monitoring, and which only `run` uses."""

from datetime import date

from faircode.toolkit.results import History, Statement
from pipeline.config.schema import Settings
from pipeline.config.sections import Waiver


def applied_waivers(settings: Settings, history: History, day: date) -> list[Waiver]:
    """A waiver for the reference, or for a group without rows, does not apply."""
    return [own for own in _in_force(settings, day) if own.waiver().in_monitoring(history.groups)]


def _in_force(settings: Settings, day: date) -> list[Waiver]:
    return [own for own in settings.gate.waive if not own.waiver().has_expired(day)]


def unused_settings(settings: Settings, history: History, day: date) -> list[Statement]:
    """One config serves both commands, so these are named and not refused."""
    names = _unused_by_period(settings) + _only_for_audits(settings)
    applied = applied_waivers(settings, history, day)
    for waiver in _in_force(settings, day):
        if waiver not in applied:
            names.append(f"gate.waive for {waiver.scope} (which is the reference, or has no rows)")
    if not names:
        return []
    message = f"These settings do not apply to this monitoring: {', '.join(names)}."
    return [Statement(code="unused_settings", evidence={"settings": names}, message=message)]


def _unused_by_period(settings: Settings) -> list[str]:
    """`labels_take` needs a label, and `as_of` needs both."""
    period = settings.data.period
    if not period:
        return []
    names = []
    if period.labels_take and not settings.label:
        names.append("data.period.labels_take")
    if period.as_of and not (period.labels_take and settings.label):
        names.append("data.period.as_of")
    return names


def _only_for_audits(settings: Settings) -> list[str]:
    audit, gate, model = settings.audit, settings.gate, settings.model
    is_given = {
        "controls": bool(settings.controls),
        "slices": bool(settings.slices),
        "model.prediction.score": bool(model and model.prediction and model.prediction.score),
        "model.drivers": bool(model and model.drivers and "drivers" in model.model_fields_set),
        "audit.intersections": audit.intersections > 1
        and "intersections" in audit.model_fields_set,
        "audit.seed": audit.intervals != "bootstrap" and "seed" in audit.model_fields_set,
        "gate.controlled": gate.controlled,
        "gate.max_not_judged": "max_not_judged" in gate.model_fields_set,
        "gate.no_regression": "no_regression" in gate.model_fields_set,
        "gate.min_regression": "min_regression" in gate.model_fields_set,
        "report.local_law_144": bool(settings.report.local_law_144),
    }
    return [name for name, given in is_given.items() if given]
