"""Rows in the order of their codes, and rows picked by a mask."""

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Int32, Int64, Integer

from jaxtree.kernels.backend import Backend
from jaxtree.kernels.blocks import positions, put, put_window, take, window
from jaxtree.kernels.scans import running_sums


def sort_entries(
    codes: Integer[Array, "columns rows"],
    columns: Int32[Array, " chosen"],
    groups: Int32[Array, " rows"],
    code_count: int,
    group_count: int,
    backend: Backend,
) -> Int64[Array, "chosen rows"]:
    """For each chosen column, entries (a code and its row) in order of group, then of code."""
    rows = positions(0, len(groups))
    group_starts = _starts(groups, group_count, backend) if backend is Backend.CPU else None

    def sort_column(column: Array) -> Array:
        code = codes[column].astype(jnp.int32)
        if group_starts is None:
            key, row = lax.sort((_pack(groups, code), rows), num_keys=1)
            return _pack(entry_row(key), row)
        # XLA's comparison sort is some twenty times slower on the CPU than two counting sorts.
        by_code = _deal(_pack(code, rows), code, _starts(code, code_count, backend))
        return _deal(by_code, take(groups, entry_row(by_code)), group_starts)

    return lax.map(sort_column, columns)  # one batched sort is eight times slower on a GPU


def entry_code(entries: Array) -> Array:
    return (entries >> 32).astype(jnp.int32)


def entry_row(entries: Array) -> Array:
    return entries.astype(jnp.int32)


def compact(
    mask: Bool[Array, " length"], backend: Backend
) -> tuple[Int32[Array, " length"], Int32[Array, ""]]:
    """The positions where `mask` holds, then -1s; and how many there are."""
    count = running_sums(mask.astype(jnp.int32), backend)
    unused = jnp.full(len(mask), -1, jnp.int32)
    return put(unused, jnp.where(mask, count - 1, -1), positions(0, len(mask))), count[-1]


def _pack(high: Array, low: Array) -> Array:
    return high.astype(jnp.int64) << 32 | low.astype(jnp.int64)


def _starts(keys: Array, key_count: int, backend: Backend) -> Array:
    counts = jnp.zeros(key_count, jnp.int32).at[keys].add(1, wrap_negative_indices=False)
    return running_sums(counts, backend) - counts


def _deal(items: Array, keys: Array, starts: Array) -> Array:
    """A stable counting sort, as a native loop."""

    def place(index: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        # Each target is read a step ahead. Reading before the write would make XLA copy `cursors`.
        target, cursors, placed = state
        cursors = put_window(cursors, window(keys, index, 1)[0], target + 1)
        placed = put_window(placed, target[0], window(items, index, 1))
        return window(cursors, window(keys, index + 1, 1)[0], 1), cursors, placed

    state = window(starts, keys[0], 1), starts, lax.empty(items.shape, items.dtype)
    return lax.fori_loop(jnp.int32(0), jnp.int32(len(items)), place, state)[2]
