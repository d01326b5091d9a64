import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from vitruv.errors import SetupError
from vitruv.formats.tables import read_table

CLEAN = "case,mean_error\n001,1.5\n1,-2\nNA,\n"

SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"'),
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case and spaces": CLEAN.replace("case,mean_error", " CASE , Mean Error"),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": "\n,\n" + CLEAN.replace("\n", "\n\n , \n"),
    "title": 'Errors by case; final,\n"A 5 inch door\n\n' + CLEAN,
    "empty columns": CLEAN.replace("\n", ",,,\n"),
    "extra columns": ',note,mean_error,case\n0,"a, ""b""\nc",1.5,001\n1,,-2,1\n2,,,NA',
    "pasted from Markdown": f"```csv\n{CLEAN}```\n",
    "short row": CLEAN.replace("NA,", "NA"),
    "wrapped header cells": '"row\nnumber","mean\nerror",case\n0,1.5,001\n1,-2,1\n2,,NA\n',
    "two files joined": CLEAN.replace("NA,", "case,mean_error\nNA,"),
    "other spellings": CLEAN.replace("1.5", "+15E-1").replace("-2", "\u22122").replace("NA,", "NA,#DIV/0!"),
}


@pytest.fixture
def table(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "scores.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "scores.csv", ["case"])

    return read


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(table, form):
    found = table(SAVED[form])
    assert found.names("case") == ["001", "1", "NA"]
    assert_array_equal(found.numbers(["mean_error"])["mean_error"], [1.5, -2, np.nan])


@given(st.lists(st.text('ab,;|"\n\té', min_size=1).map("x{}x".format), min_size=1), st.sampled_from(",;\t|"))
def test_any_text_survives_pythons_csv_writer(tmp_path_factory, names, separator):
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "written.csv"
    csv.writer(text, delimiter=separator).writerows([("n", "case"), *enumerate(names)])
    path.write_bytes(text.getvalue().encode())
    assert read_table(path, ["case"]).names("case") == names


@pytest.mark.parametrize("cell", ["", "nan", "inf", "-Infinity", "1e999", "n/a", "1_0", "true"])
def test_a_cell_that_is_no_finite_number_has_no_value(table, cell):
    assert np.isnan(table(f"case,x\na,{cell}\n").numbers(["x"])["x"]).all()


def test_booleans_count_in_a_yes_or_no_column(table):
    assert_array_equal(table("case,x\na,TRUE\nb,False\n").numbers(["x"], yes_or_no=["x"])["x"], [1, 0])


def test_one_clear_decimal_comma_settles_the_others(table):
    assert table("case;x;y\na;1,234;0,5\n").numbers(["x", "y"]) == {"x": 1.234, "y": 0.5}


def test_accents_match_however_they_are_composed(table):
    assert table("case\ncafe\u0301\n").names("case") == ["café"]


def test_an_absent_optional_column_is_empty(table):
    found = table(CLEAN)
    assert "seed" not in found
    assert found.texts("seed") == ["", "", ""]


def test_lines_are_those_of_the_file(table):
    assert table('Title\n\ncase,note\na,"two\nlines"\n\nb,\n').lines == [4, 7]


def test_short_rows_under_a_wide_header_take_no_more_room_than_in_the_file(table):
    found = table("case" + ",x" * 5000 + "\n" + "a\n" * 5000)
    assert sum(map(len, found.rows)) == 5000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case;x\na;1,234\n", "line 2.*decimals or thousands"),
        ("case;x\na;1,5\nb;1.234\n", "line 2.*on line 3"),
        ("case;x\na;1.234,5\n", "line 2.*formatted number"),
        ("case;x\na;1 200\n", "line 2.*formatted number"),
        ("case,x\na,87%\n", "line 2.*formatted number"),
        ("case,x\na,(0.5)\n", "line 2.*formatted number"),
        ("case,x\na,0.5-\n", "line 2.*formatted number"),
        ("case,x\na,\uff11\uff0e\uff15\n", "line 2.*formatted number"),
        ("case,x\na,1,5\n", "line 2 has 3 cells"),
        ('case,x\na,"1\nb,2\n', "line 2.*quotes"),
        ("case,x,X\na,1,2\n", "columns 2 and 3"),
        ("case,x\na,1\n,2\n", "line 3: `case` is empty"),
        ("video,x\na,1\n", "no header row has the column `case`"),
        ("case_id,x\na,1\n", "Rename `case_id` to `case`"),
        ("\n\n", "no header row"),
        ("", "empty"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(table, text, message):
    def read():
        found = table(text)
        return found.names("case"), found.numbers(["x"])

    with pytest.raises(SetupError, match=message):
        read()


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_excels_other_encodings_are_read(table, encoding):
    assert table("case\tx\r\ncafé €\t1\r\nÉÀß\t2\r\n", encoding).names("case") == ["café €", "ÉÀß"]


@pytest.mark.parametrize(
    ("ending", "is_cut"),
    [("c,1,14", True), ("c,1,140.", True), ("c,1,", True), ("c,1", True), ("c,1,9.5", False), ("c,1,14\n", False)],
)
def test_a_last_line_that_looks_cut_is_kept_with_a_warning(table, ending, is_cut):
    found = table(f"case,n,x\na,1,120.5\nb,1,130.5\n{ending}")
    assert found.names("case") == ["a", "b", "c"]
    assert ["line 4 looks cut" in warning for warning in found.warnings] == [True] * is_cut


@pytest.mark.parametrize("totals", [",Total,3", "Grand total:,,3", ",mean,1.5\n,std,50%"])
def test_rows_of_totals_are_left_out_with_a_warning(table, totals):
    found = table(f"note,case,x\n,sum,1\n,b,2\n{totals}\n").without_totals("case")
    assert found.names("case") == ["sum", "b"]
    assert "line 4 holds totals" in found.warnings[0]


def test_a_case_may_be_called_mean(table):
    assert table("case,x\na,1\nmean,2\n").without_totals("case", real={"mean"}).names("case") == ["a", "mean"]
    assert table("case\na\nmean\n").without_totals("case").names("case") == ["a", "mean"]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    rows = [["Final"], [], ["Case", "x"], ["001", 0.1, "a note"], [], [1, True], ["NA", None]]
    found = read_table(workbook(tmp_path / "s.xlsx", ours=rows), ["case"])
    assert (found.names("case"), found.lines) == (["001", "1", "NA"], [4, 6, 7])
    assert_array_equal(found.numbers(["x"], yes_or_no=["x"])["x"], [0.1, 1, np.nan])
    with pytest.raises(SetupError, match="sheets 'ours', 'theirs'"):
        read_table(workbook(tmp_path / "s.xlsx", ours=rows, theirs=rows), ["case"])


def test_parquet_is_read_as_pandas_writes_it(tmp_path):
    pd.DataFrame({"Case": ["001", "1", "NA"], "x": [1 / 3, -2, None]}).set_index("Case").to_parquet(tmp_path / "s")
    found = read_table(tmp_path / "s", ["case"])
    assert found.names("case") == ["001", "1", "NA"]
    assert_array_equal(found.numbers(["x"])["x"], [1 / 3, -2, np.nan])


def test_a_git_lfs_pointer_is_named(table):
    with pytest.raises(SetupError, match="Git LFS pointer"):
        table(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n")
