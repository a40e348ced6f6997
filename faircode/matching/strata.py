"""Where each line of a count table stands among the values of the controls.

A *stratum* is what a reader sees: one combination of the controls' values, where a continuous
control has five. A *cell* is one combination as it was counted, with such a control cut finely.
Without a continuous control they are the same.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from faircode.count_table import CountTable
from faircode.counting.groups import encode_groups
from faircode.counting.limits import refuse_many_strata
from faircode.counting.quantiles import Continuous
from faircode.counts import UNKNOWN
from faircode.spec import Attribute, AuditSpec
from faircode.values import BLANK, Codes, Column


def conditions(columns: Sequence[str], values: Sequence[str]) -> str:
    """Such as `grade=A & income<25`."""
    texts = []
    for column, value in zip(columns, values, strict=True):
        sign = "" if value.startswith("<") else "="
        texts.append(f"{column}{sign}{value}")
    return " & ".join(texts)


def read_conditions(text: str, columns: Sequence[str]) -> list[tuple[str, str]]:
    """Each column and value of a text by `conditions`, whose columns are among these."""
    longest_first = sorted(columns, key=len, reverse=True)
    start = f"(?:^| & )({'|'.join(map(re.escape, longest_first))})(?:=|(?=<))"
    before, *parts = re.split(start, text)
    return [] if before else list(zip(parts[::2], parts[1::2], strict=True))


def with_strata(table: CountTable, spec: AuditSpec) -> CountTable:
    """With the key `stratum`: each combination of controls that occurs, blanks included."""
    roles = []
    for role, control in spec.control_roles.items():
        if isinstance(control, Continuous):
            table = table.keyed(f"{role}_shown", (role,), _as_shown(table.keys[role], control))
            roles.append(f"{role}_shown")
        else:
            roles.append(role)
    by = tuple(roles)
    places, codes = np.unique(table.places(by), return_inverse=True)
    refuse_many_strata(len(places))
    values = (
        np.array([UNKNOWN, *table.keys[role].names], object)[own]
        for role, own in zip(by, np.unravel_index(places, table.shape(by)), strict=True)
    )
    columns = [control.name for control in spec.controls]
    names = tuple(conditions(columns, stratum) for stratum in zip(*values, strict=True))
    return table.keyed("stratum", by, Column(codes.astype(np.int64), names))


def _as_shown(fine: Column, control: Continuous) -> Column:
    parts = np.searchsorted(control.shown_edges, [-np.inf, *control.fine_edges], side="right")
    shown = Attribute(control.name, bins=control.shown_edges)
    return encode_groups(pd.Series(fine.recode(parts.tolist())), shown, None)


class Grid:
    """The cells of a table. Its arrays have an entry for each, but for `of_line`.

    `positions` numbers a cell's fine part of each continuous control. Cells of one `kind` agree
    in all else: the other controls, and which controls are blank. A cell that `has_blank` holds
    nothing equal.
    """

    def __init__(self, table: CountTable, spec: AuditSpec) -> None:
        self.table = with_strata(table, spec)
        self.roles = tuple(spec.control_roles)
        _, first_line, self.of_line = np.unique(
            table.places(self.roles), return_index=True, return_inverse=True
        )
        self.size = len(first_line)
        self.stratum: Codes = self.table.keys["stratum"].codes[first_line]
        self.continuous = [control for control in spec.controls if isinstance(control, Continuous)]
        self.has_blank = np.zeros(self.size, bool)
        exact, positions = [], []
        for role, control in spec.control_roles.items():
            codes = table.keys[role].codes[first_line].astype(np.int64)
            self.has_blank |= codes == BLANK
            if isinstance(control, Continuous):
                positions.append(codes)
                exact.append(np.where(codes == BLANK, BLANK, 0))
            else:
                exact.append(codes)
        self.kind: Codes = np.unique(table.places(self.roles, exact), return_inverse=True)[1]
        self.positions = np.array(positions, float).reshape(-1, self.size).T

    @property
    def is_continuous(self) -> bool:
        return bool(self.continuous)

    def unseen_share(self, rate: float | None) -> float:
        """At most how much of a gap remains within the cells, beside what the controls explain.

        A `rate` near 0 or 1 may come from a cutoff inside an outer part, which hides most of it.
        """
        if not self.continuous:
            return 0
        share = 2 * max(control.coarseness for control in self.continuous)
        if rate is not None and 0 < rate < 1:
            outer = max(control.outer_share for control in self.continuous)
            share += min(2, outer / min(rate, 1 - rate)) ** 2
        return share
