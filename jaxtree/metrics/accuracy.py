"""How often predicted labels are right, with scikit-learn's arguments and results."""

from typing import Any

from jax import Array
from numpy.typing import ArrayLike

from jaxtree.inputs.warning import warn_caller
from jaxtree.metrics import rates
from jaxtree.metrics.indicators import Target
from jaxtree.metrics.multilabel import MultilabelTally, tally_target
from jaxtree.metrics.precision import in_64_bits
from jaxtree.metrics.tally import tally_labels


@in_64_bits
def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> Any:
    """The share of rows predicted rightly: for a multilabel target, in every label.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_pred: The predictions, in the same form.
        normalize: False gives their number instead.
        sample_weight: Each row's weight. By default, 1.
    """
    tally = tally_target(y_true, y_pred, sample_weight)
    right_rows, _, weight = tally.mistakes()
    return tally.location.give(right_rows / weight if normalize else float(right_rows))


@in_64_bits
def zero_one_loss(
    y_true: Target,
    y_pred: Target,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float | Array:
    """The share of rows predicted wrongly: for a multilabel target, in any label.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_pred: The predictions, in the same form.
        normalize: False gives their number instead.
        sample_weight: Each row's weight. By default, 1.
    """
    tally = tally_target(y_true, y_pred, sample_weight)
    right_rows, _, weight = tally.mistakes()
    return tally.location.give(float(weight - right_rows) / (weight if normalize else 1))


@in_64_bits
def hamming_loss(
    y_true: Target, y_pred: Target, *, sample_weight: ArrayLike | None = None
) -> float | Array:
    """The share of labels predicted wrongly.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_pred: The predictions, in the same form.
        sample_weight: Each row's weight. By default, 1.

    Examples:
        >>> hamming_loss([[1, 0], [1, 1]], [[1, 0], [0, 1]])
        0.25
    """
    tally = tally_target(y_true, y_pred, sample_weight)
    _, wrong_labels, weight = tally.mistakes()
    labels_per_row = len(tally.classes) if isinstance(tally, MultilabelTally) else 1
    return tally.location.give(wrong_labels / weight / labels_per_row)


@in_64_bits
def balanced_accuracy_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False
) -> Any:
    """The mean recall of the classes in `y_true`.

    Args:
        y_true: Each row's class.
        y_pred: Each row's predicted class.
        sample_weight: Each row's weight. By default, 1.
        adjusted: Whether to rescale the score so that chance is 0.
    """
    tally = tally_labels(y_true, y_pred, sample_weight)
    totals = tally.totals()
    if not totals[2].all():
        warn_caller("y_pred contains classes not in y_true.")
    return tally.location.give(rates.balanced_accuracy(*totals, adjusted=adjusted))
