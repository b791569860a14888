"""What the training rows that share a row's leaf say about it."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxtree.core.tree import Tree, splits_by_depth
from jaxtree.estimators.deciding import answers
from jaxtree.export.models import is_forest
from jaxtree.inputs.memory import require_memory
from jaxtree.inputs.outputs import several_outputs
from jaxtree.inputs.targets import read_numeric_target
from jaxtree.inputs.weights import read_weights
from jaxtree.metrics.precision import in_64_bits


class _Members(NamedTuple):
    """The training rows of positive weight."""

    rows: np.ndarray
    leaves: np.ndarray
    weights: np.ndarray
    row_count: int


@in_64_bits
def leaf_quantiles(
    model: Any, X_train: Any, y_train: Any, X: Any, q: Any, sample_weight: Any = None
) -> Any:
    """[rows of X, len(q)]: `np.quantile` of the training targets in each row's leaf.

    With weights that is NumPy's "inverted_cdf" method, the only one it has for them. A leaf that
    none of the given training rows reach uses its nearest ancestor that some do.

    Args:
        model: A fitted tree or search.
        X_train: The training rows.
        y_train: Their targets, or the column of one output where there are several.
        X: The rows to answer for.
        q: The quantiles, from 0 to 1.
        sample_weight: Each training row's weight.
    """
    levels = np.atleast_1d(np.asarray(q, np.float64))
    if levels.ndim != 1 or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"q must be a list of numbers from 0 to 1, but is {q!r}.")
    if (outputs := several_outputs(y_train, "y_train")) is not None:
        raise ValueError(
            f"leaf_quantiles takes one output at a time, but y_train has {len(outputs.names)}. "
            "Pass one of its columns, with the same model."
        )
    rows, leaves, weights, row_count = _members(model, X_train, sample_weight)
    y = np.asarray(read_numeric_target(y_train, row_count, "squared_error"), np.float64)[rows]
    tree = model.tree_
    first, count = _spans(tree, leaves)
    order = np.lexsort((y, first[leaves]))
    y, weights = y[order], weights[order]
    table = np.zeros((len(count), len(levels)))
    for size in np.unique(count[tree.is_leaf]):  # leaves of one size go to NumPy together
        alike = tree.is_leaf & (count == size)
        starts, place = np.unique(first[alike], return_inverse=True)
        members = starts[:, None] + np.arange(size)
        weighted = {"weights": weights[members], "method": "inverted_cdf"}
        options: Any = {} if sample_weight is None else weighted
        table[alike] = np.quantile(y[members], levels, axis=1, **options).T[place]
    return answers(table, model.apply(X))


def neighbor_weights(
    model: Any, X_train: Any, X: Any, sample_weight: Any = None
) -> sparse.csr_array:
    """Sparse [rows of X, training rows], such that `weights @ y_train` is each row's leaf mean.

    That holds for each of several outputs. It is no prediction where leaves hold a quantile.

    Args:
        model: A fitted tree or search.
        X_train: The training rows.
        X: The rows to answer for.
        sample_weight: Each training row's weight.
    """
    rows, leaves, weights, row_count = _members(model, X_train, sample_weight)
    shares = weights / np.bincount(leaves, weights)[leaves]
    by_leaf = sparse.csr_array((shares, (leaves, rows)), (len(model.tree_.parent), row_count))
    wanted = np.asarray(model.apply(X))
    entries = int(np.diff(by_leaf.indptr)[wanted].sum(dtype=np.int64))
    require_memory(
        16 * entries, f"A matrix of {entries:,} weights", "Pass fewer rows of X at a time."
    )
    return by_leaf[wanted]


def _spans(tree: Tree, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's first row and row count, from left to right. An empty node has its parent's."""
    left, right, by_depth = tree.children_left, tree.children_right, splits_by_depth(tree)
    first, count = np.zeros(len(left), np.intp), np.bincount(leaves, minlength=len(left))
    for nodes in reversed(by_depth):
        count[nodes] = count[left[nodes]] + count[right[nodes]]
    for nodes in by_depth:
        low, high = count[left[nodes]], count[right[nodes]]
        first[left[nodes]], first[right[nodes]] = first[nodes], first[nodes] + low * (high > 0)
        count[left[nodes]] = np.where(low > 0, low, count[nodes])
        count[right[nodes]] = np.where(high > 0, high, count[nodes])
    return first, count


def _members(model: Any, X_train: Any, sample_weight: Any) -> _Members:
    if is_forest(model):
        raise TypeError(
            "This takes one tree. For a forest's uncertainty, use its predict_interval."
        )
    leaves = np.asarray(model.apply(X_train))
    weights = np.asarray(read_weights(1 if sample_weight is None else sample_weight, len(leaves)))
    rows = np.flatnonzero(weights)
    return _Members(rows, leaves[rows], weights[rows], len(leaves))
