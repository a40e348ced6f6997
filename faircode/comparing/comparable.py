"""Whether the gaps of two audits mean the same thing, so that they can be compared."""

from faircode.errors import InputError
from faircode.spec import Attribute, AuditSpec
from faircode.values import binary_key, binary_keys, value_key


def check_comparable(old: AuditSpec, new: AuditSpec) -> None:
    if differing := differing_settings(old, new):
        raise InputError(
            f"The two audits differ in {', '.join(differing)}, so their gaps mean different "
            "things. Audit the old version again with the new config, and compare with that."
        )


def differing_settings(old: AuditSpec, new: AuditSpec) -> list[str]:
    """The settings that give the gaps another meaning. Another spelling is no difference."""
    differing = []
    if _label(old) != _label(new):
        differing.append("label")
    old_meaning, new_meaning = value_key(old.meaning), value_key(new.meaning)
    if old_meaning and new_meaning and old_meaning != new_meaning:
        differing.append("label.meaning")
    if old.task != new.task:
        differing.append("task")
    if _favourable(old) != _favourable(new):
        differing.append("favourable")
    if _order(old) != _order(new):
        differing.append("order")

    old_attributes = {value_key(attribute.name): attribute for attribute in old.attributes}
    shared = [own for own in new.attributes if value_key(own.name) in old_attributes]
    if not shared:
        differing.append("groups")
    for attribute in shared:
        if _grouping(old_attributes[value_key(attribute.name)]) != _grouping(attribute):
            differing.append(f"groups.{attribute.name}")
    return differing


# Each of these gives a setting in a form that is equal where its meaning is.


def _label(spec: AuditSpec) -> object:
    label = spec.label
    if not label:
        return None
    positives = binary_keys(label.positive) or {"1"}
    return value_key(label.column), positives, binary_keys(label.unknown)


def _favourable(spec: AuditSpec) -> object:
    return spec.favourable, binary_keys(spec.favoured)


def _order(spec: AuditSpec) -> object:
    return [binary_key(name) for name in spec.order]


def _grouping(attribute: Attribute) -> object:
    merged = {
        value_key(group): {value_key(name) for name in names}
        for group, names in attribute.merge.items()
    }
    unknown = {value_key(name) for name in attribute.unknown}
    return bool(attribute.probabilities), list(attribute.bins or ()), merged, unknown
