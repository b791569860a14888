"""Each leaf's path from the root, with the splits on one column merged into one condition."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Complex128, Float64, Int32, UInt32

from jaxtree.core.tree import NO_FEATURE, Tree
from jaxtree.inputs.schema import Schema
from jaxtree.kernels.blocks import padded

EVERY_LEVEL = np.uint32(2**32 - 1)


class Conditions(NamedTuple):
    """For each node, all that the splits above it ask of the column that its parent splits.

    A value must lie above `low`, at or below `high`, and among `levels`. The root asks nothing.
    """

    feature: Int32[np.ndarray, " nodes"]
    # A threshold and its remainder. NumPy orders complex numbers by one and then the other.
    low: Complex128[np.ndarray, " nodes"]
    high: Complex128[np.ndarray, " nodes"]
    levels: UInt32[np.ndarray, "nodes words"]  # bits as in `Tree.level_set`
    admits_gaps: Bool[np.ndarray, " nodes"]
    share: Float64[np.ndarray, " nodes"]  # the product of the weight's shares at those splits


class Paths(NamedTuple):
    conditions: Conditions
    leaves: np.ndarray
    # Each leaf's conditions, in the order in which their columns are first split. Then the root's.
    steps: Int32[np.ndarray, "leaves steps"]


def trace_paths(tree: Tree, schema: Schema) -> Paths:
    """Level by level, so the work follows the nodes times the distinct columns on a path."""
    own = _last_splits(tree, schema)
    nodes, steps = np.zeros(1, np.int32), np.zeros((1, 1), np.int32)
    is_split, finished = tree.is_split, []
    while len(nodes):
        goes_on = is_split[nodes]
        finished.append(steps[~goes_on])
        nodes = (tree.children_left[nodes[goes_on], None] + np.arange(2, dtype=np.int32)).ravel()
        steps = steps[goes_on].repeat(2, axis=0)
        if steps[:, -1].any():
            steps = padded(steps, steps.shape[1] + 1, axis=1)
        is_place = (own.feature[steps] == own.feature[nodes, None]) | (steps == 0)
        place = np.arange(len(nodes)), is_place.argmax(axis=1)
        earlier, steps[place] = steps[place], nodes
        own.low[nodes] = np.maximum(own.low[nodes], own.low[earlier])
        own.high[nodes] = np.minimum(own.high[nodes], own.high[earlier])
        own.levels[nodes] &= own.levels[earlier]
        own.admits_gaps[nodes] &= own.admits_gaps[earlier]
        own.share[nodes] *= own.share[earlier]
    by_level = [padded(level, steps.shape[1], axis=1) for level in finished]
    return Paths(own, np.flatnonzero(tree.is_leaf), np.concatenate(by_level))


def _last_splits(tree: Tree, schema: Schema) -> Conditions:
    """What each node's parent alone asks."""
    nodes, parent = np.arange(len(tree.parent)), np.maximum(tree.parent, 0)
    is_root, is_left = nodes == 0, tree.children_left[parent] == nodes
    feature = np.where(is_root, NO_FEATURE, tree.feature[parent])
    is_set = ~is_root & schema.is_categorical[np.maximum(feature, 0)]
    is_cut = ~is_root & ~is_set
    threshold = (tree.threshold + 1j * tree.threshold_remainder)[parent]

    counts = [len(schema.features[index].levels) for index in np.unique(feature[is_set])]
    words = max(counts) // 32 + 1 if counts else 0
    levels = np.full((len(nodes), words), EVERY_LEVEL)
    listed = padded(tree.level_set[parent[is_set], :words], words, axis=1)
    has_the_rest = ((threshold.real > 0) == is_left)[is_set, None]
    levels[is_set] = np.where(has_the_rest, ~listed, listed)

    weight = tree.weighted_n_node_samples
    share = np.divide(weight, weight[parent], np.full(len(nodes), 0.5), where=weight[parent] > 0)
    return Conditions(
        feature=feature,
        low=np.where(is_cut & ~is_left, threshold, -np.inf),
        high=np.where(is_cut & is_left, threshold, np.inf),
        levels=levels,
        admits_gaps=is_root | (tree.missing_go_to_left[parent] == is_left),
        share=share,
    )
