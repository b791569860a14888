"""Rows in the order of their codes, and rows picked by a mask."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Bool, Int32, Int64, Integer, UInt32

from jaxtree.kernels.blocks import for_blocks, positions, put, put_window, take, window
from jaxtree.kernels.scans import running_sums
from jaxtree.kernels.tuning import Tuning

MOST_REPEATED_MINIMA = 32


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
        by_code = deal(pack_entry(codes, rows), codes, _starts(codes, code_count, tuning))
        if groups is None or group_starts is None:
            return by_code
        return deal(by_code, take(groups, entry_row(by_code)), group_starts)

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


def nth_lowest(values: UInt32[Array, "items lanes"], count: Array | int, most: int | None) -> Array:
    """Of each lane's values, which must differ. Given `most` for `count`, it does not sort."""
    if most is None:
        return jnp.sort(values.T, axis=1)[:, count - 1]

    def next_above(_: Array, last: Array) -> Array:
        return jnp.where(values > last, values, ~jnp.uint32(0)).min(0)

    def settle_bit(step: Array, found: Array) -> Array:
        trial = found | jnp.uint32(1 << 31) >> step.astype(jnp.uint32)
        return jnp.where((values < trial).sum(0, dtype=jnp.int32) < count, trial, found)

    if most <= MOST_REPEATED_MINIMA:
        return for_blocks(count - 1, 1, next_above, values.min(0))
    return for_blocks(32, 1, settle_bit, jnp.zeros_like(values[0]))


def first_chosen(mask: Bool[Array, "items lanes"], count: int, tuning: Tuning) -> Array:
    """[count, lanes]: the first items where `mask` holds, and then the number of items."""
    item, none = positions(0, len(mask))[:, None], jnp.int32(len(mask))
    if count > MOST_REPEATED_MINIMA:
        place = running_sums(mask.astype(jnp.int32), tuning) - 1
        cells = jnp.where(mask, place, -1), positions(0, mask.shape[1])
        return put(jnp.full((count, mask.shape[1]), none), cells, item)

    def next_above(last: Array, _: None) -> tuple[Array, Array]:
        return (jnp.where(mask & (item > last), item, none).min(0),) * 2

    return lax.scan(next_above, jnp.full(mask.shape[1], -1, jnp.int32), length=count)[1]


def ranks_among_equals(
    keys: Array, run_starts: Array, marks: Array, counts: Array | None = None
) -> tuple[Array, Array]:
    """How many earlier items of its run have each item's key, by a native loop.

    `run_starts` holds a number for each item's run, which rises by at least the items in the run
    before. `marks` has a slot for each key, begins as zeros, and is returned for the next block.
    An item stands for as many as `counts` says.
    """

    def visit(index: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        mark, marks, found = state  # read a step ahead, as in `deal`
        mark = jnp.maximum(mark, window(run_starts, index, 1))
        count = 1 if counts is None else window(counts, index, 1)
        marks = put_window(marks, window(keys, index, 1)[0], mark + count)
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


def deal(
    items: Array, keys: Array, starts: Array, count: Array | None = None, out: Array | None = None
) -> Array:
    """A stable counting sort of the first `count` items into `out`, as a native loop."""

    def place(index: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        # Each target is read a step ahead. Reading before the write would make XLA copy `cursors`.
        target, cursors, placed = state
        cursors = put_window(cursors, window(keys, index, 1)[0], target + 1)
        placed = put_window(placed, target[0], window(items, index, 1))
        return window(cursors, window(keys, index + 1, 1)[0], 1), cursors, placed

    state = (
        window(starts, keys[0], 1),
        starts,
        lax.empty(items.shape, items.dtype) if out is None else out,
    )
    return lax.fori_loop(
        jnp.int32(0), jnp.int32(len(items)) if count is None else count, place, state
    )[2]
