"""What some leaves add to the Shapley values of a block of rows.

Take a leaf with one condition for each column on its path. A row meets condition `j` or not
(`met[j]` is 1 or 0), and `share[j]` of the training weight does. If each column is known with
chance `t`, the row reaches the leaf with chance `reach(t)`, the product over the conditions of
`t * met[j] + (1 - t) * share[j]`. Column `i`'s Shapley value is the integral from 0 to 1 of what
knowing it adds (Owen 1972): the leaf's value, times `met[i] - share[i]`, times the other factors.

That is a polynomial, which Gauss-Legendre quadrature integrates exactly with half as many points
as there are conditions. No factor is negative, so nothing cancels however long the path.
"""

import functools
import operator
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Float64, Int32, Integer, UInt32

from jaxtree.kernels.blocks import AnyArray, for_blocks, take, window
from jaxtree.kernels.ordering import is_nan_bits, ordered_bits
from jaxtree.kernels.programs import MEDIUM, program

MOST_UNROLLED = 32


class Tests(NamedTuple):
    """`Conditions`, with bounds as ordered bits of the rows' type."""

    feature: Int32[AnyArray, " nodes"]
    low: Integer[AnyArray, " nodes"]
    high: Integer[AnyArray, " nodes"]
    remainders: tuple[AnyArray, AnyArray] | None  # of `low` and `high`, where the rows have any
    admits_gaps: Bool[AnyArray, " nodes"]
    share: Float64[AnyArray, " nodes"]


class Leaves(NamedTuple):
    """Padded with leaves of value 0."""

    steps: Int32[AnyArray, "leaves steps"]
    value: Float64[AnyArray, "leaves outputs"]
    used: Int32[AnyArray, ""]


@program(MEDIUM)
def sum_leaves(
    values: Float[Array, "features rows"],
    remainder: Float64[Array, "features rows"] | None,
    tests: Tests,
    levels: UInt32[Array, "nodes words"],
    leaves: Leaves,
    *,
    block: int,
) -> Float64[Array, "features outputs rows"]:
    points, weights = np.polynomial.legendre.leggauss((leaves.steps.shape[1] + 1) // 2)
    known, weights = (points + 1) / 2, weights / 2
    bits = ordered_bits(values)

    def add_block(first: Array, totals: Array) -> Array:
        steps, value = window((leaves.steps, leaves.value), first, block)
        own = take(tests, steps)
        if_failed = own.share[..., None] * (1 - known)  # [leaves, steps, points]
        if_met = if_failed + known
        gain = weights * (1 - own.share[..., None]) / if_met
        is_met = _meets(own, steps, levels, values, bits, remainder)
        reach = _product(is_met[:, :, None], if_met[..., None], if_failed[..., None])
        # The share cancels where a condition fails, so one further integral serves all of those.
        loss = jnp.broadcast_to(-weights / (1 - known), (block, 1, len(known)))
        integrals = jnp.concatenate([gain, loss], axis=1) @ reach
        parts = jnp.where(is_met, integrals[:, :-1], integrals[:, -1:])
        return _add_parts(totals, own.feature.ravel(), value, parts)

    totals = jnp.zeros((len(values), leaves.value.shape[1], values.shape[1]))
    return for_blocks(leaves.used, block, add_block, totals)


def _add_parts(totals: Array, feature: AnyArray, value: AnyArray, parts: Array) -> Array:
    """Adds [leaves, steps, rows], times the leaves' values, to the steps' features."""
    by_step, parts = value.repeat(parts.shape[1], axis=0), parts.reshape(len(feature), -1)
    return totals.at[feature].add(by_step[:, :, None] * parts[:, None], mode="promise_in_bounds")


def _meets(
    own: Tests, steps: AnyArray, levels: Array, values: Array, bits: Array, remainder: Array | None
) -> Bool[Array, "leaves steps rows"]:
    order, low, high = take(bits, own.feature), own.low[..., None], own.high[..., None]
    is_above_low, is_above_high = order > low, order > high
    if remainder is not None and own.remainders is not None:
        rest = take(remainder, own.feature)
        is_above_low |= (order == low) & (rest > own.remainders[0][..., None])
        is_above_high |= (order == high) & (rest > own.remainders[1][..., None])
    is_inside = is_above_low & ~is_above_high
    if levels.shape[1]:  # a column of numbers has every bit set, so any word will do for it
        code = take(values, own.feature).astype(jnp.int32)
        word = take(levels, steps[..., None], code >> 5)
        is_inside &= word >> (code & 31).astype(jnp.uint32) & 1 == 1
    return jnp.where(is_nan_bits(order), own.admits_gaps[..., None], is_inside)


def _product(is_met: Array, if_met: AnyArray, if_failed: AnyArray) -> Array:
    """Over the steps. XLA's CPU compiler vectorises a written-out product, but not a reduction."""
    if (count := is_met.shape[1]) > MOST_UNROLLED:
        return jnp.where(is_met, if_met, if_failed).prod(axis=1)
    factors = (jnp.where(is_met[:, i], if_met[:, i], if_failed[:, i]) for i in range(count))
    return functools.reduce(operator.mul, factors)
