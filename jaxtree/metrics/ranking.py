"""How well scores rank the rows, with scikit-learn's arguments and results."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from jaxtree.inputs.labels import positive_index, show_labels
from jaxtree.inputs.warning import warn_caller
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.curves import Curve, class_curve, row_curves
from jaxtree.kernels.totals import Sums, sum_over_rows
from jaxtree.metrics import areas
from jaxtree.metrics.curves import warn_of_no_positives
from jaxtree.metrics.location import evaluate
from jaxtree.metrics.losses import as_indicators, of_actual_class, weighted_sums
from jaxtree.metrics.precision import in_64_bits
from jaxtree.metrics.probabilities import sums_to_one
from jaxtree.metrics.rates import divide, namespace
from jaxtree.metrics.scores import ScoredRows, read_scores_to_sort

AVERAGES = ("micro", "macro", "weighted", "samples", None)


@in_64_bits
def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> Any:
    """The chance that a positive row outscores a negative one, with ties counting half.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_score: For two classes, the score of the greater label. For more, a column of
            probabilities each. For an indicator matrix, a column of scores for each label.
        average: How the classes' scores are combined: "macro", "weighted", "micro", or None for a
            score a class. "samples" ranks the labels within each row of an indicator matrix.
        sample_weight: Each row's weight. By default, 1.
        max_fpr: For two classes, gives the standardised area up to this false positive rate.
        multi_class: Needed for more than two classes: "ovr" sets each against the rest, and "ovo"
            against each other class.
        labels: The classes of the columns of `y_score`.
    """
    _require_choice("average", average, AVERAGES)
    _require_choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    if max_fpr is not None and not 0 < max_fpr <= 1:
        raise ValueError(f"max_fpr must be above 0 and at most 1, but is {max_fpr!r}.")
    max_fpr = None if max_fpr in (None, 1) else float(max_fpr)  # type: ignore[arg-type]
    rows = read_scores_to_sort(y_true, y_score, sample_weight, takes_multilabel=True)
    if rows.is_multilabel:
        if average == "samples":
            mean, undefined_rows = _mean_over_rows(rows, areas.roc_area, max_fpr=max_fpr)
            if undefined_rows:
                _warn_of_one_class("a row of y_true")
            return rows.location.give(mean)
        area = partial(_roc_area, max_fpr=max_fpr)
        return rows.location.give(_each_against_rest(rows, area, average))
    if len(rows.classes) <= 2 and rows.scores.shape[1:] <= (2,):
        return rows.location.give(_roc_area(rows.curve(1), max_fpr))
    if max_fpr is not None:
        raise ValueError("max_fpr applies only to two classes. Leave it out.")
    if multi_class == "raise":
        raise ValueError("multi_class must be in ('ovo', 'ovr') for more than two classes.")
    rows = rows.with_columns(labels)
    if labels is not None and not np.array_equal(rows.classes, labels):
        raise ValueError(f"labels must be unique and ordered, as in {show_labels(rows.classes)}.")
    if not sums_to_one(rows.scores, 1e-5 + 1e-8):
        raise ValueError("For more than two classes, each row of y_score must sum to 1.")
    if multi_class == "ovr":
        _require_choice("average", average, ("micro", "macro", "weighted", None))
        return rows.location.give(_each_against_rest(rows, _roc_area, average))
    _require_choice("With multi_class='ovo', average", average, ("macro", "weighted"))
    return rows.location.give(_each_against_each(rows, is_weighted=average == "weighted"))


@in_64_bits
def average_precision_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: Any = None,
) -> Any:
    """The mean, over positive rows, of the precision of flagging all that score as high.

    More than two classes, or the labels of an indicator matrix, need a column of scores each.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_score: Each row's score, higher where the positive class is likelier.
        average: How the classes' scores are combined: "macro", "weighted", "micro", or None for a
            score a class. "samples" ranks the labels within each row of an indicator matrix.
        pos_label: The positive class of two.
        sample_weight: Each row's weight. By default, 1.
    """
    _require_choice("average", average, AVERAGES)
    rows = read_scores_to_sort(y_true, y_score, sample_weight, takes_multilabel=True)
    if len(rows.classes) <= 2 and not rows.is_multilabel:
        is_absent = len(rows.classes) == 1 and rows.classes[0] != pos_label
        positive = 1 if is_absent else positive_index(rows.classes, pos_label)
        return rows.location.give(_average_precision(rows.curve(positive)))
    if pos_label != 1:
        raise ValueError(
            "pos_label applies only to two classes, not to multiclass or multilabel targets. "
            "Leave it out."
        )
    rows = rows.with_columns(None)
    if average == "samples" and rows.is_multilabel:
        if not rows.actual.any(1).all():
            warn_of_no_positives()
        return rows.location.give(_mean_over_rows(rows, areas.average_precision)[0])
    if average == "samples":
        total, weight = sum_over_rows(_reciprocal_ranks, (rows.actual, rows.scores, rows.weights))
        return rows.location.give(total / weight)
    return rows.location.give(_each_against_rest(rows, _average_precision, average))


def _require_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, but is {value!r}.")


def _roc_area(curve: Curve, max_fpr: float | None = None) -> float:
    area = float(evaluate(areas.roc_area, *curve.sums, max_fpr=max_fpr))
    if np.isnan(area):
        _warn_of_one_class("y_true")
    return area


def _warn_of_one_class(place: str) -> None:
    message = f"Only one class is present in {place}, so the area under the ROC curve is NaN."
    warn_caller(message, UndefinedMetricWarning)


def _average_precision(curve: Curve) -> float:
    area = float(evaluate(areas.average_precision, *curve.sums))
    if area == 0:
        warn_of_no_positives()
    return area


def _each_against_rest(
    rows: ScoredRows, area: Callable[[Curve], float], average: str | None
) -> Any:
    class_count = len(rows.classes)
    if average == "micro":
        is_actual = as_indicators(rows.actual, class_count)
        weights = None if rows.weights is None else rows.weights.repeat(class_count)
        return area(class_curve(rows.scores.ravel(), is_actual.ravel(), weights))
    scores, support = np.empty((2, class_count))
    for index in range(class_count):
        curve = class_curve(rows.scores[:, index].copy(), rows.is_class(index), rows.weights)
        scores[index], support[index] = area(curve), curve.sums[1][-1]
    if average == "weighted":
        return divide(scores[support > 0] @ support[support > 0], support.sum(), 0)
    return scores if average is None else scores.mean()


def _mean_over_rows(
    rows: ScoredRows, area: Callable[..., AnyArray], **options: float | None
) -> tuple[float, int]:
    """The mean area of the curves over each row's labels, and how many areas are NaN."""
    arrays = (rows.scores, rows.actual, rows.weights)
    undefined_rows, total, weight = sum_over_rows(_sum_areas, arrays, area=area, **options)
    return total / weight, undefined_rows


def _sum_areas(
    scores: AnyArray,
    actual: AnyArray,
    weights: AnyArray | None,
    *,
    area: Callable[..., AnyArray],
    **options: float | None,
) -> Sums:
    xp, found = namespace(scores), area(*row_curves(scores, actual), **options)
    # A row without weight must not pass its NaN on.
    counted = found if weights is None else xp.where(weights > 0, found, 0)
    return xp.isnan(found).sum(), *weighted_sums(weights, counted)


def _each_against_each(rows: ScoredRows, is_weighted: bool) -> Any:
    if rows.weights is not None:
        raise ValueError("sample_weight is not supported with multi_class='ovo'. Use 'ovr'.")
    class_count = len(rows.classes)
    wins = np.array(
        [
            evaluate(_wins, rows.scores[:, index].copy(), rows.actual, index, count=class_count)
            for index in range(class_count)
        ]
    )
    # A class meets itself in n^2 pairs, and wins half of them.
    support = np.sqrt(2 * wins.diagonal()).round()
    pairs = list(combinations(np.flatnonzero(support), 2))
    if not pairs:
        return np.nan
    first, second = np.transpose(pairs)
    scores = (wins[first, second] + wins[second, first]) / (2 * support[first] * support[second])
    return np.average(scores, weights=support[first] + support[second] if is_weighted else None)


def _wins(scores: Any, actual: Any, index: Any, count: int) -> Any:
    """For each class, the pairs in which a row of class `index` outscores one of its rows."""
    xp = namespace(scores)
    order = xp.argsort(scores)
    rising, actual = scores[order], actual[order]
    own_above = xp.pad((actual == index)[::-1].cumsum()[::-1], (0, 1))
    beaten_by = sum(own_above[rising.searchsorted(rising, side)] for side in ("left", "right")) / 2
    size = {"minlength" if xp is np else "length": count}
    return xp.bincount(actual.astype(np.int32), beaten_by, **size)


def _reciprocal_ranks(actual: Any, scores: Any, weights: Any) -> tuple[Any, ...]:
    return weighted_sums(weights, 1 / (scores >= of_actual_class(scores, actual)).sum(1))
