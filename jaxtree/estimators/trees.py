"""The decision tree classifier and regressor."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import jax
from sklearn.utils import Bunch

from jaxtree.engine.layout import Batch, plan_layout
from jaxtree.engine.lookahead import grow_looking_ahead
from jaxtree.engine.progress import progress_bar
from jaxtree.estimators.fitted import Fitted, FittedClassifier, FittedRegressor, FittedTree
from jaxtree.estimators.parameter_docs import CLASSIFIER, REGRESSOR, explained_by
from jaxtree.estimators.parameters import (
    ClassifierParameters,
    RegressorParameters,
    TreeParameters,
)
from jaxtree.estimators.pruner import Pruner
from jaxtree.estimators.training import coded_for, in_data_units, read_training, unpruned
from jaxtree.inputs.parameters import check_parameter, hardware_of, number


class SingleTree(FittedTree, TreeParameters):
    ccp_alpha: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree, and prune it at `ccp_alpha`.

        Args:
            X: A data frame, a NumPy, JAX or SciPy array, a list of rows, or the path of a Parquet
                file.
            y: The target, or with a file the name of its column. With a column for each of
                several outputs, one tree predicts them all.
            sample_weight: Each row's weight. By default, 1.
        """
        whole, pruner = self._grow(X, y, sample_weight, self.ccp_alpha)
        return pruner.pruned(whole, self.ccp_alpha).shrunk(self.shrinkage).give_to(self)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the full tree shrinks, strictly increasing from 0.

        Also each subtree's `n_leaves` and `impurities`, which are error rates or mean costs under
        `prune_criterion="error"`, and by default given `costs`.

        Args:
            X: A data frame, a NumPy, JAX or SciPy array, a list of rows, or the path of a Parquet
                file.
            y: The target, or with a file the name of its column.
            sample_weight: Each row's weight. By default, 1.
        """
        whole, pruner = self._grow(X, y, sample_weight, 0.0)
        alphas = pruner.collapse_alphas(whole.tree)
        path = pruner.path(alphas)
        risks = pruner.leaf_risks(whole.tree, alphas, path.ccp_alphas)
        return Bunch(ccp_alphas=path.ccp_alphas, impurities=risks, n_leaves=path.leaf_counts)

    def prune(self, ccp_alpha: float) -> Self:
        """The model that fitting with this `ccp_alpha` would give, without growing it again.

        Under `lookahead` it keeps the splits that were chosen for the fitted `ccp_alpha`.

        Args:
            ccp_alpha: The price of a leaf, which must be at least the fitted one.
        """
        self._require_fitted()
        check_parameter("ccp_alpha", ccp_alpha, [number()])
        if ccp_alpha < self.ccp_alpha_:
            raise ValueError(
                f"This tree was pruned at ccp_alpha={self.ccp_alpha_!r}, so the splits that "
                f"{ccp_alpha!r} would keep are gone. Fit again with the smaller value."
            )
        model, fitted = copy.copy(self), Fitted.of(self)
        model.ccp_alpha = ccp_alpha
        return Pruner.of(self, fitted.cost_matrix).pruned(fitted, ccp_alpha).give_to(model)

    def _grow(self, X: Any, y: Any, sample_weight: Any, ccp_alpha: float) -> tuple[Fitted, Pruner]:
        with jax.enable_x64(True), hardware_of(self), progress_bar("Growing a tree", 1) as bar:
            dataset, recipe = read_training(self, X, y, sample_weight)
            coded = coded_for(dataset, recipe)
            pruner = Pruner.of(self, recipe.cost_matrix)
            rules = recipe.rules._replace(least_risk=pruner.least_risk(ccp_alpha))
            batch = Batch([rules], lambda _: coded.placement.is_row)
            layout = plan_layout(coded, recipe.method, batch)
            trees = list(
                grow_looking_ahead(
                    coded,
                    recipe.method,
                    pruner.lookahead(recipe, ccp_alpha),
                    batch,
                    layout,
                    bar.update,
                    lambda _, trees: trees,
                )
            )
            return unpruned(dataset, recipe, coded, *in_data_units(coded, recipe, trees)), pruner


@explained_by(CLASSIFIER)
@dataclass(kw_only=True, repr=False, eq=False)
class DecisionTreeClassifier(FittedClassifier, SingleTree, ClassifierParameters):
    """A classification tree that takes gaps, text and categories as they are.

    Examples:
        >>> DecisionTreeClassifier().fit([[1], [2], [3]], ["a", "a", "b"]).predict([[2.9]]).tolist()
        ['b']
    """

    ccp_alpha: float = 0.0
    prune_criterion: str = "auto"


@explained_by(REGRESSOR)
@dataclass(kw_only=True, repr=False, eq=False)
class DecisionTreeRegressor(FittedRegressor, SingleTree, RegressorParameters):
    """A regression tree that takes gaps, text and categories as they are.

    Examples:
        >>> model = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [9]], [0, 1, 8])
        >>> model.predict([[3]]).tolist()
        [0.5]
    """

    ccp_alpha: float = 0.0
