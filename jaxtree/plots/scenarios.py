"""What a sweep's scenarios decide, and what each costs if another is true."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from jaxtree.export.models import read_tree
from jaxtree.inputs.costs import Costs
from jaxtree.plots.canvas import shorten, show_number
from jaxtree.plots.nodes import read_decisions


class SweepResult(Protocol):
    """What `sweep_costs` returns."""

    @property
    def costs(self) -> Costs: ...

    def to_frame(self) -> pd.DataFrame: ...

    def estimator(self, index: int) -> BaseEstimator: ...

    def regret(self) -> np.ndarray: ...

    def safest(self) -> int: ...


class Verdicts(NamedTuple):
    """What some scenarios' trees do with the training rows."""

    shares: np.ndarray  # [scenarios, classes]: of the rows, by their predicted class
    class_names: list[str]
    class_colours: list[str]
    positive: int | None

    def flagged(self) -> tuple[str, np.ndarray]:
        """A meaning, and a share a scenario. Of many classes, all but the usual one count."""
        if self.positive is not None:
            return f"predicted {self.class_names[self.positive]}", self.shares[:, self.positive]
        usual = int(self.shares.sum(0).argmax())
        return f"not predicted {self.class_names[usual]}", 1 - self.shares[:, usual]


class Regrets(NamedTuple):
    table: np.ndarray  # [assumed, true]
    safest: int

    @property
    def worst(self) -> np.ndarray:
        return self.table.max(axis=1)


def read_verdicts(sweep: SweepResult, scenarios: Iterable[int]) -> Verdicts:
    """Each scenario's tree is pruned anew, so ask for few."""
    shares = []
    for scenario in scenarios:
        named = read_tree(sweep.estimator(int(scenario)))
        leaves, class_count = np.flatnonzero(named.tree.is_leaf), len(named.class_names())
        rows = np.bincount(
            named.predicted_places(leaves), named.tree.n_node_samples[leaves], class_count
        )
        shares.append(rows / rows.sum())
    decisions = read_decisions(named, leaves)
    return Verdicts(
        np.array(shares), decisions.class_names, decisions.class_colours, decisions.positive
    )


def read_regrets(sweep: SweepResult) -> Regrets | None:
    """None where there is nothing to guess, or too many scenarios to compare in pairs."""
    if np.prod(sweep.costs.shape) < 2:
        return None
    try:
        return Regrets(sweep.regret(), sweep.safest())
    except ValueError:
        return None


def show_scenario(costs: pd.Series) -> str:
    return ", ".join(f"{shorten(name)} = {show_number(cost)}" for name, cost in costs.items())


def free_costs(costs: pd.DataFrame) -> list[str]:
    """The costs that settle all the others."""
    free: list[str] = []
    scenario_count = 1
    for name in costs.nunique().sort_values(ascending=False, kind="stable").index:
        if (count := len(costs.drop_duplicates([*free, name]))) > scenario_count:
            free, scenario_count = [*free, name], count
    return [name for name in costs if name in free] or [costs.columns[0]]
