"""Running sums of integers, plain and segmented."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool

from jaxtree.kernels.backend import Backend
from jaxtree.kernels.blocks import positions


def running_sums(
    values: Any,
    backend: Backend,
    *,
    axis: int = 0,
    starts: Bool[Array, " length"] | None = None,
    carried: Any = None,
) -> Any:
    """Inclusive sums along `axis` of each array in a pytree, begun afresh wherever `starts`.

    `carried` holds the sums that the first segment brings from an earlier block.
    """
    if carried is None:
        carried = jax.tree.map(lambda array: jnp.zeros_like(_item(array, 0, axis)), values)
    scan = _in_sequence if backend is Backend.CPU else _in_parallel
    return jax.tree.map(lambda array, total: scan(array, starts, total, axis), values, carried)


def _in_sequence(values: Array, starts: Array | None, carried: Array, axis: int) -> Array:
    """XLA compiles a loop this small to one native function, twice as fast as its `cumsum`."""

    def add(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        total, sums = state
        if starts is not None:
            total = jnp.where(_item(starts, index, 0), 0, total)
        total += _item(values, index, axis)
        return total, lax.dynamic_update_index_in_dim(
            sums, total, index, axis, allow_negative_indices=False
        )

    is_long = carried.size == 1 and values.shape[axis] >= 2048  # worth compiling four times over
    start = carried, lax.empty(values.shape, values.dtype)
    return lax.fori_loop(0, values.shape[axis], add, start, unroll=4 if is_long else 1)[1]


def _in_parallel(values: Array, starts: Array | None, carried: Array, axis: int) -> Array:
    """Integer sums may wrap around: their differences are still exact."""
    sums = lax.cumsum(values, axis)
    before = jnp.expand_dims(-carried, axis)
    if starts is None:
        return sums - before
    start = lax.cummax(jnp.where(starts, positions(1, len(starts)), 0))
    return sums - jnp.take(jnp.concatenate([before, sums - values], axis), start, axis, mode="clip")


def _item(array: Array, index: Any, axis: int) -> Array:
    return lax.dynamic_index_in_dim(array, index, axis, False, allow_negative_indices=False)
