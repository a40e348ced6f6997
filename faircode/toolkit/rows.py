"""Working with a table on any engine, before it is audited."""

from faircode.counting.coded import CodedRows, code_rows
from faircode.counting.decided_rows import decided_table, take_rows
from faircode.counting.engines import (
    Frame,
    fetch,
    first_values,
    in_order,
    is_on_cluster,
    lazy,
    period_names,
    plain,
    row_count,
)
from faircode.counting.groups import Grouping, encode_groups
from faircode.counting.numbers import (
    ROW,
    Cells,
    as_number,
    is_number,
    numbers_among,
    parse_numbers,
    survey,
)
from faircode.counting.people import person_key
from faircode.counting.quantiles import is_measure
from faircode.counting.recoding import recoded
from faircode.counting.row_counter import RowCounter
from faircode.counting.total_rows import (
    MOST_UNUSED,
    can_mark_totals,
    may_hold_totals,
    refuse_total_rows,
    unused_roles,
)
from faircode.counting.yes_or_no import as_outcome, as_zero_or_one, with_boxes_joined

__all__ = [
    "MOST_UNUSED",
    "ROW",
    "Cells",
    "CodedRows",
    "Frame",
    "Grouping",
    "RowCounter",
    "as_number",
    "as_outcome",
    "as_zero_or_one",
    "can_mark_totals",
    "code_rows",
    "decided_table",
    "encode_groups",
    "fetch",
    "first_values",
    "in_order",
    "is_measure",
    "is_number",
    "is_on_cluster",
    "lazy",
    "may_hold_totals",
    "numbers_among",
    "parse_numbers",
    "period_names",
    "person_key",
    "plain",
    "recoded",
    "refuse_total_rows",
    "row_count",
    "survey",
    "take_rows",
    "unused_roles",
    "with_boxes_joined",
]
