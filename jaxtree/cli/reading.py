"""Tables for the command line, from local CSV and Parquet files.

A file gives the table it holds, or a one-line ValueError that names the cause and the option that
settles it. The whole file is checked before the first row is returned.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa

from jaxtree.cli.column_kinds import kind_of, select_columns
from jaxtree.cli.messages import count
from jaxtree.cli.sources import ReadOptions, Source, open_source

__all__ = [
    "ReadOptions",
    "column_names",
    "describe_table",
    "read_pieces",
    "read_pieces_with_text",
    "read_table",
]

MOST_NAMES_SHOWN = 30


def column_names(path: str | Path, options: ReadOptions) -> list[str]:
    with open_source(Path(path), options) as source:
        return list(filter(None, source.names.values()))


def read_table(
    path: str | Path, options: ReadOptions, types: Mapping[str, str] | None = None
) -> pa.Table:
    """Read a whole file, leaving out the empty rows of a CSV file.

    `types` gives columns a kind: "number", "integer", "boolean", "text", "date" or "datetime".
    Each must be in the file. Nothing is rounded: integers with a fraction among them are read as
    numbers, and dates with a time among them as datetimes. Other columns take the kind that their
    values suggest. In a CSV file, times with an offset are moved to UTC.
    """
    with open_source(Path(path), options) as source:
        columns = select_columns(source, options, types or {}, others=True)
        table = source.connection.sql(_query(source, list(columns.values()))).to_arrow_table()
        return table.rename_columns(list(columns))


def read_pieces(
    path: str | Path, options: ReadOptions, types: Mapping[str, str] | None, rows: int
) -> Iterator[pa.Table]:
    """`read_table` in pieces of at most `rows` rows, which all have the same schema."""
    with open_source(Path(path), options) as source:
        columns = select_columns(source, options, types or {}, others=True)
        for piece in _stream(source, list(columns.values()), rows):
            yield piece.rename_columns(list(columns))


def read_pieces_with_text(
    path: str | Path, options: ReadOptions, types: Mapping[str, str], rows: int
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Pairs of pieces over the same rows: the columns in `types`, and every column as text.

    The text is the file's own, gap markers included; only an empty cell is null.
    """
    with open_source(Path(path), options) as source:
        typed = select_columns(source, options, types, others=False)
        text = {name: f"{column}::VARCHAR" for column, name in source.names.items() if name}
        for piece in _stream(source, [*typed.values(), *text.values()], rows):
            yield (
                pa.table(piece.columns[: len(typed)], names=list(typed)),
                pa.table(piece.columns[len(typed) :], names=list(text)),
            )


def describe_table(table: pa.Table) -> str:
    """The size of the table, then a line for each kind of column."""
    names_by_kind: dict[str, list[str]] = {}
    for field in table.schema:
        name = field.name if field.name.isprintable() else repr(field.name)
        names_by_kind.setdefault(kind_of(field.type), []).append(name)
    lines = [f"Read {count(table.num_rows, 'row')} and {count(table.num_columns, 'column')}."]
    for kind, names in names_by_kind.items():
        rest = len(names) - MOST_NAMES_SHOWN
        more = f" and {rest:,} more" if rest > 0 else ""
        lines.append(f"  {kind}: {', '.join(names[:MOST_NAMES_SHOWN])}{more}")
    return "\n".join(lines)


def _query(source: Source, expressions: list[str]) -> str:
    columns = ", ".join(f"{sql} AS out{index}" for index, sql in enumerate(expressions))
    return f"SELECT {columns} FROM {source.rows}"


def _stream(source: Source, expressions: list[str], rows: int) -> Iterator[pa.Table]:
    for batch in source.connection.sql(_query(source, expressions)).to_arrow_reader(rows):
        yield pa.Table.from_batches([batch])
