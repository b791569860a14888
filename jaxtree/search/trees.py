"""Choosing `ccp_alpha` by cross-validation, from one tree for each fold and one for all rows."""

from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np

from jaxtree import plots
from jaxtree.engine.probe import Probe
from jaxtree.engine.progress import progress_bar
from jaxtree.estimators.deciding import answers
from jaxtree.estimators.fitted import FittedClassifier, FittedRegressor, FittedTree
from jaxtree.estimators.intervals import Calibration, bounds, spreads_of
from jaxtree.estimators.parameter_docs import CLASSIFIER, REGRESSOR, SEARCH, explained_by
from jaxtree.estimators.parameters import (
    ClassifierParameters,
    RegressorParameters,
    TreeParameters,
)
from jaxtree.estimators.pruner import Pruner
from jaxtree.inputs.outputs import require_one_output
from jaxtree.inputs.parameters import TREE_PARAMETERS, hardware_of, number, one_of
from jaxtree.metrics.precision import in_64_bits
from jaxtree.search.candidates import choose_among, validate_all
from jaxtree.search.folds import CV
from jaxtree.search.model_scores import score_as_searched
from jaxtree.search.param_grid import families_of, read_combinations
from jaxtree.search.results import SearchResults, choices_without_each_fold
from jaxtree.search.row_scores import calibration_of
from jaxtree.search.setup import Search, set_up_search
from jaxtree.search.validation import Validation


@dataclass(repr=False, eq=False)
class TreeSearch(FittedTree, TreeParameters):
    ccp_alphas: Any = None
    cv: Any = None
    scoring: Any = None
    selection: str = "best"
    _: KW_ONLY
    param_grid: Any = None

    if TYPE_CHECKING:
        calibration_: Calibration | None = field(init=False)

    _allowed = TREE_PARAMETERS | {
        "cv": CV,
        "selection": [one_of("best", "one_se")],
        "shrinkage": [number(), one_of("auto")],
    }

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, time: Any = None
    ) -> Self:
        """Score every candidate on every fold, and keep the best one's tree of all rows.

        Args:
            X: A data frame, an array, or the path of a Parquet file.
            y: The target, or with a file the name of its column. It may have several columns.
            sample_weight: A weight for each row, in the fit and in the scores.
            groups: A group for each row. Folds then keep groups whole.
            time: A time for each row, or the name of a column, which is then no feature. Each of
                `cv` folds, 5 by default, is tested on the period after its training rows.
        """
        combinations = read_combinations(self)
        with jax.enable_x64(True), hardware_of(self):
            search = set_up_search(combinations[0].model, X, y, sample_weight, groups, time)
            if search.recipe.classes is None and search.dataset.output_count == 1:
                search = search._replace(probe=Probe.of(search.dataset, search.coded))
            pruner, families = (
                Pruner.of(self, search.recipe.cost_matrix),
                families_of(search, combinations),
            )
            name, count = next(iter(search.scorers)), len(families) * (search.folds.count + 1)
            with progress_bar(f"Growing {count} trees", count) as bar:
                choice = choose_among(validate_all(families, pruner, bar.update))
            if search.recipe.classes is None:
                self.calibration_ = search.probe and self._calibrated(
                    search, choice.best.found, name
                )
            best = choice.model(pruner)
        return SearchResults(choice.cv_results, name, choice.row, best).give_to(self)

    def _calibrated(
        self, search: Search, found: Validation, scorer_name: str
    ) -> Calibration | None:
        scores = found.scores["test", scorer_name][0]
        places = found.places[choices_without_each_fold(scores, found.grid, self.selection)]
        return calibration_of(search, found.errors, places)

    def plot(self, ax: Any = None) -> Any:
        """Draw the cross-validation curve.

        Args:
            ax: The Matplotlib axes to draw on, as in `plot_search`.
        """
        return plots.plot_search(self, ax=ax)

    def prune(self, ccp_alpha: float) -> Any:
        """The best tree, pruned further.

        Args:
            ccp_alpha: The price of a leaf, which must be at least the fitted one.
        """
        self._require_fitted()
        return self.best_estimator_.prune(ccp_alpha)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By `scoring` if that was given, as in `GridSearchCV`; otherwise as the tree scores.

        Args:
            X: Rows with the columns of the fit. A frame's are matched by name.
            y: Each row's true class or value.
            sample_weight: Each row's weight. By default, 1.
        """
        self._require_fitted()
        return score_as_searched(self, X, y, sample_weight)


@explained_by(CLASSIFIER, SEARCH)
@dataclass(repr=False, eq=False)
class DecisionTreeClassifierCV(TreeSearch, FittedClassifier, ClassifierParameters):
    """A `DecisionTreeClassifier` that picks its own `ccp_alpha` by cross-validation.

    It has `GridSearchCV`'s fitted attributes, and predicts, plots and exports as its best tree.
    """

    _: KW_ONLY
    prune_criterion: str = "auto"


@explained_by(REGRESSOR, SEARCH)
@dataclass(repr=False, eq=False)
class DecisionTreeRegressorCV(TreeSearch, FittedRegressor, RegressorParameters):
    """A `DecisionTreeRegressor` that picks its own `ccp_alpha` by cross-validation.

    It has `GridSearchCV`'s fitted attributes, and predicts, plots and exports as its best tree.
    """

    @in_64_bits
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """[rows, 2]: bounds that hold a share `coverage` of new targets, over all rows.

        They come from the folds' held-out errors, and are wider in noisier leaves.

        Args:
            X: The rows.
            coverage: The share, between 0 and 1.
        """
        require_one_output(self.n_outputs_, "predict_interval")
        predicted, criterion = self.node_predictions(), self.best_estimator_.criterion
        if (calibration := getattr(self, "calibration_", None)) is None:
            raise ValueError(
                "This model holds no held-out errors, as if jaxtree 0.1.0 fitted it. Fit it again."
            )
        half_widths = calibration.half_widths(spreads_of(self.tree_, criterion), coverage)
        table = bounds(predicted, half_widths, criterion)
        return answers(np.asarray(table), self.apply(X))
