"""Refusing gaps and infinities by their row in the file, which the estimators do not know."""

import pyarrow as pa
import pyarrow.compute as pc


def reject_gaps(column: pa.ChunkedArray, rows: pa.ChunkedArray, name: str, flag: str) -> None:
    if len(gaps := rows.filter(pc.is_null(column, nan_is_null=True))):
        raise ValueError(
            f"Column {name!r} is empty in {len(gaps):,} of {len(column):,} rows, first in data row "
            f"{gaps[0].as_py():,}, but {flag} needs a value in each. Fill or remove those rows."
        )


def reject_infinities(table: pa.Table, rows: pa.ChunkedArray) -> None:
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_floating(column.type) and len(found := rows.filter(pc.is_inf(column))):
            raise ValueError(
                f"Column {name!r} holds infinity, first in data row {found[0].as_py():,}. Correct "
                "it, or pass --na with its spelling to read it as a gap."
            )
