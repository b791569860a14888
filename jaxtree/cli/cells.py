"""Refusing gaps and infinities by their row in the file, which the estimators do not know."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def reject_gaps(column: Any, name: str, flag: str) -> None:
    is_gap = pc.is_null(column, nan_is_null=True)
    if gap_count := pc.sum(is_gap).as_py():
        raise ValueError(
            f"Column {name!r} is empty in {gap_count:,} of {len(column):,} rows, first in data row "
            f"{_first_row(is_gap):,}, but {flag} needs a value in each. Fill or remove those rows."
        )


def reject_infinities(table: pa.Table, rows_before: int = 0) -> None:
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_floating(column.type) and (row := _first_row(pc.is_inf(column))):
            raise ValueError(
                f"Column {name!r} holds infinity, first in data row {rows_before + row:,}. Correct "
                "it, or pass --na with its spelling to read it as a gap."
            )


def _first_row(is_found: Any) -> int:
    """Counting from 1, or 0 if there is none."""
    return pc.index(is_found, True).as_py() + 1
