"""Sums over the leaves of every pruned subtree at once.

A node is a leaf for one interval of a sorted grid of alphas. Adding its amount where that interval
starts, and subtracting it where it stops, leaves only a cumulative sum to do.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float64, Int32

from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.ordering import Values


def leaf_intervals(parent: AnyArray, alphas: Values, bars: Values) -> tuple[Values, Values]:
    """For increasing `pruning.pruning_bar`s and the nodes' collapse alphas. NumPy or JAX."""
    xp = alphas.__array_namespace__()
    start = xp.searchsorted(bars, alphas).astype(np.int32)
    at_the_top = xp.where(xp.arange(len(parent)) == 0, len(bars), 0).astype(np.int32)
    return start, xp.where(parent >= 0, start[parent], at_the_top)


def path_changes(
    start: Int32[Array, " nodes"],
    stop: Int32[Array, " nodes"],
    amounts: Float64[Array, "nodes ..."],
    grid_size: int,
) -> Float64[Array, "grid ..."]:
    """Add these up in order, and alphas that give the same subtree get exactly the same sums."""
    is_ever_leaf = start < stop
    changes = jnp.zeros((grid_size, *amounts.shape[1:]), amounts.dtype)
    changes = changes.at[jnp.where(is_ever_leaf, start, grid_size)].add(amounts, mode="drop")
    changes = changes.at[jnp.where(is_ever_leaf, stop, grid_size)].subtract(amounts, mode="drop")
    return changes
