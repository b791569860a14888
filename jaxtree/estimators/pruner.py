"""Pruning a fitted tree on its impurity, its error rate or its mean cost."""

from typing import Any, NamedTuple

import numpy as np

from jaxtree.core.labelling import error_rate, excess_costs
from jaxtree.core.passes.pruning import ALPHA_TIE, pruning_bar, split_gains
from jaxtree.core.tree import Tree, keep_splits, without_unused_slots
from jaxtree.engine.lookahead import Lookahead
from jaxtree.engine.subtrees import collapse_alphas
from jaxtree.estimators.fitted import Fitted
from jaxtree.estimators.training import Recipe


class Path(NamedTuple):
    """From the whole tree at alpha 0 to its root."""

    ccp_alphas: np.ndarray
    leaf_counts: np.ndarray


class Pruner(NamedTuple):
    on_errors: bool
    cost_matrix: np.ndarray | None
    keeps_all_at_zero: bool = False  # as pruning on impurity always does

    @classmethod
    def of(cls, model: Any, cost_matrix: np.ndarray | None) -> "Pruner":
        criterion = getattr(model, "prune_criterion", "impurity")
        if criterion != "auto":
            return cls(criterion == "error", cost_matrix)
        # With costs by row, each row has its own threshold, so every probability matters.
        is_shared = model.costs is not None and not model.costs.columns
        # Costs alone must not cut back a single tree, whose probabilities may serve other costs.
        return cls(is_shared, cost_matrix, hasattr(model, "ccp_alpha"))

    def risk(self, tree: Tree) -> np.ndarray:
        if not self.on_errors:
            return tree.risk
        weight = tree.weighted_n_node_samples
        errors = error_rate(tree.observed_value, self.cost_matrix)
        return (errors if errors.ndim == 1 else errors.mean(1)) * (weight / weight[0])

    def lookahead(self, recipe: Recipe, ccp_alpha: float) -> Lookahead:
        return Lookahead(recipe.lookahead, float(ccp_alpha), self.risk if self.on_errors else None)

    def least_risk(self, ccp_alpha: float) -> float:
        """A node with no more impurity risk than this would be pruned back to a leaf."""
        return 0.0 if self.on_errors else float(ccp_alpha)

    def risk_over_impurity(self) -> float:
        """The most that a node's risk can be, as a multiple of its Gini or entropy risk.

        The cheapest prediction costs no more than one drawn from the node's own classes.
        """
        if not self.on_errors or (costs := self.cost_matrix) is None:
            return 1.0
        regrets = excess_costs(costs)[:, costs.argmin(axis=1)]
        return float((regrets + regrets.T).max() / 2)

    def collapse_alphas(self, tree: Tree) -> np.ndarray:
        return collapse_alphas(tree, self.risk(tree)[None])[0]

    def bar(self, ccp_alpha: Any) -> Any:
        return pruning_bar(ccp_alpha, self.keeps_all_at_zero or not self.on_errors)

    def pruned(self, whole: Fitted, ccp_alpha: float, alphas: np.ndarray | None = None) -> Fitted:
        tree = whole.tree
        if self.bar(ccp_alpha) >= 0:
            alphas = self.collapse_alphas(tree) if alphas is None else alphas
            tree = without_unused_slots(keep_splits(tree, alphas > self.bar(ccp_alpha)))
        schema = whole.schema.for_splits_on(tree.feature)
        return whole._replace(schema=schema, tree=tree, ccp_alpha=ccp_alpha)

    def leaf_counts(self, alphas: np.ndarray, ccp_alphas: np.ndarray) -> np.ndarray:
        return (
            1 + len(alphas) - np.searchsorted(np.sort(alphas), self.bar(ccp_alphas), side="right")
        )

    def path(self, alphas: np.ndarray) -> Path:
        ordered = np.append(0.0, np.sort(alphas[alphas > 0]))
        distinct = ordered[np.append(True, ordered[1:] > ordered[:-1] * (1 + ALPHA_TIE))]
        return Path(distinct, self.leaf_counts(alphas, distinct))

    def leaf_risks(self, tree: Tree, alphas: np.ndarray, ccp_alphas: np.ndarray) -> np.ndarray:
        """The total risk of the leaves at each alpha."""
        risk, order = self.risk(tree), np.argsort(alphas)
        undone = np.append(0, np.cumsum(split_gains(tree.children_left, risk)[order]))
        total = risk[tree.is_leaf].sum()
        if self.on_errors and self.cost_matrix is not None:  # what no prediction can avoid
            total += tree.observed_value[0] @ self.cost_matrix.min(axis=1)
        return total + undone[np.searchsorted(alphas[order], self.bar(ccp_alphas), side="right")]
