"""What a fitted forest can do."""

import functools
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from jaxtree import export
from jaxtree.core.tree import Tree
from jaxtree.engine.prediction import ByNode, Grove, find_leaves, mean_over_trees
from jaxtree.engine.sampling import Bootstrap
from jaxtree.estimators.deciding import DecidingClassifier
from jaxtree.estimators.fitted import FittedColumns, ScoredRegressor
from jaxtree.estimators.intervals import Calibration, bounds, spreads_of
from jaxtree.estimators.trees import SingleTree
from jaxtree.inputs.features import match_table
from jaxtree.inputs.outputs import require_one_output
from jaxtree.inputs.parameters import hardware_of
from jaxtree.inputs.tables import Table
from jaxtree.kernels.blocks import AnyArray
from jaxtree.metrics.precision import in_64_bits, narrowed

_groves = weakref.WeakKeyDictionary["FittedForest", Grove]()


def node_values(tree: Tree) -> np.ndarray:
    return tree.value.reshape(len(tree.value), -1)


@functools.cache  # what a function gives is uploaded once
def with_variances(criterion: str) -> ByNode:
    return lambda tree: np.stack([tree.value[:, 0], spreads_of(tree, criterion) ** 2], axis=1)


class FittedForest(FittedColumns):
    estimators_: list[SingleTree]
    bootstrap_: Bootstrap | None  # None where every tree has every row
    training_row_count_: int

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> SingleTree:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[SingleTree]:
        return iter(self.estimators_)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The training rows that each tree was drawn, with their repeats."""
        self._require_fitted()
        if self.bootstrap_ is None:
            return [np.arange(self.training_row_count_, dtype=np.int32)] * len(self)
        return [self.bootstrap_.rows(tree.random_state) for tree in self]

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean of the trees' importances."""
        self._require_fitted()
        totals = np.sum([tree.feature_importances_ for tree in self], axis=0)
        return totals / (totals.sum() or 1.0)

    @in_64_bits
    def apply(self, X: Any) -> Any:
        """[rows, trees]: each row's leaf in each tree.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
        """
        with hardware_of(self):
            return find_leaves(self._grove(), self._table(X))

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, np.ndarray]:
        """The trees' `decision_path` side by side, and the column at which each tree's begins.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
        """
        self._require_fitted()
        paths = [tree.decision_path(X) for tree in self]
        return sparse.hstack(paths, "csr"), np.cumsum([0, *(own.shape[1] for own in paths)])

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn forest that predicts the same."""
        return export.to_sklearn(self)

    def _table(self, X: Any) -> Table:
        return match_table(X, self.schema_, type(self).__name__)

    def _mean(self, X: Any, by_node: ByNode = node_values) -> AnyArray:
        with hardware_of(self):
            return mean_over_trees(self._grove(), self._table(X), by_node)

    def _shaped(self, means: AnyArray) -> AnyArray:
        """Means of `node_values`, with the axes of `Tree.value`."""
        shape = self[0].tree_.value.shape[1:]
        return means if len(shape) == 1 else means.reshape(len(means), *shape)

    def _grove(self) -> Grove:
        """Kept for what it has uploaded, until someone changes `estimators_`."""
        self._require_fitted()
        trees, known = [own.tree_ for own in self], _groves.get(self)
        if known is None or known.trees != trees:
            known = _groves[self] = Grove(trees)
        return known


class FittedForestClassifier(DecidingClassifier, FittedForest):
    oob_decision_function_: np.ndarray

    @in_64_bits
    def predict_proba(self, X: Any) -> Any:
        """[rows, classes]: the mean of the trees' probabilities, in the order of `classes_`.

        With several outputs, a list of these.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
        """
        return self._by_output(_for_caller(self._shaped(self._mean(X))))

    @in_64_bits
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
        """
        shares = self._shaped(self._mean(X))
        with np.errstate(divide="ignore"):
            return self._by_output(_for_caller(shares.__array_namespace__().log(shares)))


class FittedForestRegressor(ScoredRegressor, FittedForest):
    oob_prediction_: np.ndarray
    calibration_: Calibration | None

    @in_64_bits
    def predict(self, X: Any) -> Any:
        """The mean of the trees' predictions.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
        """
        return _for_caller(self._shaped(self._mean(X))[..., 0])

    @in_64_bits
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """[rows, 2]: bounds that hold a share `coverage` of new targets, over all rows.

        They come from the out-of-bag errors, and are wider where the leaves are noisier.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
            coverage: The share, between 0 and 1.
        """
        require_one_output(self.n_outputs_, "predict_interval")
        if self.calibration_ is None:
            raise ValueError("Intervals need out-of-bag rows. Fit the forest with bootstrap=True.")
        criterion = self[0].criterion
        found = self._mean(X, with_variances(criterion))
        half_widths = self.calibration_.half_widths(found[:, 1] ** 0.5, coverage)
        return _for_caller(bounds(found[:, 0], half_widths, criterion))


def _for_caller(result: AnyArray) -> AnyArray:
    return result if isinstance(result, np.ndarray) else narrowed(result)
