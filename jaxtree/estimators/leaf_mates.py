"""What the training rows that share a row's leaf say about it."""

from typing import Any, NamedTuple

import jax
import numpy as np
from scipy import sparse

from jaxtree.engine.prediction import look_up
from jaxtree.inputs.memory import require_memory
from jaxtree.inputs.targets import read_numeric_target
from jaxtree.inputs.weights import read_weights


class _Members(NamedTuple):
    """The training rows of positive weight."""

    rows: np.ndarray
    leaves: np.ndarray
    weights: np.ndarray
    row_count: int


def leaf_quantiles(
    model: Any, X_train: Any, y_train: Any, X: Any, q: Any, sample_weight: Any = None
) -> Any:
    """[rows of X, len(q)]: `np.quantile` of the training targets in each row's leaf.

    With weights that is NumPy's "inverted_cdf" method, the only one it has for them. A leaf that
    none of the given training rows reach gives NaN.
    """
    levels = np.atleast_1d(np.asarray(q, np.float64))
    if levels.ndim != 1 or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"q must be a list of numbers from 0 to 1, but is {q!r}.")
    rows, leaves, weights, row_count = _members(model, X_train, sample_weight)
    with jax.enable_x64(True):
        y = np.asarray(read_numeric_target(y_train, row_count, "squared_error"), np.float64)[rows]
    order = np.lexsort((y, leaves))
    y, weights = y[order], weights[order]
    reached, first, count = np.unique(leaves[order], return_index=True, return_counts=True)
    table = np.full((len(model.tree_.parent), len(levels)), np.nan)
    for size in np.unique(count):  # leaves of one size go to NumPy together
        members = first[count == size, None] + np.arange(size)
        options: Any = (
            {} if sample_weight is None else {"weights": weights[members], "method": "inverted_cdf"}
        )
        table[reached[count == size]] = np.quantile(y[members], levels, axis=1, **options).T
    return look_up(table, model.apply(X))


def neighbor_weights(
    model: Any, X_train: Any, X: Any, sample_weight: Any = None
) -> sparse.csr_array:
    """Sparse [rows of X, training rows], such that `weights @ y_train` is each row's leaf mean."""
    rows, leaves, weights, row_count = _members(model, X_train, sample_weight)
    shares = weights / np.bincount(leaves, weights)[leaves]
    by_leaf = sparse.csr_array((shares, (leaves, rows)), (len(model.tree_.parent), row_count))
    wanted = np.asarray(model.apply(X))
    entries = int(np.diff(by_leaf.indptr)[wanted].sum(dtype=np.int64))
    require_memory(
        16 * entries, f"A matrix of {entries:,} weights", "Pass fewer rows of X at a time."
    )
    return by_leaf[wanted]


def _members(model: Any, X_train: Any, sample_weight: Any) -> _Members:
    leaves = np.asarray(model.apply(X_train))
    given = read_weights(sample_weight, len(leaves))
    weights = np.ones(len(leaves)) if given is None else np.asarray(given)
    rows = np.flatnonzero(weights)
    return _Members(rows, leaves[rows], weights[rows], len(leaves))
