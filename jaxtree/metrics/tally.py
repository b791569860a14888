"""Actual and predicted labels, counted against each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from jaxtree.inputs.labels import encode_labels, find_labels, read_vector, show_labels
from jaxtree.kernels.programs import program
from jaxtree.kernels.totals import recode, sum_pairs
from jaxtree.metrics.indicators import reject_matrix
from jaxtree.metrics.location import Location, require_same_rows
from jaxtree.metrics.precision import narrowed
from jaxtree.metrics.rates import class_totals

Totals = tuple[np.ndarray, np.ndarray, np.ndarray]

MOST_CLASSES_FOR_A_TABLE = 256


@dataclass(frozen=True)
class Tally:
    """Holds either each row's codes into `classes`, or the finished `table`."""

    location: Location
    classes: np.ndarray
    actual: Any = None
    predicted: Any = None
    weights: Any = None
    table: np.ndarray | None = None
    device_table: Array | None = None  # the same in 32 bits, where it is at hand

    def confusion(self) -> np.ndarray:
        """[actual, predicted]: int64 counts, or float64 weights."""
        if self.table is not None:
            return self.table
        return sum_pairs(self.actual, self.predicted, self.weights, (len(self.classes),) * 2)

    def give(self, table: np.ndarray) -> Any:
        """`Location.give`, without an upload for the table that the device has already."""
        ready = self.device_table if table is self.table else None
        if ready is None or ready.dtype != narrowed(table).dtype:
            return self.location.give(table)
        is_placed = ready.committed and ready.sharding == self.location.results
        return ready if is_placed else self.location.give(ready)

    def totals(self) -> Totals:
        """(true positives, predicted, actual) for each class."""
        if len(self.classes) <= MOST_CLASSES_FOR_A_TABLE:
            return class_totals(self.confusion())
        is_right = (self.actual == self.predicted).astype(np.int8)
        actual, predicted = (
            sum_pairs(codes, is_right, self.weights, (len(self.classes), 2))
            for codes in (self.actual, self.predicted)
        )
        return actual[:, 1], predicted.sum(1), actual.sum(1)

    def mistakes(self) -> tuple[float, float, float]:
        """The weight of the rows that are right, of those that are wrong, and of all."""
        true_positives, _, actual = self.totals()
        right, weight = true_positives.sum(), actual.sum()
        return right, weight - right, weight

    def total_weight(self) -> float:
        if self.table is not None:
            return self.table.sum()
        return len(self.actual) if self.weights is None else float(self.weights.sum())


def tally_labels(y_true: Any, y_pred: Any, sample_weight: Any) -> Tally:
    """Takes the shortest way to the counts, so the result may lack the rows."""
    location = Location.of(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    is_on_device = location.rows is not None and sample_weight is None
    if is_on_device and all(_is_whole_vector(labels) for labels in (y_true, y_pred)):
        require_same_rows(y_true=y_true, y_pred=y_pred)
        if tally := _tally_close_labels(location, location.put(y_true), location.put(y_pred)):
            return tally
    return tally_rows(y_true, y_pred, sample_weight)


def tally_rows(y_true: Any, y_pred: Any, sample_weight: Any) -> Tally:
    location = Location.of(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    classes, (actual, predicted) = encode_together({"y_true": y_true, "y_pred": y_pred}, location)
    weights = location.put_weights(sample_weight, len(actual))
    return Tally(location, classes, actual, predicted, weights)


def encode_together(labels: Mapping[str, Any], location: Location) -> tuple[np.ndarray, list[Any]]:
    """The classes of all the named vectors, and each vector's codes into them."""
    for name, values in labels.items():
        reject_matrix(values, name)
    encoded = {name: encode_labels(values, name) for name, values in labels.items()}
    require_same_rows(**{name: codes for name, (_, codes) in encoded.items()})
    classes = unite_classes({name: own for name, (own, _) in encoded.items()})
    code_type = np.min_scalar_type(-len(classes))
    return classes, [
        recode(find_labels(own, classes).astype(code_type), location.put(codes))
        for own, codes in encoded.values()
    ]


def encode_with_actions(
    labels: Mapping[str, Any], actions: tuple[Any, ...]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """`encode_together` on the host. All but the first vector may hold actions, coded last."""
    (first, actual), *answers = labels.items()
    if not actions:
        return encode_together(labels, Location())
    stand_in, plain, taken = encode_labels(actual, first)[0][0], {first: actual}, []
    for name, own in answers:
        codes, distinct = pd.factorize(np.asarray(read_vector(own, name)), use_na_sentinel=False)
        action = find_labels(distinct, actions)
        plain[name] = pd.Index(
            np.where(action < 0, distinct.astype(object), stand_in).tolist()
        ).to_numpy()[codes]
        taken.append(action[codes])
    classes, (actual, *coded) = encode_together(plain, Location())
    pairs = zip(coded, taken, strict=True)
    return classes, [actual, *(np.where(act < 0, own, len(classes) + act) for own, act in pairs)]


def unite_classes(named: Mapping[str, np.ndarray]) -> np.ndarray:
    (first, classes), *others = named.items()
    for name, own in others:
        if _kind(own) != _kind(classes):
            raise ValueError(
                f"{first} holds {_kind(classes)}, {show_labels(named[first])}, but {name} holds "
                f"{_kind(own)}, {show_labels(own)}. Give both the same labels."
            )
        classes = np.union1d(classes, own)
    return classes


def read_label_list(labels: Any) -> np.ndarray:
    """The `labels` argument of a metric."""
    labels = np.asarray(read_vector(labels, "labels"))
    if len(labels) == 0:
        raise ValueError("labels is empty. It should contain at least one label.")
    return labels


def _kind(classes: np.ndarray) -> str:
    if isinstance(classes[0], str | bytes):
        return "strings" if isinstance(classes[0], str) else "bytes"
    return "times" if classes.dtype.kind in "mM" else "numbers"


def _is_whole_vector(labels: Any) -> bool:
    if not isinstance(labels, Array) or labels.ndim != 1 or labels.size == 0:
        return False
    return labels.dtype.kind in "biu" and labels.dtype != np.uint64


def _tally_close_labels(location: Location, y_true: Array, y_pred: Array) -> Tally | None:
    """Count integer labels without encoding them, since each wait for a device outlasts a pass."""
    found, device_table = _survey(y_true, y_pred)
    ends, cells = np.split(np.asarray(found), [2])
    (low, high), table = ends.tolist(), cells.reshape(2, 2)
    if low >= high:  # at most one label beside 1
        labels = np.array([low, 1])
    else:
        has_ones = table[0, 0] < len(y_true)
        low, high = (min(low, 1), max(high, 1)) if has_ones else (low, high)
        if high - low >= MOST_CLASSES_FOR_A_TABLE:
            return None
        labels = low + np.arange(high - low + 1)
        first, second = _offsets(y_true, y_pred, low)
        table = sum_pairs(first, second, None, (len(labels),) * 2)
    kept = np.flatnonzero(table.any(0) | table.any(1))
    kept = kept[labels[kept].argsort()]
    classes = labels[kept].astype(np.result_type(y_true.dtype, y_pred.dtype))
    is_surveyed = low >= high and kept.tolist() == [0, 1] and len(y_true) < 2**31
    ready = device_table if is_surveyed else None
    return Tally(location, classes, table=table[kept[:, None], kept], device_table=ready)


@program(spreads=True)
def _survey(y_true: Array, y_pred: Array) -> tuple[Array, Array]:
    """In one pass: the extreme labels other than 1, then the table of all those against 1.

    That settles the usual pairs: 0 and 1, -1 and 1, 1 and 2, and booleans. The table comes again,
    in 32 bits.
    """
    limits = jnp.iinfo(jnp.result_type(y_true, y_pred, jnp.int8))
    y_true, y_pred = y_true.astype(limits.dtype), y_pred.astype(limits.dtype)
    actual, predicted = y_true == 1, y_pred == 1

    def others(stand_in: int) -> tuple[Array, Array]:
        return jnp.where(actual, stand_in, y_true), jnp.where(predicted, stand_in, y_pred)

    low, high = jnp.minimum(*others(limits.max)).min(), jnp.maximum(*others(limits.min)).max()
    ones, called, both = (mask.sum() for mask in (actual, predicted, actual & predicted))
    cells = [len(y_true) - ones - called + both, called - both, ones - both, both]
    found = jnp.stack([low, high, *cells], dtype=jnp.int64)
    return found, found[2:].reshape(2, 2).astype(jnp.int32)


@program(spreads=True)
def _offsets(y_true: Array, y_pred: Array, low: Array) -> tuple[Array, ...]:
    return tuple((labels.astype(jnp.int64) - low).astype(jnp.uint8) for labels in (y_true, y_pred))
