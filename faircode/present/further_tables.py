"""The tables of analyses that have no section of their own in the report, as text."""

from dataclasses import dataclass

import pandas as pd

from faircode.analyses.base import Found
from faircode.analyses.every import analyses_of
from faircode.measures.digits import figure
from faircode.present.wording import shortened


@dataclass(frozen=True)
class FurtherTable:
    name: str
    title: str
    header: list[str]
    rows: list[list[str]]


def further_tables(found: Found) -> list[FurtherTable]:
    """Those that have a title, and any rows."""
    printed = []
    for analysis in analyses_of(found.rules):
        for table in analysis.tables:
            if table.title is None:
                continue
            frame = table.frame(found)
            header = [name.replace("_", " ").capitalize() for name in frame.columns]
            rows = [[_text(cell) for cell in row] for row in frame.itertuples(index=False)]
            if rows:
                printed.append(FurtherTable(table.name, table.title, header, rows))
    return printed


def _text(cell: float | int | str | None) -> str:
    if pd.isna(cell):
        return ""
    if isinstance(cell, float):
        return figure(cell)
    if isinstance(cell, int) and not isinstance(cell, bool):
        return f"{cell:,}"
    return shortened(str(cell))
