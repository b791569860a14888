"""Values as small integers in the same order, from 1. A NaN gets 0."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int32, Integer

from jaxtree.kernels.blocks import positions, put
from jaxtree.kernels.ordering import (
    from_ordered_bits,
    keys_with_gaps_first,
)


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
    for shift in reversed(range(width.bit_length() - 1)):  # unrolled, so it fuses into one pass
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
    rows = positions(0, values.shape[1])

    def rank_column(column: Array) -> tuple[Array, Array]:
        keys, order = lax.sort((keys_with_gaps_first(column), rows), num_keys=1)
        rank = jnp.cumsum(_is_new(keys), dtype=jnp.int32)
        distinct = jnp.full(len(rows) + 1, jnp.nan, column.dtype)
        distinct = put(distinct, jnp.where(rank > 0, rank, -1), from_ordered_bits(keys))
        return put(jnp.zeros_like(rank), order, rank), distinct

    return lax.map(rank_column, values)  # one batched sort is eight times slower on a GPU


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


def smallest_distinct(values: Any, most: int) -> np.ndarray:
    """Up to `most` of a NumPy or JAX vector's distinct values, from the smallest, without NaN."""
    if isinstance(values, np.ndarray):
        found = np.unique(values)[:most]
    else:
        nan = keys_with_gaps_first(np.array([np.nan], values.dtype))[0]
        keys = np.asarray(jnp.unique(keys_with_gaps_first(values), size=most + 1, fill_value=nan))
        found = from_ordered_bits(keys[keys != nan][:most])
    return found[~np.isnan(found)].astype(np.float64)


def _is_new(sorted_keys: Any) -> Any:
    xp = sorted_keys.__array_namespace__()
    first = sorted_keys[..., :1] != np.iinfo(sorted_keys.dtype).min
    return xp.concatenate([first, sorted_keys[..., 1:] != sorted_keys[..., :-1]], axis=-1)
