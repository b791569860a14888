"""The values that codes stand for, which turn a cut between two codes into a threshold."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxtree.core.binning import ColumnBins, midpoint
from jaxtree.core.tree import Tree
from jaxtree.engine.placement import to_host
from jaxtree.kernels.blocks import bucket, take


class CodeBook(NamedTuple):
    """The least and the greatest value of each code, as [columns, codes] in NumPy or JAX."""

    lower: Any
    upper: Any
    wide: dict[int, ColumnBins]  # instead, for the columns that float64 cannot hold

    @classmethod
    def of(
        cls, columns: list[ColumnBins], wide: dict[int, ColumnBins], code_count: int
    ) -> "CodeBook":
        bounds = np.full((2, len(columns), code_count), np.nan)
        for index, bins in enumerate(columns):
            bounds[:, index, 1 : len(bins.upper) + 1] = bins
        return cls(bounds[0], bounds[1], wide)

    def with_thresholds(self, tree: Tree, high: np.ndarray) -> Tree:
        """For a tree whose thresholds are the highest codes that go left.

        `high` holds each split's lowest code that goes right.
        """
        nodes = _numeric_splits(tree)
        feature, low, high = (
            tree.feature[nodes],
            tree.threshold[nodes].astype(np.int32),
            high[nodes],
        )
        threshold, remainder = tree.threshold.copy(), np.zeros(len(tree.threshold))
        margin, above = np.zeros(len(threshold)), _read(self.lower, feature, high)
        threshold[nodes] = midpoint(_read(self.upper, feature, low), above)
        margin[nodes] = above - threshold[nodes]
        for index, bins in self.wide.items():
            own = feature == index
            middle = midpoint(bins.upper[low[own] - 1], bins.lower[high[own] - 1])
            threshold[nodes[own]], remainder[nodes[own]] = middle.real, middle.imag
            margin[nodes[own]] = (bins.lower[high[own] - 1] - middle).real
        return tree.replace(
            threshold=threshold, threshold_remainder=remainder, threshold_margin=margin
        )

    def last_codes_left(self, tree: Tree, coded: Tree, high: np.ndarray) -> np.ndarray:
        """Thresholds in codes that send other rows, too, the way that `tree` sends their values."""
        result = coded.threshold.copy()
        nodes = _numeric_splits(tree)
        for index, bins in self.wide.items():
            own = nodes[tree.feature[nodes] == index]
            exact = tree.threshold[own] + 1j * tree.threshold_remainder[own]
            result[own] = np.searchsorted(bins.upper, exact, side="right")
        nodes = nodes[~np.isin(tree.feature[nodes], list(self.wide))]
        feature, threshold = tree.feature[nodes], tree.threshold[nodes]
        low, high = result[nodes].astype(np.int32), high[nodes]
        for _ in range(int((high - low).max(initial=1) - 1).bit_length()):
            middle = low + (high - low >> 1)
            is_left = _read(self.upper, feature, middle) <= threshold
            low, high = np.where(is_left, middle, low), np.where(is_left, high, middle)
        result[nodes] = low
        return result

    def code_positions(self, code_count: int) -> np.ndarray:
        """Each column's values, brought into about [0, 1] and made strictly increasing."""
        upper = self.upper if isinstance(self.upper, np.ndarray) else to_host(_whole(self.upper))
        values = np.full((len(upper), code_count), np.nan)
        values[:, 1 : upper.shape[1]] = upper[:, 1:code_count]
        for index, bins in self.wide.items():
            values[index] = np.nan
            values[index, 1 : len(bins.upper) + 1] = (bins.upper - bins.upper[0]).real
        values = np.where(np.isfinite(values), values / 2 - values[:, 1:2] / 2, 0)
        values = np.fmax.accumulate(np.nan_to_num(values), axis=1)
        return values / np.maximum(values[:, -1:], 1e-300) + np.arange(code_count) * 2.0**-50


def _numeric_splits(tree: Tree) -> np.ndarray:
    return np.flatnonzero(tree.is_split & np.isfinite(tree.threshold))


def _read(table: Any, feature: np.ndarray, code: np.ndarray) -> np.ndarray:
    if isinstance(table, np.ndarray):
        return table[feature, code].astype(np.float64)
    index = np.zeros((2, bucket(len(code))), np.int32)
    index[:, : len(code)] = feature, code
    return to_host(_gather(table, index))[: len(code)].astype(np.float64)


@jax.jit
def _gather(table: Array, index: Array) -> Array:
    return take(table, index[0], index[1])


def _whole(table: Array) -> Array:
    if isinstance(table.sharding, jax.NamedSharding):
        return jax.jit(lambda table: table, out_shardings=table.sharding.update(spec=jax.P()))(
            table
        )
    return table
