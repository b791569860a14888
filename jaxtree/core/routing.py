"""Which way a row goes, and the walk from the root to a leaf."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float64, Int32, Int64, Integer, UInt32

from jaxtree.core.tree import GAP, LAST_CODE, Tree
from jaxtree.kernels.blocks import AnyArray, for_blocks, most_in_batch, positions, put, take
from jaxtree.kernels.sorting import compact
from jaxtree.kernels.tuning import Tuning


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


# From a feature for each of some rows, and those rows: their values.
Read = Callable[[Array, Array], Cell]
Gather = Callable[[Array, Array], Array]


def descend(routes: Routes, read: Read, rows: Array, tuning: Tuning | None = None) -> Array:
    """Each row's leaf. Given a CPU's `tuning`, the deepest rows finish without the others."""

    def step(node: Array, rows: Array) -> Array:
        left, feature_and_side, threshold, remainder = take(
            (routes.left, routes.feature_and_side, routes.threshold, routes.remainder), node
        )
        cell = read(feature_and_side >> 1, rows)
        is_above = cell.order > threshold
        if cell.remainder is not None and remainder is not None:
            is_above |= (cell.order == threshold) & (cell.remainder > remainder)
        row = node if routes.set_of_node is None else take(routes.set_of_node, node)
        return left + goes_right(cell, is_above, feature_and_side & 1 == 1, routes.level_set, row)

    root = jnp.zeros(len(rows), jnp.int32)
    return _until_leaves(step, lambda node: take(routes.left, node) != node, root, rows, tuning)


class PackedRoutes(NamedTuple):
    """Plain splits at one word a node, so that a step reads two values in place of four.

    From the top, a word holds the threshold, the left child, the feature, the gaps' side and
    whether the node is split.
    """

    words: Int64[Array, " nodes"]
    left_shift: int

    @classmethod
    def of(cls, routes: Routes, feature_count: int) -> "PackedRoutes | None":
        """None for a tree that needs more bits."""
        shift, count = (feature_count - 1).bit_length() + 2, len(routes.left)
        is_plain = routes.level_set.shape[1] == 0 and routes.remainder is None
        if not is_plain or routes.threshold.dtype != jnp.int32 or count << shift > 2**31:
            return None
        is_split = routes.left != positions(0, count)
        link = routes.left << shift | routes.feature_and_side << 1 | is_split
        return cls(routes.threshold.astype(jnp.int64) << 32 | link, shift)

    def descend(self, read: Read, rows: Array, tuning: Tuning | None, gather: Gather) -> Array:
        def step(word: Array, rows: Array) -> Array:
            link, threshold = word.astype(jnp.int32), (word >> 32).astype(jnp.int32)
            cell = read((link & (1 << self.left_shift) - 1) >> 2, rows)
            right = jnp.where(cell.is_gap, link & 2 == 2, cell.order > threshold)
            return gather(self.words, (link >> self.left_shift) + right)

        leaf = _until_leaves(
            step, lambda word: word & 1 == 1, jnp.full(len(rows), self.words[0]), rows, tuning
        )
        return leaf.astype(jnp.int32) >> self.left_shift


def _until_leaves(
    step: Callable[[Array, Array], Array],
    is_split: Callable[[Array], Array],
    start: Array,
    rows: Array,
    tuning: Tuning | None,
) -> Array:
    def walk(place: Array, rows: Array, most_left: int) -> Array:
        def goes_on(place: Array) -> Array:
            if most_left:
                return is_split(place).sum(dtype=jnp.int32) > most_left
            return most_in_batch(is_split(place).any())

        def steps(place: Array) -> Array:
            for _ in range(4):  # a look at all the rows costs as much as a step
                place = step(place, rows)
            return place

        return lax.while_loop(goes_on, steps, place)

    if tuning is None or len(rows) < tuning.walked_rows:
        return walk(start, rows, 0)
    few = len(rows) // 4

    def finish(_: Array, place: Array) -> Array:
        left = compact(is_split(place), tuning)[0][:few]
        return put(place, left, walk(*take((place, rows), left), 0))

    place = walk(start, rows, few)
    return for_blocks(is_split(place).any(), 1, finish, place)
