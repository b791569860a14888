"""The size of what lies below each node, found without recursion."""

from collections.abc import Callable

import numpy as np

from jaxtree.core.tree import Tree, splits_by_depth


def fold_upwards(
    tree: Tree, at_leaf: int | np.ndarray, combine: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """A number for each node, from those of its left and right children."""
    result = np.full(len(tree.parent), at_leaf, np.int32)
    for nodes in reversed(splits_by_depth(tree)):
        left = tree.children_left[nodes]
        result[nodes] = combine(result[left], result[left + 1])
    return result


def leaves_below(tree: Tree) -> np.ndarray:
    return fold_upwards(tree, 1, np.add)


def levels_below(tree: Tree) -> np.ndarray:
    """Counting the node's own."""
    return fold_upwards(tree, 1, lambda left, right: np.maximum(left, right) + 1)


def deepest_level_within(tree: Tree, most_ends: int) -> int:
    """The greatest depth at which the tree can be cut and have at most this many ends."""
    # Nodes are numbered level by level, and a tree with `n` ends has `2 * n - 1` nodes.
    first_left_out = 2 * most_ends - 1
    is_whole = first_left_out >= len(tree.depth)
    return int(tree.depth[-1] if is_whole else tree.depth[first_left_out] - 1)
