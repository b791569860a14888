"""ROC and precision-recall curves, with scikit-learn's arguments and results."""

from typing import Any

import numpy as np
from jax import Array
from sklearn.exceptions import UndefinedMetricWarning

from jaxtree.inputs.labels import positive_index
from jaxtree.inputs.warning import warn_caller
from jaxtree.kernels.curves import is_distinct, select
from jaxtree.metrics.location import Location
from jaxtree.metrics.precision import in_64_bits
from jaxtree.metrics.rates import namespace
from jaxtree.metrics.scores import read_scores_to_sort


@in_64_bits
def roc_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = True,
) -> tuple[Any, Any, Any]:
    """(false positive rates, true positive rates, thresholds), flagging `score >= threshold`.

    Thresholds fall from infinity.

    Args:
        y_true: Each row's class.
        y_score: Each row's score, higher where the positive class is likelier.
        pos_label: The positive class. It may be left out for 0/1, -1/1 or boolean labels.
        sample_weight: Each row's weight. By default, 1.
        drop_intermediate: Whether to drop a point between two equal steps.
    """
    location, points = _points(y_true, y_score, pos_label, sample_weight)
    xp = namespace(*points)
    if drop_intermediate and len(points[0]) > 2:
        points = _keep_ends_and((xp.diff(points[0], 2) != 0) | (xp.diff(points[1], 2) != 0), points)
    rates = []
    for totals, kind in zip(points, ("negative", "positive"), strict=False):
        if (whole := float(totals[-1])) == 0:
            message = f"y_true has no {kind} rows, so their rate is NaN."
            warn_caller(message, UndefinedMetricWarning)
        rates.append(location.give(xp.concatenate([xp.zeros(1), totals]) / (whole or np.nan)))
    thresholds = xp.concatenate([xp.full(1, np.inf), points[2].astype(np.float64)])
    return rates[0], rates[1], location.give(thresholds, exact=True)


@in_64_bits
def precision_recall_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = False,
) -> tuple[Any, Any, Any]:
    """(precisions, recalls, thresholds), flagging `score >= threshold`.

    Thresholds rise, and a last point, of precision 1 and recall 0, has none.

    Args:
        y_true: Each row's class.
        y_score: Each row's score, higher where the positive class is likelier.
        pos_label: The positive class. It may be left out for 0/1, -1/1 or boolean labels.
        sample_weight: Each row's weight. By default, 1.
        drop_intermediate: Whether to drop the points whose neighbours both have the same recall.
    """
    location, points = _points(y_true, y_score, pos_label, sample_weight)
    xp = namespace(*points)
    if drop_intermediate and len(points[0]) > 2:
        points = _keep_ends_and(points[1][2:] != points[1][:-2], points)
    false_positives, true_positives, thresholds = (values[::-1] for values in points)
    if (positives := float(true_positives[0])) == 0:
        warn_of_no_positives()
    recall = true_positives / positives if positives else xp.ones(len(thresholds))
    precision = true_positives / (true_positives + false_positives)
    return (
        location.give(xp.concatenate([precision, xp.ones(1)])),
        location.give(xp.concatenate([recall, xp.zeros(1)])),
        location.give(thresholds, exact=True),
    )


def warn_of_no_positives() -> None:
    warn_caller("No positive class found in y_true, so recall is taken as 1.")


def _points(
    y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any
) -> tuple[Location, tuple[Any, ...]]:
    """(false positives, true positives, threshold) at each distinct score, from the highest."""
    rows = read_scores_to_sort(y_true, y_score, sample_weight)
    curve = rows.curve(positive_index(rows.classes, pos_label))
    points = (*(sums[1:] for sums in curve.sums), curve.scores)
    if isinstance(curve.scores, Array):
        points = select(is_distinct(curve)[1:], points)
    return rows.location, points


def _keep_ends_and(is_kept: Any, points: tuple[Any, ...]) -> tuple[Any, ...]:
    return select(namespace(is_kept).pad(is_kept, 1, constant_values=True), points)
