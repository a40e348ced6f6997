"""Turn a config's settings into the `AuditSpec` that the library works by, and back."""

from dataclasses import replace
from typing import Any

from faircode.toolkit.requests import (
    MAX_NUMBERS,
    Advice,
    Attribute,
    AuditSpec,
    OutcomeColumn,
    task_of,
)
from pipeline.config.fields import Section
from pipeline.config.model_sections import Model
from pipeline.config.schema import Config, Settings
from pipeline.config.sections import Audit, Data, Factor, Group, Label, YesNo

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
    label, data, words = settings.label, settings.data, settings.decisions
    # For several classes, `favourable` lists some of them. Otherwise it names a side.
    lists_classes = isinstance(settings.favourable, list)
    spec = AuditSpec(
        **settings.audit.model_dump(),
        **_decision_columns(settings.model),
        task=settings.task,
        favourable=None if lists_classes else settings.favourable,
        favoured=tuple(settings.favourable) if lists_classes else (),
        order=tuple(settings.order),
        meaning=label.meaning if label else None,
        decisions=(words.positive, words.negative) if words else None,
        names=settings.names,
        unit=settings.unit,
        attributes=_attributes(settings, "groups"),
        controls=_attributes(settings, "controls"),
        slices=_attributes(settings, "slices"),
        outcomes=tuple(settings.outcomes),
        label=_binary(label, _LABEL) if label else None,
        weight=data.weight,
        person=data.person,
        count=data.count,
        exact_median=settings.report.local_law_144 is not None,
    )
    task_of(spec).check(spec)
    if isinstance(settings, Config):  # other settings come from a record, or from a spec
        task_of(spec).check_request(spec)
    return spec


def _decision_columns(model: Model | None) -> dict[str, Any]:
    """The spec's arguments for decisions and scores that stand in the table."""
    if model and model.score:
        score = model.score
        return {"score": score.column, "threshold": score.threshold, "shortlist": score.shortlist}
    if model and model.prediction:
        prediction = model.prediction
        if prediction.counts:  # each row is split into one for the selected and one for the rest
            decision = OutcomeColumn(prediction.column, ["1"], ["0"])
        else:
            decision = _binary(prediction, _PREDICTION)
        return {"decision": decision, "score": prediction.score}
    return {}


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


def _binary(section: YesNo, advice: Advice) -> OutcomeColumn:
    advice = replace(advice, name=f"{advice.setting.rstrip('.')} (column {section.column!r})")
    return OutcomeColumn(
        section.column, section.positive, section.negative, section.unknown, advice
    )


def as_settings(spec: AuditSpec) -> dict[str, Any]:
    """The sections of a config that say the same."""

    def section(kind: type[Section], *parts: object) -> dict[str, Any]:
        """The settings of this kind that the objects have under the same names."""
        found = {key: value for part in parts for key, value in vars(part).items()}
        return {key: found[key] for key in kind.model_fields if key in found}

    audit = section(Audit, spec)
    if spec.deviations is not None:
        del audit["tolerance"]
    favourable: Any = spec.favourable
    if task_of(spec).supports("classes") and not spec.order:
        favourable = spec.favoured
    words = None
    if spec.decisions:
        positive, negative = spec.decisions
        words = {"positive": positive, "negative": negative}
    return {
        "data": section(Data, spec),
        "label": section(Label, spec, spec.label) if spec.label else None,
        "task": spec.task,
        "order": spec.order,
        "favourable": favourable,
        "decisions": words,
        "names": spec.names,
        "unit": spec.unit,
        "groups": {attribute.name: section(Group, attribute) for attribute in spec.attributes},
        "controls": {control.name: section(Factor, control) for control in spec.controls},
        "slices": {column.name: section(Factor, column) for column in spec.slices},
        "outcomes": spec.outcomes,
        "audit": audit,
    }
