"""Which rows each fold trains on and which it holds out."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax
from sklearn.model_selection import check_cv

from jaxtree.core.settings import Targets
from jaxtree.engine.placement import AXIS, BY_ROW, EVERYWHERE, Placement, on_mesh, to_host
from jaxtree.inputs.labels import read_vector
from jaxtree.inputs.parameters import NONE, Allowed, integer
from jaxtree.inputs.targets import check_length
from jaxtree.kernels.backend import Backend
from jaxtree.kernels.blocks import positions, put, take
from jaxtree.kernels.hashing import mix
from jaxtree.kernels.sorting import entry_code, entry_row, entry_sorter

DEFAULT_FOLD_COUNT = 10
CV = [
    NONE,
    integer(2),
    Allowed(
        "a splitter, or (train, test) pairs of row numbers",
        lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or isinstance(cv, Iterable)),
    ),
]


class Side(NamedTuple):
    """A fold's training or held-out rows."""

    is_member: Array
    repeats: Array | None = None  # only where a splitter names a row more than once


class Folds:
    """`y` holds class numbers, unless there are no `classes`. `targets` is the same, placed."""

    def __init__(
        self,
        cv: Any,
        X: Any,
        y: Any,
        groups: Any,
        classes: Any,
        targets: Targets,
        placement: Placement,
    ) -> None:
        self._placement, self._splits, row_count = placement, [], placement.row_count
        own_count = placement.shares[-1].stop
        if groups is not None:
            groups = np.asarray(read_vector(groups, "groups"))
            check_length(groups, "groups", own_count)
        is_counted = cv is None or isinstance(cv, Integral)
        if placement.is_shared and not (is_counted and groups is None):
            raise ValueError("Across processes, cv must be None or an integer, without groups.")
        if cv is None and groups is not None:
            rows = np.flatnonzero(placement.own_rows(_weighty_rows(targets, placement.is_row)[0]))
            numbers = np.full(own_count, -1)
            labels = None if classes is None else np.asarray(y)[rows]
            numbers[rows] = _fold_of_each_group(groups[rows], labels)
            self.count = int(numbers.max()) + 1
            self._numbers = placement.place(numbers, np.int32, -1)
        elif is_counted and groups is None:
            is_dealt = placement.is_row
            if cv is None and targets.weight is not None:  # a row of weight 0 is as if dropped
                is_dealt, count = _weighty_rows(targets, is_dealt)
                row_count = int(to_host(count))
            self.count = min(DEFAULT_FOLD_COUNT, max(row_count, 2)) if cv is None else int(cv)
            if self.count > row_count:
                raise ValueError(f"Cannot make {self.count} folds from n_samples={row_count} rows.")
            form = placement.mesh, placement.backend, 0 if classes is None else len(classes)
            self._numbers = _fold_numbers(*form, targets.y, is_dealt, self.count, cv is None)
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

    def sides(self, fold: int) -> tuple[Side, Side]:
        """The training rows, and the held-out rows."""
        if not self._splits:
            train, test = _membership(self._numbers, fold)
            return Side(train), Side(test)
        train, test = map(self._side, self._splits[fold])
        return train, test

    def row_numbers(self, fold: int) -> tuple[np.ndarray, ...]:
        if self._splits:
            return self._splits[fold]
        return tuple(
            np.flatnonzero(self._placement.own_rows(side.is_member)) for side in self.sides(fold)
        )

    def _side(self, rows: np.ndarray) -> Side:
        repeats = np.bincount(rows, minlength=self._placement.row_count)
        placed = self._placement.place(repeats, np.float64) if repeats.max() > 1 else None
        return Side(self._placement.place(repeats > 0, bool), placed)


def _row_numbers(rows: Any, row_count: int) -> np.ndarray:
    if np.size(rows) == 0 or len(numbers := np.arange(row_count)[np.asarray(rows)]) == 0:
        raise ValueError("cv gave a fold with no training rows or no held-out rows.")
    return numbers


def _fold_of_each_group(groups: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
    """Groups are lined up by their rarest class, then by size, then by chance, and dealt out."""
    group, distinct = pd.factorize(groups, sort=groups.dtype != object)
    if group.min() < 0:
        raise ValueError(f"groups has a gap in row {group.argmin()}. Give every row a group.")
    if len(distinct) < 2:
        raise ValueError("groups holds a single group, so no rows can be held out.")
    rarity = np.full(len(distinct), len(groups))
    if labels is not None:
        np.minimum.at(
            rarity, group, np.argsort(np.argsort(np.bincount(labels), stable=True))[labels]
        )
    order = np.lexsort(
        (np.random.default_rng(0).random(len(distinct)), -np.bincount(group), rarity)
    )
    count = min(DEFAULT_FOLD_COUNT, len(distinct))
    turn, place = np.divmod(np.argsort(order), count)
    return np.where(turn % 2, count - 1 - place, place)[group]  # back and forth evens out sizes


@jax.jit
def _weighty_rows(targets: Targets, is_row: Array) -> tuple[Array, Array]:
    is_counted = targets.counted(is_row)
    return is_counted, is_counted.sum()


@jax.jit
def _membership(numbers: Array, fold: Any) -> tuple[Array, Array]:
    return (numbers >= 0) & (numbers != fold), numbers == fold


@jax.jit(static_argnums=(0, 1, 2))
def _fold_numbers(
    mesh: Any,
    backend: Backend,
    class_count: int,
    labels: Array,
    is_row: Array,
    count: Any,
    shuffle: Any,
) -> Array:
    def number(labels: Array, is_row: Array, count: Array, shuffle: Array) -> Array:
        size, strata = len(labels), max(class_count, 1)
        stratum = jnp.where(is_row, labels.astype(jnp.int32) if class_count else 0, strata)
        entries = entry_sorter(None, strata + 1, 1, backend)(stratum)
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
