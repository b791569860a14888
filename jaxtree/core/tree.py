"""A tree as a few arrays over its nodes."""

import dataclasses
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Bool, Float64, Int32, UInt32
from scipy import sparse

from jaxtree.kernels.blocks import AnyArray

if TYPE_CHECKING:  # as the estimators' users meet it
    NodeArray = np.ndarray
else:
    NodeArray = AnyArray

GAP = 0  # the code of a missing value, which sorts before all others
LAST_CODE = 2**31 - 1  # stands for "above every value"
NO_NODE = -1
NO_FEATURE = -2  # as in scikit-learn


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Tree:
    """Nodes are numbered level by level from the root, and a right child follows its sibling.

    A fitted estimator's tree holds NumPy arrays, with thresholds in the data's units. A tree from
    `jaxtree.core` holds JAX arrays, with thresholds in codes, as `has_coded_thresholds` says, and
    ends in unused slots. An unused slot has no rows, no children and no parent.

    A row goes left if its value is at most `threshold + threshold_remainder`, and a gap goes where
    `missing_go_to_left` says. Times count in microseconds. The remainder is 0 unless the column
    holds integers or times that float64 cannot. An infinite threshold splits present from missing.
    A categorical split sends every level the way of the gaps, through an infinite threshold, except
    those in `level_set`: bit `code % 32` of word `code // 32`, with codes from 1.

    Attributes:
        children_left: Each node's left child, or -1 at a leaf.
        parent: Its parent, or -1 at the root.
        depth: How many splits lie above it.
        feature: The column that it splits on, or -2 at a leaf.
        threshold: Where it cuts, or 0 at a leaf.
        threshold_remainder: What float64 could not hold of the threshold.
        missing_go_to_left: Which way gaps go.
        level_set: [nodes, words]: the levels that go the other way from gaps.
        value: [nodes, classes] of each class's share of the weight, or [nodes, 1] of the predicted
            number. With several outputs it is [nodes, outputs, classes or 1], as in scikit-learn.
        impurity: That of the node's training rows.
        n_node_samples: Their number.
        weighted_n_node_samples: Their weight.
        unshrunk_value: `value` before shrinkage, or None.
        threshold_margin: From a finite threshold to the nearest training value above it, or None.
        has_coded_thresholds: Whether thresholds are codes, and not values.
        class_counts: With several outputs of classes, how many each has.
    """

    children_left: Int32[NodeArray, " nodes"]  # NO_NODE at a leaf
    parent: Int32[NodeArray, " nodes"]  # NO_NODE at the root
    depth: Int32[NodeArray, " nodes"]
    feature: Int32[NodeArray, " nodes"]  # NO_FEATURE at a leaf
    threshold: Float64[NodeArray, " nodes"]  # 0 at a leaf
    threshold_remainder: Float64[NodeArray, " nodes"]
    missing_go_to_left: Bool[NodeArray, " nodes"]
    level_set: UInt32[NodeArray, "nodes words"]
    value: Float64[NodeArray, "nodes *outputs values"]
    impurity: Float64[NodeArray, " nodes"]
    n_node_samples: Int32[NodeArray, " nodes"]
    weighted_n_node_samples: Float64[NodeArray, " nodes"]
    unshrunk_value: Float64[NodeArray, "nodes *outputs values"] | None = (
        None  # before any shrinkage
    )
    # From a finite threshold to the nearest training value above it. 0 at other nodes.
    threshold_margin: Float64[NodeArray, " nodes"] | None = None
    has_coded_thresholds: bool = dataclasses.field(default=False, metadata={"static": True})
    class_counts: tuple[int, ...] = dataclasses.field(default=(), metadata={"static": True})

    @property
    def n_outputs(self) -> int:
        return self.value.shape[-2] if self.value.ndim > self.parent.ndim + 1 else 1

    @property
    def n_classes(self) -> np.ndarray:
        """For each output. A number counts as one class, as in scikit-learn."""
        return np.array(self.class_counts or [self.max_n_classes] * self.n_outputs, np.intp)

    @property
    def max_n_classes(self) -> int:
        return self.value.shape[-1]

    @property
    def observed_value(self) -> NodeArray:
        return self.value if self.unshrunk_value is None else self.unshrunk_value

    @property
    def children_right(self) -> NodeArray:
        return self.children_left + (self.children_left >= 0)

    @property
    def is_used(self) -> NodeArray:
        return self.n_node_samples > 0

    @property
    def is_split(self) -> NodeArray:
        return self.children_left >= 0

    @property
    def is_leaf(self) -> NodeArray:
        return self.is_used & ~self.is_split

    @property
    def is_categorical(self) -> NodeArray:
        return self.level_set.max(axis=-1, initial=0) > 0

    @property
    def node_count(self) -> NodeArray:
        return self.is_used.sum(axis=-1)

    @property
    def n_leaves(self) -> NodeArray:
        return self.is_leaf.sum(axis=-1)

    @property
    def max_depth(self) -> NodeArray:
        return (self.depth * self.is_used).max(axis=-1)

    @property
    def risk(self) -> NodeArray:
        """Each node's impurity, weighted by its share of the root's weight."""
        weight = self.weighted_n_node_samples
        return self.impurity * (weight / weight[..., :1])

    def apply(self, X: object) -> AnyArray:
        """Each row's leaf. An estimator's own `apply` also takes text, and columns by name.

        Args:
            X: Rows of numbers, with the columns in the order of the fit.
        """
        from jaxtree.engine.prediction import leaves_of_numbers  # which imports this module

        return leaves_of_numbers(self, X)

    def decision_path(self, X: object) -> sparse.csr_matrix:
        """[rows, nodes], with a 1 for each node that a row passes.

        Args:
            X: Rows of numbers, with the columns in the order of the fit.
        """
        return paths_to(self, self.apply(X))

    def replace(self, **fields: Any) -> "Tree":
        """A copy with some arrays changed.

        Args:
            **fields: The new arrays, by name.
        """
        return dataclasses.replace(self, **fields)


def keep_splits(tree: Tree, is_kept: Bool[AnyArray, " nodes"]) -> Tree:
    """Undo every other split, leaving unused slots. A kept split's parent must be kept too."""
    xp = tree.parent.__array_namespace__()
    is_split = tree.is_split & is_kept
    is_used = tree.is_used & ((tree.depth == 0) | is_split[tree.parent])
    return tree.replace(
        children_left=xp.where(is_split, tree.children_left, NO_NODE),
        parent=xp.where(is_used, tree.parent, NO_NODE),
        feature=xp.where(is_split, tree.feature, NO_FEATURE),
        threshold=xp.where(is_split, tree.threshold, 0),
        threshold_remainder=tree.threshold_remainder * is_split,
        missing_go_to_left=tree.missing_go_to_left & is_split,
        level_set=tree.level_set * is_split[:, None],
        n_node_samples=tree.n_node_samples * is_used,
        threshold_margin=jax.tree.map(lambda margin: margin * is_split, tree.threshold_margin),
    )


def without_unused_slots(tree: Tree) -> Tree:
    """On the host, since the shape changes."""
    is_used = np.asarray(tree.is_used)
    if is_used.all():
        return jax.tree.map(np.asarray, tree)
    renumbered = np.append(np.cumsum(is_used, dtype=np.int32) - 1, np.int32(NO_NODE))
    tree = jax.tree.map(lambda array: np.asarray(array)[is_used], tree)
    return tree.replace(
        children_left=renumbered[tree.children_left], parent=renumbered[tree.parent]
    )


def paths_to(tree: Tree, leaves: AnyArray) -> sparse.csr_matrix:
    """[leaves, nodes] for a NumPy tree, with a 1 at each of `leaves` and at its ancestors."""
    node = np.asarray(leaves)
    ends = np.cumsum(tree.depth[node] + 1, dtype=np.int64)
    passed, place = np.empty(ends[-1], np.int32), ends - 1
    while len(node):
        passed[place] = node
        node, place = tree.parent[node[node > 0]], place[node > 0] - 1
    shape = len(ends), len(tree.parent)
    return sparse.csr_matrix((np.ones(len(passed), np.intp), passed, np.append(0, ends)), shape)


def splits_by_depth(tree: Tree) -> list[np.ndarray]:
    """The nodes that are split in each level of a NumPy tree, from the root down."""
    splits = np.flatnonzero(tree.is_split)
    return np.split(splits, np.flatnonzero(np.diff(tree.depth[splits])) + 1)


def numeric_splits(tree: Tree) -> NodeArray:
    """Marks the splits that have a threshold between two values."""
    return tree.is_split & (tree.threshold > -np.inf) & (tree.threshold < np.inf)


def next_codes(tree: Tree) -> NodeArray:
    """For coded thresholds: each split's lowest code on the right, among the node's own rows."""
    margin = 0 if tree.threshold_margin is None else tree.threshold_margin
    return tree.threshold.clip(GAP, LAST_CODE) + margin


def set_words(category_codes: int) -> int:
    """The width of `Tree.level_set`."""
    return -(-category_codes // 32)


def levels_against_gaps(tree: Tree, node: int) -> np.ndarray:
    """The codes that a categorical split sends the other way from gaps and unseen levels."""
    words = np.asarray(tree.level_set[node], "<u4")
    return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
