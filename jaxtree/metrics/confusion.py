"""Confusion matrices, with scikit-learn's arguments and results."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pandas.api.types import infer_dtype

from jaxtree.inputs.labels import find_labels, read_array, show_labels
from jaxtree.inputs.warning import warn_caller
from jaxtree.kernels.blocks import AnyArray
from jaxtree.metrics import rates
from jaxtree.metrics.averaging import choose_classes
from jaxtree.metrics.indicators import Target
from jaxtree.metrics.location import evaluate
from jaxtree.metrics.multilabel import MultilabelTally, tally_target
from jaxtree.metrics.precision import in_64_bits
from jaxtree.metrics.tally import read_label_list, tally_labels

# Beyond this, cells no longer have 32-bit numbers, and the matrix alone would take 16 GiB.
MOST_CLASSES_FOR_A_MATRIX = 46_340


@in_64_bits
def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
) -> Any:
    """Rows are actual and columns predicted, in the order of `labels` or of the sorted classes.

    Args:
        y_true: Each row's class.
        y_pred: Each row's predicted class.
        labels: The classes to count, in order.
        sample_weight: Each row's weight. By default, 1.
        normalize: Divides by the sum of each row ("true"), each column ("pred") or "all".

    Examples:
        >>> confusion_matrix(["no", "yes", "yes"], ["no", "no", "yes"]).tolist()
        [[1, 0], [1, 1]]
    """
    axes = {"true": 1, "pred": 0, "all": None}
    if normalize is not None and normalize not in axes:
        raise ValueError(f"normalize must be one of {[*axes, None]}, but is {normalize!r}.")
    tally = tally_labels(y_true, y_pred, sample_weight)
    if len(tally.classes) > MOST_CLASSES_FOR_A_MATRIX:
        raise ValueError(
            f"y_true and y_pred hold {len(tally.classes)} distinct labels, whose matrix would take "
            f"{8 * len(tally.classes) ** 2} bytes. Score a numeric target as a regression."
        )
    table = tally.confusion()
    if sample_weight is not None and normalize is None and _are_integers(sample_weight):
        _require_exact_sum(table.max(), "in one cell")
        table = table.astype(np.int64)
    if labels is not None:
        places = find_labels(read_label_list(labels), tally.classes)
        # Place -1, a label that does not occur, reads the added zeros.
        table = np.pad(table, (0, 1))[places]
        if not table.any() and (sample_weight is None or (places < 0).all()):
            raise ValueError(
                f"At least one label specified must be in y_true, but labels is "
                f"{show_labels(labels)} and the data holds {show_labels(tally.classes)}."
            )
        table = table[:, places]
    elif len(table) == 1:
        warn_caller(
            "Only one label occurs in y_true and y_pred, so the confusion matrix has one cell. "
            "Pass every class as labels to get the full matrix."
        )
    if normalize is not None:
        table = rates.divide(table, table.sum(axes[normalize], keepdims=True), 0)
    return tally.give(table)


@in_64_bits
def multilabel_confusion_matrix(
    y_true: Target,
    y_pred: Target,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    samplewise: bool = False,
) -> AnyArray:
    """A matrix [[tn, fp], [fn, tp]] for each label, or for each class against the rest.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_pred: The predictions, in the same form.
        sample_weight: Each row's weight. By default, 1.
        labels: The classes, or positions of columns, to count, in order. By default, all, sorted.
        samplewise: For indicator matrices, gives a matrix for each row instead.

    Examples:
        >>> multilabel_confusion_matrix([[1, 0], [1, 1]], [[1, 1], [0, 1]]).tolist()
        [[[0, 0], [1, 1]], [[0, 1], [0, 1]]]
    """
    tally = tally_target(y_true, y_pred, sample_weight)
    is_whole = sample_weight is not None and _are_integers(sample_weight)
    if is_whole:
        _require_exact_sum(tally.total_weight(), "of all rows")
    if not samplewise:
        totals = choose_classes(tally, labels).totals
        return tally.location.give(_two_by_two(*totals, tally.total_weight()), exact=is_whole)
    if not isinstance(tally, MultilabelTally):
        raise ValueError(
            "samplewise=True needs multilabel indicator matrices, but y_true has one label a row."
        )
    tally = tally if labels is None else tally.with_labels(labels)
    tables = evaluate(_two_by_two, *tally.row_totals, len(tally.classes)).astype(np.int64)
    if tally.weights is not None:
        tables = tables * tally.weights.astype(np.int64 if is_whole else float)[:, None, None]
    return tally.location.give(tables)


def _two_by_two(both: AnyArray, predicted: AnyArray, actual: AnyArray, whole: float) -> AnyArray:
    xp = rates.namespace(both)
    cells = xp.stack([whole - predicted - actual + both, predicted - both, actual - both, both], -1)
    # A difference of sums of weights may round to below zero.
    return xp.maximum(cells, 0).reshape(-1, 2, 2)


def _require_exact_sum(total: float, place: str) -> None:
    if total >= 2**53:
        raise ValueError(
            f"The integer weights {place} add up to {total:.3g}, and sums are exact only below "
            "2^53. Scale them down, or pass floats to accept rounding."
        )


def _are_integers(weights: object) -> bool:
    array = read_array(weights, "sample_weight")
    return array.dtype.kind in "biu" or (array.dtype == object and infer_dtype(array) == "integer")
