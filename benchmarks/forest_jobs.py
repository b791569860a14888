"""Forests on the CPU, beside scikit-learn's and, where it is installed, Intel's."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import ensemble

import jaxtree as jt
from benchmarks import peers
from benchmarks.data import Data, from_file, table
from benchmarks.measuring import Contest, Job


def forests(data: Data, family: str, trees: int) -> tuple[Any, Any]:
    name = family + ("Regressor" if data.is_regression else "Classifier")
    theirs = getattr(ensemble, name)(trees, n_jobs=-1, random_state=0)
    return getattr(jt, name)(trees, random_state=0), theirs


def fit(data: Data, family: str = "RandomForest", trees: int = 100) -> Contest:
    ours, theirs = forests(data, family, trees)
    ways = peers.ways_with_text(data, theirs)
    rivals = {name: partial(model.fit, data.X, data.y) for name, model in ways.items()}
    tolerance = 0.005 + 1 / np.sqrt(len(data.y_test))
    return Contest(partial(ours.fit, data.X, data.y), rivals, data.quality, tolerance)


def against_intel() -> Contest:
    from sklearnex.ensemble import RandomForestClassifier

    data = table("plain", 100_000)
    contest, theirs = fit(data), RandomForestClassifier(n_jobs=-1, random_state=0)
    contest.peers = {"scikit-learn-intelex": partial(theirs.fit, data.X, data.y)}
    return contest


def predict() -> Contest:
    data, rows = table("plain", 100_000), table("regression", 100_000).X + np.float32(0.1)
    ours, theirs = (model.fit(data.X, data.y) for model in forests(data, "RandomForest", 20))
    return Contest(
        partial(ours.predict, rows), {"scikit-learn": partial(theirs.predict, rows)}, np.mean, 0.02
    )


def jobs(files: list[tuple[str, str]]) -> Iterator[Job]:
    job = partial(Job, needs="cpu")
    yield job("forest: 100 trees, 100k rows", lambda: fit(table("plain", 100_000)), 5)
    if peers.has("sklearnex"):
        yield job("forest: 100 trees, 100k rows, against Intel's", against_intel)
    yield job("forest: 4 trees, 1M rows", lambda: fit(table("plain", 10**6), trees=4), 5)
    yield job(
        "forest: 20 extra trees, 100k rows", lambda: fit(table("plain", 100_000), "ExtraTrees", 20)
    )
    yield job("forest: predict 100k rows with 20 trees", predict)
    for path, target in files:
        name = path.rsplit("/", 1)[-1].split(".")[0]
        yield job(f"forest: 100 trees, {name}", lambda file=(path, target): fit(from_file(*file)))
