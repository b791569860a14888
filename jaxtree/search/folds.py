"""Which rows each fold trains on and which it holds out."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from jax import Array
from sklearn.model_selection import check_cv

from jaxtree.engine.dataset import Dataset
from jaxtree.inputs.labels import read_vector
from jaxtree.inputs.outputs import labels_at
from jaxtree.inputs.parameters import NONE, Allowed, integer
from jaxtree.inputs.targets import check_length
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.devices import to_host
from jaxtree.kernels.ordering import ordered_bits
from jaxtree.kernels.programs import program
from jaxtree.search.fold_numbers import number_folds
from jaxtree.search.periods import Split, read_times, splits_in_time

DEFAULT_FOLD_COUNT = 10
CV = [
    NONE,
    integer(2),
    Allowed(
        "a splitter, or (train, test) pairs of row numbers",
        lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or isinstance(cv, Iterable)),
    ),
]


Side = Literal["test", "train"]
SIDES: tuple[Side, ...] = ("test", "train")


class Folds:
    def __init__(self, cv: Any, X: Any, groups: Any, dataset: Dataset, time: Any = None) -> None:
        classes, y, weights, placement = dataset[1:5]
        self._placement, row_count = placement, placement.row_count
        self._splits: list[Split] = []
        own_count = placement.shares[-1].stop
        if groups is not None:
            groups = np.asarray(read_vector(groups, "groups"))
            check_length(groups, "groups", own_count)
        is_counted = cv is None or isinstance(cv, Integral)
        if placement.is_shared and not (is_counted and groups is None and time is None):
            raise ValueError(
                "Across processes, cv must be None or an integer, without groups or time."
            )
        if time is not None:
            if groups is not None or not is_counted:
                raise ValueError("With time, cv must be None or a number of folds, without groups.")
            times = read_times(time, X)
            check_length(times, "time", own_count)
            self._splits = splits_in_time(times, cv)
            self.count = len(self._splits)
        elif is_counted and groups is not None:
            rows = np.arange(own_count) if weights is None else np.flatnonzero(np.asarray(weights))
            numbers = np.full(own_count, -1)
            labels = None if dataset.strata is None else np.asarray(y)[rows]
            numbers[rows] = _fold_of_each_group(groups[rows], labels, cv)
            self.count = int(numbers.max()) + 1
            self._numbers: AnyArray = placement.place(numbers, np.int32, -1)
        elif is_counted:
            is_dealt = placement.is_row
            if cv is None and weights is not None:  # a row of weight 0 is as if dropped
                is_dealt, count = _weighty_rows(placement.place(weights, np.float64))
                row_count = int(to_host(count))
            self.count = min(DEFAULT_FOLD_COUNT, max(row_count, 2)) if cv is None else int(cv)
            if self.count > row_count:
                raise ValueError(f"Cannot make {self.count} folds from n_samples={row_count} rows.")
            self._numbers = number_folds(dataset, is_dealt, self.count, shuffle=cv is None)
        else:
            y = np.asarray(y) if classes is None else labels_at(classes, np.asarray(y))
            splitter = check_cv(cv, y, classifier=dataset.strata is not None)
            table = X if hasattr(X, "shape") else np.empty((own_count, 0))
            self._splits = [
                (_row_numbers(train, own_count), _row_numbers(test, own_count))
                for train, test in splitter.split(table, y, groups)
            ]
            self.count = len(self._splits)
            if not self._splits:
                raise ValueError("cv gave no folds. If it is a generator, it may be used up.")
        self.has_repeats = any(
            np.bincount(rows).max() > 1 for pair in self._splits for rows in pair
        )

    def row_counts(self, fold: int, side: Side) -> AnyArray:
        """How often each row is on that side: int32 if the folds have repeats, or else booleans."""
        if not self._splits and isinstance(self._numbers, np.ndarray):
            return _is_member(self._numbers, fold, side == "test")
        if not self._splits:
            return _membership(self._numbers, fold, side == "test")
        counts = np.bincount(self.row_numbers(fold, side), minlength=self._placement.row_count)
        return self._placement.place(counts, np.int32 if self.has_repeats else bool)

    def row_numbers(self, fold: int, side: Side) -> np.ndarray:
        if self._splits:
            return self._splits[fold][side == "test"]
        return np.flatnonzero(self._placement.own_rows(self.row_counts(fold, side)))


def _row_numbers(rows: Any, row_count: int) -> np.ndarray:
    if np.size(rows) == 0 or len(numbers := np.arange(row_count)[np.asarray(rows)]) == 0:
        raise ValueError("cv gave a fold with no training rows or no held-out rows.")
    return numbers


def _fold_of_each_group(
    groups: np.ndarray, labels: np.ndarray | None, count: int | None
) -> np.ndarray:
    """Groups are lined up by their rarest class, then by size, then by chance, and dealt out."""
    group, distinct = pd.factorize(groups, sort=groups.dtype != object)
    if group.min() < 0:
        raise ValueError(f"groups has a gap in row {group.argmin()}. Give every row a group.")
    if len(distinct) < 2:
        raise ValueError("groups holds a single group, so no rows can be held out.")
    if count is not None and count > len(distinct):
        raise ValueError(f"Cannot make {count} folds from {len(distinct)} groups.")
    rarity = np.full(len(distinct), len(groups))
    if labels is not None:
        np.minimum.at(
            rarity, group, np.argsort(np.argsort(np.bincount(labels), stable=True))[labels]
        )
    order = np.lexsort(
        (np.random.default_rng(0).random(len(distinct)), -np.bincount(group), rarity)
    )
    count = count or min(DEFAULT_FOLD_COUNT, len(distinct))
    turn, place = np.divmod(np.argsort(order), count)
    return np.where(turn % 2, count - 1 - place, place)[group]  # back and forth evens out sizes


@program()
def _weighty_rows(weight: Array) -> tuple[Array, Array]:
    is_counted = ordered_bits(weight) > 0
    return is_counted, is_counted.sum()


def _is_member[Values: (np.ndarray, Array)](
    numbers: Values, fold: int, is_held_out: bool
) -> Values:
    return (numbers >= 0) & ((numbers == fold) == is_held_out)


_membership = program()(_is_member)
