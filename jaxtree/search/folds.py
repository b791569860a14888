"""Which rows each fold trains on and which it holds out."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax
from jax.sharding import Mesh
from sklearn.model_selection import check_cv

from jaxtree.engine.dataset import Dataset
from jaxtree.engine.placement import AXIS, BY_ROW, EVERYWHERE, on_mesh
from jaxtree.inputs.labels import read_vector
from jaxtree.inputs.parameters import NONE, Allowed, integer
from jaxtree.inputs.targets import check_length
from jaxtree.kernels.blocks import positions, put, take
from jaxtree.kernels.coding import code_type
from jaxtree.kernels.devices import to_host
from jaxtree.kernels.hashing import mix
from jaxtree.kernels.ordering import ordered_bits
from jaxtree.kernels.programs import MEDIUM, program
from jaxtree.kernels.sorting import entry_code, entry_row, entry_sorter
from jaxtree.kernels.tuning import Tuning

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
    def __init__(self, cv: Any, X: Any, groups: Any, dataset: Dataset) -> None:
        classes, y, weights, placement = dataset[1:5]
        self._placement, self._splits, row_count = placement, [], placement.row_count
        own_count = placement.shares[-1].stop
        if groups is not None:
            groups = np.asarray(read_vector(groups, "groups"))
            check_length(groups, "groups", own_count)
        is_counted = cv is None or isinstance(cv, Integral)
        if placement.is_shared and not (is_counted and groups is None):
            raise ValueError("Across processes, cv must be None or an integer, without groups.")
        if is_counted and groups is not None:
            rows = np.arange(own_count) if weights is None else np.flatnonzero(np.asarray(weights))
            numbers = np.full(own_count, -1)
            labels = None if classes is None else np.asarray(y)[rows]
            numbers[rows] = _fold_of_each_group(groups[rows], labels, cv)
            self.count = int(numbers.max()) + 1
            self._numbers = placement.place(numbers, np.int32, -1)
        elif is_counted:
            is_dealt = placement.is_row
            if cv is None and weights is not None:  # a row of weight 0 is as if dropped
                is_dealt, count = _weighty_rows(placement.place(weights, np.float64))
                row_count = int(to_host(count))
            self.count = min(DEFAULT_FOLD_COUNT, max(row_count, 2)) if cv is None else int(cv)
            if self.count > row_count:
                raise ValueError(f"Cannot make {self.count} folds from n_samples={row_count} rows.")
            self._numbers = _fold_numbers(
                is_dealt if classes is None else placement.place(y, code_type(len(classes))),
                is_dealt,
                self.count,
                shuffle=cv is None,
                mesh=placement.mesh,
                tuning=placement.tuning,
                class_count=0 if classes is None else len(classes),
            )
        else:
            y = np.asarray(y) if classes is None else classes[np.asarray(y)]
            splitter = check_cv(cv, y, classifier=classes is not None)
            table = X if hasattr(X, "shape") else np.empty((own_count, 0))
            self._splits = [
                tuple(_row_numbers(rows, own_count) for rows in split)
                for split in splitter.split(table, y, groups)
            ]
            self.count = len(self._splits)
            if not self._splits:
                raise ValueError("cv gave no folds. If it is a generator, it may be used up.")
        self.has_repeats = any(
            np.bincount(rows).max() > 1 for pair in self._splits for rows in pair
        )

    def row_counts(self, fold: int, side: Side) -> Array:
        """How often each row is on that side: int32 if the folds have repeats, or else booleans."""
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


@program()
def _membership(numbers: Array, fold: int, is_held_out: bool) -> Array:
    return (numbers >= 0) & ((numbers == fold) == is_held_out)


@program(MEDIUM)
def _fold_numbers(
    labels: Array,
    is_row: Array,
    count: int,
    shuffle: bool,
    *,
    mesh: Mesh | None,
    tuning: Tuning,
    class_count: int,
) -> Array:
    def number(labels: Array, is_row: Array, count: Array, shuffle: Array) -> Array:
        size, strata = len(labels), max(class_count, 1)
        stratum = jnp.where(is_row, labels.astype(jnp.int32) if class_count else 0, strata)
        entries = entry_sorter(None, strata + 1, 1, tuning)(stratum)
        stratum, row, place = entry_code(entries), entry_row(entries), positions(0, size)
        count = count.astype(jnp.int32)
        bounds = jnp.searchsorted(stratum, positions(0, strata + 1)).astype(jnp.int32)
        # Each whole run of `count` rows of a class goes to all the folds, from a random first one.
        # The rows left over are dealt in turn, which keeps the folds' sizes even.
        run_start = place - lax.rem(place - take(bounds, stratum), count)
        is_whole = run_start + count <= take(bounds, stratum + 1)
        turn = is_whole * (mix(jnp.uint32(0), run_start) >> 8).astype(jnp.int32)
        shuffled = lax.rem(place + turn, count)
        fold = jnp.where(shuffle, shuffled, _unshuffled(stratum, row, bounds, count))
        numbers = put(jnp.empty(size, jnp.int32), row, jnp.where(stratum < strata, fold, -1))
        return numbers if mesh is None else numbers.reshape(mesh.size, -1)[lax.axis_index(AXIS)]

    return on_mesh(mesh, number, EVERYWHERE, BY_ROW)(labels, is_row, count, shuffle)


def _unshuffled(stratum: Array, row: Array, bounds: Array, count: Array) -> Array:
    """`KFold` and `StratifiedKFold`'s folds, for rows in order of class.

    They line the classes up by first appearance and deal them out to settle each fold's share of
    each class. A class's rows then fill those shares in order.
    """
    sizes, first_rows = jnp.diff(bounds), take(row, bounds[:-1])
    dealt_before = jnp.where(first_rows < first_rows[:, None], sizes, 0).sum(1, dtype=jnp.int32)
    share, extra, first = sizes // count, sizes % count, dealt_before % count
    wrapped = jnp.maximum(first + extra - count, 0)
    rank, fold = positions(0, len(row)) - take(bounds, stratum), jnp.zeros_like(row)
    runs = (
        (wrapped, share + 1),
        (first - wrapped, share),
        (extra - wrapped, share + 1),
        (sizes, share),
    )
    for length, size in take(runs, stratum):  # runs of folds that have equal shares
        passed = jnp.where(
            size > 0, jnp.minimum(lax.div(rank, jnp.maximum(size, 1)), length), length
        )
        fold += jnp.where(rank >= 0, passed, 0)
        rank = jnp.where(passed < length, -1, rank - length * size)
    return fold
