"""From a table on any engine to the count table, and from that to the margins that are audited."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import combinations, product
from math import prod
from typing import Any

import narwhals as nw

from faircode.counting.coded import encode
from faircode.counting.engines import Frame, fetch, is_in_memory
from faircode.counting.groups import encode_groups, find_group
from faircode.counting.queries import collapse, reached, recoded, standardise, sum_people
from faircode.counting.score_bins import collapse_with_scores
from faircode.counting.totals import refuse_blank_totals
from faircode.counts import CountTable, People, Places, crossed_name
from faircode.errors import InputError
from faircode.margins import AttributeCounts, Confusion, Counts
from faircode.spec import MAX_GROUPS, AuditSpec
from faircode.values import Column, spellings

_SAMPLE_ROWS = 20_000
_SUMS = ("rows", "mass", "square", "alone", "cube", "score_bin", "score_low", "score_high")


def count_rows(frame: Frame, spec: AuditSpec) -> CountTable:
    rows = standardise(frame, spec)
    if not spec.count and not is_in_memory(rows):
        _refuse_ids_early(rows, spec)
    if spec.score:
        lines, coded = collapse_with_scores(rows, spec)
    else:
        lines = collapse(rows, spec)
        coded = encode(lines, spec, lines["rows"].to_numpy())
    if "mass" in lines and not lines["mass"].any():
        raise InputError("Every weight is 0, which leaves nothing to audit.")
    keys: dict[str, Column] = dict(zip(spec.groups, coded.groupings, strict=True))
    keys["label"] = Column(coded.labels, ("0", "1"))
    keys["decision"] = Column(coded.decisions, ("0", "1"))

    def codes(role: str) -> dict[Any, int]:
        known = lines[role].notna().to_numpy()
        return dict(zip(lines[role][known].tolist(), keys[role].codes[known].tolist(), strict=True))

    @cache
    def people(
        by: Sequence[str], edges: Sequence[float] = (), without: Sequence[Places] = ()
    ) -> People:
        roles = {"label", "decision", *by, *(role for roles, _ in without for role in roles)}
        kept = rows.with_columns(
            **{r: recoded(r, codes(r) if r in lines else {}) for r in roles - {"band"}}
        )
        for among, cells in without:
            place = reduce(
                lambda a, r: a * (len(keys[r].names) + 1) + nw.col(r) + 1, among, nw.lit(0)
            )
            kept = kept.filter(~place.is_in(list(cells)))
        banded = kept.with_columns(band=reached(nw.col("score"), edges)) if "band" in by else kept
        found, sums = sum_people(banded, by)
        names = {role: key.names for role, key in keys.items()} | {
            "band": spellings(range(len(edges) + 1))
        }
        return replace(sums, keys=[Column(found[r].to_numpy(int), names[r]) for r in by])

    sums = {name: lines[name].to_numpy(dtype=float) for name in _SUMS if name in lines}
    return CountTable(keys, sums, people if spec.person else None)


def _refuse_ids_early(rows: Frame, spec: AuditSpec) -> None:
    """Counting by an ID would hold every row, so look at the first rows before the full pass."""
    sample = fetch(rows.head(_SAMPLE_ROWS).group_by(*spec.groups).agg(rows=nw.len()))
    for role, attribute in spec.groups.items():
        unchosen = replace(attribute, reference=None)
        encode_groups(sample[role], unchosen, sample["rows"].to_numpy(dtype=float))


def margins(table: CountTable, spec: AuditSpec) -> Counts:
    """By each attribute, and by each of their intersections."""
    single = {
        r: with_reference(a.name, table.margin([r]), a.reference) for r, a in spec.groups.items()
    }
    for attribute in single.values() if spec.count else ():
        refuse_blank_totals(attribute)
    intersections, skipped = [], []
    for by in (
        c
        for n in range(1, len(single))
        if n < spec.intersections
        for c in combinations(single, n + 1)
    ):
        parts, names = tuple(single[r].name for r in by), [table.keys[r].names for r in by]
        if prod(map(len, names)) > MAX_GROUPS:
            skipped.append(crossed_name(parts))
            continue
        cells = with_reference(crossed_name(parts), table.margin(by))
        reference = crossed_name([single[role].reference or "" for role in by])
        intersections.append(
            replace(
                cells,
                reference=reference if reference in cells.compared else cells.reference,
                intersection_of=parts,
                members={crossed_name(cell): cell for cell in product(*names)},
            )
        )
    [overall] = table.margin().values()
    return Counts(overall, (*single.values(), *intersections), tuple(skipped))


def with_reference(name: str, groups: dict[str, Confusion], wanted: Any = None) -> AttributeCounts:
    """Against the wanted group, or else the largest."""
    compared = AttributeCounts(name, None, groups).compared
    reference = max(compared, key=lambda group: compared[group].rows, default=None)
    if wanted is not None and (reference := find_group(wanted, list(groups), name)) not in compared:
        raise InputError(
            f"groups.{name}.reference is {reference!r}, which has no audited rows. "
            "Choose a larger group."
        )
    return AttributeCounts(name, reference, groups)
