"""The best tree for each of many cost scenarios, from the trees of one search."""

import copy
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from jaxtree.core.labelling import best_class, expected_costs
from jaxtree.engine.progress import progress_bar
from jaxtree.engine.subtrees import collapse_alphas, shrunk_values
from jaxtree.estimators.fitted import Fitted
from jaxtree.estimators.pruner import Pruner
from jaxtree.estimators.trees import SingleTree
from jaxtree.inputs.costs import Costs
from jaxtree.kernels.threads import core_count, in_threads, stop_if_abandoned
from jaxtree.search.fold_trees import PrunedFold
from jaxtree.search.folds import Side
from jaxtree.search.grid import MOST_DEFAULT_ALPHAS
from jaxtree.search.grid_leaves import strength_pieces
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
        columns = _joined(parts)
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
    pruner, folds = Pruner(False, None), [(fold, alphas[None]) for fold, alphas in trees[1:]]
    for own in _pieces(search, matrices):
        found = _outcomes(search, pruner, trees, own)
        yield _with_confusions(found, pruner, folds, own) if is_compared else found


def _pieces(search: Search, matrices: np.ndarray) -> list[np.ndarray]:
    grid_size = MOST_DEFAULT_ALPHAS if search.grid is None else len(search.grid)
    size = max(1, SCORES_IN_A_PIECE // (grid_size * search.folds.count))
    return [matrices[first : first + size] for first in range(0, len(matrices), size)]


def _prune_each(
    search: Search, trees: PrunedTrees, matrices: np.ndarray, is_compared: bool
) -> Iterator[Outcomes]:
    def sweep_piece(first: int) -> Outcomes:
        stop_if_abandoned()
        own, folds = matrices[first : first + PRUNINGS_IN_A_PIECE], [fold for fold, _ in trees]
        pruners = [Pruner(True, matrix) for matrix in own]
        alphas = [
            collapse_alphas(f.tree, np.stack([p.risk(f.tree) for p in pruners])) for f in folds
        ]
        found = _joined(
            [
                _outcomes(search, pruner, list(zip(folds, own_alphas, strict=True)), matrix[None])
                for pruner, matrix, *own_alphas in zip(pruners, own, *alphas, strict=True)
            ]
        )
        held_out = list(zip(folds[1:], alphas[1:], strict=True))
        return _with_confusions(found, pruners[0], held_out, own) if is_compared else found

    firsts = range(0, len(matrices), PRUNINGS_IN_A_PIECE)
    with closing(in_threads(sweep_piece, firsts, 2 * core_count())) as parts:
        yield from parts


def _outcomes(search: Search, pruner: Pruner, trees: PrunedTrees, matrices: np.ndarray) -> Outcomes:
    scorer = next(iter(search.scorers.values()))
    chooser: tuple[Side, str] = "test", "cost" if scorer is COST else "choice"
    scorers: dict[tuple[Side, str], Scorer] = {("test", "cost"): COST, chooser: scorer}
    found = cross_validate(search, pruner, trees[0][1], trees[1:], scorers, matrices)
    chosen = choose(found.scores[chooser], found.grid, search.model.selection)
    by_fold = -found.scores["test", "cost"][np.arange(len(matrices)), chosen]
    return {
        "ccp_alpha": found.grid[chosen],
        "shrinkage": found.strengths[chosen],
        "n_leaves": found.leaf_counts[chosen],
        "cv_cost": by_fold.mean(axis=1),
        "cv_cost_se": standard_errors(by_fold),
        "is_turned": np.array([has_turned(found.scores[chooser])]),
    }


def _joined(parts: list[Outcomes]) -> Outcomes:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _with_confusions(
    outcomes: Outcomes, pruner: Pruner, folds: PrunedTrees, matrices: np.ndarray
) -> Outcomes:
    """The shares of the held-out rows, by class and prediction, under each scenario's choice.

    A fold's collapse alphas are [scenarios, nodes], or [1, nodes] where the scenarios share them.
    """
    bars, confusion = pruner.bar(outcomes["ccp_alpha"])[:, None], np.zeros(matrices.shape)
    strengths, strength = np.unique(outcomes["shrinkage"], return_inverse=True)
    for fold, alphas in folds:
        above, tally = alphas[:, fold.tree.parent], fold.tallies["test"]
        above[:, 0] = np.inf
        nodes = np.flatnonzero(
            (above > bars.min()).any(axis=0)
        )  # most are pruned in every scenario
        own, above = (
            np.broadcast_to(a[:, nodes], (len(bars), len(nodes))) for a in (alphas, above)
        )
        values = fold.tree.value[None, nodes]
        if strengths.any():
            pieces = strength_pieces(fold.tree, len(strengths))
            values = np.concatenate(
                [shrunk_values(fold.tree, strengths[p])[:, nodes] for p in pieces]
            )
        size = max(1, SCORES_IN_A_PIECE // (len(nodes) * matrices[0].size))
        for part in (slice(first, first + size) for first in range(0, len(bars), size)):
            scenario, leaf = np.nonzero((own[part] <= bars[part]) & (above[part] > bars[part]))
            chosen = best_class(values[strength[part][scenario], leaf], matrices[part][scenario])
            shares = tally[nodes[leaf]] / (tally[0].sum() * len(folds))
            np.add.at(confusion[part].swapaxes(1, 2), (scenario, chosen), shares)
    return outcomes | {"confusion": confusion}


def _baseline_costs(trees: PrunedTrees, matrices: np.ndarray) -> np.ndarray:
    """The cheapest constant rule's cost a row, averaged over the folds as `cv_cost` is."""
    held_out = np.array([fold.tallies["test"][0] for fold, _ in trees[1:]])
    shares = (held_out / held_out.sum(axis=1, keepdims=True)).mean(axis=0)
    return expected_costs(shares, matrices).min(axis=1)
