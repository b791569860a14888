"""A node's risk (its weight times its impurity) and a cut's gain, for each criterion."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float64, Int32, Int64, Integer

from jaxtree.core.labelling import error_rate

CLASSIFICATION_CRITERIA = ("gini", "entropy", "log_loss", "error", "chi2")
REGRESSION_CRITERIA = ("squared_error", "poisson")


class Sums(NamedTuple):
    """Integer sums over some of a node's rows, in that node's own fixed-point units."""

    rows: Int32[Array, "..."]
    fixed_weight: Int64[Array, "..."] | None  # None when every row weighs 1
    # The weights of the classes after the first, or the weighted target.
    parts: Integer[Array, "... parts"]

    @property
    def weight(self) -> Array:
        return self.rows if self.fixed_weight is None else self.fixed_weight

    @property
    def mean(self) -> Array:
        """Of the target, or of being in the second class."""
        return _real(self.parts[..., 0]) / _real(self.weight)

    def minus(self, other: "Sums") -> "Sums":
        return jax.tree.map(jnp.subtract, self, other)

    def all_classes(self) -> Float64[Array, "... classes"]:
        return _real(jnp.concatenate([_first_class(self)[..., None], self.parts], axis=-1))


def class_risk(criterion: str, node: Sums, costs: Array | None) -> Array:
    weight = _real(node.weight)
    if criterion in ("entropy", "log_loss"):
        return _over_classes(_information, node)
    if criterion == "error":
        if costs is None:
            return _real(node.weight - jnp.maximum(_first_class(node), node.parts.max(-1)))
        return error_rate(node.all_classes(), costs)
    return _over_classes(lambda part, whole: _real(part) * _real(whole - part), node) / weight


def gain(criterion: str, left: Sums, right: Sums, risk: Array, costs: Array | None) -> Array:
    """The fall in `risk`, or Pearson's statistic for "chi2". NaN rules a cut out."""
    if criterion in ("entropy", "log_loss", "error"):
        return risk - (class_risk(criterion, left, costs) + class_risk(criterion, right, costs))
    left_weight, right_weight = _real(left.weight), _real(right.weight)
    weight = left_weight + right_weight
    if criterion == "poisson":
        left_sum, right_sum = _real(left.parts[..., 0]), _real(right.parts[..., 0])
        mean = (left_sum + right_sum) / weight
        # A side that sums to zero would predict a rate of zero: 0 * log(0) is NaN.
        return left_sum * jnp.log(left.mean / mean) + right_sum * jnp.log(right.mean / mean)
    if criterion == "chi2":
        return _over_classes(_pearson_term, left, right) / (left_weight * right_weight)
    if criterion == "gini" and left.parts.shape[-1] > 1:
        contrast = _over_classes(_contrast, left, right)
    else:  # two classes have the same contrast
        contrast = _contrast(left.parts[..., 0], left.weight, right.parts[..., 0], right.weight)
        contrast *= 2 if criterion == "gini" else 1
    return contrast / (left_weight * right_weight * weight)


def _contrast(left_part: Array, left: Array, right_part: Array, right: Array) -> Array:
    """The squared difference of two means, times both squared weights. No large terms cancel."""
    return jnp.square(_real(left_part) * _real(right) - _real(right_part) * _real(left))


def _pearson_term(left_part: Array, left: Array, right_part: Array, right: Array) -> Array:
    in_class = _real(jnp.maximum(left_part + right_part, 1))
    return _contrast(left_part, left, right_part, right) / in_class


def _information(part: Array, whole: Array) -> Array:
    return _real(part) * jnp.log(_real(whole) / _real(jnp.maximum(part, 1))) * (1 / math.log(2))


def _over_classes(term: Callable[..., Array], *sides: Sums) -> Array:
    """Sum `term(class weight, whole weight, ...)`, with one such pair for each side."""
    first: list[Any] = [array for side in sides for array in (_first_class(side), side.weight)]
    others = [array for side in sides for array in (side.parts, side.weight[..., None])]
    return term(*first) + _sum_classes(term(*others))


def _sum_classes(terms: Array) -> Array:
    # On the CPU a plain sum goes to a library, which needs every term written to memory first.
    return lax.reduce(terms, jnp.zeros((), terms.dtype), lambda a, b: a - -b, (terms.ndim - 1,))


def _first_class(sums: Sums) -> Array:
    return sums.weight - _sum_classes(sums.parts)


def _real(integers: Array) -> Array:
    return integers.astype(jnp.float64)
