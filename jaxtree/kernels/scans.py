"""Running sums of integers, plain and segmented."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Int32

from jaxtree.kernels.blocks import along, item_at, positions
from jaxtree.kernels.tuning import Tuning

LONGEST_SUMMED_IN_PAIRS = 256
WIDEST_NATIVE_STEP = 16


def running_sums[State](
    values: State,
    tuning: Tuning,
    *,
    axis: int = 0,
    starts: Bool[Array, " length"] | None = None,
    carried: State | None = None,
) -> State:
    """Inclusive sums along `axis` of each array in a pytree, begun afresh wherever `starts`.

    `carried` holds the sums that the first segment brings from an earlier block.
    """
    if carried is None:
        carried = jax.tree.map(lambda array: jnp.zeros_like(item_at(array, 0, axis)), values)
    scan = _in_sequence if tuning.is_scalar else _in_parallel
    return jax.tree.map(lambda array, total: scan(array, starts, total, axis), values, carried)


def offsets_in_runs(starts: Bool[Array, " length"], tuning: Tuning) -> Int32[Array, " length"]:
    """How far each position lies past the last of `starts`."""
    if tuning.is_scalar:
        return running_sums(jnp.ones(len(starts), jnp.int32), tuning, starts=starts) - 1
    here = positions(0, len(starts))  # XLA would take seconds to fold a running sum of ones
    return here - lax.cummax(jnp.where(starts, here, 0))


def _in_sequence(values: Array, starts: Array | None, carried: Array, axis: int) -> Array:
    """XLA compiles a loop this small to one native function, twice as fast as its `cumsum`."""
    if starts is None and carried.size > WIDEST_NATIVE_STEP:  # lay the short sums end to end
        by_sum = jnp.moveaxis(values, axis, -1)
        sums = _in_sequence(by_sum.ravel(), None, jnp.zeros((), values.dtype), 0)
        sums = sums.reshape(by_sum.shape)
        return jnp.moveaxis(sums - (sums[..., 0] - by_sum[..., 0] - carried)[..., None], -1, axis)

    def add(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        total, sums = state
        if starts is not None:
            total = jnp.where(item_at(starts, index, 0), 0, total)
        total += item_at(values, index, axis)
        return total, lax.dynamic_update_index_in_dim(
            sums, total, index, axis, allow_negative_indices=False
        )

    is_long = carried.size == 1 and values.shape[axis] >= 2048  # worth compiling four times over
    start = carried, lax.empty(values.shape, values.dtype)
    return lax.fori_loop(0, values.shape[axis], add, start, unroll=4 if is_long else 1)[1]


def _in_parallel(values: Array, starts: Array | None, carried: Array, axis: int) -> Array:
    """Integer sums may wrap around: their differences are still exact."""
    if axis == 0 and len(values) <= LONGEST_SUMMED_IN_PAIRS and values.ndim <= 2:
        # One kernel, where `cumsum` takes three.
        is_before = positions(0, len(values)) <= positions(0, len(values))[:, None]
        sums = jnp.where(along(is_before, values[None]), values, 0).sum(1, dtype=values.dtype)
    else:
        sums = lax.cumsum(values, axis)
    before = jnp.expand_dims(-carried, axis)
    if starts is None:
        return sums - before
    start = lax.cummax(jnp.where(starts, positions(1, len(starts)), 0))
    # Or XLA would work both out afresh for each item of whatever reads them.
    sums, start = lax.optimization_barrier((sums, start))
    return sums - jnp.take(jnp.concatenate([before, sums - values], axis), start, axis, mode="clip")
