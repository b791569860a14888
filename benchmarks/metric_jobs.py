"""Metrics and thresholds on the CPU."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics as sklearn_metrics

import jaxtree as jt
from benchmarks.measuring import Contest, Job

FAMILIES = {
    "label metrics": (
        "accuracy_score",
        "balanced_accuracy_score",
        "precision_score",
        "recall_score",
        "f1_score",
    ),
    "ranking metrics": (
        "roc_auc_score",
        "average_precision_score",
        "roc_curve",
        "precision_recall_curve",
    ),
    "probability metrics": ("log_loss", "brier_score_loss"),
    "regression metrics": (
        "mean_squared_error",
        "root_mean_squared_error",
        "mean_absolute_error",
        "r2_score",
    ),
}


def labels_and_scores(rows: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    scores = random.random(rows)
    return (random.random(rows) < scores).astype(np.int64), scores


def family(name: str, rows: int, convert: Any = np.asarray) -> Contest:
    y, scores = labels_and_scores(rows)
    second = (scores > 0.5).astype(np.int64) if name == "label metrics" else scores
    given = convert(y + scores**2 if name == "regression metrics" else y), convert(second)

    def run(module: Any) -> list[Any]:
        return [getattr(module, metric)(*given) for metric in FAMILIES[name]]

    def total(results: list[Any]) -> float:
        return sum(
            float(np.mean(found[0] if isinstance(found, tuple) else found)) for found in results
        )

    return Contest(partial(run, jt.metrics), {"scikit-learn": partial(run, sklearn_metrics)}, total)


def report(rows: int) -> Contest:
    y, scores = labels_and_scores(rows)
    predicted = (scores > 0.5).astype(np.int64)

    def run(module: Any) -> Any:
        return module.confusion_matrix(y, predicted), module.classification_report(y, predicted)

    rivals = {"scikit-learn": partial(run, sklearn_metrics)}
    return Contest(partial(run, jt.metrics), rivals, lambda found: float(found[0][1, 0]))


def multilabel(rows: int, label_count: int) -> Contest:
    y, scores = (own.reshape(rows, label_count) for own in labels_and_scores(rows * label_count))
    predicted = (scores > 0.5).astype(np.int64)

    def run(module: Any) -> list[float]:
        return [
            module.accuracy_score(y, predicted),
            module.hamming_loss(y, predicted),
            module.f1_score(y, predicted, average="macro"),
            module.jaccard_score(y, predicted, average="samples", zero_division=0),
            module.roc_auc_score(y, scores),
        ]

    return Contest(partial(run, jt.metrics), {"scikit-learn": partial(run, sklearn_metrics)}, sum)


def thresholds(rows: int, scenarios: int) -> Contest:
    (y, scores), misses = labels_and_scores(rows), np.geomspace(50, 500, scenarios)

    def by_roc_curve() -> np.ndarray:
        false_rate, true_rate, _ = sklearn_metrics.roc_curve(y, scores)
        missed, alarms = (1 - true_rate) * y.sum(), false_rate * (rows - y.sum())
        return np.array([(cost * missed + 50 * alarms).min() for cost in misses])

    costs = jt.Costs.binary(fn=misses, fp=50)
    return Contest(
        lambda: jt.metrics.best_threshold(y, scores, costs).cost,
        {"roc_curve and NumPy": by_roc_curve},
        np.mean,
        1e-3,
    )


def jobs() -> Iterator[Job]:
    job = partial(Job, needs="cpu")
    yield job("metric: confusion matrix and report, 10M rows", partial(report, 10**7), 10)
    yield job(
        "metric: best threshold, 1,000 scenarios, 1M rows", partial(thresholds, 10**6, 1000), 3
    )
    yield job("metric: multilabel, 100k rows x 10 labels", partial(multilabel, 10**5, 10))
    for name in FAMILIES:
        yield job(f"metric: {name}, 500 rows", partial(family, name, 500), most_extra_seconds=0.002)
        yield job(f"metric: {name}, 20k rows, pandas", partial(family, name, 20_000, pd.Series))
        yield job(f"metric: {name}, 1M rows", partial(family, name, 10**6))
