"""The best tree for each of many cost scenarios, from the trees of one search."""

import copy
import dataclasses
import itertools
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import jax
import numpy as np
import pandas as pd
from sklearn.base import clone

from jaxtree import plots
from jaxtree.core.labelling import expected_costs
from jaxtree.engine.progress import progress_bar
from jaxtree.engine.subtrees import collapse_alphas
from jaxtree.estimators.fitted import Fitted
from jaxtree.estimators.pruner import Pruner
from jaxtree.estimators.trees import SingleTree
from jaxtree.inputs.costs import Costs, read_costs
from jaxtree.inputs.labels import has_usual_positive, positive_index
from jaxtree.inputs.parameters import cores_of
from jaxtree.kernels.threads import core_count, in_threads, stop_if_abandoned
from jaxtree.search.fold_trees import PrunedFold
from jaxtree.search.folds import Side
from jaxtree.search.grid import MOST_DEFAULT_ALPHAS
from jaxtree.search.reach import grow_as_needed, has_turned
from jaxtree.search.results import choose, standard_errors
from jaxtree.search.scoring import COST, Scorer
from jaxtree.search.setup import Search, fitted_model, set_up_search
from jaxtree.search.trees import DecisionTreeClassifierCV
from jaxtree.search.validation import cross_validate

Outcomes = dict[str, np.ndarray]
PrunedTrees = list[PrunedFold]  # the tree of all rows first
Priced = tuple[pd.DataFrame, PrunedTrees]

MOST_SCENARIOS = 1_000_000
SCORES_IN_A_PIECE = 1 << 21
PRUNINGS_IN_A_PIECE = 16


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """What `sweep_costs` found. Scenarios count in C order."""

    costs: Costs
    _outcomes: pd.DataFrame
    _search: DecisionTreeClassifierCV
    _whole: Fitted

    def __len__(self) -> int:
        return len(self._outcomes)

    def to_frame(self) -> pd.DataFrame:
        """A row a scenario: its costs, its tree's size and cut-off, and its mean cost a row."""
        hidden = [] if self._search.shrinkage == "auto" else ["shrinkage"]
        return pd.concat([self.costs.to_frame(), self._outcomes.drop(columns=hidden)], axis=1)

    def estimator(self, index: int) -> SingleTree:
        """That scenario's fitted tree, which predicts by that scenario's costs."""
        search = copy.copy(self._search)
        search.costs = self.costs.scenario(index)
        matrix = search.costs.matrices(self._whole.classes)
        alpha, strength = self._outcomes[["ccp_alpha", "shrinkage"]].iloc[index].tolist()
        pruned = Pruner.of(search, matrix).pruned(self._whole._replace(cost_matrix=matrix), alpha)
        return fitted_model(search, pruned, strength)

    def plot(self, ax: Any = None) -> Any:
        """Draw a curve for one varying cost, or a map for two."""
        return plots.plot_sweep(self, ax=ax)

    def _repr_html_(self) -> str:
        return plots.sweep_html(self)

    def __repr__(self) -> str:
        saving = int((self._outcomes["savings"] > 0).sum())
        title = f"Sweep of {len(self):,} scenarios; a tree beats every constant rule in {saving:,}"
        return f"{title}\n{self.to_frame()}"


def sweep_costs(
    search: DecisionTreeClassifierCV,
    X: Any,
    y: Any,
    costs: Costs,
    sample_weight: Any = None,
    groups: Any = None,
) -> Sweep:
    """Run `search` for every scenario in `costs`, growing its trees only once.

    Each row of the result is what `search` gives when fitted alone with that scenario. By default
    that prunes once for each scenario; under `prune_criterion="impurity"` all share one pruning.

    >>> X, y = np.arange(40.0)[:, None], np.arange(40) >= 30
    >>> sweep = sweep_costs(DecisionTreeClassifierCV(), X, y, Costs.binary(fn=[1, 9], fp=1))
    >>> sweep.to_frame()["threshold"].tolist()
    [0.5, 0.1]
    """
    search = _checked(search, read_costs(costs))
    with jax.enable_x64(True), cores_of(search):
        job = set_up_search(search, X, y, sample_weight, groups)
        classes, count = np.asarray(job.recipe.classes), job.folds.count + 1
        matrices = costs.matrices(classes).reshape(-1, len(classes), len(classes))
        pruner = Pruner.of(search, matrices[0])

        def price(job: Search, grown: Iterator[PrunedFold]) -> tuple[Priced, bool]:
            trees, parts = list(grown), []
            with progress_bar(f"Pricing {len(matrices):,} scenarios", len(matrices)) as bar:
                for part in (_prune_each if pruner.on_errors else _prune_once)(
                    job, trees, matrices
                ):
                    parts.append(part)
                    bar.update(len(part["cv_cost"]))
            columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            is_turned = bool(columns.pop("is_turned").all())
            return (pd.DataFrame(columns), trees), is_turned

        scenarios = (
            ((Pruner(True, matrix), matrix[None]) for matrix in matrices)
            if pruner.on_errors
            else ((pruner, piece) for piece in _pieces(job, matrices))
        )
        with progress_bar(f"Growing {count} trees", count) as bar:
            outcomes, trees = grow_as_needed(
                job, pruner, ("test",), bar.update, keep=True, scenarios=scenarios, evaluate=price
            )
    outcomes.insert(3, "threshold", _thresholds(costs, classes, matrices))
    outcomes["baseline_cost"] = _baseline_costs(trees, matrices)
    savings = outcomes["baseline_cost"] - outcomes["cv_cost"]
    outcomes["savings"] = savings.mask(
        savings.abs() <= 1e-11 * outcomes["baseline_cost"].abs(), 0.0
    )
    return Sweep(costs, outcomes, search, job.fitted(trees[0][0].routable()))


def _checked(search: Any, costs: Costs) -> DecisionTreeClassifierCV:
    if not isinstance(search, DecisionTreeClassifierCV):
        raise TypeError(
            f"sweep_costs takes a DecisionTreeClassifierCV, not a {type(search).__name__}."
        )
    if search.criterion == "error":
        raise ValueError(
            "criterion='error' cannot be swept, since each scenario would grow its own trees. Grow "
            "on 'gini': the trees are still pruned by cost."
        )
    if costs.is_per_row:
        raise ValueError("Costs by row cannot be swept. Pass them to predict or to compare.")
    if (count := int(np.prod(costs.shape))) > MOST_SCENARIOS:
        raise ValueError(
            f"The costs hold {count:,} scenarios, past the limit of {MOST_SCENARIOS:,}."
        )
    cv = search.cv  # a generator of folds cannot be copied
    search = clone(copy.copy(search).set_params(cv=None, costs=costs.scenario(0)))
    return search.set_params(cv=cv)


def _prune_once(search: Search, trees: PrunedTrees, matrices: np.ndarray) -> Iterator[Outcomes]:
    """Costs only relabel the nodes, so all scenarios share the pruned trees."""
    return (_outcomes(search, Pruner(False, None), trees, own) for own in _pieces(search, matrices))


def _pieces(search: Search, matrices: np.ndarray) -> list[np.ndarray]:
    grid_size = MOST_DEFAULT_ALPHAS if search.grid is None else len(search.grid)
    size = max(1, SCORES_IN_A_PIECE // (grid_size * search.folds.count))
    return [matrices[first : first + size] for first in range(0, len(matrices), size)]


def _prune_each(search: Search, trees: PrunedTrees, matrices: np.ndarray) -> Iterator[Outcomes]:
    def sweep_piece(first: int) -> list[Outcomes]:
        stop_if_abandoned()
        own, folds = matrices[first : first + PRUNINGS_IN_A_PIECE], [fold for fold, _ in trees]
        pruners = [Pruner(True, matrix) for matrix in own]
        alphas = [
            collapse_alphas(f.tree, np.stack([p.risk(f.tree) for p in pruners])) for f in folds
        ]
        return [
            _outcomes(search, pruner, list(zip(folds, own_alphas, strict=True)), matrix[None])
            for pruner, matrix, *own_alphas in zip(pruners, own, *alphas, strict=True)
        ]

    firsts = range(0, len(matrices), PRUNINGS_IN_A_PIECE)
    with closing(in_threads(sweep_piece, firsts, 2 * core_count())) as parts:
        yield from itertools.chain.from_iterable(parts)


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


def _baseline_costs(trees: PrunedTrees, matrices: np.ndarray) -> np.ndarray:
    """The cheapest constant rule's cost a row, averaged over the folds as `cv_cost` is."""
    held_out = np.array([fold.tallies["test"][0] for fold, _ in trees[1:]])
    shares = (held_out / held_out.sum(axis=1, keepdims=True)).mean(axis=0)
    return expected_costs(shares, matrices).min(axis=1)


def _thresholds(costs: Costs, classes: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """NaN without a positive class, or where flagging is cheaper at low probabilities instead."""
    if len(classes) != 2 or (costs.pos_label is None and not has_usual_positive(classes)):
        return np.full(len(matrices), np.nan)
    yes = positive_index(classes, costs.pos_label)
    waste = matrices[:, 1 - yes, yes] - matrices[:, 1 - yes, 1 - yes]
    stakes = waste + matrices[:, yes, 1 - yes] - matrices[:, yes, yes]
    return np.divide(waste, stakes, out=np.full(len(matrices), np.nan), where=stakes > 0)
