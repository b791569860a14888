"""Scores of numeric predictions, with scikit-learn's arguments and results."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from jaxtree.inputs.labels import as_numbers, read_array, reject_non_finite
from jaxtree.inputs.warning import warn_caller
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.totals import sum_over_rows
from jaxtree.metrics import losses
from jaxtree.metrics.location import Location, require_same_rows
from jaxtree.metrics.precision import in_64_bits


class _Rows(NamedTuple):
    y_true: Any
    y_pred: Any
    weights: Any


@in_64_bits
def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean of the squared errors.

    Args:
        y_true: Each row's true value, or a column for each output.
        y_pred: The predictions, in the same shape.
        sample_weight: Each row's weight. By default, 1.
        multioutput: How outputs are combined: "uniform_average", "raw_values", or a weight for
            each.
    """
    location, rows = _read(y_true, y_pred, sample_weight)
    total, weight = _checked_sums(losses.squared_errors, rows)
    return location.give(_combine(total / weight, multioutput))


@in_64_bits
def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The root of the mean squared error, taken for each output.

    Args:
        y_true: Each row's true value, or a column for each output.
        y_pred: The predictions, in the same shape.
        sample_weight: Each row's weight. By default, 1.
        multioutput: How outputs are combined: "uniform_average", "raw_values", or a weight for
            each.
    """
    location, rows = _read(y_true, y_pred, sample_weight)
    total, weight = _checked_sums(losses.squared_errors, rows)
    return location.give(_combine(np.sqrt(total / weight), multioutput))


@in_64_bits
def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean size of the errors.

    Args:
        y_true: Each row's true value, or a column for each output.
        y_pred: The predictions, in the same shape.
        sample_weight: Each row's weight. By default, 1.
        multioutput: How outputs are combined: "uniform_average", "raw_values", or a weight for
            each.
    """
    location, rows = _read(y_true, y_pred, sample_weight)
    total, weight = _checked_sums(losses.absolute_errors, rows)
    return location.give(_combine(total / weight, multioutput))


@in_64_bits
def mean_pinball_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    alpha: float = 0.5,
    multioutput: str | ArrayLike = "uniform_average",
) -> float | AnyArray:
    """The loss that the `alpha` quantile minimises. At 0.5, half the mean absolute error.

    Args:
        y_true: Each row's true value, or a column for each output.
        y_pred: The predictions, in the same shape.
        sample_weight: Each row's weight. By default, 1.
        alpha: The cost of each unit that a prediction is too low. Too high costs `1 - alpha`.
        multioutput: How outputs are combined: "uniform_average", "raw_values", or a weight for
            each.

    Examples:
        >>> mean_pinball_loss([4, 4], [0, 4], alpha=0.75)
        1.5
    """
    if not isinstance(alpha, Real) or not 0 <= float(alpha) <= 1:
        raise ValueError(f"alpha must be a number from 0 to 1, but is {alpha!r}.")
    location, rows = _read(y_true, y_pred, sample_weight)
    total, weight = _checked_sums(losses.pinball_losses, rows, float(alpha))
    return location.give(_combine(total / weight, multioutput))


@in_64_bits
def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """The share of the target's variance that the predictions explain.

    Args:
        y_true: Each row's true value, or a column for each output.
        y_pred: The predictions, in the same shape.
        sample_weight: Each row's weight. By default, 1.
        multioutput: How outputs are combined: "uniform_average", "variance_weighted", "raw_values",
            or a weight for each.
        force_finite: Whether a constant target scores 1 if it is predicted exactly and 0 if not, in
            place of NaN and minus infinity.
    """
    location, rows = _read(y_true, y_pred, sample_weight)
    total, weight = sum_over_rows(losses.targets, (rows.y_true, rows.weights))
    sums = _checked_sums(losses.residuals, rows, np.float64(total) / weight)
    if len(rows.y_true) < 2:
        warn_caller("R^2 is not defined for a single row.", UndefinedMetricWarning)
        return location.give(np.nan)
    scores, spread = losses.r2(sums, force_finite)
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        multioutput = np.atleast_1d(spread) if spread.any() else "uniform_average"
    return location.give(_combine(scores, multioutput))


def _read(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Location, _Rows]:
    location = Location.of(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    y_true, y_pred = _read_outputs(y_true, "y_true"), _read_outputs(y_pred, "y_pred")
    row_count = require_same_rows(y_true=y_true, y_pred=y_pred)
    if y_true.shape != y_pred.shape:
        raise ValueError(
            f"y_true and y_pred have different numbers of outputs: their shapes are "
            f"{y_true.shape} and {y_pred.shape}."
        )
    weights = location.put_weights(sample_weight, row_count)
    return location, _Rows(location.put(y_true), location.put(y_pred), weights)


def _read_outputs(values: Any, name: str) -> Any:
    array = as_numbers(read_array(values, name), name)
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(
            f"{name} has shape {array.shape}, where [rows] or [rows, outputs] is expected, with "
            "at least one row."
        )
    return array.reshape(-1) if array.shape[1:] == (1,) else array


def _checked_sums(function: Any, rows: _Rows, *constants: Any) -> list[Any]:
    sums = [np.float64(total) for total in sum_over_rows(function, rows, *constants)]
    # A gap or an infinity always reaches the sum, so clean rows need no pass of their own.
    if not np.isfinite(sums[0]).all():
        reject_non_finite(rows.y_true, "y_true")
        reject_non_finite(rows.y_pred, "y_pred")
    return sums


def _combine(scores: Any, multioutput: Any) -> Any:
    if multioutput is None or isinstance(multioutput, str):
        if multioutput == "raw_values":
            return np.atleast_1d(scores)
        if multioutput in ("uniform_average", None):
            return scores.mean() if scores.ndim else scores
    elif np.shape(multioutput) == (scores.size,):
        return np.average(np.atleast_1d(scores), weights=np.asarray(multioutput))
    raise ValueError(
        f'multioutput must be "uniform_average", "raw_values" or {scores.size} weights, one an '
        f"output, but is {multioutput!r}."
    )
