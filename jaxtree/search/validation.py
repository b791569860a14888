"""Cross-validation of a grid of alphas, for one way of pruning and any number of scenarios."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxtree.estimators.pruner import Pruner
from jaxtree.search.fold_trees import PrunedFold
from jaxtree.search.grid import default_grid
from jaxtree.search.grid_leaves import GridLeaves, grid_leaves, shrunk_leaves
from jaxtree.search.model_scores import ModelScorer
from jaxtree.search.row_scores import (
    HeldOutErrors,
    held_out_errors,
    mean_row_loss,
    score_by_own_costs,
)
from jaxtree.search.scoring import COST, RowLoss, Scorer, Summed
from jaxtree.search.setup import Search, Side, bound_scorer, fitted_model
from jaxtree.search.shrinkage import fit_strengths

ABOVE_THE_TOP = 1 + 1e-6
PIECE_CELLS = 1 << 21

Matrices = Sequence[np.ndarray | None] | np.ndarray  # a cost matrix, or None, for each scenario


class Validation(NamedTuple):
    grid: np.ndarray
    strengths: np.ndarray  # of shrinkage, at each alpha
    leaf_counts: np.ndarray  # of the tree of all rows
    scores: dict[tuple[Side, str], np.ndarray]  # [scenarios, grid, folds], by side and scorer
    errors: HeldOutErrors  # of the search's probe, if it has one
    places: np.ndarray  # of each alpha, in the grid of `errors`


def cross_validate(
    search: Search,
    pruner: Pruner,
    full_alphas: np.ndarray,
    folds: Iterable[PrunedFold],
    scorers: Mapping[tuple[Side, str], Scorer],
    matrices: Matrices,
) -> Validation:
    """Each tree comes with its collapse alphas. A fold is let go as soon as it is scored."""
    # The default grid ends where every tree is a root, which only the last fold settles.
    if (grid := search.grid) is None:
        grid = default_grid(pruner.path(full_alphas))
        least = search.least_risk * pruner.risk_over_impurity()
        # A shallow tree of a grid may lose nothing there, and must then stay a candidate.
        is_whole = not ((full_alphas > 0) & (full_alphas <= least)).any()
        grid = np.maximum(grid, least)[(grid >= least) | (is_whole & (grid == 0))]
    sorted_grid, place = np.unique(grid, return_inverse=True)
    bars, top = pruner.bar(sorted_grid), max(0.0, full_alphas[0])
    if search.model.shrinkage == "auto":
        folds = list(folds)
        by_fold = [(fold, grid_leaves(fold.tree, alphas, bars)) for fold, alphas in folds]
        strengths = fit_strengths(search, by_fold)
    else:
        strengths = np.full(len(bars), float(search.model.shrinkage))

    def score_fold(pruned: PrunedFold) -> tuple[float, list[np.ndarray], list[HeldOutErrors]]:
        fold, alphas = pruned
        leaves = shrunk_leaves(fold.tree, grid_leaves(fold.tree, alphas, bars), strengths)

        def score_models(score: ModelScorer, matrix: np.ndarray | None) -> list[float]:
            whole = search.fitted(fold.routable())._replace(cost_matrix=matrix)
            last = max(top, alphas[0]) * ABOVE_THE_TOP or np.finfo(float).tiny
            steps = np.where(sorted_grid < np.inf, sorted_grid, last)
            keys = list(zip(pruner.leaf_counts(alphas, steps), strengths.tolist(), strict=True))
            known: dict[tuple[int, float], float] = {}
            for key, alpha in zip(keys, steps.tolist(), strict=True):
                if key not in known:
                    pruned = pruner.pruned(whole, alpha, alphas)
                    known[key] = score(fitted_model(search.model, pruned, key[1]))
            return [known[key] for key in keys]

        def score(side: Side, scorer: Scorer) -> np.ndarray:
            if isinstance(scorer, Summed) and search.recipe.row_costs is not None:
                return score_by_own_costs(search, scorer, fold, side, leaves)[None]
            if isinstance(scorer, Summed):
                each = fold.by_output(leaves.table, side)
                found = (
                    _summed_scores(scorer, leaves._replace(table=value), tally, matrices)
                    for value, tally in each
                )
                return sum(found, np.zeros(())) / len(each)
            if isinstance(scorer, RowLoss):
                return mean_row_loss(search, scorer, fold, side, leaves)[None]
            bound = bound_scorer(search, scorer, fold.number, side)
            return np.array([score_models(bound, matrix) for matrix in matrices])

        errors = [held_out_errors(search, search.probe, fold, leaves)] if search.probe else []
        return alphas[0], [score(side, scorer) for (side, _), scorer in scorers.items()], errors

    tops, tables, errors = zip(*map(score_fold, folds), strict=True)
    if search.grid is None:
        grid[-1] = max(top, *tops) * ABOVE_THE_TOP
        if grid[-1] == 0:  # no tree has a step
            grid, place = grid[:1], place[:1]
    by_scorer = (np.stack(own, axis=-1)[:, place] for own in zip(*tables, strict=True))
    scores = dict(zip(scorers, by_scorer, strict=True))
    counts, joined = (
        pruner.leaf_counts(full_alphas, grid),
        HeldOutErrors.joined(itertools.chain(*errors)),
    )
    return Validation(grid, strengths[place], counts, scores, joined, place)


def _summed_scores(
    scorer: Summed, leaves: GridLeaves, tally: np.ndarray, matrices: Matrices
) -> np.ndarray:
    leaves = leaves.only(np.take(tally.any(axis=1), leaves.node))
    if scorer is COST and len(matrices) > 1:
        costs = leaves.costs(tally[leaves.node], np.asarray(matrices))
        return scorer.finish(costs.T[..., None], tally[0])
    size = max(1, PIECE_CELLS // tally.shape[1])  # a score's temporaries are several tallies
    pieces = [slice(first, first + size) for first in range(0, len(leaves.node), size)]

    def score(matrix: np.ndarray | None) -> np.ndarray:
        amounts = [scorer.amounts(leaves.values(p), tally[leaves.node[p]], matrix) for p in pieces]
        return scorer.finish(leaves.sums(np.concatenate(amounts)), tally[0])

    return np.array([score(matrix) for matrix in matrices])
