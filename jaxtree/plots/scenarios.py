"""What a sweep's scenarios decide, and what each costs if another is true."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from jaxtree.export.models import is_forest, read_model
from jaxtree.inputs.costs import Costs
from jaxtree.plots.canvas import shorten, show_number
from jaxtree.plots.nodes import class_colours, positive_place


class SweepResult(Protocol):
    """What `sweep_costs` returns."""

    @property
    def costs(self) -> Costs: ...

    def to_frame(self) -> pd.DataFrame: ...

    def estimator(self, index: int) -> BaseEstimator: ...

    def predicted_shares(self, indices: Iterable[int]) -> np.ndarray: ...

    def regret(self) -> np.ndarray: ...

    def safest(self) -> int: ...


class Verdicts(NamedTuple):
    """What some scenarios' models do with the rows."""

    shares: np.ndarray  # [scenarios, classes]: of the rows, by their predicted class
    class_names: list[str]
    class_colours: list[str]
    positive: int | None
    is_forest: bool

    @property
    def no_saving(self) -> str:
        if self.is_forest:
            return "A constant rule does as well as the forest"
        return "No tree beats a constant rule"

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
    shares = sweep.predicted_shares(map(int, scenarios))
    named = read_model(sweep.estimator(0))  # every scenario has the same classes
    names, positive = list(map(shorten, named.class_names())), positive_place(named, None)
    colours = class_colours(len(names), np.argsort(-shares.sum(0), stable=True), positive)
    return Verdicts(shares, names, colours, positive, is_forest(named.model))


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
