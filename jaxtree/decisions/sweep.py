"""The best model for each of many cost scenarios, from one search or one forest."""

import copy
import dataclasses
from collections.abc import Iterable
from typing import Any, cast

import jax
import numpy as np
import pandas as pd
from sklearn.base import clone

from jaxtree import plots
from jaxtree.decisions.forest_pricing import ForestClassifier, ScenarioForests, price_forest
from jaxtree.decisions.one_output import refuse_several_outputs
from jaxtree.decisions.search_pricing import ScenarioTrees, price_search
from jaxtree.estimators.deciding import decide
from jaxtree.estimators.forest_growth import ForestJob, set_up_forest
from jaxtree.estimators.trees import SingleTree
from jaxtree.inputs.costs import Costs, read_costs
from jaxtree.inputs.labels import has_usual_positive, positive_index
from jaxtree.inputs.parameters import hardware_of
from jaxtree.search.setup import Search, set_up_search
from jaxtree.search.trees import DecisionTreeClassifierCV

MOST_SCENARIOS = 1_000_000
MOST_COMPARED_SCENARIOS = 5000


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """What `sweep_costs` found. Scenarios count in C order.

    Attributes:
        costs: The scenarios.
    """

    costs: Costs
    _outcomes: pd.DataFrame
    _models: ScenarioTrees | ScenarioForests
    _classes: np.ndarray
    _shows_shrinkage: bool
    # [scenarios, actual, predicted]: the shares of held-out rows under each scenario's tree.
    _confusions: np.ndarray | None

    def __len__(self) -> int:
        return len(self._outcomes)

    def to_frame(self) -> pd.DataFrame:
        """A row a scenario: its costs, its tree's size and cut-off, and its mean cost a row."""
        hidden = [] if self._shows_shrinkage else ["shrinkage"]
        return pd.concat([self.costs.to_frame(), self._outcomes.drop(columns=hidden)], axis=1)

    def estimator(self, index: int) -> SingleTree | ForestClassifier:
        """A scenario's fitted tree or forest, which predicts by that scenario's costs.

        Args:
            index: The scenario's row in `to_frame`.
        """
        costs = self.costs.scenario(index)
        return self._models.estimator(
            costs, *self._outcomes[["ccp_alpha", "shrinkage"]].iloc[index].tolist()
        )

    def predicted_shares(self, indices: Iterable[int]) -> np.ndarray:
        """[scenarios, classes]: the share of the held-out rows that are predicted as each class.

        Above 5,000 scenarios of trees it is that of the training rows, and each costs a pruning.

        Args:
            indices: The scenarios' rows in `to_frame`.
        """
        if self._confusions is not None:
            return self._confusions[list(indices)].sum(axis=1)
        shares = []
        for model in map(self.estimator, indices):
            tree = cast(SingleTree, model).tree_
            weight = tree.weighted_n_node_samples / tree.weighted_n_node_samples[0] * tree.is_leaf
            shares.append(np.bincount(decide(model, tree.value), weight, len(self._classes)))
        return np.array(shares)

    def regret(self) -> np.ndarray:
        """[assumed, true]: what a wrong guess at the costs adds to the held-out cost a row.

        Each cell is the cost of one scenario's tree when another scenario is true, less the least
        in its column. It takes up to 5,000 scenarios.
        """
        if self._confusions is None or len(self) > MOST_COMPARED_SCENARIOS:
            raise ValueError(
                f"regret takes up to {MOST_COMPARED_SCENARIOS:,} scenarios, but this sweep has "
                f"{len(self):,}. Sweep a coarser grid of costs."
            )
        true = self.costs.matrices(self._classes).reshape(len(self), -1)
        costs = self._confusions.reshape(len(self), -1) @ true.T
        return np.subtract(costs, costs.min(axis=0), out=costs)

    def safest(self) -> int:
        """The number of the scenario whose tree has the least worst regret, for `estimator`."""
        return int(self.regret().max(axis=1).argmin())

    def plot(self, ax: Any = None) -> Any:
        """Draw where the decision changes, and what a wrong guess at the costs adds.

        It returns the first panel's axes, as `plot_sweep` does.

        Args:
            ax: The Matplotlib axes to draw on, as in `plot_sweep`.
        """
        return plots.plot_sweep(self, ax=ax)

    def _repr_html_(self) -> str:
        return plots.sweep_html(self)

    def __repr__(self) -> str:
        saving = int((self._outcomes["savings"] > 0).sum())
        model = "the forest" if isinstance(self._models, ScenarioForests) else "a tree"
        title = f"Sweep of {len(self):,} scenarios; {model} beats every constant rule in {saving:,}"
        return f"{title}\n{self.to_frame()}"


def sweep_costs(
    search: DecisionTreeClassifierCV | ForestClassifier,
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
    A forest is grown once, and every scenario is scored on its out-of-bag rows, with no folds.

    Args:
        search: A `DecisionTreeClassifierCV` or a forest. It need not be fitted, and is not changed.
        X: The rows.
        y: Their classes.
        costs: Up to a million scenarios.
        sample_weight: A weight for each row.
        groups: As in the search's `fit`.
        time: As in the search's `fit`.

    Examples:
        >>> X, y = np.arange(40.0)[:, None], np.arange(40) >= 30
        >>> sweep = sweep_costs(DecisionTreeClassifierCV(), X, y, Costs.binary(fn=[1, 9], fp=1))
        >>> sweep.to_frame()["threshold"].tolist()
        [0.5, 0.1]
    """
    search = _checked(search, read_costs(costs))
    refuse_several_outputs(y, "sweep_costs")
    models: ScenarioTrees | ScenarioForests
    with jax.enable_x64(True), hardware_of(search):
        job: Search | ForestJob
        if isinstance(search, DecisionTreeClassifierCV):
            job = set_up_search(search, X, y, sample_weight, groups, time)
        elif groups is not None or time is not None:
            raise ValueError("Out-of-bag rows respect neither groups nor time. Sweep a search.")
        else:
            job = set_up_forest(search, X, y, sample_weight)
        classes = np.asarray(job.recipe.classes)
        matrices = costs.matrices(classes).reshape(-1, len(classes), len(classes))
        if isinstance(job, Search):
            columns, models = price_search(job, matrices, len(matrices) <= MOST_COMPARED_SCENARIOS)
        else:
            columns, models = price_forest(cast(ForestClassifier, search), job, matrices)
    confusions, outcomes = columns.pop("confusion", None), pd.DataFrame(columns)
    outcomes.insert(3, "threshold", _thresholds(costs, classes, matrices))
    savings = outcomes["baseline_cost"] - outcomes["cv_cost"]
    outcomes["savings"] = savings.mask(
        savings.abs() <= 1e-11 * outcomes["baseline_cost"].abs(), 0.0
    )
    return Sweep(costs, outcomes, models, classes, search.shrinkage == "auto", confusions)


def _checked(search: Any, costs: Costs) -> DecisionTreeClassifierCV | ForestClassifier:
    if not isinstance(search, DecisionTreeClassifierCV | ForestClassifier):
        raise TypeError(
            "sweep_costs takes a DecisionTreeClassifierCV or a forest classifier, not a "
            f"{type(search).__name__}."
        )
    if search.criterion == "error":
        raise ValueError(
            "criterion='error' cannot be swept, since each scenario would grow its own trees. Grow "
            "on 'gini': the trees are still pruned by cost."
        )
    if getattr(search, "lookahead", 1) != 1:
        raise ValueError("lookahead cannot be swept, since its trees depend on costs and alphas.")
    if getattr(search, "param_grid", None) is not None:
        raise ValueError(
            "A search with a param_grid cannot be swept. Set the values that it chose on a search "
            "without one, all but ccp_alpha."
        )
    costs.refuse_actions("A sweep")
    if costs.is_per_row:
        raise ValueError("Costs by row cannot be swept. Pass them to predict or to compare.")
    if (count := int(np.prod(costs.shape))) > MOST_SCENARIOS:
        raise ValueError(
            f"The costs hold {count:,} scenarios, past the limit of {MOST_SCENARIOS:,}."
        )
    if not isinstance(search, DecisionTreeClassifierCV):
        if not search.bootstrap:
            raise ValueError(
                "A forest is swept on its out-of-bag rows, so it needs bootstrap=True."
            )
        return clone(search).set_params(costs=costs.scenario(0), oob_score=False)
    cv = search.cv  # a generator of folds cannot be copied
    search = clone(copy.copy(search).set_params(cv=None, costs=costs.scenario(0)))
    return search.set_params(cv=cv)


def _thresholds(costs: Costs, classes: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """NaN without a positive class, or where flagging is cheaper at low probabilities instead."""
    if len(classes) != 2 or (costs.pos_label is None and not has_usual_positive(classes)):
        return np.full(len(matrices), np.nan)
    yes = positive_index(classes, costs.pos_label)
    waste = matrices[:, 1 - yes, yes] - matrices[:, 1 - yes, 1 - yes]
    stakes = waste + matrices[:, yes, 1 - yes] - matrices[:, yes, yes]
    return np.divide(waste, stakes, out=np.full(len(matrices), np.nan), where=stakes > 0)
