"""The best tree for each of many cost scenarios, from the trees of one search."""

import copy
import itertools
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from jaxtree.core.labelling import confusions_by_scenario, expected_costs
from jaxtree.engine.progress import progress_bar
from jaxtree.engine.subtrees import collapse_alphas
from jaxtree.estimators.fitted import Fitted
from jaxtree.estimators.pruner import Pruner
from jaxtree.estimators.trees import SingleTree
from jaxtree.inputs.costs import Costs
from jaxtree.kernels.threads import core_count, in_threads, stop_if_abandoned
from jaxtree.search.fold_trees import PrunedFold
from jaxtree.search.folds import Side
from jaxtree.search.grid import MOST_DEFAULT_ALPHAS
from jaxtree.search.grid_leaves import grid_leaves, shrunk_leaves
from jaxtree.search.reach import grow_as_needed, has_turned
from jaxtree.search.results import choose, standard_errors
from jaxtree.search.scoring import COST, Scorer
from jaxtree.search.setup import Search, fitted_model
from jaxtree.search.trees import DecisionTreeClassifierCV
from jaxtree.search.validation import cross_validate

Outcomes = dict[str, np.ndarray]
PrunedTrees = list[PrunedFold]  # the tree of all rows first
Priced = tuple[Outcomes, PrunedTrees]

SCORES_IN_A_PIECE = 1 << 21
PRUNINGS_IN_A_PIECE = 16


class ScenarioTrees(NamedTuple):
    search: DecisionTreeClassifierCV
    whole: Fitted

    def estimator(self, costs: Costs, ccp_alpha: float, shrinkage: float) -> SingleTree:
        search, matrix = copy.copy(self.search), costs.matrices(self.whole.classes)
        search.costs = costs
        pruned = Pruner.of(search, matrix).pruned(
            self.whole._replace(cost_matrix=matrix), ccp_alpha
        )
        return fitted_model(search, pruned, shrinkage)


def price_search(
    job: Search, matrices: np.ndarray, is_compared: bool
) -> tuple[Outcomes, ScenarioTrees]:
    """Scenarios that are to be compared with each other also get their "confusion"."""
    pruner, count = Pruner.of(job.model, matrices[0]), job.folds.count + 1

    def price(job: Search, grown: Iterator[PrunedFold]) -> tuple[Priced, bool]:
        trees, parts = list(grown), []
        with progress_bar(f"Pricing {len(matrices):,} scenarios", len(matrices)) as bar:
            for part in (_prune_each if pruner.on_errors else _prune_once)(
                job, trees, matrices, is_compared
            ):
                parts.append(part)
                bar.update(len(part["cv_cost"]))
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        is_turned = bool(columns.pop("is_turned").all())
        return (columns, trees), is_turned

    scenarios = (
        ((Pruner(True, matrix), matrix[None]) for matrix in matrices)
        if pruner.on_errors
        else ((pruner, piece) for piece in _pieces(job, matrices))
    )
    with progress_bar(f"Growing {count} trees", count) as bar:
        columns, trees = grow_as_needed(
            job, pruner, ("test",), bar.update, keep=True, scenarios=scenarios, evaluate=price
        )
    columns["baseline_cost"] = _baseline_costs(trees, matrices)
    return columns, ScenarioTrees(job.model, job.fitted(trees[0][0].routable()))


def _prune_once(
    search: Search, trees: PrunedTrees, matrices: np.ndarray, is_compared: bool
) -> Iterator[Outcomes]:
    """Costs only relabel the nodes, so all scenarios share the pruned trees."""
    return (
        _outcomes(search, Pruner(False, None), trees, own, is_compared)
        for own in _pieces(search, matrices)
    )


def _pieces(search: Search, matrices: np.ndarray) -> list[np.ndarray]:
    grid_size = MOST_DEFAULT_ALPHAS if search.grid is None else len(search.grid)
    size = max(1, SCORES_IN_A_PIECE // (grid_size * search.folds.count))
    return [matrices[first : first + size] for first in range(0, len(matrices), size)]


def _prune_each(
    search: Search, trees: PrunedTrees, matrices: np.ndarray, is_compared: bool
) -> Iterator[Outcomes]:
    def sweep_piece(first: int) -> list[Outcomes]:
        stop_if_abandoned()
        own, folds = matrices[first : first + PRUNINGS_IN_A_PIECE], [fold for fold, _ in trees]
        pruners = [Pruner(True, matrix) for matrix in own]
        alphas = [
            collapse_alphas(f.tree, np.stack([p.risk(f.tree) for p in pruners])) for f in folds
        ]
        return [
            _outcomes(
                search, pruner, list(zip(folds, own_alphas, strict=True)), matrix[None], is_compared
            )
            for pruner, matrix, *own_alphas in zip(pruners, own, *alphas, strict=True)
        ]

    firsts = range(0, len(matrices), PRUNINGS_IN_A_PIECE)
    with closing(in_threads(sweep_piece, firsts, 2 * core_count())) as parts:
        yield from itertools.chain.from_iterable(parts)


def _outcomes(
    search: Search, pruner: Pruner, trees: PrunedTrees, matrices: np.ndarray, is_compared: bool
) -> Outcomes:
    scorer = next(iter(search.scorers.values()))
    chooser: tuple[Side, str] = "test", "cost" if scorer is COST else "choice"
    scorers: dict[tuple[Side, str], Scorer] = {("test", "cost"): COST, chooser: scorer}
    found = cross_validate(search, pruner, trees[0][1], trees[1:], scorers, matrices)
    chosen = choose(found.scores[chooser], found.grid, search.model.selection)
    by_fold = -found.scores["test", "cost"][np.arange(len(matrices)), chosen]
    outcomes = {
        "ccp_alpha": found.grid[chosen],
        "shrinkage": found.strengths[chosen],
        "n_leaves": found.leaf_counts[chosen],
        "cv_cost": by_fold.mean(axis=1),
        "cv_cost_se": standard_errors(by_fold),
        "is_turned": np.array([has_turned(found.scores[chooser])]),
    }
    if is_compared:
        steps, step = np.unique(chosen, return_inverse=True)
        order = np.argsort(found.grid[steps])
        bars, strengths = pruner.bar(found.grid[steps[order]]), found.strengths[steps[order]]
        places = np.argsort(order)[step]
        total = sum(_confusions(fold, bars, strengths, places, matrices) for fold in trees[1:])
        outcomes["confusion"] = np.divide(total, search.folds.count)
    return outcomes


def _confusions(
    pruned: PrunedFold,
    bars: np.ndarray,
    strengths: np.ndarray,
    places: np.ndarray,
    matrices: np.ndarray,
) -> np.ndarray:
    """The shares of a fold's held-out rows, for each scenario at its own place among the bars."""
    (fold, alphas), found = pruned, np.empty(matrices.shape)
    tally = fold.tallies["test"]
    leaves = shrunk_leaves(fold.tree, grid_leaves(fold.tree, alphas, bars), strengths)
    for place in range(len(bars)):
        own, scenarios = (
            leaves.only((leaves.start <= place) & (place < leaves.stop)),
            places == place,
        )
        found[scenarios] = confusions_by_scenario(
            own.values(), tally[own.node], matrices[scenarios]
        )
    return found / tally[0].sum()


def _baseline_costs(trees: PrunedTrees, matrices: np.ndarray) -> np.ndarray:
    """The cheapest constant rule's cost a row, averaged over the folds as `cv_cost` is."""
    held_out = np.array([fold.tallies["test"][0] for fold, _ in trees[1:]])
    shares = (held_out / held_out.sum(axis=1, keepdims=True)).mean(axis=0)
    return expected_costs(shares, matrices).min(axis=1)
