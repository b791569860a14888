"""Hierarchical shrinkage (Agarwal et al. 2022)."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float64

from jaxtree.core.passes.recurrences import Links, propagate
from jaxtree.kernels.blocks import take
from jaxtree.kernels.tuning import Tuning


def shrunk_values(
    links: Links,
    value: Float64[Array, "nodes outputs"],
    weight: Float64[Array, " nodes"],
    strength: Array | float,
    tuning: Tuning,
) -> Float64[Array, "nodes outputs"]:
    """Each step from parent to child is divided by `1 + strength / parent weight`."""
    parent_value, parent_weight = take((value, weight), links.parent)
    steps = (value - parent_value) / (1 + strength / parent_weight)[:, None]

    def add_parent(node: Array, values: Array) -> Array:
        parent = take(links.parent, node)
        return take(values, node) + jnp.where(parent[:, None] >= 0, take(values, parent), 0)

    start = jnp.where(links.parent[:, None] >= 0, steps, value)
    return propagate(links, start, add_parent, tuning, upwards=False)
