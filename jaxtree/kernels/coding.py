"""Values as small integers in the same order, from 1. A NaN gets 0."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int32, Integer

from jaxtree.kernels.blocks import positions, put
from jaxtree.kernels.ordering import Values, from_ordered_bits, keys_with_gaps_first
from jaxtree.kernels.sorting import sort_keys


def code_by_edges(
    values: Float[Array, "columns rows"], edges: Integer[Array, "columns width"]
) -> Int32[Array, "columns rows"]:
    """One more than the number of edges below each value.

    `edges` are ordered bits, padded with infinity to a power of two, at least twice.
    """
    bits, width = keys_with_gaps_first(values), edges.shape[1]
    # A first edge that only gaps do not pass spares a second look at the values.
    edges = jnp.pad(edges[:, :-1], ((0, 0), (1, 0)), constant_values=np.iinfo(edges.dtype).min)
    start = positions(0, len(edges))[:, None] * width
    place, flat = jnp.broadcast_to(start, values.shape), edges.ravel()
    for shift in reversed(range(width.bit_length() - 1)):  # unrolled: a loop is far slower
        step = 1 << shift
        edge = flat.at[place + (step - 1)].get(
            mode="promise_in_bounds", wrap_negative_indices=False
        )
        place += (bits > edge).astype(jnp.int32) << shift
    return place - start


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
    keys = keys_with_gaps_first(values)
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


def code_type(code_count: int) -> np.dtype:
    """The smallest type that holds every number below `code_count`."""
    return np.dtype(
        np.uint8 if code_count <= 256 else np.uint16 if code_count <= 65536 else np.int32
    )


def _is_new(sorted_keys: Values) -> Values:
    """Marks the first of each value in sorted `keys_with_gaps_first`, but for the gaps."""
    xp = sorted_keys.__array_namespace__()
    first = sorted_keys[..., :1] != np.iinfo(sorted_keys.dtype).min
    return xp.concatenate([first, sorted_keys[..., 1:] != sorted_keys[..., :-1]], axis=-1)
