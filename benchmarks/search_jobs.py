"""Searches, sweeps and neighbours."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV

import jaxtree as jt
from benchmarks import peers
from benchmarks.data import real_table, table
from benchmarks.measuring import Contest, Job

ALPHAS = np.linspace(0, 0.002, 20)


def grid_search(rows: int) -> Contest:
    data = table("plain", rows)
    theirs = GridSearchCV(peers.scikit_learn(data), {"ccp_alpha": ALPHAS}, cv=10, n_jobs=-1)
    ours = jt.DecisionTreeClassifierCV(ALPHAS, cv=10, scoring="accuracy")
    rivals = {"GridSearchCV": lambda: theirs.fit(data.X, data.y)}
    return Contest(lambda: ours.fit(data.X, data.y), rivals, data.quality, 0.01 + 10 / rows)


def default_search(rows: int) -> Contest:
    data, ours = table("plain", rows), jt.DecisionTreeClassifierCV(prune_criterion="error")
    return Contest(lambda: ours.fit(data.X, data.y), peers.rpart_search(data), data.quality, 0.02)


def against_boosting(rows: int) -> Contest:
    data, ours = table("plain", rows), jt.DecisionTreeClassifierCV()
    return Contest(lambda: ours.fit(data.X, data.y), peers.boosting(data, 200))


def flights_search() -> Contest:
    data, ours = real_table("flights"), jt.DecisionTreeRegressorCV()
    return Contest(lambda: ours.fit(data.X, data.y))


def sweep(rows: int, scenarios: int, searches: int, **parameters: Any) -> Contest:
    """Against as many of our own searches as `searches`, spread over the same scenarios."""
    data, costs = table("plain", rows), jt.Costs.binary(fn=np.geomspace(50, 500, scenarios), fp=50)
    search = partial(jt.DecisionTreeClassifierCV, **parameters)

    def loop() -> float:
        chosen = np.linspace(0, scenarios - 1, searches).astype(int)
        fitted = [search(costs=costs.scenario(index)).fit(data.X, data.y) for index in chosen]
        return -fitted[0].best_score_

    return Contest(
        lambda: jt.sweep_costs(search(), data.X, data.y, costs).to_frame().cv_cost[0],
        {"one search" if searches == 1 else f"{searches} searches": loop},
        float,
    )


def grid(rows: int) -> Contest:
    data, alone = table("plain", rows), jt.DecisionTreeClassifierCV()
    choices = {"max_depth": [6, 12, None], "min_samples_leaf": [1, 5, 20]}
    ours = jt.DecisionTreeClassifierCV(param_grid=choices)
    return Contest(
        lambda: ours.fit(data.X, data.y), {"one search": lambda: alone.fit(data.X, data.y)}
    )


def regret(rows: int, **parameters: Any) -> Contest:
    """Against the same sweep where it keeps nothing for regret."""
    data, costs = table("plain", rows), jt.Costs.binary(fn=np.geomspace(50, 500, 1000), fp=50)
    run = partial(jt.sweep_costs, jt.DecisionTreeClassifierCV(**parameters), data.X, data.y, costs)

    def without() -> Any:
        with mock.patch("jaxtree.decisions.sweep.MOST_COMPARED_SCENARIOS", 0):
            return run()

    return Contest(lambda: run().regret(), {"the sweep alone": without})


def nearest(rows: int, queries: int) -> Contest:
    data, new = table("plain", rows), table("regression", queries).X + np.float32(0.1)
    ours, theirs = jt.KNeighborsClassifier(21), neighbors.KNeighborsClassifier(21, n_jobs=-1)
    rivals = {"scikit-learn": lambda: theirs.fit(data.X, data.y).predict(new)}
    return Contest(lambda: ours.fit(data.X, data.y).predict(new), rivals, np.mean, 1e-3)


def neighbour_search(rows: int) -> Contest:
    data, grid = table("plain", rows), list(range(1, 22))
    ours = jt.KNeighborsClassifierCV(grid, cv=10, scoring="accuracy")
    theirs = GridSearchCV(neighbors.KNeighborsClassifier(), {"n_neighbors": grid}, cv=10, n_jobs=-1)
    rivals = {"GridSearchCV": lambda: theirs.fit(data.X, data.y)}
    return Contest(
        lambda: ours.fit(data.X, data.y), rivals, lambda search: search.best_score_, 1e-3
    )


def jobs() -> Iterator[Job]:
    job = partial(Job, needs="cpu")
    yield job(
        "search: 500 rows, 10 folds, 20 alphas",
        partial(grid_search, 500),
        most_first_seconds=3,
        most_later_seconds=0.5,
    )
    yield job("search: default, 400k rows", partial(against_boosting, 400_000), 1)
    yield job("search: default, flights", flights_search, most_seconds=6.3)
    yield job(
        "search: 20k rows, 10 folds, 20 alphas",
        partial(grid_search, 20_000),
        30,
        most_first_seconds=4,
    )
    yield job("search: 20k rows, whole path", partial(default_search, 20_000))
    yield job("search: 100k rows, default alphas", partial(default_search, 100_000))
    yield job(
        "sweep: 1,000 scenarios, 100k rows, impurity pruning",
        partial(sweep, 100_000, 1000, 1, prune_criterion="impurity"),
        1 / 1.5,
    )
    yield job("sweep: 1,000 scenarios, 100k rows, default", partial(sweep, 100_000, 1000, 1), None)
    yield job(
        "sweep: 64 scenarios, 5k rows, error pruning",
        partial(sweep, 5000, 64, 64, prune_criterion="error"),
        10,
    )
    yield job("search: 3 x 3 grid, 20k rows", partial(grid, 20_000), 1 / 3.5)
    yield job(
        "sweep: regret of 1,000 scenarios, 20k rows, impurity pruning",
        partial(regret, 20_000, prune_criterion="impurity"),
        1 / 1.25,
    )
    yield job(
        "sweep: regret of 1,000 scenarios, 2k rows, error pruning", partial(regret, 2000), 1 / 1.25
    )
    yield job("neighbours: 10k queries in 100k rows", partial(nearest, 100_000, 10_000), 1.5)
    yield job(
        "neighbours: 500 queries in 500 rows", partial(nearest, 500, 500), most_extra_seconds=0.002
    )
    yield job("neighbours: every k to 21, 20k rows", partial(neighbour_search, 20_000), 10)
