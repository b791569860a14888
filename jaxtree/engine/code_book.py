"""The values that codes stand for, which turn a cut between two codes into a threshold."""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxtree.core.binning import ColumnBins, last_code_where, midpoint
from jaxtree.core.tree import Tree, next_codes, numeric_splits
from jaxtree.kernels.blocks import AnyArray, bucket, padded, take
from jaxtree.kernels.devices import to_host
from jaxtree.kernels.programs import program
from jaxtree.kernels.threads import map_in_threads


class CodeBook(NamedTuple):
    """The least and the greatest value of each code, as [columns, codes].

    Its methods take several trees with coded thresholds, so that they share reads from a device.
    """

    lower: AnyArray
    upper: AnyArray
    wide: dict[int, ColumnBins]  # instead, for the columns that float64 cannot hold

    @classmethod
    def of(
        cls, columns: list[ColumnBins], wide: dict[int, ColumnBins], code_count: int
    ) -> "CodeBook":
        bounds = np.full((2, len(columns), code_count), np.nan)
        for index, bins in enumerate(columns):
            bounds[:, index, 1 : len(bins.upper) + 1] = bins
        return cls(bounds[0], bounds[1], wide)

    def with_thresholds(self, trees: list[Tree]) -> list[Tree]:
        feature, low, high = _cuts(trees)
        above = self._read(feature, high, is_upper=False)
        middle = self._thresholds(feature, low, above)
        fields = (
            _scattered(trees, [tree.threshold for tree in trees], middle.real),
            _scattered(trees, [tree.threshold_remainder for tree in trees], middle.imag),
            _scattered(trees, [tree.threshold_remainder for tree in trees], (above - middle).real),
        )
        return [
            tree.replace(
                threshold=threshold,
                threshold_remainder=remainder,
                threshold_margin=margin,
                has_coded_thresholds=False,
            )
            for tree, threshold, remainder, margin in zip(trees, *fields, strict=True)
        ]

    def last_codes_left(self, trees: list[Tree]) -> list[np.ndarray]:
        """Thresholds in codes that send other rows, too, the way that their values would go."""
        feature, low, high = _cuts(trees)
        middle = self._thresholds(feature, low, self._read(feature, high, is_upper=False))
        last = last_code_where(lambda code: self._read(feature, code) <= middle, low, high)
        return _scattered(trees, [tree.threshold for tree in trees], last)

    def code_positions(self, code_count: int) -> np.ndarray:
        """Each column's values, brought into about [0, 1] and made strictly increasing."""
        upper = self.upper
        if isinstance(upper, Array) and isinstance(sharding := upper.sharding, jax.NamedSharding):
            upper = to_host(_moved(upper, sharding=sharding.update(spec=jax.P())))
        upper, places = np.asarray(upper), np.zeros((len(upper), code_count))
        rising = np.arange(code_count) * 2.0**-50

        def place(index: int) -> None:
            values, own = upper[index, 1:code_count], places[index]
            if index in self.wide:
                values = (self.wide[index].upper - self.wide[index].upper[0]).real
            halves = values[np.isfinite(values)].astype(float) / 2  # so that no span overflows
            if len(halves):
                own[1 : len(halves) + 1] = (halves - halves[0]) / max(
                    halves[-1] - halves[0], 1e-300
                )
                own[len(halves) :] = own[len(halves)]
            own += rising

        map_in_threads(place, range(len(places)), places.size)
        return places

    def _thresholds(self, feature: np.ndarray, low: np.ndarray, above: np.ndarray) -> np.ndarray:
        below = self._read(feature, low)
        middle = midpoint(below.real, above.real).astype(below.dtype)
        if self.wide:
            is_wide = np.isin(feature, list(self.wide))
            middle[is_wide] = midpoint(below[is_wide], above[is_wide])
        return middle

    def _read(self, feature: np.ndarray, code: np.ndarray, is_upper: bool = True) -> np.ndarray:
        """Complex, as in `ColumnBins`, if any column is wide."""
        table = self.upper if is_upper else self.lower
        if isinstance(table, np.ndarray):
            found = table[feature, code]
        else:
            found = to_host(_gather(table, *padded((feature, code), bucket(len(code)))))[
                : len(code)
            ]
        found = found.astype(complex if self.wide else float)
        for index, bins in self.wide.items():
            found[feature == index] = bins[is_upper][code[feature == index] - 1]
        return found


class Coding(NamedTuple):
    codes: AnyArray
    book: CodeBook
    top_codes: np.ndarray  # by column
    has_gaps: np.ndarray | bool = False  # as far as loading has seen


def _cuts(trees: list[Tree]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of every numeric split: the feature, the highest code on the left and the next code."""
    parts = [
        np.stack([tree.feature, tree.threshold, next_codes(tree)])[:, numeric_splits(tree)]
        for tree in trees
    ]
    feature, low, high = np.concatenate(parts, axis=1).astype(np.int32)
    return feature, low, high


def _scattered(trees: list[Tree], defaults: list[AnyArray], values: np.ndarray) -> list[np.ndarray]:
    """For each tree, its default with the values of its own `_cuts` put in."""
    results, first = [], 0
    for tree, default in zip(trees, defaults, strict=True):
        nodes, result = np.flatnonzero(numeric_splits(tree)), np.array(default)
        result[nodes], first = values[first : first + len(nodes)], first + len(nodes)
        results.append(result)
    return results


@program()
def _gather(table: Array, feature: Array, code: Array) -> Array:
    return take(table, feature, code)


@program()
def _moved(table: Array, *, sharding: jax.NamedSharding) -> Array:
    return jax.lax.with_sharding_constraint(table, sharding)
