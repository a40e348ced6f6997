"""Run a query inside a database, through Ibis, so that it gives what the other engines give.

Ibis writes some operations in a way that a database refuses, or answers differently. Most functions
here take one kind of operation and return an equal one that works.
"""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import ibis
import ibis.expr.operations as ops
import pandas as pd
from ibis.formats.pandas import PandasData

from faircode.counting.flat_sql import DIALECTS, flat_sql

Rewrites = dict[type, Callable[[Any], Any]]


def run_in_database(table: Any) -> pd.DataFrame:
    backend = table.get_backend()
    table = _rewritten(table, _EVERYWHERE | _BY_BACKEND.get(backend.name, {}))
    result: pd.DataFrame
    if backend.name in DIALECTS:
        columns = list(table.columns)
        sql = flat_sql(backend.compiler.to_sqlglot(table), columns, backend.name)
        with closing(backend.raw_sql(sql)) as cursor:
            lines = pd.DataFrame.from_records(cursor.fetchall(), columns=columns, coerce_float=True)
        result = PandasData.convert_table(lines, table.schema())
    else:
        result = table.to_pandas()
    return result


def _rewritten(table: Any, rewrites: Rewrites) -> Any:
    def rewritten(node: Any, new_parts: dict[str, Any] | None) -> Any:
        if new_parts:
            node = node.copy(**new_parts)
        rewrite = rewrites.get(type(node))
        return rewrite(node) if rewrite else node

    return table.op().replace(rewritten).to_expr()


def _function_of_a_float(name: str) -> Callable[[Any], Any]:
    """One of the database's own functions, called as it is."""

    def signature(number: float) -> float:
        raise NotImplementedError

    function = ibis.udf.scalar.builtin(signature, name=name)
    return lambda number: function(number.to_expr().cast("float64")).op()


_FLOOR = _function_of_a_float("floor")
_POSTGRES_LOG10 = _function_of_a_float("dlog10")


def _floor_as_float(node: Any) -> Any:
    """Ibis makes an integer of it, which fails on NaN and on large numbers."""
    return _FLOOR(node.arg)


def _cast_through_integer(node: Any) -> Any:
    """A boolean can be cast to no other number."""
    if node.arg.dtype.is_boolean() and node.to.is_numeric():
        return ops.Cast(ops.Cast(node.arg, "int32"), node.to)
    return node


def _wide_product(node: Any) -> Any:
    """A small integer has 32 bits in SQL, whatever type Ibis gave it."""
    if node.dtype.is_integer():
        return ops.Multiply(ops.Cast(node.left, "int64"), node.right)
    return node


def _look_up_by_cases(node: Any) -> Any:
    """Few databases have maps. narwhals makes one of constants for `replace_strict`."""
    if not (isinstance(node.arg, ops.Map) and isinstance(node.arg.keys, ops.Literal)):
        return node
    return ops.SimpleCase(node.key, node.arg.keys.value, node.arg.values.value, node.default)


def _float_constant(node: Any) -> Any:
    """PostgreSQL takes 0.5 for a decimal, and then calculates slowly and rounds otherwise."""
    return ops.Cast(node, "float64") if node.dtype.is_floating() else node


def _float_logarithm(node: Any) -> Any:
    """Ibis would calculate it in decimals."""
    is_to_base_ten = getattr(node.base, "value", None) == 10
    return _POSTGRES_LOG10(node.arg) if is_to_base_ten else node


def _through_natural_logarithm(node: Any) -> Any:
    """Some builds of SQLite have no other."""
    return ops.Divide(ops.Ln(node.arg), ops.Ln(node.base)) if node.base is not None else node


def _word_boundaries(node: Any) -> Any:
    r"""PostgreSQL writes the edge of a word as \y, and takes \b for a backspace."""
    if not isinstance(node.pattern, ops.Literal):
        return node
    return node.copy(pattern=node.pattern.value.replace(r"\b", r"\y"))


def _never_nan(node: Any) -> Any:
    """SQLite stores NaN as null."""
    return ops.NotEquals(node.arg, node.arg)


def _beyond_every_float(node: Any) -> Any:
    """Ibis would call Python for each of SQLite's rows."""
    return ops.Greater(ops.Abs(node.arg), 1.797693134862315e308)


_EVERYWHERE: Rewrites = {
    ops.Floor: _floor_as_float,
    ops.Cast: _cast_through_integer,
    ops.Multiply: _wide_product,
    ops.MapGet: _look_up_by_cases,
}
_BY_BACKEND: dict[str, Rewrites] = {
    "postgres": {
        ops.Literal: _float_constant,
        ops.Log: _float_logarithm,
        ops.RegexSearch: _word_boundaries,
        ops.RegexReplace: _word_boundaries,
    },
    "sqlite": {
        ops.IsNan: _never_nan,
        ops.IsInf: _beyond_every_float,
        ops.Log: _through_natural_logarithm,
    },
}
