"""Open a source as a table on Spark, and run Python on batches of its rows.

Spark's own settings pick the cluster.
"""

import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import narwhals as nw
import pyarrow as pa

from faircode.toolkit.basics import InputError, value_key
from faircode.toolkit.rows import Frame, lazy
from pipeline import portable
from pipeline.config.sections import Data
from pipeline.portable.batches import mapped, summarised
from pipeline.portable.inputs import ModelError
from pipeline.sources.columns import Wanted, simple_columns
from pipeline.sources.files.formats import JSON, STATA, WORKBOOKS, read_sheet, suffix
from pipeline.sources.files.json_records import is_array
from pipeline.sources.files.staging import BLANK_CELLS, FORMULA_ERRORS, readable
from pipeline.sources.lakes.formats import TABLE_LOGS, superseded_rows
from pipeline.sources.local import LocalEngine
from pipeline.sources.parquet import shared_schema
from pipeline.sources.source import Source
from pipeline.sources.table import Storage, Table
from pipeline.support.text import encoding_of

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ",", ".data": ","}
_SETTINGS = {
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    # With pruning, Spark never sees that a row has too many or too few cells.
    "spark.sql.csv.parser.columnPruning.enabled": "false",
    "spark.sql.legacy.javaCharsets": "true",
    "spark.sql.session.timeZone": "UTC",
}


@dataclass(frozen=True)
class SparkEngine:
    """The `Engine` on a cluster."""

    local: LocalEngine

    def summarise(
        self, frame: Frame, function: Callable[[pa.Table], Any], *, at_once: bool = False
    ) -> list[Any]:
        rows = frame.to_native().repartition(1) if at_once else frame.to_native()
        with _model_errors():
            found = rows.mapInArrow(summarised(function, at_once), "json string").collect()
        return [json.loads(row.json) for row in found]

    def extend(
        self,
        frame: Frame,
        function: Callable[[pa.Table], pa.Table],
        added: pa.Schema,
        *,
        kept: list[str],
        at_once: bool = False,
        progress: Callable[[int], None] = lambda _: None,
    ) -> Frame:
        from pyspark.sql.pandas.types import from_arrow_schema
        from pyspark.sql.types import StructType

        rows = frame.to_native().coalesce(1) if at_once else frame.to_native()
        schema = StructType([*rows.select(kept).schema, *from_arrow_schema(added)])
        # Kept, or each later pass would run the function again.
        extended = rows.mapInArrow(mapped(function, kept, at_once), schema).persist()
        with _model_errors():
            progress(extended.count())
        return lazy(extended)

    def sample(self, frame: Frame, one_in: int) -> Frame:
        return lazy(frame.to_native().sample(1 / one_in, seed=0))

    def clock_time(self, frame: Frame, column: str, zone: str) -> Frame:
        from pyspark.sql.functions import from_utc_timestamp

        return lazy(frame.to_native().withColumn(column, from_utc_timestamp(column, zone)))

    def collect(self, frame: Frame) -> pa.Table:
        return frame.to_native().toArrow()


@contextmanager
def _model_errors() -> Iterator[None]:
    """An executor's exception arrives as the text of its traceback."""
    from pyspark.errors import PythonException

    try:
        yield
    except PythonException as error:
        if found := re.findall(rf"{ModelError.__name__}: (.*)", str(error)):
            raise ModelError(found[-1]) from error
        raise


@contextmanager
def spark_table(engine: LocalEngine, source: Source, data: Data, wanted: Wanted) -> Iterator[Table]:
    try:
        from pyspark import cloudpickle
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession
    except ImportError as error:
        raise InputError("data.engine: spark needs PySpark: pip install pyspark") from error
    from py4j.protocol import Py4JJavaError

    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    warnings.filterwarnings("ignore", message=".*pandas >= 3.*")
    cloudpickle.register_pickle_by_value(portable)  # type: ignore[no-untyped-call]
    try:
        spark = SparkSession.builder.appName("faircode-audit").getOrCreate()
        for name, value in _SETTINGS.items():
            spark.conf.set(name, value)
        frame, storage = _read(spark, source, data, wanted)
        header = _header(frame.columns, storage)
        numbered = frame.toDF(*(f"f{position}" for position in range(len(header))))
        if storage.separator:
            numbered = _checked_text(numbered, header, wanted, storage, source.name)
        wanted = wanted.with_unused(simple_columns(numbered, header), source.size)
        table = Table.of_numbered(
            source.name, numbered, header, wanted, storage, SparkEngine(engine)
        )
        yield _with_blanks(table) if storage.separator else table
    except (PySparkException, Py4JJavaError) as error:
        reason = " ".join(str(error).splitlines()[:2])[:400]
        raise InputError(f"Spark could not audit {source.name}: {reason}") from error


def _read(spark: Any, source: Source, data: Data, wanted: Wanted) -> tuple[Any, Storage]:
    if data.table:
        return spark.table(data.table), Storage(None, data.decimal)
    paths = [str(file) for file in source.files] or [str(data.path)]
    first = Path(paths[0])
    kind = suffix(first)
    reader = spark.read.option("basePath", str(source.folder)) if source.folder else spark.read
    if kind in (*WORKBOOKS, STATA) or first.suffix.lower() in (".zip", ".xz"):
        raise InputError(f"Spark does not read {first.suffix} files. Use data.engine: duckdb.")
    if kind not in (*JSON, *_SEPARATORS):
        if not source.files:
            _refuse_table_formats(spark, str(data.path), source.name)
        schema = shared_schema(source.files, wanted) if source.files else None
        frame = reader.option("mergeSchema", True).parquet(*paths)
        return frame, Storage(None, data.decimal, schema, source.files)
    return _read_text(reader, paths, source, data, wanted)


def _read_text(
    reader: Any, paths: list[str], source: Source, data: Data, wanted: Wanted
) -> tuple[Any, Storage]:
    first = Path(paths[0])
    kind = suffix(first)
    encoding = data.encoding
    separator = _SEPARATORS.get(kind, ",")
    array = False
    if source.files:  # only a local file can be looked into
        with readable(first):
            encoding = encoding or encoding_of(first)
            if kind in JSON:
                array = is_array(first, encoding)
            else:
                separator = read_sheet(first, data, wanted).separator
    options = {"mode": "FAILFAST", "encoding": None if encoding == "utf-8" else encoding}
    if kind in JSON:
        frame = reader.json(paths, primitivesAsString=True, multiLine=array, **options)
        return frame, Storage(",", data.decimal, has_numbers=True, has_nulls=True)
    frame = reader.csv(
        paths,
        header=not data.columns,
        sep=separator,
        escape='"',
        multiLine=True,
        enforceSchema=False,
        **options,
    )
    if data.columns:
        frame = frame.toDF(*data.columns, *frame.columns[len(data.columns) :])
    return frame, Storage(separator, data.decimal)


def _header(names: list[str], storage: Storage) -> list[str]:
    """Undo Spark's names for CSV columns without one, and for repeats: a name and its position."""
    if not storage.separator or storage.has_nulls:
        return names
    stems = [name.removesuffix(str(position)) for position, name in enumerate(names)]
    keys = [value_key(stem) for stem in stems]
    header = []
    for name, stem, key in zip(names, stems, keys, strict=True):
        if stem == "_c":
            header.append("")
        else:
            header.append(stem if keys.count(key) > 1 else name)
    return header


def _refuse_table_formats(spark: Any, path: str, name: str) -> None:
    from pyspark.errors import AnalysisException

    # The table's own folder lies above any partitions and globs, and above Iceberg's `data`.
    root = re.sub(r"(/data)?(/[^/]*[=*][^/]*)*/?$", "", path)
    for pattern, kind in TABLE_LOGS.items():
        with suppress(AnalysisException):
            spark.read.text(f"{root}/{pattern}")
            raise superseded_rows(name, kind)


def _checked_text(rows: Any, header: list[str], wanted: Wanted, storage: Storage, name: str) -> Any:
    """The faults that the local readers name by their row, found in one pass on the cluster."""
    from pyspark.sql import functions

    cells = [rows[column].cast("string") for column in rows.columns]
    places = list(wanted.positions(header, name).values())
    keys = [value_key(column) for column in header]

    def holds_rows(cell: Any) -> Any:
        """Whether it has as many separators as if each of its lines were a row."""
        breaks = functions.regexp_count(cell, functions.lit(r"\n"))
        separators = functions.regexp_count(cell, functions.lit(rf"\Q{storage.separator}\E"))
        of_whole_rows = breaks * (len(header) - 1)
        is_exact = separators == of_whole_rows
        is_ample = (separators > of_whole_rows) & (breaks > 2)
        return cell.contains("\n") & (is_exact | is_ample)

    faults = {
        "has characters that are not in its encoding. Save it as UTF-8, or set data.encoding": [
            cells[place].contains("\ufffd") for place in places
        ],
        "holds a formula's error, such as #REF!. Repair the formula, or clear the cell": [
            functions.trim(cells[place]).isin(*FORMULA_ERRORS) for place in places
        ],
        "has two different columns of one name. Rename or delete one": [
            ~cells[place].eqNullSafe(cells[twin])
            for place in places
            for twin in range(place + 1, len(keys))
            if keys[place] and keys[twin] == keys[place]
        ],
        "has a quoted cell that seems to hold whole rows. Delete the stray quotes, or the line "
        "breaks; data.engine: duckdb names the row": [
            holds_rows(cell) for cell in cells if not storage.has_nulls
        ],
    }
    tests = (
        functions.bool_or(reduce(or_, found, functions.lit(False))) for found in faults.values()
    )
    for fault, present in zip(faults, rows.select(*tests).first(), strict=True):
        if present:
            raise InputError(f"{name} {fault}.")
    return rows.filter(reduce(or_, (functions.trim(cell) != "" for cell in cells)))


def _with_blanks(table: Table) -> Table:
    def tidy(column: nw.Expr) -> nw.Expr:
        trimmed = column.cast(nw.String).str.strip_chars()
        return nw.when(~trimmed.is_in(BLANK_CELLS)).then(trimmed)

    columns = [table.column(name) for name in table.names]
    return table.with_columns(**{column: tidy(nw.col(column)) for column in columns})
