"""From settings to the spec of their audit, and back."""

from dataclasses import replace
from typing import Any

from faircode.spec import MAX_NUMBERS, Advice, Attribute, AuditSpec, Binary
from faircode.tasks import task_of
from pipeline.config.schema import Config, Settings
from pipeline.config.sections import Audit, Data, Factor, Group, Label, Section, YesNo

_LABEL = Advice(
    setting="label.",
    otherwise="list it under label.unknown if it means blank. For more classes, set `task`",
)
_PREDICTION = Advice(
    setting="model.prediction.",
    otherwise="list the values of the rows to audit in data.keep",
    if_numbers="If it counts the positive decisions among data.count cases, set "
    "model.prediction.counts: true.",
)


def audit_spec(settings: Settings) -> AuditSpec:
    """A model's decisions have no column yet, so their source completes the spec."""
    label, data, is_by_class = settings.label, settings.data, settings.task == "multiclass"
    prediction, score = (getattr(settings.model, key, None) for key in ("prediction", "score"))
    decision = prediction and _binary(prediction, _PREDICTION)
    if prediction and prediction.counts:
        decision = Binary(prediction.column, ["1"], ["0"])
    spec = AuditSpec(
        **settings.audit.model_dump(),
        task=settings.task,
        favourable=None if is_by_class else settings.favourable,
        favoured=tuple(settings.favourable or ()) if is_by_class else (),
        order=tuple(settings.order),
        meaning=label.meaning if label else None,
        decisions=(words.positive, words.negative) if (words := settings.decisions) else None,
        attributes=_attributes(settings, "groups"),
        controls=_attributes(settings, "controls"),
        slices=_attributes(settings, "slices"),
        label=_binary(label, _LABEL) if label else None,
        decision=decision,
        score=score.column if score else prediction and prediction.score,
        threshold=score and score.threshold,
        weight=data.weight,
        person=data.person,
        count=data.count,
        exact_median=settings.report.local_law_144 is not None,
    )
    task_of(spec).check(spec)
    if isinstance(settings, Config):  # other settings come from a record, or from a spec
        task_of(spec).check_request(spec)
    return spec


def _attributes(settings: Settings, section: str) -> tuple[Attribute, ...]:
    return tuple(
        Attribute(
            name,
            **column.model_dump(),
            section=section,
            max_numbers=MAX_NUMBERS if section == "groups" and not column.codes else None,
        )
        for name, column in getattr(settings, section).items()
    )


def _binary(section: YesNo, advice: Advice) -> Binary:
    advice = replace(advice, name=f"{advice.setting[:-1]} (column {section.column!r})")
    return Binary(section.column, section.positive, section.negative, section.unknown, advice)


def as_settings(spec: AuditSpec) -> dict[str, Any]:
    """The sections of a config that say the same."""

    def section(kind: type[Section], *parts: object) -> dict[str, Any]:
        found = {key: value for part in parts for key, value in vars(part).items()}
        return {key: found[key] for key in kind.model_fields if key in found}

    audit = section(Audit, spec)
    if spec.deviations is not None:
        del audit["tolerance"]

    return {
        "data": section(Data, spec),
        "label": spec.label and section(Label, spec, spec.label),
        "task": spec.task,
        "order": spec.order,
        "favourable": spec.favoured
        if spec.task == "multiclass" and not spec.order
        else spec.favourable,
        "decisions": spec.decisions
        and dict(zip(("positive", "negative"), spec.decisions, strict=True)),
        "groups": {attribute.name: section(Group, attribute) for attribute in spec.attributes},
        "controls": {control.name: section(Factor, control) for control in spec.controls},
        "slices": {column.name: section(Factor, column) for column in spec.slices},
        "audit": audit,
    }
