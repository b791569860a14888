"""What a set of rows adds up to in each node of a grown tree."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float64, Int32, Integer

from jaxtree.core.growth.accumulators import add_rows, empty_accumulators, statistics_of, units_of
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Targets
from jaxtree.core.growth.rows import RowBlock, Rows, listed_rows
from jaxtree.core.passes.recurrences import Links, propagate
from jaxtree.core.routing import Cell, Routes, code_cell, descend
from jaxtree.core.tree import NO_NODE
from jaxtree.kernels.blocks import AnyArray, along, take, where
from jaxtree.kernels.tuning import Tuning


class RegressionTally(NamedTuple):
    """The columns of a regression tally. A classification tally holds each class's weight."""

    weight: Any
    mean: Any
    squared_deviations: Any

    @classmethod
    def of(cls, tally: AnyArray) -> "RegressionTally":
        return cls(tally[..., 0], tally[..., 1], tally[..., 2])


def leaves_of_codes(
    routes: Routes,
    codes: Integer[Array, "columns rows"],
    is_chosen: Bool[Array, " rows"],
    tuning: Tuning,
) -> tuple[Int32[Array, " rows"], Rows]:
    """The chosen rows' leaves, with NO_NODE for the others; and a list of the chosen."""
    most = min(tuning.walked_rows, max(1 << 16, len(is_chosen) // 8))
    rows = listed_rows(is_chosen, most, tuning)

    def read(feature: Array, rows: Array) -> Cell:
        return code_cell(take(codes, feature, rows))

    def walk(block: RowBlock, leaves: Array) -> Array:
        return block.write(leaves, descend(routes, read, block.rows))

    return rows.for_each_block(walk, jnp.full(len(is_chosen), NO_NODE, jnp.int32)), rows


def tally_leaves(
    plan: Plan,
    routes: Routes,
    codes: Integer[Array, "columns rows"],
    targets: Targets,
    is_chosen: Bool[Array, " rows"],
) -> Float64[Array, "nodes *outputs channels"]:
    """Summed as integers, like the tree's own totals, so the order of the rows cannot matter."""
    plan = dataclasses.replace(plan, criterion=plan.criterion.plain(), weighing=targets.weighing)
    leaves, rows = leaves_of_codes(routes, codes, targets.counted(is_chosen), plan.tuning)
    empty, live = empty_accumulators(plan, len(routes.left)), (jnp.int32(0), routes.left.max() + 2)
    found, _ = add_rows(plan, empty, targets, leaves, rows, live, plan.axis)
    if not plan.criterion.scales_targets:
        tally = found.sums * units_of(plan, found).weight[:, None]
        return tally.reshape(len(tally), *plan.criterion.output_shape, -1)
    node = statistics_of(plan, found)
    weight = along(node.weight, node.output_impurity)
    columns = weight, node.value[..., 0], weight * node.output_impurity
    return jnp.stack(jnp.broadcast_arrays(*columns), axis=-1)


def tally_branches(links: Links, tally: Array, *, is_regression: bool, tuning: Tuning) -> Array:
    """From a tally of the leaves, one of every node."""

    def merge(node: Array, tally: Array) -> Array:
        left = take(links.left, node)
        low, high = take(tally, left), take(tally, left + 1)
        merged = (
            _pooled(RegressionTally.of(low), RegressionTally.of(high))
            if is_regression
            else low + high
        )
        return where(left >= 0, merged, take(tally, node))

    return propagate(links, tally, merge, tuning, upwards=True)


def _pooled(low: RegressionTally, high: RegressionTally) -> Array:
    """Chan's update, which stays accurate for targets far from zero."""
    weight, distance = low.weight + high.weight, high.mean - low.mean
    share = jnp.where(weight > 0, high.weight / weight, 0)
    between = distance * distance * share * low.weight
    deviations = low.squared_deviations + high.squared_deviations + between
    return jnp.stack([weight, low.mean + distance * share, deviations], axis=-1)
