"""The best tree for each of many cost scenarios, from the trees of one search."""

import copy
import dataclasses
from typing import Any

import jax
import numpy as np
import pandas as pd
from sklearn.base import clone

from jaxtree import plots
from jaxtree.core.labelling import expected_costs
from jaxtree.core.tree import Tree
from jaxtree.engine.progress import progress_bar
from jaxtree.engine.subtrees import collapse_alphas
from jaxtree.estimators.pruner import Pruner
from jaxtree.estimators.trees import DecisionTreeClassifier, learnt_attributes
from jaxtree.inputs.costs import Costs, read_costs
from jaxtree.inputs.labels import has_usual_positive, positive_index
from jaxtree.kernels.threads import map_in_threads, stop_if_abandoned
from jaxtree.search.evaluation import Evaluation
from jaxtree.search.fold_trees import FoldTrees
from jaxtree.search.results import choose, standard_errors
from jaxtree.search.scoring import COST, Scorer
from jaxtree.search.trees import DecisionTreeClassifierCV, Prepared

MOST_SCENARIOS = 1_000_000
SCORES_IN_A_PIECE = 1 << 21
PRUNINGS_IN_A_PIECE = 16


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """What `sweep_costs` found. Scenarios count in C order."""

    costs: Costs
    _outcomes: pd.DataFrame
    _search: DecisionTreeClassifierCV
    _attributes: dict[str, Any]
    _tree: Tree

    def __len__(self) -> int:
        return len(self._outcomes)

    def to_frame(self) -> pd.DataFrame:
        """A row a scenario: its costs, its tree's size and cut-off, and its mean cost a row."""
        hidden = [] if self._search.shrinkage == "auto" else ["shrinkage"]
        return pd.concat([self.costs.to_frame(), self._outcomes.drop(columns=hidden)], axis=1)

    def estimator(self, index: int) -> DecisionTreeClassifier:
        """That scenario's fitted tree, which predicts by that scenario's costs."""
        search = copy.copy(self._search)
        search.costs = self.costs.scenario(index)
        matrix = search.costs.matrices(self._attributes["classes_"])
        alpha, strength = (
            float(self._outcomes[name].iloc[index]) for name in ("ccp_alpha", "shrinkage")
        )
        pruned = Pruner.of(search, matrix).prune(self._tree, alpha)
        return search._assemble(
            self._attributes | {"cost_matrix_": matrix}, pruned, alpha, strength
        )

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

    >>> costs = Costs.binary(fn=np.linspace(100, 1000, 1000), fp=50)
    >>> sweep_costs(DecisionTreeClassifierCV(), X, y, costs).to_frame()
    """
    search = _checked(search, read_costs(costs))
    with jax.enable_x64(True):
        prepared = search._prepare(X, y, sample_weight, groups)
        trees, classes = prepared.trees, prepared.trees.training.classes
        matrices = costs.matrices(classes).reshape(-1, len(classes), len(classes))
        with progress_bar(f"Pricing {len(matrices):,} scenarios", len(matrices)) as bar:
            sweep = _prune_each if Pruner.of(search, None).on_errors else _prune_once
            parts = sweep(search, prepared, matrices, bar.update)
    outcomes = pd.DataFrame(
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    )
    outcomes.insert(3, "threshold", _thresholds(costs, classes, matrices))
    outcomes["baseline_cost"] = _baseline_costs(trees, matrices)
    savings = outcomes["baseline_cost"] - outcomes["cv_cost"]
    outcomes["savings"] = savings.mask(
        savings.abs() <= 1e-11 * outcomes["baseline_cost"].abs(), 0.0
    )
    return Sweep(costs, outcomes, search, learnt_attributes(trees.training), trees.full)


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


def _prune_once(
    search: Any, prepared: Prepared, matrices: np.ndarray, advance: Any
) -> list[dict[str, Any]]:
    """Costs only relabel the nodes, so all scenarios share the pruned trees."""
    (trees, grid, scorers), pruner = prepared, Pruner(False, None)
    evaluation = search._evaluate(
        trees, pruner, [pruner.collapse_alphas(tree) for tree in trees.all], grid
    )
    size = max(1, SCORES_IN_A_PIECE // (len(evaluation.grid) * len(trees.by_fold)))
    parts = []
    for first in range(0, len(matrices), size):
        parts.append(
            _outcomes(
                evaluation,
                next(iter(scorers.values())),
                search.selection,
                matrices[first : first + size],
            )
        )
        advance(len(parts[-1]["cv_cost"]))
    return parts


def _prune_each(
    search: Any, prepared: Prepared, matrices: np.ndarray, advance: Any
) -> list[dict[str, Any]]:
    trees, grid, scorers = prepared

    def sweep_piece(first: int) -> list[dict[str, Any]]:
        stop_if_abandoned()
        pruners = [Pruner(True, matrix) for matrix in matrices[first : first + PRUNINGS_IN_A_PIECE]]
        alphas = [
            collapse_alphas(tree, np.stack([p.risk(tree) for p in pruners])) for tree in trees.all
        ]
        parts = []
        for index, pruner in enumerate(pruners):
            evaluation = search._evaluate(trees, pruner, [own[index] for own in alphas], grid)
            parts.append(
                _outcomes(
                    evaluation,
                    next(iter(scorers.values())),
                    search.selection,
                    matrices[first + index][None],
                )
            )
        advance(len(pruners))
        return parts

    pieces = map_in_threads(sweep_piece, range(0, len(matrices), PRUNINGS_IN_A_PIECE), 1 << 30, 4)
    return [part for piece in pieces for part in piece]


def _outcomes(
    evaluation: Evaluation, scorer: Scorer, selection: str, matrices: np.ndarray
) -> dict[str, Any]:
    savings = evaluation.scores(COST, "test", matrices)
    scores = savings if scorer is COST else evaluation.scores(scorer, "test", matrices)
    chosen = choose(scores, evaluation.grid, selection)
    by_fold = -savings[np.arange(len(matrices)), chosen]
    return {
        "ccp_alpha": evaluation.grid[chosen],
        "shrinkage": evaluation.strengths[chosen],
        "n_leaves": evaluation.leaf_counts[chosen],
        "cv_cost": by_fold.mean(axis=1),
        "cv_cost_se": standard_errors(by_fold),
    }


def _baseline_costs(trees: FoldTrees, matrices: np.ndarray) -> np.ndarray:
    """The cheapest constant rule's cost a row, averaged over the folds as `cv_cost` is."""
    held_out = np.array([fold.tallies["test"][0] for fold in trees.by_fold])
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
