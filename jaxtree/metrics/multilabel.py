"""Actual and predicted indicator matrices, counted against each other."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from jaxtree.inputs.labels import find_labels, show_labels
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.totals import Sums, sum_over_rows
from jaxtree.metrics.indicators import (
    Indicators,
    Target,
    is_matrix,
    read_indicators,
    read_sparse_indicators,
)
from jaxtree.metrics.location import Location, evaluate, require_same_rows
from jaxtree.metrics.losses import sum_columns, weighted_sums
from jaxtree.metrics.tally import Tally, Totals, read_label_list, tally_labels


@dataclass(frozen=True)
class MultilabelTally:
    """The matrices are both dense or both sparse. A label is the position of its column."""

    location: Location
    actual: Indicators
    predicted: Indicators
    weights: AnyArray | None

    @property
    def classes(self) -> np.ndarray:
        return np.arange(self.actual.shape[1])

    def with_labels(self, labels: ArrayLike) -> "MultilabelTally":
        labels = read_label_list(labels)
        columns = find_labels(labels, self.classes)
        if (columns < 0).any():
            raise ValueError(
                f"For a multilabel target, labels are column positions below {len(self.classes)}, "
                f"but it holds {show_labels(labels[columns < 0])}."
            )
        return replace(self, actual=self.actual[:, columns], predicted=self.predicted[:, columns])

    def totals(self) -> Totals:
        """(true positives, predicted, actual) for each label: int64 counts, or float64 weights."""
        if sparse.issparse(self.actual):
            weights = np.ones(self.actual.shape[0]) if self.weights is None else self.weights
            sums = tuple(weights @ own for own in self._sparse_outcomes)
        else:
            sums = sum_over_rows(_label_totals, (self.actual, self.predicted, self.weights))
        kind = np.int64 if self.weights is None else np.float64
        true_positives, predicted, actual = (np.asarray(own, kind) for own in sums)
        return true_positives, predicted, actual

    @cached_property
    def row_totals(self) -> tuple[AnyArray, ...]:
        """(true positives, predicted, actual) labels in each row, unweighted."""
        if sparse.issparse(self.actual):
            return tuple(map(_count_by_row, self._sparse_outcomes))
        return evaluate(_row_totals, self.actual, self.predicted)

    def mistakes(self) -> Sums:
        """Weighted sums: the rows with every label right, the wrong labels, and all rows."""
        wrong_labels = evaluate(_wrong_labels, self.actual, self.predicted)
        return sum_over_rows(_sum_mistakes, (wrong_labels, self.weights))

    def total_weight(self) -> float:
        return self.actual.shape[0] if self.weights is None else float(self.weights.sum())

    @cached_property
    def _sparse_outcomes(self) -> tuple[sparse.csr_array, ...]:
        return _outcomes(self.actual, self.predicted)


def tally_target(
    y_true: Target, y_pred: Target, sample_weight: ArrayLike | None
) -> Tally | MultilabelTally:
    """For the metrics that take either a class a row or indicator matrices."""
    is_multilabel = is_matrix(y_true)
    if is_multilabel != is_matrix(y_pred):
        wide, narrow = ("y_true", "y_pred") if is_multilabel else ("y_pred", "y_true")
        raise ValueError(
            f"Cannot score a mix of multilabel and single-label targets: {wide} has several "
            f"columns, but {narrow} does not. Pass two indicator matrices, or two label vectors."
        )
    if not is_multilabel:
        return tally_labels(y_true, y_pred, sample_weight)
    location = Location.of(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    named = {"y_true": y_true, "y_pred": y_pred}
    if sparse.issparse(y_true) and sparse.issparse(y_pred):
        location = replace(location, rows=None)
        actual, predicted = (read_sparse_indicators(own, name) for name, own in named.items())
    else:
        actual, predicted = (read_indicators(own, name, location) for name, own in named.items())
    # A sparse matrix has no `len`.
    row_count = require_same_rows(y_true=range(actual.shape[0]), y_pred=range(predicted.shape[0]))
    if actual.shape != predicted.shape:
        raise ValueError(
            f"y_true has {actual.shape[1]} labels, but y_pred has {predicted.shape[1]}. Give both "
            "the same columns."
        )
    weights = location.put_weights(sample_weight, row_count)
    return MultilabelTally(location, actual, predicted, weights)


def _outcomes(actual: Indicators, predicted: Indicators) -> tuple[Indicators, ...]:
    return actual * predicted, predicted, actual


def _label_totals(actual: AnyArray, predicted: AnyArray, weights: AnyArray | None) -> Sums:
    return weighted_sums(weights, *(own.astype(float) for own in _outcomes(actual, predicted)))[:3]


def _count_by_row(matrix: Indicators) -> AnyArray:
    if isinstance(matrix, sparse.csr_array):
        return np.diff(matrix.indptr)
    return sum_columns(matrix.astype(np.int32))


def _row_totals(actual: AnyArray, predicted: AnyArray) -> tuple[AnyArray, ...]:
    return tuple(map(_count_by_row, _outcomes(actual, predicted)))


def _wrong_labels(actual: Indicators, predicted: Indicators) -> AnyArray:
    return _count_by_row(actual != predicted)


def _sum_mistakes(wrong_labels: AnyArray, weights: AnyArray | None) -> Sums:
    return weighted_sums(weights, (wrong_labels == 0).astype(float), wrong_labels.astype(float))
