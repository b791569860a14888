"""Working through a table a piece at a time."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from jax import Array

from jaxtree.inputs.tables import Piece, Table
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.threads import map_in_threads

Result = TypeVar("Result")


def map_pieces(
    function: Callable[[int, Piece], Result], table: Table, spans: Sequence[tuple[int, int]]
) -> list[Result]:
    """`function(first row, piece)` for each span, in threads where the table allows."""
    cells = 0 if table.is_sequential else table.row_count * table.column_count
    return map_in_threads(lambda span: function(span[0], table.piece(*span)), spans, cells)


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
