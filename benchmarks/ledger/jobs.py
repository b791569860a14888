"""The public calls that the ledger follows. Most tables lie on the card, with 28 columns."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

import jaxtree as jt
from benchmarks.data import table
from benchmarks.search_jobs import ALPHAS

Job = Callable[[], Callable[[], Any]]  # sets up, and returns the call
MILLION = 10**6


def fit(model: Any, rows: int, shape: str = "plain", weighted: bool = False) -> Callable[[], Any]:
    X, y = table(shape, rows)[:2]
    X = jnp.asarray(X) if isinstance(X, np.ndarray) else X
    weight = jnp.asarray(np.random.default_rng(1).uniform(0.5, 2, rows)) if weighted else None
    return functools.partial(model.fit, X, jnp.asarray(y), weight)


def sweep() -> Callable[[], Any]:
    X, y = map(jnp.asarray, table("plain", MILLION)[:2])
    search = jt.DecisionTreeClassifierCV(max_depth=8, prune_criterion="impurity")
    return lambda: jt.sweep_costs(search, X, y, jt.Costs.binary(fn=np.arange(1, 1001), fp=50))


def predict() -> Callable[[], Any]:
    model = jt.DecisionTreeClassifier(max_depth=8).fit(*table("plain", 20_000)[:2])
    return functools.partial(model.predict, jnp.asarray(table("plain", 10 * MILLION).X))


def metric(function: Callable[..., Any], takes_scores: bool) -> Callable[[], Any]:
    scores, noise = np.random.default_rng(0).random((2, 10 * MILLION), np.float32)
    y, guess = (scores > noise).astype(np.int32), (scores > 0.5).astype(np.int32)
    return functools.partial(
        function, jnp.asarray(y), jnp.asarray(scores if takes_scores else guess)
    )


def neighbours() -> Callable[[], Any]:
    X, y = map(jnp.asarray, table("plain", 200_000)[:2])
    queries = X[:4000] + 0.1
    return lambda: jt.KNeighborsClassifier(21).fit(X, y).kneighbors(queries)


def _fit(*arguments: Any, **options: Any) -> Job:
    return functools.partial(fit, *arguments, **options)


_tree, _search = jt.DecisionTreeClassifier, jt.DecisionTreeClassifierCV
JOBS: dict[str, Job] = {
    "fit, depth 8, 10M rows": _fit(_tree(max_depth=8), 10 * MILLION),
    "search, depth 8, 10M rows": _fit(_search(ALPHAS, max_depth=8), 10 * MILLION),
    "fit, depth 16, 10M rows": _fit(_tree(max_depth=16), 10 * MILLION),
    "fit, exact, 50k rows": _fit(_tree(), 50_000),
    "fit, exact, 1M rows": _fit(_tree(max_bins=None), MILLION),
    "search, exact, 50k rows": _fit(_search(), 50_000),
    "regression search, exact, 400 rows": _fit(jt.DecisionTreeRegressorCV(), 400, "regression"),
    "5 classes, depth 8, 1M rows": _fit(_tree(max_depth=8), MILLION, "5 classes"),
    "regression, depth 8, 1M rows": _fit(
        jt.DecisionTreeRegressor(max_depth=8), MILLION, "regression"
    ),
    "absolute error, depth 4, 50k rows": _fit(
        jt.DecisionTreeRegressor(criterion="absolute_error", max_depth=4), 50_000, "regression"
    ),
    "weights, depth 8, 1M rows": _fit(_tree(max_depth=8), MILLION, weighted=True),
    "categories from pandas, depth 8, 1M rows": _fit(_tree(max_depth=8), MILLION, "categories"),
    "categories from pandas, exact, 50k rows": _fit(_tree(), 50_000, "categories"),
    "lookahead of 4, depth 3, 20k rows": _fit(_tree(max_depth=3, lookahead=4), 20_000),
    "forest of 16, depth 8, 200k rows": _fit(
        jt.RandomForestClassifier(16, max_depth=8, random_state=0), 200_000
    ),
    "extra trees of 16, depth 8, 2k rows of 500 columns": _fit(
        jt.ExtraTreesClassifier(16, max_depth=8, random_state=0), 2000, "wide"
    ),
    "sweep of 1,000, depth 8, 1M rows": sweep,
    "predict, depth 8, 10M rows": predict,
    "confusion matrix, 10M rows": functools.partial(metric, jt.metrics.confusion_matrix, False),
    "ROC curve, 10M rows": functools.partial(metric, jt.metrics.roc_curve, True),
    "21 neighbours, 4k queries in 200k rows": neighbours,
}
