"""A file as people save it gives the result of a clean one, or a message that names the cause."""

import csv
import gzip
import hashlib
import io
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import pyxlsbwriter
import xlwt

import faircode
from tests.support import UNPROTECTED, one, people

TABLE = people(120)[["town", "score", "label", "years"]]
ROWS = [list(TABLE), *TABLE.astype(object).to_numpy().tolist()]
SETTINGS = {"groups": {"town": {}}, "model": {"score": {"column": "score", "threshold": 0.5}}}
EXPECTED = faircode.audit(TABLE.label, TABLE.score >= 0.5, TABLE[["town"]]).rates


def save(path, rows, separator=",", encoding="utf-8", newline="\n"):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
        return path
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=newline).writerows(rows)
    content = text.getvalue().encode(encoding)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def assert_clean_result(ran):
    columns = ["group", "rate", "numerator", "denominator"]
    assert ran.rates[columns].to_numpy().tolist() == EXPECTED[columns].to_numpy().tolist()


def decimal_commas(rows):
    return [[str(cell).replace(".", ",") for cell in row] for row in rows]


LAYOUTS = {
    "clean": ROWS,
    "title": [["Loans by town, 2026"], [], *ROWS],
    "padded title": [["Exported:", "score report", "", ""], [""] * 4, *ROWS],
    "empty rows": [[], ROWS[0], [], *ROWS[1:9], [""] * 4, [" "], *ROWS[9:], ["", ""], []],
    "empty columns": [["", row[0], "", *row[1:], ""] for row in ROWS],
    "spaces": [[f" {cell} " for cell in row] for row in ROWS],
    "letter case": [
        [h.upper() for h in ROWS[0]],
        *([r[0].lower(), *r[1:]] for r in ROWS[1:9]),
        *ROWS[9:],
    ],
    "two unused columns of one name": [[*ROWS[0], "note", "note"], *([*r, 1, 2] for r in ROWS[1:])],
    "repeated column": [[*row, row[1]] for row in ROWS],
    "decimal commas": decimal_commas(ROWS),
    "percentages": [ROWS[0], *([r[0], f"{r[1] * 100:.2f}%", *r[2:]] for r in ROWS[1:])],
    "true and false": [ROWS[0], *([*r[:2], bool(r[2]), r[3]] for r in ROWS[1:])],
    "line break in a cell": [ROWS[0], *([*r[:3], "a\nb"] for r in ROWS[1:])],
}


@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(cli, layout, ending):
    assert_clean_result(cli.audit(save(cli.folder / f"t{ending}", LAYOUTS[layout]), **SETTINGS))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("t.csv", {"separator": ";", "encoding": "cp1252", "newline": "\r\n"}),
        ("t.csv", {"encoding": "utf-8-sig"}),
        ("t.txt", {"separator": "\t", "encoding": "utf-16", "newline": "\r\n"}),
        ("t.csv", {"separator": "|", "newline": "\r"}),
        ("T[1]'s.CSV", {}),
        ("t.tsv", {"separator": "\t"}),
        ("t.csv.gz", {}),
        ("t.tsv.gz", {"separator": "\t", "encoding": "utf-16"}),
    ],
)
def test_separators_and_encodings(cli, name, options):
    for rows in (ROWS, [["A title"], *decimal_commas(ROWS)]):
        assert_clean_result(cli.audit(save(cli.folder / name, rows, **options), **SETTINGS))


def as_xls(path):
    sheet = (book := xlwt.Workbook()).add_sheet("loans")
    for (row, column), value in np.ndenumerate(np.array(ROWS, object)):
        sheet.write(row, column, value)
    book.save(path)


def as_xlsb(path):
    with pyxlsbwriter.XlsbWriter(path) as book:
        book.add_sheet("loans")
        book.write_sheet(ROWS)


def as_xlsm(path):
    save(Path("t.xlsx"), ROWS).rename(path)


FORMATS = {
    **dict.fromkeys(["t.parquet", "t.pq"], TABLE.to_parquet),
    **dict.fromkeys(["t.xlsx", "t.ods"], TABLE.to_excel),
    **dict.fromkeys([f"t.csv.{packed}" for packed in ("gz", "bz2", "xz", "zip")], TABLE.to_csv),
    **dict.fromkeys(
        ["t.jsonl", "t.ndjson", "lines.json", "t.jsonl.gz"],
        partial(TABLE.to_json, orient="records", lines=True),
    ),
    "array.json": partial(TABLE.to_json, orient="records", indent=1),
    "t.dta": partial(TABLE.astype({"town": "category"}).to_stata, version=118),
    "t.xls": as_xls,
    "t.xlsb": as_xlsb,
    "t.xlsm": as_xlsm,
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(cli, name):
    FORMATS[name](name)
    assert_clean_result(cli.audit(name, **SETTINGS))


def test_parquet_json_lines_folders_and_globs(cli):
    TABLE.rename(columns=str.upper).astype({"SCORE": "float32"}).to_parquet("it's [1].parquet")
    TABLE.to_json("t.jsonl", orient="records", lines=True)
    TABLE.to_parquet("parts", partition_cols=["town"])
    (cli.folder / "parts" / "_SUCCESS").touch()
    TABLE[:50].to_csv("part1.csv", index=False)
    TABLE[50:].iloc[:, ::-1].to_csv("part2.csv", index=False, sep=";")
    for path in ("it's [1].parquet", "t.jsonl", "parts", "part*.csv"):
        assert_clean_result(cli.audit(path, **SETTINGS))


def edited(row, column, value):
    rows = [list(cells) for cells in ROWS]
    rows[row][column] = value
    return rows


@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    ("rows", "phrases"),
    [
        ([["Title"], [], *edited(5, 1, "high")], ["'score'", "'high' in row 8"]),
        (
            [[*r, "Score" if r is ROWS[0] else 0.5] for r in ROWS],
            ["two different columns", "row 2"],
        ),
        (edited(5, 1, ""), ["'score'", "a blank in row 6"]),
        (edited(5, 2, "unsure"), ["'unsure'"]),
        (ROWS[:1], ["no rows"]),
        ([], ["is empty"]),
    ],
)
def test_faults_are_named(cli, rows, phrases, ending):
    ran = cli.audit(save(cli.folder / f"t{ending}", rows), **SETTINGS)
    assert ran.refused(*phrases), ran.err


@pytest.mark.parametrize("cells", [["Nice", 0.5, 1], ["Nice", 0, 5, 1, 3]])
def test_a_ragged_row_is_named(cli, cells):
    file = save(cli.folder / "t.csv", [*ROWS[:3], [" "], cells, *ROWS[3:]])
    assert cli.audit(file, **SETTINGS).refused(f"row 5, has {len(cells)} cells")


def test_an_unclosed_quote_does_not_swallow_rows(cli):
    lines = TABLE.to_csv(index=False).splitlines()
    lines[100] = lines[100].rpartition(",")[0] + ',"open'
    (cli.folder / "t.csv").write_text("\n".join(lines) + "\n")
    assert cli.audit("t.csv", **SETTINGS).refused("quote")


def test_quoted_cells_after_a_space(cli):
    lines = [", ".join(f'"{cell}"' for cell in row) for row in ROWS]
    (cli.folder / "t.csv").write_text("\n".join(lines))
    assert_clean_result(cli.audit("t.csv", **SETTINGS))


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.csv.gz", "t.jsonl", "t.csv"])
def test_a_damaged_file_is_refused(cli, name):
    (cli.folder / name).write_bytes(b"PAR1\0\x01 cut short")
    assert cli.audit(name, **SETTINGS).refused(name)


@pytest.mark.parametrize("separator", ";\t")
def test_a_mark_that_could_mean_either_is_not_guessed(cli, separator):
    file = save(
        cli.folder / "t.csv", [ROWS[0], ["A", "1.234", 1, 0], ["B", "2.500", 0, 0]], separator
    )
    settings = SETTINGS | {"model": {"score": {"column": "score", "threshold": 2}}}
    assert cli.audit(file, **settings).refused("'1.234' in row 2", "data.decimal")
    for decimal, selected in ((".", 1), (",", 2)):
        overall = cli.audit(file, *UNPROTECTED, data={"decimal": decimal}, **settings).record[
            "counts"
        ]["overall"]
        assert overall["tp"] + overall["fp"] == selected


def test_a_cell_merged_downwards_holds_for_each_row(cli):
    TABLE.sort_values("town").set_index(["town", "years"]).to_excel(
        "t.xlsx", merge_cells=True, startrow=2, startcol=1
    )
    assert_clean_result(cli.audit("t.xlsx", **SETTINGS))


def test_sheets_are_found_by_their_columns(cli):
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"notes": ["read me"]}).to_excel(book, sheet_name="Notes")
        TABLE.to_excel(book, sheet_name="2026")
    assert_clean_result(cli.audit("t.xlsx", **SETTINGS))
    with pd.ExcelWriter("t.xlsx", mode="a") as book:
        TABLE[:9].to_excel(book, sheet_name="2027")
    assert cli.audit("t.xlsx", **SETTINGS).refused("'2026', '2027'", "data.sheet")
    assert_clean_result(cli.audit("t.xlsx", data={"sheet": 2026}, **SETTINGS))


@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
def test_no_value_is_guessed_into_another(cli, ending):
    groups = ["NA", "01", "001", "F", "no", 1.0, "1", "Female", "female ", "FEMALE", "Female", ""]
    rows = [["group", "label", "decision"], *([group, 1, 0] for group in groups)]
    ran = cli.audit(
        save(cli.folder / f"t{ending}", rows), *UNPROTECTED, groups={"group": {"reference": "1"}}
    )
    sizes = ran.rates.query("rate == 'selection_rate'").set_index("group").denominator.to_dict()
    assert sizes == {
        "NA": 1,
        "01": 1,
        "001": 1,
        "F": 1,
        "no": 1,
        "1": 2,
        "Female": 4,
        "(unknown)": 1,
    }


def test_a_late_fraction_or_padded_code_is_read_as_written(cli):
    rows = [ROWS[0], *[["7", 1, 1, 0]] * 40_000, ["007", 1.6, 1, 0], ["007", 2, 1, 0]]
    model = {"score": {"column": "score", "threshold": 2}}
    ran = cli.audit(
        save(cli.folder / "t.csv", rows), *UNPROTECTED, groups={"town": {}}, model=model
    )
    assert one(ran.rates, group="007", rate="selection_rate").numerator == 1


def test_a_float32_score_at_the_threshold_is_positive(cli):
    scores = np.array([0.9, 0.7, 0.7, 0.1], np.float32)
    pd.DataFrame({"label": [1, 1, 0, 0], "score": scores, "group": list("ABAB")}).to_parquet(
        "t.parquet"
    )
    ran = cli.audit(
        "t.parquet", *UNPROTECTED, model={"score": {"column": "score", "threshold": 0.7}}
    )
    assert (ran.record["counts"]["overall"]["tp"], ran.record["counts"]["overall"]["fp"]) == (2, 1)


def test_every_row_is_accounted_for_and_an_id_is_refused_by_name(cli):
    table = people(30_000).assign(customer=lambda t: "c" + t.index.astype(str))
    data = cli.audit(table, data={"keep": {"TOWN": ["nice ", "Köln"]}}).record["provenance"]["data"]
    assert (data["rows_left_out"], data["rows_audited"]) == (
        (table.town == "Århus").sum(),
        (table.town != "Århus").sum(),
    )
    assert cli.audit(table, groups={"customer": {}}).refused("groups.customer", "like an ID")


def test_a_download_is_checked_and_made_once(cli, monkeypatch):
    content, requests = save(cli.folder / "t.csv", ROWS).read_bytes(), []

    class Counting(SimpleHTTPRequestHandler):
        def log_request(self, code):
            requests.append(self.path)

    monkeypatch.setenv("FAIRCODE_AUDIT_CACHE", str(cli.folder / "cache"))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Counting, directory=cli.folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, pinned = (
            f"http://127.0.0.1:{server.server_port}",
            {"sha256": hashlib.sha256(content).hexdigest()},
        )
        for _ in range(2):
            ran = cli.audit(f"{url}/t.csv?token=secret", data=pinned, **SETTINGS)
            assert_clean_result(ran)
        assert len(requests) == 1
        assert "secret" not in str(ran.record)
        other = {"sha256": "a" * 64}
        assert cli.audit(f"{url}/t.csv", data=other, **SETTINGS).refused("does not match")
        assert cli.audit(f"{url}/gone.csv", data=other, **SETTINGS).refused("404", "--data")
        assert cli.audit(f"{url}/t.csv", **SETTINGS).refused("give data.sha256")
        server.shutdown()
    assert len(list((cli.folder / "cache").iterdir())) == 1


def test_nan_in_parquet_is_blank(cli):
    age = pa.array([10.0, 30, np.nan, 30], from_pandas=False)
    pq.write_table(pa.table({"age": age, "label": [1] * 4, "decision": [1] * 4}), "t.parquet")
    rates = cli.audit("t.parquet", *UNPROTECTED, groups={"age": {"bins": [25]}}).rates
    assert list(rates.query("rate == 'accuracy'").denominator) == [1, 2, 1]
    from_api = faircode.audit(
        "label", "decision", ["age"], data=duckdb.read_parquet("t.parquet"), bins={"age": [25]}
    )
    assert list(from_api.rates.denominator) == list(rates.denominator)


@pytest.mark.parametrize(
    "other",
    [
        TABLE.rename(columns={"town": "town "}),
        TABLE.drop(columns="label"),
        TABLE.astype({"score": "float32"}),
    ],
)
def test_parquet_files_that_differ_are_refused(cli, other):
    TABLE.to_parquet("a.parquet")
    other.to_parquet("b.parquet")
    assert cli.audit("*.parquet", **SETTINGS).refused("a.parquet and b.parquet differ")


def test_typed_columns_as_groups_and_filters(cli):
    typed = TABLE.assign(
        day=pd.Timestamp("2024-01-01"),
        town=TABLE.town.str[:1].replace("Å", "A").str.encode("ascii"),
    )
    typed.to_parquet("t.parquet.gzip")
    ran = cli.audit("t.parquet.gzip", data={"keep": {"day": "2024-01-01"}}, **SETTINGS)
    assert set(ran.rates.group) == {"A", "K", "N"}


def test_the_decimal_setting_leaves_real_numbers_alone(cli):
    TABLE.to_json("t.jsonl", orient="records", lines=True)
    for file in (save(cli.folder / "t.xlsx", ROWS), "t.jsonl"):
        assert_clean_result(cli.audit(file, data={"decimal": ","}, **SETTINGS))


def test_partition_folders_of_text_files_are_decoded(cli):
    for name in ("Native%20American", "__HIVE_DEFAULT_PARTITION__"):
        (folder := cli.folder / "parts" / f"town={name}").mkdir(parents=True)
        TABLE.drop(columns="town").to_csv(folder / "0.csv")
    assert set(cli.audit("parts", **SETTINGS).rates.group) == {"Native American", "(unknown)"}


def test_the_input_is_never_overwritten(cli):
    before = save(cli.folder / "rates.csv", ROWS).read_bytes()
    ran = cli("audit", cli.config("rates.csv", **SETTINGS), "--no-tracking", "--out", ".")
    assert ran.refused("not from an audit")
    assert (cli.folder / "rates.csv").read_bytes() == before


def test_hidden_characters_in_headers_filters_and_baselines(cli):
    clean = people(600)
    hidden = clean.assign(group=clean.group + "\u200b", town="\u200e" + clean.town)
    hidden = hidden.rename(
        columns={"label": "\uff4c\uff41\uff42\uff45\uff4c", "group": "gro\u00adup"}
    )
    kept = {"data": {"keep": {"town": "Nice"}}}
    old = cli.audit(clean, **kept)
    new = cli.audit(hidden, "--baseline", old.folder, **kept)
    assert list(new.rates.numerator) == list(old.rates.numerator)
    assert not new.record["comparison"]["vanished"]
    assert set(new.table("changes.csv").verdict) == {"no_clear_change"}
