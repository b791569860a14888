"""Cost-complexity pruning: every split's weakest-link alpha, in a few passes over the tree."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float64, Int32

from jaxtree.core.growth.candidates import TIE_SHARE
from jaxtree.core.passes.recurrences import Links, propagate
from jaxtree.kernels.blocks import positions, take
from jaxtree.kernels.tuning import Tuning

ALPHA_TIE = 1e-10  # alphas this close, relative to their size, are the same alpha


class Splits(NamedTuple):
    """A tree that may lack its leaves. A missing child reads as the root, which adds nothing."""

    links: Links
    right: Int32[Array, " nodes"]
    is_split: Bool[Array, " nodes"]


def split_gains[Values: (np.ndarray, Array)](left: Values, risk: Values) -> Values:
    """Each split's fall in risk; 0 at leaves and where it is only rounding. NumPy or JAX."""
    xp = risk.__array_namespace__()
    child = xp.maximum(left, 0)
    gain = risk - (risk[..., child] + risk[..., xp.minimum(child + 1, len(left) - 1)])
    return xp.where((left >= 0) & (gain > TIE_SHARE * risk), gain, 0)


def collapse_alphas(
    links: Links, risk: Float64[Array, " nodes"], tuning: Tuning
) -> Float64[Array, " nodes"]:
    """The alpha at which each split is pruned away; -1 where there is no split."""
    splits = Splits(links, links.left + 1, links.left >= 0)
    return pooled_gains(splits, split_gains(links.left, risk), tuning)


def pooled_gains(
    splits: Splits, gain: Float64[Array, " nodes"], tuning: Tuning
) -> Float64[Array, " nodes"]:
    """Collapse alphas are the isotonic regression of the gains under "parent >= child".

    All splits start in one group. Pruning each group at its own mean gain cuts it in two, until no
    group can be cut.
    """
    (links, right, is_split), size = splits, len(gain)
    nodes = positions(0, size)

    def refine(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        group = state[0]  # named by its topmost split
        counted = jnp.stack([gain, jnp.ones(size)], axis=1)
        sums = jnp.zeros((size, 2)).at[jnp.where(is_split, group, size)].add(counted, mode="drop")
        mean = take(sums[:, 0] / jnp.maximum(sums[:, 1], 1), group)
        is_joined = is_split & (group != nodes)

        def add_children(node: Array, surplus: Array) -> Array:
            *children, total = take((links.left, right, surplus), node)
            for child in children:
                total += jnp.where(take(is_joined, child), jnp.maximum(take(surplus, child), 0), 0)
            return total

        surplus = propagate(links, gain - mean, add_children, tuning, upwards=True)
        is_cut = is_joined & (surplus < -1e-12 * mean)
        unless_moved = jnp.where(is_cut, nodes, group)

        def follow_parent(node: Array, regrouped: Array) -> Array:
            above = take(regrouped, take(links.parent, node))
            has_moved = take(is_joined, node) & (above != take(group, node))
            return jnp.where(has_moved, above, take(regrouped, node))

        return (
            propagate(links, unless_moved, follow_parent, tuning, upwards=False),
            mean,
            is_cut.any(),
        )

    start = jnp.zeros(size, jnp.int32), jnp.zeros(size), jnp.array(True)
    alphas = jnp.where(is_split, lax.while_loop(lambda state: state[2], refine, start)[1], -1)

    def cap_at_parent(node: Array, alphas: Array) -> Array:  # against rounding
        return jnp.minimum(take(alphas, node), take(alphas, take(links.parent, node)))

    return propagate(links, alphas, cap_at_parent, tuning, upwards=False)


def pruning_bar[Alphas: (float, np.ndarray, Array)](
    ccp_alpha: Alphas, keeps_zero_gains: bool
) -> Alphas:
    """A split survives `ccp_alpha` where its collapse alpha is above this. NumPy or JAX."""
    return ccp_alpha * (1 + ALPHA_TIE) - 0.5 * (keeps_zero_gains & (ccp_alpha == 0))
