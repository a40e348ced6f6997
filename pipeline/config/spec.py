"""From settings to the spec of their audit, and back."""

from dataclasses import replace
from typing import Any

from faircode.spec import Advice, Attribute, AuditSpec, Binary
from pipeline.config.schema import Audit, Data, Group, Label, Section, Settings, YesNo

_MAX_UNBINNED_NUMBERS = 20
_LABEL = Advice(setting="label.", otherwise="list it under label.unknown if it means blank")
_PREDICTION = Advice(
    setting="model.prediction.",
    otherwise="list the values of the rows to audit in data.keep",
    if_numbers="If it counts the positive decisions among data.count cases, set "
    "model.prediction.counts: true.",
)


def audit_spec(settings: Settings) -> AuditSpec:
    """A model's decisions have no column yet, so their source completes the spec."""
    label, data = settings.label, settings.data
    prediction, score = (getattr(settings.model, key, None) for key in ("prediction", "score"))
    decision = prediction and _binary(prediction, _PREDICTION)
    if prediction and prediction.counts:
        decision = Binary(prediction.column, ["1"], ["0"])
    return AuditSpec(
        **settings.audit.model_dump(),
        favourable=settings.favourable,
        meaning=label.meaning if label else None,
        decisions=(words.positive, words.negative) if (words := settings.decisions) else None,
        attributes=tuple(
            Attribute(
                name,
                **group.model_dump(exclude={"codes"}),
                max_numbers=None if group.codes else _MAX_UNBINNED_NUMBERS,
            )
            for name, group in settings.groups.items()
        ),
        label=_binary(label, _LABEL) if label else None,
        decision=decision,
        score=score.column if score else prediction and prediction.score,
        threshold=score and score.threshold,
        weight=data.weight,
        person=data.person,
        count=data.count,
        exact_scores=settings.report.local_law_144 is not None,
    )


def _binary(section: YesNo, advice: Advice) -> Binary:
    advice = replace(advice, name=f"{advice.setting[:-1]} (column {section.column!r})")
    return Binary(section.column, section.positive, section.negative, section.unknown, advice)


def as_settings(spec: AuditSpec) -> dict[str, Any]:
    """The sections of a config that say the same."""

    def section(kind: type[Section], *parts: object) -> dict[str, Any]:
        found = {key: value for part in parts for key, value in vars(part).items()}
        return {key: found[key] for key in kind.model_fields if key in found}

    return {
        "data": section(Data, spec),
        "label": spec.label and section(Label, spec, spec.label),
        "favourable": spec.favourable,
        "decisions": spec.decisions
        and dict(zip(("positive", "negative"), spec.decisions, strict=True)),
        "groups": {attribute.name: section(Group, attribute) for attribute in spec.attributes},
        "audit": section(Audit, spec),
    }
