"""Refuses a group that is the total of the others, which would count everybody twice.

These checks need only each group's name and sums. `total_rows` looks at the rows themselves.
"""

import re
from collections.abc import Mapping

from faircode.counts import UNKNOWN, AttributeCounts
from faircode.errors import InputError
from faircode.group_counts import GroupCounts
from faircode.spec import AuditSpec
from faircode.values import value_key

_WORDS = "totals?|totale|totaal|totalt|totaux|(?:ins)?gesamt|(?:gesamt)?(?:summe|ergebnis)"
_TOTAL = (
    rf"[(\[_*]*(?:(?:grand |column )?(?:{_WORDS})|(?:all|both)(?: \w+)?|overall|sum|everyone|"
    r"persons|ensemble|итого|всего|合計|合计|總計|总计|総計)[)\]_*:. ]*"
)
_SUBTOTAL = (
    r"(?:.* )?(?:sub[- ]?total|sous-total|zwischensumme|小計|小计)(?:[ :s].*)?|"
    r".+ (?:total|ergebnis):?|total[ :].+"
)
# For any engine, on text in lower case. A name alone never shows that a row is a total.
NAME_OF_A_TOTAL = f"^(?:{_TOTAL}|{_SUBTOTAL})$"

_AMOUNTS = ("mean_label", "mean_prediction")
_LARGE_GROUP = 1_000
LEEWAY = 0.002  # Totals of amounts are often worked out before the amounts are rounded.


def counted_twice(column: str, rows: str) -> InputError:
    return InputError(
        f"In {column}, the {rows} look like totals of other rows, which would count "
        "people twice. Delete them, or list the other values in data.keep."
    )


def refuse_named_totals(attribute: str, sizes: Mapping[str, float]) -> None:
    """For a table of counts, from the number of people under each name."""
    names = {value_key(name): name for name in sizes}
    by_key = {key: sizes[name] for key, name in names.items() if key}
    marked = [key for key in by_key if re.match(NAME_OF_A_TOTAL, key)]
    subtotals = {key for key in marked if not re.fullmatch(_TOTAL, key)}
    for key in marked:
        if re.search("sub-?total", key) or _repeats_its_stem(key, by_key):
            raise counted_twice(attribute, f"rows named {names[key]!r}")
        rest = {other: size for other, size in by_key.items() if other not in {key, *subtotals}}
        if _holds_the_rest(key, by_key[key], rest):
            error = counted_twice(attribute, f"rows named {names[key]!r}")
            raise InputError(f"{error} If they are people of their own, give them another name.")


def _holds_the_rest(key: str, size: float, rest: Mapping[str, float]) -> bool:
    """Whether the group of this name is as large as the other groups together."""
    others = sum(rest.values())
    if len(rest) < 2 or "other" in key:
        return False
    # "Both parents", or Total beside Partial, may well be the largest group.
    may_be_a_group = key.startswith("both") or any("partial" in other for other in rest)
    if may_be_a_group or not re.fullmatch(_TOTAL, key):
        return size == others
    # A total also holds the groups that a table leaves out for being small.
    return size >= others


def _repeats_its_stem(key: str, sizes: Mapping[str, float]) -> bool:
    """As in `Female Total`, which a pivot table puts below the rows of Female."""
    stem = re.sub(r"^total:? | (total|ergebnis):?$", "", key)
    return stem != key and sizes.get(stem) == sizes[key]


def refuse_totals(attribute: AttributeCounts, spec: AuditSpec) -> None:
    """Totals with a blank group, as SQL's ROLLUP writes them, and those of amounts."""
    groups = attribute.compared.values()
    blank = attribute.groups.get(UNKNOWN)
    if spec.count and blank and len(groups) > 1:
        sums = [sum(getattr(group, cell) for group in groups) for cell in blank.cell_names]
        if sums == [getattr(blank, cell) for cell in blank.cell_names]:
            raise counted_twice(attribute.name, "rows with a blank group")
    if not (spec.count or spec.weight):
        _refuse_totals_of_amounts(attribute)


def _refuse_totals_of_amounts(attribute: AttributeCounts) -> None:
    """What can still be seen in a table that is too long for `total_rows`."""
    everyone = sum(group.rows for group in attribute.groups.values())
    if everyone < _LARGE_GROUP:
        return
    sums = {name: _sums(group) for name, group in attribute.groups.items()}
    whole = {amount: sum(own.get(amount, 0) for own in sums.values()) for amount in _AMOUNTS}
    for name, group in attribute.groups.items():
        is_marked = name == UNKNOWN or re.match(NAME_OF_A_TOTAL, value_key(name))
        is_small = 10 * group.rows < everyone
        if is_marked and is_small and _is_half_of(sums[name], whole):
            rows = "rows with a blank group" if name == UNKNOWN else f"rows named {name!r}"
            raise counted_twice(attribute.name, rows)
        if group.rows >= _LARGE_GROUP and _one_row_is_half(group):
            raise counted_twice(attribute.name, f"largest amounts of {name}")


def _is_half_of(sums: Mapping[str, float], whole: Mapping[str, float]) -> bool:
    """Totals make up half of a sum that includes them."""
    if not sums:
        return False
    return all(abs(2 * total - whole[name]) < LEEWAY * abs(total) for name, total in sums.items())


def _sums(group: GroupCounts) -> dict[str, float]:
    """The totals of the group's labels and predictions, where those are amounts."""
    sums = {}
    for name, rows in zip(_AMOUNTS, (group.labelled, group.rows), strict=True):
        if amount := group.amount(name):
            sums[name] = amount.mean * rows
    return sums


def _one_row_is_half(group: GroupCounts) -> bool:
    """Whether a single row holds half of both sums, as a total among many small amounts does.

    The sum of the squares is then just over a quarter of the square of the sum.
    """
    sums = _sums(group)
    for name in _AMOUNTS:
        amount = group.amount(name)
        if not amount or not sums[name]:
            return False
        total = sums[name]
        rows = total / amount.mean
        squares = amount.variance * (rows - 1) + total**2 / rows
        if not 0.25 <= squares / total**2 <= 0.25 + LEEWAY:
            return False
    return True
