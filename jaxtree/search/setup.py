"""A search's parameters and data, read once and ready for growing its trees."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from jaxtree.core.tree import Tree
from jaxtree.engine.coding import Coded
from jaxtree.engine.dataset import Dataset
from jaxtree.engine.probe import Probe
from jaxtree.estimators.fitted import Fitted
from jaxtree.estimators.pruner import Pruner
from jaxtree.estimators.training import Recipe, coded_for, read_training, unpruned
from jaxtree.estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor, SingleTree
from jaxtree.inputs.outputs import labels_at
from jaxtree.search.folds import Folds, Side
from jaxtree.search.grid import read_grid
from jaxtree.search.model_scores import ModelScorer, bind_scorer
from jaxtree.search.scoring import Scorer, default_scorer, own_loss, read_scorers


class Search(NamedTuple):
    model: Any  # the search estimator, for its parameters alone
    X: Any
    dataset: Dataset
    recipe: Recipe
    coded: Coded
    folds: Folds
    grid: np.ndarray | None
    scorers: dict[str, Scorer]  # the first one chooses
    probe: Probe | None = None  # rows whose held-out errors are wanted

    @property
    def least_risk(self) -> float:
        """Nodes with less impurity risk are not split, so lower alphas cannot be scored."""
        return float(self.recipe.rules.least_risk)

    def down_to(self, least_risk: float) -> "Search":
        rules = self.recipe.rules._replace(least_risk=least_risk)
        return self._replace(recipe=self.recipe._replace(rules=rules))

    def fitted(self, tree: Tree) -> Fitted:
        return unpruned(self.dataset, self.recipe, self.coded, tree)


def set_up_search(model: Any, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any) -> Search:
    grid, costs = read_grid(model.ccp_alphas), getattr(model, "costs", None)
    dataset, recipe = read_training(
        model, X, y, sample_weight, time if isinstance(time, str) else None
    )
    classes, pruner = dataset.classes, Pruner.of(model, None)
    default = own_loss(recipe) or default_scorer(classes, costs is not None, pruner.on_errors)
    scorers = read_scorers(model.scoring, default, classes, costs and costs.pos_label)
    folds = Folds(model.cv, X, groups, dataset, time)
    coded = coded_for(dataset, recipe)
    search = Search(model, X, dataset, recipe, coded, folds, grid, scorers)
    return search if grid is None else search.down_to(pruner.least_risk(grid.min()))


def fitted_model(search: Any, pruned: Fitted, shrinkage: float) -> SingleTree:
    """The single tree that has a search's parameters, and would grow into `pruned`."""
    model = DecisionTreeRegressor() if pruned.classes is None else DecisionTreeClassifier()
    shared: dict[str, Any] = {
        name: getattr(search, name, None) for name in model.get_params(deep=False)
    }
    if Pruner.of(search, None).on_errors:
        shared["prune_criterion"] = "error"  # under "auto", alpha 0 would keep every split
    shared |= {"ccp_alpha": pruned.ccp_alpha, "shrinkage": shrinkage}
    return pruned.shrunk(shrinkage).give_to(type(model)(**shared))


def bound_scorer(
    search: Search, scorer: ModelScorer, fold: int, side: Side
) -> Callable[[Any], float]:
    """A scorer of models on one side of a fold, as a function of the model alone."""
    dataset, X = search.dataset, search.X
    if dataset.placement.is_shared or isinstance(X, str | os.PathLike):
        raise ValueError(
            "This scorer needs each fold's rows in one table, which neither a Parquet file nor "
            "several processes give. Use a scoring that is batched."
        )
    rows = search.folds.row_numbers(fold, side)
    y = np.asarray(dataset.y)[rows]
    weights = None if dataset.weights is None else np.asarray(dataset.weights)[rows]
    labels = y if dataset.classes is None else labels_at(dataset.classes, y)
    return bind_scorer(scorer, take_rows(X, rows), labels, weights)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    if isinstance(X, pd.DataFrame | pa.Table | pa.RecordBatch):
        return X.take(rows)
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else np.asarray(X, object)[rows]
