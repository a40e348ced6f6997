"""A table of counts often carries its own totals, which would count everybody twice."""

import re
from collections.abc import Mapping

from faircode.errors import InputError
from faircode.margins import CELLS, UNKNOWN, AttributeCounts
from faircode.spec import AuditSpec

_TOTAL = re.compile(
    r"\(?((grand |column )?totals?|(all|both)( \w+)?|overall|sum|everyone|persons|(ins)?gesamt|"
    r"summe|totaal|totale)\W*"
)
_SUBTOTAL = re.compile(r"(.* )?sub-?total\b.*|(?!grand |column ).+ total|total .+")


def _twice(attribute: str, rows: str) -> InputError:
    return InputError(
        f"In {attribute}, the {rows} look like totals of other rows, which would count "
        "people twice. Delete them, or list the other values in data.keep."
    )


def refuse_named_totals(attribute: str, sizes: Mapping[str, float]) -> None:
    """The name alone does not show it: Total is also a degree of disability."""
    subtotals = [name for name in sizes if _SUBTOTAL.fullmatch(name.casefold())]
    totals = [name for name in sizes if _TOTAL.fullmatch(name.casefold())]
    for name in (*totals, *subtotals):
        rest = [size for other, size in sizes.items() if other != name and other not in subtotals]
        # A total also holds the groups that a table leaves out for being small.
        is_total = len(rest) > 1 and sizes[name] >= sum(rest) and "other" not in name.casefold()
        if is_total or "subtotal" in name.casefold() or _sums_a_run(name, sizes):
            raise _twice(attribute, f"rows named {name!r}")


def _sums_a_run(name: str, sizes: Mapping[str, float]) -> bool:
    """As in `Female Total`, which a pivot table puts below the rows of Female."""
    stem = re.sub(r"^total | total$", "", name.casefold())
    return any(o != name and o.casefold() == stem and s == sizes[name] for o, s in sizes.items())


def refuse_totals(attribute: AttributeCounts, spec: AuditSpec) -> None:
    """SQL's ROLLUP leaves the group of its totals blank."""
    groups, blank = attribute.compared.values(), attribute.groups.get(UNKNOWN)
    if spec.count and blank and len(groups) > 1:
        sums = (sum(getattr(group, cell) for group in groups) for cell in CELLS)
        if [*sums] == [getattr(blank, cell) for cell in CELLS]:
            raise _twice(attribute.name, "rows with a blank group")
