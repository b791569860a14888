"""Rules and SHAP values on the CPU."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import jaxtree as jt
from benchmarks.data import table
from benchmarks.measuring import Contest, Job


def fitted(shape: str, rows: int, training_rows: int, depth: int | None) -> tuple[Any, Any]:
    data = table(shape, rows)
    kind = jt.DecisionTreeRegressor if data.is_regression else jt.DecisionTreeClassifier
    return kind(max_depth=depth).fit(data.X[:training_rows], data.y[:training_rows]), data.X


def shap_values(shape: str, training_rows: int, depth: int | None) -> Contest:
    import shap

    model, X = fitted(shape, 100_000, training_rows, depth)
    explainer = shap.TreeExplainer(model.to_sklearn())
    return Contest(
        lambda: jt.shap_values(model, X).values,
        {"shap": lambda: explainer.shap_values(X, check_additivity=False)},
        lambda values: float(np.abs(values).mean()),
    )


def explain(shape: str, depth: int) -> Contest:
    model, X = fitted(shape, 10**6, 100_000, depth)
    return Contest(lambda: model.explain(X), {"predict": lambda: model.predict(X)})


def jobs() -> Iterator[Job]:
    job = partial(Job, needs="cpu")
    for shape, training_rows, depth in [
        ("binary", 100_000, 4),
        ("binary", 100_000, 8),
        ("regression", 100_000, 8),
        ("10 classes", 100_000, 8),
        ("binary", 10_000, None),
    ]:
        size = f"depth {depth}" if depth else f"full tree of {training_rows:,} rows"
        build = partial(shap_values, shape, training_rows, depth)
        yield job(f"explain: SHAP values, 100k rows, {shape}, {size}", build)
    for shape in ("binary", "categories"):
        yield job(f"explain: rules of 1M rows, {shape}, depth 8", partial(explain, shape, 8), 0.5)
