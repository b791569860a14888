"""A task's search, and how its tree does on the held-out rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxtree import metrics
from jaxtree.cli.task import Task
from jaxtree.decisions.comparison import compare
from jaxtree.search.trees import DecisionTreeClassifierCV, DecisionTreeRegressorCV


class Outcome(NamedTuple):
    task: Task
    search: Any
    features: pa.Table  # of the held-out rows, as are the next two
    actual: np.ndarray
    predicted: np.ndarray
    comparison: pd.DataFrame  # the tree, then the constant rules


def solve(task: Task, max_depth: int | None = None) -> Outcome:
    target, holdout = task.target, task.holdout
    settings: dict[str, Any] = {"max_depth": max_depth}
    if task.categorical:
        settings["categorical_features"] = list(task.categorical)
    if target.costs is not None:
        settings["costs"] = target.costs
    kind: Any = DecisionTreeRegressorCV if target.classes is None else DecisionTreeClassifierCV
    search = kind(**settings)
    known = target.values[holdout.train]
    if target.classes is not None and (known == known[0]).all():
        raise ValueError(
            f"Every row that is not held out has the class {known[:1].tolist()[0]!r}, so there is "
            "nothing to learn. Check --time or --group."
        )
    search.fit(task.features.take(holdout.train), known, groups=holdout.groups, time=holdout.time)

    features, actual = task.features.take(holdout.test), target.values[holdout.test]
    predicted = search.predict(features)
    if target.classes is None:
        comparison = _compare_numbers(actual, predicted, known.mean())
    else:
        comparison = compare({"tree": predicted}, features, actual, target.costs, target.positive)
    return Outcome(task, search, features, actual, predicted, comparison)


def _compare_numbers(actual: np.ndarray, predicted: np.ndarray, mean: float) -> pd.DataFrame:
    entries = {"tree": predicted, "always the mean": np.full(len(actual), mean)}
    scores = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}
    if len(actual) > 1:
        scores["r2"] = metrics.r2_score
    table = {
        name: [float(score(actual, entry)) for entry in entries.values()]
        for name, score in scores.items()
    }
    return pd.DataFrame(table, list(entries))
