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
from jaxtree.core.labelling import confusions_by_scenario, expected_costs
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
from jaxtree.search.grid_leaves import grid_leaves, shrunk_leaves
from jaxtree.search.reach import grow_as_needed, has_turned
from jaxtree.search.results import choose, standard_errors
from jaxtree.search.scoring import COST, Scorer
from jaxtree.search.setup import Search, fitted_model, set_up_search
from jaxtree.search.trees import DecisionTreeClassifierCV
from jaxtree.search.validation import cross_validate

Outcomes = dict[str, np.ndarray]
PrunedTrees = list[PrunedFold]  # the tree of all rows first
Priced = tuple[Outcomes, PrunedTrees]

MOST_SCENARIOS = 1_000_000
MOST_COMPARED_SCENARIOS = 5000
SCORES_IN_A_PIECE = 1 << 21
PRUNINGS_IN_A_PIECE = 16


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """What `sweep_costs` found. Scenarios count in C order."""

    costs: Costs
    _outcomes: pd.DataFrame
    _search: DecisionTreeClassifierCV
    _whole: Fitted
    # [scenarios, actual, predicted]: the shares of held-out rows under each scenario's tree.
    _confusions: np.ndarray | None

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

    def regret(self) -> np.ndarray:
        """[assumed, true]: what a wrong guess at the costs adds to the held-out cost a row.

        Each cell is the cost of one scenario's tree when another scenario is true, less the least
        in its column. It takes up to 5,000 scenarios.
        """
        if self._confusions is None:
            raise ValueError(
                f"regret takes up to {MOST_COMPARED_SCENARIOS:,} scenarios, but this sweep has "
                f"{len(self):,}. Sweep a coarser grid of costs."
            )
        true = self.costs.matrices(self._whole.classes).reshape(len(self), -1)
        costs = self._confusions.reshape(len(self), -1) @ true.T
        return np.subtract(costs, costs.min(axis=0), out=costs)

    def safest(self) -> int:
        """The number of the scenario whose tree has the least worst regret, for `estimator`."""
        return int(self.regret().max(axis=1).argmin())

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
    *,
    time: Any = None,
) -> Sweep:
    """Run `search` for every scenario in `costs`, growing its trees only once.

    Each row of the result is what `search` gives when fitted alone with that scenario. By default
    that prunes once for each scenario; under `prune_criterion="impurity"` all share one pruning.

    Args:
        search: A `DecisionTreeClassifierCV`, which need not be fitted and is left as it is.
        X: The rows.
        y: Their classes.
        costs: Up to a million scenarios.
        sample_weight: A weight for each row.
        groups: As in the search's `fit`.
        time: As in the search's `fit`.

    >>> X, y = np.arange(40.0)[:, None], np.arange(40) >= 30
    >>> sweep = sweep_costs(DecisionTreeClassifierCV(), X, y, Costs.binary(fn=[1, 9], fp=1))
    >>> sweep.to_frame()["threshold"].tolist()
    [0.5, 0.1]
    """
    search = _checked(search, read_costs(costs))
    with jax.enable_x64(True), cores_of(search):
        job = set_up_search(search, X, y, sample_weight, groups, time)
        classes, count = np.asarray(job.recipe.classes), job.folds.count + 1
        matrices = costs.matrices(classes).reshape(-1, len(classes), len(classes))
        pruner = Pruner.of(search, matrices[0])

        def price(job: Search, grown: Iterator[PrunedFold]) -> tuple[Priced, bool]:
            trees, parts = list(grown), []
            with progress_bar(f"Pricing {len(matrices):,} scenarios", len(matrices)) as bar:
                for part in (_prune_each if pruner.on_errors else _prune_once)(
                    job, trees, matrices, len(matrices) <= MOST_COMPARED_SCENARIOS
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
    confusions = columns.pop("confusion", None)
    outcomes = pd.DataFrame(columns)
    outcomes.insert(3, "threshold", _thresholds(costs, classes, matrices))
    outcomes["baseline_cost"] = _baseline_costs(trees, matrices)
    savings = outcomes["baseline_cost"] - outcomes["cv_cost"]
    outcomes["savings"] = savings.mask(
        savings.abs() <= 1e-11 * outcomes["baseline_cost"].abs(), 0.0
    )
    return Sweep(costs, outcomes, search, job.fitted(trees[0][0].routable()), confusions)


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
    if search.lookahead != 1:
        raise ValueError("lookahead cannot be swept, since its trees depend on costs and alphas.")
    if search.param_grid is not None:
        raise ValueError("A search with a param_grid cannot be swept. Sweep its best_params_.")
    costs.refuse_actions("A sweep")
    if costs.is_per_row:
        raise ValueError("Costs by row cannot be swept. Pass them to predict or to compare.")
    if (count := int(np.prod(costs.shape))) > MOST_SCENARIOS:
        raise ValueError(
            f"The costs hold {count:,} scenarios, past the limit of {MOST_SCENARIOS:,}."
        )
    cv = search.cv  # a generator of folds cannot be copied
    search = clone(copy.copy(search).set_params(cv=None, costs=costs.scenario(0)))
    return search.set_params(cv=cv)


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


def _thresholds(costs: Costs, classes: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """NaN without a positive class, or where flagging is cheaper at low probabilities instead."""
    if len(classes) != 2 or (costs.pos_label is None and not has_usual_positive(classes)):
        return np.full(len(matrices), np.nan)
    yes = positive_index(classes, costs.pos_label)
    waste = matrices[:, 1 - yes, yes] - matrices[:, 1 - yes, 1 - yes]
    stakes = waste + matrices[:, yes, 1 - yes] - matrices[:, yes, yes]
    return np.divide(waste, stakes, out=np.full(len(matrices), np.nan), where=stakes > 0)
