"""Choosing `ccp_alpha` by cross-validation, from one tree for each fold and one for all rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np

from jaxtree import plots
from jaxtree.engine.progress import progress_bar
from jaxtree.estimators.fitted import FittedClassifier, FittedRegressor, FittedTree
from jaxtree.estimators.parameters import (
    ClassifierParameters,
    GrowthParameters,
    RegressorParameters,
)
from jaxtree.estimators.pruner import Pruner
from jaxtree.inputs.parameters import TREE_PARAMETERS, cores_of, number, one_of
from jaxtree.search.fold_trees import FoldTree, PrunedFold
from jaxtree.search.folds import CV, SIDES
from jaxtree.search.model_scores import score_as_searched
from jaxtree.search.reach import grow_as_needed, has_turned
from jaxtree.search.results import SearchResults, choose, cv_results
from jaxtree.search.setup import Search, fitted_model, set_up_search
from jaxtree.search.validation import Validation, cross_validate


@dataclass(repr=False, eq=False)
class TreeSearch(FittedTree, GrowthParameters):
    ccp_alphas: Any = None
    cv: Any = None
    scoring: Any = None
    selection: str = "best"

    _allowed = TREE_PARAMETERS | {
        "cv": CV,
        "selection": [one_of("best", "one_se")],
        "shrinkage": [number(), one_of("auto")],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every alpha on every fold, and keep the tree of all rows pruned at the best one."""
        with jax.enable_x64(True), cores_of(self):
            search = set_up_search(self, X, y, sample_weight, groups)
            matrix, count = search.recipe.cost_matrix, search.folds.count + 1
            pruner = Pruner.of(self, matrix)
            scorers = {(side, name): own for name, own in search.scorers.items() for side in SIDES}
            name = next(iter(search.scorers))

            def validate(
                search: Search, trees: Iterator[PrunedFold]
            ) -> tuple[tuple[FoldTree, np.ndarray, Validation], bool]:
                full, alphas = next(trees)
                found = cross_validate(search, pruner, alphas, trees, scorers, [matrix])
                return (full, alphas, found), has_turned(found.scores["test", name])

            with progress_bar(f"Growing {count} trees", count) as bar:
                full, alphas, found = grow_as_needed(
                    search,
                    pruner,
                    SIDES,
                    bar.update,
                    keep=self.shrinkage == "auto",
                    scenarios=[(pruner, [matrix])],
                    evaluate=validate,
                )
        scores = {key: by_scenario[0] for key, by_scenario in found.scores.items()}
        index = int(choose(scores["test", name], found.grid, self.selection))
        results = cv_results("ccp_alpha", found.grid, scores) | {"n_leaves": found.leaf_counts}
        if self.shrinkage == "auto":
            results["shrinkage"] = found.strengths
        pruned = pruner.pruned(search.fitted(full.routable()), float(found.grid[index]), alphas)
        best = fitted_model(self, pruned, float(found.strengths[index]))
        return SearchResults(results, name, index, best).give_to(self)

    def plot(self, ax: Any = None) -> Any:
        """Draw the cross-validation curve."""
        return plots.plot_search(self, ax=ax)

    def prune(self, ccp_alpha: float) -> Any:
        """The best tree, pruned further."""
        self._require_fitted()
        return self.best_estimator_.prune(ccp_alpha)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By `scoring` if that was given, as in `GridSearchCV`; otherwise as the tree scores."""
        self._require_fitted()
        return score_as_searched(self, X, y, sample_weight)


@dataclass(repr=False, eq=False)
class DecisionTreeClassifierCV(TreeSearch, FittedClassifier, ClassifierParameters):
    """A `DecisionTreeClassifier` that picks its own `ccp_alpha`, and takes its other parameters.

    ccp_alphas: the grid. By default, up to 200 alphas along the full tree's pruning path. Above
        20,000 rows they end where the held-out curve has clearly turned.
    cv: by default, 10 shuffled, stratified folds that keep `groups` together. A number of folds
        keeps them together too. Otherwise as in `GridSearchCV`.
    scoring: as in `GridSearchCV`; of several, the first chooses. The default is minus the mean
        cost given `costs`, accuracy under `prune_criterion="error"`, and otherwise minus the
        Brier score.
    selection: "best", or "one_se" for the smallest tree within a standard error of the best.
    shrinkage: a number, or "auto" to fit it for each alpha.

    It has `GridSearchCV`'s fitted attributes, and predicts, plots and exports as its best tree.
    """


@dataclass(repr=False, eq=False)
class DecisionTreeRegressorCV(TreeSearch, FittedRegressor, RegressorParameters):
    """A `DecisionTreeRegressor` that picks its own `ccp_alpha`, by squared error by default.

    `DecisionTreeClassifierCV` describes the parameters.
    """
