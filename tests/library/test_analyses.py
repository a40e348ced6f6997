"""A further analysis reaches the tables by being listed, and only with its people declared."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from faircode.analyses import every
from faircode.analyses.base import Analysis, Logged, Table
from faircode.analyses.stored import Explanation
from faircode.auditor import Auditor
from faircode.counting.engines import lazy
from faircode.present.further_tables import further_tables
from faircode.privacy.disclosure import UndeclaredFigureError
from faircode.spec import Attribute, AuditSpec, OutcomeColumn
from faircode.tasks.binary import BinaryTask


@dataclass(frozen=True)
class Selected:
    group: str
    town: str
    selected: int


@dataclass(frozen=True, kw_only=True)
class WithTowns(Explanation):
    towns: tuple[Selected, ...] = ()


class ByTown(Analysis):
    """Counts the positive decisions of each group in each town."""

    name = "towns"
    tables = (Table("towns", Selected, lambda found: found.explanation.towns, title="Towns"),)
    is_declared = True

    def count(self, found, counter, disclosure):
        by = ("group0", "slice0")
        table = counter.table(by)
        cells_of = {}
        for group in table.keys["group0"].names:
            for town in table.keys["slice0"].names:
                counts = table.margin(by)[f"{group} × {town}"]
                cells_of[Selected(group, town, counts.tp + counts.fp)] = [
                    table.cell(by, (group, town))
                ]
        rows = (
            disclosure.of_cells(cells_of, counter.table).figures if self.is_declared else cells_of
        )
        return replace(found, explanation=WithTowns(**vars(found.explanation), towns=tuple(rows)))

    def logged(self, found):
        for row in found.explanation.towns:
            yield Logged("selected", row.selected, (row.group, row.town))


@pytest.fixture
def auditor(monkeypatch):
    monkeypatch.setattr(every, "ANALYSES", (*every.ANALYSES, ByTown()))
    monkeypatch.setattr(BinaryTask, "analyses", (*BinaryTask.analyses, "towns"))
    sizes = {("A", "x"): 200, ("A", "y"): 200, ("A", "z"): 150}
    sizes |= {("B", "x"): 200, ("B", "y"): 100, ("B", "z"): 2}
    rows = pd.DataFrame(
        [cell for cell, size in sizes.items() for _ in range(size)], columns=["group0", "slice0"]
    )
    rows["label"] = np.arange(len(rows)) % 2
    rows["decision"] = rows.label
    spec = AuditSpec(
        attributes=(Attribute("group"),),
        slices=(Attribute("town", section="slices"),),
        label=OutcomeColumn("label"),
        decision=OutcomeColumn("decision"),
    )
    return Auditor(lazy(rows), spec)


def test_a_listed_analysis_reaches_the_tables_and_the_logged_figures(auditor):
    towns = auditor.result.tables()["towns"].set_index(["group", "town"]).selected
    assert towns.to_dict() == {
        ("A", "x"): 100, ("A", "y"): 100, ("A", "z"): 75,
        ("B", "x"): 100, ("B", "y"): 50, ("B", "z"): 1,
    }  # fmt: skip
    assert Logged("selected", 50, ("B", "y")) in list(auditor.result.logged())


def test_neither_a_small_cell_is_published_nor_one_that_gives_it_away(auditor):
    towns = auditor.publishable.table("towns")
    assert sorted(towns[towns.group == "A"].town) == ["x", "y", "z"]
    assert list(towns[towns.group == "B"].town) == ["x"]


def test_a_figure_that_does_not_say_on_whom_it_rests_is_refused(auditor, monkeypatch):
    monkeypatch.setattr(ByTown, "is_declared", False)
    with pytest.raises(UndeclaredFigureError, match="Selected"):
        auditor.publishable  # noqa: B018


def test_a_table_with_a_title_is_ready_for_the_report(auditor):
    [table] = [own for own in further_tables(auditor.publishable) if own.name == "towns"]
    assert (table.title, table.header) == ("Towns", ["Group", "Town", "Selected"])
    assert ["B", "x", "100"] in table.rows
