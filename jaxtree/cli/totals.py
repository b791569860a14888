"""A spreadsheet's last row of totals, which would pass for an extreme case."""

import math
import re
import sys
from dataclasses import replace

from jaxtree.cli.spellings import as_number
from jaxtree.cli.table_file import TableFile
from jaxtree.export.sql_terms import literal

LABEL = r"(?i)\W*(grand |sub)?(tota(l|ls|le|les|al|ux)|sum(me|ma|a)?|gesamt\w*|итого|合计|合計)\b"
MOST_COLUMNS_ADDED = 20
FEWEST_TERMS_UNLABELLED = 5


def without_totals(file: TableFile) -> TableFile:
    """With a label, one sum is enough, and may be off by rounding. Without, half must be exact."""
    if file.is_parquet:
        return file
    last, columns = file.total("max(rowid)"), list(file.columns.values())
    is_last, above = f"rowid = {last}", replace(file, kept=f"rowid < {last}")
    # A value that other rows have too is a level, such as the company Total.
    is_labelled = any(
        re.match(LABEL, cell or "") and not above.first(own, f"{own} = {literal(cell)}")
        for own, cell in zip(columns, file.select(columns, is_last).fetchall()[0], strict=True)
    )
    numbers = [as_number(column, file.decimal_mark) for column in columns]
    stated = zip(numbers, file.select(numbers, is_last).fetchall()[0], strict=True)
    totals = [(number, total) for number, total in stated if total][:MOST_COLUMNS_ADDED]
    fewest, tolerance = (1, 0.01) if is_labelled else (FEWEST_TERMS_UNLABELLED, 1e-9)
    sum_count = sum(
        # Small numbers of both signs often add up to one of them by chance.
        (is_labelled or not _reaches(above, number, abs(total)))
        and math.isclose(
            total, above.total(f"sum({number})", f"isfinite({number})"), rel_tol=tolerance
        )
        and above.total(where=f"{number} <> 0") >= fewest
        for number, total in totals
    )
    if sum_count and (is_labelled or sum_count >= len(totals) / 2):
        return file.without(is_last, "Left out 1 row, the last, which holds totals.")
    note = "Note: the last row is labelled as totals but holds no column's sum, so it is kept."
    return replace(file, notes=(*file.notes, note)) if is_labelled else file


def _reaches(file: TableFile, number: str, size: float) -> bool:
    """Whether any finite number is so large. In most tables the first rows settle it."""
    is_large = f"abs({number}) BETWEEN '{size!r}'::DOUBLE AND {sys.float_info.max!r}"
    return file.first("'yes'", is_large) is not None
