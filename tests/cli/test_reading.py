"""Files as people save them, read for `fit` and for `predict` without growing a tree."""

import csv
import gzip
import io
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from jaxtree.cli.arguments import build_parser, read_options
from jaxtree.cli.model_columns import read_for_model
from jaxtree.cli.table_file import ReadOptions, open_table
from jaxtree.cli.task import read_task
from jaxtree.cli.totals import without_totals
from jaxtree.inputs.levels import OTHER
from jaxtree.inputs.schema import Feature, Schema

HEADER = "city,joined,amount,visits,churn\n"
ROWS = """\
Köln,2023-03-31,1.5,3,Yes
Œta,2023-04-03,,7,No
NA,,1234.25,12,No
Köln,2023-01-02,-2.5,4,Yes
Œta,2023-12-11,8.0,5,No
Köln,2023-05-06,0.125,1000,No
"""
CLEAN = HEADER + ROWS
SEMICOLONS = CLEAN.replace(",", ";")
DECIMAL_COMMAS = SEMICOLONS.replace(".", ",")
DAYS = [(3, 31), (4, 3), None, (1, 2), (12, 11), (5, 6)]
FEATURES = {
    "city": ["Köln", "Œta", "NA", "Köln", "Œta", "Köln"],
    "joined": [day and date(2023, *day) for day in DAYS],
    "amount": [1.5, None, 1234.25, -2.5, 8.0, 0.125],
    "visits": [3, 7, 12, 4, 5, 1000],
}
LABELS = ["Yes", "No", "No", "Yes", "No", "No"]
SCHEMA = Schema(
    (
        Feature("city", "category", ("Köln", "NA", "Œta")),
        Feature("joined", "date"),
        Feature("amount", "number"),
        Feature("visits", "integer"),
    ),
    is_named=True,
)
LONG = "x,churn\n" + "1,a\n2,b\n" * 15_000  # more rows than DuckDB samples


def write(content, name="table.csv"):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def parse(content, flags):
    path = content if isinstance(content, Path) else write(content)
    return build_parser().parse_args(["fit", str(path), "--target", "churn", *flags])


def for_fit(content, *flags):
    return read_task(parse(content, flags))


def for_predict(content, *flags, schema=SCHEMA):
    arguments = parse(content, flags)
    with open_table(arguments.table, read_options(arguments), schema.names) as file:
        [(features, _)] = read_for_model(schema, without_totals(file), piece_rows=100)
    return pa.table(features).to_pydict()


def assert_clean(content, *flags):
    task = for_fit(content, *flags)
    assert task.features.equals(pa.table(FEATURES))
    assert task.target.values.tolist() == LABELS
    assert for_predict(content, *flags) == FEATURES


def refusal(content, *flags, read=for_fit):
    with pytest.raises(ValueError) as caught:
        read(content, *flags)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def with_dates(form, content=CLEAN):
    for day in filter(None, FEATURES["joined"]):
        content = content.replace(str(day), form.format(day))
    return content


def column(cells, delimiter=";"):
    rows = [("x", "churn"), *zip(cells * 4, "aaabbb" * 4, strict=False)]
    return "".join(delimiter.join(row) + "\n" for row in rows)


FORMS = {
    "clean": CLEAN,
    "title": "Report\n" + CLEAN,
    "title with commas": "Report,,,,\n,,,,\n" + CLEAN,
    "notes that name the target": "Churn\n\nTarget,churn\nMay, 2024\n" + SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "gap words": CLEAN.replace("03,,", "03,NA,").replace("NA,,", "NA,#N/A,"),
    "other gap words": CLEAN.replace("03,,", "03,NULL,").replace("NA,,", "NA,N/A,"),
    "decimal commas": DECIMAL_COMMAS,
    "day first": with_dates("{:%d/%m/%Y}"),
    "month first": with_dates("{0.month}/{0.day}/{0.year}"),
    "dotted dates": with_dates("{:%d.%m.%Y}", DECIMAL_COMMAS),
    "mixed line ends": CLEAN.replace("Yes\n", "Yes\r\n"),
    "last line of spaces": CLEAN + "   ",
    "totals": CLEAN + "Total,,1241.375,1031,\n",
}
FURTHER_FORMS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "tabs and decimal commas": DECIMAL_COMMAS.replace(";", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "spare column": CLEAN.replace("\n", ",\n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "empty rows": "\n,,,,\n" + CLEAN.replace("Yes\n", "Yes\n\n,,,,\n") + ",,,,\n\n",
    "group names": "Who,When,Use,Use,Result\n" + CLEAN,
    "quoted title": '"Report\nfor May"\n' + CLEAN,
    "title with a stray quote": '"Churn in May\n' + CLEAN,
    "month names": with_dates("{:%d %b %Y}"),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"').replace("1000", '"1,000"'),
    "thousands points": DECIMAL_COMMAS.replace("1234", "1.234").replace("1000", "1.000"),
    "thousands spaces": DECIMAL_COMMAS.replace("1234", "1\u202f234"),
    "signs": CLEAN.replace("-2.5", "\N{MINUS SIGN}2.5").replace(",7,", ",+7,"),
    "brackets": CLEAN.replace("-2.5", "(2.5)"),
    "trailing minus": DECIMAL_COMMAS.replace("-2,5", "2,5-"),
    "separate accents": CLEAN.replace("ö", "o\u0308", 1),
    "totals without a label": CLEAN + ",,1241.375,1031,No\n",
    "rounded totals": DECIMAL_COMMAS + "Summe;;1241;;No\n",
}


@pytest.mark.parametrize(
    "form", [*FORMS, *(pytest.param(name, marks=pytest.mark.thorough) for name in FURTHER_FORMS)]
)
@pytest.mark.thorough_after(10)
def test_files_as_people_save_them_give_the_clean_table(form):
    assert_clean((FORMS | FURTHER_FORMS)[form])


def test_a_gzipped_file_gives_the_clean_table():
    assert_clean(write(gzip.compress(FORMS["title"].encode()), "table.csv.gz"))


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ('"Report\nfor May"\n' + CLEAN, ["--skip", "2"]),
        (HEADER + CLEAN, ["--skip", "1"]),
        (DECIMAL_COMMAS, ["--decimal", ","]),
        (FORMS["day first"], ["--date-format", "%d/%m/%Y"]),
    ],
    ids=["quoted title", "skip", "decimal", "date format"],
)
def test_flags_that_agree_with_the_file_do_no_harm(content, flags):
    assert_clean(content, *flags)


@pytest.mark.parametrize(
    ("content", "flag", "value"),
    [
        (CLEAN.replace("03,,", "03,?,"), "--na", "?"),
        (
            CLEAN.replace("1.5", '"1,5"')
            .replace("1234.25,", '"1234,25",')
            .replace("-2.5", '"-2,5"')
            .replace("8.0", "8")
            .replace("0.125", '"0,125"'),
            "--decimal",
            ",",
        ),
        (CLEAN.encode("cp1252"), "--encoding", "cp1252"),
        (CLEAN.encode("utf-16"), "--encoding", "utf-16"),
        (with_dates("{:%d-%m-%y}"), "--date-format", "%d-%m-%y"),
    ],
    ids=["sign", "commas twice", "cp1252", "utf-16", "short years"],
)
def test_a_doubtful_file_names_the_flag_that_settles_it(content, flag, value):
    assert flag in refusal(content)
    assert flag in refusal(content, read=for_predict)
    assert_clean(content, flag, value)


def test_dates_whose_days_are_all_12_or_less_need_their_form():
    content = FORMS["day first"].replace("31/03", "12/03")
    assert "--date-format" in refusal(content)
    assert "--date-format" in refusal(content, read=for_predict)
    assert for_predict(content, "--date-format", "%d/%m/%Y")["joined"][0] == date(2023, 3, 12)
    assert for_fit(content, "--date-format", "%m/%d/%Y").features[1][0].as_py() == date(2023, 12, 3)


@pytest.mark.parametrize(
    ("cells", "flags", "expected"),
    [
        (["007", "8"], [], ["007", "8"]),
        (["0x1F", "0x2"], [], ["0x1F", "0x2"]),
        (["true", "false"], [], ["true", "false"]),
        (["1", "2", "3+"], [], ["1", "2", "3+"]),
        (["1", "2-", "2"], [], ["1", "2-", "2"]),
        (["1.2.3", "1.10.0"], [], ["1.2.3", "1.10.0"]),
        (["9007199254740993", "1"], [], [2**53 + 1, 1]),
        (["1,234", "2"], [], [1.234, 2.0]),
        (
            ["31/03/2023 10:30", "01/04/2023"],
            [],
            [datetime(2023, 3, 31, 10, 30), datetime(2023, 4, 1)],
        ),
        (["2024-01-02T10:00:00+02:00"], [], [datetime(2024, 1, 2, 8)]),
        (["1.234", "2"], ["--decimal", "."], [1.234, 2.0]),
        (["1.234", "2"], ["--decimal", ","], [1234, 2]),
        (["1,5", "2"], ["--decimal", "."], ["1,5", "2"]),
        (["NA", "2"], ["--na", ""], ["NA", "2"]),
        (["NA", "DE"], ["--na", "NA"], [None, "DE"]),
        (["-99", "2"], ["--na=-99"], [None, 2]),
        (["31.03.2023"], ["--date-format", ""], ["31.03.2023"]),
        (["2024-03"], ["--date-format", "%Y-%m"], [date(2024, 3, 1)]),
        (["01/02/2024", "?"], ["--categorical", "x"], ["01/02/2024", "?"]),
    ],
    ids=str,
)
def test_values_are_read_as_they_were_meant(cells, flags, expected):
    found = for_fit(column(cells), *flags).features["x"].to_pylist()[: len(cells)]
    assert list(map(repr, found)) == list(map(repr, expected))


def test_each_column_has_its_own_date_order():
    features = for_fit(
        "a,b,churn\n" + "31/03/2023,3/31/2023,x\n01/02/2023,2/1/2023,y\n" * 3
    ).features
    assert features["a"].to_pylist() == [date(2023, 3, 31), date(2023, 2, 1)] * 3
    assert features["b"] == features["a"]


def test_a_late_value_decides_the_kind():
    assert for_fit(LONG + "0.4,a\n").features["x"][-1].as_py() == 0.4


def test_a_gap_word_in_a_text_target_needs_a_flag():
    content = CLEAN + "Œta,,1,1,NA\n"
    assert "--na 'NA'" in refusal(content)
    assert for_fit(content, "--na", "NA").target.values.tolist() == LABELS
    assert for_fit(content, "--na", "").target.values.tolist() == [*LABELS, "NA"]


def test_names_match_in_another_case_unless_two_do():
    content = HEADER.upper() + ROWS
    task = for_fit(content, "--drop", "city")
    assert (task.target.name, task.target.values.tolist()) == ("CHURN", LABELS)
    assert task.features.column_names == ["JOINED", "AMOUNT", "VISITS"]
    assert for_predict(content) == FEATURES
    assert "not among the columns" in refusal(content.replace("CITY", "Churn"))
    assert for_fit(CLEAN.replace("city", "CHURN")).target.values.tolist() == LABELS


def test_a_label_is_not_taken_for_the_header():
    content = CLEAN.replace("Yes", "churn")
    assert for_fit(content).features.equals(pa.table(FEATURES))
    assert "'visits', 'left'" in refusal(content.replace("churn", "left", 1))


def test_rows_that_are_left_out_are_counted():
    amounts = [10.5, 20, 30, 40, 50, 60]
    rows = "".join(f"shop {amount},{amount}\n" for amount in amounts)
    task = for_fit(f"Sales\nshop,churn\n{rows}new,\nnewer,NA\nTotal,210.5\n")
    assert task.target.values.tolist() == amounts
    assert task.notes[1:4] == [
        "Passed over 1 line above the column names.",
        "Left out 2 rows with no 'churn'.",
        "Left out 1 row, the last, which holds totals.",
    ]


@pytest.mark.parametrize("last", ["Total,,9,9,No\n", "Œta,,1241.375,9,No\n"])
def test_a_last_row_that_is_no_total_is_kept(last):
    content = CLEAN.replace("\n", ",2\n").replace("churn,2", "churn,more")
    assert for_fit(content + last.replace("\n", ",2\n")).features.num_rows == 7


BROKEN = {
    "short row": (CLEAN + "a,b\n", [], "Line 8 does not fit the column names (missing columns)"),
    "late long row": ("Report\n" + LONG + "3,4,5\n", [], "Line 30003 does not fit"),
    "late encoding": (LONG.encode() + b"\xe9,1\n", [], "--encoding"),
    "open quote": ('x,churn\n1,"x\n2,y\n3,z\n', [], "quote"),
    "repeated name": ("a,a,churn\n1,2,3\n", [], "named 'a'"),
    "unnamed column": ("a,,churn\n1,2,3\n", [], "Column 2 holds '2' but has no name"),
    "no rows": (HEADER, [], "no rows"),
    "empty": ("", [], "empty"),
    "no targets": ("x,churn\n1,\n", [], "empty in every row"),
    "skipped away": (CLEAN, ["--skip", "9"], "--skip"),
    "point or thousands": (column(["1.234", "2"]), [], "'1.234', whose decimal mark is in doubt"),
    "stray word": (column([*map(str, range(23)), "about 5"]), [], "holds 'about 5'"),
    "two marks": (column(["1,5", "2,5", "3.5"]), [], "'3.5'"),
    "two date orders": (column(["31/03/2023", "30/03/2023", "3/31/2023"]), [], "'3/31/2023'"),
    "wrong order": (column(["01/13/2024"]), ["--date-format", "%d/%m/%Y"], "'01/13/2024'"),
    "short year": (column(["01/02/24"]), ["--date-format", "%d/%m/%Y"], "'01/02/24'"),
    "wrong form": (CLEAN, ["--date-format", "%Q"], "%Q"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_broken_files_are_refused_with_the_cause(fault):
    content, flags, cause = BROKEN[fault]
    assert cause in refusal(content, *flags)


def test_damaged_containers_are_refused():
    packed = gzip.compress("".join(f"{row},{row**2}\n" for row in range(50_000)).encode())
    assert "cut.csv.gz" in refusal(write(packed[: len(packed) // 2], "cut.csv.gz"))
    assert "table.parquet" in refusal(write(CLEAN, "table.parquet"))


def test_a_dropped_column_may_hold_anything():
    content = "a;b;x;churn\n" + "1.234;01/02/2024;1;y\n?;1;2;n\n" * 3
    assert for_fit(content, "--drop", "a", "b").features.to_pydict() == {"x": [1, 2] * 3}


def test_a_model_without_names_finds_the_header_by_its_width():
    schema = Schema((Feature("feature_0", "number"), Feature("feature_1", "number")), False)
    found = for_predict("Report\na;b\n1,5;2,5\n3,5;4,5\n", schema=schema)
    assert found == {"feature_0": [1.5, 3.5], "feature_1": [2.5, 4.5]}


@pytest.mark.parametrize(
    ("levels", "cells", "expected"),
    [((2.5, 40.0, OTHER), "2,5 40 NA", [2.5, 40, None]), (("a", "b"), "b \t a", ["b", None, "a"])],
)
def test_levels_are_read_as_the_model_holds_them(levels, cells, expected):
    schema = Schema((Feature("x", "category", levels),), is_named=True)
    assert for_predict(column(cells.split(" ")), schema=schema)["x"][:3] == expected


def test_the_cells_that_predict_copies_stay_as_written():
    content = (
        'it\'s,"x ""y""",X,x\n1.50,NA,01/02/2024, a\n,,,\n1e3,007,"two\nlines",\nNA,+1,=A1,b\n'
    )
    schema = Schema((Feature("it's", "number"),), is_named=True)
    with open_table(write(content), ReadOptions(), schema.names) as file:
        [(typed, text)] = read_for_model(schema, file, piece_rows=100)
    assert pa.table(typed).to_pydict() == {"it's": [1.5, 1000.0, None]}
    rows = [[cell.as_py() or "" for cell in row] for row in zip(*text, strict=True)]
    assert [[*file.columns], *rows] == [r for r in csv.reader(io.StringIO(content)) if any(r)]


def test_parquet_keeps_its_types():
    prices = [Decimal("1.25"), None] * 3
    parquet.write_table(pa.table({**FEATURES, "price": prices, "churn": LABELS}), "table.parquet")
    features = for_fit(Path("table.parquet"), "--na", "Œta").features
    cities = [None if city == "Œta" else city for city in FEATURES["city"]]
    assert features.equals(pa.table({**FEATURES, "city": cities, "price": [1.25, None] * 3}))
    assert for_predict(Path("table.parquet")) == FEATURES


@pytest.mark.parametrize("name", ["t*.parquet", "t[1].parquet", "it's.pq", "year=2024/t.pq"])
def test_a_path_names_exactly_one_local_file(name):
    parquet.write_table(pa.table({"other": [1]}), "t1.parquet")
    with write("", name).open("wb") as file:
        parquet.write_table(pa.table({**FEATURES, "churn": LABELS}), file)
    assert for_fit(Path(name)).features.equals(pa.table(FEATURES))


def test_patterns_and_folders_are_not_files():
    write(CLEAN)
    assert "no file" in refusal(Path("*.csv"))
    assert "no file" in refusal(Path())


def test_the_summary_lists_rows_and_kinds():
    assert for_fit(CLEAN).notes[0].splitlines() == [
        "Read 6 rows and 5 columns.",
        "  text: 'city', 'churn'",
        "  date: 'joined'",
        "  number: 'amount'",
        "  integer: 'visits'",
    ]


@pytest.mark.thorough
def test_importing_the_reader_does_not_load_duckdb():
    code = "import sys, jaxtree.cli.task; sys.exit('duckdb' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
