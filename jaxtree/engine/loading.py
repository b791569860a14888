"""Moving a table to its devices a piece at a time, converting each piece as it arrives."""

from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxtree.core.binning import ColumnBins
from jaxtree.core.tree import GAP
from jaxtree.engine.dataset import survey_table
from jaxtree.engine.pieces import Span, padded_block
from jaxtree.engine.placement import Placement
from jaxtree.inputs.tables import Piece, Table, odd_columns
from jaxtree.kernels.blocks import AnyArray, block_dividing, positions, window
from jaxtree.kernels.devices import committed_to
from jaxtree.kernels.programs import program
from jaxtree.kernels.threads import core_count, in_threads
from jaxtree.kernels.tuning import Tuning

RESIDENT_CELLS = 1 << 29
RESIDENT_PARTS = 10  # a conversion's temporaries are a few times its input
TEMPORARY_CELL_BYTES = 24
MOST_PIECES_AHEAD = 16


class Conversion(NamedTuple):
    """Functions of a piece's values, as [columns, rows], and of some tables."""

    convert: Callable[..., Array]  # gives what to store
    flag: Callable[..., Array] | None = None  # is also given that, and flags some columns
    # Both at once, from [rows, columns], where the tuning has a kernel for them.
    by_kernel: Callable[..., tuple[Array, Array | None] | None] | None = None


class Loaded(NamedTuple):
    converted: Array  # [columns, slots]
    flagged: list[tuple[Span, Array | None]]  # by piece
    has_gaps: np.ndarray  # by column; none, unless it `checks_on_arrival`


class _Arrived(NamedTuple):
    """It stays on the device, where a number from the host would queue behind the next pieces."""

    next_slot: AnyArray
    odd: AnyArray  # the `odd_columns` of the rows before it


class Loader(NamedTuple):
    """Categorical and wide columns get their codes on the host, and then pass through as floats."""

    table: Table
    placement: Placement
    dtype: np.dtype
    wide: dict[int, ColumnBins]

    @property
    def is_precoded(self) -> np.ndarray:
        is_precoded = self.table.schema.is_categorical
        is_precoded[list(self.wide)] = True
        return is_precoded

    def values_of(self, piece: Piece) -> AnyArray:
        values = piece.values.astype(self.dtype, copy=bool(self.wide))
        for index, bins in self.wide.items():
            exact = piece.exact_column(index)
            code = np.searchsorted(bins.upper, exact) + 1
            values[:, index] = np.where(np.isnan(exact), np.nan, code)
        return values

    def load(self, conversion: Conversion, tables: object, dtype: np.dtype) -> Loaded:
        """Write each piece into its device's block."""
        table, placement, (convert, flag, _) = self.table, self.placement, conversion
        cells = RESIDENT_CELLS if table.is_resident else placement.tuning.upload_cells
        size = block_dividing(placement.capacity, max(1024, cells // table.column_count))
        shape, tuning = (table.column_count, placement.capacity), placement.tuning
        blocks = []
        for share in placement.shares:
            with jax.default_device(share.device):  # outside a program, this takes a millisecond
                blocks.append(_blank(shape=shape, dtype=np.dtype(dtype)))
        pieces, flagged, own_tables = list(placement.pieces(size)), [], [tables] * len(blocks)
        if len(pieces) > 1:  # as arguments they travel faster, but again with each piece
            own_tables = [jax.device_put(tables, share.device) for share in placement.shares]
        is_checked = checks_on_arrival(table, placement)
        nothing = _Arrived(np.zeros((), np.int32), np.zeros((2, table.column_count), bool))
        arrived = [nothing] * len(blocks)

        def uploaded(piece: tuple[int, int, int]) -> tuple[Array, bool]:
            values, by_column = padded_block(self.values_of(table.piece(*piece[1:])), size)
            values = committed_to(values, placement.shares[piece[0]].device)
            return values.block_until_ready() if is_checked else values, by_column

        def converted(piece: tuple[int, int, int]) -> tuple[Array, Array | None]:
            """Programs apart from the write, or XLA's CPU compiler would fuse them and be slow."""
            (values, by_column), own = uploaded(piece), own_tables[piece[0]]
            result = _applied(values, own, function=convert, by_column=by_column)
            flags = flag and _applied(values, own, result, function=flag, by_column=by_column)
            return jax.block_until_ready((result, flags))

        ahead = 1 if table.is_sequential else min(2 * core_count(), MOST_PIECES_AHEAD)
        with (
            closing(in_threads(uploaded, pieces, ahead)) as uploads,
            closing(in_threads(converted, pieces, ahead)) as results,
        ):
            for index, start, stop in pieces:
                block, own, share = blocks[index], own_tables[index], placement.shares[index]
                first = np.int32(start - share.start)
                if table.is_resident:
                    values = uploaded((index, start, stop))[0]
                    part = _part_rows(table, placement, len(values))
                    blocks[index], flags = _write_in_parts(
                        block, values, own, first, conversion=conversion, size=part, tuning=tuning
                    )
                elif is_checked:
                    values, by_column = next(uploads)
                    blocks[index], flags, arrived[index] = _check_and_write(
                        block,
                        values,
                        own,
                        arrived[index],
                        np.int32(share.stop - share.start),
                        conversion=conversion,
                        by_column=by_column,
                        tuning=tuning,
                    )
                else:
                    result, flags = next(results)
                    blocks[index] = _write(block, result, first)
                flagged.append(((start, stop), flags))
        has_gaps, has_infinity = np.any(jax.device_get([own.odd for own in arrived]), axis=0)
        if has_infinity.any():
            survey_table(table, None)  # which names its first row
        return Loaded(placement.join(blocks), flagged, has_gaps)


def checks_on_arrival(table: Table, placement: Placement) -> bool:
    """Whether the device looks for gaps and infinity, which takes the host as long as an upload."""
    is_plain_upload = not (table.is_resident or table.is_sequential or placement.is_shared)
    return is_plain_upload and not placement.tuning.is_scalar


def loading_bytes(table: Table, placement: Placement) -> int:
    """The temporaries of the conversions under way."""
    rows = _part_rows(table, placement, placement.capacity)
    if not table.is_resident:
        rows = min(rows * MOST_PIECES_AHEAD, placement.capacity)
    return TEMPORARY_CELL_BYTES * rows * table.column_count


def _part_rows(table: Table, placement: Placement, row_count: int) -> int:
    least = max(1024, placement.tuning.upload_cells // table.column_count)
    return min(row_count, max(least, table.is_resident * -(-row_count // RESIDENT_PARTS)))


@program()
def _blank(*, shape: tuple[int, int], dtype: np.dtype) -> Array:
    """Gaps, as values or as codes."""
    return jnp.full(shape, np.nan if dtype.kind == "f" else GAP, dtype)


@program()
def _applied(
    values: Array, *others: object, function: Callable[..., Array], by_column: bool
) -> Array:
    return function(values if by_column else values.T, *others)


@program(donate=("block",))
def _write(block: Array, piece: Array, first: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(block, piece, first, 1)


@program(donate=("block",))
def _write_in_parts(
    block: Array,
    values: Array,
    tables: object,
    first: Array,
    *,
    conversion: Conversion,
    size: int,
    tuning: Tuning,
) -> tuple[Array, Array | None]:
    by_kernel, is_flagged = conversion.by_kernel, conversion.flag is not None
    if by_kernel and (found := by_kernel(values, tables, tuning, is_flagged)):
        return lax.dynamic_update_slice_in_dim(block, found[0], first, 1), found[1]

    def write(block: Array, start: Array) -> tuple[Array, Array | None]:
        # Sliced from the table as it is, XLA would first transpose the whole of it.
        part = window(values.ravel(), start * values.shape[1], size * values.shape[1])
        part = part.reshape(size, -1).T
        piece = lax.optimization_barrier(conversion.convert(part, tables))
        flags = conversion.flag and conversion.flag(part, tables, piece)
        return lax.dynamic_update_slice_in_dim(block, piece, first + start, 1), flags

    starts = jnp.minimum(jnp.arange(0, len(values), size, jnp.int32), len(values) - size)
    block, flags = lax.scan(write, block, starts)
    return block, None if flags is None else flags.any(0)


@program(donate=("block",))
def _check_and_write(
    block: Array,
    values: Array,
    tables: object,
    arrived: _Arrived,
    row_count: Array,
    *,
    conversion: Conversion,
    by_column: bool,
    tuning: Tuning,
) -> tuple[Array, Array | None, _Arrived]:
    values, (first, odd) = values.T if by_column else values, arrived
    odd |= odd_columns(jnp.where(positions(first, len(values))[:, None] < row_count, values, 0))
    written = _write_in_parts(
        block, values, tables, first, conversion=conversion, size=len(values), tuning=tuning
    )
    return *written, _Arrived(first + len(values), odd)
