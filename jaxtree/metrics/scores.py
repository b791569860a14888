"""Actual labels beside a model's scores or probabilities, checked."""

from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxtree.inputs.labels import (
    as_numbers,
    encode_labels,
    find_labels,
    read_array,
    reject_non_finite,
    show_labels,
)
from jaxtree.kernels.curves import Curve, class_curve, select
from jaxtree.kernels.totals import recode
from jaxtree.metrics.indicators import is_matrix, read_indicators, reject_matrix
from jaxtree.metrics.location import Location, require_same_rows
from jaxtree.metrics.tally import read_label_list


@dataclass(frozen=True)
class ScoredRows:
    """`scores` is [rows], or [rows, classes].

    `actual` holds codes into `classes`, or for a multilabel target booleans shaped like `scores`.
    """

    location: Location
    name: str
    classes: np.ndarray
    actual: Any
    scores: Any
    weights: Any

    @property
    def is_multilabel(self) -> bool:
        return self.actual.ndim == 2

    def with_columns(self, labels: Any) -> "ScoredRows":
        """With a class for each column of scores: the sorted `labels`, or those that occur."""
        if self.is_multilabel:
            if labels is not None:
                raise ValueError("labels does not apply to a multilabel y_true. Leave it out.")
            return self
        classes = self.classes if labels is None else np.unique(read_label_list(labels))
        places = find_labels(self.classes, classes)
        if (places < 0).any():
            raise ValueError(
                f"y_true contains {show_labels(self.classes[places < 0])}, which labels, "
                f"{show_labels(classes)}, leaves out."
            )
        if len(classes) != (2 if self.scores.ndim == 1 else self.scores.shape[1]):
            raise ValueError(
                f"{self.name} has shape {self.scores.shape}, but the classes are "
                f"{show_labels(classes)}. It needs a column a class (one will do for two classes). "
                "If y_true lacks a class, pass them all as labels."
            )
        return replace(self, classes=classes, actual=recode(places.astype(np.int32), self.actual))

    def require_one_column(self) -> None:
        if self.scores.ndim != 1:
            raise ValueError(
                f"{self.name} should be a 1d array, but has shape {self.scores.shape}. Pass the "
                "positive class's column, as in predict_proba(X)[:, 1]."
            )

    def is_class(self, index: int) -> Any:
        return self.actual[:, index].copy() if self.is_multilabel else self.actual == int(index)

    def curve(self, positive: int) -> Curve:
        """(false positives, true positives) at each score of a row that has weight."""
        self.require_one_column()
        return class_curve(*drop_weightless(self.scores, self.is_class(positive), self.weights))


def drop_weightless(*rows: Any) -> tuple[Any, ...]:
    """The last of `rows` is the weights. A row of weight 0 must offer no threshold."""
    weights = rows[-1]
    return rows if weights is None or weights.min() > 0 else select(weights > 0, rows)


def read_scores(y_true: Any, scores: Any, sample_weight: Any, name: str) -> ScoredRows:
    """Leaves the rows where they lie, and the values of the scores unchecked."""
    inputs = {"y_true": y_true, name: scores, "sample_weight": sample_weight}
    return _read(y_true, scores, sample_weight, name, Location.of(**inputs))


def read_scores_to_sort(
    y_true: Any, y_score: Any, sample_weight: Any, *, takes_multilabel: bool = False
) -> ScoredRows:
    if not takes_multilabel:
        reject_matrix(y_true, "y_true")
    location = Location.of(y_true=y_true, y_score=y_score, sample_weight=sample_weight)
    rows = _read(y_true, y_score, sample_weight, "y_score", location.gathered())
    reject_non_finite(rows.scores, "y_score")
    return rows


def _read(
    y_true: Any, scores: Any, sample_weight: Any, name: str, location: Location
) -> ScoredRows:
    if is_matrix(y_true):
        actual = read_indicators(y_true, "y_true", location)
        classes = np.arange(actual.shape[1])
    else:
        classes, actual = encode_labels(y_true, "y_true")
    scores = as_numbers(read_array(scores, name), name)
    if scores.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {scores.shape}, but must be [rows] or [rows, classes].")
    row_count = require_same_rows(**{"y_true": actual, name: scores})
    if actual.ndim == 2 and actual.shape != scores.shape:
        raise ValueError(
            f"y_true is a multilabel indicator matrix of shape {actual.shape}, but {name} has "
            f"shape {scores.shape}. Pass a column for each label."
        )
    scores = location.put(scores.reshape(-1) if scores.shape[1:] == (1,) else scores)
    if scores.dtype == jnp.bfloat16:
        scores = scores.astype(np.float32)
    weights = location.put_weights(sample_weight, row_count)
    return ScoredRows(location, name, classes, location.put(actual), scores, weights)
