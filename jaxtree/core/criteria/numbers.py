"""Criteria for a numeric target. The channels hold it, its second moment and the weight."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import xlogy

from jaxtree.core.criteria.base import (
    Addends,
    Count,
    Criterion,
    CutSide,
    Fit,
    Units,
    contrast,
    real,
    weight_product,
)
from jaxtree.kernels.blocks import AnyArray
from jaxtree.kernels.ordering import from_ordered_bits


class SquaredError(Criterion):
    scales_targets = True
    is_rate = False  # whether the target must be at least 0, and somewhere above it
    channel_count = 3
    value_width = 1

    def plain(self) -> Criterion:
        return SquaredError()

    def second_moment(self, y: Array) -> Array:
        return y * y

    def risk(self, sums: Array, node: CutSide, units: Units) -> Array:
        """In fixed point."""
        return real(sums[:, 1]) * units.full_range - real(sums[:, 0]) * node.mean

    def impurity_unit(self, target_unit: Array) -> Array:
        return jnp.square(target_unit)

    @staticmethod
    def variance(impurity: np.ndarray, value: np.ndarray) -> np.ndarray:
        """Of a node's targets, up to a constant factor."""
        return impurity

    def row_sums(self, y: Array, weight: Array | int) -> list[tuple[Array | int, Array | int]]:
        amounts = y * weight, self.second_moment(y) * weight, jnp.asarray(weight)
        return [(channel, jnp.rint(own).astype(jnp.int64)) for channel, own in enumerate(amounts)]

    def parts(self, addends: Addends) -> Array:
        return jnp.asarray(addends.target)[..., None]

    def weight_and_parts(self, sums: Array) -> tuple[Array, Array]:
        return sums[..., 2], sums[..., :1]

    def tabulate(self, count: Count, addends: Addends) -> tuple[Array, Array]:
        return count(addends.weight, None)[..., 0], count(addends.target, None)

    def fit(
        self,
        sums: Array,
        node: CutSide,
        units: Units,
        highest: Array | None,
        costs: AnyArray | None,
    ) -> Fit:
        risk, highest = self.risk(sums, node, units), jnp.asarray(highest)
        is_pure = highest[:, 0] == -highest[:, 1]
        mean = units.origin + units.mean * node.mean
        value = jnp.where(is_pure, from_ordered_bits(highest[:, 0]), mean)[:, None]
        risk = jnp.where(is_pure, 0, jnp.maximum(risk, 0))
        return Fit(value, risk, risk / real(node.weight) * self.impurity_unit(units.mean), is_pure)

    def gain(self, left: CutSide, right: CutSide, risk: Array, costs: AnyArray | None) -> Array:
        between = contrast(left.parts[..., 0], left.weight, right.parts[..., 0], right.weight)
        return between / weight_product(left, right)


class Poisson(SquaredError):
    is_rate = True

    def origin(self, lowest: Array) -> Array:
        return jnp.zeros_like(lowest)  # the deviance changes with a shift

    def second_moment(self, y: Array) -> Array:
        return xlogy(y, y)

    def risk(self, sums: Array, node: CutSide, units: Units) -> Array:
        return real(sums[:, 1]) - xlogy(real(sums[:, 0]), node.mean / units.full_range)

    def impurity_unit(self, target_unit: Array) -> Array:
        return target_unit

    @staticmethod
    def variance(impurity: np.ndarray, value: np.ndarray) -> np.ndarray:
        return impurity * value  # a deviance grows with the rate, and a variance with its square

    def gain(self, left: CutSide, right: CutSide, risk: Array, costs: AnyArray | None) -> Array:
        left_sum, right_sum = real(left.parts[..., 0]), real(right.parts[..., 0])
        mean = (left_sum + right_sum) / (real(left.weight) + real(right.weight))
        return left_sum * jnp.log(left.mean / mean) + right_sum * jnp.log(right.mean / mean)

    def allows(self, left: CutSide, right: CutSide) -> Array | bool:
        """A side that sums to zero would predict a rate of zero."""
        return jnp.minimum(left.parts[..., 0], right.parts[..., 0]) > 0


def pinball[Values: (np.ndarray, Array)](error: Values, share: Values | float) -> Values:
    return error * (share - (error < 0))


class Pinball(SquaredError):
    """A quantile's loss. `growth/quantiles.py` and the sorted scan work it out from the order.

    Three further channels hold the ordered bits of a node's quantile, its risk in fixed point and
    its mean loss. The `gain` in squared error only picks the output that orders a node's levels.
    """

    is_ranked = True
    channel_count = 6
    FIRST_FIGURE = 3
    own_quantile: ClassVar[float | None] = None  # where the user does not choose it
    loss_factor = 1

    def impurity_unit(self, target_unit: Array) -> Array:
        return target_unit

    @staticmethod
    def variance(impurity: np.ndarray, value: np.ndarray) -> np.ndarray:
        return np.square(impurity)

    def fit(
        self,
        sums: Array,
        node: CutSide,
        units: Units,
        highest: Array | None,
        costs: AnyArray | None,
    ) -> Fit:
        value, risk, loss = from_ordered_bits(sums[:, self.FIRST_FIGURE :]).T
        highest = jnp.asarray(highest)
        return Fit(value[:, None], risk, self.loss_factor * loss, highest[:, 0] == -highest[:, 1])


class AbsoluteError(Pinball):
    own_quantile = 0.5
    loss_factor = 2
