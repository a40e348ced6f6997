"""What a config's `gate` means for monitoring, and which of its settings only `run` uses."""

from faircode.counts import UNKNOWN
from faircode.findings import Statement
from faircode.monitoring.history import History
from faircode.decision.policy import GroupWaiver, Policy
from faircode.values import value_key
from pipeline.config.schema import Settings
from pipeline.config.sections import Waiver


def watch_policy(settings: Settings, history: History) -> Policy:
    gate = settings.gate
    waivers = [_applicable(waiver, settings, history) for waiver in gate.waive]
    return Policy(
        tolerances=gate.tolerances,
        metrics=gate.metrics,
        attributes=[settings.attribute(name, "gate.attributes") for name in gate.attributes],
        waivers=[waiver for waiver in waivers if waiver],
    )


def _applicable(waiver: Waiver, settings: Settings, history: History) -> GroupWaiver | None:
    """Not for a group without rows here, nor for the reference, which would waive every gap."""
    attribute = settings.attribute(waiver.attribute, "gate.waive")
    groups = history.groups[attribute]
    by_key = {"unknown": UNKNOWN} if UNKNOWN in groups else {}
    by_key |= {value_key(group): group for group in groups}
    group = by_key.get(value_key(waiver.group))
    if group is None or group == groups[0] or waiver.of_class:
        return None
    return GroupWaiver(attribute, group, waiver.metric, waiver.ceiling)


def applied_waivers(settings: Settings, history: History) -> list[Waiver]:
    return [waiver for waiver in settings.gate.waive if _applicable(waiver, settings, history)]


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
        if not _applicable(waiver, settings, history)
    ]
    if not names:
        return []
    message = f"These settings do not apply to this monitoring: {', '.join(names)}."
    return [Statement(code="unused_settings", evidence={"settings": names}, message=message)]
