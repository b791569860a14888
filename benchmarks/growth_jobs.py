"""Fitting and predicting on the CPU."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import jaxtree as jt
from benchmarks import peers
from benchmarks.data import REAL_TABLES, Data, from_file, real_table, table
from benchmarks.measuring import Contest, Job
from jaxtree import core

SHAPES = ("wide", "mostly binary", "heavily tied", "26 classes", "1% positives", "long tail")
OUR_OWN = ("max_bins", "n_jobs")
OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "entropy": ("plain", {"criterion": "entropy"}),
    "squared error": ("regression", {}),
    "poisson": ("regression", {"criterion": "poisson"}),
    "gaps": ("gaps", {}),
    "class_weight": ("plain", {"class_weight": "balanced"}),
    "min_samples_leaf": ("plain", {"min_samples_leaf": 0.001}),
    "min_weight_fraction_leaf": ("plain", {"min_weight_fraction_leaf": 0.001}),
    "min_impurity_decrease": ("plain", {"min_impurity_decrease": 1e-4}),
    "ccp_alpha": ("plain", {"ccp_alpha": 1e-4}),
    "max_leaf_nodes": ("plain", {"max_leaf_nodes": 64}),
    "monotonic_cst": ("plain", {"monotonic_cst": [1] + [0] * 27}),
    "max_features": ("plain", {"max_features": "sqrt", "random_state": 0}),
    "random splitter": ("plain", {"splitter": "random", "random_state": 0}),
}


def our_tree(data: Data, **parameters: Any) -> Any:
    kind = jt.DecisionTreeRegressor if data.is_regression else jt.DecisionTreeClassifier
    return kind(**parameters)


def as_interface(X: np.ndarray, interface: str) -> Any:
    names = [f"x{index}" for index in range(X.shape[1])]
    if interface == "Polars":
        import polars

        return polars.DataFrame(X, names)
    return {
        "NumPy": np.asarray,
        "JAX": jax.numpy.asarray,
        "pandas": partial(pd.DataFrame, columns=names),
    }[interface](X)


def fit(
    data: Data, interface: str | None = None, weighted: bool = False, **parameters: Any
) -> Contest:
    X = data.X if interface is None else as_interface(data.X, interface)
    weight = np.random.default_rng(1).uniform(0.5, 2, len(data.y)) if weighted else None
    options = {} if weight is None else {"sample_weight": weight}
    theirs = np.asarray(X) if interface == "JAX" else X
    shared = {name: value for name, value in parameters.items() if name not in OUR_OWN}
    rivals = {}
    if "max_depth" in parameters and "criterion" not in parameters and len(data.y) > 1000:
        rivals = peers.boosters(data, parameters["max_depth"], theirs, weight=weight)
    if not rivals or len(data.y) < 100_000:  # past that it is far behind the boosters
        for name, model in peers.ways_with_text(data, peers.scikit_learn(data, **shared)).items():
            rivals[name] = partial(model.fit, theirs, data.y, **options)
    if interface in ("pandas", "Polars"):
        data = data._replace(X_test=as_interface(data.X_test, interface))
    # On a long tail the boosters' coarse outer bins put them further from exact search than ours.
    tolerance = (0.05 if data.is_regression else 0.03) + 1.5 / np.sqrt(len(data.y))
    return Contest(
        lambda: our_tree(data, **parameters).fit(X, data.y, **options),
        rivals,
        data.quality,
        tolerance,
    )


def fit_within_memory(rows: int, times_the_input: float, **parameters: Any) -> Contest:
    data = table("plain", rows)
    contest = fit(data, **parameters)
    contest.most_bytes = times_the_input * data.X.nbytes
    return contest


def against_plain_fit(shape: str, weighted: bool) -> Contest:
    plain, contest = table("plain", 10**6), fit(table(shape, 10**6), weighted=weighted, max_depth=8)
    return Contest(contest.ours, {"a plain fit": fit(plain, max_depth=8).ours})


def predict(
    rows: int, interface: str = "NumPy", method: str = "predict", **parameters: Any
) -> Contest:
    data, queries = table("plain", 50_000), as_interface(table("plain", rows).X, interface)
    X = as_interface(data.X, interface)
    ours, theirs = (
        getattr(model.fit(X, data.y), method)
        for model in (our_tree(data, **parameters), peers.scikit_learn(data, **parameters))
    )
    rivals = {"scikit-learn": lambda: theirs(queries)}
    return Contest(
        lambda: ours(queries), rivals, lambda found: np.asarray(found).mean(), 0.02 + 1 / rows
    )


def vmapped_core() -> Contest:
    data = table("plain", 3000)
    weights = np.random.default_rng(0).poisson(1, (100, 3000)).astype(float)
    forest = RandomForestClassifier(100, max_depth=10, max_features=None, n_jobs=-1)
    grow = jax.jit(jax.vmap(partial(core.grow_tree, class_count=2, max_depth=10), (None, None, 0)))

    def grow_all() -> Any:
        with jax.enable_x64(True):
            return grow(core.bin_features(data.X), data.y, weights)

    return Contest(grow_all, {"scikit-learn's forest": lambda: forest.fit(data.X, data.y)})


def jobs(files: list[tuple[str, str]]) -> Iterator[Job]:
    job = partial(Job, needs="cpu")
    small = partial(job, most_extra_seconds=0.002)

    def fit_of(shape: str, rows: int, *arguments: Any, **options: Any) -> Any:
        return lambda: fit(table(shape, rows), *arguments, **options)

    busy = partial(job, least_busy_share=0.85)
    yield busy("fit: 100k rows, full, exact", partial(fit_within_memory, 100_000, 10), 10)
    yield busy("fit: 1M rows, depth 8", partial(fit_within_memory, 10**6, 1, max_depth=8), 6)
    yield job("fit: 1M rows, depth 16", fit_of("plain", 10**6, max_depth=16))
    yield job("fit: 20k rows, full", fit_of("plain", 20_000))
    yield job("fit: 20k rows, depth 8", fit_of("plain", 20_000, max_depth=8))
    yield small("fit: 500 rows, full", fit_of("plain", 500), most_first_seconds=2)
    yield small("fit: 500 rows, depth 3", fit_of("plain", 500, max_depth=3))
    for interface in ("pandas", "Polars", "JAX"):
        yield small(f"fit: 500 rows, full, {interface}", fit_of("plain", 500, interface))
        yield job(f"fit: 20k rows, full, {interface}", fit_of("plain", 20_000, interface))
        yield job(
            f"fit: 1M rows, depth 8, {interface}", fit_of("plain", 10**6, interface, max_depth=8)
        )
    for shape in SHAPES:
        yield job(f"shape: {shape}, 20k rows, full", fit_of(shape, 20_000))
        rows = 200_000 if shape in ("wide", "26 classes") else 10**6
        yield job(
            f"shape: {shape}, {rows // 1000:,}k rows, depth 8", fit_of(shape, rows, max_depth=8)
        )
    yield busy(
        "shape: one-hot, 50k rows, min_samples_leaf=5",
        fit_of("one-hot", 50_000, min_samples_leaf=5),
    )
    yield job(
        "shape: 15 classes, entropy, 20k rows, full",
        fit_of("15 classes", 20_000, criterion="entropy"),
    )
    for shape, rows, columns in (("wider", 20_000, "1,000"), ("very wide", 100_000, "5,000")):
        name = f"shape: {columns} columns, {rows // 1000}k rows, depth 8, 255 bins"
        yield job(name, fit_of(shape, rows, max_depth=8, max_bins=255), 3)
    for name, (shape, options) in OPTIONS.items():
        least_ratio = 4 if name == "max_features" else 2
        yield job(f"option: {name}, 100k rows", fit_of(shape, 100_000, **options), least_ratio)
    median = {"criterion": "absolute_error"}
    for rows in (30_000, 300_000):
        name = f"absolute error: {rows // 1000}k rows"
        yield job(f"{name}, full", fit_of("regression", rows, **median))
        yield job(f"{name}, depth 8", fit_of("regression", rows, max_depth=8, **median))
    yield job(
        "absolute error: 30k rows, weights", fit_of("regression", 30_000, weighted=True, **median)
    )
    for shape in ("5 outputs", "5 outputs, each 0 or 1"):
        yield job(f"outputs: {shape}, 100k rows, full", fit_of(shape, 100_000))
    yield job("core: vmap of 100 trees, depth 10, 3k rows", vmapped_core, 1)
    for name in REAL_TABLES:
        options, shown = ({"max_depth": 8}, "depth 8") if name == "flights" else ({}, "full")
        yield job(f"table: {name}, {shown}", lambda n=name, o=options: fit(real_table(n), **o))
    yield job("option: sample_weight, 100k rows", fit_of("plain", 100_000, weighted=True))
    for name, shape in (("weights", "plain"), ("gaps", "gaps"), ("categories", "categories")):
        yield job(
            f"feature: {name}, 1M rows, depth 8",
            partial(against_plain_fit, shape, name == "weights"),
            0.5,
        )
    for path, target in files:
        name = path.rsplit("/", 1)[-1].split(".")[0]
        yield job(f"table: {name}, full", lambda file=(path, target): fit(from_file(*file)), None)
    for interface in ("NumPy", "pandas", "Polars", "JAX"):
        kind = partial(job, least_ratio=0.5) if interface == "NumPy" else small
        yield kind(f"predict: 1 row, {interface}", partial(predict, 1, interface))
        yield job(
            f"predict: 1M rows, depth 8, {interface}",
            partial(predict, 10**6, interface, max_depth=8),
            1,
        )
    yield job("predict: 20k rows, full", partial(predict, 20_000))
    yield job("predict: 1M rows, full", partial(predict, 10**6), 1)
    yield job(
        "predict: 1M rows, depth 8, probabilities",
        partial(predict, 10**6, method="predict_proba", max_depth=8),
        1,
    )
