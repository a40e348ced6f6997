"""Write the first config for `init`. It guesses nothing that would change a result."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from faircode.toolkit.basics import value_key
from faircode.toolkit.requests import TASKS
from pipeline.config.recognition import Columns

_FAVOURABLE = {
    "binary": "`positive` if a positive decision is good for the person, else `negative`.",
    "regression": "`higher` if a higher prediction is good for the person, else `lower`.",
    "multiclass": "the classes that are good for the person; or, instead, `order`, best first.",
}


@dataclass(frozen=True)
class SecondTable:
    """The one that has the labels."""

    location: Mapping[str, str]  # the settings that name it
    sample: pd.DataFrame


def starter_config(
    name: str, location: Mapping[str, str], sample: pd.DataFrame, labels: SecondTable | None = None
) -> str:
    """`location` has the settings that name the table, and `sample` its first rows."""
    table = Columns(_beside(sample, labels.sample) if labels else sample)
    paragraphs = [
        _heading(table, name, location),
        _label(table) + (_second_table(sample, labels) if labels else []),
        _favourable(table),
        _groups(table) + _factors(table),
        _model(table),
        _gate(table),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs) + "\n"


def _beside(cases: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """The cases' columns, and of the second table's those that could be labels.

    Columns are recognised one by one, so the rows need not match.
    """
    shared = set(map(value_key, cases.columns))
    own = [column for column in labels.columns if value_key(column) not in shared]
    groups = Columns(labels).groups
    return pd.concat([cases, labels[[column for column in own if column not in groups]]], axis=1)


def _second_table(cases: pd.DataFrame, labels: SecondTable) -> list[str]:
    in_both = set(map(value_key, labels.sample.columns))
    shared = [column for column in cases.columns if value_key(column) in in_both]
    unique = [column for column in shared if cases[column].dropna().is_unique]
    if len(unique) == 1:
        key = f"  key: {_quoted(unique[0])}  # both tables have it: check it"
    else:
        key = f"  key:  # fill in the column that names a case in both tables; {_choices(shared)}"
    return [*_settings(labels.location), key]


def _settings(values: Mapping[str, str]) -> list[str]:
    return [f"  {setting}: {_quoted(value)}" for setting, value in values.items()]


def _heading(table: Columns, name: str, location: Mapping[str, str]) -> list[str]:
    lines = ["name: " + _quoted(re.sub(r"[^\w.-]+", "-", name))]
    if table.task != "binary":
        lines.append(f"task: {table.task}  # going by the predictions: check it")
    lines += ["data:", *_settings(location)]
    if table.dates:
        lines.append(f"  # period: {_quoted(table.dates[0])}  # the decision's date, for `monitor`")
    return lines


def _label(table: Columns) -> list[str]:
    lines = [
        "# What really happened. Delete this section if the table does not say.",
        "label:",
        *_column(table, table.labels, "  "),
    ]
    if _supports(table, "yes_or_no"):
        lines.append("  meaning:  # what a positive label says of a person: repaid the loan")
    return lines


def _favourable(table: Columns) -> list[str]:
    lines = [f"# Fill in: {_FAVOURABLE[table.task]}"]
    if _supports(table, "classes"):
        classes = sorted(table.keys[table.predictions[0]])
        lines.append(f"favourable:  # among {_listed(classes)}")
    else:
        lines.append("favourable:")
    if _supports(table, "yes_or_no"):
        lines.append("# decisions: {positive: approved, negative: declined}  # the report's words")
    return lines


def _groups(table: Columns) -> list[str]:
    lines = ["# Each group is compared with the largest, unless you name one: {reference: NAME}"]
    if table.groups or table.probabilities or table.boxes:
        lines.append("groups:")
    else:
        lines.append(f"groups:  # fill in; {_choices(table.small)}")
    for column in table.groups:
        lines.append(f"  {_quoted(column)}: {_group_settings(table, column)}")
    for attribute, columns in table.boxes.items():
        name = f"{attribute}_ticked" if attribute in table.groups else attribute
        lines.append(f"  {name}: {{columns: {_listed(columns)}}}  # one for each group: check them")
    if table.probabilities:
        pairs = [f"{group}: {_quoted(column)}" for group, column in table.probabilities.items()]
        section = "{probabilities: {" + ", ".join(pairs) + "}}"
        lines.append(f"  estimated_race: {section}  # by their names: check them")
    for column in table.groups:
        if column in table.numeric and not table.is_measure(column):
            codes = ", ".join(f"{code}: NAME" for code in sorted(table.keys[column])[:2])
            names = f"{{{_quoted(column)}: {{groups: {{{codes}}}}}}}"
            return [*lines, f"# names: {names}  # words for the codes, in the report"]
    return lines


def _group_settings(table: Columns, column: str) -> str:
    if table.is_measure(column):
        return "{bins: [25, 45, 65]}  # choose the edges"
    if separator := table.separator(column):
        return f"{{separator: {_quoted(separator)}}}  # some people seem to have several: check it"
    return "{}"


def _factors(table: Columns) -> list[str]:
    lines = []
    if _supports(table, "controls") and not table.probabilities:
        controls = _listed(table.controls[:3])
        lines.append(f"# controls: {controls}  # legitimate factors to hold equal")
    if _supports(table, "slices"):
        slices = _listed(table.slices[:20])
        lines.append(f"# slices: {slices}  # where to search for the worst errors")
    return lines


def _model(table: Columns) -> list[str]:
    lines = [
        "# Keep one source of decisions.",
        "model:",
        "  prediction:",
        *_column(table, table.predictions, "    "),
    ]
    if _supports(table, "scores"):
        score = _quoted(table.scores[0]) if table.scores else "NAME"
        lines.append(f"  # score: {{column: {score}, threshold: NUMBER}}")
        lines.append(f"  # score: {{column: {score}, top: 3, within: NAME}}  # a shortlist")
    return [*lines, "  # uri: models:/NAME/VERSION", "  # train: {features: [NAME, NAME]}"]


def _gate(table: Columns) -> list[str]:
    """Each line can be taken as it stands, by deleting its first `#`."""
    task = TASKS[table.task]
    required = [metric for metric in task.metrics if metric.required]
    on_errors = [metric.name for metric in required if metric.needs_labels]
    on_outputs = [metric.name for metric in required if not metric.needs_labels]
    outputs = f"{task.output.title}s"
    return [
        f"# Choose what a pass asks. The default is both equal errors and equal {outputs}, which",
        f"# cannot hold together where the groups' {task.labels.title}s differ much.",
        "gate:",
        "  # For equal errors alone:",
        f"  # metrics: {_listed(on_errors)}",
        f"  # For equal {outputs} alone:",
        f"  # metrics: {_listed(on_outputs)}",
        "  # `all` gates any two groups; `reference` only a disadvantage against the reference.",
        "  against: all",
    ]


def _column(table: Columns, likely: list[str], indent: str) -> list[str]:
    """The column of labels or predictions is filled in only where just one is likely."""
    if len(likely) != 1:
        return [f"{indent}column:  # fill in; {_choices(table.candidates)}"]
    [column] = likely
    lines = [f"{indent}column: {_quoted(column)}  # chosen by its name: check it"]
    if _supports(table, "yes_or_no") and table.keys[column] != {"0", "1"}:
        values = " or ".join(map(_quoted, sorted(table.keys[column])))
        lines.append(f"{indent}positive:  # fill in: {values}")
    return lines


def _supports(table: Columns, feature: str) -> bool:
    return TASKS[table.task].supports(feature)


def _quoted(text: str) -> str:
    """As YAML needs it, to read it as this text."""
    is_a_word = re.fullmatch(r"[A-Za-z_][\w./-]*", text)
    if is_a_word and text.lower() not in ("true", "false", "null"):
        return text
    return json.dumps(text)


def _choices(columns: list[str]) -> str:
    return f"for example: {', '.join(map(_quoted, columns[:8]))}" if columns else "none stands out"


def _listed(columns: list[str]) -> str:
    return f"[{', '.join(map(_quoted, columns)) or 'NAME'}]"
