"""Which way a row goes, and the walk from the root to a leaf."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float64, Int32, Integer, UInt32

from jaxtree.core.tree import GAP, LAST_CODE, Tree
from jaxtree.kernels.blocks import AnyArray, most_in_batch, take


class Routes(NamedTuple):
    """A tree's splits, ready to be applied to integers in the values' order. Leaves loop back."""

    left: Int32[Array, " nodes"]
    feature_and_side: Int32[Array, " nodes"]  # twice the feature, plus 1 if gaps go right
    threshold: Integer[Array, " nodes"]
    level_set: UInt32[Array, "sets words"]
    remainder: Float64[Array, " nodes"] | None = None
    # Each node's row of `level_set`, where that holds only the sets that are not empty.
    set_of_node: Int32[Array, " nodes"] | None = None


class Cell(NamedTuple):
    """What routing needs to know of one value."""

    order: Array
    is_gap: Array | bool
    level: Array
    remainder: Array | None = None


def goes_right(
    cell: Cell, is_above: Array, gaps_go_right: AnyArray, level_set: Array, node: Array
) -> Array:
    right = jnp.where(cell.is_gap, gaps_go_right, is_above)
    if level_set.shape[1] == 0:
        return right
    word = take(level_set, node, cell.level >> 5)
    return right ^ (word >> (cell.level & 31).astype(jnp.uint32) & 1 == 1)


def code_cell(code: Array) -> Cell:
    code = code.astype(jnp.int32)
    return Cell(code, code == GAP, code)


def routes_of(tree: Tree, threshold: AnyArray, remainder: AnyArray | None = None) -> Routes:
    """`threshold` is the tree's, as integers. Works on JAX and on NumPy arrays."""
    xp = tree.parent.__array_namespace__()
    is_split = tree.is_split
    return Routes(
        xp.where(is_split, tree.children_left, xp.arange(is_split.shape[-1], dtype=np.int32)),
        xp.where(is_split, 2 * tree.feature + ~tree.missing_go_to_left, 0),
        xp.where(is_split, threshold, np.iinfo(threshold.dtype).max),
        xp.asarray(tree.level_set),
        None if remainder is None else xp.asarray(remainder),
    )


def code_routes(tree: Tree, last_code_left: AnyArray) -> Routes:
    return routes_of(tree, last_code_left.clip(GAP, LAST_CODE).astype(np.int32))


def descend(routes: Routes, read: Callable[[Array], Cell], row_count: int) -> Array:
    """Each row's leaf. `read` gives the rows' values of one feature each."""

    def step(node: Array) -> Array:
        left, feature_and_side, threshold, remainder = take(
            (routes.left, routes.feature_and_side, routes.threshold, routes.remainder), node
        )
        cell = read(feature_and_side >> 1)
        is_above = cell.order > threshold
        if cell.remainder is not None and remainder is not None:
            is_above |= (cell.order == threshold) & (cell.remainder > remainder)
        row = node if routes.set_of_node is None else take(routes.set_of_node, node)
        return left + goes_right(cell, is_above, feature_and_side & 1 == 1, routes.level_set, row)

    def is_unfinished(node: Array) -> Array:
        return most_in_batch((take(routes.left, node) != node).any())

    return lax.while_loop(
        is_unfinished, lambda node: step(step(node)), jnp.zeros(row_count, jnp.int32)
    )
