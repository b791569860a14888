"""Rows in the order of their codes, and rows picked by a mask."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Bool, Int32, Int64, Integer

from jaxtree.kernels.blocks import positions, put, put_window, take, window
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.tuning import Tuning


@sequential_vmap  # a batched sort is eight times slower on a GPU
def sort_keys(
    keys: Integer[Array, " rows"],
) -> tuple[Integer[Array, " rows"], Int32[Array, " rows"]]:
    """The keys in order, and the row of each. Ties keep their order.

    XLA's radix sort takes one unsigned key and one payload. Anything else is sorted by comparing.
    """
    sign, unsigned = keys.dtype.type(jnp.iinfo(keys.dtype).min), f"u{keys.dtype.itemsize}"
    ordered, rows = lax.sort(((keys ^ sign).view(unsigned), positions(0, len(keys))), num_keys=1)
    return ordered.view(keys.dtype) ^ sign, rows


def entry_sorter(
    groups: Int32[Array, " rows"] | None, code_count: int, group_count: int, tuning: Tuning
) -> Callable[[Int32[Array, " rows"]], Int64[Array, " rows"]]:
    """Turns a column of codes into entries (a code and its row), by group and then by code."""
    is_counted = tuning.is_scalar  # there XLA's comparison sort is twenty times slower
    group_starts = (
        _starts(groups, group_count, tuning) if is_counted and groups is not None else None
    )

    def sort(codes: Array) -> Array:
        rows = positions(0, len(codes))
        if not is_counted:
            key = codes if groups is None else pack_entry(groups, codes)
            key, rows = sort_keys(key)
            return pack_entry(key.astype(jnp.int32), rows)
        by_code = _deal(pack_entry(codes, rows), codes, _starts(codes, code_count, tuning))
        if groups is None or group_starts is None:
            return by_code
        return _deal(by_code, take(groups, entry_row(by_code)), group_starts)

    return sort


def pack_entry(high: Array, low: Array) -> Array:
    return high.astype(jnp.int64) << 32 | low.astype(jnp.int64)


def entry_code(entries: Array) -> Array:
    return (entries >> 32).astype(jnp.int32)


def entry_row(entries: Array) -> Array:
    return entries.astype(jnp.int32)


def compact(
    mask: Bool[Array, " length"], tuning: Tuning
) -> tuple[Int32[Array, " length"], Int32[Array, ""]]:
    """The positions where `mask` holds, then -1s; and how many there are."""
    count = running_sums(mask.astype(jnp.int32), tuning)
    unused = jnp.full(len(mask), -1, jnp.int32)
    return put(unused, jnp.where(mask, count - 1, -1), positions(0, len(mask))), count[-1]


def ranks_among_equals(keys: Array, run_starts: Array, marks: Array) -> tuple[Array, Array]:
    """How many earlier items of its run have each item's key, by a native loop.

    `run_starts` holds the position at which each item's run begins. `marks` has a slot for each
    key, begins as zeros, and is returned for the next block.
    """

    def visit(index: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        mark, marks, found = state  # read a step ahead, as in `_deal`
        mark = jnp.maximum(mark, window(run_starts, index, 1))
        marks = put_window(marks, window(keys, index, 1)[0], mark + 1)
        return (
            window(marks, window(keys, index + 1, 1)[0], 1),
            marks,
            put_window(found, index, mark),
        )

    state = window(marks, keys[0], 1), marks, lax.empty(keys.shape, marks.dtype)
    _, marks, found = lax.fori_loop(jnp.int32(0), jnp.int32(len(keys)), visit, state)
    return found - run_starts, marks


def _starts(keys: Array, key_count: int, tuning: Tuning) -> Array:
    counts = jnp.zeros(key_count, jnp.int32).at[keys].add(1, wrap_negative_indices=False)
    return running_sums(counts, tuning) - counts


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
