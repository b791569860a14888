"""Each node's sums over its rows, kept as integers so that the order of the rows cannot matter.

Weights and targets become fixed-point numbers whose scale follows the node: its heaviest weight,
its range of targets and its number of rows. One huge value therefore costs precision only in the
nodes that hold it.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float64, Int32, Int64, Integer

from jaxtree.core.criteria.base import Addends, CutSide, Units, real
from jaxtree.core.growth.plan import Plan, Weighing
from jaxtree.core.growth.problem import Targets
from jaxtree.core.growth.rows import RowBlock, Rows
from jaxtree.kernels.blocks import AnyArray, along, positions, take
from jaxtree.kernels.ordering import from_ordered_bits, ordered_bits, power_of_two
from jaxtree.kernels.segments import Reduction, identity, reduce_by_key


class Accumulators(NamedTuple):
    sums: Integer[Array, "nodes channels"]  # as the criterion lays them out
    rows: Int32[Array, " nodes"] | None  # None where the sums count the rows
    # For a scale: the ordered bits of the largest weight, and of each scaled largest y and -y.
    largest: Int64[Array, "nodes extremes"] | None


class Scale(NamedTuple):
    """The bits that one row may use, and what brings weights and targets into [0, 1)."""

    steps: Array
    weight_exponent: Array
    origin: Array
    range_exponent: Array


class NodeStatistics(NamedTuple):
    rows: Int32[Array, " nodes"]
    weight: Float64[Array, " nodes"]
    value: Float64[Array, "nodes *outputs values"]
    impurity: Float64[Array, " nodes"]
    output_impurity: Float64[Array, "nodes *outputs"]
    fixed_risk: Float64[Array, " nodes"]
    is_pure: Bool[Array, " nodes"]


def empty_accumulators(plan: Plan, capacity: int) -> Accumulators:
    shape, rows = (capacity, plan.criterion.channel_count), jnp.zeros(capacity, jnp.int32)
    if not plan.is_scaled:
        is_weighted = plan.weighing is Weighing.COUNTS
        return Accumulators(jnp.zeros(shape, jnp.int32), rows if is_weighted else None, None)
    extremes = 1 + 2 * plan.criterion.scales_targets * math.prod(plan.criterion.output_shape)
    largest = jnp.full((capacity, extremes), identity("max", jnp.int64))
    return Accumulators(jnp.zeros(shape, jnp.int64), rows, largest)


def add_rows(
    plan: Plan,
    earlier: Accumulators,
    targets: Targets,
    node_of_row: Array,
    rows: Rows,
    live: tuple[Array, Array],
    row_axis: str | None,
) -> tuple[Accumulators, Addends]:
    """Fill in the nodes in the range `live`, which must still be empty."""
    # Across devices, only the new rows must be summed.
    own = earlier if row_axis is None else empty_accumulators(plan, len(earlier.sums))
    scales_targets, outputs = plan.criterion.scales_targets, plan.criterion.output_shape

    def fold(
        reduction: Reduction,
        table: Array,
        node: Array,
        entries: Iterable[tuple[Array | int, Array | int]],
    ) -> Array:
        """`entries` are (column, values) pairs. Stacking them would cost more than the scatters."""
        flat, width = table.ravel(), table.shape[1]
        cells = live[0] * width, live[1] * width
        for column, values in entries:
            own = along(node, column)
            cell = jnp.where(own >= 0, own * width + column, -1)
            if cell.ndim > 1:
                cell, values = cell.ravel(), jnp.broadcast_to(values, cell.shape).ravel()
            flat = reduce_by_key(reduction, flat, cell, values, plan.tuning, cells)
        return flat.reshape(table.shape)

    def measure(block: RowBlock, found: tuple[Array, Array | None]) -> tuple[Array, Array | None]:
        (count, largest), node = found, block.nodes(node_of_row)
        if largest is not None:
            y, weight = block.read(targets[:2])
            first = 1 + 2 * positions(0, *outputs)[None] if outputs else 1
            extremes: list[tuple[Array | int, Array]] = [] if weight is None else [(0, weight)]
            extremes += [(first, y), (first + 1, -y)] if scales_targets else []
            bits = [(column, ordered_bits(own)) for column, own in extremes]
            largest = fold("max", largest, node, bits)
        return reduce_by_key("add", count, node, 1, plan.tuning, live), largest

    if own.rows is not None:
        count, largest = rows.for_each_block(measure, (own.rows, own.largest))
        if row_axis is not None:
            count = earlier.rows + lax.psum(count, row_axis)
            largest = jax.tree.map(jnp.maximum, earlier.largest, lax.pmax(largest, row_axis))
        own = own._replace(rows=count, largest=largest)

    def add(block: RowBlock, state: tuple[Array, Addends]) -> tuple[Array, Addends]:
        (sums, fixed), node, (y, weight) = state, block.nodes(node_of_row), block.read(targets[:2])
        if not plan.is_scaled:
            entries = plan.criterion.row_sums(y, 1 if weight is None else weight)
            return fold("add", sums, node, entries), fixed
        y, steps = _to_fixed_point(plan, take(own, node), y, weight)
        entries = plan.criterion.row_sums(y, steps)
        target = jnp.asarray(entries[0][1]) if scales_targets else None
        if weight is None:  # the last channel holds the weight, which is then the number of rows
            entries = entries[:-1]
        found = Addends(None, None if weight is None else steps.astype(jnp.int64), target)
        return fold("add", sums, node, entries), block.write(fixed, found)

    zeros = jnp.zeros(len(node_of_row), jnp.int64)
    is_real = plan.weighing is Weighing.REAL
    target = jnp.zeros(targets.y.shape, jnp.int64) if scales_targets else None
    fixed = Addends(None, zeros if is_real else None, target)
    sums, fixed = rows.for_each_block(add, (own.sums, fixed))
    if row_axis is not None:
        sums = earlier.sums + lax.psum(sums, row_axis)
    label = None if scales_targets else targets.y
    weight = fixed.weight if is_real else targets.weight
    return own._replace(sums=sums), Addends(label, weight, fixed.target)


def whole_node(plan: Plan, nodes: Accumulators) -> CutSide:
    weight, parts = plan.criterion.weight_and_parts(nodes.sums)
    if nodes.rows is None:
        return CutSide(weight, None, parts)
    return CutSide(nodes.rows, None if plan.weighing is Weighing.NONE else weight, parts)


def units_of(plan: Plan, nodes: Accumulators) -> Units:
    one = jnp.ones(nodes.sums.shape[:-1])
    if not plan.is_scaled:
        return Units(one, one, 0 * one, 1.0)
    scale = _scale_of(plan, nodes)
    step, span = power_of_two(-scale.steps), power_of_two(scale.range_exponent)
    if plan.weighing is Weighing.REAL:
        return Units(power_of_two(scale.weight_exponent) * step, span, scale.origin, 1.0)
    return Units(one, span * along(step, span), scale.origin, power_of_two(scale.steps))


def statistics_of(plan: Plan, nodes: Accumulators, costs: AnyArray | None = None) -> NodeStatistics:
    """An empty node gets zeros."""
    node, units = whole_node(plan, nodes), units_of(plan, nodes)
    highest = _highest(plan, nodes) if plan.criterion.scales_targets else None
    fit = plan.criterion.fit(nodes.sums, node, units, highest, costs)
    found = NodeStatistics(
        rows=node.rows,
        weight=real(node.weight) * units.weight,
        value=fit.value,
        impurity=plan.criterion.pooled(fit.impurity, None),
        output_impurity=fit.impurity,
        fixed_risk=fit.fixed_risk,
        is_pure=fit.is_pure,
    )
    return jax.tree.map(
        lambda array: jnp.where(node.rows > 0, array.T, jnp.zeros((), array.dtype)).T, found
    )


def _to_fixed_point(
    plan: Plan, node: Accumulators, y: Array, weight: Array | None
) -> tuple[Array, Array]:
    """Each row's target on its node's scale, and its weight as a whole number of steps."""
    scale = _scale_of(plan, node)
    steps = power_of_two(scale.steps)
    if weight is not None:  # at least one step, so that no row vanishes
        steps = jnp.maximum(jnp.rint(weight * power_of_two(-scale.weight_exponent) * steps), 1)
    if plan.criterion.scales_targets:
        y = (y - scale.origin) * power_of_two(-scale.range_exponent)
    return y, steps


def _scale_of(plan: Plan, nodes: Accumulators) -> Scale:
    largest = jnp.asarray(nodes.largest)
    steps = (30 + lax.clz(jnp.asarray(nodes.rows))).astype(jnp.int64)  # rows * 2^steps < 2^62
    weight_exponent = _exponent_above(largest[..., 0])
    if not plan.criterion.scales_targets:
        return Scale(steps, weight_exponent, jnp.zeros(steps.shape), jnp.zeros_like(steps))
    highest = _highest(plan, nodes)
    origin = plan.criterion.single.origin(-from_ordered_bits(highest[..., 1]))
    span = from_ordered_bits(highest[..., 0]) - origin
    return Scale(steps, weight_exponent, origin, _exponent_above(ordered_bits(span)))


def _highest(plan: Plan, nodes: Accumulators) -> Int64[Array, "... 2"]:
    largest = jnp.asarray(nodes.largest)
    return largest[..., 1:].reshape(*largest.shape[:-1], *plan.criterion.output_shape, 2)


def _exponent_above(bits: Array) -> Array:
    return jnp.clip((bits >> 52) - 1022, -900, 1022)
