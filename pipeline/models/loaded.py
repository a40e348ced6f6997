"""Someone's MLflow model: the columns it takes, and its decisions and scores."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from pydantic import BaseModel

from faircode import InputError, binary_keys, value_key
from pipeline.config.schema import Config
from pipeline.data.numbers import as_number, survey
from pipeline.data.table import Table
from pipeline.models.decision_rule import estimator_scores, output_column

_TRUTHS = ("true", "false")
_NUMERIC = {"double": "float64", "float": "float32", "long": "int64", "integer": "int32"}


class TrainingNote(BaseModel):
    """Stored with a model trained here, so that a later audit can find the rows it never saw."""

    data_sha256: str | None
    rows: int
    split_fingerprint: str
    test_size: float
    seed: int
    stratify: bool
    positive: list[str]
    earlier: "TrainingNote | None" = None  # where these rows were another model's held-out rows


@dataclass(frozen=True)
class LoadedModel:
    """`inputs` maps each column to its type in the signature, or to None where there is none."""

    pyfunc: Any
    folder: Path
    description: str
    inputs: dict[str, str | None]
    estimator: Any = None
    note: TrainingNote | None = None
    version: tuple[str, str] | None = None
    optional: tuple[str, ...] = ()

    def for_table(self, table: Table) -> "LoadedModel":
        """Without the optional inputs that the table lacks."""
        present = {value_key(name) for name in table.names}
        return replace(
            self, inputs={n: k for n, k in self.inputs.items() if value_key(n) in present}
        )

    def input_columns(self, table: Table) -> dict[str, nw.Expr]:
        """The inputs as in0, in1 and so on, with numbers parsed where the model takes numbers."""

        def column(name: str, kind: str | None) -> nw.Expr:
            plain = nw.col(table.column(name))
            is_text = table.dtype(name) == nw.String
            if kind is None and table.separator:
                found = survey(table, name)
                return found.parsed() if found.mostly_numbers and not found.zero_padded else plain
            if kind in _NUMERIC:
                return as_number(table, name)
            if kind == "string" and not is_text:  # a code with blanks is stored as a float
                return plain.cast(nw.String).str.replace(r"\.0$", "")
            return plain.str.strip_chars() if is_text else plain

        return {f"in{i}": column(*entry) for i, entry in enumerate(self.inputs.items())}

    def typed(self, batch: pd.DataFrame) -> pd.DataFrame:
        columns = (_typed(batch[f"in{i}"], *entry) for i, entry in enumerate(self.inputs.items()))
        return pd.DataFrame(dict(zip(self.inputs, columns, strict=True)))

    def positive_class(self, config: Config) -> int | None:
        """Which of the estimator's two classes is the positive one, where that is certain."""
        classes = [binary_keys([value]) for value in getattr(self.estimator, "classes_", ())]
        label = config.label.positive if config.label and not self.note else []
        stated = binary_keys(config.model.positive or label)
        for positives in (stated, {"1"}):
            if len(classes) == 2 and sum(key <= positives for key in classes) == 1:
                return int(classes[1] <= positives)
        return None

    def outputs(self, inputs: pd.DataFrame, config: Config) -> pd.DataFrame:
        """The column `output` as the model returns it, and `score` if it offers one besides."""
        try:
            output = output_column(self.pyfunc.predict(inputs), config.model.output)
            positive = self.positive_class(config)
            scores = (
                None if positive is None else estimator_scores(self.estimator, inputs, positive)
            )
        except Exception as error:  # the model's code is the user's, and may raise anything
            # MLflow puts rows of the input before its reason.
            reason = str(error).rpartition("Error: ")[2][:400]
            raise InputError(f"{self.description} could not score the table: {reason}") from error
        if len(output) != len(inputs):
            raise InputError(
                f"{self.description} returned {len(output):,} results for {len(inputs):,} rows."
            )
        result = pd.DataFrame({"output": output.to_numpy()})
        return result if scores is None else result.assign(score=scores)


def is_fractional(output: "pd.Series[Any]") -> bool:
    return pd.api.types.is_float_dtype(output) and bool((output.dropna() % 1 != 0).any())


def _typed(values: "pd.Series[Any]", name: str, kind: str | None) -> "pd.Series[Any]":
    is_text = pd.api.types.is_string_dtype(values)
    if kind == "datetime" and is_text:
        dates = pd.to_datetime(values, format="ISO8601", errors="coerce")
        if len(odd_dates := values[dates.isna()].dropna()):
            raise InputError(
                f"The model takes {name!r} as dates, and {odd_dates.iloc[0]!r} could be read in "
                "more than one way. Write dates as 2026-12-31."
            )
        return dates
    if kind == "boolean" or (not kind and is_text and values.str.lower().isin(_TRUTHS).all()):
        keys = {value: binary_keys([value]).pop() for value in values.dropna().unique()}
        if odd := set(keys.values()) - {"0", "1"}:
            raise InputError(
                f"The model takes {name!r} as true or false, but it holds {odd.pop()!r}."
            )
        return values.map({value: key == "1" for value, key in keys.items()})
    if kind not in _NUMERIC:
        return values
    whole = _NUMERIC[kind].startswith("int")
    if whole and (
        is_fractional(values) or values.astype(float).abs().max() > np.iinfo(_NUMERIC[kind]).max
    ):
        raise InputError(f"The model takes {name!r} as {_NUMERIC[kind]}, which not all values fit.")
    return values.astype(np.dtype("float64" if whole and values.hasnans else _NUMERIC[kind]))
