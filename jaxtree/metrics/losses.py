"""Weighted sums of losses over rows, as pure functions of NumPy or JAX arrays.

Each returns a tuple of sums that ends with the total weight, so blocks and shards add up.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxtree.core.criteria.numbers import pinball
from jaxtree.kernels.blocks import AnyArray
from jaxtree.metrics.rates import divide, namespace


def weighted_sums(weights: Any, *values: Any) -> tuple[Any, ...]:
    """The sum of each of `values` over its first axis, then the sum of the weights."""
    if namespace(*values) is jnp:
        # A matrix product may round its inputs to fewer bits on an accelerator.
        scale = 1.0 if weights is None else weights.astype(float)
        sums = [(value.astype(float).T * scale).sum(-1) for value in values]
    elif weights is None:
        sums = [np.einsum("i...->...", value) for value in values]
    else:
        sums = [np.einsum("i,i...->...", weights, value) for value in values]
    return *sums, len(values[0]) if weights is None else weights.sum()


def squared_errors(y_true: Any, y_pred: Any, weights: Any) -> tuple[Any, ...]:
    return _sum_of_squares(_difference(y_true, y_pred), weights)


def absolute_errors(y_true: Any, y_pred: Any, weights: Any) -> tuple[Any, ...]:
    return weighted_sums(weights, abs(_difference(y_true, y_pred)))


def pinball_losses(
    y_true: AnyArray, y_pred: AnyArray, weights: AnyArray | None, alpha: float
) -> tuple[Any, ...]:
    return weighted_sums(weights, pinball(_difference(y_true, y_pred), alpha))


def targets(y_true: Any, weights: Any) -> tuple[Any, ...]:
    return weighted_sums(weights, _as_float(y_true))


def residuals(y_true: Any, y_pred: Any, weights: Any, mean: Any) -> tuple[Any, ...]:
    """Sums of the squared errors, and of the deviations from `mean` and their squares."""
    errors = squared_errors(y_true, y_pred, weights)[0]
    y_true = _as_float(y_true)
    deviations = y_true - mean.astype(y_true.dtype)
    return errors, weighted_sums(weights, deviations)[0], *_sum_of_squares(deviations, weights)


def r2(sums: Any, force_finite: bool) -> tuple[Any, Any]:
    """R² and the target's sum of squares, from `residuals`."""
    errors, deviations, squares, weight = sums
    xp = namespace(errors)
    spread = squares - deviations * (deviations / weight)
    # A constant target deviates only by the rounding of its mean, which has just been taken out.
    spread = xp.where(spread > 1e-4 * squares, spread, 0)
    undefined = (1.0, 0.0) if force_finite else (np.nan, -np.inf)
    scores = xp.where(spread == 0, xp.where(errors == 0, *undefined), 1 - divide(errors, spread, 0))
    return scores, spread


def surprise(probabilities: Any) -> Any:
    """The log loss of an outcome that was given this probability, kept finite."""
    xp, least = namespace(probabilities), jnp.finfo(probabilities.dtype).eps.astype(float)
    return -xp.log(xp.clip(probabilities.astype(float), least, 1 - least))


def log_losses(actual: Any, probabilities: Any, weights: Any) -> tuple[Any, ...]:
    """`probabilities` is [rows, classes], or [rows] for class 1 of two."""
    if actual.ndim == 2:
        return weighted_sums(weights, sum_columns(actual * surprise(probabilities)))
    if probabilities.ndim == 1:
        chosen = abs((1 - actual.astype(probabilities.dtype)) - probabilities)
    else:
        chosen = of_actual_class(probabilities, actual)[:, 0]
    return weighted_sums(weights, surprise(chosen))


def brier(probabilities: Any, inside: Any, outside: Any) -> Any:
    """For groups of rows that share probabilities, given the weight in and out of each class."""
    return sum_columns(inside * (1 - probabilities) ** 2 + outside * probabilities**2)


def brier_losses(actual: Any, probabilities: Any, weights: Any) -> tuple[Any, ...]:
    """Summed over classes, so that two classes give twice the usual score."""
    if probabilities.ndim == 1:
        total, weight = squared_errors(actual, probabilities, weights)
        return 2 * total, weight
    is_actual = as_indicators(actual, probabilities.shape[1])
    return weighted_sums(weights, brier(probabilities.astype(float), is_actual, ~is_actual))


def brier_scale(probabilities: Any) -> float:
    """By convention, the score of two classes is that of one of them."""
    return 0.5 if np.shape(probabilities)[1:] <= (2,) else 1.0


def as_indicators(actual: AnyArray, class_count: int) -> AnyArray:
    """[rows, classes] booleans, from class codes or from indicators."""
    if actual.ndim == 2:
        return actual.astype(bool, copy=False)
    return actual[:, None] == np.arange(class_count)


def sum_columns(table: Any) -> Any:
    # NumPy's own sum is slow along a short last axis.
    return np.einsum("ij->i", table) if namespace(table) is np else table.sum(1)


def _sum_of_squares(values: Any, weights: Any) -> tuple[Any, ...]:
    if weights is None and namespace(values) is np:
        return np.einsum("i...,i...->...", values, values), len(values)
    return weighted_sums(weights, values * values)


def of_actual_class(probabilities: Any, actual: Any) -> Any:
    return namespace(actual).take_along_axis(probabilities, actual.astype(np.int32)[:, None], 1)


def _as_float(values: Any) -> Any:
    return values if values.dtype in (np.float32, np.float64) else values.astype(float)


def _difference(y_true: Any, y_pred: Any) -> Any:
    return _as_float(y_true) - _as_float(y_pred)
