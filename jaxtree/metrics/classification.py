"""Precision, recall and their kin, with scikit-learn's arguments and results."""

from collections.abc import Collection

from numpy.typing import ArrayLike

from jaxtree.kernels.blocks import AnyArray
from jaxtree.metrics.averaging import (
    F1,
    JACCARD,
    PRECISION,
    RECALL,
    Rate,
    choose_for_average,
    f_score,
)
from jaxtree.metrics.indicators import Target
from jaxtree.metrics.multilabel import tally_target
from jaxtree.metrics.precision import in_64_bits


def precision_score(
    y_true: Target,
    y_pred: Target,
    *,
    labels: ArrayLike | None = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> float | AnyArray:
    """The share of flagged rows that are positive.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_pred: The predictions, in the same form.
        labels: The classes, or positions of columns, to score, in order. By default, all, sorted.
        pos_label: The class that `average="binary"` scores.
        average: "binary" scores `pos_label` alone. The others score each of `labels`, and pool the
            counts ("micro"), take the mean ("macro"), weigh it by each class's rows ("weighted") or
            return them all (None). "samples" is the mean score of the rows of an indicator matrix.
        sample_weight: Each row's weight. By default, 1.
        zero_division: What 0/0 becomes: 0, 1, NaN (left out of means) or "warn", which is 0 with a
            warning.
    """
    return _score(
        y_true, y_pred, PRECISION, labels, pos_label, average, sample_weight, zero_division
    )


def recall_score(
    y_true: Target,
    y_pred: Target,
    *,
    labels: ArrayLike | None = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> float | AnyArray:
    """The share of positive rows that are flagged.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_pred: The predictions, in the same form.
        labels: The classes, or positions of columns, to score, in order. By default, all, sorted.
        pos_label: The class that `average="binary"` scores.
        average: "binary" scores `pos_label` alone. The others score each of `labels`, and pool the
            counts ("micro"), take the mean ("macro"), weigh it by each class's rows ("weighted") or
            return them all (None). "samples" is the mean score of the rows of an indicator matrix.
        sample_weight: Each row's weight. By default, 1.
        zero_division: What 0/0 becomes: 0, 1, NaN (left out of means) or "warn", which is 0 with a
            warning.
    """
    return _score(y_true, y_pred, RECALL, labels, pos_label, average, sample_weight, zero_division)


def f1_score(
    y_true: Target,
    y_pred: Target,
    *,
    labels: ArrayLike | None = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> float | AnyArray:
    """The harmonic mean of precision and recall.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_pred: The predictions, in the same form.
        labels: The classes, or positions of columns, to score, in order. By default, all, sorted.
        pos_label: The class that `average="binary"` scores.
        average: "binary" scores `pos_label` alone. The others score each of `labels`, and pool the
            counts ("micro"), take the mean ("macro"), weigh it by each class's rows ("weighted") or
            return them all (None). "samples" is the mean score of the rows of an indicator matrix.
        sample_weight: Each row's weight. By default, 1.
        zero_division: What 0/0 becomes: 0, 1, NaN (left out of means) or "warn", which is 0 with a
            warning.
    """
    return _score(y_true, y_pred, F1, labels, pos_label, average, sample_weight, zero_division)


def fbeta_score(
    y_true: Target,
    y_pred: Target,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> float | AnyArray:
    """A harmonic mean of precision and recall, in which recall matters `beta` times as much.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_pred: The predictions, in the same form.
        beta: How many times as much recall matters as precision.
        labels: The classes, or positions of columns, to score, in order. By default, all, sorted.
        pos_label: The class that `average="binary"` scores.
        average: "binary" scores `pos_label` alone. The others score each of `labels`, and pool the
            counts ("micro"), take the mean ("macro"), weigh it by each class's rows ("weighted") or
            return them all (None). "samples" is the mean score of the rows of an indicator matrix.
        sample_weight: Each row's weight. By default, 1.
        zero_division: What 0/0 becomes: 0, 1, NaN (left out of means) or "warn", which is 0 with a
            warning.
    """
    return _score(
        y_true, y_pred, f_score(beta), labels, pos_label, average, sample_weight, zero_division
    )


def jaccard_score(
    y_true: Target,
    y_pred: Target,
    *,
    labels: ArrayLike | None = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> float | AnyArray:
    """Among the rows that are positive or flagged, the share that are both.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_pred: The predictions, in the same form.
        labels: The classes, or positions of columns, to score, in order. By default, all, sorted.
        pos_label: The class that `average="binary"` scores.
        average: "binary" scores `pos_label` alone. The others score each of `labels`, and pool the
            counts ("micro"), take the mean ("macro"), weigh it by each class's rows ("weighted") or
            return them all (None). "samples" is the mean score of the rows of an indicator matrix.
        sample_weight: Each row's weight. By default, 1.
        zero_division: What 0/0 becomes: 0, 1, NaN (left out of means) or "warn", which is 0 with a
            warning.
    """
    return _score(y_true, y_pred, JACCARD, labels, pos_label, average, sample_weight, zero_division)


@in_64_bits
def precision_recall_fscore_support(
    y_true: Target,
    y_pred: Target,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: object = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: float | str = "warn",
) -> tuple[float | AnyArray | None, ...]:
    """(precision, recall, F-score, each class's rows). The last is None under an average.

    Args:
        y_true: Each row's class, or an indicator matrix, [rows, labels].
        y_pred: The predictions, in the same form.
        beta: How many times as much recall matters as precision.
        labels: The classes, or positions of columns, to score, in order. By default, all, sorted.
        pos_label: The class that `average="binary"` scores.
        average: "binary" scores `pos_label` alone. The others score each of `labels`, and pool the
            counts ("micro"), take the mean ("macro"), weigh it by each class's rows ("weighted") or
            return them all (None). "samples" is the mean score of the rows of an indicator matrix.
        warn_for: The scores for which `zero_division="warn"` gives its warning.
        sample_weight: Each row's weight. By default, 1.
        zero_division: What 0/0 becomes: 0, 1, NaN (left out of means) or "warn", which is 0 with a
            warning.
    """
    wanted = (PRECISION, RECALL, f_score(beta))
    tally = tally_target(y_true, y_pred, sample_weight)
    chosen = choose_for_average(tally, labels, pos_label, average)
    quiet = 0 if zero_division == "warn" else zero_division
    scores = [
        chosen.score(rate, average, zero_division if rate.name.lower() in warn_for else quiet)
        for rate in wanted
    ]
    support = tally.location.give(chosen.totals[2]) if average is None else None
    return *map(tally.location.give, scores), support


@in_64_bits
def _score(
    y_true: Target,
    y_pred: Target,
    rate: Rate,
    labels: ArrayLike | None,
    pos_label: object,
    average: str | None,
    sample_weight: ArrayLike | None,
    zero_division: float | str,
) -> float | AnyArray:
    tally = tally_target(y_true, y_pred, sample_weight)
    chosen = choose_for_average(tally, labels, pos_label, average)
    return tally.location.give(chosen.score(rate, average, zero_division))
