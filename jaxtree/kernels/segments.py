"""Sums, minima and maxima by key."""

from typing import Literal

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike
from jaxtyping import Int, Shaped

from jaxtree.kernels.blocks import positions
from jaxtree.kernels.tuning import Tuning

Reduction = Literal["add", "min", "max"]

SCRATCH_CELLS = 1 << 16
MOST_COPIES = 1024
MOST_QUEUED_ROWS = 1024  # estimated to queue for one cell in less time than a kernel's launch


def reduce_by_key(
    reduction: Reduction,
    table: Shaped[Array, "cells ..."],
    keys: Int[Array, " rows"],
    values: ArrayLike,
    tuning: Tuning,
    live: tuple[Array, Array] | None = None,
) -> Shaped[Array, "cells ..."]:
    """Fold `values` into `table` at `keys`. A key outside the table, such as -1, is skipped.

    On an accelerator, rows that share a cell queue for it, so a few keys are spread over private
    copies first. `live` is the (start, stop) that holds every key, where that is known to be much
    less than the whole table.
    """
    values = jnp.asarray(values, table.dtype)
    size = min(SCRATCH_CELLS, len(keys))  # so that the copies take no more memory than the values
    is_small = len(table) <= size // 2
    if tuning.is_scalar or size <= MOST_QUEUED_ROWS or (live is None and not is_small):
        return _scatter(reduction, table, keys, values)
    start, stop = live or (0, len(table))
    span = jnp.clip(jnp.asarray(stop - start), 1, size).astype(jnp.int32)

    # Scattering nothing costs less than a branch, for which the host would wait.
    is_few = span <= size // 2
    copies = jnp.minimum(size // span, MOST_COPIES)
    lane = lax.rem(positions(0, len(keys)), copies)
    cell = jnp.where(is_few & (keys >= start) & (keys < stop), lane * span + keys - start, -1)
    scratch = jnp.full((size, *table.shape[1:]), identity(reduction, table.dtype))
    scratch = _scatter(reduction, scratch, cell, values)
    here = positions(0, size)
    key = jnp.where(is_few & (here < copies * span), start + lax.rem(here, span), -1)
    table = _scatter(reduction, table, key, scratch)
    return table if is_small else _scatter(reduction, table, jnp.where(is_few, -1, keys), values)


def identity(reduction: Reduction, dtype: DTypeLike) -> Array:
    if reduction == "add":
        return jnp.zeros((), dtype)
    if jnp.issubdtype(dtype, jnp.floating):
        return jnp.array(jnp.inf if reduction == "min" else -jnp.inf, dtype)
    limits = jnp.iinfo(dtype)
    return jnp.array(limits.max if reduction == "min" else limits.min, dtype)


def _scatter(reduction: Reduction, table: Array, keys: Array, values: Array) -> Array:
    return getattr(table.at[keys], reduction)(values, mode="drop", wrap_negative_indices=False)
