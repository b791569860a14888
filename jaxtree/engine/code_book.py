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
        cuts = _Cuts.of(trees)
        middle, above = self._thresholds(cuts)
        fields = (
            cuts.put_into([tree.threshold for tree in trees], middle.real),
            cuts.put_into([tree.threshold_remainder for tree in trees], middle.imag),
            cuts.put_into([tree.threshold_remainder for tree in trees], (above - middle).real),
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
        _, feature, low, high = cuts = _Cuts.of(trees)
        middle, _ = self._thresholds(cuts)
        last = last_code_where(lambda code: self._read(feature, code) <= middle, low, high)
        return cuts.put_into([tree.threshold for tree in trees], last)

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

    def _thresholds(self, cuts: "_Cuts") -> tuple[np.ndarray, np.ndarray]:
        """Each cut's threshold, and the nearest value above it."""
        _, feature, low, high = cuts
        if isinstance(self.upper, Array) and self.lower is self.upper:  # one wait, not two
            below, above = np.split(self._read(np.tile(feature, 2), np.append(low, high)), 2)
        else:
            below, above = self._read(feature, low), self._read(feature, high, is_upper=False)
        middle = midpoint(below.real, above.real).astype(below.dtype)
        if self.wide:
            is_wide = np.isin(feature, list(self.wide))
            middle[is_wide] = midpoint(below[is_wide], above[is_wide])
        return middle, above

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


class _Cuts(NamedTuple):
    """The numeric splits of several trees, one after another."""

    nodes: list[np.ndarray]  # by tree
    feature: np.ndarray
    low: np.ndarray  # the highest code on the left
    high: np.ndarray  # the next code

    @classmethod
    def of(cls, trees: list[Tree]) -> "_Cuts":
        nodes = [np.flatnonzero(numeric_splits(tree)) for tree in trees]
        parts = (
            (tree.feature.take(own), tree.threshold.take(own), next_codes(tree).take(own))
            for tree, own in zip(trees, nodes, strict=True)
        )
        fields = zip(*parts, strict=True)
        return cls(
            nodes, *(np.concatenate(own, dtype=np.int32, casting="unsafe") for own in fields)
        )

    def put_into(self, defaults: list[np.ndarray], values: np.ndarray) -> list[np.ndarray]:
        """For each tree, a copy of its default with the values of its own cuts."""
        results, first = [np.array(default) for default in defaults], 0
        for result, nodes in zip(results, self.nodes, strict=True):
            result[nodes], first = values[first : first + len(nodes)], first + len(nodes)
        return results


@program()
def _gather(table: Array, feature: Array, code: Array) -> Array:
    return take(table, feature, code)


@program()
def _moved(table: Array, *, sharding: jax.NamedSharding) -> Array:
    return jax.lax.with_sharding_constraint(table, sharding)
