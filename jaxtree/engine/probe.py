"""A sample of the rows whose held-out errors calibrate intervals."""

from typing import NamedTuple

import numpy as np
from jax import Array

from jaxtree.core.tree import Tree
from jaxtree.engine.coding import Coded
from jaxtree.engine.dataset import Dataset
from jaxtree.engine.prediction import find_leaves
from jaxtree.inputs.schema import Schema
from jaxtree.inputs.tables import ArrayTable, DeviceTable, Table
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
        y, weight, _ = coded.targets
        weights = np.ones(len(rows)) if weight is None else placement.own_rows(weight)[rows]
        rows, weights = rows[weights > 0], weights[weights > 0]
        return cls(rows, dataset.table.sample(rows), placement.own_rows(y)[rows], weights)

    def table(self, schema: Schema) -> Table:
        if isinstance(self.values, Array):
            return DeviceTable(schema, self.values, {})
        return ArrayTable(schema, self.values)

    def leaves(self, tree: Tree, schema: Schema, chosen: np.ndarray) -> np.ndarray:
        """Of the rows at these places in the sample."""
        if not len(chosen):
            return chosen
        if isinstance(self.values, Array):  # one shape for every fold
            return np.asarray(find_leaves(tree, self.table(schema)))[chosen]
        return np.asarray(find_leaves(tree, ArrayTable(schema, self.values[chosen])))
