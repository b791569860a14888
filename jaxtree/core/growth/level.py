"""One level of growth, whichever scan searches it."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Integer

from jaxtree.core.criteria.base import Addends
from jaxtree.core.growth.accumulators import add_rows
from jaxtree.core.growth.candidates import candidates_at
from jaxtree.core.growth.nodes import Level, Nodes, empty_nodes, open_nodes, split_nodes
from jaxtree.core.growth.plan import Plan
from jaxtree.core.growth.problem import Problem
from jaxtree.core.growth.quantiles import Ladder, add_ranked_rows, of_open_nodes
from jaxtree.core.growth.rows import RowBlock, Rows
from jaxtree.core.routing import code_cell, goes_right
from jaxtree.core.tree import NO_NODE
from jaxtree.kernels.blocks import AnyArray, most_in_batch, positions, put, take


class Growth(NamedTuple):
    """The state between levels. The level's nodes have their rows, but no sums yet."""

    nodes: Nodes
    level: Level
    node_of_row: Integer[Array, " rows"]  # NO_NODE for a row that is left out, or is in a leaf


class Frontier(NamedTuple):
    """A level that is ready to be searched."""

    growth: Growth
    addends: Addends
    open_count: Array
    open_rows: Array
    ladder: Ladder | None = None  # for a criterion that is ranked

    def with_nodes(self, nodes: Nodes) -> "Frontier":
        return self._replace(growth=self.growth._replace(nodes=nodes))


def plant(plan: Plan, problem: Problem, is_included: Bool[Array, " rows"]) -> Growth:
    """A root that holds the included rows, less those of weight 0."""
    return Growth(
        empty_nodes(plan, problem.rules),
        Level(jnp.int32(0), jnp.int32(1), jnp.int32(0)),
        jnp.where(problem.targets.counted(is_included), jnp.int32(0), NO_NODE),
    )


def has_room(plan: Plan, max_depth: AnyArray | int, level: Level) -> AnyArray | np.bool_:
    """Whether the plan's stage can grow this level. For NumPy or JAX."""
    width, stage = level.stop - level.start, plan.stage
    is_ample = stage.node_capacity >= 2 * plan.row_capacity - 1
    has_nodes = (level.stop + 2 * width <= stage.node_capacity) | is_ample
    return (has_nodes & (width <= stage.widest_level)) | (level.depth >= max_depth)


def goes_on(plan: Plan, problem: Problem, level: Level, until_depth: Array) -> Array:
    """The trees of a batch keep in step: all go on while one needs to, and all have room."""
    is_growing = (level.start < level.stop) & (level.depth < until_depth)
    is_stuck = ~has_room(plan, problem.rules.max_depth, level)
    return most_in_batch(jnp.where(is_stuck, 2, is_growing.astype(jnp.int32))) == 1


def open_level(
    plan: Plan, problem: Problem, growth: Growth, rows: Rows, row_axis: str | None
) -> Frontier:
    (nodes, level, node_of_row), ladder = growth, None
    if plan.is_ranked:
        sums, addends, ladder = add_ranked_rows(plan, problem, nodes, level, node_of_row, rows)
    else:
        sums, addends = add_rows(
            plan, nodes.accumulators, problem.targets, node_of_row, rows, level[:2], row_axis
        )
    nodes, open_count, open_rows = open_nodes(
        plan, problem.rules, nodes._replace(accumulators=sums), level
    )
    ladder = ladder and of_open_nodes(plan, ladder, nodes, node_of_row)
    return Frontier(growth._replace(nodes=nodes), addends, open_count, open_rows, ladder)


def close_level(
    plan: Plan, problem: Problem, growth: Growth, rows: Rows, feature_axis: str | None
) -> Growth:
    """Split the nodes that found a cut, and send their rows to the children."""
    nodes, level = split_nodes(plan, problem.rules, growth.nodes, growth.level, feature_axis)
    columns, column_of = problem.columns, None
    if feature_axis is not None:
        absent = jnp.full(plan.feature_count, -1, jnp.int32)
        column_of = put(absent, columns.features, positions(0, len(columns.features)))

    def route(block: RowBlock) -> Array:
        node = block.nodes(growth.node_of_row)
        return child_of_rows(nodes, node, columns.codes, block.rows, column_of)

    rows = rows._replace(stop=jnp.where(level.start < level.stop, rows.stop, 0))
    node_of_row = rows.fill(jnp.full_like(growth.node_of_row, NO_NODE), route)
    if feature_axis is not None:  # only the device that holds a split's feature can route its rows
        node_of_row = lax.pmax(node_of_row, feature_axis)
    return Growth(nodes, level, node_of_row)


def child_of_rows(
    nodes: Nodes, node: Array, codes: Array, rows: Array, column_of: Array | None = None
) -> Array:
    """NO_NODE where a row's node is a leaf, or splits on a feature that has no column here."""
    left, split = take(nodes.left, node), candidates_at(nodes.best.packed, node)
    column = split.feature if column_of is None else take(column_of, split.feature)
    cell = code_cell(take(codes, column, rows))
    right = goes_right(
        cell, cell.order > split.low, ~split.gaps_go_left, nodes.best.level_set, node
    )
    return jnp.where((node >= 0) & (left >= 0) & (column >= 0), left + right, NO_NODE)


def in_groups(columns: Array, most: int) -> Array:
    """Equal groups of at most `most` columns. The last column is repeated to fill them."""
    group_count = -(-len(columns) // max(most, 1))
    size = -(-len(columns) // group_count)
    return take(columns, positions(0, group_count * size)).reshape(group_count, size)
