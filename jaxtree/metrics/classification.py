"""Scores of predicted labels, with scikit-learn's arguments and results."""

import warnings
from typing import Any

import numpy as np
from pandas.api.types import infer_dtype
from sklearn.exceptions import UndefinedMetricWarning

from jaxtree.inputs.labels import find_labels, read_array, show_labels
from jaxtree.metrics import rates
from jaxtree.metrics.precision import in_64_bits
from jaxtree.metrics.tally import read_label_list, tally_labels

Totals = tuple[np.ndarray, ...]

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
        if table.max() >= 2**53:
            raise ValueError(
                f"The integer weights in one cell add up to {table.max():.3g}, and sums are exact "
                "only below 2^53. Scale them down, or pass floats to accept rounding."
            )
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
        warnings.warn(
            "Only one label occurs in y_true and y_pred, so the confusion matrix has one cell. "
            "Pass every class as labels to get the full matrix.",
            stacklevel=3,
        )
    if normalize is not None:
        table = rates.divide(table, table.sum(axes[normalize], keepdims=True), 0)
    return tally.location.give(table)


@in_64_bits
def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> Any:
    """The share of rows predicted rightly.

    Args:
        y_true: Each row's class.
        y_pred: Each row's predicted class.
        normalize: False gives their number instead.
        sample_weight: Each row's weight. By default, 1.
    """
    tally = tally_labels(y_true, y_pred, sample_weight)
    totals = tally.totals()
    return tally.location.give(rates.accuracy(*totals) if normalize else float(totals[0].sum()))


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
        warnings.warn("y_pred contains classes not in y_true.", stacklevel=3)
    return tally.location.give(rates.balanced_accuracy(*totals, adjusted=adjusted))


def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The share of flagged rows that are positive.

    Args:
        y_true: Each row's class.
        y_pred: Each row's predicted class.
        labels: The classes to score, in order. By default, all, sorted.
        pos_label: The class that `average="binary"` scores.
        average: "binary" scores `pos_label` alone. The others score each of `labels`, and pool the
            counts ("micro"), take the mean ("macro"), weigh it by each class's rows ("weighted") or
            return them all (None).
        sample_weight: Each row's weight. By default, 1.
        zero_division: What 0/0 becomes: 0, 1, NaN (left out of means) or "warn", which is 0 with a
            warning.
    """
    return _score(y_true, y_pred, 0, labels, pos_label, average, sample_weight, zero_division)


def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The share of positive rows that are flagged.

    Args:
        y_true: Each row's class.
        y_pred: Each row's predicted class.
        labels: The classes to score, in order. By default, all, sorted.
        pos_label: The class that `average="binary"` scores.
        average: "binary" scores `pos_label` alone. The others score each of `labels`, and pool the
            counts ("micro"), take the mean ("macro"), weigh it by each class's rows ("weighted") or
            return them all (None).
        sample_weight: Each row's weight. By default, 1.
        zero_division: What 0/0 becomes: 0, 1, NaN (left out of means) or "warn", which is 0 with a
            warning.
    """
    return _score(y_true, y_pred, np.inf, labels, pos_label, average, sample_weight, zero_division)


def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The harmonic mean of precision and recall.

    Args:
        y_true: Each row's class.
        y_pred: Each row's predicted class.
        labels: The classes to score, in order. By default, all, sorted.
        pos_label: The class that `average="binary"` scores.
        average: "binary" scores `pos_label` alone. The others score each of `labels`, and pool the
            counts ("micro"), take the mean ("macro"), weigh it by each class's rows ("weighted") or
            return them all (None).
        sample_weight: Each row's weight. By default, 1.
        zero_division: What 0/0 becomes: 0, 1, NaN (left out of means) or "warn", which is 0 with a
            warning.
    """
    return _score(y_true, y_pred, 1, labels, pos_label, average, sample_weight, zero_division)


def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """A harmonic mean of precision and recall, in which recall matters `beta` times as much.

    Args:
        y_true: Each row's class.
        y_pred: Each row's predicted class.
        beta: How many times as much recall matters as precision.
        labels: The classes to score, in order. By default, all, sorted.
        pos_label: The class that `average="binary"` scores.
        average: "binary" scores `pos_label` alone. The others score each of `labels`, and pool the
            counts ("micro"), take the mean ("macro"), weigh it by each class's rows ("weighted") or
            return them all (None).
        sample_weight: Each row's weight. By default, 1.
        zero_division: What 0/0 becomes: 0, 1, NaN (left out of means) or "warn", which is 0 with a
            warning.
    """
    if not beta >= 0:
        raise ValueError(f"beta must be zero or more, but is {beta!r}.")
    return _score(y_true, y_pred, beta, labels, pos_label, average, sample_weight, zero_division)


def choose_totals(totals: Totals, classes: np.ndarray, labels: Any) -> Totals:
    """The totals of `labels`, which are zero for a label that does not occur."""
    places = find_labels(labels, classes)
    return tuple(np.append(total, 0)[places] for total in totals)


def score_totals(totals: Totals, beta: float, average: str | None, zero_division: Any) -> Any:
    """`rates.fbeta` over every class of `totals`, with scikit-learn's `zero_division`."""
    if zero_division == "warn":
        zero_division = 0
        is_undefined = rates.fbeta_denominator(totals[1], totals[2], beta) == 0
        if is_undefined.all() if average == "micro" else is_undefined.any():
            known = {0: ("Precision", "predicted"), np.inf: ("Recall", "true")}
            score, rows = known.get(beta, ("F-score", "true or predicted"))
            warnings.warn(
                f"{score} is ill-defined for a label with no {rows} rows, and is taken as 0. "
                "Pass zero_division to choose the value and silence this warning.",
                UndefinedMetricWarning,
                stacklevel=5,
            )
    elif zero_division not in (0, 1) and zero_division == zero_division:
        raise ValueError(f'zero_division must be "warn", 0, 1 or NaN, but is {zero_division!r}.')
    options = {"zero_division": zero_division, "count_absent": True, "positive": 0}
    return rates.fbeta(*totals, beta=beta, average=average, **options)


def _are_integers(weights: object) -> bool:
    array = read_array(weights, "sample_weight")
    return array.dtype.kind in "biu" or (array.dtype == object and infer_dtype(array) == "integer")


@in_64_bits
def _score(
    y_true: Any,
    y_pred: Any,
    beta: float,
    labels: Any,
    pos_label: Any,
    average: str | None,
    sample_weight: Any,
    zero_division: Any,
) -> Any:
    tally = tally_labels(y_true, y_pred, sample_weight)
    classes = tally.classes
    if average == "binary":
        if len(classes) > 2:
            raise ValueError(
                f"Target is multiclass but average='binary': the labels are {show_labels(classes)}."
                " Choose average='micro', 'macro', 'weighted' or None."
            )
        if len(classes) == 2 and find_labels([pos_label], classes)[0] < 0:
            raise ValueError(
                f"pos_label={pos_label!r} is not a valid label. It should be one of "
                f"{show_labels(classes)}."
            )
        labels = [pos_label]
    else:
        if pos_label not in (None, 1):
            warnings.warn(
                f"pos_label={pos_label!r} is ignored under average={average!r}. To score one "
                "class, pass it as labels.",
                stacklevel=4,
            )
        labels = classes if labels is None else read_label_list(labels)
    totals = choose_totals(tally.totals(), classes, labels)
    return tally.location.give(score_totals(totals, beta, average, zero_division))
