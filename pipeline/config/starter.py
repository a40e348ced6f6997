"""A first config, from a table's columns. It guesses nothing that would change a result."""

import json
import re
from collections.abc import Iterator

import pandas as pd

from pipeline.config.recognition import Columns

_FAVOURABLE = {
    "binary": "`positive` if a positive decision is good for the person, else `negative`.",
    "regression": "`higher` if a higher prediction is good for the person, else `lower`.",
    "multiclass": "the classes that are good for the person; or, instead, `order`, best first.",
}


def _quoted(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_][\w./-]*", text) and text.lower() not in (
        "true",
        "false",
        "null",
    )
    return text if plain else json.dumps(text)


def _choices(columns: list[str]) -> str:
    return f"for example: {', '.join(map(_quoted, columns[:8]))}" if columns else "none stands out"


def _listed(columns: list[str]) -> str:
    return f"[{', '.join(map(_quoted, columns)) or 'NAME'}]"


def _column(table: Columns, named: list[str], indent: str) -> Iterator[str]:
    if len(named) != 1:
        yield f"{indent}column:  # fill in; {_choices(table.candidates)}"
        return
    yield f"{indent}column: {_quoted(named[0])}  # chosen by its name: check it"
    if table.task == "binary" and (found := table.keys[named[0]]) != {"0", "1"}:
        yield f"{indent}positive:  # fill in: {' or '.join(map(_quoted, sorted(found)))}"


def _groups(table: Columns) -> Iterator[str]:
    yield "groups:" + f"  # fill in; {_choices(table.small)}" * (
        not (table.groups or table.probabilities)
    )
    for column in table.groups:
        bins = "{bins: [25, 45, 65]}  # choose the edges" if table.is_measure(column) else "{}"
        yield f"  {_quoted(column)}: {bins}"
    if shares := ", ".join(f"{name}: {_quoted(c)}" for name, c in table.probabilities.items()):
        yield f"  estimated_race: {{probabilities: {{{shares}}}}}  # by their names: check them"


def starter_config(name: str, path: str, sample: pd.DataFrame) -> str:
    table = Columns(sample)
    is_binary = table.task == "binary"
    classes = sorted(table.keys[table.predictions[0]]) if table.task == "multiclass" else []
    score = _quoted(table.scores[0]) if table.scores else "NAME"
    lines = [
        "name: " + _quoted(re.sub(r"[^\w.-]+", "-", name)),
        not is_binary and f"task: {table.task}  # going by the predictions: check it",
        "data:",
        f"  path: {_quoted(path)}",
        "",
        "# What really happened. Delete this section if the table does not say.",
        "label:",
        *_column(table, table.labels, "  "),
        is_binary and "  meaning:  # what a positive label says of a person: repaid the loan",
        "",
        f"# Fill in: {_FAVOURABLE[table.task]}",
        "favourable:" + f"  # among {_listed(classes)}" * bool(classes),
        is_binary and "# decisions: {positive: approved, negative: declined}  # the report's words",
        "",
        "# Each group is compared with the largest, unless you name one: {reference: NAME}",
        *_groups(table),
        not (classes or table.probabilities)
        and f"# controls: {_listed(table.controls[:3])}  # legitimate factors to hold equal",
        is_binary
        and f"# slices: {_listed(table.slices[:20])}  # where to search for the worst errors",
        "",
        "# Keep one source of decisions.",
        "model:",
        "  prediction:",
        *_column(table, table.predictions, "    "),
        is_binary and f"  # score: {{column: {score}, threshold: NUMBER}}",
        "  # uri: models:/NAME/VERSION",
        "  # train: {features: [NAME, NAME]}",
    ]
    return "".join(f"{line}\n" for line in lines if line is not False)
