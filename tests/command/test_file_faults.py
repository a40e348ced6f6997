"""Files that would give a wrong count are refused, and the advice in each message works."""

import csv
import io
import re
from unittest.mock import patch

import numpy as np
import odf.table
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from odf import opendocument

from faircode import InputError
from pipeline.sources.columns import Wanted
from pipeline.sources.files import delimited
from tests.command.test_files import ROWS, SETTINGS, TABLE, assert_clean_result, edited, save
from tests.support import UNPROTECTED, one, people, write_no_report

COUNTS = pd.DataFrame({"group": ["A", "B"], "applicants": [200, 100], "selected": [80, 20]})


def test_one_foreign_byte_in_utf8_is_named_by_its_row(cli):
    lines = TABLE.to_csv(index=False).encode().splitlines()
    lines[70] = "Köln".encode("cp1252") + b"," + lines[70].partition(b",")[2]
    (cli.folder / "t.csv").write_bytes(b"\n".join(lines))
    assert cli.audit("t.csv", **SETTINGS).refused("row 71", "not utf-8")


def test_another_encoding_can_be_named(cli):
    file = save(cli.folder / "t.csv", ROWS, encoding="mac-roman")
    assert_clean_result(cli.audit(file, data={"encoding": "mac-roman"}, **SETTINGS))


def test_two_stray_quotes_do_not_swallow_the_rows_between(cli):
    lines = people(400).assign(notes="fine").to_csv(index=False).splitlines()
    lines[10], lines[300] = (
        lines[10].replace("fine", '"tall'),
        lines[300].replace("fine", '6 ft 2"'),
    )
    (cli.folder / "t.csv").write_text("\n".join(lines))
    assert cli.audit("t.csv").refused("row 11", "stray")


@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    ("rows", "phrase"),
    [(edited(5, 1, "85.0%"), "different scales"), (edited(5, 0, "#REF!"), "#REF! in row 6")],
)
def test_cells_that_would_be_misread(cli, rows, phrase, ending):
    assert cli.audit(save(cli.folder / f"t{ending}", rows), **SETTINGS).refused(phrase)


def test_a_dot_is_a_blank_number(cli):
    ran = cli.audit(
        people(99).assign(years=[".", *range(98)]), *UNPROTECTED, groups={"years": {"bins": [9]}}
    )
    assert one(ran.rates, group="(unknown)", rate="accuracy").denominator == 1


def test_total_rows(cli):
    counts = people(300).value_counts(["group", "label", "decision"]).reset_index()
    totals = counts.groupby(["label", "decision"], as_index=False)["count"].sum()
    table = pd.concat([counts, totals.assign(group="Total")])
    assert cli.audit(table, data={"count": "count"}).refused("'Total'", "data.keep")
    kept = cli.audit(table, data={"count": "count", "keep": {"group": ["A", "B"]}})
    assert kept.record["provenance"]["data"]["rows_audited"] == 300


@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
def test_no_header(cli, ending):
    file = save(cli.folder / f"t{ending}", ROWS[1:])
    assert cli.audit(file, **SETTINGS).refused("data.columns")
    assert_clean_result(cli.audit(file, data={"columns": ROWS[0]}, **SETTINGS))


def test_applicants_and_selected_by_group(cli):
    def audit(**more):
        model = {"prediction": {"column": "selected", **more}}
        return cli.audit(COUNTS, label=None, data={"count": "applicants"}, model=model)

    assert audit().refused("model.prediction.counts: true")
    assert one(audit(counts=True).gaps, metric="disparate_impact_ratio").value == 0.5


def test_a_withdrawn_application(cli):
    table = people(300).assign(decision=lambda t: t.decision.where(t.index > 9))
    assert cli.audit(table).refused("blank in 10", "data.keep")
    ran = cli.audit(table, data={"keep": {"decision": [0, 1]}})
    assert ran.record["provenance"]["data"]["rows_audited"] == 290


@pytest.mark.parametrize(
    ("log", "named"),
    [
        ("_delta_log/0.json", "table/data/year=1"),
        ("metadata/v1.metadata.json", "table/data"),
        (".hoodie/hoodie.properties", "table"),
    ],
)
def test_the_files_of_a_table_format_are_refused(cli, log, named):
    for file in (log, "data/year=1/0.parquet"):
        (path := cli.folder / "table" / file).parent.mkdir(parents=True)
        TABLE.to_parquet(path)
    assert cli.audit(named, **SETTINGS).refused("deleted rows")


@pytest.mark.parametrize("write", [TABLE.to_parquet, TABLE.to_csv])
def test_only_folders_below_the_named_one_are_partitions(cli, write):
    (folder := cli.folder / "town=all" / "export").mkdir(parents=True)
    write(folder / f"0.{write.__name__[3:]}")
    assert_clean_result(cli.audit(folder, **SETTINGS))


def test_persons_are_read_as_groups_are(cli):
    table = people(400).assign(
        person=lambda t: [f"AB{n // 2}" if n < 200 else n // 2 for n in t.index]
    )
    spelt = [str(p).lower() + ".0" * (n >= 200) if n % 2 else p for n, p in enumerate(table.person)]
    clean, messy = (
        cli.audit(t, data={"person": "person"}) for t in (table, table.assign(person=spelt))
    )
    assert messy.record["counts"] == clean.record["counts"]


def test_totals_in_a_column_that_is_not_audited(cli):
    counts = people(300).value_counts(["town", "group", "label", "decision"]).reset_index()
    totals = counts.groupby(["group", "label", "decision"], as_index=False)["count"].sum()
    assert cli.audit(counts, data={"count": "count"}).code == 0
    table = pd.concat([counts, totals.assign(town="All towns")])
    assert cli.audit(table, data={"count": "count"}).refused("In town", "'All towns'")


def test_stray_quotes_around_commas(cli):
    lines = people(40).assign(notes="fine", last=1).to_csv(index=False).splitlines()
    lines[10], lines[11] = lines[10].replace("fine", '"a, b'), lines[11].replace("fine", 'c, d"')
    (cli.folder / "t.csv").write_text("\n".join(lines))
    assert cli.audit("t.csv").refused("row 11", "stray")


@pytest.mark.parametrize("cell", ["H1048576", "XFD1048576"])
def test_a_stray_cell_far_from_a_sheets_table_is_named(cli, cell):
    book = openpyxl.load_workbook(file := save(cli.folder / "t.xlsx", ROWS))
    book.active[cell].number_format = "0.00"
    book.save(file)
    assert_clean_result(cli.audit(file, **SETTINGS))
    book.active[cell] = "x"
    book.save(file)
    assert cli.audit(file, **SETTINGS).refused("stray cell", "row 1,048,576")


@pytest.mark.parametrize("far_cell", ["", "x"])
def test_a_stray_cell_is_named_in_opendocument_too(cli, far_cell):
    TABLE.to_excel(file := "t.ods", index=False)
    [sheet] = (book := opendocument.load(file)).getElementsByType(odf.table.Table)
    for repeats, value in ((1_000_000, ""), (1, far_cell)):
        sheet.addElement(row := odf.table.TableRow(numberrowsrepeated=repeats))
        row.addElement(odf.table.TableCell(numbercolumnsrepeated=700))
        if value:
            row.addElement(odf.table.TableCell(valuetype="string", stringvalue=value))
    book.save(file)
    ran = cli.audit(file, **SETTINGS)
    if far_cell:
        assert ran.refused("stray cell", "column ZY", f"row {1_000_002 + len(TABLE):,}")
    else:
        assert_clean_result(ran)


def test_a_stray_cell_is_named_in_a_binary_workbook(cli):
    sheet = (book := xlwt.Workbook()).add_sheet("loans")
    for (row, column), value in (*np.ndenumerate(np.array(ROWS, object)), ((65_535, 90), "x")):
        sheet.write(row, column, value)
    book.save(file := cli.folder / "t.xls")
    assert cli.audit(file, **SETTINGS).refused("stray cell", "column CM", "row 65,536")


@given(
    rows=st.lists(
        st.lists(st.text('ab ,"\n\r\u00a0é', max_size=4), min_size=3, max_size=3), max_size=12
    ),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    block=st.integers(1, 40),
    places=st.sampled_from([[0], [1, 2], [0, 1, 2]]),
)
def test_cells_and_row_numbers_do_not_depend_on_where_blocks_end(
    tmp_path_factory, rows, quoting, block, places
):
    file = tmp_path_factory.getbasetemp() / "blocks.csv"
    with file.open("w", newline="", encoding="utf-8") as text:
        csv.writer(text, quoting=quoting).writerows([["x", "y", "z"], *rows])
    sheet = delimited.read_delimited(file, "utf-8", Wanted({"x": "", "y": ""}))
    try:
        with patch.multiple(delimited, _BLOCK=block, _BLOCK_A_COLUMN=0):
            batches = list(sheet.batches(places))
    except InputError as error:
        assume("look like rows" not in str(error))
        raise
    found = {
        number: [batch.cells[place][at].as_py().strip() for place in places]
        for batch in batches
        for at, number in enumerate(batch.numbers)
    }
    filled = ((number, row) for number, row in enumerate(rows, 2) if "".join(row).strip())
    assert found == {number: [row[place].strip() for place in places] for number, row in filled}


def read_strictly(lines):
    """Python's reading of rows of two cells, or the number of the first row that is faulty."""
    found, number = {}, 1
    try:
        for number, row in enumerate(csv.reader(lines, skipinitialspace=True, strict=True), 1):
            if "".join(row).strip() and len(row) != 2:
                return number
            if "".join(row).strip() and number > 1:
                found[number] = [cell.strip() for cell in row]
    except csv.Error:
        return number + 1
    return found


@settings(max_examples=500)
@given(
    pieces=st.lists(
        st.sampled_from(["a", " ", ",", '"a', "\n", "\r", "\ufeff", '"a,""b"', "a,b\n", 'a"']),
        max_size=12,
    ),
    block=st.integers(1, 40),
)
def test_any_text_is_read_or_refused_as_pythons_strict_reader_would(
    tmp_path_factory, pieces, block
):
    text, file = "x,y\n" + "".join(pieces), tmp_path_factory.getbasetemp() / "any.csv"
    file.write_bytes(text.encode())
    expected = read_strictly(io.StringIO(text, newline=""))
    sheet = delimited.read_delimited(file, "utf-8", Wanted({"x": "", "y": ""}, verbatim=True))
    try:
        with patch.multiple(delimited, _BLOCK=block, _BLOCK_A_COLUMN=0):
            found = {
                number: [batch.cells[place][at].as_py().strip() for place in (0, 1)]
                for batch in sheet.batches([0, 1])
                for at, number in enumerate(batch.numbers)
            }
    except InputError as error:
        assume("look like rows" not in str(error))
        found = int(re.search(r"row (\d+)", str(error))[1])
    assert found == expected


def test_a_model_gets_spaces_and_quotes_after_a_separator_as_pandas_does(tmp_path):
    (file := tmp_path / "t.csv").write_text('x, y\n1, "a"\n,\n2, "b, c"\n3,"d, ""e"""\n')
    sheet = delimited.read_delimited(file, "utf-8", Wanted({"x": ""}, verbatim=True))
    [batch] = sheet.batches([1])
    assert list(batch.numbers) == [2, 4, 5]
    assert batch.cells[1].to_pylist() == ["a", "b, c", 'd, "e"']
    assert batch.verbatim[1].to_pylist() == [' "a"', "b, c", 'd, "e"']


@pytest.mark.parametrize(
    ("column", "cell"),
    [("count", None), ("count", "<5"), ("weight", None), ("score", "<5"), ("decision", None)],
)
def test_no_number_is_needed_in_a_row_that_is_left_out(cli, column, cell):
    table = people(200).assign(count=2, weight=lambda t: t.years + 1)
    is_kept = table.town == "Nice"
    settings = {
        "data": {"count": "count", "weight": "weight", "keep": {"town": "Nice"}},
        "model": {"prediction": {"column": "decision", "score": "score"}},
    }
    spoilt = table.assign(
        **{column: table[column].astype(object).where(table.town != "Köln", cell)}
    )
    ran = cli.audit(spoilt, **settings)
    assert ran.record["counts"] == cli.audit(table[is_kept], **settings).record["counts"]
    unknown_people = (table.town == "Köln").sum() if column == "count" else 0
    left_out = 2 * ((~is_kept).sum() - unknown_people)
    assert ran.record["provenance"]["data"]["rows_left_out"] == left_out


def test_euros_with_a_dot_for_thousands(cli):
    table = people(200).assign(label=lambda t: 900 + 20 * t.years, decision=lambda t: t.label + 7)
    written = table.assign(label=[f"{n:,} €".replace(",", ".") for n in table.label])
    settings = {"task": "regression", "favourable": "higher"}
    assert cli.audit(written, **settings).refused("'label'", " €' in row ", "data.decimal")
    ran = cli.audit(written, data={"decimal": ","}, **settings)
    assert ran.record["counts"] == cli.audit(table, **settings).record["counts"]


def test_pandas_periods_in_parquet(cli, monkeypatch):
    write_no_report(monkeypatch)
    days = pd.Series(pd.date_range("2025-01-01", "2025-04-30", 600))
    found = []
    for column in (days.where(days.index > 0), days.where(days.index > 0).dt.to_period("M")):
        people(600).assign(day=column).to_parquet("t.parquet")
        config = cli.config("t.parquet", data={"period": "day"})
        ran = cli.write("monitor", config, "--no-tracking")
        found.append(pd.read_csv(ran.folder / "periods.csv"))
    pd.testing.assert_frame_equal(*found)
