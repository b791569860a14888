"""Counts or integer sums of rows by (column, key, code)."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Int32, Int64, Integer

from jaxtree.kernels.backend import Backend
from jaxtree.kernels.blocks import block_dividing, for_blocks, positions, round_up, take, window

CPU_BLOCK_ROWS = 16384
SPARE_KEYS = 8  # with only one, each skipped row would wait for the one before
XLA_BLOCK_CELLS = 1 << 25
XLA_TABLE_CELLS = 1 << 24
MOST_COPIES = 16


def histogram(
    codes: Integer[Array, "columns rows"],
    columns: Int32[Array, " chosen"],
    keys: Int32[Array, " rows"],
    addends: Int64[Array, " rows"] | None,
    *,
    key_count: int,
    code_count: int,
    used_keys: Any,
    used_rows: Any,
    backend: Backend,
) -> Integer[Array, "chosen keys codes"]:
    """Sum `addends` as int64, or count rows as int32. A row whose key is `key_count` is skipped.

    `used_keys` and `used_rows` promise that no other row has a key, or a position, that high.
    """
    if backend is Backend.HOPPER:
        from jaxtree.kernels import hopper  # Pallas takes a while to import

        if hopper.accepts(codes):
            tables = hopper.histogram(codes, columns, keys, addends, key_count, used_keys)
            return tables[..., :code_count]
    scatter = _column_by_column if backend is Backend.CPU else _with_private_copies
    return scatter(codes, columns, keys, addends, key_count, code_count, used_rows)


def _column_by_column(
    codes: Array,
    columns: Array,
    keys: Array,
    addends: Array | None,
    key_count: int,
    code_count: int,
    used_rows: Any,
) -> Array:
    """One column's table stays in cache. Skipped rows land in spare keys, to save a branch."""
    size = block_dividing(len(keys), min(CPU_BLOCK_ROWS, max(4096, len(keys) // 8)))
    keys = jnp.where(keys < key_count, keys, key_count + (positions(0, len(keys)) & SPARE_KEYS - 1))
    # Columns of a few codes share one scatter into their joint table, whose margins are theirs.
    joint = 1
    while joint < min(len(columns), 4) and key_count * code_count ** (joint + 1) <= len(keys) // 8:
        joint += 1
    empty = jnp.zeros((key_count + SPARE_KEYS) * code_count**joint, _dtype(addends))

    def count_columns(group: Array) -> Array:
        def add_block(first: Array, table: Array) -> Array:
            cell = window(keys, first, size)
            for column in group:
                code = lax.dynamic_slice(
                    codes, (column, first), (1, size), allow_negative_indices=False
                )
                cell = cell * code_count + code[0].astype(jnp.int32)
            addend = 1 if addends is None else window(addends, first, size)
            return table.at[cell].add(addend, mode="promise_in_bounds", wrap_negative_indices=False)

        table = for_blocks(0, used_rows, size, add_block, empty)
        margins = (
            table.reshape(key_count + SPARE_KEYS, code_count**n, code_count, -1)
            for n in range(joint)
        )
        return jnp.stack([margin.sum((1, 3), dtype=table.dtype)[:key_count] for margin in margins])

    groups = take(columns, positions(0, round_up(len(columns), joint))).reshape(-1, joint)
    return lax.map(count_columns, groups).reshape(-1, key_count, code_count)[: len(columns)]


def _with_private_copies(
    codes: Array,
    columns: Array,
    keys: Array,
    addends: Array | None,
    key_count: int,
    code_count: int,
    used_rows: Any,
) -> Array:
    """Neighbouring rows add into different copies of the table, so they do not queue on a cell."""
    shape = (len(columns), key_count, code_count)
    copies = max(1, min(MOST_COPIES, XLA_TABLE_CELLS // (shape[0] * shape[1] * shape[2])))
    size = block_dividing(len(keys), max(1024, XLA_BLOCK_CELLS // len(columns)))
    lane = positions(0, size) % copies * (shape[0] * shape[1] * shape[2])
    column_start = positions(0, len(columns))[:, None] * (key_count * code_count)

    def add_block(first: Array, table: Array) -> Array:
        code = lax.dynamic_slice_in_dim(codes, first, size, 1)[columns].astype(jnp.int32)
        key = window(keys, first, size)
        cell = jnp.where(key < key_count, lane + column_start + key * code_count + code, -1)
        addend = 1 if addends is None else window(addends, first, size)
        return table.at[cell].add(addend, mode="drop", wrap_negative_indices=False)

    empty = jnp.zeros(copies * shape[0] * shape[1] * shape[2], _dtype(addends))
    table = for_blocks(0, used_rows, size, add_block, empty)
    return table.reshape(copies, *shape).sum(0, dtype=table.dtype)


def _dtype(addends: Array | None) -> Any:
    return jnp.int32 if addends is None else jnp.int64
