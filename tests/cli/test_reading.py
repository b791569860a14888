import csv
import gzip
import io
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from jaxtree.cli.reading import (
    ReadOptions,
    describe_table,
    read_pieces,
    read_pieces_with_text,
    read_table,
)

CLEAN = "city,joined,amount,visits,churn\nKöln,2024-02-01,1.5,3,Yes\nŒta,2024-04-03,,7,No\n"
EXPECTED = pa.table(
    {
        "city": ["Köln", "Œta"],
        "joined": [date(2024, 2, 1), date(2024, 4, 3)],
        "amount": [1.5, None],
        "visits": [3, 7],
        "churn": ["Yes", "No"],
    }
)
LONG = "a,b\n" + "1,2\n" * 30_000  # more rows than DuckDB samples


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def refusal(path, types=None, **options):
    with pytest.raises(ValueError) as caught:
        read_table(path, ReadOptions(**options), types)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",\n"),
        "\ufeff" + CLEAN,
        "\n,,,,\n" + CLEAN.replace("Yes\n", "Yes\n\n,,,,\n") + ",,,,\n\n",
        ("\ufeff\n\n" + CLEAN).replace("\n", "\r\n"),
    ],
)
def test_files_as_people_save_them_give_the_clean_table(write, content):
    assert read_table(write(content), ReadOptions()) == EXPECTED
    assert read_table(write(gzip.compress(content.encode()), "t.csv.gz"), ReadOptions()) == EXPECTED


@pytest.mark.parametrize(
    ("content", "flag", "options"),
    [
        ("Report,,,,\n" + CLEAN, "--skip", {"skip": 1}),
        ("Report\n\n" + CLEAN, "--skip", {"skip": 1}),
        ("Report\n\nMay, 2024\n" + CLEAN.replace(",", ";"), "--skip", {"skip": 3}),
        ("sep=;\n" + CLEAN.replace(",", ";"), "--skip", {"skip": 1}),
        (CLEAN.replace(",,", ",NA,"), "--na 'NA'", {"na": ("?", "NA")}),
        (CLEAN.replace(",,", ", ,"), "--na ' '", {"na": (" ",)}),
        (CLEAN.replace(",,", ",?,"), "--na '?'", {"na": ("?",)}),
        (CLEAN.replace(",", ";").replace("1.5", "1,5"), "--decimal", {"decimal": ","}),
        (CLEAN.replace("1.5", '"1,5"'), "--decimal", {"decimal": ","}),
        (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (
            CLEAN.replace("2024-02-01", "02/01/2024").replace("2024-04-03", "04/03/2024"),
            "--date-format",
            {"date_format": "%m/%d/%Y"},
        ),
        (
            CLEAN.replace("2024-02-01", "01-02-24").replace("2024-04-03", "03-04-24"),
            "--date-format",
            {"date_format": "%d-%m-%y"},
        ),
    ],
)
def test_a_doubtful_file_names_the_option_that_settles_it(write, content, flag, options):
    path = write(content)
    assert flag in refusal(path)
    assert read_table(path, ReadOptions(**options)) == EXPECTED


@pytest.mark.parametrize(
    ("value", "options"),
    [("NA", {"na": ("",)}), ("1,5", {"decimal": "."}), ("10.11.12", {"date_format": ""})],
)
def test_doubtful_values_can_be_kept_as_text(write, value, options):
    path = write(f"a;b\n{value};1\n")
    assert repr(value) in refusal(path)
    assert read_table(path, ReadOptions(**options))["a"].to_pylist() == [value]
    assert read_table(path, ReadOptions(), {"a": "text"})["a"].to_pylist() == [value]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", {}, "line 3 has fewer"),
        ("a;b\n1;2\n3;4;5\n", {}, "line 3 has more"),
        pytest.param(LONG + "3,4,5\n", {}, "line 30002 has more", id="late ragged row"),
        pytest.param(LONG.encode() + b"\xe9,1\n", {}, "--encoding", id="late encoding"),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, "quote"),
        ("a,a\n1,2\n", {}, "named 'a'"),
        ("a,b\n", {}, "no rows"),
        ("", {}, "empty"),
        (CLEAN, {"skip": 9}, "--skip"),
        ("a;b\n1.234;1\n", {"decimal": ","}, "'1.234'"),
        ("a,b\n01/02/24,1\n", {"date_format": "%d/%m/%Y"}, "'01/02/24'"),
        ("a,b\n01/13/2024,1\n", {"date_format": "%d/%m/%Y"}, "'01/13/2024'"),
        (CLEAN, {"date_format": "%Q"}, "--date-format"),
        (CLEAN, {"encoding": "klingon"}, "--encoding"),
    ],
)
def test_broken_files_are_refused_with_the_cause(write, content, options, cause):
    assert cause in refusal(write(content), **options)


def test_damaged_containers_are_refused(write):
    packed = gzip.compress("".join(f"{row},{row**2}\n" for row in range(50_000)).encode())
    assert "cut.csv.gz" in refusal(write(packed[: len(packed) // 2], "cut.csv.gz"))
    assert "table.parquet" in refusal(write(CLEAN, "table.parquet"))


def test_late_values_decide_the_type_of_every_piece(write):
    path = write(LONG + "0.4,x\n")
    table = read_table(path, ReadOptions())
    assert table.slice(29_999).to_pydict() == {"a": [1.0, 0.4], "b": ["2", "x"]}
    pieces = list(read_pieces(path, ReadOptions(), {"a": "integer"}, 7000))
    assert max(map(len, pieces)) <= 7000
    assert pa.concat_tables(pieces) == table


def test_values_are_not_rewritten(write):
    content = ",code,flag,big,note,none\n#1,007,true,9007199254740993,'x',\n2,8,false,1,'y',\n"
    assert read_table(write(content), ReadOptions()).to_pydict() == {
        "column0": ["#1", "2"],
        "code": ["007", "8"],
        "flag": ["true", "false"],
        "big": [2**53 + 1, 1],
        "note": ["'x'", "'y'"],
        "none": [None, None],
    }


def test_columns_are_read_as_the_kinds_given(write):
    path = write("a,b,c,d,e,f\n1,2,True,7,2024-01-02,2024-01-02T10:00:00+02:00\n")
    kinds = ["number", "integer", "boolean", "text", "date", "datetime"]
    table = read_table(path, ReadOptions(), dict(zip("abcdef", kinds, strict=True)))
    values = [1.0, 2, True, "7", date(2024, 1, 2), datetime(2024, 1, 2, 8)]
    assert table == pa.table([[value] for value in values], names=list("abcdef"))
    assert "'True'" in refusal(path, {"c": "number"})
    assert "--date-format" in refusal(path, {"d": "date"})
    assert "no column 'z'" in refusal(path, {"z": "number"})


def test_text_pieces_keep_the_cells_as_written(write):
    content = (
        'it\'s,"x ""y""",X,x\n1.50,NA,01/02/2024, a\n,,,\n1e3,007,"two\nlines",\nNA,+1,=A1,b\n'
    )
    pairs = read_pieces_with_text(write(content), ReadOptions(na=("NA",)), {"it's": "number"}, 2)
    typed, text = (pa.concat_tables(pieces) for pieces in zip(*pairs, strict=True))
    assert typed.to_pydict() == {"it's": [1.5, 1000.0, None]}
    rows = [[cell or "" for cell in row.values()] for row in text.to_pylist()]
    assert [text.column_names, *rows] == [r for r in csv.reader(io.StringIO(content)) if any(r)]


def test_parquet_keeps_its_types_unless_told_otherwise(tmp_path):
    path = tmp_path / "table.parquet"
    parquet.write_table(EXPECTED.append_column("price", [[Decimal("1.25"), None]]), path)
    assert read_table(path, ReadOptions()) == EXPECTED.append_column("price", [[1.25, None]])
    table = read_table(path, ReadOptions(na=("No",)), {"visits": "text", "amount": "integer"})
    assert table.select(["visits", "amount", "churn"]).to_pydict() == {
        "visits": ["3", "7"],
        "amount": [1.5, None],
        "churn": ["Yes", None],
    }


@pytest.mark.parametrize("name", ["t*.csv", "t?.csv", "t[1].csv", "it's.csv", "year=2024/t.csv"])
def test_a_path_names_exactly_one_local_file(write, name):
    write("other\n1\n", "t1.csv")
    assert read_table(write(CLEAN, name), ReadOptions()) == EXPECTED


def test_patterns_and_folders_are_not_files(write, tmp_path):
    write(CLEAN)
    assert "no file" in refusal(tmp_path / "*.csv")
    assert "no file" in refusal(tmp_path)


def test_description_lists_rows_and_kinds():
    assert describe_table(EXPECTED).splitlines() == [
        "Read 2 rows and 5 columns.",
        "  text: city, churn",
        "  date: joined",
        "  number: amount",
        "  integer: visits",
    ]


def test_importing_the_reader_does_not_load_duckdb():
    code = "import sys, jaxtree.cli.reading; sys.exit('duckdb' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
