"""How good the models are on held-out rows of a CSV file, beside peers that must be installed."""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

import jaxtree as jt
from benchmarks.data import Data, from_file, real_table
from benchmarks.forest_jobs import forests
from benchmarks.growth_jobs import our_tree
from benchmarks.peers import ways_with_text

Rows = Iterator[dict[str, Any]]


def timed(fit: Callable[..., Any], *given: Any, **named: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return fit(*given, **named), time.perf_counter() - start


def squared_errors(data: Data, model: Any) -> np.ndarray:
    if data.is_regression:
        return np.square(model.predict(data.X_test) - data.y_test)
    return np.square(
        model.predict_proba(data.X_test) - (data.y_test[:, None] == model.classes_)
    ).sum(1)


def forest(path: str, target: str) -> Rows:
    data = from_file(path, target)
    for family in ("RandomForest", "ExtraTrees"):
        model, peer = forests(data, family, 100)
        ours = squared_errors(data, model.fit(data.X, data.y))
        for name, way in ways_with_text(data, peer).items():
            theirs = squared_errors(data, way.fit(data.X, data.y))
            change = (ours - theirs) / theirs.mean()
            yield {
                "forest": family,
                "against": name,
                "change in squared error": change.mean(),
                "standard error": change.std() / np.sqrt(len(change)),
            }


def lookahead(path: str, target: str) -> Rows:
    data = from_file(path, target)
    for depth in (3, 4, 5):
        greedy, ahead = (
            squared_errors(
                data, our_tree(data, max_depth=depth, lookahead=width).fit(data.X, data.y)
            )
            for width in (1, 16)
        )
        yield {"depth": depth, "change in squared error": ahead.mean() / greedy.mean() - 1}


def optimal(path: str, target: str) -> Rows:
    """Beside pycontree, which minimises the error rate, and is stopped after a minute."""
    from pycontree import ConTree

    data = from_file(path, target)
    for depth in (3, 4):
        models = {
            "greedy": our_tree(data, max_depth=depth),
            "lookahead": our_tree(data, max_depth=depth, lookahead=16, prune_criterion="error"),
        }
        for model in models.values():  # so that they are timed warm
            model.fit(data.X, data.y)
        for name, model in (
            models | {"pycontree": ConTree(max_depth=depth, time_limit=60)}
        ).items():
            seconds = timed(model.fit, data.X, data.y)[1]
            yield {
                "depth": depth,
                "model": name,
                "accuracy": data.quality(model),
                "seconds": seconds,
            }


def wild_targets() -> Rows:
    """Searches on flights, with and without 0.1% of the training delays mistyped as 9999."""
    data = real_table("flights")
    is_mistyped = np.random.default_rng(0).random(len(data.y)) < 0.001
    for criterion, least in (("squared_error", 1), ("absolute_error", 1), ("absolute_error", 20)):
        for name, y in (("clean", data.y), ("mistyped", np.where(is_mistyped, 9999, data.y))):
            search = jt.DecisionTreeRegressorCV(criterion=criterion, min_samples_leaf=least)
            model, seconds = timed(search.fit, data.X, y)
            yield {
                "criterion": criterion,
                "min_samples_leaf": least,
                "targets": name,
                "leaves": model.get_n_leaves(),
                "absolute error": np.abs(model.predict(data.X_test) - data.y_test).mean(),
                "seconds": seconds,
            }


def costs_by_row(path: str, target: str, column: str) -> Rows:
    """Beside empulse. Missing the rarer class costs the column; an alarm, a fifth of its mean."""
    from empulse.models import CSTreeClassifier

    X = pd.read_csv(path)
    y = ((labels := X.pop(target)) == labels.value_counts().idxmin()).to_numpy(int)
    costs, amount = (
        jt.Costs.per_row(fn=column, fp=(alarm := X[column].mean() / 5)),
        X[column].to_numpy(float),
    )
    numbers, found = pd.get_dummies(X).to_numpy(float), []
    jt.DecisionTreeClassifierCV(costs=costs).fit(X, y)
    for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0).split(X, y):
        ours = timed(jt.DecisionTreeClassifierCV(costs=costs).fit, X.iloc[train], y[train])
        theirs = timed(
            CSTreeClassifier(random_state=0).fit,
            numbers[train],
            y[train],
            fn_cost=amount[train],
            fp_cost=alarm,
        )
        entries = {
            "jaxtree's search": (ours[0].predict(X.iloc[test]), ours[1]),
            "empulse": (theirs[0].predict(numbers[test]), theirs[1]),
            "flag all": (np.ones(len(test), int), 0),
        }
        own = costs.with_columns(X.iloc[test].get)
        found += [
            (name, jt.metrics.error_cost(y[test], predicted, own) / len(test), seconds)
            for name, (predicted, seconds) in entries.items()
        ]
    for name, rows in pd.DataFrame(found, columns=["model", "cost", "seconds"]).groupby("model"):
        yield {
            "model": name,
            "cost a row": rows.cost.mean(),
            "standard error": rows.cost.sem(),
            "seconds": rows.seconds.median(),
        }


if __name__ == "__main__":
    studies = {
        study.__name__: study for study in (forest, lookahead, optimal, wild_targets, costs_by_row)
    }
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("given", nargs="*", metavar="CSV TARGET [COLUMN]")
    arguments = parser.parse_args()
    print(pd.DataFrame(studies[arguments.study](*arguments.given)).to_string(index=False))
