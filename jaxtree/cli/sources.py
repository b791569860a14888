"""A local CSV or Parquet file as something DuckDB can select from, with no row lost or shifted.

Everything DuckDB would guess about a CSV file's layout is fixed here, except the delimiter.
"""

import codecs
import glob
import gzip
import re
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

PARQUET_SUFFIXES = {".parquet", ".parq", ".pq"}
QUOTING = "comment = '', quote = '\"', escape = '\"'"
SKIP_ADVICE = "If there are lines above the column names, pass --skip with their number."


@dataclass(frozen=True)
class ReadOptions:
    """The command line's options for reading a table. Only `na` applies to Parquet.

    A column that may hold gaps, decimal commas or dates in a local order is refused until the
    matching option says how to read it. `""` in `na`, `decimal="."` and `date_format=""` each say
    that such a column is plain text.
    """

    skip: int = 0  # lines above the column names
    na: tuple[str, ...] = ()  # what marks a gap, beside an empty cell
    decimal: str | None = None
    encoding: str = "utf-8"  # any of Python's
    date_format: str | None = None  # strptime codes; ISO dates need none

    def __post_init__(self) -> None:
        markers = [self.na] if isinstance(self.na, str) else self.na or ()
        object.__setattr__(self, "na", tuple(markers))
        if self.skip < 0:
            raise ValueError(f"--skip is a number of lines, so it cannot be {self.skip}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(
                f"--encoding {self.encoding!r} is unknown. Try utf-8, cp1252 or utf-16."
            ) from None


@dataclass(frozen=True)
class Source:
    """Columns are c0, c1, ... in SQL, so that no name from a file becomes part of a query."""

    connection: Any
    rows: str  # follows FROM; every column of a CSV file is text here
    names: dict[str, str]  # SQL name -> the file's name, which is "" where it has none
    sniffed_rows: str | None  # a CSV file with the number types that DuckDB finds; None for Parquet


@contextmanager
def open_source(path: Path, options: ReadOptions) -> Iterator[Source]:
    """Any failure to read, here or inside the block, becomes a one-line ValueError."""
    import duckdb

    if not path.is_file():
        raise ValueError(f"There is no file {str(path)!r}. Give a local CSV or Parquet file.")
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with (
        tempfile.TemporaryDirectory(prefix="jaxtree-") as scratch,
        duckdb.connect(config={**settings, "temp_directory": scratch}) as connection,
    ):
        connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        try:
            if path.suffix.lower() in PARQUET_SUFFIXES:
                yield _open_parquet(connection, path)
            else:
                yield _open_csv(connection, path, options, Path(scratch))
        except (duckdb.Error, OSError, EOFError, UnicodeError, zlib.error) as error:
            raise ValueError(f"Cannot read {path.name!r}: {_explain(error, options)}") from error


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _file_argument(path: Path) -> str:
    # An absolute path cannot be a URL. A folder named year=2024 must not add a column.
    return f"{literal(glob.escape(str(path.absolute())))}, hive_partitioning = false"


def _open_parquet(connection: Any, path: Path) -> Source:
    call = f"read_parquet({_file_argument(path)})"
    names = {f"c{index}": name for index, name in enumerate(connection.sql(f"FROM {call}").columns)}
    return Source(connection, f"{call} AS file({', '.join(names)})", names, None)


def _open_csv(connection: Any, path: Path, options: ReadOptions, scratch: Path) -> Source:
    # Without an extension, DuckDB lacks most encodings, Windows' usual one among them.
    if codecs.lookup(options.encoding).name not in ("utf-8", "utf-8-sig"):
        copy = scratch / "table.csv"
        with (
            _open_text(path, options.encoding) as text,
            copy.open("w", encoding="utf-8", newline="") as out,
        ):
            shutil.copyfileobj(text, out)
        path = copy
    skip, header_line = _find_header(path, options.skip)
    header_path = scratch / "header.csv"
    header_path.write_bytes(header_line.encode())
    layout = (
        f"{_file_argument(path)}, compression = '{'gzip' if _is_gzip(path) else 'none'}', "
        f"skip = {skip}, {QUOTING}"
    )
    delimiter, column_count = _sniff_delimiter(
        connection, layout, f"{_file_argument(header_path)}, {QUOTING}"
    )
    layout += f", delim = {literal(delimiter)}"
    columns = [f"c{index}" for index in range(column_count)]
    as_text = ", ".join(f"{column}: 'VARCHAR'" for column in columns)
    strict = f"{layout}, auto_detect = false, strict_mode = true, columns = {{{as_text}}}"

    header = connection.sql(f"FROM read_csv({strict}, header = false) LIMIT 1").fetchall()[0]
    names = [(name or "").strip() for name in header]
    # pandas and R write the row labels first, with no name.
    names[0] = names[0] or "column0"
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(
            f"Several columns are named {repeated[0]!r} on line {skip + 1}. Rename them. "
            + SKIP_ADVICE
        )
    is_filled = " OR ".join(f"{column} <> ''" for column in columns)
    markers = ", ".join(map(literal, ("", *options.na)))
    return Source(
        connection,
        rows=f"read_csv({strict}, header = true) WHERE {is_filled}",
        names=dict(zip(columns, names, strict=True)),
        # A sample would round a late 0.4 among integers, and BOOLEAN would rewrite Yes and No.
        sniffed_rows=(
            f"read_csv({layout}, header = true, nullstr = [{markers}], sample_size = -1, "
            f"decimal_separator = {literal(options.decimal or '.')}, "
            "auto_type_candidates = ['BIGINT', 'DOUBLE', 'VARCHAR'])"
        ),
    )


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open_text(path: Path, encoding: str) -> TextIO:
    opener: Any = gzip.open if _is_gzip(path) else open
    return opener(path, "rt", encoding=encoding, newline="")


def _find_header(path: Path, skip: int) -> tuple[int, str]:
    """The position and text of the first line after `skip` that is not an empty row."""
    with _open_text(path, "utf-8-sig") as lines:
        for number, line in enumerate(lines):
            if number >= skip and line.strip(',;|"\t \r\n'):
                return number, line
    where = f" below the {skip} lines that --skip leaves out" if skip else ""
    raise ValueError(f"{path.name!r} is empty{where}.")


def _sniff_delimiter(connection: Any, layout: str, header_layout: str) -> tuple[str, int]:
    """The delimiter and the number of columns.

    One bad row makes DuckDB settle for a single column, or give up. The header alone then shows
    the delimiter or, under a title, the good rows do. The strict read names the line at fault.
    """
    import duckdb

    def sniff(arguments: str) -> tuple[str, int]:
        call = f"sniff_csv({arguments}, header = false, all_varchar = true)"
        return connection.sql(f"SELECT Delimiter, len(Columns) FROM {call}").fetchall()[0]

    for arguments in (layout, header_layout):
        with suppress(duckdb.InvalidInputException):
            if (found := sniff(arguments))[1] > 1:
                return found
    return sniff(f"{layout}, ignore_errors = true")


def _explain(error: Exception, options: ReadOptions) -> str:
    message = str(error)
    if isinstance(error, UnicodeError) or "Invalid unicode" in message:
        return (
            f"it is not {options.encoding} text. Pass --encoding, such as cp1252 or utf-16, "
            "or save it as CSV or Parquet if it is neither."
        )
    if "format specifier" in message:
        return f"--date-format {options.date_format!r} is not a form such as '%d/%m/%Y'."
    line = re.search(r"Error on Line: (\d+)", message)
    counts = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message)
    if line and counts:
        return (
            f"line {line[1]} has {'more' if int(counts[2]) > int(counts[1]) else 'fewer'} fields "
            f"than other lines, which have {counts[1]}. Mend or remove it. {SKIP_ADVICE}"
        )
    if line and "unterminated quote" in message:
        return f'line {line[1]} has a stray quote. Close it, or write it as "" inside quotes.'
    if "sniffing" in message or "state machine" in message:
        return (
            "it has mixed line endings or a stray quote, so its lines do not form one table. "
            f"Mend it, or save it again. {SKIP_ADVICE}"
        )
    return message.partition("\n")[0]
