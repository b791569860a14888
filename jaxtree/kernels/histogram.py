"""Counts or integer sums of rows by (column, key, code)."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap, sequential_vmap
from jax.typing import DTypeLike
from jaxtyping import Int32, Integer

from jaxtree.kernels.blocks import block_dividing, for_blocks, positions, round_up, take, window

CACHED_ROWS = 16384
SPARE_KEYS = 8  # with only one, each skipped row would wait for the one before
SCATTERED_CELLS = 1 << 29
COPIED_CELLS = 1 << 26
MOST_COPIES = 16


class KeyedRows(NamedTuple):
    """What to sum. A row whose key is `key_count` or more is skipped."""

    keys: Integer[Array, " rows"]
    addends: Integer[Array, " rows"] | None  # None counts the rows, as int32
    key_count: int
    # Promises that no counted row has a key, or a position, this high.
    used_keys: Array | int
    used_rows: Array | int
    codes_by_row: Array | None = None  # from `transposed`, if the caller keeps that between calls

    @property
    def dtype(self) -> DTypeLike:
        return jnp.int32 if self.addends is None else self.addends.dtype


# From codes [columns, rows], the chosen columns (None for all), the rows and the number of codes,
# to [chosen, keys, codes].
Form = Callable[[Array, Array | None, KeyedRows, int], Array]


def column_by_column(
    codes: Integer[Array, "columns rows"],
    columns: Int32[Array, " chosen"] | None,
    rows: KeyedRows,
    code_count: int,
) -> Integer[Array, "counted keys codes"]:
    """One column's table stays in cache. Skipped rows land in spare keys, to save a branch."""
    columns = positions(0, len(codes)) if columns is None else columns
    row_count, key_count = len(rows.keys), rows.key_count
    size = block_dividing(row_count, min(CACHED_ROWS, max(4096, row_count // 8)))
    spare = key_count + (positions(0, size) & SPARE_KEYS - 1)
    ones = lax.optimization_barrier(jnp.ones(size, jnp.int32))  # or made again for each block
    # Columns of a few codes share one scatter into their joint table, whose margins are theirs.
    joint = 1
    while joint < min(len(columns), 4) and key_count * code_count ** (joint + 1) <= row_count // 8:
        joint += 1
    empty = jnp.zeros((key_count + SPARE_KEYS) * code_count**joint, rows.dtype)

    def count_columns(group: Array) -> Array:
        def add_block(first: Array, table: Array) -> Array:
            cell = window(rows.keys, first, size).astype(jnp.int32)
            cell = jnp.where(cell < key_count, cell, spare)
            for column in group:
                code = lax.dynamic_slice(
                    codes, (column, first), (1, size), allow_negative_indices=False
                )
                cell = cell * code_count + code[0].astype(jnp.int32)
            addend = ones if rows.addends is None else window(rows.addends, first, size)
            return table.at[cell].add(addend, mode="promise_in_bounds", wrap_negative_indices=False)

        table = for_blocks(rows.used_rows, size, add_block, empty)
        margins = (
            table.reshape(key_count + SPARE_KEYS, code_count**n, code_count, -1)
            for n in range(joint)
        )
        return jnp.stack([margin.sum((1, 3), dtype=table.dtype)[:key_count] for margin in margins])

    groups = take(columns, positions(0, round_up(len(columns), joint))).reshape(-1, joint)
    return lax.map(count_columns, groups).reshape(-1, key_count, code_count)[: len(columns)]


def with_private_copies(
    codes: Integer[Array, "columns rows"],
    columns: Int32[Array, " chosen"] | None,
    rows: KeyedRows,
    code_count: int,
) -> Integer[Array, "counted keys codes"]:
    """Neighbouring threads add to different columns, and neighbouring rows to different copies.

    Otherwise they queue for the same few cells, which took 20 to 43 ms in place of 4 to 13.
    """
    shape = (len(codes if columns is None else columns), rows.key_count, code_count)
    cells = shape[0] * shape[1] * shape[2]
    copies = private_copies(cells)
    size = block_dividing(len(rows.keys), max(1024, SCATTERED_CELLS // shape[0]))

    def count(
        keys: Array,
        codes: Array,
        by_row: Array | None,
        columns: Array | None,
        addends: Array | None,
    ) -> Array:
        def add_block(first: Array, table: Array) -> Array:
            if by_row is not None and columns is None and size == len(keys):
                code = by_row
            else:
                code = lax.dynamic_slice_in_dim(codes, first, size, 1)
                code = transposed(code if columns is None else take(code, columns))
            key = window(keys, first, size).astype(jnp.int32)
            copy = lax.rem(positions(0, size), jnp.int32(copies))
            # A skipped row goes past the last copy. A comparison would take a kernel of its own.
            copy += (shape[1] - 1 - key >> 31) & copies
            table_row = (copy * shape[0])[:, None] + positions(0, shape[0])
            cell = (table_row * shape[1] + key[:, None]) * code_count + code.reshape(size, -1)
            addend = 1 if addends is None else window(addends, first, size)[:, None]
            return table.at[cell].add(addend, mode="drop", wrap_negative_indices=False)

        empty = jnp.zeros(copies * cells, rows.dtype)
        table = for_blocks(len(keys), size, add_block, empty, len(keys))
        # As a reduction over a reshaped table, this took 25 to 80 times as long on an H100.
        return functools.reduce(jnp.add, jnp.split(table, copies)).reshape(shape)

    def count_in_turn(
        _: int, is_batched: list[bool], keys: Array, *rest: Array
    ) -> tuple[Array, bool]:
        """Or each member of a batch would need its own copies. Narrow keys save traffic."""
        axes = jax.tree.map(lambda own: 0 if own else None, tuple(is_batched))
        narrow_keys = keys.astype(np.min_scalar_type(shape[1]))
        return jax.vmap(sequential_vmap(count), axes)(narrow_keys, *rest), True

    count_any = custom_vmap(count)
    count_any.def_vmap(count_in_turn)
    keys = jnp.minimum(rows.keys.astype(jnp.int32), shape[1])
    return count_any(keys, codes, rows.codes_by_row, columns, rows.addends)


def transposed(codes: Integer[Array, "columns rows"]) -> Integer[Array, " rows*columns"]:
    """As bytes: XLA would rather transpose the cells, at four times the size."""
    return lax.optimization_barrier(codes.T.ravel())


def private_copies(cells: int) -> int:
    """A table too large for many copies has too many cells for rows to queue on."""
    return max(1, min(MOST_COPIES, COPIED_CELLS // cells))
