"""Choosing the number of neighbours by cross-validation, from one neighbour search a fold."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from jaxtree import plots
from jaxtree.engine.dataset import Dataset
from jaxtree.engine.placement import Placement
from jaxtree.engine.progress import progress_bar
from jaxtree.estimators.fitted import FittedColumns
from jaxtree.estimators.neighbours import KNeighborsClassifier, vote
from jaxtree.inputs.cost_columns import model_costs
from jaxtree.inputs.costs import Costs
from jaxtree.inputs.parameters import SEQUENCE, check_parameter, integer, one_of
from jaxtree.inputs.tables import ArrayTable
from jaxtree.search.folds import CV, SIDES, Folds
from jaxtree.search.model_scores import bind_scorer, score_as_searched
from jaxtree.search.results import SearchResults, choose, cv_results
from jaxtree.search.scoring import Scorer, Summed, default_scorer, read_scorers


@dataclass(repr=False, eq=False)
class KNeighborsClassifierCV(ClassifierMixin, FittedColumns, BaseEstimator):
    """A `KNeighborsClassifier` that picks its own k. Ties go to more neighbours.

    Its fitted attributes are those of `DecisionTreeClassifierCV`.

    Args:
        n_neighbors: The values of k to try.
        cv: By default, 10 shuffled, stratified folds that keep `groups` together. Otherwise as in
            `GridSearchCV`.
        scoring: As in `GridSearchCV`; of several, the first chooses. The default is minus the mean
            cost given `costs`, and otherwise minus the Brier score.
        costs: One scenario of `Costs`. The model then predicts the cheapest class.
        weights: "uniform", or "distance" for votes that fall with the distance.
        selection: "best", or "one_se" for the largest k within a standard error of the best.
        return_train_score: Whether to score the training rows too, which takes nine more searches a
            fold.
    """

    n_neighbors: Any = (1, 5, 11, 21)
    cv: Any = None
    scoring: Any = None
    costs: Costs | None = None
    _: KW_ONLY
    weights: str = "uniform"
    selection: str = "best"
    return_train_score: bool = False

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Score every k on every fold, and keep the best.

        A k that is larger than some fold's training rows scores NaN, and is not chosen.

        Args:
            X: Numeric columns without gaps.
            y: Each row's class.
            groups: A group for each row. Folds then keep groups whole.
        """
        grid = self._read_grid()
        whole = KNeighborsClassifier(1, weights=self.weights, costs=self.costs).fit(X, y)
        classes, labels = whole.classes_, whole.training_labels_
        default = default_scorer(classes, self.costs is not None, False)
        scorers = read_scorers(self.scoring, default, classes, self.costs and self.costs.pos_label)
        with jax.enable_x64(True):
            table = ArrayTable(whole.schema_, whole.training_rows_)
            by_row = model_costs(self.costs, X, whole.schema_.names, classes, labels).by_row
            dataset = Dataset(table, classes, labels, None, Placement(None, table))
            folds = Folds(self.cv, X, groups, dataset)
            sides = SIDES[: 1 + bool(self.return_train_score)]
            scores = {
                (side, name): np.full((len(grid), folds.count), np.nan)
                for name in scorers
                for side in sides
            }
            with progress_bar("Finding neighbours", folds.count) as bar:
                for fold in range(folds.count):
                    test, train = (folds.row_numbers(fold, side) for side in SIDES)
                    for side, rows in zip(sides, (test, train), strict=False):
                        costs = whole.cost_matrix_ if by_row is None else by_row[rows]
                        for name, found in _score_fold(
                            whole, train, rows, grid, scorers, costs
                        ).items():
                            scores[side, name][:, fold] = found
                    bar.update()
        name = next(iter(scorers))
        if np.isnan(scores["test", name]).all() and grid.min() > len(train):
            raise ValueError(
                f"n_neighbors starts at {grid.min()}, but a fold trains on {len(train)} rows."
            )
        index = int(choose(scores["test", name], grid, self.selection))
        best = whole.set_params(n_neighbors=int(grid[index]))
        return SearchResults(
            cv_results([{"n_neighbors": k} for k in grid.tolist()], scores), name, index, best
        ).give_to(self)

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
        return self._best().kneighbors(X, n_neighbors, return_distance)

    def predict_proba(self, X: Any) -> Any:
        """[rows, classes]: each class's share of the vote, in the order of `classes_`.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
        """
        return self._best().predict_proba(X)

    def predict(self, X: Any, **decision: Any) -> Any:
        """Each row's likeliest class, or its cheapest under the model's costs.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
            **decision: `threshold`, `pos_label`, `costs` or `max_flagged`, as in
                `KNeighborsClassifier.predict`.
        """
        return self._best().predict(X, **decision)

    def plot(self, ax: Any = None) -> Any:
        """Draw the cross-validation curve.

        Args:
            ax: The Matplotlib axes to draw on, as in `plot_search`.
        """
        return plots.plot_search(self, ax=ax)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By `scoring` if given, as in `GridSearchCV`; otherwise as the best model scores.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
            y: Each row's true class or value.
            sample_weight: Each row's weight. By default, 1.
        """
        self._require_fitted()
        return score_as_searched(self, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _best(self) -> KNeighborsClassifier:
        self._require_fitted()
        return self.best_estimator_

    def _read_grid(self) -> np.ndarray:
        check_parameter("cv", self.cv, CV)
        check_parameter("selection", self.selection, [one_of("best", "one_se")])
        check_parameter("n_neighbors", self.n_neighbors, [SEQUENCE, integer(1)])
        grid = np.asarray(self.n_neighbors, object).ravel().tolist()
        for k in grid or [None]:
            check_parameter("Each of n_neighbors", k, [integer(1)])
        return np.array(grid)


def _score_fold(
    whole: KNeighborsClassifier,
    train: np.ndarray,
    rows: np.ndarray,
    grid: np.ndarray,
    scorers: dict[str, Scorer],
    costs: np.ndarray | None,
) -> dict[str, np.ndarray]:
    model, classes = whole._on_rows(train), whole.classes_
    queries, actual = whole.training_rows_[rows], whole.training_labels_[rows]
    distances, found = map(np.asarray, model._search(queries, min(int(grid.max()), len(train))))
    labels = model.training_labels_[found]
    tally = (actual[:, None] == np.arange(len(classes))) * 1.0  # each row is a group of its own
    scores = {name: np.full(len(grid), np.nan) for name in scorers}
    for index in np.flatnonzero(grid <= len(train)):
        k = model.n_neighbors = int(grid[index])
        probabilities = vote(labels[:, :k], distances[:, :k], whole.weights, len(classes))
        for name, scorer in scorers.items():
            if isinstance(scorer, Summed):
                sums = scorer.amounts(probabilities, tally, costs).sum(axis=0)
                scores[name][index] = scorer.finish(sums, tally.sum(axis=0))
            else:
                scores[name][index] = bind_scorer(scorer, queries, classes[actual], None)(model)
    return scores
