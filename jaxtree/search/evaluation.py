"""Scoring a grid of alphas on every fold, for one way of pruning and any number of scenarios."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxtree.core.tree import Tree
from jaxtree.estimators.pruner import Pruner
from jaxtree.search.fold_trees import FoldTrees
from jaxtree.search.grid import default_grid
from jaxtree.search.grid_leaves import GridLeaves, grid_leaves, shrunk_leaves
from jaxtree.search.scoring import COST, RowLoss, Scorer, Summed
from jaxtree.search.shrinkage import fit_strengths

# A fitted model from a pruned tree, its alpha, its shrinkage and its cost matrix.
Assemble = Callable[[Tree, float, float, Any], Any]


class Evaluation:
    """`alphas` holds the nodes' collapse alphas for the full tree, then for each fold's tree."""

    def __init__(
        self,
        trees: FoldTrees,
        pruner: Pruner,
        alphas: list[np.ndarray],
        grid: np.ndarray | None,
        shrinkage: Any,
        assemble: Assemble,
    ) -> None:
        self.trees, self.pruner, self._alphas, self._assemble = trees, pruner, alphas, assemble
        if grid is None:
            grid = default_grid(pruner.path(alphas[0]), max(0.0, *(own[0] for own in alphas)))
        self.grid, self.leaf_counts = grid, pruner.leaf_counts(alphas[0], grid)
        self._sorted_grid, self._place = np.unique(grid, return_inverse=True)
        bars = pruner.bar(self._sorted_grid)
        leaves = [
            grid_leaves(fold.tree, own, bars)
            for fold, own in zip(trees.by_fold, alphas[1:], strict=True)
        ]
        if shrinkage == "auto":
            self._strengths = fit_strengths(
                trees.by_fold, leaves, trees.training.classes is not None
            )
        else:
            self._strengths = np.full(len(bars), float(shrinkage))
        self.strengths = self._strengths[self._place]
        self._leaves = [
            shrunk_leaves(fold.tree, own, self._strengths)
            for fold, own in zip(trees.by_fold, leaves, strict=True)
        ]

    def scores(self, scorer: Scorer, side: str, matrices: Any) -> np.ndarray:
        """[scenarios, grid, folds]. `matrices` holds a cost matrix, or None, for each scenario."""
        by_fold = [
            self._score_fold(scorer, fold, side, matrices) for fold in range(len(self._leaves))
        ]
        return np.stack(by_fold, axis=-1)[:, self._place]

    def _score_fold(self, scorer: Scorer, fold: int, side: str, matrices: Any) -> Any:
        leaves, tally = self._leaves[fold], self.trees.by_fold[fold].tallies[side]
        if isinstance(scorer, RowLoss):
            return [self._mean_row_loss(scorer, fold, side, leaves)]
        if not isinstance(scorer, Summed):
            return [self._score_pruned_trees(scorer, fold, side, matrix) for matrix in matrices]
        leaves = leaves.only(np.count_nonzero(tally[leaves.node], axis=1) > 0)
        own = tally[leaves.node]
        if scorer is COST:
            return scorer.finish(leaves.costs(own, np.asarray(matrices)).T[..., None], tally[0])
        return [
            scorer.finish(leaves.sums(scorer.amounts(leaves.value, own, m)), tally[0])
            for m in matrices
        ]

    def _mean_row_loss(
        self, scorer: RowLoss, fold: int, side: str, leaves: GridLeaves
    ) -> np.ndarray:
        """Each row climbs from entry to entry, as its prediction changes along the grid."""
        node, y, weight = self.trees.rows_of(fold, side)
        parent, total_weight = self.trees.by_fold[fold].tree.parent, weight.sum()
        next_entry = np.full(len(parent), -1)
        next_entry[leaves.node[::-1]] = np.arange(len(leaves.node))[::-1]
        amounts, entry = np.zeros(len(leaves.node)), next_entry[node]
        owner = np.append(leaves.node, -1)
        while len(node):
            here = entry >= 0
            with np.errstate(all="ignore"):  # a score that is not finite is never chosen
                np.add.at(
                    amounts,
                    entry[here],
                    weight[here] * scorer.loss(y[here], leaves.value[entry[here], 0]),
                )
            stays = here & (owner[entry + 1] == node)
            node = np.where(stays, node, parent[node])
            entry = np.where(stays, entry + 1, next_entry[node])
            node, entry, y, weight = (array[node >= 0] for array in (node, entry, y, weight))
        is_finite = np.isfinite(amounts)
        own = (
            leaves.sums(np.stack([np.where(is_finite, amounts, 0), ~is_finite], axis=1)),
            total_weight,
        )
        sums, total_weight = map(sum, zip(*self.trees.training.placement.gather(own), strict=True))
        return np.where(sums[:, 1] > 0, np.nan, -sums[:, 0] / total_weight)  # type: ignore[index]

    def _score_pruned_trees(self, scorer: Any, fold: int, side: str, matrix: Any) -> np.ndarray:
        score = self.trees.caller_of(scorer, fold, side)
        tree, alphas = self.trees.by_fold[fold].tree, self._alphas[fold + 1]
        sizes = self.pruner.leaf_counts(alphas, self._sorted_grid)
        keys = list(zip(sizes.tolist(), self._strengths.tolist(), strict=True))
        known: dict[tuple[int, float], float] = {}
        for key, alpha in zip(keys, self._sorted_grid.tolist(), strict=True):
            if key not in known:
                known[key] = score(
                    self._assemble(self.pruner.prune(tree, alpha, alphas), alpha, key[1], matrix)
                )
        return np.array([known[key] for key in keys])
