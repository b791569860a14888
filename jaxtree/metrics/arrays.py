"""Metrics for use inside `jax.jit` and `jax.vmap`.

Labels are integer codes below `class_count`, or booleans. Values are not checked, and sums are
taken in the widest type that the caller has on. Counts are integers, so they are exact either way.

>>> from jaxtree.metrics import arrays
>>> actual, predicted = jnp.array([0, 1, 1]), jnp.array([[0, 1, 1], [1, 0, 0]])
>>> jax.vmap(lambda guess: arrays.recall_score(actual, guess))(predicted).tolist()
[1.0, 0.0]
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxtree.kernels.curves import class_curve
from jaxtree.kernels.totals import pair_table
from jaxtree.kernels.tuning import tuning_for
from jaxtree.metrics import areas, losses, rates
from jaxtree.metrics.location import require_same_rows
from jaxtree.metrics.thresholds import BestThreshold, cheapest_cut

Weights = ArrayLike | None


def confusion_matrix(
    y_true: ArrayLike, y_pred: ArrayLike, class_count: int = 2, sample_weight: Weights = None
) -> Array:
    """[actual, predicted]. A row with a code outside the classes, such as -1, is skipped.

    Args:
        y_true: Each row's class code.
        y_pred: Each row's predicted code.
        class_count: How many classes there are. It cannot be traced.
        sample_weight: Each row's weight. By default, 1.
    """
    rows = _rows(y_true, y_pred, sample_weight)
    return pair_table(*rows, shape=(class_count, class_count), tuning=tuning_for())


def accuracy_score(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> Array:
    """The share of rows predicted rightly.

    Args:
        y_true: Each row's class code.
        y_pred: Each row's predicted code.
        sample_weight: Each row's weight. By default, 1.
    """
    actual, predicted, weights = _rows(y_true, y_pred, sample_weight)
    return _mean(losses.weighted_sums(weights, actual == predicted))


def balanced_accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    class_count: int = 2,
    sample_weight: Weights = None,
    *,
    adjusted: bool = False,
) -> Array:
    """The mean recall of the classes that occur.

    Args:
        y_true: Each row's class code.
        y_pred: Each row's predicted code.
        class_count: How many classes there are. It cannot be traced.
        sample_weight: Each row's weight. By default, 1.
        adjusted: Whether to rescale the score so that chance is 0.
    """
    confusion = confusion_matrix(y_true, y_pred, class_count, sample_weight)
    return rates.balanced_accuracy(*rates.class_totals(confusion), adjusted=adjusted)


def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    class_count: int = 2,
    sample_weight: Weights = None,
    **options: Any,
) -> Array:
    """A harmonic mean of precision and recall.

    Args:
        y_true: Each row's class code.
        y_pred: Each row's predicted code.
        class_count: How many classes there are. It cannot be traced.
        sample_weight: Each row's weight. By default, 1.
        **options: `beta`, `average`, `positive` and `zero_division`, as in `rates.fbeta`.
    """
    confusion = confusion_matrix(y_true, y_pred, class_count, sample_weight)
    return rates.fbeta(*rates.class_totals(confusion), **options)


def precision_score(*arguments: Any, **options: Any) -> Array:
    """The share of flagged rows that are positive.

    Args:
        *arguments: `y_true`, `y_pred`, `class_count` and `sample_weight`, as in `fbeta_score`.
        **options: Those by name, and `average`, `positive` and `zero_division`, as in
            `rates.fbeta`.
    """
    return fbeta_score(*arguments, beta=0, **options)


def recall_score(*arguments: Any, **options: Any) -> Array:
    """The share of positive rows that are flagged.

    Args:
        *arguments: `y_true`, `y_pred`, `class_count` and `sample_weight`, as in `fbeta_score`.
        **options: Those by name, and `average`, `positive` and `zero_division`, as in
            `rates.fbeta`.
    """
    return fbeta_score(*arguments, beta=np.inf, **options)


def f1_score(*arguments: Any, **options: Any) -> Array:
    """The harmonic mean of precision and recall.

    Args:
        *arguments: `y_true`, `y_pred`, `class_count` and `sample_weight`, as in `fbeta_score`.
        **options: Those by name, and `average`, `positive` and `zero_division`, as in
            `rates.fbeta`.
    """
    return fbeta_score(*arguments, beta=1, **options)


def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    class_count: int = 2,
    sample_weight: Weights = None,
    **options: Any,
) -> Array:
    """Among the rows that are positive or flagged, the share that are both.

    Args:
        y_true: Each row's class code.
        y_pred: Each row's predicted code.
        class_count: How many classes there are. It cannot be traced.
        sample_weight: Each row's weight. By default, 1.
        **options: `average`, `positive` and `zero_division`, as in `rates.fbeta`.
    """
    confusion = confusion_matrix(y_true, y_pred, class_count, sample_weight)
    return rates.jaccard(*rates.class_totals(confusion), **options)


def error_cost(
    y_true: ArrayLike, y_pred: ArrayLike, matrices: ArrayLike, sample_weight: Weights = None
) -> Array:
    """The total cost, shaped like the scenarios.

    Args:
        y_true: Each row's class code.
        y_pred: Each row's predicted code.
        matrices: [..., actual, predicted], as from `Costs.matrices`.
        sample_weight: Each row's weight. By default, 1.
    """
    matrices = jnp.asarray(matrices, float)
    confusion = confusion_matrix(y_true, y_pred, matrices.shape[-1], sample_weight)
    return (matrices * confusion).sum((-2, -1))


def best_threshold(
    y_true: ArrayLike,
    y_score: ArrayLike,
    matrix: ArrayLike,
    sample_weight: Weights = None,
    max_flagged: ArrayLike = np.inf,
) -> BestThreshold:
    """The cheapest rule "flag where `y_score > threshold`", for one scenario.

    Args:
        y_true: Each row's class code.
        y_score: Each row's score for class 1.
        matrix: The costs: [actual, predicted] for two classes, or [rows, 2, 2].
        sample_weight: Each row's weight. By default, 1.
        max_flagged: The most rows to flag, each counted with its weight.
    """
    actual, scores, weights = _rows(y_true, y_score, sample_weight)
    (tn, fp), (fn, tp) = jnp.moveaxis(jnp.asarray(matrix), (-2, -1), (0, 1))
    return cheapest_cut(_floats(scores), actual == 1, fn, fp, tp, tn, weights, max_flagged)


def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    sample_weight: Weights = None,
    *,
    max_fpr: float | None = None,
) -> Array:
    """The area under the ROC curve. For more classes, use `jax.vmap` over the scores' columns.

    Args:
        y_true: Each row's class code.
        y_score: Each row's score for class 1.
        sample_weight: Each row's weight. By default, 1.
        max_fpr: For two classes, gives the standardised area up to this false positive rate.
    """
    actual, scores, weights = _rows(y_true, y_score, sample_weight)
    false_positives, true_positives = class_curve(scores, actual == 1, weights).sums
    return areas.roc_area(false_positives, true_positives, max_fpr)


def average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, sample_weight: Weights = None
) -> Array:
    """The mean, over positive rows, of the precision of flagging all that score as high.

    Args:
        y_true: Each row's class code.
        y_score: Each row's score for class 1.
        sample_weight: Each row's weight. By default, 1.
    """
    actual, scores, weights = _rows(y_true, y_score, sample_weight)
    return areas.average_precision(*class_curve(scores, actual == 1, weights).sums)


def log_loss(y_true: ArrayLike, y_proba: ArrayLike, sample_weight: Weights = None) -> Array:
    """The mean of minus the log of the probability given to the actual class.

    Args:
        y_true: Each row's class code.
        y_proba: [rows, classes], or [rows] for class 1 of two.
        sample_weight: Each row's weight. By default, 1.
    """
    actual, probabilities, weights = _rows(y_true, y_proba, sample_weight)
    return _mean(losses.log_losses(actual, _floats(probabilities), weights))


def brier_score_loss(y_true: ArrayLike, y_proba: ArrayLike, sample_weight: Weights = None) -> Array:
    """The mean squared distance between probabilities and outcomes, halved for two classes.

    Args:
        y_true: Each row's class code.
        y_proba: [rows, classes], or [rows] for class 1 of two.
        sample_weight: Each row's weight. By default, 1.
    """
    score = _mean(losses.brier_losses(*_rows(y_true, y_proba, sample_weight)))
    return score * losses.brier_scale(y_proba)


def mean_squared_error(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None
) -> Array:
    """The mean of the squared errors.

    Args:
        y_true: Each row's true value. With a column for each output, the result has a value for
            each.
        y_pred: The predictions, in the same shape.
        sample_weight: Each row's weight. By default, 1.
    """
    return _mean(losses.squared_errors(*_outputs(y_true, y_pred, sample_weight)))


def root_mean_squared_error(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None
) -> Array:
    """The root of the mean squared error, taken for each output.

    Args:
        y_true: Each row's true value. With a column for each output, the result has a value for
            each.
        y_pred: The predictions, in the same shape.
        sample_weight: Each row's weight. By default, 1.
    """
    return jnp.sqrt(mean_squared_error(y_true, y_pred, sample_weight))


def mean_absolute_error(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None
) -> Array:
    """The mean size of the errors.

    Args:
        y_true: Each row's true value. With a column for each output, the result has a value for
            each.
        y_pred: The predictions, in the same shape.
        sample_weight: Each row's weight. By default, 1.
    """
    return _mean(losses.absolute_errors(*_outputs(y_true, y_pred, sample_weight)))


def mean_pinball_loss(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None, *, alpha: float = 0.5
) -> Array:
    """The loss that the `alpha` quantile minimises.

    Args:
        y_true: Each row's true value. With a column for each output, the result has a value for
            each.
        y_pred: The predictions, in the same shape.
        sample_weight: Each row's weight. By default, 1.
        alpha: The cost of each unit that a prediction is too low. Too high costs `1 - alpha`.
    """
    return _mean(losses.pinball_losses(*_outputs(y_true, y_pred, sample_weight), alpha))


def r2_score(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: Weights = None) -> Array:
    """The share of the target's variance that the predictions explain.

    Args:
        y_true: Each row's true value. With a column for each output, the result has a value for
            each.
        y_pred: The predictions, in the same shape.
        sample_weight: Each row's weight. By default, 1.
    """
    actual, predicted, weights = _outputs(y_true, y_pred, sample_weight)
    mean = _mean(losses.targets(actual, weights))
    return losses.r2(losses.residuals(actual, predicted, weights, mean), force_finite=True)[0]


def _rows(y_true: Any, prediction: Any, sample_weight: Any) -> tuple[Array, Array, Any]:
    actual, predicted = jnp.asarray(y_true), jnp.asarray(prediction)
    weights = None if sample_weight is None else jnp.asarray(sample_weight)
    rows = {"y_true": actual, "the prediction": predicted, "sample_weight": weights}
    require_same_rows(**{name: row for name, row in rows.items() if row is not None})
    return actual, predicted, jax.tree.map(lambda row: row.astype(float), weights)


def _outputs(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Array, Any]:
    actual, predicted, weights = _rows(y_true, y_pred, sample_weight)
    if actual.shape != predicted.shape:
        raise ValueError(f"y_true has shape {actual.shape}, but y_pred has {predicted.shape}.")
    return actual, predicted, weights


def _floats(values: Array) -> Array:
    return values if jnp.issubdtype(values.dtype, jnp.floating) else values.astype(float)


def _mean(sums: tuple[Any, ...]) -> Array:
    return sums[0] / sums[-1]
