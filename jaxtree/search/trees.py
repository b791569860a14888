"""Choosing `ccp_alpha` by cross-validation, from one tree for each fold and one for all rows."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np

from jaxtree import plots
from jaxtree.core.tree import Tree
from jaxtree.engine.progress import progress_bar
from jaxtree.estimators.fitted import FittedClassifier, FittedRegressor, FittedTree
from jaxtree.estimators.parameters import (
    ClassifierParameters,
    GrowthParameters,
    RegressorParameters,
)
from jaxtree.estimators.pruner import Pruner
from jaxtree.estimators.training import Training
from jaxtree.estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    learnt_attributes,
)
from jaxtree.inputs.parameters import TREE_PARAMETERS, number, one_of
from jaxtree.search.evaluation import Evaluation
from jaxtree.search.fold_trees import FoldTrees
from jaxtree.search.folds import CV, Folds
from jaxtree.search.grid import read_grid
from jaxtree.search.model_scores import score_as_searched
from jaxtree.search.results import best_attributes, choose, cv_results
from jaxtree.search.scoring import Scorer, default_scorer, read_scorers


class Prepared(NamedTuple):
    """What a search has in hand once its trees are grown."""

    trees: FoldTrees
    grid: np.ndarray | None
    scorers: dict[str, Scorer]


@dataclass(repr=False, eq=False)
class TreeSearch(FittedTree, GrowthParameters):
    ccp_alphas: Any = None
    cv: Any = None
    scoring: Any = None
    selection: str = "best"

    _tree_type: ClassVar[Any]
    _allowed = TREE_PARAMETERS | {
        "cv": CV,
        "selection": [one_of("best", "one_se")],
        "shrinkage": [number(), one_of("auto")],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every alpha on every fold, and keep the tree of all rows pruned at the best one."""
        with jax.enable_x64(True):
            trees, grid, scorers = self._prepare(X, y, sample_weight, groups)
            attributes, matrix = learnt_attributes(trees.training), trees.training.cost_matrix
            pruner = Pruner.of(self, matrix)
            alphas = [pruner.collapse_alphas(tree) for tree in trees.all]
            evaluation = self._evaluate(trees, pruner, alphas, grid)
            scores = {
                (side, name): evaluation.scores(scorer, side, [matrix])[0]
                for name, scorer in scorers.items()
                for side in ("test", "train")
            }
        name = next(iter(scorers))
        index = int(choose(scores["test", name], evaluation.grid, self.selection))
        results = cv_results("ccp_alpha", evaluation.grid, scores) | {
            "n_leaves": evaluation.leaf_counts
        }
        if self.shrinkage == "auto":
            results["shrinkage"] = evaluation.strengths
        alpha, strength = float(evaluation.grid[index]), float(evaluation.strengths[index])
        best = self._assemble(
            attributes, pruner.prune(trees.full, alpha, alphas[0]), alpha, strength
        )
        self.__dict__.update(attributes, **best_attributes(results, name, index))
        self.best_estimator_, self.tree_, self.schema_ = best, best.tree_, best.schema_
        self.ccp_alpha_, self.shrinkage_ = alpha, strength
        return self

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

    def _prepare(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Prepared:
        self._check_order_of_costs(X, y)
        grid = read_grid(self.ccp_alphas)
        costs, pruner = getattr(self, "costs", None), Pruner.of(self, None)
        training = Training(self, X, y, sample_weight)
        default = default_scorer(training.classes is not None, costs is not None, pruner.on_errors)
        scorers = read_scorers(self.scoring, default, training.classes, costs and costs.pos_label)
        folds = Folds(
            self.cv, X, training.y, groups, training.classes, training.targets, training.placement
        )
        least_risk = 0.0 if grid is None else pruner.least_risk(grid.min())
        with progress_bar(f"Growing {folds.count + 1} trees", folds.count + 1) as bar:
            return Prepared(FoldTrees(training, folds, X, least_risk, bar.update), grid, scorers)

    def _evaluate(
        self, trees: FoldTrees, pruner: Pruner, alphas: list[np.ndarray], grid: np.ndarray | None
    ) -> Evaluation:
        attributes = learnt_attributes(trees.training)

        def assemble(pruned: Tree, alpha: float, strength: float, matrix: Any) -> Any:
            return self._assemble(attributes | {"cost_matrix_": matrix}, pruned, alpha, strength)

        return Evaluation(trees, pruner, alphas, grid, self.shrinkage, assemble)

    def _assemble(
        self, attributes: dict[str, Any], pruned: Tree, alpha: float, strength: float
    ) -> Any:
        own = {name: getattr(self, name, None) for name in self._tree_type._get_param_names()}
        return self._tree_type(**own | {"ccp_alpha": alpha, "shrinkage": strength})._adopt(
            attributes, pruned
        )


@dataclass(repr=False, eq=False)
class DecisionTreeClassifierCV(TreeSearch, FittedClassifier, ClassifierParameters):
    """A `DecisionTreeClassifier` that picks its own `ccp_alpha`, and takes its other parameters.

    ccp_alphas: the grid. By default, up to 200 alphas along the full tree's pruning path.
    cv: by default, 10 shuffled, stratified folds that keep `groups` together. Otherwise as in
        `GridSearchCV`.
    scoring: as in `GridSearchCV`; of several, the first chooses. The default is minus the mean
        cost given `costs`, accuracy under `prune_criterion="error"`, and otherwise minus the
        Brier score.
    selection: "best", or "one_se" for the smallest tree within a standard error of the best.
    shrinkage: a number, or "auto" to fit it for each alpha.

    It has `GridSearchCV`'s fitted attributes, and predicts, plots and exports as its best tree.
    """

    _tree_type = DecisionTreeClassifier


@dataclass(repr=False, eq=False)
class DecisionTreeRegressorCV(TreeSearch, FittedRegressor, RegressorParameters):
    """A `DecisionTreeRegressor` that picks its own `ccp_alpha`, by squared error by default.

    `DecisionTreeClassifierCV` describes the parameters.
    """

    _tree_type = DecisionTreeRegressor
