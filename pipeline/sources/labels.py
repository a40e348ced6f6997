"""Give each case its label from a second table, by a key that both tables have.

The second table is first reduced to one row for each key, so the join cannot add a row.
"""

from collections.abc import Sequence
from dataclasses import replace

import narwhals as nw

from faircode.toolkit.basics import (
    InputError,
    binary_key,
    binary_keys,
    listing,
    spelling,
    value_key,
)
from faircode.toolkit.rows import (
    Cells,
    Frame,
    as_number,
    fetch,
    first_values,
    lazy,
    person_key,
    plain,
    recoded,
    row_count,
)
from pipeline.config.locations import is_connection
from pipeline.config.sections import Data, Label
from pipeline.sources.columns import Wanted
from pipeline.sources.local import LocalEngine
from pipeline.sources.table import Matches, Table

_MATCHED = "matched"  # a column that is 1 for a case with a row in the second table, else blank
_MOST_VALUES = 1000
_WHOLE_WITH_A_TAIL = r"^-?[0-9]+\.0+$"


def label_location(data: Data, label: Label) -> Data:
    """The second table, in the terms of the first. With `table` alone, it lies beside that."""
    shared = {"engine": data.engine, "decimal": data.decimal, "table": label.table}
    if label.path and is_connection(label.path):
        return Data.model_validate(shared | {"connection": label.path})
    if label.path:
        return Data.model_validate(shared | {"path": label.path, "encoding": data.encoding})
    path = None if data.engine == "spark" else data.path
    return Data.model_validate(shared | {"path": path, "connection": data.connection})


def wanted_of_labels(label: Label) -> Wanted:
    settings = dict.fromkeys(label.key, "label.key") | {label.column: "label.column"}
    return Wanted(settings, identifiers=label.key)


def wanted_of_cases(wanted: Wanted, label: Label) -> Wanted:
    """The key takes the label's place."""
    others = {name: by for name, by in wanted.settings.items() if by != "label.column"}
    return replace(
        wanted,
        settings=dict.fromkeys(label.key, "label.key") | others,
        identifiers=[*wanted.identifiers, *label.key],
    )


def with_labels(
    cases: Table, labels: Table, label: Label, wanted: Wanted, *, are_amounts: bool
) -> Table:
    """The same rows in the same order. `wanted` is what the config needs apart from the key."""
    keys = {f"key{index}": name for index, name in enumerate(label.key)}
    ours, theirs = cases.frame, labels.frame
    for column, name in keys.items():
        our_key, their_key = _comparable(cases.cells(name), labels.cells(name))
        ours = ours.with_columns(**{column: our_key})
        theirs = theirs.with_columns(**{column: their_key}).filter(~nw.col(column).is_null())
    theirs = theirs.with_columns(label=nw.col(labels.column(label.column)))
    cells = replace(labels.cells(label.column), frame=theirs, column="label")
    outcomes = _one_row_a_key(cells, list(keys), label, labels.name, are_amounts=are_amounts)

    known = row_count(outcomes)
    unused = row_count(outcomes.join(ours.select(*keys), on=list(keys), how="anti"))
    if not known:
        raise InputError(
            f"{labels.name} has no row with a key. Leave out `label` until there are outcomes."
        )
    if unused == known:
        raise _nothing_matches(cases, labels, label.key)
    joined = _joined_in_order(ours, outcomes, list(keys), cases.engine.local).drop(*keys)

    # Unless a setting asks for it, the key goes, so that no model is trained on it.
    needed = {value_key(name) for name in (*wanted.settings, *wanted.optional)}
    gone = [name for name in label.key if value_key(name) not in needed]
    table = replace(cases, frame=joined).without([*gone, label.column])
    table = table.with_column(labels.spelt(label.column), "label")
    return replace(table, matches=Matches(labels.name, unused))


def with_matches_counted(table: Table) -> Table:
    """Once the filter has left the cases that are audited."""
    assert table.matches
    counts = table.frame.select(cases=nw.len(), matched=nw.col(_MATCHED).count())
    cases, matched = map(int, fetch(counts).iloc[0])
    return replace(table, matches=replace(table.matches, cases=cases, unmatched=cases - matched))


def _comparable(ours: Cells, theirs: Cells) -> tuple[nw.Expr, nw.Expr]:
    """Each table's key, in a form in which the two can be compared.

    Letter case and leading zeros get lost as tables are passed on. But some keys differ in nothing
    else, so they are only ignored where that makes no two keys of a table equal.
    """
    sides = (ours, theirs)
    if all(side.frame.collect_schema()[side.column].is_integer() for side in sides):
        return nw.col(ours.column), nw.col(theirs.column)
    exact = [_as_text(side) for side in sides]
    loose = []
    for side, text in zip(sides, exact, strict=True):
        tidied = person_key(side.frame, text).str.replace_all("^0+", "")
        forms = side.frame.select(exact=text, loose=tidied)
        different = fetch(forms.select(nw.col("exact", "loose").n_unique())).fillna(0).iloc[0]
        if different["loose"] < different["exact"]:
            return exact[0], exact[1]
        loose.append(tidied)
    return loose[0], loose[1]


def _as_text(cells: Cells) -> nw.Expr:
    """The same text for 7, 7.0 and " 7", and for a day and its midnight. Null for a blank."""
    dtype = cells.frame.collect_schema()[cells.column]
    values = plain(cells.frame, cells.column)
    if dtype.is_float():
        # Beyond this, a float cannot hold every whole number.
        limit = float(2**24 if dtype == nw.Float32 else 2**53)
        if cells.example((values.abs() >= limit) | (values != values.floor())):
            raise InputError(
                f"{cells.name} holds fractions or rounded numbers, which cannot tell cases apart. "
                "Store label.key as whole numbers or as text."
            )
        values = values.cast(nw.Int64)
    text = values.cast(nw.String).str.strip_chars()
    bare = text.str.replace_all(" 00:00:00$", "")
    has_tail = text.str.contains(_WHOLE_WITH_A_TAIL)
    key = nw.when(has_tail).then(text.str.replace_all(r"\.0+$", "")).otherwise(bare)
    return nw.when(text != "").then(key)


def _one_row_a_key(
    cells: Cells, keys: list[str], label: Label, name: str, *, are_amounts: bool
) -> Frame:
    """With its `label`. A blank or unknown one gives way to another, and two that differ are an
    error.
    """
    if are_amounts:
        rows = cells.frame.select(*keys, label=as_number(cells, label.unknown))
        rows = rows.with_columns(meaning=nw.col("label"))
    else:
        rows = _with_meanings(cells, keys, label)
    outcomes = rows.group_by(*keys).agg(
        nw.col("label").min(), low=nw.col("meaning").min(), high=nw.col("meaning").max()
    )
    conflicts = outcomes.filter(nw.col("low") != nw.col("high")).select(*keys)
    if count := row_count(conflicts):
        example = ", ".join(map(spelling, fetch(conflicts.head(1)).iloc[0]))
        raise InputError(
            f"{name} has different labels for {count:,} of its keys, such as {example!r}. Keep one "
            "label for each case, list values that mean blank under label.unknown, or add to "
            "label.key the column that tells the cases apart."
        )
    return outcomes.select(*keys, "label", **{_MATCHED: nw.lit(1)})


def _with_meanings(cells: Cells, keys: list[str], label: Label) -> Frame:
    """`meaning` is a number that all spellings of a label share, and blank where it is unknown."""
    rows = cells.frame.select(*keys, label=plain(cells.frame, cells.column))
    values = first_values(rows.select("label"), _MOST_VALUES + 1)["label"].dropna().tolist()
    if len(values) >= _MOST_VALUES:
        raise InputError(
            f"{cells.name} holds too many different values for labels. For amounts, set task: "
            "regression."
        )
    blanks = {"", *binary_keys(label.unknown)}
    numbers = {key: number for number, key in enumerate(sorted(binary_keys(values) - blanks))}
    meanings = {value: numbers.get(binary_key(value), -1) for value in values}
    rows = rows.with_columns(meaning=recoded("label", meanings))
    is_known = nw.col("meaning") >= 0
    return rows.with_columns(
        label=nw.when(is_known).then("label"), meaning=nw.when(is_known).then("meaning")
    )


def _joined_in_order(cases: Frame, outcomes: Frame, keys: list[str], local: LocalEngine) -> Frame:
    """On this machine the result is saved, since training and pairing go by the rows' order."""
    if not cases.implementation.is_duckdb():
        return cases.join(outcomes, on=keys, how="left")
    numbered = lazy(cases.to_native().project("*, row_number() OVER () AS place"))
    return local.saved(numbered.join(outcomes, on=keys, how="left").sort("place").drop("place"))


def _nothing_matches(cases: Table, labels: Table, key: Sequence[str]) -> InputError:
    def examples(table: Table) -> str:
        first = fetch(table.frame.select(*map(table.column, key)).head(2))
        return listing(", ".join(map(spelling, row)) for row in first.to_numpy(object))

    return InputError(
        f"No key of {labels.name} matches a case. It has {examples(labels)}, and {cases.name} has "
        f"{examples(cases)}. Check that label.key names the same thing in both."
    )
