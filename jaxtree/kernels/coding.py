"""Values as small integers in the same order, from 1. A NaN gets 0."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int32, Integer

from jaxtree.kernels.blocks import AnyArray, for_blocks, positions, power_below, put
from jaxtree.kernels.ordering import from_ordered_bits, keys_with_gaps_first
from jaxtree.kernels.sorting import sort_keys

GUIDED_STEPS = (2, 4)
MOST_GUIDE_CELLS = 4096
MOST_COMPARED_VALUES = 32


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Guide:
    """Where to start each search, by the leading bits of a value, so that few steps are left.

    Half of all floats are nearer to zero than any edge, so those within `idle` count as zero.
    """

    low: Integer[AnyArray, "columns 1"]
    high: Integer[AnyArray, "columns 1"]
    idle: Integer[AnyArray, "columns 1"]
    shift: Integer[AnyArray, "columns 1"]
    first: Integer[AnyArray, "columns cells"]
    # Each column has its own number of steps, or all have the same.
    own_steps: Int32[AnyArray, " columns"] | None = None
    steps: int = dataclasses.field(default=0, metadata={"static": True})

    def cells(self, bits: AnyArray) -> AnyArray:
        def coarse(bits: AnyArray) -> AnyArray:
            return (bits - bits.clip(-self.idle, self.idle)) >> self.shift

        return (coarse(bits.clip(self.low, self.high)) - coarse(self.low)).astype(np.int32)


def guide_for(
    edges: Integer[np.ndarray, "columns width"], row_count: int, *, by_column: bool
) -> Guide | None:
    """None where there are too few rows to repay it, or shared steps would be too many."""
    size, edges = min(MOST_GUIDE_CELLS, power_below(row_count // 32)), after_gaps(edges)
    if size < edges.shape[1]:
        return None
    is_finite = edges < edges[:, -1:]
    low = edges[:, 1:2]
    high = np.where(is_finite, edges, low).max(1, keepdims=True).clip(low)
    sizes = np.where(is_finite & (edges != 0), abs(edges), edges[:, -1:])[:, 1:]
    idle = sizes.min(1, keepdims=True) - 1
    span = np.subtract(*(end - end.clip(-idle, idle) for end in (high, low)), dtype=float)
    shift = np.ceil(np.log2(np.maximum(span / (size - 3), 1))).astype(edges.dtype)
    guide = Guide(low, high, idle, shift, np.empty(0, np.int32))
    cell = guide.cells(edges) + size * np.arange(len(edges))[:, None]
    counts = np.bincount(cell[is_finite], minlength=size * len(edges)).reshape(-1, size)

    def first_for(steps: np.ndarray | int) -> np.ndarray:
        first = np.minimum(counts.cumsum(1) - counts, edges.shape[1] - (1 << steps))
        return first.astype(code_type(edges.shape[1] - 1))

    if by_column:
        own = np.frexp(counts.max(1))[1]
        return dataclasses.replace(guide, first=first_for(own[:, None]), own_steps=own)
    for steps in GUIDED_STEPS:
        if counts.max() < 1 << steps < edges.shape[1]:
            return dataclasses.replace(guide, first=first_for(steps), steps=steps)
    return None


def code_by_edges(
    values: Float[Array, "columns rows"],
    edges: Integer[Array, "columns width"],
    guide: Guide | None = None,
) -> Int32[Array, "columns rows"]:
    """One more than the number of edges below each value.

    `edges` are ordered bits, padded with infinity to a power of two, at least twice.
    """
    bits, width = keys_with_gaps_first(values), edges.shape[1]
    column, steps = positions(0, len(edges))[:, None], width.bit_length() - 1
    place, flat = jnp.broadcast_to(column * width, values.shape), after_gaps(edges).ravel()

    if guide is not None:
        cell, steps = column * guide.first.shape[1] + guide.cells(bits), guide.steps
        place += _read(jnp.ravel(guide.first), cell)
    for shift in reversed(range(steps)):  # unrolled: a loop is far slower
        place = _search_step(flat, bits, place, shift)
    return place - column * width


def code_column(
    values: Float[Array, " rows"], edges: Integer[Array, " width"], guide: Guide | None
) -> Int32[Array, " rows"]:
    """`code_by_edges` for a CPU, with one column of a guide that is `by_column`.

    Each step is a pass of its own. Fused with a gather, comparisons become branches that the
    processor cannot predict, and take four times as long.
    """
    bits, edges = keys_with_gaps_first(values), after_gaps(edges[None])[0]
    place, steps = jnp.zeros(len(bits), jnp.int32), jnp.int32(len(edges).bit_length() - 1)
    if guide is not None:
        cell, steps = lax.optimization_barrier(guide.cells(bits)), jnp.asarray(guide.own_steps)
        place += _read(jnp.asarray(guide.first), cell)
    return for_blocks(
        steps, 1, lambda step, place: _search_step(edges, bits, place, steps - 1 - step), place
    )


def _search_step(edges: Array, bits: Array, place: Array, shift: Array | int) -> Array:
    return place + ((bits > _read(edges, place + ((1 << shift) - 1))).astype(jnp.int32) << shift)


def _read(table: Array, index: Array) -> Array:
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def after_gaps[Values: (np.ndarray, Array)](edges: Values) -> Values:
    """A first edge that only gaps do not pass spares a second look at the values."""
    lowest = np.iinfo(edges.dtype).min
    return edges.__array_namespace__().pad(edges[:, :-1], ((0, 0), (1, 0)), constant_values=lowest)


def rank_on_device(
    values: Float[Array, "columns rows"],
) -> tuple[Int32[Array, "columns rows"], Float[Array, "columns rows+1"]]:
    """Each value's rank among its column's distinct values, and the value of each rank.

    Ranks that do not occur have the value NaN.
    """

    def rank_column(column: Array) -> tuple[Array, Array]:
        keys, order = sort_keys(keys_with_gaps_first(column))
        rank = jnp.cumsum(_is_new(keys), dtype=jnp.int32)
        distinct = jnp.full(len(column) + 1, jnp.nan, column.dtype)
        distinct = put(distinct, jnp.where(rank > 0, rank, -1), from_ordered_bits(keys))
        return put(jnp.zeros_like(rank), order, rank), distinct

    return lax.map(rank_column, values)


def rank_on_host(values: np.ndarray, codes: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """`rank_on_device` with NumPy's sort, which is far faster on a CPU. Returns the top ranks.

    Writes into `codes` and `distinct`, which are contiguous and may be wider than `values`.
    """
    keys = keys_with_gaps_first(np.ascontiguousarray(values))
    if len(keys) == 1 and (top := _rank_few(keys[0], codes[0], distinct[0])) is not None:
        return np.array([top])
    if keys.dtype == np.int32:  # a plain sort is three times as fast as an argsort
        packed = keys.astype(np.int64, order="C") << 32
        packed |= np.arange(keys.shape[1])
        packed.sort(axis=1)
        keys, order = (packed >> 32).astype(np.int32), packed & 0xFFFFFFFF
    else:
        order = np.argsort(keys, axis=1)
        keys = np.take_along_axis(keys, order, axis=1)
    rank = np.cumsum(_is_new(keys), axis=1, dtype=np.int32)
    column = np.arange(len(keys))[:, None]
    codes.ravel()[order + column * codes.shape[1]] = rank
    distinct.ravel()[rank + column * distinct.shape[1]] = from_ordered_bits(keys)
    return rank[:, -1]


def _rank_few(keys: np.ndarray, codes: np.ndarray, distinct: np.ndarray) -> int | None:
    """Ranks a column of a few values, such as 0 and 1, without sorting it. None for any other."""
    gap = np.iinfo(keys.dtype).min
    seen = np.union1d(keys[:: max(1, len(keys) // 1024)], np.array([gap], keys.dtype))
    if len(seen) > MOST_COMPARED_VALUES:
        return None
    rank = sum((keys >= key for key in seen[1:]), np.zeros(len(keys), np.int8))
    if (seen.take(rank) != keys).any():
        return None
    codes[: len(keys)], distinct[1 : len(seen)] = rank, from_ordered_bits(seen[1:])
    return len(seen) - 1


def code_type(code_count: int) -> np.dtype:
    """The smallest type that holds every number below `code_count`."""
    return np.dtype(
        np.uint8 if code_count <= 256 else np.uint16 if code_count <= 65536 else np.int32
    )


def _is_new[Values: (np.ndarray, Array)](sorted_keys: Values) -> Values:
    """Marks the first of each value in sorted `keys_with_gaps_first`, but for the gaps."""
    xp = sorted_keys.__array_namespace__()
    first = sorted_keys[..., :1] != np.iinfo(sorted_keys.dtype).min
    return xp.concatenate([first, sorted_keys[..., 1:] != sorted_keys[..., :-1]], axis=-1)
