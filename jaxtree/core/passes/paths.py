"""Sums over the leaves of every pruned subtree at once.

A node is a leaf for one interval of a sorted grid of alphas. Adding its amount where that interval
starts, and subtracting it where it stops, leaves only a cumulative sum to do.
"""

import numpy as np
from jax import Array

from jaxtree.kernels.blocks import AnyArray


def leaf_intervals[Values: (np.ndarray, Array)](
    parent: AnyArray, alphas: Values, bars: Values
) -> tuple[Values, Values]:
    """For increasing `pruning.pruning_bar`s and the nodes' collapse alphas. NumPy or JAX."""
    xp = alphas.__array_namespace__()
    start = xp.searchsorted(bars, alphas).astype(np.int32)
    at_the_top = xp.where(xp.arange(len(parent)) == 0, len(bars), 0).astype(np.int32)
    return start, xp.where(parent >= 0, start[parent], at_the_top)


def path_changes[Values: (np.ndarray, Array)](
    start: Values, stop: Values, amounts: Values, grid_size: int
) -> Values:
    """[nodes, ...] -> [grid, ...], in NumPy or JAX.

    Add these up in order, and alphas that give the same subtree get exactly the same sums.
    """
    xp = amounts.__array_namespace__()
    first, last = (xp.where(start < stop, end, grid_size) for end in (start, stop))
    changes = xp.zeros((grid_size + 1, *amounts.shape[1:]), amounts.dtype)
    if isinstance(changes, Array):
        return changes.at[first].add(amounts).at[last].subtract(amounts)[:-1]  # type: ignore[return-value]
    width = changes[0].size
    for own, amount in zip(*(a.reshape(len(a), width).T for a in (changes, amounts)), strict=True):
        np.add.at(own, first, amount)  # which is fast only along one axis
        np.subtract.at(own, last, amount)
    return changes[:-1]
