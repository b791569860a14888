"""Classification by the nearest training rows, found by exact brute force on the device."""

import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from jaxtree.engine.prediction import look_up
from jaxtree.estimators.deciding import DecidingClassifier
from jaxtree.estimators.fitted import FittedColumns
from jaxtree.inputs.class_order import declared_order
from jaxtree.inputs.cost_columns import model_costs
from jaxtree.inputs.costs import Costs
from jaxtree.inputs.features import learn_table, match_table
from jaxtree.inputs.parameters import (
    COSTS,
    check_parameter,
    check_parameters,
    integer,
    one_of,
)
from jaxtree.inputs.sources import open_source
from jaxtree.inputs.tables import Table, find_gaps
from jaxtree.inputs.targets import check_class_count, read_classes
from jaxtree.kernels.nearest import nearest_rows, prepare_rows
from jaxtree.kernels.tuning import tuning_for
from jaxtree.metrics.precision import in_64_bits, narrowed

WEIGHTS = [one_of("uniform", "distance")]
NUMBER_KINDS = ("integer", "number", "boolean")


@dataclass(repr=False, eq=False)
class KNeighborsClassifier(DecidingClassifier, FittedColumns, BaseEstimator):
    """A vote among the nearest rows by Euclidean distance. Scale the columns first.

    Rows at equal distances are taken in their training order.

    Args:
        n_neighbors: How many rows vote.
        weights: "uniform", or "distance" for votes that fall with the distance.
        costs: One scenario of `Costs`. The model then predicts the cheapest class.
    """

    n_neighbors: int = 5
    _: KW_ONLY
    weights: str = "uniform"
    costs: Costs | None = None

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the training rows.

        Args:
            X: Numeric columns without gaps.
            y: Each row's class.
        """
        check_parameters(self, {"n_neighbors": [integer(1)], "weights": WEIGHTS, "costs": COSTS})
        with jax.enable_x64(True):
            source = open_source(X)
            classes, labels = read_classes(y, source.shape[0])
            check_class_count(len(classes), len(labels))
            if self.costs is not None:
                self.costs.require_known_order(y)
            table = learn_table(source, "from_dtype")
            rows = _complete_rows(table)
            matrix = model_costs(self.costs, X, table.schema.names, classes, labels).matrix
        self.training_rows_ = rows.copy() if isinstance(rows, np.ndarray) else rows
        self.training_labels_ = np.asarray(labels)
        self.schema_, self.classes_, self.cost_matrix_ = table.schema, classes, matrix
        self.class_order_ = declared_order(y, classes)
        self._prepared: dict[Any, Any] = {}
        return self

    @property
    def n_samples_fit_(self) -> int:
        self._require_fitted()
        return len(self.training_labels_)

    @in_64_bits
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Distances and training row numbers, nearest first.

        Args:
            X: Rows with the columns of the fit. None stands for each training row, which is then no
                neighbour of itself.
            n_neighbors: How many to find. By default, the model's own number.
            return_distance: Whether to return the distances as well as the row numbers.
        """
        most = self.n_samples_fit_ - (X is None)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        check_parameter("n_neighbors", k, [integer(1)])
        if k > most:
            raise ValueError(
                f"n_neighbors is {k}, but there are only n_samples_fit = {most} rows to pick."
            )
        if X is None:
            found = _without_own_row(*self._search(np.asarray(self.training_rows_), k + 1))
        else:
            table = match_table(X, self.schema_, type(self).__name__)
            found = self._search(_complete_rows(table), k)
            found = found if table.source is None else jax.device_put(jax.tree.map(narrowed, found))
        return found if return_distance else found[1]

    @in_64_bits
    def predict_proba(self, X: Any) -> Any:
        """[rows, classes]: each class's share of the vote, in the order of `classes_`.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
        """
        distances, rows = self.kneighbors(X)
        labels = look_up(self.training_labels_, rows)
        shares = vote(labels, distances, self.weights, len(self.classes_))
        return narrowed(shares) if isinstance(shares, jax.Array) else shares

    def _search(self, queries: Any, k: int) -> tuple[Any, Any]:
        form, prepared = tuning_for(), self.__dict__.setdefault("_prepared", {})
        if form not in prepared:
            prepared[form] = prepare_rows(self.training_rows_, form)
        return nearest_rows(prepared[form], queries, k, form)

    def _on_rows(self, rows: np.ndarray) -> Self:
        """The same model, as if fitted on some of its rows, with all of its classes."""
        part = copy.copy(self)
        part.training_rows_ = self.training_rows_[rows]
        part.training_labels_ = self.training_labels_[rows]
        return part

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in super().__getstate__().items() if name != "_prepared"
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def vote(labels: Any, distances: Any, weights: str, class_count: int) -> Any:
    """[rows, classes] from NumPy or JAX [rows, neighbours]. By distance, exact matches take all."""
    xp = distances.__array_namespace__()
    votes = xp.ones_like(distances)
    if weights == "distance":
        is_match = distances == 0
        votes = xp.where(is_match, 1, distances[:, :1] / xp.where(is_match, 1, distances))
    cell = xp.arange(len(labels))[:, None] * class_count + labels
    totals = xp.bincount(cell.ravel(), votes.ravel(), len(labels) * class_count)
    totals = totals.reshape(-1, class_count)
    return totals / totals.sum(axis=1, keepdims=True)


def _complete_rows(table: Table) -> Any:
    if coded := [feature.name for feature in table.schema.features if feature.is_coded]:
        raise ValueError(
            f"Column {coded[0]!r} is categorical or empty, so it has no distances. Encode it, as "
            "OneHotEncoder does, or drop it."
        )
    piece = table.piece(0, table.row_count)
    if (has_gaps := find_gaps(piece, 0, table.schema)).any():
        raise ValueError(
            f"Column {table.schema.names[has_gaps.argmax()]!r} contains NaN, and a gap has no "
            "distance. Fill the gaps first, for example with SimpleImputer."
        )
    for index, remainder in piece.remainders.items():
        # What a time leaves over is under a microsecond, its unit of distance.
        if (feature := table.schema.features[index]).kind in NUMBER_KINDS and remainder.any():
            raise ValueError(
                f"Column {feature.name!r} holds integers past 2^53, which distances would round. "
                "Subtract an offset from it, or convert it to float to accept that."
            )
    return piece.values


def _without_own_row(distances: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_other = rows != np.arange(len(rows))[:, None]
    is_other[is_other.all(axis=1), -1] = False  # earlier duplicates crowded the row itself out
    return distances[is_other].reshape(len(rows), -1), rows[is_other].reshape(len(rows), -1)
