"""The K + 1 trees of a search, with what each fold's rows add up to in their nodes."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
import pyarrow as pa
from jax import Array
from scipy import sparse

from jaxtree.core.routing import Routes
from jaxtree.core.settings import Targets
from jaxtree.core.tree import Tree
from jaxtree.engine.subtrees import tally_branches
from jaxtree.estimators.training import Training
from jaxtree.inputs.memory import free_bytes
from jaxtree.kernels.threads import map_in_threads
from jaxtree.search.folds import Folds, Side
from jaxtree.search.model_scores import bind_scorer

SIDES = ("train", "test")


class FoldTree(NamedTuple):
    tree: Tree
    routes: Routes
    tallies: dict[str, np.ndarray]  # by side: [nodes, classes], or [nodes, 3] as in `Moments`


class FoldTrees:
    """Folds share the codes, and differ only in which rows they count."""

    def __init__(
        self,
        training: Training,
        folds: Folds,
        X: Any,
        least_risk: float,
        advance: Callable[[float], Any],
    ) -> None:
        self.training, self.folds, self._X = training, folds, X
        placement, grower = training.placement, training.grower

        def grow(fold: int | None) -> Any:
            if fold is None:
                return training.grow(training.targets, placement.is_row, least_risk, advance).tree
            return self._grow_fold(fold, least_risk, advance)

        # One tree fills an accelerator, and a mesh's collectives must come in one order.
        threads = 1
        if grower.plan.on_cpu and placement.mesh is None:
            threads = max(1, free_bytes() // (2 * grower.layout.tree_bytes))
        self.full: Tree
        self.by_fold: list[FoldTree]
        self.full, *self.by_fold = map_in_threads(
            grow, [None, *range(folds.count)], 1 << 30, threads
        )
        self.all = [self.full, *(fold.tree for fold in self.by_fold)]

    def rows_of(self, fold: int, side: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """This process's rows on one side of a fold: their leaves, targets and weights."""
        training, chosen = self.training, self.folds.sides(fold)[SIDES.index(side)]
        placed = training.grower.leaves(self.by_fold[fold].routes, chosen.is_member)
        leaves, y, weight = (
            np.ones(training.placement.shares[-1].stop)
            if slots is None
            else training.placement.own_rows(slots)
            for slots in (placed, *self._targets(chosen))
        )
        is_counted = (leaves >= 0) & (weight > 0)
        return leaves[is_counted], y[is_counted], weight[is_counted]

    def caller_of(self, scorer: Any, fold: int, side: str) -> Callable[[Any], float]:
        """A scikit-learn scorer, as a function of a fitted model alone."""
        training = self.training
        if training.placement.is_shared or isinstance(self._X, str | os.PathLike):
            raise ValueError(
                "This scorer needs each fold's rows in one table, which neither a Parquet file nor "
                "several processes give. Use a scoring that is batched."
            )
        rows = self.folds.row_numbers(fold)[SIDES.index(side)]
        y = np.asarray(training.y)[rows]
        weights = None if training.weights is None else np.asarray(training.weights)[rows]
        labels = y if training.classes is None else training.classes[y]
        return bind_scorer(scorer, take_rows(self._X, rows), labels, weights)

    def _grow_fold(self, fold: int, least_risk: float, advance: Callable[[float], Any]) -> FoldTree:
        training, (train, test) = self.training, self.folds.sides(fold)
        grown = training.grow(self._targets(train), train.is_member, least_risk, advance)
        tree, routes = grown.tree, training.grower.routes(grown)

        def tally(side: Side) -> np.ndarray:
            at_leaves = training.grower.tally(routes, self._targets(side), side.is_member)
            at_nodes = tally_branches(tree, at_leaves, training.classes is None)
            return at_nodes if training.classes is None else at_nodes[:, : len(training.classes)]

        own = self._own_tally(tree, train)
        tallies = {"train": tally(train) if own is None else own, "test": tally(test)}
        if not tallies["test"][0].any():
            raise ValueError(
                f"Fold {fold} holds out no row with a weight above zero. Use fewer folds."
            )
        return FoldTree(tree, routes, tallies)

    def _own_tally(self, tree: Tree, train: Side) -> np.ndarray | None:
        """The tree's own sums, where they are the training rows' plain tally."""
        training, weight = self.training, tree.weighted_n_node_samples[:, None]
        plan, rules = training.grower.plan, training.grower.rules
        if (
            training.class_weight is not None
            or rules.monotonic_cst is not None
            or plan.criterion == "poisson"
        ):
            return None
        if plan.is_regression:
            return np.hstack([weight, tree.value, weight * tree.impurity[:, None]])
        return np.rint(tree.value * weight) if training.weights is None else tree.value * weight

    def _targets(self, side: Side) -> Targets:
        y, weight = self.training.targets
        if side.repeats is None:
            return Targets(y, weight)
        return Targets(y, side.repeats if weight is None else _product(weight, side.repeats))


def take_rows(X: Any, rows: np.ndarray) -> Any:
    if isinstance(X, pd.DataFrame | pa.Table | pa.RecordBatch):
        return X.take(rows)
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else np.asarray(X, object)[rows]


@jax.jit
def _product(first: Array, second: Array) -> Array:
    return first * second
