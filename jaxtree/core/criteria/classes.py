"""Criteria for classes. A node's channels hold the weight of each class."""

import abc
import dataclasses
import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float64

from jaxtree.core.criteria.base import (
    Addends,
    Count,
    Criterion,
    CutSide,
    Fit,
    Units,
    contrast,
    real,
    sum_last_axis,
    weight_product,
)
from jaxtree.core.labelling import error_rate
from jaxtree.kernels.blocks import AnyArray, positions


@dataclasses.dataclass(frozen=True)
class ClassCriterion(Criterion):
    class_count: int

    scales_targets = False

    @property
    def channel_count(self) -> int:
        return self.class_count

    @property
    def value_width(self) -> int:
        return self.class_count

    def plain(self) -> Criterion:
        return Gini(self.class_count)

    @abc.abstractmethod
    def risk(self, node: CutSide, costs: AnyArray | None) -> Array: ...

    def row_sums(self, y: Array, weight: Array | int) -> list[tuple[Array | int, Array | int]]:
        return [(y.astype(jnp.int32), weight)]

    def parts(self, addends: Addends) -> Array:
        label = jnp.asarray(addends.label, jnp.int32)
        is_class = label[..., None] == positions(1, self.class_count - 1)
        if addends.weight is None:
            return is_class.astype(jnp.int32)
        return is_class * addends.weight[..., None]

    def weight_and_parts(self, sums: Array) -> tuple[Array, Array]:
        if self.class_count == 2:  # a reduction would be a kernel of its own
            return sums[..., 0] + sums[..., 1], sums[..., 1:]
        return sums.sum(-1, dtype=sums.dtype), sums[..., 1:]

    def tabulate(self, count: Count, addends: Addends) -> tuple[Array, Array]:
        return self.weight_and_parts(count(addends.weight, addends.label))

    def fit(
        self,
        sums: Array,
        node: CutSide,
        units: Units,
        highest: Array | None,
        costs: AnyArray | None,
    ) -> Fit:
        # Given a plain broadcast, XLA would multiply by its reciprocal, which rounds twice.
        weight = real(jnp.maximum(node.weight[:, None], sums))
        is_pure = (_first_class(node) == node.weight) | (node.parts.max(-1) == node.weight)
        risk = self.risk(node, costs)
        return Fit(sums / weight, risk, risk / real(node.weight), is_pure)

    def gain(self, left: CutSide, right: CutSide, risk: Array, costs: AnyArray | None) -> Array:
        return risk - (self.risk(left, costs) + self.risk(right, costs))

    def level_order(self, node: CutSide, levels: CutSide) -> Array:
        if self.class_count == 2:
            return levels.mean
        heaviest = _all_classes(node).argmax(-1, keepdims=True)
        return jnp.take_along_axis(_all_classes(levels), heaviest, -1)[..., 0] / levels.weight


class Gini(ClassCriterion):
    def risk(self, node: CutSide, costs: AnyArray | None) -> Array:
        pairs = _over_classes(lambda part, whole: real(part) * real(whole - part), node)
        return pairs / real(node.weight)

    def gain(self, left: CutSide, right: CutSide, risk: Array, costs: AnyArray | None) -> Array:
        if self.class_count > 2:
            return _over_classes(contrast, left, right) / weight_product(left, right)
        second = contrast(left.parts[..., 0], left.weight, right.parts[..., 0], right.weight)
        return second * 2 / weight_product(left, right)  # the first class has the same contrast

    def luck(self, node: CutSide, per_risk: Array) -> Array | float:
        """The levels are ordered by one class, so luck removes only that class's part."""
        if self.class_count == 2:
            return 1.0
        shares = _all_classes(node) / node.weight[..., None]
        heaviest, purity = shares.max(-1), jnp.square(shares).sum(-1)
        rest = 1 - heaviest - (purity - heaviest**2) / jnp.maximum(1 - heaviest, 1e-100)
        return jnp.clip(1 - rest / jnp.maximum(1 - purity, 1e-100), 0, 1)


class ChiSquared(ClassCriterion):
    """Cuts are ranked by Pearson's statistic, and nodes are described by Gini's impurity."""

    def risk(self, node: CutSide, costs: AnyArray | None) -> Array:
        return Gini(self.class_count).risk(node, costs)

    def gain(self, left: CutSide, right: CutSide, risk: Array, costs: AnyArray | None) -> Array:
        def term(left_part: Array, left: Array, right_part: Array, right: Array) -> Array:
            in_class = real(jnp.maximum(left_part + right_part, 1))
            return contrast(left_part, left, right_part, right) / in_class

        return _over_classes(term, left, right) / (real(left.weight) * real(right.weight))

    def most_gain(self, node: CutSide, risk: Array) -> Array:
        return real(node.weight)


class Entropy(ClassCriterion):
    def risk(self, node: CutSide, costs: AnyArray | None) -> Array:
        def bits(part: Array, whole: Array) -> Array:
            surprise = jnp.log(real(whole) / real(jnp.maximum(part, 1)))
            return real(part) * surprise * (1 / math.log(2))

        return _over_classes(bits, node)

    def luck(self, node: CutSide, per_risk: Array) -> Array | float:
        """Akaike's correction."""
        return node.weight * per_risk / (2 * math.log(2))


class ErrorRate(ClassCriterion):
    reads_costs = True

    def risk(self, node: CutSide, costs: AnyArray | None) -> Array:
        if costs is None:
            return real(node.weight - jnp.maximum(_first_class(node), node.parts.max(-1)))
        return error_rate(_all_classes(node), costs)


def _over_classes(term: Callable[..., Array], *sides: CutSide) -> Array:
    """Sum `term(class weight, whole weight, ...)`, with one such pair for each side."""
    first = [array for side in sides for array in (_first_class(side), side.weight)]
    others = [array for side in sides for array in (side.parts, side.weight[..., None])]
    return term(*first) + sum_last_axis(term(*others))


def _first_class(side: CutSide) -> Array:
    return side.weight - sum_last_axis(side.parts)


def _all_classes(side: CutSide) -> Float64[Array, "... classes"]:
    return real(jnp.concatenate([_first_class(side)[..., None], side.parts], axis=-1))
