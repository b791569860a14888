"""Rates from per-class totals, [..., classes], as NumPy or JAX arrays.

`true_positives`, `predicted` and `actual` are the diagonal, the column sums and the row sums of a
confusion matrix. The functions are pure, so they also work inside `jax.jit` and `jax.vmap`.

`average` is "binary" (the class at index `positive`), "micro", "macro", "weighted", or None for a
value a class. As in scikit-learn, "macro" leaves out a class that is neither actual nor predicted,
unless `count_absent` is set.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

AVERAGES = ("binary", "micro", "macro", "weighted", None)


def class_totals(confusion: Any) -> tuple[Any, Any, Any]:
    """(true_positives, predicted, actual), which the other functions take.

    Args:
        confusion: [..., actual, predicted].
    """
    return confusion.diagonal(axis1=-2, axis2=-1), confusion.sum(-2), confusion.sum(-1)


def accuracy(true_positives: Any, predicted: Any, actual: Any) -> Any:
    """The share of rows predicted rightly.

    Args:
        true_positives: Each class's rows that were predicted rightly.
        predicted: The rows predicted as each class.
        actual: The rows of each class.
    """
    return divide(true_positives.sum(-1), actual.sum(-1), np.nan)


def balanced_accuracy(
    true_positives: Any, predicted: Any, actual: Any, *, adjusted: bool = False
) -> Any:
    """The mean recall of the classes that occur.

    Args:
        true_positives: Each class's rows that were predicted rightly.
        predicted: The rows predicted as each class.
        actual: The rows of each class.
        adjusted: Whether to rescale the score so that chance is 0.
    """
    class_count = (actual > 0).sum(-1)
    recalls = divide(true_positives, actual, 0).sum(-1)
    if adjusted:
        return divide(recalls - 1, class_count - 1, np.nan)
    return divide(recalls, class_count, np.nan)


def precision(true_positives: Any, predicted: Any, actual: Any, **options: Any) -> Any:
    """The share of flagged rows that are positive.

    Args:
        true_positives: Each class's rows that were predicted rightly.
        predicted: The rows predicted as each class.
        actual: The rows of each class.
        **options: Those of `fbeta`, less `beta`.
    """
    return fbeta(true_positives, predicted, actual, beta=0, **options)


def recall(true_positives: Any, predicted: Any, actual: Any, **options: Any) -> Any:
    """The share of positive rows that are flagged.

    Args:
        true_positives: Each class's rows that were predicted rightly.
        predicted: The rows predicted as each class.
        actual: The rows of each class.
        **options: Those of `fbeta`, less `beta`.
    """
    return fbeta(true_positives, predicted, actual, beta=np.inf, **options)


def f1(true_positives: Any, predicted: Any, actual: Any, **options: Any) -> Any:
    """The harmonic mean of precision and recall.

    Args:
        true_positives: Each class's rows that were predicted rightly.
        predicted: The rows predicted as each class.
        actual: The rows of each class.
        **options: Those of `fbeta`, less `beta`.
    """
    return fbeta(true_positives, predicted, actual, beta=1, **options)


def jaccard(true_positives: Any, predicted: Any, actual: Any, **options: Any) -> Any:
    """Among the rows that are positive or flagged, the share that are both.

    Args:
        true_positives: Each class's rows that were predicted rightly.
        predicted: The rows predicted as each class.
        actual: The rows of each class.
        **options: Those of `fbeta`, less `beta`.
    """
    # F1 counts the true positives twice, above and below the line, and this counts them once.
    return f1(divide(true_positives, 2, 0), predicted - true_positives, actual, **options)


def fbeta(
    true_positives: Any,
    predicted: Any,
    actual: Any,
    *,
    beta: float,
    average: str | None = "binary",
    positive: int = 1,
    zero_division: float = 0.0,
    count_absent: bool = False,
) -> Any:
    """A harmonic mean of precision and recall: precision at `beta` 0, and recall at infinity.

    Args:
        true_positives: Each class's rows that were predicted rightly.
        predicted: The rows predicted as each class.
        actual: The rows of each class.
        beta: How many times as much recall matters as precision.
        average: "binary", "micro", "macro", "weighted", or None for a value a class.
        positive: The index of the class that "binary" scores.
        zero_division: What 0/0 becomes. Averages leave out NaN.
        count_absent: Whether "macro" counts a class that is neither actual nor predicted.
    """
    if average not in AVERAGES:
        raise ValueError(f"average must be one of {AVERAGES}, but is {average!r}.")
    wholes = fbeta_denominator(predicted, actual, beta)
    parts = true_positives if beta == np.inf else (1.0 + beta**2) * true_positives
    if average == "micro":
        return divide(parts.sum(-1), wholes.sum(-1), zero_division)
    scores = divide(parts, wholes, zero_division)
    if average is None:
        return scores
    if average == "binary":
        return scores[..., positive]
    xp = namespace(scores)
    is_counted = ~xp.isnan(scores) & ((predicted > 0) | (actual > 0) | count_absent)
    scores = xp.where(is_counted, scores, 0)
    mean = divide(scores.sum(-1), is_counted.sum(-1), np.nan)
    if average == "macro":
        return mean
    support = xp.where(is_counted, actual, 0)
    return divide((scores * support).sum(-1), support.sum(-1), mean)


def fbeta_denominator(predicted: Any, actual: Any, beta: float) -> Any:
    """A score is undefined where this is zero."""
    return actual if beta == np.inf else float(beta) ** 2 * actual + predicted


def divide(part: Any, whole: Any, otherwise: Any) -> Any:
    """`part / whole`, or `otherwise` where `whole` is zero."""
    xp = namespace(part, whole)
    # A float divisor keeps JAX from dividing 32-bit counts in float32 when float64 is on.
    divisor = xp.where(whole == 0, 1, whole).astype(float)
    return xp.where(whole == 0, otherwise, part / divisor)[()]


def namespace(*arrays: Any) -> Any:
    """`jax.numpy` if any of the arrays is JAX's, else `numpy`."""
    return jnp if any(isinstance(array, jax.Array) for array in arrays) else np
