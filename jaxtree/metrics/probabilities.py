"""Scores of predicted probabilities, with scikit-learn's arguments and results."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxtree.inputs.labels import (
    has_usual_positive,
    positive_index,
    reject_non_finite,
    show_labels,
)
from jaxtree.inputs.warning import warn_caller
from jaxtree.kernels.totals import sum_over_rows
from jaxtree.metrics import losses
from jaxtree.metrics.precision import in_64_bits
from jaxtree.metrics.scores import ScoredRows, read_scores


@in_64_bits
def log_loss(
    y_true: Any,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = None,
) -> Any:
    """The mean of minus the log of the probability given to the actual class.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_proba: A column for each class, in sorted order, or the probability of the greater of two.
            It is kept one machine epsilon from 0 and 1.
        normalize: False gives the sum instead.
        sample_weight: Each row's weight. By default, 1.
        labels: All the classes, where `y_true` lacks some.
        y_pred: The name of `y_proba` before scikit-learn 1.9.
    """
    if y_proba is not None and y_pred is not None:
        raise ValueError("y_proba and y_pred are two names for one argument. Pass only y_proba.")
    rows = _read_probabilities(y_true, y_proba if y_pred is None else y_pred, sample_weight)
    rows = _with_checked_columns(rows, labels)
    total, weight = sum_over_rows(losses.log_losses, (rows.actual, rows.scores, rows.weights))
    return rows.location.give(total / weight if normalize else total)


@in_64_bits
def brier_score_loss(
    y_true: Any,
    y_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    scale_by_half: bool | str = "auto",
) -> Any:
    """The mean squared distance between the probabilities and the outcome.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_proba: A column for each class, in sorted order, or the probability of `pos_label`.
        sample_weight: Each row's weight. By default, 1.
        pos_label: The positive class. By default, the greater of two numeric labels.
        labels: All the classes, where `y_true` lacks some.
        scale_by_half: Whether to halve the score. "auto" does for two classes.
    """
    if scale_by_half not in ("auto", True, False):
        raise ValueError(f'scale_by_half must be "auto", True or False, but is {scale_by_half!r}.')
    rows = _read_probabilities(y_true, y_proba, sample_weight)
    if rows.scores.ndim == 2:
        rows = _with_checked_columns(rows, labels)
        actual = rows.actual
    elif len(classes := rows.classes) > 2:
        raise ValueError(
            f"y_proba has one column, but y_true holds {show_labels(classes)}. Pass a column of "
            "probabilities for each class."
        )
    elif pos_label is None and classes.dtype.kind in "iuf" and not has_usual_positive(classes):
        actual = rows.is_class(len(classes) - 1)
    else:
        actual = rows.is_class(positive_index(classes, pos_label))
    total, weight = sum_over_rows(losses.brier_losses, (actual, rows.scores, rows.weights))
    scale = {"auto": losses.brier_scale(rows.scores), True: 0.5, False: 1}[scale_by_half]
    return rows.location.give(np.float64(total) / weight * scale)


def sums_to_one(probabilities: Any, tolerance: float) -> bool:
    return sum_over_rows(_rows_off_one, (probabilities,), tolerance)[0] == 0


def _rows_off_one(probabilities: Any, tolerance: Any) -> tuple[Any]:
    return ((abs(losses.sum_columns(probabilities) - 1) > tolerance).sum(),)


def _read_probabilities(y_true: Any, y_proba: Any, sample_weight: Any) -> ScoredRows:
    rows = read_scores(y_true, y_proba, sample_weight, "y_proba")
    lowest, highest = float(rows.scores.min()), float(rows.scores.max())
    if not (lowest >= 0 and highest <= 1):
        reject_non_finite(rows.scores, "y_proba")
        fault = f"greater than 1: {highest}" if highest > 1 else f"lower than 0: {lowest}"
        raise ValueError(f"y_proba contains values {fault}. Pass probabilities, not raw scores.")
    is_float = rows.scores.dtype.kind == "f"
    return rows if is_float else replace(rows, scores=rows.scores.astype(np.float64))


def _with_checked_columns(rows: ScoredRows, labels: Any) -> ScoredRows:
    rows = rows.with_columns(labels)
    if labels is not None and not np.array_equal(rows.classes, labels):
        warn_caller(
            f"The columns of y_proba are taken in sorted order, {show_labels(rows.classes)}, "
            "whatever the order of labels."
        )
    tolerance = float(np.finfo(rows.scores.dtype).eps) ** 0.5
    if rows.scores.ndim == 2 and not sums_to_one(rows.scores, tolerance):
        warn_caller("The rows of y_proba do not sum to one. Pass probabilities.")
    return rows
