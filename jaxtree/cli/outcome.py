"""A task's search, and any forest beside it, and how they do on the held-out rows."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxtree import metrics
from jaxtree.cli.loss import Loss
from jaxtree.cli.task import Task
from jaxtree.decisions.comparison import compare
from jaxtree.estimators.forests import Forest, RandomForestClassifier, RandomForestRegressor
from jaxtree.search.trees import DecisionTreeClassifierCV, DecisionTreeRegressorCV


class Recipe(NamedTuple):
    max_depth: int | None = None  # these two are for the readable tree alone
    lookahead: int = 1
    has_forest: bool = False


class Outcome(NamedTuple):
    task: Task
    search: Any
    forest: Forest | None
    features: pa.Table  # of the held-out rows, as are the next two
    actual: np.ndarray
    predicted: dict[str, np.ndarray]  # by the "tree", and by any "forest"
    comparison: pd.DataFrame  # those, then the constant rules

    @property
    def models(self) -> dict[str, Any]:
        return {name: self.search if name == "tree" else self.forest for name in self.predicted}


def solve(task: Task, recipe: Recipe) -> Outcome:
    target, holdout = task.target, task.holdout
    settings: dict[str, Any] = {}
    if task.categorical:
        settings["categorical_features"] = list(task.categorical)
    if target.costs is not None:
        settings["costs"] = target.costs
    if target.classes is None:
        settings |= task.loss._asdict()
    kind: Any = DecisionTreeRegressorCV if target.classes is None else DecisionTreeClassifierCV
    search = kind(max_depth=recipe.max_depth, lookahead=recipe.lookahead, **settings)
    known = target.values[holdout.train]
    if target.classes is not None and (known == known[0]).all():
        raise ValueError(
            f"Every row that is not held out has the class {known[:1].tolist()[0]!r}, so there is "
            "nothing to learn. Check --time or --group."
        )
    training = task.features.take(holdout.train)
    models = {"tree": search.fit(training, known, groups=holdout.groups, time=holdout.time)}
    if recipe.has_forest:
        kind = RandomForestRegressor if target.classes is None else RandomForestClassifier
        models["forest"] = kind(random_state=0, **settings).fit(training, known)

    features, actual = task.features.take(holdout.test), target.values[holdout.test]
    predicted = {name: model.predict(features) for name, model in models.items()}
    if target.classes is None:
        comparison = _compare_numbers(actual, predicted, known, task.loss)
    else:
        comparison = compare(predicted, features, actual, target.costs, target.positive)
    return Outcome(task, search, models.get("forest"), features, actual, predicted, comparison)


def _compare_numbers(
    actual: np.ndarray, predicted: dict[str, np.ndarray], known: np.ndarray, loss: Loss
) -> pd.DataFrame:
    rule, constant = loss.best_constant(known)
    entries = predicted | {f"always the {rule}": np.full(len(actual), constant)}
    scores: dict[str, Any] = {}
    if loss.criterion == "quantile":
        scores["pinball"] = partial(metrics.mean_pinball_loss, alpha=loss.quantile)
    scores |= {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}
    if len(actual) > 1:
        scores["r2"] = metrics.r2_score
    table = {
        name: [float(score(actual, entry)) for entry in entries.values()]
        for name, score in scores.items()
    }
    return pd.DataFrame(table, list(entries))
