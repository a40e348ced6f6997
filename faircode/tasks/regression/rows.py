"""How predicted amounts are counted.

The numbers go into the columns `outcome` and `prediction`, and are summed. The keys `label` and
`decision` then say only whether a row has such a number: they are 0 or blank.
"""

from dataclasses import dataclass, replace

import narwhals as nw

from faircode.count_table import BIN, Tables
from faircode.counting.engines import Frame
from faircode.counting.margins import group_margins, with_pictures
from faircode.counting.standard_columns import number_column
from faircode.counting.task_rows import PreparedRows
from faircode.counts import AmountShape, Counts
from faircode.measures.means import MEANS
from faircode.spec import AuditSpec
from faircode.tasks.binary.rows import BinaryRows
from faircode.tasks.regression.amounts import AmountMargins, prediction_quantiles
from faircode.tasks.regression.sums import amount_sums, prepare_amounts

_COLUMN_OF_ROLE = {"label": "outcome", "decision": "prediction"}
_SMALL_GROUPS_FOR_QUANTILES = 6  # Five quantiles cut a group into six parts.


@dataclass(frozen=True)
class AmountRows(BinaryRows):
    """Its keys are coded like those of decisions that are all negative."""

    shape: AmountShape | None = None  # Known once the rows are prepared.

    number_roles = ("label", "decision")
    label_columns = ("label", "outcome")
    extra_keys = (BIN,)
    averaged_columns = tuple(mean.name for mean in MEANS)

    def parsed_columns(self, frame: Frame, spec: AuditSpec) -> dict[str, nw.Expr]:
        columns = {"outcome": nw.lit(None, nw.Float64)}
        for role, column in _COLUMN_OF_ROLE.items():
            if given := getattr(spec, role):
                columns[column] = number_column(frame, role, given.advice.name, given.unknown)
        return columns

    def derived_columns(self, spec: AuditSpec) -> dict[str, nw.Expr]:
        return {
            role: nw.when(~nw.col(column).is_null()).then(nw.lit(0))
            for role, column in _COLUMN_OF_ROLE.items()
            if getattr(spec, role)
        }

    def prepare(self, rows: Frame, spec: AuditSpec) -> PreparedRows:
        rows, centres, shape = prepare_amounts(rows, spec.min_group_size)
        return PreparedRows(rows, centres, AmountRows(shape))

    def sums(self, weight: nw.Expr | None, squared_weight: nw.Expr | None) -> dict[str, nw.Expr]:
        return amount_sums(weight, squared_weight)

    def margins(self, tables: Tables, spec: AuditSpec) -> Counts:
        assert self.shape, "the rows are prepared before they are counted"
        counts = group_margins(tables, spec, AmountMargins(tables(()), self.shape).groups, MEANS)
        least_rows = max(spec.min_denominator, _SMALL_GROUPS_FOR_QUANTILES * spec.min_group_size)
        pictures = {
            attribute.name: prediction_quantiles(tables((role, BIN)), role, least_rows)
            for role, attribute in spec.groups.items()
        }
        return replace(with_pictures(counts, pictures), shape=self.shape)
