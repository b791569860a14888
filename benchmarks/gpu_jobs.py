"""The targets for an H100. Peers are XGBoost through CuPy, PyTorch and torchmetrics."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxtree as jt
from benchmarks import peers, search_jobs
from benchmarks.data import Data, from_file, table
from benchmarks.growth_jobs import our_tree
from benchmarks.ledger.figures import DEEP, SHALLOW
from benchmarks.measuring import Contest, Job
from benchmarks.metric_jobs import labels_and_scores
from benchmarks.scale_jobs import filled
from jaxtree.kernels.tuning import ACCELERATOR, Tuning, tuned, tuning_for

PEERS = ("cupy", "torch", "torchmetrics", "xgboost")
INSTALL = "pip install '.[cuda]' cupy-cuda13x torch torchmetrics xgboost"


def what_is_missing() -> str | None:
    """A target that was not measured must not look as if it was met."""
    if jax.default_backend() != "gpu":
        return "The GPU benchmarks need a GPU, and JAX sees none."
    if absent := [name for name in PEERS if not peers.has(name)]:
        return f"The GPU benchmarks need {', '.join(absent)}. Install them with: {INSTALL}"
    import xgboost

    return (
        None
        if xgboost.build_info()["USE_CUDA"]
        else f"This XGBoost has no CUDA. Remove xgboost-cpu, and run: {INSTALL}"
    )


def on_card(data: Data) -> tuple[jax.Array, jax.Array]:
    return jax.block_until_ready((jnp.asarray(data.X), jnp.asarray(data.y)))


def xgboost(data: Data, X: Any, depth: int, trees: int = 1) -> dict[str, Any]:
    import cupy

    def fit() -> Any:
        table = cupy.from_dlpack(X) if isinstance(X, jax.Array) else cupy.asarray(X)
        bins = peers.xgboost_bins(table, labels)
        return [peers.xgboost_tree(data, bins, depth, "cuda") for _ in range(trees)].pop()

    labels = cupy.asarray(data.y, np.float32)
    return {"XGBoost": fit}


def fit(
    rows: int,
    depth: int | None,
    from_host: bool = False,
    tuning: Tuning | None = None,
    **options: Any,
) -> Contest:
    data = table("plain", rows)
    X, y = data[:2] if from_host else on_card(data)
    model = jt.DecisionTreeClassifier(max_depth=depth, **options)
    most_bytes = data.X.nbytes * (1 if depth == 8 else 10)

    def fit() -> Any:
        with tuned(tuning or tuning_for(), jax.devices()[0]):
            return model.fit(X, y)

    return Contest(fit, xgboost(data, X, depth or 0), data.quality, 0.02, most_bytes)


def search() -> Contest:
    data = table("plain", 10**7)
    X, y = on_card(data)
    model = jt.DecisionTreeClassifierCV(search_jobs.ALPHAS, cv=10, max_depth=8)
    return Contest(lambda: model.fit(X, y), xgboost(data, X, 8, trees=11), data.quality, 0.02)


def forest() -> Contest:
    data = table("plain", 10**6)
    X, y = on_card(data)
    model = jt.RandomForestClassifier(max_depth=16, random_state=0)
    return Contest(lambda: model.fit(X, y), xgboost(data, X, 16, trees=100))


def default_search() -> Contest:
    return Contest(
        partial(jt.DecisionTreeClassifierCV().fit, *table("0.1% positives", 2 * 10**7)[:2])
    )


def huge_fit() -> Contest:
    X = np.empty((2 * 10**8, 28), np.float32)
    return Contest(partial(jt.DecisionTreeClassifier(max_depth=8).fit, X, filled(X)))


def predict() -> Contest:
    data = table("plain", 10**7)
    X, y = on_card(data)
    model, rivals = jt.DecisionTreeClassifier(max_depth=8).fit(X, y), {}
    for name, train in xgboost(data, X, 8).items():
        import cupy

        rivals[name] = partial(_xgboost_predict, train().booster, cupy.from_dlpack(X))

    return Contest(partial(model.predict, X), rivals, lambda found: float(found.mean()), 0.02)


def _xgboost_predict(booster: Any, X: Any) -> Any:
    import cupy

    predicted = booster.inplace_predict(X) > 0.5
    cupy.cuda.Device().synchronize()
    return predicted


def confusion() -> Contest:
    import torch
    from torchmetrics.functional.classification import binary_confusion_matrix

    y, scores = labels_and_scores(10**7)
    pair = jnp.asarray(y), jnp.asarray(scores > 0.5, int)
    actual, predicted = (torch.from_dlpack(array).long() for array in pair)
    rivals = {
        "torchmetrics": lambda: binary_confusion_matrix(
            predicted, actual, validate_args=False
        ).cpu()
    }
    return Contest(
        lambda: jt.metrics.confusion_matrix(*pair), rivals, lambda found: float(found[1, 0])
    )


def nearest() -> Contest:
    import torch

    X, y = on_card(table("plain", 10**6))
    queries, model = X[:10_000] + 0.1, jt.KNeighborsClassifier(21).fit(X, y)
    rows, pieces = torch.from_dlpack(X), torch.from_dlpack(queries).split(1000)
    rivals = {
        "torch.cdist": lambda: torch.cat(
            [torch.cdist(q, rows).topk(21, largest=False)[0] for q in pieces]
        ).cpu()
    }
    return Contest(
        lambda: model.kneighbors(queries)[0], rivals, lambda found: np.asarray(found).mean(), 1e-3
    )


def same_as_cpu(path: str, target: str, max_bins: int | None) -> Contest:
    data = from_file(path, target)

    def grow() -> jt.Tree:
        return our_tree(data, max_bins=max_bins).fit(data.X, data.y).tree_

    def on_cpu() -> jt.Tree:
        with jax.default_device("cpu"):
            return grow()

    def fingerprint(tree: jt.Tree) -> float:
        fields = (
            tree.children_left,
            tree.feature,
            tree.threshold,
            tree.missing_go_to_left,
            tree.level_set,
        )
        return hash(tuple(field.tobytes() for field in fields)) % 2**50

    return Contest(grow, {"the CPU": on_cpu}, fingerprint, 0)


def jobs(files: list[tuple[str, str]]) -> Iterator[Job]:
    job = partial(Job, needs="gpu")
    yield job("gpu: 10M rows on the card, depth 8", partial(fit, 10**7, 8), 8, ledger=SHALLOW)
    yield job("gpu: 10M rows from NumPy, depth 8", partial(fit, 10**7, 8, from_host=True), 3)
    yield job("gpu: 10M rows, depth 8, XLA path", partial(fit, 10**7, 8, tuning=ACCELERATOR))
    yield job(
        "gpu: 10M rows, depth 8, 10 folds, 20 alphas", search, 3, ledger="search, depth 8, 10M rows"
    )
    yield job("gpu: 10M rows, depth 16", partial(fit, 10**7, 16), 3, ledger=DEEP)
    yield job(
        "gpu: 1M rows, full, exact",
        partial(fit, 10**6, None, max_bins=None),
        20,
        ledger="fit, exact, 1M rows",
    )
    yield job("gpu: forest of 100 trees, 1M rows, depth 16", forest, 3)
    yield job("gpu: 200M rows from NumPy, depth 8", huge_fit, most_seconds=3)
    yield job("gpu: default search, 20M rows, 0.1% positives", default_search, most_seconds=30)
    yield job(
        "gpu: sweep of 1,000 scenarios, 10M rows, depth 12",
        partial(search_jobs.sweep, 10**7, 1000, 1, max_depth=12, prune_criterion="impurity"),
        1 / 1.5,
    )
    yield job("gpu: predict 10M rows, depth 8", predict, ledger="predict, depth 8, 10M rows")
    yield job("gpu: confusion matrix, 10M rows", confusion, ledger="confusion matrix, 10M rows")
    yield job("gpu: 21 neighbours, 10k queries in 1M rows", nearest, 3)
    for path, target in files:
        for max_bins in (None, 255):
            name = f"gpu: same tree as the CPU, {path.rsplit('/', 1)[-1]}, max_bins={max_bins}"
            yield job(name, partial(same_as_cpu, path, target, max_bins), None)
