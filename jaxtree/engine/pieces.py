"""Working through a table a piece at a time."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
from jax import Array

from jaxtree.inputs.tables import Piece, Table
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.threads import core_count, map_in_threads

TASKS_A_CORE = 8

Span = tuple[int, int]  # of rows


def map_pieces[Result](
    function: Callable[[int, Piece], Result],
    table: Table,
    spans: Sequence[Span],
    cells: int = 0,
) -> list[Result]:
    """`function(first row, piece)` for each span, in threads where the table allows.

    `cells` is about how many values that reads, if not just the table's.
    """
    cells = 0 if table.is_sequential else cells or table.row_count * table.column_count
    size = max(1, len(spans) // (TASKS_A_CORE * core_count()))

    def run(first: int) -> list[Result]:
        return [function(span[0], table.piece(*span)) for span in spans[first : first + size]]

    return list(itertools.chain(*map_in_threads(run, range(0, len(spans), size), cells)))


def padded_block(values: AnyArray, size: int) -> tuple[AnyArray, bool]:
    """[rows, columns] as a contiguous block of `size` rows, and whether that is [columns, rows].

    Padding is NaN. A JAX array is left as it is, since padding it would copy it.
    """
    if isinstance(values, Array):
        return values, False
    by_column = values.strides[0] < values.strides[1] and min(values.shape) > 1
    if len(values) < size:
        padded = np.empty((size, values.shape[1]), values.dtype, "F" if by_column else "C")
        padded[: len(values)], padded[len(values) :] = values, np.nan
        values = padded
    return np.ascontiguousarray(values.T if by_column else values), by_column
