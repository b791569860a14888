"""A local CSV or Parquet file as rows that DuckDB can query, with none lost or shifted."""

import glob
import gzip
import re
import tempfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

import pyarrow as pa

from jaxtree.cli.header import DELIMITERS, SKIP_ADVICE, Header, find_header
from jaxtree.cli.messages import count
from jaxtree.cli.spellings import as_number
from jaxtree.export.sql_terms import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

PARQUET_SUFFIXES = {".parquet", ".parq", ".pq"}
LINES_SEARCHED = 200


class ReadOptions(NamedTuple):
    """The flags for reading a table. Only `na` applies to Parquet."""

    skip: int = 0
    na: Collection[str] = ()  # "" keeps words such as NA as text
    decimal: str | None = None
    encoding: str = "utf-8"
    date_format: str | None = None  # "" keeps dates that are not ISO as text


@dataclass(frozen=True)
class TableFile:
    """The table `cells`, whose `rowid` counts from 0. A CSV file's columns are all text."""

    connection: "DuckDBPyConnection"
    scratch: Path
    options: ReadOptions
    columns: Mapping[str, str] = field(default_factory=dict)  # name -> c0, so no name is in SQL
    stored_types: Mapping[str, pa.DataType] = field(default_factory=dict)  # of Parquet only
    decimal_mark: str = "."
    doubtful_mark: str | None = None  # may be the decimal mark, or may group thousands
    kept: str = "true"  # SQL for the rows that count
    notes: tuple[str, ...] = ()  # what was left out

    @property
    def is_parquet(self) -> bool:
        return bool(self.stored_types)

    def select(self, expressions: Iterable[str], where: str = "true") -> "DuckDBPyRelation":
        named = ", ".join(f"{sql} AS out{place}" for place, sql in enumerate(expressions))
        return self.connection.sql(f"SELECT {named} FROM cells WHERE {self.kept} AND ({where})")

    def first(self, text: str, where: str = "true") -> str | None:
        """The first value of the SQL `text` that is not NULL, among the rows that meet `where`."""
        rows = (
            self.select([text], f"CASE WHEN {where} THEN {text} IS NOT NULL END")
            .limit(1)
            .fetchall()
        )
        return rows[0][0] if rows else None

    def total(self, aggregate: str = "count(*)", where: str = "true") -> float:
        return self.select([aggregate], where).fetchall()[0][0] or 0

    def without(self, condition: str, note: str) -> "TableFile":
        return replace(self, kept=f"{self.kept} AND NOT ({condition})", notes=(*self.notes, note))

    def sniff_types(self, expressions: Iterable[str]) -> list[str]:
        """BIGINT, DOUBLE or VARCHAR, by every row: a sample would miss a late 0.4 or 007."""
        self.select(expressions).write_csv(str(self.scratch), header=True, sep=",")
        sniffed = self.connection.sql(
            f"""FROM read_csv({_file_argument(self.scratch)}, header = true, delim = ',',
            quote = '"', escape = '"', comment = '', skip = 0, sample_size = -1,
            auto_type_candidates = ['BIGINT', 'DOUBLE', 'VARCHAR'])"""
        )
        return list(map(str, sniffed.types))


@contextmanager
def open_table(path: Path, options: ReadOptions, wanted: Collection[str]) -> Iterator[TableFile]:
    """The `wanted` names show where the header is. Failures to read become one-line ValueErrors."""
    import duckdb

    if not path.is_file():
        raise ValueError(f"There is no file {str(path)!r}. Give a local CSV or Parquet file.")
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with (
        tempfile.TemporaryDirectory(prefix="jaxtree-") as folder,
        duckdb.connect(config={**settings, "temp_directory": folder}) as connection,
    ):
        # DuckDB spills to disk only past its limit, which by default leaves the model no room.
        [(limit,)] = connection.sql("SELECT current_setting('memory_limit')").fetchall()
        size, unit = limit.split()
        connection.execute(f"SET memory_limit = '{float(size) / 2} {unit}'")
        connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        file = TableFile(connection, Path(folder, "rows.csv"), options)
        try:
            if path.suffix.lower() in PARQUET_SUFFIXES:
                file = _open_parquet(file, path)
            else:
                opener = gzip.open if path.suffix.lower() == ".gz" else open
                with opener(path, "rt", encoding=options.encoding) as text:
                    file = _load_csv(file, text, wanted)
            if not file.total():
                raise ValueError("The table has column names but no rows.")
            yield file
        except UnicodeError as error:
            raise ValueError(
                f"{path.name!r} is not {options.encoding} text. Pass --encoding, such as cp1252 or "
                "utf-16, or save it as CSV or Parquet if it is neither."
            ) from error
        except (duckdb.Error, OSError, EOFError, zlib.error) as error:
            raise ValueError(f"Cannot read {path.name!r}: {str(error).splitlines()[0]}") from error


def _file_argument(path: Path) -> str:
    # An absolute path cannot be a URL. A folder named year=2024 must not add a column.
    return f"{literal(glob.escape(str(path.absolute())))}, hive_partitioning = false"


def _open_parquet(file: TableFile, path: Path) -> TableFile:
    rows = f"read_parquet({_file_argument(path)})"
    schema = file.connection.sql(f"FROM {rows} LIMIT 0").to_arrow_table().schema
    columns = {name: f"c{place}" for place, name in enumerate(schema.names)}
    rows += f" AS file({', '.join(columns.values())})"
    file.connection.execute(f"CREATE VIEW cells AS SELECT *, file_row_number AS rowid FROM {rows}")
    types, options = {own.name: own.type for own in schema}, ReadOptions(na=file.options.na)
    return replace(file, options=options, columns=columns, stored_types=types)


def _load_csv(file: TableFile, text: TextIO, wanted: Collection[str]) -> TableFile:
    skip = file.options.skip
    head = [line.removeprefix("\ufeff") for line in islice(text, skip, skip + LINES_SEARCHED)]
    if not re.search(r"\w", "".join(head)):
        raise ValueError(f"The file is empty{' below the lines of --skip' * bool(skip)}.")
    header = find_header(head, wanted, DELIMITERS)
    if not header.named_count:
        header = find_header(head, (), _sniff_delimiter(file, head))
    # Python has decoded the text and evened out its line ends, neither of which DuckDB can do.
    with file.scratch.open("w", encoding="utf-8", newline="") as out:
        out.writelines("\n" if row.isspace() else row for row in chain(head[header.stop :], text))
    _load_rows(file, header)
    if re.search(r"\w", "".join(head[: header.start])):
        note = f"Passed over {count(skip + header.start, 'line')} above the column names."
        file = replace(file, notes=(note,))
    for place, name in enumerate(header.names):
        if name and name in header.names[:place]:
            raise ValueError(f"Several columns are named {name!r}. Rename them. {SKIP_ADVICE}")
        if not name and (value := file.first(f"c{place}", f"trim(c{place}) <> ''")):
            raise ValueError(f"Column {place + 1} holds {value!r} but has no name. {SKIP_ADVICE}")
    columns = {name: f"c{place}" for place, name in enumerate(header.names) if name}
    return _with_decimal_mark(replace(file, columns=columns), header.delimiter)


def _sniff_delimiter(file: TableFile, head: list[str]) -> str:
    # A decimal comma must not pass for a delimiter.
    file.scratch.write_text(re.sub(r"(?<=\d),(?=\d)", ".", "".join(head)), "utf-8")
    leniently = "quote = '', comment = '', null_padding = true, strict_mode = false"
    sniffed = file.connection.sql(f"FROM sniff_csv({_file_argument(file.scratch)}, {leniently})")
    return sniffed["Delimiter"].fetchall()[0][0]


def _load_rows(file: TableFile, header: Header) -> None:
    columns = [f"c{place}" for place in range(len(header.names))]
    file.connection.execute(
        f"""CREATE TABLE cells AS FROM read_csv(
            {_file_argument(file.scratch)}, auto_detect = false, header = false, strict_mode = true,
            delim = {literal(header.delimiter)}, quote = '"', escape = '"', store_rejects = true,
            rejects_limit = 1, columns = {dict.fromkeys(columns, "VARCHAR")}
        ) WHERE if(trim(c0) <> '', true, trim(concat({", ".join(columns)})) <> '')"""
    )
    faults = file.connection.sql("SELECT line, error_type, csv_line FROM reject_errors")
    for line, cause, text in faults.fetchall():
        raise ValueError(
            f"Line {file.options.skip + header.stop + line} does not fit the column names "
            f"({cause.lower()}): {text.strip()[:60]!r}. Mend or remove it. {SKIP_ADVICE}"
        )


def _with_decimal_mark(file: TableFile, delimiter: str) -> TableFile:
    """The mark that most cells leave no doubt of, as 1,5 does and 1,234 does not."""
    if file.options.decimal or delimiter == ",":
        return replace(file, decimal_mark=file.options.decimal or ".")
    cells = file.select([f"unnest([{', '.join(file.columns.values())}])"])
    points, commas = (
        len(
            cells.filter(
                f"contains(out0, '{own}') AND {as_number('out0', own)} IS NOT NULL "
                f"AND {as_number('out0', other)} IS NULL"
            )
        )
        for own, other in (".,", ",.")
    )
    if points or commas:
        return replace(file, decimal_mark="," if commas > points else ".")
    usual, other = (",", ".") if delimiter == ";" else (".", ",")
    return replace(file, decimal_mark=usual, doubtful_mark=other)
