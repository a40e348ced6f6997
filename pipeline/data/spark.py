"""Spark's side of reading. The cluster comes from Spark's own settings."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from faircode import InputError, value_key
from pipeline.config.schema import Data
from pipeline.data.columns import Wanted
from pipeline.data.formats import EXCEL, JSON_LINES, read_sheet, suffix
from pipeline.data.source import Source

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ","}


@contextmanager
def spark_frame(
    source: Source, data: Data, wanted: Wanted
) -> Iterator[tuple[Any, list[str], str | None]]:
    """The table with its columns as f0, f1 and so on, their names, and the cell separator."""
    try:
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession
    except ImportError as error:
        raise InputError("data.engine: spark needs PySpark: pip install pyspark") from error
    from py4j.protocol import Py4JJavaError

    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    warnings.filterwarnings("ignore", message=".*pandas >= 3.*")
    try:
        spark = SparkSession.builder.appName("faircode-audit").getOrCreate()
        spark.conf.set("spark.sql.sources.partitionColumnTypeInference.enabled", "false")
        frame, separator = _read(spark, source, data, wanted)
        keys = [value_key(name) for name in frame.columns]
        if len(set(keys)) < len(keys):
            raise InputError(f"{source.name} has two columns of one name. Rename one.")
        yield frame.toDF(*(f"f{i}" for i in range(len(keys)))), frame.columns, separator
    except (PySparkException, Py4JJavaError) as error:
        reason = " ".join(str(error).splitlines()[:2])[:400]
        raise InputError(f"Spark could not audit {source.name}: {reason}") from error


def _read(spark: Any, source: Source, data: Data, wanted: Wanted) -> tuple[Any, str | None]:
    if data.table:
        return spark.table(data.table), None
    paths = [str(file) for file in source.files] or [str(data.path)]
    kind = suffix(Path(paths[0]))
    reader = spark.read.option("basePath", str(source.folder)) if source.folder else spark.read
    if kind in EXCEL:
        raise InputError("Spark does not read workbooks. Use data.engine: duckdb.")
    if kind in JSON_LINES:
        return reader.json(paths, primitivesAsString=True, mode="FAILFAST"), ","
    if kind not in _SEPARATORS:
        return reader.option("mergeSchema", True).parquet(*paths), None
    separator = _SEPARATORS[kind]
    if source.files:
        separator = read_sheet(source.files[0], data, wanted).separator
    # With pruning, Spark never sees that a row has too many or too few cells.
    spark.conf.set("spark.sql.csv.parser.columnPruning.enabled", "false")
    frame = reader.csv(
        paths,
        header=True,
        sep=separator,
        escape='"',
        multiLine=True,
        encoding=data.encoding,
        enforceSchema=False,
        mode="FAILFAST",
    )
    return frame, separator
