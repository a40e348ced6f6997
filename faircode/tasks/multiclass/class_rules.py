"""Which classes are audited against the rest, and whether each is good or bad for a person."""

from dataclasses import fields, replace

from faircode.spec import Favourable, Rules
from faircode.values import binary_key, binary_keys


def class_sets(rules: Rules) -> dict[str, tuple[str, ...]]:
    """The classes in each set that is audited, by the set's name.

    Each class is a set of its own. So is each cut of an order, and the favoured classes together.
    """
    sets: dict[str, tuple[str, ...]] = {name: (name,) for name in rules.classes}
    for name, members in _sets_of_several(rules).items():
        while binary_key(name) in binary_keys(sets):  # A class may itself have this name.
            name = f"({name})"
        sets[name] = members
    return sets


def _sets_of_several(rules: Rules) -> dict[str, tuple[str, ...]]:
    classes = rules.classes
    sets = {}
    if rules.order:
        for last in range(1, len(classes) - 1):
            sets[f"{classes[last]} or better"] = classes[: last + 1]
    favoured = tuple(name for name in classes if binary_key(name) in binary_keys(rules.favoured))
    if 1 < len(favoured) < len(classes) - 1:
        sets[" or ".join(favoured)] = favoured
    return sets


def rules_of_class(rules: Rules, name: str) -> Rules:
    """The rules for this class, or set of classes, as a yes-or-no decision."""
    shared = Rules(**{rule.name: getattr(rules, rule.name) for rule in fields(Rules)})
    return replace(
        shared,
        favourable=_favourable_side(rules, name),
        of_class=name,
        decisions=(f"classed as “{name}”", f"not classed as “{name}”"),
    )


def _favourable_side(rules: Rules, name: str) -> Favourable | None:
    """A class in the middle of an order is neither good nor bad. A set of classes is good."""
    is_set = len(class_sets(rules).get(name, ())) > 1
    best, worst = rules.order[:1], rules.order[-1:]
    if is_set or binary_key(name) in binary_keys(rules.favoured or best):
        return "positive"
    if rules.favoured or binary_key(name) in binary_keys(worst):
        return "negative"
    return None
