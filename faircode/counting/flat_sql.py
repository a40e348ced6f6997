"""Write a query for PostgreSQL or SQLite as a row of steps, each of which is worked out once.

Both databases paste a column's expression wherever a later step uses that column. Over a few steps
with a hundred bins each, that makes a query too large for the server's memory.
"""

from collections import defaultdict
from itertools import count
from typing import Any

from sqlglot import exp

# A step that ends like this is not pasted into later ones.
_WORKED_OUT_ONCE = {"postgres": "OFFSET 0", "sqlite": "LIMIT -1 OFFSET 0"}
DIALECTS = tuple(_WORKED_OUT_ONCE)
_LARGEST = 60  # of an expression that may be pasted, in nodes of its tree
_TALLEST = 10  # of an expression that SQLite gets in one piece, in levels of its tree
_VALUES = (exp.Func, exp.Binary, exp.Paren)


def flat_sql(query: Any, columns: list[str], dialect: str) -> str:
    """`query` is sqlglot's tree, and `columns` names those of its result."""
    query = query.copy()  # Ibis puts one node in several places, so an edit would change them all.
    steps = _Steps(dialect)
    shared = list(query.ctes)
    if shared:
        shared[0].parent.pop()
    for step in shared:
        steps.add(step.this, step.alias)
    last = steps.add(query)
    listed = ", ".join(exp.to_identifier(name, quoted=True).sql() for name in columns)
    return f"WITH {', '.join(steps.written)} SELECT {listed} FROM {last}"


class _Steps:
    def __init__(self, dialect: str) -> None:
        self.dialect = dialect
        self.written: list[str] = []
        self._numbers = count()

    def add(self, query: Any, name: str | None = None) -> str:
        """Its subqueries become earlier steps. Returns the step's name."""
        clauses = query.iter_expressions()
        sources = [part.this for part in clauses if isinstance(part, exp.From | exp.Join)]
        for source in sources:
            if isinstance(source, exp.Subquery):
                source.replace(exp.table_(self.add(source.this), alias=source.args["alias"].this))
        is_costly = any(map(_is_costly, query.expressions))
        if self.dialect == "sqlite" and len(sources) == 1:
            self._lift_tall_expressions(query)
        return self._write(query.sql(self.dialect, copy=False), name, is_costly=is_costly)

    def _write(self, sql: str, name: str | None, *, is_costly: bool) -> str:
        name = name or f"step{next(self._numbers)}"
        if is_costly:
            sql = f"SELECT * FROM ({sql}) AS costly {_WORKED_OUT_ONCE[self.dialect]}"
        self.written.append(f"{name} AS ({sql})")
        return name

    def _lift_tall_expressions(self, query: Any) -> None:
        """Into earlier steps. Before version 3.46, SQLite cannot parse twenty nested calls."""
        lifted: dict[int, dict[str, str]] = defaultdict(dict)  # by round: each one's SQL and name

        def shorten(node: Any) -> tuple[int, int]:
            """The node's height afterwards, and the last round that it waits for."""
            parts = [shorten(part) for part in list(node.iter_expressions())]
            height = 1 + max((height for height, _ in parts), default=0)
            last_round = max((waits_for for _, waits_for in parts), default=0)
            is_a_value = isinstance(node, _VALUES) and not isinstance(node.parent, exp.Where)
            is_a_branch = isinstance(node, exp.If) and isinstance(node.parent, exp.Case)
            if height < _TALLEST or not is_a_value or is_a_branch or node.find(exp.AggFunc):
                return height, last_round
            names = lifted[last_round + 1]
            name = names.setdefault(node.sql("sqlite"), f"part{next(self._numbers)}")
            node.replace(exp.column(name))
            return 1, last_round + 1

        shorten(query)
        source = query.find(exp.From).this
        for _, names in sorted(lifted.items()):
            listed = ", ".join(f"{sql} AS {name}" for sql, name in names.items())
            step = self._write(f"SELECT *, {listed} FROM {source.sql()}", None, is_costly=True)
            source = source.replace(exp.table_(step, alias=source.alias))


def _is_costly(column: Any) -> bool:
    """Whether it is large, or matches a pattern."""
    for size, node in enumerate(column.walk()):
        is_pattern = isinstance(node, exp.Func) and "regex" in f"{node.key} {node.name}".lower()
        if size > _LARGEST or is_pattern:
            return True
    return False
