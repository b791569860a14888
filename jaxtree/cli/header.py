"""Which line of a CSV file holds the column names."""

import csv
import statistics
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

DELIMITERS = ",;\t|"
SKIP_ADVICE = "If there are lines above the column names, pass --skip with their number."


class Header(NamedTuple):
    named_count: int  # of the wanted names
    width: int
    names: list[str]  # "" where a column has none
    delimiter: str
    start: int  # its lines, as in a slice
    stop: int


def find_header(lines: Sequence[str], wanted: Collection[str], delimiters: Iterable[str]) -> Header:
    """The first row that holds the most `wanted` names and is as wide as the table.

    DuckDB's sniffer would take `Report,,,` for the header, and `1,5;2,5` for three columns.
    """
    folded = {name.strip().casefold() for name in wanted}
    found = (row for delimiter in delimiters for row in _candidates(lines, folded, delimiter))
    return max(found, key=lambda header: (header.named_count, header.width))


def match_name(name: str, names: Collection[str]) -> str | None:
    """`name` itself, or else the only one of `names` that differs from it just in case."""
    if name in names:
        return name
    alike = [other for other in names if other.casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def _candidates(lines: Sequence[str], wanted: set[str], delimiter: str) -> Iterator[Header]:
    csv.field_size_limit(2**31 - 1)
    rows = {}
    for start in range(len(lines)):  # each afresh, so that a title's stray quote hides nothing
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        if any(cells := [cell.strip() for cell in next(reader)]):
            rows[start, start + reader.line_num] = cells
    width = max(statistics.multimode(map(len, rows.values())), default=0)
    uses, is_in_table = Counter(filter(None, chain(*rows.values()))), False
    for span, cells in rows.items():
        names = [cells[0] or "column0", *cells[1:]]  # pandas and R leave row labels unnamed
        filled = min(width, sum(map(bool, names)))
        # Below a mostly full row, a wanted name may be a mere value. Values recur or are numbers.
        if not (is_in_table and any(uses[cell] > 1 or cell[:1].isdigit() for cell in cells)):
            yield Header(
                len(wanted & set(map(str.casefold, cells))), filled, names, delimiter, *span
            )
        is_in_table |= 2 * filled > width > 1
