"""Choose a file's reader by the ending of its name."""

from pathlib import Path

from pipeline.config.sections import Data
from pipeline.sources.columns import Wanted
from pipeline.sources.files.delimited import read_delimited
from pipeline.sources.files.json_records import read_json
from pipeline.sources.files.sheet import Sheet
from pipeline.support.text import UNPACKERS, encoding_of

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq", ".parq")
STATA = ".dta"


def suffix(file: Path) -> str:
    """The ending that tells the format: .csv for a.CSV.gz."""
    packed = file.suffix.lower() in (*UNPACKERS, ".snappy", ".zstd")
    return Path(file.stem if packed else file.name).suffix.lower()


def read_sheet(file: Path, data: Data, wanted: Wanted) -> Sheet:
    if suffix(file) in WORKBOOKS:
        from pipeline.sources.files.workbooks import read_workbook

        return read_workbook(file, data, wanted)
    encoding = data.encoding or encoding_of(file)
    if suffix(file) in JSON:
        return read_json(file, encoding, data, wanted)
    return read_delimited(file, encoding, wanted)
