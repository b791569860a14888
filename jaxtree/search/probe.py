"""A sample of the rows whose held-out errors are kept, at every alpha, to calibrate intervals."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jax import Array

from jaxtree.core.tree import Tree
from jaxtree.engine.coding import Coded
from jaxtree.engine.dataset import Dataset
from jaxtree.engine.prediction import find_leaves
from jaxtree.inputs.tables import ArrayTable, DeviceTable
from jaxtree.kernels.blocks import AnyArray

MOST_ROWS = 50_000


class Probe(NamedTuple):
    """Of this process's rows."""

    rows: np.ndarray
    values: AnyArray
    y: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, coded: Coded) -> "Probe":
        placement = coded.placement
        count, size = placement.row_count, min(placement.row_count, MOST_ROWS)
        bounds = np.arange(size + 1) * count // size
        rows = np.random.default_rng(0).integers(bounds[:-1], bounds[1:]) - placement.first_row
        rows = rows[(rows >= 0) & (rows < dataset.table.row_count)]
        y, weight = coded.targets
        weights = np.ones(len(rows)) if weight is None else placement.own_rows(weight)[rows]
        rows, weights = rows[weights > 0], weights[weights > 0]
        return cls(rows, dataset.table.sample(rows), placement.own_rows(y)[rows], weights)

    def leaves(self, tree: Tree, coded: Coded, chosen: np.ndarray) -> np.ndarray:
        """Of the rows at these places in the sample."""
        if not len(chosen):
            return chosen
        if isinstance(self.values, Array):  # one shape for every fold
            return np.asarray(find_leaves(tree, DeviceTable(coded.schema, self.values, {})))[chosen]
        return np.asarray(find_leaves(tree, ArrayTable(coded.schema, self.values[chosen])))


class HeldOutErrors(NamedTuple):
    """Each entry holds for the alphas from `start` to before `stop`, in the sorted grid."""

    fold: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    error: np.ndarray
    spread: np.ndarray
    weight: np.ndarray

    @classmethod
    def joined(cls, parts: "Iterable[HeldOutErrors]") -> "HeldOutErrors":
        nothing = [np.empty(0, np.int32)] * len(cls._fields)
        return cls._make(map(np.concatenate, zip(nothing, *parts, strict=True)))

    def at(self, place_by_fold: np.ndarray) -> "HeldOutErrors":
        place = place_by_fold[self.fold]
        is_held = (self.start <= place) & (place < self.stop)
        return HeldOutErrors(*(array[is_held] for array in self))
