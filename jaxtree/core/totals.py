"""Each node's totals, summed as integers so that the order of the rows cannot matter.

Weights and targets become fixed-point numbers whose scale follows the node: its heaviest weight,
its range of targets and its number of rows. One huge value therefore costs precision only in the
nodes that hold it.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import xlogy
from jaxtyping import Bool, Float64, Int32, Int64, Integer

from jaxtree.core.criteria import Sums, class_risk
from jaxtree.core.rows import RowBlock, Rows
from jaxtree.core.settings import Plan, Targets
from jaxtree.kernels.blocks import positions, take
from jaxtree.kernels.ordering import from_ordered_bits, ordered_bits
from jaxtree.kernels.segments import Reduction, identity, reduce_by_key


class Totals(NamedTuple):
    # Each class's weight; or the weighted target, its second moment and the weight.
    sums: Integer[Array, "nodes channels"]
    # These two set the scale, so they are None when rows are only counted.
    rows: Int32[Array, " nodes"] | None
    # The ordered bits of the largest weight and, in regression, of the largest y and largest -y.
    largest: Int64[Array, "nodes extremes"] | None


class Addends(NamedTuple):
    """What each row adds to its node's sums."""

    label: Integer[Array, " rows"] | None
    weight: Int64[Array, " rows"] | None
    target: Int64[Array, " rows"] | None


class Units(NamedTuple):
    """A real weight is `weight * sum`, and a real mean is `origin + mean * Sums.mean`."""

    weight: Array
    mean: Array
    origin: Array


class Summary(NamedTuple):
    rows: Int32[Array, " nodes"]
    weight: Float64[Array, " nodes"]
    value: Float64[Array, "nodes outputs"]
    impurity: Float64[Array, " nodes"]
    fixed_risk: Float64[Array, " nodes"]  # in the units of `criteria.gain`
    is_pure: Bool[Array, " nodes"]


def empty_totals(plan: Plan, capacity: int, weighted: bool) -> Totals:
    if not plan.is_regression and not weighted:
        return Totals(jnp.zeros((capacity, plan.class_count), jnp.int32), None, None)
    return Totals(
        jnp.zeros((capacity, plan.class_count or 3), jnp.int64),
        jnp.zeros(capacity, jnp.int32),
        jnp.full((capacity, 3 if plan.is_regression else 1), identity("max", jnp.int64)),
    )


def add_rows(
    plan: Plan,
    totals: Totals,
    targets: Targets,
    node_of_row: Array,
    rows: Rows,
    live: tuple[Array, Array],
    row_axis: str | None,
) -> tuple[Totals, Addends]:
    """Fill in the totals of the nodes in the range `live`, which must still be empty."""
    earlier = totals
    if row_axis is not None:  # sum only the new rows across devices
        totals = empty_totals(plan, len(totals.sums), targets.weight is not None)

    def fold(reduction: Reduction, table: Array, node: Array, entries: Any) -> Array:
        """`entries` are (column, values) pairs. Stacking them would cost more than the scatters."""
        flat, width = table.ravel(), table.shape[1]
        cells = live[0] * width, live[1] * width
        for column, values in entries:
            cell = jnp.where(node >= 0, node * width + column, -1)
            flat = reduce_by_key(reduction, flat, cell, values, plan.backend, cells)
        return flat.reshape(table.shape)

    def measure(block: RowBlock, found: tuple[Array, Array]) -> tuple[Array, Array]:
        node, (y, weight) = block.nodes(node_of_row), block.read(targets)
        extremes = [jnp.ones(block.size) if weight is None else weight]
        extremes += [y, -y] if plan.is_regression else []
        return (
            reduce_by_key("add", found[0], node, 1, plan.backend, live),
            fold("max", found[1], node, enumerate(map(ordered_bits, extremes))),
        )

    if totals.rows is not None and totals.largest is not None:
        count, largest = rows.for_each_block(measure, (totals.rows, totals.largest))
        if row_axis is not None:
            count = earlier.rows + lax.psum(count, row_axis)
            largest = jnp.maximum(jnp.asarray(earlier.largest), lax.pmax(largest, row_axis))
        totals = totals._replace(rows=count, largest=largest)

    def add(block: RowBlock, state: tuple[Array, Addends]) -> tuple[Array, Addends]:
        sums, addends = state
        node, (y, weight) = block.nodes(node_of_row), block.read(targets)
        fixed, moments = _to_fixed_point(plan, take(totals, node), y, weight)
        if plan.is_regression:
            sums = fold("add", sums, node, enumerate(moments))
        else:
            addend = 1 if fixed.weight is None else fixed.weight
            sums = fold("add", sums, node, [(y.astype(jnp.int32), addend)])
        return sums, block.write(addends, fixed)

    zeros = jnp.zeros(len(node_of_row), jnp.int64)
    addends = Addends(
        None, None if targets.weight is None else zeros, zeros if plan.is_regression else None
    )
    sums, addends = rows.for_each_block(add, (totals.sums, addends))
    if row_axis is not None:
        sums = earlier.sums + lax.psum(sums, row_axis)
    label = None if plan.is_regression else targets.y
    return totals._replace(sums=sums), addends._replace(label=label)


def row_parts(plan: Plan, addends: Addends) -> Array:
    """Single rows' `Sums.parts`."""
    if addends.label is None:
        return jnp.asarray(addends.target)[..., None]
    is_class = addends.label[..., None].astype(jnp.int32) == positions(1, plan.class_count - 1)
    return (
        is_class.astype(jnp.int32)
        if addends.weight is None
        else is_class * addends.weight[..., None]
    )


def as_sums(plan: Plan, totals: Totals, weighted: bool) -> Sums:
    if plan.is_regression:
        weight = totals.sums[..., 2] if weighted else None
        return Sums(jnp.asarray(totals.rows), weight, totals.sums[..., :1])
    weight = totals.sums.sum(-1, dtype=totals.sums.dtype)
    if totals.rows is None:
        return Sums(weight, None, totals.sums[..., 1:])
    return Sums(totals.rows, weight, totals.sums[..., 1:])


def units_of(plan: Plan, totals: Totals, weighted: bool) -> Units:
    one = jnp.ones(totals.sums.shape[:-1])
    if totals.largest is None:
        return Units(one, one, 0 * one)
    steps, weight_exponent, origin, range_exponent = _scales(plan, totals)
    step = _power_of_two(-steps)
    weight = _power_of_two(weight_exponent) * step if weighted else one
    return Units(weight, _power_of_two(range_exponent) * (one if weighted else step), origin)


def summarise(plan: Plan, totals: Totals, weighted: bool, costs: Array | None = None) -> Summary:
    """An empty node gets zeros."""
    node, units = as_sums(plan, totals, weighted), units_of(plan, totals, weighted)
    weight = node.weight.astype(jnp.float64)
    if plan.is_regression:
        target, moment = (totals.sums[:, channel].astype(jnp.float64) for channel in (0, 1))
        full_range = 1.0 if weighted else _power_of_two(_scales(plan, totals)[0])
        if plan.criterion == "poisson":
            risk, unit = moment - xlogy(target, node.mean / full_range), units.mean
        else:
            risk, unit = moment * full_range - target * node.mean, jnp.square(units.mean)
        largest = jnp.asarray(totals.largest)
        is_pure = largest[:, 1] == -largest[:, 2]
        risk = jnp.where(is_pure, 0, jnp.maximum(risk, 0))
        mean = units.origin + units.mean * node.mean
        value = jnp.where(is_pure, from_ordered_bits(largest[:, 1]), mean)[:, None]
    else:
        risk, unit = class_risk(plan.criterion, node, costs), jnp.ones(())
        is_pure = totals.sums.max(-1) == node.weight
        # The barrier stops XLA from multiplying by a reciprocal, which rounds twice.
        value = totals.sums / lax.optimization_barrier(
            jnp.broadcast_to(weight[:, None], totals.sums.shape)
        )
    summary = Summary(node.rows, weight * units.weight, value, risk / weight * unit, risk, is_pure)
    return jax.tree.map(
        lambda array: jnp.where(node.rows > 0, array.T, jnp.zeros((), array.dtype)).T, summary
    )


def _to_fixed_point(
    plan: Plan, node: Totals, y: Array, weight: Array | None
) -> tuple[Addends, list[Array]]:
    if node.largest is None:
        return Addends(None, None, None), []
    steps, weight_exponent, origin, range_exponent = _scales(plan, node)
    fixed = _power_of_two(steps)
    if weight is not None:  # at least one step, so that no row vanishes
        fixed = jnp.maximum(jnp.rint(weight * _power_of_two(-weight_exponent) * fixed), 1)
    fixed_weight = None if weight is None else fixed.astype(jnp.int64)
    if not plan.is_regression:
        return Addends(None, fixed_weight, None), []
    share = (y - origin) * _power_of_two(-range_exponent)
    second = xlogy(share, share) if plan.criterion == "poisson" else share * share
    moments = [jnp.rint(factor * fixed).astype(jnp.int64) for factor in (share, second, 1)]
    return Addends(None, fixed_weight, moments[0]), moments


def _scales(plan: Plan, totals: Totals) -> tuple[Array, Array, Array, Array]:
    """The bits that one row may use, and what brings weights and targets into [0, 1)."""
    largest = jnp.asarray(totals.largest)
    steps = (30 + lax.clz(jnp.asarray(totals.rows))).astype(jnp.int64)  # rows * 2^steps < 2^62
    weight_exponent = _exponent_above(largest[..., 0])
    if not plan.is_regression:
        return steps, weight_exponent, jnp.zeros(steps.shape), jnp.zeros_like(steps)
    highest = from_ordered_bits(largest[..., 1])
    origin = -from_ordered_bits(largest[..., 2])
    if plan.criterion == "poisson":  # its deviance changes with a shift
        origin = jnp.zeros_like(origin)
    return steps, weight_exponent, origin, _exponent_above(ordered_bits(highest - origin))


def _exponent_above(bits: Array) -> Array:
    return jnp.clip((bits >> 52) - 1022, -900, 1022)


def _power_of_two(exponent: Array) -> Array:
    return ((exponent + 1023) << 52).view(jnp.float64)
