"""Refuse a setting that can change nothing.

This is for what users ask for now. The rules of a stored audit must open as they are.
"""

from faircode.errors import InputError
from faircode.spec import AuditSpec, Rules
from faircode.tasks import task_of


def refuse_unused_rules(rules: Rules, beside: Rules | None = None) -> None:
    """A rule counts as set where it is neither its default nor that of `beside`."""
    task_of(rules).check_rules(rules)
    unused = dict(task_of(rules).unused_rules)
    if rules.intervals != "bootstrap":
        unused["resamples"] = "only `intervals: bootstrap` draws any"
    for name, reason in unused.items():
        if getattr(rules, name) not in (getattr(Rules, name), getattr(beside, name, None)):
            raise InputError(f"{name} would have no effect, as {reason}. Leave it out.")


def refuse_unused_settings(spec: AuditSpec) -> None:
    refuse_unused_rules(spec)
    ratios = [metric for metric in task_of(spec).metrics if metric.limit == "min_ratio"]
    lacks_a_label = not spec.label and all(metric.needs_labels for metric in ratios)
    if spec.min_ratio != Rules.min_ratio and lacks_a_label:
        raise InputError("min_ratio would have no effect without a label. Leave it out.")
    if spec.threshold is not None and not spec.score:
        raise InputError("threshold cuts a score, and none is given. Give one, or drop it.")
    for attribute in (*spec.attributes, *spec.controls, *spec.slices):
        if attribute.codes and (attribute.bins or attribute.probabilities):
            raise InputError(
                f"{attribute.setting}: `codes` would have no effect beside `bins` or "
                "`probabilities`. Leave it out."
            )
