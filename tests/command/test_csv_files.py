"""The CSV files that an audit writes."""

from datetime import date

import numpy as np
import pandas as pd

from pipeline.outputs.files import as_csv


def test_a_table_is_written_as_pandas_would():
    table = pd.DataFrame(
        {
            "group": ["a, b", 'say "no"', "two\nlines", "", None, " Māori ", "-3.5"],
            "value": [1.0, 1e-05, -0.0, 0.1 + 0.2, np.nan, np.inf, 1e22],
            "rows": pd.array([1, 2, None, 4, 5, 6, 10**12], "Int64"),
            "chosen": [True, False] * 3 + [True],
            "mixed": [None, True, -1e-05, "text", date(2027, 1, 4), 7, None],
            "blank": None,
        }
    )
    for rows in (table, table[:0]):
        assert as_csv(rows).decode() == rows.to_csv(index=False, lineterminator="\n")


def test_no_name_can_run_as_a_formula():
    table = pd.DataFrame({"group": ["=1+1", "@sum", "-a", "+1", "a=b"], "rows": -1})
    assert as_csv(table).split() == b"group,rows '=1+1,-1 '@sum,-1 '-a,-1 +1,-1 a=b,-1".split()
