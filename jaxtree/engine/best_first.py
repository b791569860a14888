"""The part of a level-wise tree that best-first growth would have reached."""

import heapq

import numpy as np

from jaxtree.core.passes.pruning import split_gains
from jaxtree.core.tree import Tree


def best_first_splits(tree: Tree, max_leaf_nodes: int) -> tuple[np.ndarray, float]:
    """Which splits are taken, and the weakest one's gain (0 while there are leaves to spare)."""
    if tree.n_leaves < max_leaf_nodes:
        return tree.is_split, 0.0
    # Rounded, so that equal gains tie on every device, and the earlier node is split first.
    fraction, exponent = np.frexp(split_gains(tree.children_left, tree.risk))
    gains = np.ldexp(fraction.round(11), exponent)
    priority, left = (-gains).tolist(), tree.children_left.tolist()
    is_taken, waiting = np.zeros(len(left), bool), [(priority[0], 0)]
    for _ in range(max_leaf_nodes - 1):
        node = heapq.heappop(waiting)[1]
        is_taken[node] = True
        for child in (left[node], left[node] + 1):
            if left[child] >= 0:
                heapq.heappush(waiting, (priority[child], child))
    return is_taken, float(gains[is_taken].min())
