"""A first config, from a table's columns. It guesses nothing that would change a result."""

import json
import re

import pandas as pd

from faircode.counting.engines import lazy
from faircode.counting.numbers import Cells, survey
from faircode.values import binary_keys

_SENSITIVE = re.compile(
    r"(?<![a-z])(race|rac1p|ethnic\w*|sex|gender|agep?|religion|disab\w*|nationality|marital\w*)"
    r"(?![a-z])"
)
_LABEL = re.compile(r"label|outcome|target|actual|truth|y_true")
_PREDICTION = re.compile(r"pred|decision|flagged|selected|approved|hired")
_SCORE = re.compile(r"score|prob")
_NO_FACTOR = re.compile(
    rf"{_LABEL.pattern}|{_PREDICTION.pattern}|^(?!credit).*score|prob|weight|(?<![a-z])(id|count)$|^unnamed"
)
_CONTROL = re.compile(r"grade|tier|ltv|dti|loan.to|debt|hist|prior|depart|level|product|credit")


def _quoted(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_][\w./-]*", text) and text.lower() not in (
        "true",
        "false",
        "null",
    )
    return text if plain else json.dumps(text)


def _choices(columns: list[str]) -> str:
    return f"for example: {', '.join(map(_quoted, columns[:8]))}" if columns else "none stands out"


def starter_config(name: str, path: str, sample: pd.DataFrame) -> str:
    values = {str(column): sample[column].dropna().astype(str) for column in sample}
    texts = {c: Cells(lazy(found.to_frame("text")), "text", c) for c, found in values.items()}
    numeric = {column for column, cells in texts.items() if survey(cells).mostly_numbers}
    distinct = {column: len(binary_keys(texts.unique())) for column, texts in values.items()}
    groups = [column for column in values if _SENSITIVE.search(column.lower())]
    binary = [column for column in values if distinct[column] == 2 and column not in groups]
    scores = [c for c in values if c in numeric and _SCORE.search(c.lower())]

    def yes_no(pattern: re.Pattern[str], indent: str) -> list[str]:
        named = [column for column in binary if pattern.search(column.lower())]
        if len(named) != 1:
            return [f"{indent}column:  # fill in; {_choices(binary)}"]
        lines = [f"{indent}column: {_quoted(named[0])}  # chosen by its name: check it"]
        if (found := binary_keys(values[named[0]].unique())) != {"0", "1"}:
            lines.append(
                f"{indent}positive:  # fill in: {' or '.join(map(_quoted, sorted(found)))}"
            )
        return lines

    def group(column: str) -> str:
        if column in numeric and distinct[column] > 20:
            return f"  {_quoted(column)}: {{bins: [25, 45, 65]}}  # choose the edges"
        return f"  {_quoted(column)}: {{}}"

    small = [column for column in values if 2 <= distinct[column] <= 20]
    factors = [
        column
        for column in values
        if (column in small or (column in numeric and distinct[column] > 2))
        and not (column in groups or _NO_FACTOR.search(column.lower()))
    ]
    controls = [c for c in factors if _CONTROL.search(c.lower())] or [
        c for c in factors if c in small
    ]
    lines = [
        "name: " + _quoted(re.sub(r"[^\w.-]+", "-", name)),
        "data:",
        f"  path: {_quoted(path)}",
        "",
        "# What really happened. Delete this section if the table does not say.",
        "label:",
        *yes_no(_LABEL, "  "),
        "  meaning:  # what a positive label says of a person, such as: repaid the loan",
        "",
        "# Fill in: `positive` if a positive decision is good for the person, else `negative`.",
        "favourable:",
        "# decisions: {positive: approved, negative: declined}  # the report's words for them",
        "",
        "# Each group is compared with the largest, unless you name one: {reference: NAME}",
        "groups:" if groups else f"groups:  # fill in; {_choices(small)}",
        *map(group, groups),
        "",
        "# Legitimate factors to hold equal, such as a credit grade. Choose them with care.",
        f"# controls: [{', '.join(map(_quoted, controls[:3])) or 'NAME'}]",
        "# Columns in which to search for the worst error rates.",
        f"# slices: [{', '.join(map(_quoted, factors[:20])) or 'NAME'}]",
        "",
        "# Keep one source of decisions.",
        "model:",
        "  prediction:",
        *yes_no(_PREDICTION, "    "),
        f"  # score: {{column: {_quoted(scores[0]) if scores else 'NAME'}, threshold: NUMBER}}",
        "  # uri: models:/NAME/VERSION",
        "  # train: {family: logistic_regression, features: [NAME, NAME]}",
    ]
    return "\n".join(lines) + "\n"
