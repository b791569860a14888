"""Values that each node works out from its children's, or from its parent's."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Int32

from jaxtree.core.tree import Tree
from jaxtree.kernels.blocks import most_in_batch, positions, put_window, where
from jaxtree.kernels.tuning import Tuning


class Links(NamedTuple):
    """A tree's shape alone."""

    left: Int32[Array, " nodes"]
    parent: Int32[Array, " nodes"]
    depth: Int32[Array, " nodes"]

    @classmethod
    def of(cls, tree: Tree) -> "Links":
        xp = tree.parent.__array_namespace__()
        return cls(*map(xp.asarray, (tree.children_left, tree.parent, tree.depth)))


def propagate[State](
    links: Links,
    values: State,
    step: Callable[[Array, State], State],
    tuning: Tuning,
    *,
    upwards: bool,
) -> State:
    """Replace each node's values with `step(nodes, values)`, children first or parents first."""
    nodes = positions(0, len(links.left))
    if not tuning.is_scalar:
        deepest = most_in_batch(links.depth.max())

        def do_level(count: Array, values: State) -> State:
            depth = deepest - count if upwards else count
            return where(links.depth == depth, step(nodes, values), values)

        return lax.fori_loop(0, deepest + 1, do_level, values)

    # A native loop, whose time does not depend on the tree's depth.
    last = jnp.where(links.parent >= 0, nodes, 0).max()

    def node_at(count: Array) -> Array:
        return jnp.clip(last - count if upwards else count, 0, last)[None]

    def do_node(count: Array, state: tuple[State, State]) -> tuple[State, State]:
        # Each result is written a step late. Reading before the write would make XLA copy `values`.
        values = put_window(state[0], node_at(count)[0], state[1])
        return values, step(node_at(count + 1), values)

    start = values, step(node_at(jnp.int32(0)), values)
    return lax.fori_loop(jnp.int32(0), last + 1, do_node, start)[0]
